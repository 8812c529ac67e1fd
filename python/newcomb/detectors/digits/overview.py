"""What the digit test says of a whole screen: first how much it could see, then what it saw."""

import numpy as np
import polars as pl

from newcomb.base.arrays import Floats, joined, only, order_of, take, texts, where
from newcomb.base.words import amount, counted
from newcomb.detectors.digits import wording
from newcomb.detectors.digits.health import Health
from newcomb.detectors.findings import KEYS, Exhibit, Overview

_LISTED = 300
# Under this share of the market in full tests, the summary says why.
_LOW_COVERAGE = 0.5


def digit_overview(
    traders: pl.DataFrame, roles: frozenset[str], method: str, fewest_rows: int, caution: str | None
) -> Overview:
    """Sum up the ranked `traders`. `caution` is the test's own."""
    health, flags = Health.of(traders), int(traders["flagged"].sum())
    noun, shares = ("rows", "row_share") if "currency" in traders else ("value", "value_share")
    covered = float(health.coverage[shares].head(2).sum())
    headline = (
        f"The digits of {health.tested:,} of {counted(traders.height, 'trader')} "
        f"({health.tested / traders.height:.0%}), with {covered:.0%} of the {noun}, could be "
        "tested. "
        f"{format(flags, ',') if flags else 'None'} {'is' if flags <= 1 else 'are'} flagged for "
        "digits that look invented."
        if health.tested
        else f"The digits of no trader could be tested, of {traders.height:,}."
    )
    cautions = []
    if caution and health.tested:
        many = traders["many_products"].to_numpy() & ~np.isnan(traders["p_value"].to_numpy())
        cautions.append(
            f"{caution} {many.sum():,} of {health.tested:,} tested traders have at least one "
            "product "
            "for every five rows, as the paper's rule of thumb asks."
        )
    cautions += _low_coverage(traders, health, shares, fewest_rows)
    if "quantity" not in roles:
        cautions.append("No row has a usable quantity, so the digit test is weak.")
    return Overview(
        headline,
        notes=[
            method,
            *_cuts(traders),
            *[health.message] * (health.is_sound and health.tested > 0),
        ],
        cautions=cautions + [health.message] * (not health.is_sound),
        figures=[
            (f"{flags:,}", "flagged for their digits"),
            (f"{covered:.0%}", f"of the {noun} could be tested for digits"),
        ],
        exhibits=[
            Exhibit(
                "Coverage of the digit test",
                health.coverage,
                caption=f"A test needs {counted(fewest_rows, 'row')}.",
            ),
            Exhibit("Most unusual digits", _listing(traders)),
        ],
    )


def _low_coverage(
    traders: pl.DataFrame, health: Health, shares: str, fewest_rows: int
) -> list[str]:
    full, *rest = health.coverage[shares].to_list()
    if full >= _LOW_COVERAGE:
        return []
    status, share = health.coverage["status"][1 + int(np.argmax(rest))], max(rest)
    own = where(only(traders, "n_tested"), traders["status"] == status)
    cause = {
        "too few rows": f"have fewer than {counted(fewest_rows, 'row')}",
        "nothing to test": "declare only round prices",
    }.get(status) or (
        "have fewer than 20 distinct values that are not round"
        if 2 * (own["n_tested"] < 20).sum() > own.height
        else "have values that all move together, as they do with one quantity or with none"
    )
    noun = "rows belong" if shares == "row_share" else "value belongs"
    return [f"The digit test sees little here: {share:.0%} of the {noun} to traders who {cause}."]


def _cuts(traders: pl.DataFrame) -> list[str]:
    notes = []
    for name, verb in (("floor", "start"), ("cap", "stop")):
        if (limits := _filled(traders, f"file_{name}")).size:
            listed = " and ".join(map(amount, np.unique(limits)[:3]))
            notes.append(f"The file's values {verb} at {listed}. The test allows for that {name}.")
        if (limits := _filled(traders, name)).size:
            usual = amount(float(f"{np.median(limits):.2g}"))
            notes.append(
                f"A {name} of their own, typically {usual}, explains "
                f"the digits of {counted(len(limits), 'trader')}. That is no lead."
            )
    return notes


def _filled(traders: pl.DataFrame, name: str) -> Floats:
    values = traders[name].to_numpy() if name in traders else np.zeros(0)
    return values[~np.isnan(values)]


def _listing(traders: pl.DataFrame) -> pl.DataFrame:
    order = order_of(traders, *wording.SORT_BY)
    leading = take(traders, order[~np.isnan(traders["p_value"].to_numpy())[order]][:_LISTED])
    figures = ("flagged", "n_transactions", "n_tested", "p_value", "q_value", "at_limit")
    compared = [name for name in traders.columns if name.endswith("_p_value")]
    return joined(
        only(leading, "rank", *KEYS, "name", *figures, *compared),
        texts("digits", [wording.in_brief(row) for row in leading.iter_rows(named=True)]),
    )
