"""Rows on disk, in buckets by trader and by product.

Text is coded, so a column is an array, which is written bucket after bucket. Neighbouring buckets
are then read straight into place. Free text is pickled. Only this job wrote the files, in a folder
that no other user can enter.
"""

import pickle
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base import runtime
from newcomb.base.arrays import Array, Codes, Ints, constant, stack, texts
from newcomb.base.errors import FileError
from newcomb.data.roles import FREE_TEXT
from newcomb.data.rows import Rows, check_strata, gap
from newcomb.data.text import TextColumn
from newcomb.reading.identity import Identity
from newcomb.reading.market import Market

# Enough that a bucket of a billion-row market still fits in a part.
_BUCKETS = 256


class Segment(NamedTuple):
    """Names rows that are screened together, and never pooled with others. Empty is unstated."""

    stratum: str
    currency: str


def segments(rows: Rows) -> Iterator[tuple[Segment, Rows]]:
    """Split rows by their stratum and their currency."""
    for stratum, layer in rows.split("by"):
        yield from ((Segment(stratum, currency), own) for currency, own in layer.split("currency"))


def _new_file(folder: Path) -> Path:
    """Name a file, anew each time, since a cluster may run a task again or twice at once."""
    return folder / secrets.token_hex(8)


def _saved(folder: Path, content: object) -> Path:
    with (path := _new_file(folder)).open("xb") as file:
        pickle.dump(content, file, pickle.HIGHEST_PROTOCOL)
    return path


def _loaded(path: Path, offsets: Iterable[int] = (0,)) -> Iterator[Any]:
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield pickle.load(file)


@dataclass(frozen=True)
class _Written:
    """Where some rows are in a file."""

    sizes: Ints
    """The rows in each bucket."""
    columns: dict[str, tuple[int, np.dtype[Any]]]
    """The offset and the type of each column of numbers or codes."""
    constants: dict[str, int]
    """The code of each role that is the same in every row, as the file is, and so not written."""
    free: Ints
    """The offset of each bucket's free text, if the rows have any."""

    def between(self, first: int, last: int) -> "_Written":
        """Keep the buckets from `first` to `last`."""
        before, kept = int(self.sizes[:first].sum()), slice(first, last + 1)
        columns = {
            name: (at + before * own.itemsize, own) for name, (at, own) in self.columns.items()
        }
        return _Written(self.sizes[kept], columns, self.constants, self.free[kept])


@dataclass
class Spill:
    """What one reader has written: some rows of a market, once for each role that splits it."""

    path: Path
    roles: set[str] = field(default_factory=set)
    rows: int = 0
    pieces: dict[tuple[Segment, str], list[_Written]] = field(default_factory=dict)
    """The batches of each segment, by the role that splits them."""
    names: dict[str, pl.Series] = field(default_factory=dict)
    """The text of each code. Code 0 is empty, for tables that lack the role."""
    counts: dict[str, Ints] = field(default_factory=dict)
    """The number of rows with each code."""

    @classmethod
    def of(
        cls,
        batches: Iterable[tuple[Rows, bool]],
        folder: Path,
        splits: Sequence[str],
        identity: Identity | None,
    ) -> "Spill":
        """Write batches of rows to a new file. An `identity` keeps spellings of a name together."""
        spill, labels = cls(_new_file(folder)), defaultdict[str, _core.Labels](_labels)
        with spill.path.open("xb") as file:
            for rows, _ in batches:
                for segment, own in segments(rows):
                    codes = {
                        role: spill._codes(role, column, labels[role])
                        for role, column in own.text.items()
                    }
                    spill.rows, spill.roles = spill.rows + len(own), spill.roles | own.roles
                    for role in splits:
                        written = _write(file, _buckets(own, role, identity), codes, own)
                        spill.pieces.setdefault((segment, role), []).append(written)
                check_strata("by", len({segment.stratum for segment, _ in spill.pieces}))
                runtime.report("Partitioning rows", spill.rows)
                # Each batch is let go before the next is read.
                del rows, own, codes
        spill.names = {role: texts("", own.texts(0)) for role, own in labels.items()}
        return spill

    def _codes(self, role: str, column: TextColumn, labels: _core.Labels) -> Codes | int:
        shared, counts = labels.encode(column.names), self.counts.get(role, np.zeros(1, np.int64))
        self.counts[role] = np.pad(counts, (0, max(0, int(shared.max()) + 1 - len(counts))))
        self.counts[role][shared] += column.sizes()
        return int(shared[0]) if len(shared) == 1 else _core.recode(column.codes, shared)


