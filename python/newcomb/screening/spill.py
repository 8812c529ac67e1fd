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
from numpy.typing import NDArray

from newcomb import _core
from newcomb.arrays import Codes, texts
from newcomb.market.coded import Coded, rows_by_code
from newcomb.market.market import Market
from newcomb.market.table import Table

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
class Stored:
    """A part of the market: some buckets."""

    files: list[Path]
    decimals: int
    currencies: list[str]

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
        rest = Table.concat([rest for _, rest in pieces])
        table = Table(text, rest.numbers, rest.declaration)
        return Market.of_table(table.in_currency(self.currencies), self.decimals)


class Spill:
    """Appends tables to the buckets of each of `roles`, apart for each stratum."""

    def __init__(self, folder: Path, roles: list[str]) -> None:
        self.folder, self.roles = folder, roles
        self.labels: dict[str, _core.Labels] = {}
        self.sizes: Counter[tuple[int, str, int]] = Counter()
        self.currencies: set[str] = set()

    def _path(self, stratum: int, role: str, bucket: int) -> Path:
        return self.folder / f"{stratum}-{role}-{bucket}"

    def _shared_codes(self, role: str, column: Coded) -> Codes:
        if role not in self.labels:
            self.labels[role] = _core.Labels()
            # Empty text is code 0, for tables that lack the role.
            self.labels[role].encode(texts("", [""]))
        return _core.recode(column.codes, self.labels[role].encode(column.names))

    def write(self, stratum: int, table: Table) -> None:
        self.currencies.update(table.currencies)
        codes = {role: self._shared_codes(role, column) for role, column in table.text.items()}
        for role in self.roles:
            column = table.text.get(role) or Coded.constant("", len(table))
            buckets = _core.recode(
                column.codes, (_core.text_hashes(column.names) % _BUCKETS).astype(np.uint32)
            )
            self._write_buckets(stratum, role, buckets, codes, table)

    def _write_buckets(
        self, stratum: int, role: str, buckets: Codes, codes: dict[str, Codes], table: Table
    ) -> None:
        rows_of = dict(rows_by_code(buckets))
        places = np.empty(len(table), np.int64)
        places[np.concatenate(list(rows_of.values()))] = np.arange(len(table))

        def arranged(columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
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
            ids = None if table.declaration is None else table.declaration.gather(rows)
            _append(self._path(stratum, role, bucket), (own_codes, Table({}, numbers, ids)))
            self.sizes[stratum, role, bucket] += len(rows)
            start += len(rows)

    def close(self) -> None:
        """Write the names behind the codes."""
        dictionaries = {
            role: Coded.of(texts("", labels.texts(0))) for role, labels in self.labels.items()
        }
        _append(self.folder / _DICTIONARIES, dictionaries)
        self.labels.clear()

    def parts(self, stratum: int, role: str, most_rows: int, decimals: int) -> list[Stored]:
        """Join neighbouring buckets into parts of up to `most_rows`, or of one bucket."""
        groups: list[list[Path]] = []
        room = 0
        for bucket in range(_BUCKETS):
            if size := self.sizes[stratum, role, bucket]:
                if size > room:
                    groups.append([])
                    room = most_rows
                groups[-1].append(self._path(stratum, role, bucket))
                room -= size
        return [Stored(files, decimals, sorted(self.currencies)) for files in groups]
