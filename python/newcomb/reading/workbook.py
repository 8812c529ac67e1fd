"""Excel and OpenDocument workbooks, and the web pages that some systems save under their names."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import zip_longest

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base import limits
from newcomb.base.arrays import Codes, Ints, constant, texts
from newcomb.base.errors import FileError, LimitError
from newcomb.reading.containers import ZIP_MAGIC
from newcomb.reading.header import Header, find_header
from newcomb.reading.options import FileOptions
from newcomb.reading.table import BATCH_ROWS, Block, Table, as_written, gathered


@dataclass(frozen=True)
class Grid:
    """The rows and columns of a sheet that are not blank, as text."""

    rows: Codes
    columns: dict[int, pl.Series]
    tops: dict[int, Ints] = field(default_factory=dict)
    """For a column with merged cells, the place of the row that holds each row's cell."""

    def column(self, at: int) -> pl.Series:
        return self.columns[at] if at in self.columns else constant("", "", len(self.rows))

    def spread(self, at: int) -> pl.Series:
        return self.column(at).gather(self.tops[at]) if at in self.tops else self.column(at)

    def header(self, options: FileOptions) -> Header:
        count = limits.TITLE_ROWS + (options.header_row or 0)
        width = max((at + 1 for at in self.columns if at < limits.COLUMNS), default=0)
        cells = zip(*(self.spread(at).head(count) for at in range(width)), strict=True)
        head = dict(zip(self.rows[:count].tolist(), cells, strict=False))
        last = min(max(head, default=0), limits.HEADER_ROW)
        return find_header(
            [list(map(as_written, head.get(row + 1, ()))) for row in range(last)], options
        )


@dataclass
class Sheet(Table):
    """One sheet."""

    grid: Grid = field(kw_only=True)

    def _whole(self, numbers: Codes) -> list[pl.Series]:
        columns = [self.grid.spread(at) for at in range(len(self.headings))]
        return gathered(columns, np.searchsorted(self.grid.rows, numbers))

    def blocks(self, wanted: Sequence[int], most_rows: int = BATCH_ROWS) -> Iterator[Block]:
        grid = self.grid
        merged = {at: grid.spread(at) for at in wanted if at in grid.tops}
        block = Block({at: grid.column(at) for at in wanted}, grid.rows, self._whole, merged=merged)
        yield block.after(self.header_row)


def _grid(workbook: _core.Workbook, name: str) -> Grid:
    sheet = workbook.sheet(name, limits.SHEET_CELLS)
    rows, tops = sheet["rows"], dict[int, Ints]()
    for merge in sheet["merges"]:
        start, end = np.searchsorted(rows, [merge["top"], merge["bottom"] + 1])
        if start < end and rows[start] == merge["top"]:
            if merge["column"] not in tops:
                tops[merge["column"]] = np.arange(len(rows))
            tops[merge["column"]][start:end] = start
    return Grid(rows + 1, {at: texts("", own) for at, own in sheet["columns"].items()}, tops)


def open_workbook(name: str, content: bytes, options: FileOptions) -> list[Sheet]:
    """Give the sheets that hold the table."""
    if content.startswith(ZIP_MAGIC):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise LimitError(
                    f"it unpacks to over {limits.WORKBOOK_BYTES >> 30} GiB, which is the limit"
                )
    workbook = _core.Workbook(content)
    visible = dict(workbook.visibility())
    if options.sheet in (None, "*"):
        wanted = [sheet for sheet, is_shown in visible.items() if is_shown]
    else:
        wanted = [sheet for sheet in visible if sheet.casefold() == str(options.sheet).casefold()]
    if not wanted:
        raise FileError(
            f"there is no sheet {options.sheet!r}. The sheets are: {_listed(list(visible))}"
        )
    hidden = [sheet for sheet in visible if not (visible[sheet] or sheet in wanted)]
    sheets = _chosen(name, {sheet: _grid(workbook, sheet) for sheet in wanted}, options)
    sheets[0].notes += [f"Hidden sheets were not read: {_listed(hidden)}."] * bool(hidden)
    return sheets


def _chosen(name: str, grids: dict[str, Grid], options: FileOptions) -> list[Sheet]:
    headers = {sheet: grid.header(options) for sheet, grid in grids.items() if len(grid.rows)}
    if not headers:
        raise FileError("the workbook is empty")
    most = max(header.main_roles for header in headers.values())
    enough = min(most, 2) if options.sheet == "*" else most
    chosen = [sheet for sheet, header in headers.items() if header.main_roles >= enough]
    if len(chosen) > 1 and options.sheet != "*":
        raise FileError(
            f"the table could be on sheets {_listed(chosen)}: give --sheet NAME, or --sheet '*' "
            "for all"
        )
    skipped = [sheet for sheet in headers if sheet not in chosen]
    note = f"Sheets read: {_listed(chosen)}. Not read, for lack of the columns: {_listed(skipped)}."
    return [
        Sheet(
            f"{name} [{sheet}]" if len(chosen) > 1 else name,
            headers[sheet].headings,
            headers[sheet].row,
            headers[sheet].titles,
            [note] * bool(skipped),
            grid=grids[sheet],
        )
        for sheet in chosen
    ]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


class _Cells(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.is_in_cell, self.padding = False, 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        spans = {name: int(own) for name, own in attrs if own and own.isdecimal() and len(own) < 4}
        if tag == "tr":
            self.rows.append([])
            self.is_in_cell, self.padding = False, 0
        elif tag in ("td", "th") and self.rows:
            if spans.get("rowspan", 1) > 1:
                raise FileError("it is a web page with merged rows: save it as a workbook first")
            self.rows[-1] += [""] * (1 + self.padding)
            self.is_in_cell, self.padding = True, max(spans.get("colspan", 1) - 1, 0)

    def handle_endtag(self, tag: str) -> None:
        self.is_in_cell &= tag not in ("td", "th", "tr", "table")

    def handle_data(self, data: str) -> None:
        if self.is_in_cell:
            self.rows[-1][-1] += data


def open_page(name: str, page: str, options: FileOptions) -> list[Sheet]:
    """Take the table rows of an HTML page as a sheet."""
    (parser := _Cells()).feed(page)
    filled = {at: row for at, row in enumerate(parser.rows, 1) if "".join(row).strip()}
    if not filled:
        raise FileError("it is HTML or XML with no table in it: save it as a workbook or as CSV")
    columns = zip_longest(*filled.values(), fillvalue="")
    cells = {
        at: texts("", [" ".join(cell.split()) for cell in own]) for at, own in enumerate(columns)
    }
    return _chosen(name, {"": Grid(np.array(list(filled), np.uint32), cells)}, options)
