"""Synthetic honest traders whose habits trip digit tests."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from newcomb.base import portable
from newcomb.base.arrays import Floats
from newcomb.base.family import named_rng
from newcomb.base.model import Share
from newcomb.data.rows import Rows
from newcomb.reading.market import Market
from newcomb.simulation.synthetic import numbered
from newcomb.simulation.traders import Size, TraderConfiguration, check_size

Habit = Literal[
    "none",
    "invoice",
    "growing_invoice",
    "budget",
    "lots",
    "cap",
    "floor",
    "round_invoices",
    "list_prices",
]
_LIST_PRICES = (9.99, 19.99, 24.99, 29.99, 49.99, 99.99, 149.99, 199.99)


class HabitTraders(TraderConfiguration):
    """Honest traders with a habit that makes their digits uneven. They ignore the market's goods.

    Args:
        habit: "invoice" is one amount that recurs at any weight, and "growing_invoice" one that
            doubles over the period. "budget" is orders of similar value for goods of any price.
            "lots" is 100, 1,000 or 10,000 units at one price. "cap" and "floor" cut values off at
            `limit`. "round_invoices" and "list_prices", such as 49.99, are converted at a rate.
        n: The rows of each trader.
        share: The share of the rows that follow the habit or, for a cap or a floor, of the traders.
        drift: How far an amount or a rate moves either way. For a budget, it is the standard
            deviation of the values' logarithms.
        limit: The cap or the floor.

    >>> from newcomb import SyntheticMarket
    >>> traders = HabitTraders(habit="cap", limit=150).draw(SyntheticMarket().generate(), 20)
    >>> bool(traders.values.max() <= 150)
    True
    """

    kind: Literal["habit"] = "habit"
    habit: Habit = "invoice"
    n: Size = 200
    share: Share = 1
    drift: Annotated[float, Field(ge=0, le=0.9)] = 0.02
    limit: Annotated[float, Field(ge=1, le=1e12)] = 1000

    @property
    def label(self) -> str:
        own = self.model_dump(exclude_defaults=True, exclude={"kind", "habit", "n"})
        return " ".join(
            [
                self.habit.replace("_", " "),
                f"n={self.n}",
                *(f"{name}={own[name]:g}" for name in own),
            ]
        )

    @property
    def shape(self) -> tuple[None, int]:
        return None, self.n

    def mean_rows(self, market: Market) -> float:
        return self.n

    def draw(self, market: Market, count: int, *, seed: int = 0, start: int = 0) -> Market:
        check_size(count * self.n)
        drawn = [self._trader(named_rng(seed, self.kind, start + at)) for at in range(count)]
        quantities, values = (np.concatenate(own) for own in zip(*drawn, strict=True))
        text = {
            "trader": numbered("T", count, np.repeat(np.arange(count, dtype=np.uint32), self.n))
        }
        return Market.of_rows(
            Rows.simulated(text, quantities, np.maximum(values.round(2), 0.01)), 2
        )

    def _trader(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if self.habit in ("cap", "floor") and rng.random() < self.share:
            return self._cut_off(rng)
        quantities = np.ceil(rng.lognormal(rng.uniform(2, 6), 1.2, self.n))
        values = quantities * 10 ** rng.uniform(0, 2) * rng.lognormal(0, 0.5, self.n)
        own_quantities, own_values = self._habitual(rng, quantities, values)
        follows = rng.random(self.n) < self.share
        return np.where(follows, own_quantities, quantities), np.where(follows, own_values, values)

    def _habitual(
        self, rng: np.random.Generator, quantities: Floats, values: Floats
    ) -> tuple[Floats, Floats]:
        level, drift = (
            10 ** rng.uniform(-0.5, 0.5),
            1 + rng.uniform(-self.drift, self.drift, self.n),
        )
        usual = float(np.median(values)) * level
        if self.habit == "invoice":
            values = usual * drift
        elif self.habit == "growing_invoice":
            values = usual * portable.power(2, rng.random(self.n))
        elif self.habit == "budget":
            values = usual * rng.lognormal(0, self.drift, self.n)
            quantities = np.ceil(values / rng.lognormal(2, 1.5, self.n))
        elif self.habit == "lots":
            quantities = rng.choice([100.0, 1_000.0, 10_000.0], self.n)
            values = quantities * 10 * level * drift
        elif self.habit == "round_invoices":
            decades = portable.decade(values)
            values = np.round(values / decades) * decades * level * drift
        elif self.habit == "list_prices":
            pieces = rng.geometric(0.5, self.n)
            quantities = (pieces * rng.lognormal(0, 1, self.n)).round(2) + 0.01
            values = pieces * rng.choice(_LIST_PRICES, self.n) * level * drift
        return quantities, values

    def _cut_off(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        quantities = np.ceil(rng.lognormal(4, 1.2, 10 * self.n + 50))
        values = quantities * rng.lognormal(
            portable.log(self.limit) - 4 + rng.uniform(-0.7, 0.7), 0.8, len(quantities)
        )
        kept = np.flatnonzero((values <= self.limit) == (self.habit == "cap"))
        return quantities[np.resize(kept, self.n)], values[np.resize(kept, self.n)]
