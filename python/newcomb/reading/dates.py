"""Reading a table's dates in the order of day, month and year that its cells show."""

import re
from collections.abc import Collection
from datetime import date, datetime, timedelta
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base.arrays import Codes, texts
from newcomb.base.errors import AmbiguityError, DataError
from newcomb.data.rows import NO_DATE
from newcomb.reading.table import Block, Table, as_text, as_written, stripped
from newcomb.reading.vocabulary import plain, vocabulary

_ORDERS = ("dmy", "mdy", "ymd")
_ADVICE = "give --date-format, such as %d/%m/%Y (Python: date_format=)"


def _day(year: str, month: str | int, day: str) -> date | None:
    if len(year) not in (2, 4) or len(str(month)) > 2 or len(day) > 2:
        return None
    full = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 69 else 1900)
    try:
        return date(full, int(month), int(day)) if 1900 <= full < 2100 else None
    except ValueError:
        return None


def _plain_day(text: str, numbers: list[str], words: list[str]) -> date | None:
    """Read a date that has one order only."""
    if re.fullmatch(r"[2-6]\d{4}([.,]\d*)?", text):
        # A spreadsheet's day number, from 1954 to 2091.
        return date(1899, 12, 30) + timedelta(int(text[:5]))
    months = vocabulary().months
    if month := next(
        filter(None, (months.get(own[:4]) or months.get(own[:3]) for own in words[::-1])), None
    ):
        day, year = ["1", *numbers][-2:] if len(numbers) in (1, 2) else ("", "")
        return _day(day, month, year) if len(day) == 4 else _day(year, month, day)
    if len(numbers) == 1 and len(text) in (6, 8) and not words:
        return _day(text[:4], text[4:6], text[6:] or "1") if numbers == [text] else None
    if len(numbers) == 2 and 4 in map(len, numbers):
        month_number, year = sorted(numbers, key=len)
        return _day(year, month_number, "1") if words in ([], ["m"]) else None
    return None


@lru_cache(maxsize=2**16)
def readings(text: str) -> dict[str, date]:
    """Give the date that a cell stands for in each order that makes it one."""
    text = as_written(text.strip())[:40]
    numbers, words = re.findall("[0-9]+", text), re.findall(r"[^\W\d_]+", plain(text))
    if day := _plain_day(text, numbers, words):
        return dict.fromkeys(_ORDERS, day)
    if numbers == [text] and len(text) in (7, 8):
        numbers = [text[:-6], text[-6:-4], text[-4:]]
    # Russian, Chinese and Korean put a letter after the year.
    if len(numbers) != 3 or any(len(word) > 1 and word.isascii() for word in words):
        return {}
    first, second, third = numbers
    if len(first) == 4:
        return dict.fromkeys(_ORDERS, day) if (day := _day(first, second, third)) else {}
    days = (_day(third, second, first), _day(third, first, second), _day(first, second, third))
    return {order: day for order, day in zip(_ORDERS, days, strict=True) if day}


def _fitting(cells: Collection[str], is_all: bool) -> list[str]:
    """List the orders that read the most cells."""
    days = {
        order: [readings(own)[order] for own in cells if order in readings(own)]
        for order in _ORDERS
    }
    most = max(map(len, days.values()))
    spans = {
        order: (max(own) - min(own)).days if own else 0
        for order, own in days.items()
        if len(own) == most
    }
    # 26/03/31 is a date either way, but a day that is read as a year scatters the dates.
    if len(spans) > 1 and "ymd" in spans:
        others = min(span for order, span in spans.items() if order != "ymd")
        if spans["ymd"] > others or (is_all and spans["ymd"] == others):
            del spans["ymd"]
    return list(spans)


def days_of(cells: list[str | None], place: str) -> list[date | None]:
    """Read a short column of dates whole, and refuse one that reads in two ways."""
    filled = set(filter(None, cells))
    first, *others = _fitting(filled, is_all=True)
    for cell in sorted(filled):
        if any(readings(cell).get(order) != readings(cell).get(first) for order in others):
            raise AmbiguityError(f"{place}: {cell!r} reads in two ways, so write it as 2026-03-25")
    return [readings(cell).get(first) if cell else None for cell in cells]