def _labels() -> _core.Labels:
    (labels := _core.Labels()).encode(texts("", [""]))
    return labels


def _buckets(rows: Rows, role: str, identity: Identity | None) -> Codes:
    column = rows.text.get(role) or TextColumn.constant("", len(rows))
    keys = identity.keys(role, column.names) if identity else _core.text_hashes(column.names)
    return _core.recode(column.codes, (keys % _BUCKETS).astype(np.uint32))


def _write(file: IO[bytes], buckets: Codes, codes: dict[str, Codes | int], rows: Rows) -> _Written:
    """Write each column, bucket after bucket."""
    sizes, columns, constants, free = _core.count_codes(buckets, _BUCKETS), {}, {}, []
    for name, column in (codes | rows.numbers).items():
        if isinstance(column, int):
            constants[name] = column
            continue
        columns[name] = file.tell(), column.dtype
        words = np.ascontiguousarray(column).view(f"u{column.itemsize}")
        file.write(_core.arranged(words, buckets, sizes).data)
    if rows.free:
        order = pl.Series(_core.arranged(np.arange(len(rows), dtype=np.uint32), buckets, sizes))
        cells = {name: column[order] for name, column in rows.free.items()}
        for end, size in zip(np.cumsum(sizes).tolist(), sizes.tolist(), strict=True):
            free.append(file.tell())
            pickle.dump({name: own[end - size : end] for name, own in cells.items()}, file)
    return _Written(sizes.astype(np.int64), columns, constants, np.array(free, np.int64))


@dataclass(frozen=True)
class OnDisk:
    """A part of the market: some buckets of every spill."""

    pieces: list[tuple[Path, _Written, dict[str, int]]]
    """A spill's file, some rows in it, and where its codes of each role start among all."""
    dictionaries: Path
    decimals: int
    roles: frozenset[str]
    """Those of the whole market, which every part must have too."""

    def load(self) -> Market:
        (dictionaries,) = _loaded(self.dictionaries)
        text = {
            role: names.at(self._column(role, np.zeros(1, np.uint32)))
            for role, names in dictionaries.items()
        }
        written = dict.fromkeys(name for _, rows, _ in self.pieces for name in rows.columns)
        numbers = {
            name: self._column(name, np.zeros(1, np.uint32) if name == "row" else gap(name, 1))
            for name in [*written, *sorted(self.roles - written.keys())]
            if name not in text and name not in FREE_TEXT
        }
        return Market.of_rows(Rows(text, numbers, self._free_text()), self.decimals)

    def _column(self, name: str, blank: Array) -> Array:
        """Read numbers or codes, with a `blank` for each row that has none."""
        sizes = [int(rows.sizes.sum()) for _, rows, _ in self.pieces]
        column = np.empty(sum(sizes), blank.dtype)
        for (path, rows, starts), own in zip(
            self.pieces, np.split(column, np.cumsum(sizes[:-1], dtype=int)), strict=True
        ):
            if name not in rows.columns:
                own[:] = rows.constants[name] + starts[name] if name in rows.constants else blank
                continue
            with path.open("rb") as file:
                file.seek(rows.columns[name][0])
                if file.readinto(own.view(np.uint8).data) < own.nbytes:
                    raise FileError(f"the partition {path} has been cut short")
            if starts.get(name):
                own += np.uint32(starts[name])
        return column

    def _free_text(self) -> dict[str, pl.Series]:
        columns: dict[str, list[pl.Series]] = {role: [] for role in FREE_TEXT if role in self.roles}
        for path, rows, _ in self.pieces if columns else ():
            buckets: Iterable[dict[str, pl.Series]] = (
                _loaded(path, rows.free.tolist()) if len(rows.free) else repeat({})
            )
            for size, cells in zip(rows.sizes.tolist(), buckets, strict=False):
                for role, own in columns.items():
                    own.append(cells[role] if role in cells else constant("", "", size))
        return {role: stack(own).rechunk() for role, own in columns.items()}

    def narrowed(self, market: Market, traders: Ints) -> "Narrowed":
        """Write the rows of some traders of this part, which is loaded, to a file of their own."""
        is_kept = np.zeros(len(market.traders.names), np.bool_)
        is_kept[traders] = True
        kept = market.traders.rows_with(is_kept)
        rows = market.rows.take(kept)
        rows.text["trader"] = replace(market.traders, codes=market.traders.codes[kept])
        return Narrowed(
            _saved(self.dictionaries.parent, Market.of_rows(rows, self.decimals)), traders
        )


