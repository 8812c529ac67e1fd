"""Delimited text in any usual dialect."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base import limits
from newcomb.base.arrays import Codes, Mask, stack, texts
from newcomb.base.errors import FileError, LimitError
from newcomb.reading.header import Header, find_header, is_figure
from newcomb.reading.options import FileOptions
from newcomb.reading.table import BATCH_ROWS, Block, Share, Table, gathered
from newcomb.reading.text import Text
from newcomb.reading.vocabulary import vocabulary

_SEPARATORS = ",;\t|@~^: "
# For a single column, whose cells may hold decimal commas.
_NO_SEPARATOR = "\x1f"
_HEAD_BYTES = 2**18
_TOO_LONG = (
    f"a field is longer than the limit of {limits.FIELD_CHARACTERS:,} characters, or a quote is "
    "not closed"
)


def _splitter(separator: str, width: int = 0) -> _core.Splitter:
    return _core.Splitter(ord(separator), width, limits.FIELD_CHARACTERS)


@dataclass(frozen=True)
class _Habits:
    """What the first rows have in common, by which a row of another length is judged."""

    fields: int
    ends_filled: bool
    """Whether the last column is never empty, so that any shifted row spills over it."""
    anchor: int | None
    """The last column that always has a figure. A short row that has it there has not shifted."""
    openings: frozenset[str]

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], width: int) -> Self:
        rows = [row for row in rows if len(row) > 1]
        counts = Counter(len(row) for row in rows if not "".join(row[width:]).strip())
        anchors = (
            at
            for at in reversed(range(width))
            if sum(at < len(row) and is_figure(row[at]) for row in rows) > 0.8 * len(rows)
        )
        return cls(
            max(width, max(counts, key=counts.__getitem__, default=0)),
            all(len(row) >= width and row[width - 1].strip() for row in rows),
            next(anchors, None),
            frozenset(_shape(row[0]) for row in rows),
        )


def _shape(cell: str) -> str:
    return re.sub(r"\d", "0", cell)


@dataclass
class Delimited(Table):
    """A text file."""

    text: Text = field(kw_only=True)
    separator: str = field(kw_only=True)
    first_row: int = field(default=1, kw_only=True)
    whole: "Delimited | None" = field(default=None, kw_only=True)
    """The table that this is a share of."""

    def shares(self, count: int) -> list[Share]:
        stored = self.text.stored
        # In UTF-16, which has zero bytes, that of a line end may be half of another character.
        if stored.is_packed or b"\0" in stored.start():
            return []
        size, cuts = stored.path.stat().st_size, {0}
        with stored.opened() as stream:
            for at in range(1, count):
                stream.seek(size * at // count)
                # If this line end is inside quotes, the share before it fails to read.
                if stream.readline(limits.LINE_BYTES).endswith(b"\n"):
                    cuts.add(stream.tell())
        return [Share(range(*ends)) for ends in pairwise(sorted({*cuts, size}))]

    def limited_to(self, share: Share) -> Self:
        text = Text(replace(self.text.stored, span=share.span), self.text.given)
        return replace(self, text=text, first_row=share.first_row, whole=self)

    def height(self) -> int:
        return sum(len(records["fields"]) for *_, records in self._split([]))

    @property
    def layout(self) -> dict[str, str]:
        gaps = ", with \ufffd for the bytes that are not" * self.text.has_gaps
        separator = {"\t": "tab", _NO_SEPARATOR: "none"}.get(self.separator, f'"{self.separator}"')
        return {"encoding": self.text.encoding + gaps, "separator": separator}

    @cached_property
    def _habits(self) -> _Habits:
        if self.whole:
            return self.whole._habits
        width = len(self.headings)
        for text, is_last, first in self._texts():
            skipped = max(0, self.header_row + 1 - first)
            head = text if skipped > limits.TITLE_ROWS else text[:_HEAD_BYTES]
            rows = _splitter(self.separator, width).head(head, skipped + limits.TITLE_ROWS)
            # The last of them may be cut off.
            body = rows[skipped:] if is_last and head == text else rows[skipped:-1]
            if body or is_last:
                return _Habits.of(body, width)
        raise AssertionError

    def _texts(self) -> Iterator[tuple[bytes, bool, int]]:
        return ((text, is_last, first) for text, is_last, first, _ in self._split([]))

    def _split(self, wanted: list[int]) -> Iterator[tuple[bytes, bool, int, "_core._Records"]]:
        """Yield each block's text, whether it is the last, its first row's number, its records."""
        splitter, carried, row = _splitter(self.separator, len(self.headings)), b"", self.first_row
        chunks = self.text.chunks()
        chunk: bytes | None = next(chunks)
        while chunk is not None:
            text, chunk = carried + chunk, next(chunks, None)
            records = splitter.split(text, wanted, chunk is None)
            following, carried = row + len(records["fields"]), text[records["length"] :]
            if records["fault"] == "long field":
                raise LimitError(f"row {following}: {_TOO_LONG}")
            if records["fault"]:
                cause = (
                    "the next rows would be lost" if b"\n" in carried[:-1] else "it is cut short"
                )
                raise FileError(f"row {following}: a quote is not closed, so {cause}")
            if (
                len(carried) > limits.LINE_BYTES
                or records["fields"].max(initial=0) > 2 * limits.COLUMNS
            ):
                raise LimitError(
                    f"a line has over {limits.LINE_BYTES >> 20} MiB or {limits.COLUMNS:,} fields, "
                    "which is the limit"
                )
            yield text, chunk is None, row, records
            row = following

    def _columns(self, text: bytes, is_last: bool, wanted: list[int]) -> list[pl.Series]:
        return _stacked(_splitter(self.separator, len(self.headings)).split(text, wanted, is_last))

    def _whole(
        self, text: bytes, is_last: bool, rows: Codes, width: int, numbers: Codes
    ) -> list[pl.Series]:
        columns = self._columns(text, is_last, list(range(width)))
        return gathered(columns, np.searchsorted(rows, numbers))

    def blocks(self, wanted: Sequence[int], most_rows: int = BATCH_ROWS) -> Iterator[Block]:
        width = len(self.headings)
        for text, is_last, first, records in self._split(list(wanted)):
            fields, filled = records["fields"], records["filled"]
            rows = np.arange(first, first + len(fields), dtype=np.uint32)
            if not filled.all():
                rows, fields, filled = rows[filled > 0], fields[filled > 0], filled[filled > 0]
            widest = int(filled.max(initial=width))
            block = Block(
                dict(zip(wanted, _stacked(records), strict=True)),
                rows,
                partial(self._whole, text, is_last, rows, widest),
                {} if (fields == width).all() else self._ragged(text, is_last, fields, filled),
            )
            if is_last and len(rows) and rows[-1] > self.header_row and fields[-1] < width:
                self._refuse_if_cut_short(text, block, int(filled[-1]))
            yield block.after(self.header_row)

    def _ragged(self, text: bytes, is_last: bool, fields: Codes, filled: Codes) -> dict[str, Mask]:
        habits, width = self._habits, len(self.headings)
        long = (filled > width) | ((fields > habits.fields) & (not habits.ends_filled))
        short = fields < width
        if habits.anchor is not None and (short & (filled > habits.anchor)).any():
            (cells,) = self._columns(text, is_last, [habits.anchor])
            readings = (vocabulary().money.read(cells, comma)["numbers"] for comma in (False, True))
            doubted = np.flatnonzero(short & np.isnan(np.fmax(*readings)))
            short[:] = False
            short[doubted] = [not is_figure(cell) for cell in cells.gather(doubted)]
        return {"more fields than the header": long, "fewer fields than the header": short}

    def _refuse_if_cut_short(self, text: bytes, block: Block, filled: int) -> None:
        """Refuse a last line that stops in the middle of a row, and is no footnote."""
        if text.endswith((b"\n", b"\r")) or not block.faults["fewer fields than the header"][-1]:
            return
        last = text[-limits.FIELD_CHARACTERS :].splitlines()[-1].decode(errors="ignore")
        opening = _shape(last.split(self.separator)[0].strip('"'))
        if 2 * filled > len(self.headings) or any(
            own.startswith(opening) for own in self._habits.openings
        ):
            raise FileError(
                f"the file is cut short: it ends in the middle of line {block.rows[-1]}, "
                f"{last[:60]!r}"
            )


def _stacked(records: "_core._Records") -> list[pl.Series]:
    return [
        stack([texts("", own) for own in column]) for column in zip(*records["pieces"], strict=True)
    ]


def _fit(rows: list[list[str]], header: Header) -> tuple[int, bool, int, int]:
    """Judge a separator: by the roles it reveals, then by how regular and numeric the rows are."""
    width, body = len(header.headings), [row for row in rows[header.row :] if any(row)]
    is_regular = width > 1 and 2 * sum(len(row) == width for row in body) >= len(body)
    words = sum(
        not is_figure(cell) and bool(re.search(r"\d[;|\t]", cell))
        for row in body[:20]
        for cell in row
    )
    return len(header.roles), is_regular, -words, width


def open_delimited(name: str, text: Text, options: FileOptions) -> Delimited:
    """Find the separator and the header."""
    start = next(text.chunks())
    if not start.strip():
        raise FileError("the file is empty")
    # Whole lines, of which there may be few and long ones.
    head = start[: max(_HEAD_BYTES, start.find(b"\n", _HEAD_BYTES // 2) + 1)]
    given = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
    present = [own for own in _SEPARATORS if own.encode() in head]
    candidates: list[tuple[tuple[int, bool, int, int], str, Header]] = []
    for separator in [given] if given else [*present, _NO_SEPARATOR]:
        count = limits.TITLE_ROWS + (options.header_row or 0)
        rows = _splitter(separator).head(start if options.header_row else head, count)
        # A row names no more roles than it has cells.
        if any(fit[0] > max(map(len, rows), default=0) for fit, *_ in candidates):
            continue
        if max(map(len, rows), default=0) > limits.COLUMNS:
            if separator in ": ":
                continue
            raise LimitError(
                f"it has {max(map(len, rows)):,} columns or more; the limit is {limits.COLUMNS:,}"
            )
        fit = _fit(rows, header := find_header(rows, options))
        # Colons and spaces are common inside names, so they must earn their place.
        if rows and (given or separator not in ": " or (fit[0] > 1 and fit[1])):
            candidates.append((fit, separator, header))
    if not candidates:
        raise LimitError(f"row 1: {_TOO_LONG}")
    _, separator, header = max(candidates, key=lambda own: own[0])
    if header.row and not any(map(str.strip, header.headings)):
        raise FileError(f"there is no header in row {header.row}")
    separator = separator if len(header.headings) > 1 else _NO_SEPARATOR
    return Delimited(
        name, header.headings, header.row, header.titles, text=text, separator=separator
    )
