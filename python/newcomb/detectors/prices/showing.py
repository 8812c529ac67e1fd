"""What the price detector shows of one trader, and of a whole screen."""

import numpy as np
import polars as pl

from newcomb.base.arrays import Record, only, without
from newcomb.base.words import counted
from newcomb.detectors.context import Case
from newcomb.detectors.findings import KEYS, Exhibit, Overview, grade_numbers
from newcomb.detectors.prices.comparables import DISCLAIMER
from newcomb.detectors.prices.grading import low_priced

_SHOWN_ROWS, _MAIN_GOODS = 5, 3
_FACTS = ("date", "description", "condition", "origin", "quantity", "unit", "weight", "value")


def telling_product(case: Case) -> str | None:
    """Name the product with the largest gap, for a trader with many low prices."""
    return case.marked["product"][0] if case.marked.height and case.row["low_prices"] else None


def _main_products(case: Case) -> list[str]:
    rows = (
        case.rows.transactions.group_by("product")
        .agg(pl.col("value").sum())
        .sort("value", "product", descending=True)
    )
    return list(dict.fromkeys([*case.marked["product"].head(1), *rows["product"]]))[:_MAIN_GOODS]


def _beside_comparables(case: Case) -> pl.DataFrame:
    """Put each of the lowest rows above its comparables."""
    frames = []
    for row in case.marked.head(_SHOWN_ROWS).iter_rows(named=True):
        place = {
            f"for_{name}": row[name] for name in ("file", "row") if f"for_{name}" in case.evidence
        }
        own = case.marked.filter(**{name[4:]: cell for name, cell in place.items()})
        others = case.evidence.filter(**place)
        frames += [
            only(own, "row", *_FACTS).select(pl.lit("this trader").alias("whose"), pl.all()),
            only(others, "row", *_FACTS, "implied_value").select(
                others["other"].alias("whose"), pl.all()
            ),
        ]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def case_exhibits(case: Case) -> list[Exhibit]:
    """Show a trader's low rows with their comparables, and its main goods among the market's."""
    low = (
        "row",
        "declaration",
        "date",
        "product",
        "quantity",
        "weight",
        "value",
        "reference_value",
        "value_low",
        "value_gap",
    )
    exhibits = [
        Exhibit(
            "Low-priced rows",
            only(case.marked.head(20), *low),
            caption=f"The gap runs to the low end of the usual range. {DISCLAIMER}",
        ),
        Exhibit(
            "Low rows beside their comparables",
            _beside_comparables(case),
            caption="The implied value is the trader's row at that other trader's price.",
        ),
    ]
    for product in _main_products(case):
        good, rows = case.among_peers(product)
        caption = f"Declarations of {good[:60]}. Equal unit prices lie on one diagonal."
        exhibits.append(Exhibit("Among other traders", rows, chart="scatter", caption=caption))
    return exhibits


def remark(row: Record) -> str:
    """Say why nothing was found on a trader's prices."""
    if not row["n_compared"]:
        return "No row could be priced against other traders'."
    errors = (
        f" {counted(row['n_errors'], 'row')} probably "
        f"{'has' if row['n_errors'] == 1 else 'have'} a wrong unit or quantity."
    )
    return (
        f"Nothing unusual in the prices of "
        f"{counted(row['n_compared'], 'row')}.{errors * bool(row['n_errors'])}"
    )


def overview(traders: pl.DataFrame, found: pl.DataFrame) -> Overview:
    """Say how much could be priced, how deep a discount would be seen, and who is low."""
    leads = int((grade_numbers(found) < 2).sum())
    figures = ("n_compared", "n_low", "price_ratio", "price_score", "value_gap", "duty_at_risk")
    lowest = low_priced(only(traders, "rank", *KEYS, "name", *figures, "low_prices"))
    listing = Exhibit("Low prices", without(lowest, "low_prices"), caption=DISCLAIMER)
    seen = (
        f"{counted(leads, 'trader')} {'has' if leads == 1 else 'have'} prices well under "
        f"other traders', or under their own earlier ones."
    )
    if "priced_value" not in traders:
        return Overview(seen, exhibits=[listing])
    compared = traders["n_compared"].to_numpy()
    noun, part, whole = (
        ("rows", "n_compared", "n_transactions")
        if "currency" in traders
        else ("value", "priced_value", "total_value")
    )
    share = min(
        1.0,
        float(np.sum(traders[part].to_numpy() / np.nan_to_num(traders[whole].to_numpy()).sum())),
    )
    if not compared.any():
        cause = "No row could be priced, since no good has four traders with a quantity."
        return Overview("", cautions=[cause])
    low_from = float(np.nansum(traders["low_from_share"].to_numpy() * compared) / compared.sum())
    errors = int(traders["n_errors"].sum())
    notes = [
        f"On average, a single row counts as low once it is {1 - low_from:.0%} under its "
        "reference. Smaller "
        "discounts show only if a trader keeps to them.",
        *[
            f"{counted(errors, 'row')} probably {'has' if errors == 1 else 'have'} a wrong unit "
            "or quantity. No money is counted there."
        ]
        * bool(errors),
    ]
    cautions = [
        f"Only {share:.0%} of the {noun} could be priced, since most goods have too few traders."
    ] * (share < 0.5)
    cautions += [
        "Goods under one code differ so much here that only very low prices can be seen."
    ] * (low_from < 0.25)
    return Overview(
        f"{share:.0%} of the {noun} could be priced against other traders. {seen}",
        notes=notes,
        cautions=cautions,
        figures=[
            (f"{leads:,}", "with low or fallen prices"),
            (f"{share:.0%}", f"of the {noun} could be priced"),
        ],
        exhibits=[listing],
    )
