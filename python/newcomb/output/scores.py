"""The scores of declarations, for the terminal and for spreadsheets."""

import textwrap

import polars as pl

from newcomb.base.arrays import Record
from newcomb.base.words import amount, counted
from newcomb.output.terminal import paragraphs

_LONGEST = 100
_FACTS = ("date", "description", "condition", "origin")


def _comparable(row: Record) -> str:
    facts = [
        row["trader"],
        *(textwrap.shorten(str(row[name]), _LONGEST) for name in _FACTS if row.get(name)),
    ]
    if row.get("quantity"):
        facts.append(f"{row['quantity']:,.10g} {row.get('unit') or 'units'}")
    if row.get("weight"):
        facts.append(f"{row['weight']:,.10g} kg")
    return (
        f"{', '.join(facts)}, declared at {amount(row['value'])}, suggests "
        f"{amount(row['implied_value'])}."
    )


def flat_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """Put each row's comparables in words, for formats whose cells cannot hold lists."""
    words = [own and "\n".join(map(_comparable, own)) for own in scores["comparables"].to_list()]
    return scores.with_columns(pl.Series("comparables", words, pl.String))


def scores_text(scores: pl.DataFrame, top: int) -> str:
    """Count the verdicts, and show the low rows with the largest gaps."""
    verdicts = (
        scores["price_verdict"]
        .value_counts()
        .sort("count", "price_verdict", descending=[True, False])
    )
    counts = "; ".join(f"{count:,} {verdict}" for verdict, count in verdicts.iter_rows())
    blocks = [paragraphs(f"Scored {counted(scores.height, 'row')}: {counts}.")]
    low = scores.filter(pl.col("value_gap") > 0).sort(
        "value_gap", descending=True, maintain_order=True
    )
    for row in low.head(top).iter_rows(named=True):
        whose = f" by {row['trader']}" if row["trader"] else ""
        standing = [f"Known of this trader: {own}" for own in [row["trader_findings"]] if own]
        blocks.append(
            paragraphs(
                f"Row {row['row']} of {row['file']}, {row['product']}{whose} at "
                f"{amount(row['value'])}, is low. {row['reason']}",
                *standing,
                *(f"- {_comparable(own)}" for own in row["comparables"]),
            )
        )
    return "\n\n".join(blocks)
