"""A screen's result in a file, with the evidence on its leads."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from newcomb.base.archive import Archive, StoredFormat
from newcomb.base.arrays import Record, joined, take
from newcomb.data.quality import Quality
from newcomb.data.rows import Rows
from newcomb.detectors.context import Roster
from newcomb.detectors.digits.wording import digit_findings
from newcomb.detectors.findings import KEYS, Exhibit, Findings, Overview
from newcomb.reading.market import Market
from newcomb.screening import ranking
from newcomb.screening.across import usual_in_common
from newcomb.screening.cases import SavedCase
from newcomb.screening.history import History
from newcomb.screening.result import KEPT_LEADS, ScreenRecord
from newcomb.screening.settings import ScreenSettings

_FORMAT = StoredFormat("result", 2)
_FACTS = ("options", "fingerprint", "reference_fingerprint", "version")
# Beside the leads, enough traders of each list for the sections of the report.
_KEPT_TRADERS = 10


class _Shelves:
    """Many small tables as a few files, one for each set of columns."""

    def __init__(self) -> None:
        self.frames: dict[str, list[pl.DataFrame]] = {}
        self.heights: dict[str, int] = {}
        self._names: dict[str, str] = {}

    def put(self, frame: pl.DataFrame) -> tuple[str, int, int]:
        name = self._names.setdefault(str(frame.schema), f"evidence-{len(self._names)}")
        start = self.heights.get(name, 0)
        self.frames.setdefault(name, []).append(frame)
        self.heights[name] = start + frame.height
        return name, start, frame.height

    def exhibit(self, exhibit: Exhibit) -> Record:
        return vars(exhibit) | {"table": self.put(exhibit.table)}


def save_record(record: ScreenRecord, path: Path) -> None:
    """Write a result in the current format."""
    shelves, cases = _Shelves(), {}
    leading = take(record.traders, record.leading_ranks(KEPT_LEADS, _KEPT_TRADERS) - 1)
    for row in filter(record.has_rows, leading.iter_rows(named=True)):
        case = record.case_of(row)
        cases[row["rank"]] = {
            "rows": shelves.put(case.rows.transactions),
            "decimals": case.rows.decimals,
            "finding": case.finding,
            "exhibits": {
                kind: list(map(shelves.exhibit, own)) for kind, own in case.exhibits.items()
            },
            "declarations": shelves.put(case.declarations),
        }
    manifest = {
        name: getattr(record, name)
        for name in (*_FACTS, "role_fingerprints", "skipped", "currency")
    } | {
        "settings": record.settings_record,
        "quality": record.quality.manifest,
        "marked_rows": {kind: shelves.put(rows) for kind, rows in record.marked_rows.items()},
        "overviews": {
            kind: vars(own) | {"exhibits": list(map(shelves.exhibit, own.exhibits))}
            for kind, own in record.overviews.items()
        },
        "cases": cases,
        "common": shelves.put(usual_in_common(record)),
        "history": {
            name: shelves.put(own) if isinstance(own, pl.DataFrame) else own
            for name, own in vars(record.history).items()
        },
    }
    tables = {
        "traders": record.traders,
        "findings": record.ranked_findings,
        "set_aside": record.set_aside,
    }
    tables |= {name: pl.concat(frames, rechunk=True) for name, frames in shelves.frames.items()}
    _FORMAT.save(path, manifest, tables.items())


def load_record(path: Path) -> ScreenRecord:
    """Open a result of any version."""
    with _FORMAT.opened(path) as archive:
        saved = archive.manifest
        quality = Quality.restored(saved["quality"], archive.table("set_aside"))
        if saved["settings"]["test"]["kind"] == "two-stage":
            # Version 1 accepted a false discovery rate that this test ignored.
            saved["settings"]["fdr"] = None
        read = _version_1 if saved["format_version"] == 1 else _version_2
        facts = {name: saved[name] for name in _FACTS}
        return ScreenRecord(
            given_settings=saved["settings"], quality=quality, **facts, **read(archive)
        )


def _version_2(archive: Archive) -> Record:
    saved, whole = archive.manifest, cache(archive.table)

    def table(name: str, start: int, height: int) -> pl.DataFrame:
        return whole(name).slice(start, height)

    def exhibits(items: list[Record]) -> list[Exhibit]:
        return [Exhibit(item.pop("title"), table(*item.pop("table")), **item) for item in items]

    return {
        "traders": archive.table("traders"),
        "ranked_findings": archive.table("findings"),
        "role_fingerprints": saved["role_fingerprints"],
        "skipped": saved["skipped"],
        "currency": saved["currency"],
        "saved_common": table(*saved["common"]),
        "history": History(
            table(*saved["history"]["excused"]),
            table(*saved["history"]["hit_rates"]),
            tuple(saved["history"]["cleared_declarations"]),
            saved["history"]["unmatched"],
        ),
        "marked_rows": {kind: table(*place) for kind, place in saved["marked_rows"].items()},
        "overviews": {
            kind: Overview(**(own | {"exhibits": exhibits(own["exhibits"])}))
            for kind, own in saved["overviews"].items()
        },
        "saved_cases": {
            int(rank): SavedCase(
                Market.of_rows(Rows.from_frame(table(*case["rows"])), case["decimals"]),
                case["finding"],
                {kind: exhibits(own) for kind, own in case["exhibits"].items()},
                table(*case["declarations"]),
            )
            for rank, case in saved["cases"].items()
        },
    }


def _version_1_low_prices(traders: pl.DataFrame) -> pl.DataFrame:
    """Word the low prices of version 1, which compared all goods under one code."""
    return traders.filter(pl.col("n_low") > 0).select(
        *(key for key in KEYS if key in traders),
        grade=pl.when("low_prices").then(pl.lit("moderate")).otherwise(pl.lit("weak")),
        reason=pl.format(
            "The unit price is far under other traders' in {} of {} rows.", "n_low", "n_compared"
        ),
        value_at_stake="value_gap",
    )


def _version_1(archive: Archive) -> Record:
    """Derive the findings and the overviews from the ranked list, which is all that was kept."""
    roster, settings = (
        Roster(archive.table("traders")),
        ScreenSettings.parse(archive.manifest["settings"]),
    )
    ranks, sizes = roster.traders["rank"], roster.traders["n_transactions"].to_numpy()
    if not (np.array_equal(ranks, np.arange(1, len(ranks) + 1)) and sizes.min() > 0):
        raise ValueError("the traders are no ranked list")
    found = {"digits": Findings(digit_findings(roster.traders)).found}
    if settings.evidence:
        found["prices"] = Findings(_version_1_low_prices(roster.traders)).found
    findings = ranking.all_findings(roster, found)
    # A simulated market has no source columns, but it does have quantities.
    roles = frozenset(archive.manifest["quality"]["columns"] or ["quantity"])
    return {
        "traders": roster.traders,
        "ranked_findings": joined(findings.drop("place"), (findings["place"] + 1).alias("rank")),
        "role_fingerprints": {},
        "skipped": {},
        "marked_rows": {"prices": archive.table("low_rows")},
        "overviews": {
            own.kind: own.overview(roster, found.get(own.kind, Findings().found), roles)
            for own in settings.configured_detectors()
            if own.kind in found
        },
    }
