"""The tables that go into a screen's workbook."""

import json
import re

import polars as pl

from newcomb.base.arrays import Record
from newcomb.detectors.findings import KEYS
from newcomb.output.tables import exhibit_frame, lead_columns, plainly_headed
from newcomb.screening.across import plan_exhibits
from newcomb.screening.result import Order, ScreenRecord

# Each takes a look at the trader's rows, and an audit plan is seldom longer.
_MOST_AUDITS = 200
# A trader's exhibits take longer still.
_MOST_EXPLAINED = 50


def reproduction(result: ScreenRecord) -> Record:
    """List all that is needed to get the same result again."""
    facts = {
        "newcomb version": result.version,
        "files": ", ".join(result.quality.files) or "none (a table in memory)",
        "data fingerprint": result.fingerprint,
        "reference fingerprint": result.reference_fingerprint,
        **result.settings_record,
        **result.options,
    }
    return {name: value for name, value in facts.items() if value is not None and name != "version"}


def _evidence(result: ScreenRecord, leads: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Put the leads' exhibits with the same title under one another."""
    stacks: dict[str, list[pl.DataFrame]] = {}
    for row in filter(result.has_rows, leads.head(_MOST_EXPLAINED).iter_rows(named=True)):
        keys = [pl.lit(row[key]).alias(key) for key in KEYS if key in row]
        for exhibit in (one for own in result.case_of(row).exhibits.values() for one in own):
            stacks.setdefault(exhibit.title, []).append(
                exhibit_frame(exhibit).select(*keys, pl.exclude(KEYS))
            )
    return {title: pl.concat(frames, how="diagonal_relaxed") for title, frames in stacks.items()}


def screen_sheets(
    result: ScreenRecord, order: Order = "evidence", audits: int | None = None
) -> dict[str, pl.DataFrame]:
    """Give the summary and the plan in plain words first, and then the technical tables."""
    overviews = result.overviews.values()
    facts = {"result": result.headline, "rows": result.quality.account(), **reproduction(result)}
    facts |= {f"{role} column": name for role, name in result.quality.columns.items()}
    lines = [
        *facts.items(),
        *(("note", text) for own in overviews for text in own.notes),
        *(("caution", text) for text in result.cautions + result.quality.notes),
    ]
    about = [
        (name, value if isinstance(value, str) else json.dumps(value)) for name, value in lines
    ]
    leads = result.audit_list(order, audits)
    summary = [
        ("What to do", result.advice(leads)),
        *(("What was found", own.headline) for own in overviews if own.headline),
        *(("What could not be checked", text) for text in result.cautions),
        ("Data", f"{facts['files']}: {result.quality.account()}"),
        ("Remember", "A lead is a reason to look, and not a finding of fraud."),
    ]
    titled = [
        ("Summary", pl.DataFrame(summary, ["Topic", "Summary"], orient="row")),
        ("Plan", plainly_headed(lead_columns(leads), result.currency)),
        *(
            (one.title, plainly_headed(one.table.drop("rank", strict=False), result.currency))
            for one in plan_exhibits(result)
        ),
        ("Traders", result.traders),
        ("Audit list", leads),
        (
            "Declarations",
            result.declarations(
                order, min(_MOST_AUDITS, leads.height) if audits is None else audits
            ),
        ),
        ("Findings", result.findings),
        *((one.title, exhibit_frame(one)) for own in overviews for one in own.exhibits),
        ("Set aside", result.set_aside),
        ("About", pl.DataFrame(about, ["item", "value"], orient="row")),
        *_evidence(result, leads).items(),
    ]
    sheets: dict[str, pl.DataFrame] = {}
    for title, frame in titled:
        # Excel allows 31 characters but not these, and no two names that differ only in case.
        name = re.sub(r"[][:*?/\\']", " ", title)[:29].strip() or "Exhibit"
        is_taken = name.lower() in ("history", *map(str.lower, sheets))
        sheets[f"{name[:27]} {len(sheets)}" if is_taken else name] = frame
    return sheets
