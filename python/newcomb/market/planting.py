"""Planting fraud in a market, and keeping the ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from newcomb.arrays import Floats, Ints, Mask, texts
from newcomb.errors import OptionError
from newcomb.market.contamination import ContaminationModel
from newcomb.market.market import Market, as_market


@dataclass(frozen=True)
class Planted:
    """A market with known fraudsters."""

    market: Market
    models: tuple[ContaminationModel, ...]
    model_of_account: Ints
    """Each account's place in `models`, or -1 for an honest one."""
    manipulated: Mask
    true_values: Floats

    @property
    def fraudsters(self) -> pl.DataFrame:
        """Each fraudster (`trader`) and the kind of its `fraud`."""
        accounts = np.flatnonzero(self.model_of_account >= 0)
        kinds = texts("fraud", [model.kind for model in self.models])
        return pl.DataFrame(
            [
                self.market.account_traders.gather(accounts),
                kinds.gather(self.model_of_account[accounts]),
            ]
        )

    @property
    def transactions(self) -> pl.DataFrame:
        """The rows, with `fraudster`, `manipulated` and `true_value`."""
        return self.market.transactions.drop("file", "row", strict=False).with_columns(
            fraudster=self.model_of_account[self.market.accounts.codes] >= 0,
            manipulated=self.manipulated,
            true_value=self.true_values,
        )


def plant(
    market: Any,
    contamination: ContaminationModel | Sequence[ContaminationModel],
    *,
    seed: int | Sequence[int] = 0,
    min_transactions: int = 1,
) -> Planted:
    """Turn each model's share of the traders with `min_transactions` rows into fraudsters.

    A fraudster manipulates round(tau n) of its n rows, or of its n distinct values. No trader
    follows two models, and the outcome does not depend on the order of the rows.
    """
    market, rng = as_market(market), np.random.default_rng(seed)
    models = (
        (contamination,) if isinstance(contamination, ContaminationModel) else tuple(contamination)
    )
    if sum(model.share for model in models) > 1 + 1e-9:
        raise OptionError("share: the shares of fraudsters add up to more than 1")
    sizes = market.account_sizes
    eligible = rng.permutation(np.flatnonzero(sizes >= min_transactions))
    ends = np.round(np.cumsum([0.0] + [model.share for model in models]) * len(eligible)).astype(
        np.int64
    )
    model_of_account = np.full(len(sizes), -1)
    values, manipulated = market.table.value.copy(), np.zeros(len(market), np.bool_)
    for index, model in enumerate(models):
        model_of_account[eligible[ends[index] : ends[index + 1]]] = index
        rows = np.flatnonzero((model_of_account == index).take(market.accounts.codes))
        rows, declared = _manipulate(market, rows, model, rng)
        values[rows], manipulated[rows] = declared, True
    altered = Market.of_table(market.table.with_values(values), market.decimals, market.quality)
    return Planted(altered, models, model_of_account, manipulated, market.table.value)


def _manipulate(
    market: Market, rows: Ints, model: ContaminationModel, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Choose among the fraudsters' rows, and give what is declared on the chosen ones."""
    table, accounts = market.table, market.accounts.codes
    rows = rows[
        np.lexsort(
            (market.goods.codes[rows], table.quantity[rows], table.value[rows], accounts[rows])
        )
    ]
    fraudster, value = accounts[rows].astype(np.int64), table.value[rows]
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
    value[chosen] = np.maximum(declared, unit).round(market.decimals)
    item_of_row = np.cumsum(is_new) - 1
    return rows[chosen[item_of_row]], value[item_of_row[chosen[item_of_row]]]
