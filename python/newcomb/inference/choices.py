"""The union of the test strategies. A new strategy is one module and one entry here."""

from typing import Annotated, get_args

from pydantic import BeforeValidator, Field

from newcomb.inference.asymptotic import AsymptoticTest
from newcomb.inference.exact import ExactTest
from newcomb.inference.pooled import BasketTest, MarketTest
from newcomb.inference.rescaling import RescalingTest
from newcomb.inference.two_stage import TwoStageTest
from newcomb.model import kind_from_name

Test = Annotated[
    RescalingTest | BasketTest | MarketTest | TwoStageTest | ExactTest | AsymptoticTest,
    Field(discriminator="kind"),
    BeforeValidator(kind_from_name),
]

STRATEGIES = {
    strategy.model_fields["kind"].default: strategy for strategy in get_args(get_args(Test)[0])
}
