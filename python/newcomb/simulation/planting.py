"""Planting fraud in a market, and keeping the ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from newcomb.base.arrays import Floats, Ints, Mask, joined, texts, without
from newcomb.base.errors import ContractError, OptionError
from newcomb.reading.market import Market, MarketLike, as_market
from newcomb.simulation.contamination import Contamination


@dataclass(frozen=True)
class Planted:
    """A market with known fraudsters."""

    market: Market
    models: tuple[Contamination, ...]
    model_of_trader: Ints
    """Each trader's place in `models`, or -1 for an honest one."""
    manipulated: Mask
    true_values: Floats

    @property
    def fraudsters(self) -> pl.DataFrame:
        """Each fraudster (`trader`) and the kind of its `fraud`."""
        traders = np.flatnonzero(self.model_of_trader >= 0)
        kinds = texts("fraud", [model.kind for model in self.models])
        return pl.DataFrame(
            [
                self.market.traders.names.gather(traders).alias("trader"),
                kinds.gather(self.model_of_trader[traders]),
            ]
        )

    @property
    def transactions(self) -> pl.DataFrame:
        """The rows, with `fraudster`, `manipulated` and `true_value`."""
        return joined(
            without(self.market.transactions, "file", "row"),
            pl.Series("fraudster", self.model_of_trader[self.market.traders.codes] >= 0),
            pl.Series("manipulated", self.manipulated),
            pl.Series("true_value", self.true_values),
        )


def plant(
    market: MarketLike,
    contamination: Contamination | Sequence[Contamination],
    *,
    seed: int | Sequence[int] = 0,
    min_transactions: int = 1,
) -> Planted:
    """Turn each model's share of the traders with `min_transactions` rows into fraudsters.

    A fraudster manipulates round(tau n) of its n rows, or of its n distinct values. No trader
    follows two models, and the outcome does not depend on the order of the rows.

    Args:
        market: The honest market, or anything that makes one.
        contamination: What the fraudsters do: one model, or several.
        seed: Fixes who is chosen and what they declare.
        min_transactions: The rows that a trader needs in order to be chosen.

    >>> from newcomb import SyntheticMarket, UniformFraud
    >>> plant(SyntheticMarket(traders=40).generate(), UniformFraud(share=0.1)).fraudsters.height
    4
    """
    market, rng = as_market(market), np.random.default_rng(seed)
    models = (contamination,) if isinstance(contamination, Contamination) else tuple(contamination)
    if sum(model.share for model in models) > 1 + 1e-9:
        raise OptionError("share: the shares of fraudsters add up to more than 1")
    sizes = market.trader_sizes
    eligible = rng.permutation(np.flatnonzero(sizes >= min_transactions))
    ends = np.round(np.cumsum([0.0] + [model.share for model in models]) * len(eligible)).astype(
        np.int64
    )
    model_of_trader = np.full(len(sizes), -1)
    values, manipulated = market.rows.value.copy(), np.zeros(len(market), np.bool_)
    for index, model in enumerate(models):
        model_of_trader[eligible[ends[index] : ends[index + 1]]] = index
        rows = np.flatnonzero((model_of_trader == index).take(market.traders.codes))
        rows, declared = _manipulate(market, rows, model, rng)
        values[rows], manipulated[rows] = declared, True
    altered = Market.of_rows(market.rows.with_values(values), market.decimals, market.quality)
    return Planted(altered, models, model_of_trader, manipulated, market.rows.value)


def _manipulate(
    market: Market, rows: Ints, model: Contamination, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Choose among the fraudsters' rows, and give what is declared on the chosen ones."""
    table, traders = market.rows, market.traders.codes
    rows = rows[
        np.lexsort(
            (market.goods.codes[rows], table.measure[rows], table.value[rows], traders[rows])
        )
    ]
    fraudster, value = traders[rows].astype(np.int64), table.value[rows]
    is_new = np.ones(len(rows), np.bool_)
    if model.per == "value":
        is_new[1:] = (np.diff(fraudster) != 0) | (np.diff(value) != 0)
    fraudster, value = fraudster[is_new], value[is_new]
    counts = np.bincount(fraudster)
    shuffled = np.argsort(fraudster + rng.random(len(fraudster)))
    rank = np.arange(len(fraudster)) - (np.cumsum(counts) - counts)[fraudster]
    chosen = np.zeros(len(fraudster), np.bool_)
    chosen[shuffled] = rank < np.floor(model.tau * counts + 0.5)[fraudster]
    unit = 10.0**-market.decimals
    declared = model.manipulate(value[chosen], fraudster[chosen], rng, unit)
    if np.shape(declared) != value[chosen].shape or not np.isfinite(declared).all():
        raise ContractError(f"{model.kind}: manipulate must give one finite number for each value")
    value[chosen] = np.maximum(declared, unit).round(market.decimals)
    item_of_row = np.cumsum(is_new) - 1
    return rows[chosen[item_of_row]], value[item_of_row[chosen[item_of_row]]]
