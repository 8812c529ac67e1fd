"""Whether a suspect's pattern survives the best honest explanation, and what that is."""

import numpy as np
import polars as pl

from newcomb.base.arrays import Array, Ints, Mask, nullable, texts
from newcomb.inference.cuts import Cut
from newcomb.reading.market import Market

# With less than this log likelihood ratio left beside a cap or a floor, nothing is left to explain.
_NOTHING_LEFT, _LITTLE_LEFT = 0.5, 3
_SPIKE = 2
EXAMINED: dict[str, type[pl.DataType]] = {
    "confirmed": pl.Boolean,
    "explanation": pl.String,
    **dict.fromkeys(("first_pair", "last_pair"), pl.Int64),
    **dict.fromkeys(("crowd_low", "crowd_high"), pl.Float64),
    **dict.fromkeys(("n_crowded", "n_distinct"), pl.Int64),
    **dict.fromkeys(("cap", "floor"), pl.Float64),
}


def examined(
    part: Market, traders: Ints, suspected: Mask, cut: Cut, highest_cap: float
) -> pl.DataFrame:
    """Fit the traders' values, for the patterns that are `suspected` of each.

    The `explanation` of a pattern that is not `confirmed` is "conversion", "crowd", "cap", "floor",
    "near cap" or "spread". The pattern's pairs run from `first_pair` to `last_pair`.
    An end above `highest_cap` is never taken for a cap with certainty.
    """
    shapes = part.by_trader.shapes(traders, suspected.tolist(), cut)
    best = np.arange(len(traders)), np.where(suspected, shapes["support"], -np.inf).argmax(axis=1)
    confirmed = shapes["support"][best] > 0
    crowded, distinct, is_whole = np.zeros((3, len(traders)), np.int64)
    for at in np.flatnonzero(~confirmed):
        values = np.unique(part.values[part.by_trader.rows(traders[at])])
        inside = (values >= shapes["crowd_low"][at]) & (values <= shapes["crowd_high"][at])
        crowded[at], distinct[at] = inside.sum(), len(values)
        is_whole[at] = values[-1] <= min(1.05 * shapes["cap"][at], highest_cap)
    gain = np.where(best[1] == _SPIKE, np.inf, shapes["gain"][best])
    is_plain = gain < _NOTHING_LEFT
    kinds = {
        "": confirmed,
        "conversion": ~np.isnan(shapes["rate"]),
        "crowd": crowded > 0,
        "cap": is_plain & ~np.isnan(shapes["cap"]) & (is_whole > 0),
        "floor": is_plain & ~np.isnan(shapes["floor"]) & np.isnan(shapes["cap"]),
        "near cap": (gain < _LITTLE_LEFT) & ~np.isnan(shapes["cap"]),
    }
    explanation = np.select(list(kinds.values()), list(kinds), "spread")

    def where(kind: str, name: str, values: Array) -> pl.Series:
        return nullable(name, np.where(explanation == kind, values, np.nan))

    return pl.DataFrame(
        [
            pl.Series("confirmed", confirmed),
            texts("explanation", [own or None for own in explanation.tolist()]),
            nullable("first_pair", shapes["first_pair"][best], pl.Int64),
            nullable("last_pair", shapes["last_pair"][best], pl.Int64),
            where("crowd", "crowd_low", shapes["crowd_low"]),
            where("crowd", "crowd_high", shapes["crowd_high"]),
            where("crowd", "n_crowded", crowded).cast(pl.Int64),
            where("crowd", "n_distinct", distinct).cast(pl.Int64),
            where("cap", "cap", shapes["cap"]),
            where("floor", "floor", shapes["floor"]),
        ]
    )
