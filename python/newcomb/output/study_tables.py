"""A study's rates as tables for people."""

from typing import TYPE_CHECKING

import polars as pl

from newcomb.base.arrays import Record
from newcomb.base.words import counted
from newcomb.output.tables import TextTable, formatted

if TYPE_CHECKING:
    from newcomb.studies.result import StudyRecord

_NAMES = {"power": "power", "fpr": "FPR"}
_OF_SCREENS = {
    "size": "Honest picked",
    "power": "Power",
    "precision": "Precision",
    "fdr": "False share",
}
_FAR = 3


def _as_text(rows: list[Record]) -> TextTable:
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return formatted(frame, formats={name: (name, str) for name in frame.columns})


def _rate(row: Record, rate: str) -> str:
    if row[rate] is None:
        return "-"
    error = row[f"{rate}_se"]
    return f"{row[rate]:.3f}" + ("" if error is None else f" ({error:.3f})")


def study_tables(result: "StudyRecord") -> list[tuple[str, TextTable]]:
    """Lay the rates out as the paper does, with its figures under ours if there are any."""
    rates, printed = result.rates, result.beside_paper.to_dicts()
    tests, screens = rates.drop_nulls("level"), rates.drop_nulls("decision")
    keys = ("traders", "test", "contamination", "tau", "share")
    paper = {(*(row[key] for key in keys), row["rate"]): row for row in printed}
    is_grid = (
        not rates["m"].null_count() and rates.n_unique(["m", "n"]) == rates["traders"].n_unique()
    )
    tables = []
    for (level, fraud, share), part in tests.group_by(
        "level", "contamination", "share", maintain_order=True
    ):
        lines: dict[tuple[str, str], list[Record]] = {}
        for row in part.iter_rows(named=True):
            down, across = row["traders"], {"size": "size"}
            if fraud != "none":
                across = {f"tau={row['tau']:g} {name}": rate for rate, name in _NAMES.items()}
            elif is_grid:
                down, across = f"n={row['n']}", {f"m={row['m']}": "size"}
            own = lines.setdefault((down, row["test"]), [{"Traders": down, "Test": row["test"]}])
            for heading, rate in across.items():
                own[0][heading] = _rate(row, rate)
                if level == 0.01 and (cell := paper.get((*(row[key] for key in keys), rate))):
                    own[1:] = own[1:] or [{"Test": "  the paper"}]
                    gap = "" if cell["z"] is None else f" [{cell['z']:+.1f}]"
                    own[1][heading] = f"{cell['paper']:.3f}{gap}"
        what = f"Power and FPR under {fraud} contamination, {100 * share:g}% fraudsters,"
        title = f"{'Size' if fraud == 'none' else what} at level {level:g} (standard error)"
        tables.append((title, _as_text([line for own in lines.values() for line in own])))
    for (fraud, share), part in screens.group_by("contamination", "share", maintain_order=True):
        rows = [
            {"Traders": row["traders"]}
            | ({} if fraud == "none" else {"tau": f"{row['tau']:g}"})
            | {"Screen": row["test"].removeprefix("screen").strip() or "default"}
            | {"Decision": row["decision"]}
            | {
                heading: _rate(row, rate)
                for rate, heading in _OF_SCREENS.items()
                if fraud != "none" or rate in ("size", "fdr")
            }
            for row in part.iter_rows(named=True)
        ]
        what = f"under {fraud} contamination, {100 * share:g}% fraudsters"
        title = f"Screens {'of honest traders' if fraud == 'none' else what} (standard error)"
        tables.append((title, _as_text(rows)))
    return tables


def study_notes(result: "StudyRecord") -> list[str]:
    """Say how the tables are read, and how well they agree with the paper."""
    notes, gaps = [], result.beside_paper["z"].drop_nulls().abs()
    if result.study.tests:
        notes.append(
            "Size is the share of honest traders who are rejected, power that of fraudsters, and "
            "FPR the share of rejections that are wrong."
        )
    if result.study.screens:
        notes.append(
            "A flag is a strong finding of any detector, a lead is a strong or a moderate one, and "
            "a plan is filled with weak ones. Precision is the share of fraudsters among those who "
            "are picked. The false share is that of honest traders among them, averaged over the "
            "screened markets, which is what a false discovery rate promises to limit."
        )
    if len(gaps):
        notes.append(
            f"In square brackets is ours less the paper's figure, in standard errors. Of "
            f"{counted(len(gaps), 'figure')} of Table {result.study.paper_table}, "
            f"{(gaps > _FAR).sum()} differ by more than {_FAR}."
        )
    return notes


def study_sheets(result: "StudyRecord") -> dict[str, pl.DataFrame]:
    """Give the tables of a study's workbook, the rates first."""
    sheets = {"Rates": result.rates, "Beside the paper": result.beside_paper}
    sheets |= {"Curves": result.curves, "P-values": result.p_values}
    return {name: frame for name, frame in sheets.items() if frame.height}
