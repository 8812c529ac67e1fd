"""The synthetic market of the demo."""

from newcomb.simulation.contamination import (
    DiracFraud,
    ThresholdFraud,
    Undervaluation,
    UniformFraud,
)
from newcomb.simulation.planting import Planted, plant
from newcomb.simulation.synthetic import SyntheticMarket


def demo_market(seed: int = 0) -> Planted:
    """Draw 3,000 traders, some of whom invent digits, cut prices or stay under a threshold."""
    frauds = [
        DiracFraud(tau=0.3, share=0.01),
        UniformFraud(tau=0.8, share=0.01),
        Undervaluation(tau=1, share=0.005),
        ThresholdFraud(threshold=1_000, tau=0.6, share=0.005),
    ]
    market = SyntheticMarket(traders=3_000, goods=500, seed=seed).generate()
    return plant(market, frauds, seed=seed, min_transactions=50)
