"""Deciding, once per table, how its numbers and dates are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base.arrays import Floats, Mask, as_floats
from newcomb.base.errors import AmbiguityError, DataError
from newcomb.data.roles import AMOUNTS
from newcomb.data.rows import NO_DATE
from newcomb.reading.cells import tidy
from newcomb.reading.options import MarketOptions
from newcomb.reading.source import Batch, Sheet

_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y")
_PLAIN_DATES = (
    "%Y/%m/%d",
    "%Y%m%d",
    "%d/%b/%Y",
    "%d/%b/%y",
    "%d/%B/%Y",
    "%b/%d/%Y",
    "%B/%d/%Y",
    "%Y/%m",
    "%Y%m",
)


@dataclass(frozen=True)
class Parsed:
    """A batch with its amounts and dates read."""

    batch: Batch
    amounts: dict[str, Floats]
    unreadable: dict[str, Mask]
    with_units: set[str]
    """The amounts that have a currency or unit written in their cells."""
    comma: bool
    dates: NDArray[np.datetime64] | None


def parse(sheet: Sheet, options: MarketOptions, needs_dates: bool) -> Iterator[Parsed]:
    """Read a sheet's batches, holding back those that read two ways until a later one decides."""
    numbers, dates = _Numbers(sheet, options), _Dates(sheet, options, needs_dates)
    held: list[Batch] = []
    for batch in sheet.batches:
        numbers.observe(batch)
        dates.observe(batch)
        held.append(batch)
        while held and not numbers.in_doubt and not dates.in_doubt:
            yield numbers.read(held[0], dates.read(held.pop(0)))
    numbers.insist()
    dates.insist()
    for batch in held:
        yield numbers.read(batch, dates.read(batch))
    numbers.check_readable()
    dates.check_readable()


