"""What the digit test found, in plain words."""

import numpy as np
import polars as pl

from newcomb.base.arrays import Record, joined, only, ordered, texts, where
from newcomb.detectors.findings import KEYS

# A trader with a p-value this small is worth a mention, even without a flag.
NOTABLE = 0.01
SORT_BY = ("-flagged", "p_value", "-departure")


def pattern(row: Record) -> str:
    """Say in a few words which digits drove a tested trader's result."""
    if row["digits"] is None:
        if row["pattern"] == "uniform":
            return "too many high leading digits"
        return f"too large a {row['pattern']} statistic"
    place = next((word for word in ("second", "third") if row["pattern"] == f"{word} digit"), None)
    if place and row["digits"] < 10:
        return f"too many values with {place} digit {row['digits']}"
    return f"too many values starting with {row['digits']}"


def in_brief(row: Record) -> str:
    """Describe a tested trader in the cell of a table."""
    words = pattern(row) if row["flagged"] or row["p_value"] <= NOTABLE else "nothing unusual"
    return words if row["status"] == "tested" else f"{words} (weakly tested)"


def sentence(row: Record) -> str:
    """Describe a row of the ranked list."""
    if row["p_value"] is None:
        return f"The digits were not tested: {row['status']}."
    if row["flagged"] and row.get("invented_share"):
        return (
            f"Flagged: {pattern(row)}. About {row['invented_share']:.0%} of the tested values "
            "would have to be invented to explain it."
        )
    if row["flagged"]:
        return f"Flagged: {pattern(row)}."
    if row["p_value"] <= NOTABLE:
        return f"Not flagged: {pattern(row)}, but the evidence falls short of a flag."
    weak = ", though the test was weak" if row["status"] != "tested" else ""
    return f"Nothing unusual in the digits{weak}."


def digit_findings(traders: pl.DataFrame) -> pl.DataFrame:
    """Grade a flag as strong, and a small p-value without one as weak."""
    notable = traders["flagged"].to_numpy() | (traders["p_value"].to_numpy() <= NOTABLE)
    listed = ordered(where(traders, notable), *SORT_BY, "-n_transactions", *KEYS)
    shares = listed["invented_share"].to_numpy() if "invented_share" in listed else np.nan
    stakes = np.where(
        listed["flagged"].to_numpy(), shares * listed["total_value"].to_numpy(), np.nan
    )
    return joined(
        only(listed, *KEYS, "p_value"),
        texts("grade", ["strong" if flagged else "weak" for flagged in listed["flagged"]]),
        texts("reason", [sentence(row) for row in listed.iter_rows(named=True)]),
        pl.Series("value_at_stake", stakes, nan_to_null=True),
    )