@dataclass(frozen=True)
class Narrowed:
    """A part in which all traders keep their codes, but only some their rows."""

    path: Path
    traders: Ints

    def load(self) -> Market:
        market: Market = next(_loaded(self.path))
        return market


class Spilled:
    """All spills of a market, with the names behind their codes settled."""

    def __init__(self, spills: Sequence[Spill], identity: Identity | None) -> None:
        self.spills, self.currencies = spills, dict[str, str]()
        self.roles = frozenset(role for spill in spills for role in spill.roles)
        self.starts: list[dict[str, int]] = [{} for _ in spills]
        roles = dict.fromkeys(role for spill in spills for role in spill.names)
        dictionaries = {role: self._settled(role, identity) for role in roles}
        self.dictionaries = _saved(spills[0].path.parent, dictionaries)

    def _settled(self, role: str, identity: Identity | None) -> TextColumn:
        names, counts = list[pl.Series](), []
        for spill, starts in zip(self.spills, self.starts, strict=True):
            if role in spill.names:
                starts[role] = sum(map(len, names))
                names.append(spill.names.pop(role))
                counts.append(spill.counts.pop(role))
        spelt = TextColumn.of(stack(names))
        sizes = np.bincount(spelt.codes, np.concatenate(counts)).astype(np.int64)
        sizes[0] = sum(spill.rows for spill in self.spills) - sizes[1:].sum()
        renamed = identity.settled(role, spelt.names, sizes) if identity else spelt.names
        if role == "currency":
            self.currencies = dict(zip(spelt.names, renamed, strict=True))
        settled = TextColumn.of(renamed)
        return TextColumn(settled.codes[spelt.codes], settled.names)

    def parts(self, most_rows: int, decimals: int) -> dict[Segment, dict[str, list[OnDisk]]]:
        """Join neighbouring buckets into parts of about `most_rows` at most, or of one bucket."""
        batches: dict[tuple[Segment, str], list[tuple[int, _Written]]] = {}
        for at, spill in enumerate(self.spills):
            for (segment, role), written in spill.pieces.items():
                # Only now is it known whether one currency is that of every row.
                settled = Segment(segment.stratum, self.currencies.get(segment.currency, ""))
                batches.setdefault((settled, role), []).extend((at, own) for own in written)
        check_strata("by", len({segment.stratum for segment, _ in batches}))
        parts: dict[Segment, dict[str, list[OnDisk]]] = {}
        for (segment, role), own in sorted(batches.items(), key=lambda entry: entry[0]):
            sizes = np.sum([written.sizes for _, written in own], axis=0)
            ends, count = np.cumsum(sizes), -(-sizes.sum() // most_rows)
            part_of_bucket = (ends - sizes // 2 - 1) * count // ends[-1]
            parts.setdefault(segment, {})[role] = [
                self._part(own, np.flatnonzero(part_of_bucket == number), decimals)
                for number in np.unique(part_of_bucket[sizes > 0])
            ]
        return parts

    def _part(self, batches: list[tuple[int, _Written]], buckets: Ints, decimals: int) -> OnDisk:
        pieces = [
            (self.spills[at].path, written.between(buckets[0], buckets[-1]), self.starts[at])
            for at, written in batches
        ]
        return OnDisk(pieces, self.dictionaries, decimals, self.roles)
