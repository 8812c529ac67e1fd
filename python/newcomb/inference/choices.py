"""The family of tests, with the built-in ones in it."""

from typing import Annotated

from newcomb.base.family import OfFamily
from newcomb.inference.asymptotic import AsymptoticTest
from newcomb.inference.exact import ExactTest
from newcomb.inference.pooled import BasketTest, MarketTest
from newcomb.inference.rescaling import RescalingTest
from newcomb.inference.simulated import SimulatedTest
from newcomb.inference.strategy import Strategy
from newcomb.inference.two_stage import TwoStageTest

__all__ = [
    "AsymptoticTest",
    "BasketTest",
    "ExactTest",
    "MarketTest",
    "RescalingTest",
    "SimulatedTest",
    "Strategy",
    "Test",
    "TwoStageTest",
]

Test = Annotated[Strategy, OfFamily(Strategy)]
