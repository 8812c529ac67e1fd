"""How far and how consistently a trader's prices lie from others', as findings."""

from functools import cache

import numpy as np
import polars as pl

from newcomb.base.arrays import Floats, Mask, Record, joined, only, ordered, texts, where
from newcomb.base.words import counted
from newcomb.detectors.findings import GRADES, KEYS, grade_numbers

# However many rows they have, honest traders' price levels differ by about this much in logs.
_LEAST_SPREAD = 0.3
_FEWEST_ROWS, _FEWEST_TRADERS = 3, 20
# The rows' ranges overstate the doubt about a level, but by no more than this share.
_LEAST_SCALE = 0.5
_STRONG, _MODERATE, _WEAK = 4.0, 2.5, 1.65
# A level is far at 70% of the reference, and worth a look at 80%.
_FAR, _NOTABLE = 0.7, 0.8
_TOLD = (
    "is_far",
    "is_dear",
    "n_low",
    "n_compared",
    "price_ratio",
    "fall_ratio",
    "fall_date",
    "fall_product",
)


def trader_scores(levels: Floats, precisions: Floats, compared: Floats) -> Floats:
    """Give each price level in units of the spread between honest traders like this one."""
    with np.errstate(divide="ignore"):
        scores = levels / np.sqrt(1 / precisions + _LEAST_SPREAD**2)
    usual = scores[(compared >= _FEWEST_ROWS) & ~np.isnan(scores)]
    if len(usual) < _FEWEST_TRADERS:
        return scores / _LEAST_SCALE
    # Quartiles, which a tenth of the traders at false prices hardly move.
    low, high = np.quantile(usual, [0.25, 0.75])
    return scores / max(_LEAST_SCALE, float(high - low) / 1.349)


def _sentence(row: Record) -> str:
    words = []
    if row["is_far"] or row["n_low"]:
        level = (
            f"Prices are about {row['price_ratio']:.0%} of other traders' for like goods. "
            * bool(row["is_far"])
        )
        low = (
            f"{row['n_low']:,} of {counted(row['n_compared'], 'comparable row')} "
            f"{'is' if row['n_low'] == 1 else 'are'}"
        )
        low = "Its one comparable row is" if row["n_compared"] == 1 else low
        words.append(f"{level}{low} far under the usual range." if row["n_low"] else level.strip())
    if row["is_dear"]:
        words.append(
            f"Prices are about {row['price_ratio']:.1f} times other traders' for like goods, over "
            f"{counted(row['n_compared'], 'row')}."
        )
    if row["fall_ratio"] is not None:
        words.append(
            f"From {row['fall_date']}, its price of {row['fall_product']} fell to "
            f"{row['fall_ratio']:.0%} of "
            "its own earlier level."
        )
    innocent = (
        "Better quality or smaller packs"
        if row["is_dear"]
        else "Lower quality, bulk or a misstated quantity"
    )
    return f"{' '.join(words)} {innocent} could explain that."


def price_findings(traders: pl.DataFrame) -> pl.DataFrame:
    """Grade the traders whose prices are low, have fallen, or are very high."""
    score, ratio, low, compared, under = (
        traders[name].to_numpy()
        for name in ("price_score", "price_ratio", "n_low", "n_compared", "n_under")
    )
    is_far: Mask = (score <= -_WEAK) & (ratio <= _NOTABLE)
    is_consistent = (2 * under > compared) & (compared >= _FEWEST_ROWS)
    is_dear = (score >= _STRONG + 1) & (compared >= _FEWEST_ROWS)
    has_fallen = ~np.isnan(traders["fall_ratio"].to_numpy())
    kinds = [
        (score <= -_STRONG) & (ratio <= _FAR) & is_consistent,
        (is_far & (score <= np.where(is_consistent, -_MODERATE, -_STRONG))) | has_fallen,
        is_far | (low > 0) | is_dear,
    ]
    grades = np.select(kinds, GRADES, "")
    graded = joined(
        traders,
        texts("grade", GRADES).gather(np.select(kinds, [0, 1, 2], 2)),
        pl.Series("is_far", is_far),
        pl.Series("is_dear", is_dear),
    )
    listed = where(only(graded, *KEYS, "grade", "price_score", "value_gap", *_TOLD), grades != "")
    listed = ordered(listed, grade_numbers(listed), "price_score", *KEYS)
    told = only(listed, *_TOLD)
    # Most traders with a low row or two get the same sentence, which does not state their level.
    is_stated = listed["is_far"].to_numpy() | listed["is_dear"].to_numpy()
    ratios = np.where(is_stated, listed["price_ratio"].to_numpy(), 0)
    told, names = joined(told, pl.Series("price_ratio", ratios)), told.columns
    worded = cache(lambda cells: _sentence(dict(zip(names, cells, strict=True))))
    gaps = listed["value_gap"].to_numpy()
    return joined(
        only(listed, *KEYS, "grade"),
        texts("reason", list(map(worded, zip(*(own.to_list() for own in told), strict=True)))),
        pl.Series("value_at_stake", np.where(gaps > 0, gaps, np.nan), nan_to_null=True),
        pl.Series(
            "strength",
            np.where(
                listed["is_dear"], 0, np.nan_to_num(-listed["price_score"].to_numpy()).clip(0)
            ),
        ),
    )


def low_priced(traders: pl.DataFrame) -> pl.DataFrame:
    """List the traders with any low row, the lowest level first."""
    return ordered(
        where(traders, traders["n_low"].to_numpy() > 0),
        "-low_prices",
        "price_score",
        "-value_gap",
        *KEYS,
    )
