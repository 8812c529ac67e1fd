"""Tables for people: which columns, under which headings, in which format.

The terminal, the report, the web application and notebooks all show these.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from newcomb.screening.dossier import digit_pattern

if TYPE_CHECKING:
    from newcomb.inference.check import CheckResult
    from newcomb.inference.conformance import Fit


@dataclass(frozen=True)
class Shown:
    """A table whose cells are text."""

    headings: list[str]
    cells: list[list[str]]
    numeric: list[bool]
    records: list[dict[str, Any]]
    """The values behind each row."""
    names: list[str]


def probability(value: float, is_bound: bool = False) -> str:
    """Write a p-value or q-value to two significant digits."""
    if value < 1e-6:
        return "<0.000001"
    return f"{'<' * is_bound}{value:.{1 - math.floor(math.log10(value))}f}"


def number(value: float) -> str:
    """Write a number with thousands separators and no more digits than help."""
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _money(value: float) -> str:
    return f"{value:,.2f}" if abs(value) >= 0.1 else f"{value:.3g}"


def _whole(value: float) -> str:
    return f"{value:,.0f}"


def _percent(value: float) -> str:
    return "<1%" if 0 < value < 0.005 else f"{value:.0%}"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "n_transactions": ("Rows", number),
    "n_tested": ("Tested", number),
    "n_compared": ("Compared", number),
    "n_low": ("Low rows", number),
    "n": ("Values", number),
    "p_value": ("p-value", probability),
    "q_value": ("q-value", probability),
    "flagged": ("Flag", lambda flagged: "FLAG" if flagged else ""),
    "finding": ("Digits", str),
    "invented_share": ("Invented", _percent),
    "low_share": ("Low share", _percent),
    "trader_share": ("Of traders", _percent),
    "row_share": ("Of rows", _percent),
    "value_share": ("Of value", _percent),
    "effect_size": ("Effect size", "{:.3f}".format),
    "row": ("Row", str),
    "unit_price": ("Unit price", _money),
    **{
        name: (name.replace("_", " ").capitalize(), _whole)
        for name in ("value_gap", "duty_at_risk", "value_at_stake", "total_value", "at_stake")
    },
    **{
        name: (name.replace("_", " ").capitalize(), _money)
        for name in ("value", "total", "low", "high", "reference_price")
    },
}
IDENTITY = ("trader", "currency", "stratum")


def shown(
    frame: pl.DataFrame, *names: str, formats: Mapping[str, tuple[str, Callable[[Any], str]]] = {}
) -> Shown:
    """Format the named columns that the frame has and that are not empty, or all of them."""
    chosen = [
        name
        for name in names
        if name in frame.columns and frame[name].null_count() < max(frame.height, 1)
    ] or frame.columns
    numeric = [frame.schema[name].is_numeric() for name in chosen]
    styles = [
        formats.get(name)
        or (_COLUMNS.get(name) if is_number or name in ("flagged", "finding") else None)
        or (name.replace("_", " ").capitalize(), number if is_number else str)
        for name, is_number in zip(chosen, numeric, strict=True)
    ]
    records = frame.to_dicts()
    cells = [
        [
            "" if record[name] is None else write(record[name])
            for name, (_, write) in zip(chosen, styles, strict=True)
        ]
        for record in records
    ]
    for record, row in zip(records, cells, strict=True):
        if record.get("at_limit"):
            row[:] = [
                probability(record[name], is_bound=True) if name in ("p_value", "q_value") else cell
                for name, cell in zip(chosen, row, strict=True)
            ]
    return Shown([heading for heading, _ in styles], cells, numeric, records, chosen)


def _with_findings(traders: pl.DataFrame) -> pl.DataFrame:
    def words(row: dict[str, Any]) -> str:
        if row["p_value"] is None:
            return f"({row['status']})"
        weak = " (weakly tested)" if row["status"] != "tested" else ""
        return (
            digit_pattern(row) if row["flagged"] or row["p_value"] <= 0.01 else "nothing unusual"
        ) + weak

    return traders.with_columns(
        finding=pl.Series(list(map(words, traders.iter_rows(named=True))), dtype=pl.String)
    )


def ranked_table(traders: pl.DataFrame) -> Shown:
    """Show some of the ranked list."""
    return shown(
        _with_findings(traders),
        "rank",
        *IDENTITY,
        "flagged",
        "n_transactions",
        "n_tested",
        "p_value",
        "q_value",
        "finding",
    )


def audit_table(leads: pl.DataFrame) -> Shown:
    """Show an audit list."""
    figures = (
        "q_value",
        "finding",
        "invented_share",
        "low_share",
        "total_value",
        "value_at_stake",
        "duty_at_risk",
    )
    return shown(_with_findings(leads), *IDENTITY, "reason", "n_transactions", *figures)


def low_price_table(traders: pl.DataFrame) -> Shown:
    """Show some of the low-price list."""
    return shown(
        traders,
        *IDENTITY,
        "n_transactions",
        "n_compared",
        "n_low",
        "low_share",
        "value_gap",
        "duty_at_risk",
    )


def study_tables(rates: pl.DataFrame) -> list[tuple[str, Shown]]:
    """Lay rates out as the paper does: traders and tests down, and what else varies across."""
    tables = []
    is_grid = (
        rates["m"].null_count() == 0 and rates.n_unique(["m", "n"]) == rates["traders"].n_unique()
    )
    for (level, fraud, share), part in rates.group_by(
        "level", "contamination", "share", maintain_order=True
    ):
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for row in part.iter_rows(named=True):
            if fraud != "none":
                down, across = (
                    row["traders"],
                    {
                        f"tau={row['tau']:g} {name}": rate
                        for name, rate in (("power", "power"), ("FPR", "fpr"))
                    },
                )
            else:
                down, across = (
                    (f"n={row['n']}", {f"m={row['m']}": "size"})
                    if is_grid
                    else (row["traders"], {"size": "size"})
                )
            cells = {
                name: "-" if row[rate] is None else f"{row[rate]:.3f} ({row[f'{rate}_se']:.3f})"
                for name, rate in across.items()
            }
            rows.setdefault((down, row["test"]), {"Traders": down, "Test": row["test"]}).update(
                cells
            )
        frame = pl.DataFrame(list(rows.values()), infer_schema_length=None)
        what = (
            "Size"
            if fraud == "none"
            else f"Power and FPR under {fraud} contamination, {100 * share:g}% fraudsters,"
        )
        tables.append(
            (
                f"{what} at level {level:g} (standard error)",
                shown(frame, formats={name: (name, str) for name in frame.columns}),
            )
        )
    return tables


def side_by_side(fits: "Mapping[str, Fit]") -> Shown:
    """Show the observed shares beside those of several laws."""
    first = next(iter(fits.values()))
    laws = {name: fit.expected for name, fit in fits.items()}
    frame = first.table.select("digit", "count", "observed", **laws, z="z")
    formats = {name: (name[0].upper() + name[1:], "{:.2%}".format) for name in ("observed", *laws)}
    return shown(frame, formats=formats | {"z": ("Z", "{:.1f}".format)})


def check_lists(result: "CheckResult", top: int = 10) -> list[tuple[str, Shown]]:
    """Show the leading entries of each of the auditor's lists that has any."""
    shares = {name: (name.capitalize(), "{:.2%}".format) for name in ("observed", "expected")}
    last_two = result.last_two.table if result.last_two else None
    peaks = {
        "Most common last two digits": last_two,
        "Summation: largest shares of the total": result.summation,
    }
    peaks["Second order: most common digits of the gaps"] = result.second_order
    lists = [
        (
            title,
            shown(
                frame.sort("observed", descending=True, maintain_order=True).head(5),
                formats=shares | {"digit": ("Digits", "{:02}".format)},
            ),
        )
        for title, frame in peaks.items()
        if frame is not None
    ]
    if result.duplicates is not None and result.duplicates.height:
        lists.append(("Most repeated values", shown(result.duplicates.head(top))))
    if (rows := result.suspect_rows) is not None:
        title = (
            f"Largest of the {rows.height:,} values starting with {result.suspect_digits}, the "
            "pair most in excess"
        )
        lists.append(
            (title, shown(rows.head(top), "row", "declaration", "date", "trader", "value"))
        )
    if result.periods is not None:
        lists.append(("By period", shown(result.periods, *result.periods.columns)))
    return lists