def as_text(cells: pl.Series) -> pl.Series:
    """Make ids text. Whole floats lose their ".0", as pandas gives it to ids with gaps."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise DataError(f"the column {cells.name!r} holds {cells.dtype}, not text or numbers")
    if cells.dtype.is_float():
        floats = as_floats(cells)
        cells = pl.Series(cells.name, floats, nan_to_null=True)
        if np.all(np.isnan(floats) | ((floats == np.trunc(floats)) & (np.abs(floats) < 2**63))):
            cells = cells.cast(pl.Int64)
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise DataError(f"the column {cells.name!r} holds {cells.dtype}, not text") from None


def _is_text(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def _place(sheet: Sheet, role: str) -> str:
    return f"{sheet.name + ', ' if sheet.name else ''}column {sheet.columns[role]!r}"


class _Numbers:
    def __init__(self, sheet: Sheet, options: MarketOptions) -> None:
        self.sheet = sheet
        self.comma = None if options.decimal_mark is None else options.decimal_mark == ","
        self.doubt: str | None = None
        self.filled = dict.fromkeys(AMOUNTS, 0)
        self.unreadable = dict.fromkeys(AMOUNTS, 0)
        self.examples: dict[str, list[str]] = {role: [] for role in AMOUNTS}

    @property
    def in_doubt(self) -> bool:
        return self.comma is None and self.doubt is not None

    def observe(self, batch: Batch) -> None:
        if self.comma is not None:
            return
        lean = 0
        for role in AMOUNTS:
            if role in batch.cells and _is_text(batch.cells[role]):
                cells = as_text(batch.cells[role])
                seen = _core.number_evidence(cells)
                point, comma = seen["point"], seen["comma"]
                lean += comma - point
                if seen["ambiguous"] and not (point or comma or self.doubt):
                    ways = [_core.read_numbers(cells, mark)["numbers"] for mark in (False, True)]
                    at = int(np.argmax(np.abs(ways[0] - ways[1]) > 0))
                    self.doubt = (
                        f"{_place(self.sheet, role)}, row {batch.rows[at]}: {cells[at].strip()!r} "
                        f"could be {ways[0][at]:.10g} or {ways[1][at]:.10g}, and nothing else in "
                        "the "
                        "table says which: give --decimal-mark . or --decimal-mark , (Python: "
                        "decimal_mark=)"
                    )
                if point or comma:
                    self.comma = False
        if lean > 0:
            self.comma = True

    def insist(self) -> None:
        if self.in_doubt:
            raise AmbiguityError(self.doubt)

    def read(self, batch: Batch, dates: NDArray[np.datetime64] | None) -> Parsed:
        amounts, unreadable, with_units = {}, {}, set()
        for role in AMOUNTS:
            cells = batch.cells.get(role)
            if cells is None or not _is_text(cells):
                amounts[role] = (
                    np.full(len(batch.rows), np.nan) if cells is None else as_floats(cells)
                )
                continue
            read = _core.read_numbers(as_text(cells), bool(self.comma))
            amounts[role], failed = read["numbers"], read["unreadable"]
            unreadable[role], failures = failed, np.flatnonzero(failed)
            with_units |= {role} if read["has_units"] else set()
            self.filled[role] += len(failed) - int(np.isnan(amounts[role]).sum()) + len(failures)
            # A header that is repeated on every page is no sign of a wrong format.
            failures = failures[
                [cell.strip() != self.sheet.columns[role] for cell in cells.gather(failures)]
            ]
            self.unreadable[role] += len(failures)
            for at in failures[: 3 - len(self.examples[role])].tolist():
                self.examples[role].append(f"{cells[at][:30]!r} (row {batch.rows[at]})")
        return Parsed(batch, amounts, unreadable, with_units, bool(self.comma), dates)

    def check_readable(self) -> None:
        for role, count in self.unreadable.items():
            if not count:
                continue
            finding = (
                f"{_place(self.sheet, role)}: {count:,} of {self.filled[role]:,} cells are not "
                "numbers "
                f"with a decimal {'comma' if self.comma else 'point'}, such as "
                f"{', '.join(self.examples[role])}"
            )
            if count > max(2, 0.05 * self.filled[role]) or count == self.filled[role]:
                raise DataError(f"{finding}. Check --{role} and --decimal-mark")
            self.sheet.notes.append(f"In {finding}.")


class _Dates:
    def __init__(self, sheet: Sheet, options: MarketOptions, needed: bool) -> None:
        self.sheet, self.needed, self.given = sheet, needed, options.date_format
        self.day_first: bool | None = None
        self.doubt: str | None = None
        self.dropped = False
        self.filled, self.unreadable = 0, 0
        self.example = ""

    @property
    def in_doubt(self) -> bool:
        return self.day_first is None and self.doubt is not None

    @staticmethod
    def _distinct(cells: pl.Series, keep_time: bool) -> tuple[list[str], NDArray[np.uint32]]:
        labels = _core.Labels()
        codes = (labels.encode if keep_time else labels.encode_days)(as_text(cells))
        return [cell.strip() for cell in labels.texts(0)], codes

    def observe(self, batch: Batch) -> None:
        cells = batch.cells.get("date")
        if cells is None or cells.dtype.is_temporal() or self.given or self.day_first is not None:
            return
        lean = 0
        for text in self._distinct(cells, keep_time=False)[0]:
            by_day, by_month = _date(text, _DAY_FIRST), _date(text, _MONTH_FIRST)
            lean += int(np.isnat(by_month)) - int(np.isnat(by_day))
            if by_day < by_month or by_day > by_month:
                self.doubt = self.doubt or (
                    f"{_place(self.sheet, 'date')}: {text!r} could be {by_day} or {by_month}: "
                    "give --date-format, such as %d/%m/%Y (Python: date_format=)"
                )
        self.day_first = lean > 0 if lean else None

    def insist(self) -> None:
        if self.in_doubt and self.needed:
            raise AmbiguityError(self.doubt)
        if self.in_doubt:
            self.dropped = True
            self.sheet.notes.append(f"Dates were left out. In {self.doubt}.")

    def check_readable(self) -> None:
        if not self.unreadable:
            return
        finding = (
            f"{_place(self.sheet, 'date')}: {self.unreadable:,} cells are not dates, such as "
            f"{self.example[:30]!r}"
        )
        if self.needed and self.unreadable > max(2, 0.05 * self.filled):
            raise DataError(
                f"{finding}: give --date-format, such as %d/%m/%Y (Python: date_format=)"
            )
        self.sheet.notes.append(f"In {finding}.")

    def read(self, batch: Batch) -> NDArray[np.datetime64] | None:
        cells = batch.cells.get("date")
        if cells is None or self.dropped:
            return None if cells is None else np.full(len(cells), NO_DATE)
        if isinstance(cells.dtype, pl.Date | pl.Datetime):
            return (cells if cells.dtype == pl.Date else cells.dt.date()).to_numpy()
        distinct, codes = self._distinct(cells, keep_time="%H" in (self.given or ""))
        formats = (*_PLAIN_DATES, *(_MONTH_FIRST if self.day_first is False else _DAY_FIRST))
        dates = np.array([_date(text, formats, self.given) for text in distinct], "datetime64[D]")
        failed = np.isnat(dates) & np.array([bool(tidy(text)) for text in distinct], np.bool_)
        self.filled, self.unreadable = (
            self.filled + len(codes),
            self.unreadable + int(failed[codes].sum()),
        )
        self.example = self.example or (distinct[int(failed.argmax())] if failed.any() else "")
        return dates[codes]


def _date(text: str, formats: tuple[str, ...], given: str | None = None) -> np.datetime64:
    if not given and re.fullmatch(r"[2-6]\d{4}([.,]\d*)?", text):
        # A spreadsheet's day number, from 1954 to 2091.
        return np.datetime64("1899-12-30") + np.timedelta64(int(text[:5]), "D")
    if not given:
        text = re.sub(r"[-., /]+", "/", text)
        # strptime would read 202611 as the first of January.
        formats = tuple(f for f in formats if "/" in f or len(text) == len(f) + 2)
    for candidate in (given,) if given else formats:
        try:
            day = datetime.strptime(text, candidate).date()
        except (ValueError, re.error):
            continue
        # Otherwise 240105 would be May 2401.
        if 1900 <= day.year < 2100:
            return np.datetime64(day, "D")
    return NO_DATE
