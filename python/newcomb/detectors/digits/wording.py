"""What the digit test found, in plain words."""

import numpy as np
import polars as pl

from newcomb.base.arrays import Record, joined, only, ordered, texts, where
from newcomb.base.words import amount, counted
from newcomb.detectors.findings import KEYS
from newcomb.inference.strategy import FEW_VALUES

# A trader with a p-value this small is worth a mention, even without a flag.
NOTABLE = 0.01
SORT_BY = ("-flagged", "p_value", "-departure")
# The columns that a finding's grade and sentence rest on.
_TOLD = (
    *("status", "p_value", "flagged", "suspected", "n_tested", "pattern", "digits", "explanation"),
    *("n_crowded", "n_distinct", "crowd_low", "crowd_high", "cap", "floor"),
    *("invented_share", "invented_low_share", "invented_high_share"),
)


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


def _seen(row: Record) -> str:
    """Say what was seen in a suspect that is not confirmed, and the innocent reading of it."""
    explanation = row.get("explanation")
    if explanation == "crowd":
        return (
            f"{row['n_crowded']:,} of {row['n_distinct']:,} different values lie between "
            f"{amount(row['crowd_low'])} and {amount(row['crowd_high'])}. One invoice that recurs, "
            "or a standing budget, would explain that."
        )
    if explanation == "conversion":
        return (
            "The values crowd at round amounts times one rate. Round invoices in another "
            "currency would explain that."
        )
    if explanation in ("cap", "floor"):
        verb = "stop" if explanation == "cap" else "start"
        return (
            f"The values {verb} at about {amount(row[explanation])}, which explains their digits."
        )
    if explanation == "near cap":
        return (
            f"There are {pattern(row)}, mostly because the values stop abruptly. A cap would "
            f"explain that."
        )
    if explanation:
        return (
            f"There are {pattern(row)}, but not clearly in more than one power of ten. Orders of "
            "about the same size would explain that."
        )
    return f"There are {pattern(row)}, but the evidence falls short of a flag. It may be chance."


def _weakness(row: Record) -> str:
    few = row["n_tested"] < FEW_VALUES
    return (
        f"only {counted(row['n_tested'], 'value')} could be tested"
        if few
        else "its values all move together"
    )


def in_brief(row: Record) -> str:
    """Describe a tested trader in the cell of a table."""
    innocent = {
        "crowd": "a recurring amount",
        "conversion": "converted round amounts",
        "cap": "a cap",
        "floor": "a floor",
    }
    words = pattern(row) if row["flagged"] or row["p_value"] <= NOTABLE else "nothing unusual"
    words = words if row["flagged"] else innocent.get(row.get("explanation") or "", words)
    return words if row["status"] == "tested" else f"{words} (weakly tested)"


def sentence(row: Record) -> str:
    """Describe a row of the ranked list."""
    if row["p_value"] is None:
        return f"The digits were not tested: {row['status']}."
    if row["flagged"]:
        words = f"The digits look invented: there are {pattern(row)}."
        if not row.get("invented_share"):
            return words
        low, high = row.get("invented_low_share"), row.get("invented_high_share")
        interval = "" if low is None else f" ({low:.0%} to {high:.0%})"
        return (
            f"{words} About {row['invented_share']:.0%} of the rows{interval} would have to be "
            f"made up."
        )
    if row["p_value"] <= NOTABLE or row.get("suspected"):
        return _seen(row)
    weak = f", though the test was weak: {_weakness(row)}" if row["status"] != "tested" else ""
    return f"Nothing unusual in the digits{weak}."


def digit_findings(traders: pl.DataFrame) -> pl.DataFrame:
    """Grade a flag as strong, another suspect as moderate, and what is left as weak."""
    flagged = traders["flagged"].to_numpy()
    suspected = traders["suspected"].to_numpy() if "suspected" in traders else flagged
    is_lead = suspected | (traders["p_value"].to_numpy() <= NOTABLE)
    for limit in only(traders, "cap", "floor"):
        is_lead &= flagged | np.isnan(limit.to_numpy())
    listed = ordered(where(traders, is_lead), *SORT_BY, "-n_transactions", *KEYS)
    rows = only(listed, *_TOLD).to_dicts()
    grades = [
        "strong"
        if row["flagged"]
        else "moderate"
        if row.get("suspected") and row["explanation"] != "near cap"
        else "weak"
        for row in rows
    ]
    return joined(
        only(listed, *KEYS, "p_value"),
        texts("grade", grades),
        texts("reason", list(map(sentence, rows))),
    )
