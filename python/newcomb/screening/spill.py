"""Rows on disk, in buckets by trader and by product.

Text is coded once for the whole market, so a bucket's file holds only arrays. The files are pickles
that only this job wrote, in a folder that no other user can enter.
"""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from newcomb import _core
from newcomb.base.arrays import Array, Codes, Ints, constant, texts
from newcomb.data.roles import FREE_TEXT
from newcomb.data.rows import Rows, gap
from newcomb.data.text import TextColumn, rows_by_code
from newcomb.reading.identity import Identity
from newcomb.reading.market import Market

# Enough that a bucket of a billion-row market still fits in a part.
_BUCKETS = 256
_DICTIONARIES = "dictionaries"


def _unpickled(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def _append(path: Path, content: object) -> None:
    with path.open("ab") as file:
        pickle.dump(content, file, pickle.HIGHEST_PROTOCOL)


@dataclass(frozen=True)
class OnDisk:
    """A part of the market: some buckets."""

    files: list[Path]
    decimals: int
    roles: set[str]
    """Those of the whole market, which every part must have too."""

    def load(self) -> Market:
        (dictionaries,) = _unpickled(self.files[0].with_name(_DICTIONARIES))
        pieces = [piece for path in self.files for piece in _unpickled(path)]
        text = {
            role: names.at(
                np.concatenate(
                    [codes.pop(role, np.zeros(len(rest), np.uint32)) for codes, rest in pieces]
                )
            )
            for role, names in dictionaries.items()
        }
        rest = Rows.concat([rest for _, rest in pieces])
        lacking = self.roles - {*text, *rest.numbers, *rest.free}
        numbers = {role: gap(role, len(rest)) for role in lacking if role not in FREE_TEXT}
        free = {role: constant("", "", len(rest)) for role in lacking if role in FREE_TEXT}
        return Market.of_rows(Rows(text, rest.numbers | numbers, rest.free | free), self.decimals)


class Spill:
    """Appends tables to the buckets of each of `splits`, apart for each segment."""

    def __init__(self, folder: Path, splits: list[str], identity: Identity | None) -> None:
        self.folder, self.splits, self.identity = folder, splits, identity
        self.roles: set[str] = set()
        self.labels: dict[str, _core.Labels] = {}
        self.sizes: Counter[tuple[int, str, int]] = Counter()
        self.rows = 0
        self.counts: dict[str, Ints] = {}
        """The number of rows with each code."""

    def _path(self, segment: int, role: str, bucket: int) -> Path:
        return self.folder / f"{segment}-{role}-{bucket}"

    def _shared_codes(self, role: str, column: TextColumn) -> Codes:
        if role not in self.labels:
            self.labels[role] = _core.Labels()
            # Empty text is code 0, for tables that lack the role.
            self.labels[role].encode(texts("", [""]))
        shared = self.labels[role].encode(column.names)
        counts = self.counts.get(role, np.zeros(1, np.int64))
        self.counts[role] = np.pad(counts, (0, max(0, int(shared.max()) + 1 - len(counts))))
        self.counts[role][shared] += column.sizes()
        return _core.recode(column.codes, shared)

    def write(self, segment: int, table: Rows) -> None:
        self.rows += len(table)
        self.roles |= table.roles
        codes = {role: self._shared_codes(role, column) for role, column in table.text.items()}
        for role in self.splits:
            column = table.text.get(role) or TextColumn.constant("", len(table))
            keys = (
                self.identity.keys(role, column.names)
                if self.identity
                else _core.text_hashes(column.names)
            )
            buckets = _core.recode(column.codes, (keys % _BUCKETS).astype(np.uint32))
            self._write_buckets(segment, role, buckets, codes, table)

    def _write_buckets(
        self, segment: int, role: str, buckets: Codes, codes: dict[str, Codes], table: Rows
    ) -> None:
        rows_of = dict(rows_by_code(buckets))
        places = np.empty(len(table), np.int64)
        places[np.concatenate(list(rows_of.values()))] = np.arange(len(table))

        def arranged(columns: dict[str, Array]) -> dict[str, Array]:
            # Writing to a few hundred places in turn stays in the cache. Gathering would not.
            moved = {name: np.empty_like(column) for name, column in columns.items()}
            for name, column in columns.items():
                moved[name][places] = column
            return moved

        start, columns = 0, (arranged(codes), arranged(table.numbers))
        for bucket, rows in rows_of.items():
            own_codes, numbers = (
                {name: column[start : start + len(rows)] for name, column in each.items()}
                for each in columns
            )
            free = {name: column.gather(rows) for name, column in table.free.items()}
            _append(self._path(segment, role, bucket), (own_codes, Rows({}, numbers, free)))
            self.sizes[segment, role, bucket] += len(rows)
            start += len(rows)

    def close(self) -> dict[str, str]:
        """Write the settled names behind the codes, and say what became of each currency."""
        dictionaries, currencies = {}, {}
        for role, labels in self.labels.items():
            spelt = TextColumn.of(texts("", labels.texts(0)))
            sizes = np.bincount(spelt.codes, self.counts[role]).astype(np.int64)
            sizes[0] = self.rows - sizes[1:].sum()
            names = (
                self.identity.settled(role, spelt.names, sizes) if self.identity else spelt.names
            )
            settled = TextColumn.of(names)
            dictionaries[role] = TextColumn(settled.codes[spelt.codes], settled.names)
            if role == "currency":
                currencies = dict(zip(spelt.names, names, strict=True))
        _append(self.folder / _DICTIONARIES, dictionaries)
        self.labels.clear()
        return currencies

    def parts(self, segments: list[int], role: str, most_rows: int, decimals: int) -> list[OnDisk]:
        """Join neighbouring buckets into parts of up to `most_rows`, or of one bucket."""
        groups: list[list[Path]] = []
        room = 0
        for bucket in range(_BUCKETS):
            sizes = {own: size for own in segments if (size := self.sizes[own, role, bucket])}
            if sum(sizes.values()) > max(room, 0):
                groups.append([])
                room = most_rows
            for segment, size in sizes.items():
                groups[-1].append(self._path(segment, role, bucket))
                room -= size
        return [OnDisk(files, decimals, self.roles) for files in groups]
