"""Delimited text in any usual dialect."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from newcomb.base import limits
from newcomb.base.arrays import Mask
from newcomb.base.errors import FileError, LimitError
from newcomb.reading.header import best_header
from newcomb.reading.options import FileOptions
from newcomb.reading.source import Block
from newcomb.reading.text import line_blocks

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|@~^: "
# For a single column, whose cells may hold decimal commas.
_NO_SEPARATOR = "\x1f"
_HEAD_BYTES = 2**19
_TOO_LONG = (
    f"a field is longer than the limit of {limits.FIELD_CHARACTERS:,} characters, or a quote is "
    "not closed"
)


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    header_row: int
    header_bytes: int
    bare_returns: bool
    padded_quotes: bool


def _records(text: str, separator: str) -> "Reader":
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _layout(block: bytes, options: FileOptions) -> _Layout:
    head = block[:_HEAD_BYTES].decode(errors="ignore")
    if not head.strip():
        raise FileError("the file is empty")
    given = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
    candidates = []
    for preference, separator in enumerate(
        [given] if given else [s for s in _SEPARATORS if s in head] + [_NO_SEPARATOR]
    ):
        rows: list[list[str]] = []
        ends, reader = [], _records(head, separator)
        try:
            for row in islice(reader, options.header_row or limits.TITLE_ROWS):
                rows.append(row)
                ends.append(reader.line_num)
        except csv.Error:
            pass  # An overlong field is reported with its row once the header is known.
        # Colons and spaces are common inside names, so they must earn their place.
        header = best_header(rows, options)
        if rows and (
            given
            or separator not in ": "
            or (header.roles > 1 and len(set(map(len, rows[header.position :]))) == 1)
        ):
            candidates.append(
                (header.roles, header.filled, -preference, header.position, separator, rows, ends)
            )
    if not candidates:
        raise LimitError(_TOO_LONG)
    _, filled, _, at, separator, rows, ends = max(candidates)
    if not filled:
        raise FileError(f"there is no header in row {options.header_row or 1}")
    if len(rows[at]) > limits.COLUMNS:
        raise LimitError(
            f"it has {len(rows[at]):,} columns or more; the limit is {limits.COLUMNS:,}"
        )
    header_bytes = len("".join(islice(io.StringIO(head, newline=""), ends[at])).encode())
    separator = separator if len(rows[at]) > 1 else _NO_SEPARATOR
    padded_quotes = bool(re.search(f'{re.escape(separator)} +"', head))
    return _Layout(
        separator, rows[at], at + 1, header_bytes, bool(re.search("\r[^\n]", head)), padded_quotes
    )


def read_delimited(path: Path, options: FileOptions) -> Iterator[Block]:
    """Yield the rows under the header as text, without the blank ones."""
    blocks = line_blocks(path, options.encoding)
    first = next(blocks)
    layout = _layout(first, options)
    row = layout.header_row + 1
    for block in chain([first[layout.header_bytes :]], blocks):
        if layout.bare_returns:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        _refuse_if_cut_short(block, layout, row)
        frame, overlong = _parse_regular(block, layout), None
        if frame is None:
            frame, overlong = _parse_irregular(block, layout, row)
        lengths = frame.select(pl.all().str.len_bytes().max()).row(0)
        if max(length or 0 for length in lengths) > limits.FIELD_CHARACTERS:
            longest = frame.select(pl.max_horizontal(pl.all().str.len_bytes()).arg_max()).item()
            raise LimitError(f"row {row + longest}: {_TOO_LONG}")
        yield without_blank_rows(frame, layout.names, row, overlong)
        row += frame.height


def without_blank_rows(
    frame: pl.DataFrame, names: list[str], first_row: int, overlong: Mask | None = None
) -> Block:
    """Number the rows of a frame of text, and drop those with nothing in them."""
    rows = np.arange(first_row, first_row + frame.height, dtype=np.uint32)
    # Only a cell that is empty or starts with a space can be blank, and those sort first.
    if any(column.null_count() or str(column.min())[:1] <= " " for column in frame[:, :1]):
        filled = frame.select(
            pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False)
        ).to_series()
        kept = filled.to_numpy() if overlong is None else filled.to_numpy() | overlong
        frame, rows, overlong = (
            frame.filter(kept),
            rows[kept],
            None if overlong is None else overlong[kept],
        )
    return Block(
        [column.alias(name) for column, name in zip(frame, names, strict=True)], rows, overlong
    )


def _parse_regular(block: bytes, layout: _Layout) -> pl.DataFrame | None:
    """Parse with Polars, many times faster, if each line is one row that fits the header."""
    if layout.padded_quotes:
        return None
    # One more field allows for a trailing separator.
    width = len(layout.names)
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=layout.separator,
            schema={f"c{at}": pl.String for at in range(width + 1)},
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    spans_lines = b'"' in block and frame.height != block.count(b"\n") + (not block.endswith(b"\n"))
    return None if spans_lines or frame[:, width].null_count() < frame.height else frame[:, :width]


def _parse_irregular(block: bytes, layout: _Layout, first_row: int) -> tuple[pl.DataFrame, Mask]:
    """Parse with the standard library, which takes ragged rows, stray quotes and padding."""
    width = len(layout.names)
    rows: list[list[str]] = []
    try:
        for cells in _records(block.decode(), layout.separator):
            if any(
                "\n" in cell and cell.count(layout.separator) >= max(width - 1, 1) for cell in cells
            ):
                raise FileError(
                    f"row {first_row + len(rows)}: a quote is not closed, so the next rows would "
                    "be lost"
                )
            rows.append(cells)
    except csv.Error:
        raise LimitError(f"row {first_row + len(rows)}: {_TOO_LONG}") from None
    overlong = np.array(
        [len(cells) > width and any(map(str.strip, cells[width:])) for cells in rows], np.bool_
    )
    if overlong.sum() > max(2, 0.05 * len(rows)):
        at = int(overlong.argmax())
        raise FileError(
            f"{overlong.sum():,} rows have more fields than the header's {width}, such as row "
            f"{first_row + at}: {layout.separator.join(rows[at])[:80]!r}. Check --separator and "
            "--header-row"
        )
    columns = islice(zip_longest([None] * width, *rows), width)
    return pl.DataFrame(
        [pl.Series(f"c{at}", cells[1:], pl.String) for at, cells in enumerate(columns)]
    ), overlong


def _refuse_if_cut_short(block: bytes, layout: _Layout, first_row: int) -> None:
    """Refuse a last line that stops in the middle of a row. A note under the table is no row."""
    if not block or block.endswith((b"\n", b"\r")):
        return
    *earlier, last = block[-_HEAD_BYTES:].decode(errors="ignore").split("\n")
    try:
        cells = next(_records(last, layout.separator), [""])
    except csv.Error:
        return

    def shape(line: str) -> str:
        return re.sub(r"\d", "0", line.split(layout.separator)[0])

    short = len(cells) < len(layout.names) and bool(cells[0].strip())
    like_a_row = not earlier or any(shape(line).startswith(shape(last)) for line in earlier)
    unclosed = last.count('"') % 2 == 1 and re.search(
        f'(^|{re.escape(layout.separator)})"[^"]*$', last
    )
    if (short and like_a_row) or (unclosed and block.count(b'"') % 2):
        row = first_row + block.count(b"\n")
        raise FileError(
            f"the file is cut short: it ends in the middle of line {row}, {last[:60]!r}"
        )