class Dates:
    """The dates of one table."""

    def __init__(self, table: Table, at: int, given: str | None, is_needed: bool) -> None:
        self.table, self.at, self.given, self.is_needed = table, at, given, is_needed
        self.order: str | None = None
        self.seen: set[str] = set()
        self.doubt = self.example = ""
        self.rows = self.unreadable = 0

    @property
    def _place(self) -> str:
        name = self.table.name
        return f"{name + ', ' if name else ''}column {self.table.label(self.at)!r}"

    def _distinct(self, block: Block) -> tuple[list[str], Codes]:
        labels, cells = _core.Labels(), as_text(block.merged.get(self.at, block.columns[self.at]))
        codes = (labels.encode if "%H" in (self.given or "") else labels.encode_days)(cells)
        return stripped(texts("", labels.texts(0))).to_list(), codes

    def _two_ways(self, cells: list[str], is_all: bool = False) -> str:
        """Learn from some cells, and describe one that can still be read in two ways."""
        self.seen.update(
            own
            for own in cells
            if len(set(readings(own).values())) > 1 or len(readings(own)) in (1, 2)
        )
        orders = _fitting(self.seen, is_all)
        if len(orders) == 1:
            self.order = orders[0]
        for cell in sorted(self.seen):
            if (
                len(days := sorted({str(readings(cell).get(order)) for order in orders} - {"None"}))
                > 1
            ):
                return f"{self._place}: {cell!r} could be {days[0]} or {days[1]}: {_ADVICE}"
        return ""

    def _settle(self, cells: list[str]) -> None:
        if self.given or self.order or self.doubt or not self._two_ways(cells):
            return
        for block in self.table.blocks([self.at]):
            if not self._two_ways(self._distinct(block)[0]):
                return
        self.doubt = self._two_ways([], is_all=True)
        if self.doubt and self.is_needed:
            raise AmbiguityError(self.doubt)

    def _read(self, cell: str, order: str) -> date | None:
        if not self.given:
            return readings(cell).get(order)
        try:
            return datetime.strptime(cell, self.given).date()
        except (ValueError, re.error):
            return None

    def read(self, block: Block) -> NDArray[np.datetime64] | None:
        """Give a block's dates, or None if the table does not say how to read them."""
        cells = block.columns[self.at]
        if isinstance(cells.dtype, pl.Date | pl.Datetime):
            return (cells if cells.dtype == pl.Date else cells.dt.date()).to_numpy()
        distinct, codes = self._distinct(block)
        self._settle(distinct)
        if self.doubt:
            return None
        order = self.order or _fitting(self.seen, is_all=True)[0]
        dates = np.array([self._read(cell, order) or NO_DATE for cell in distinct], "datetime64[D]")
        failed = np.isnat(dates) & np.array(list(map(bool, distinct)), np.bool_)
        self.rows += len(codes)
        if failed.any():
            self.unreadable += int(failed[codes].sum())
            self.example = self.example or distinct[int(failed.argmax())]
        return dates[codes]

    def absorb(self, later: "Dates") -> bool:
        """Add the counts of later rows, and say whether those had the same order."""
        self.rows, self.unreadable = self.rows + later.rows, self.unreadable + later.unreadable
        self.example, self.order = self.example or later.example, self.order or later.order
        return later.order in (None, self.order) and not (self.doubt or later.doubt)

    def notes(self) -> list[str]:
        """Tell of the dates that were not read, or refuse them if the job needs them."""
        if self.doubt:
            return [f"Dates were left out. In {self.doubt}."]
        finding = (
            f"{self._place}: {self.unreadable:,} cells are not dates, such as {self.example[:30]!r}"
        )
        if self.is_needed and self.unreadable > max(2, 0.05 * self.rows):
            raise DataError(f"{finding}: {_ADVICE}")
        return [f"In {finding}."] * bool(self.unreadable)
