"""Text columns held as integer codes, so that rows are bucketed and never sorted by text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.arrays import Codes, Index, Ints, stack, texts

# It sorts before every printable character, so joined names order as their parts do.
SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Coded:
    """Each row's place in `names`, which are distinct and sorted whatever the order of the rows."""

    codes: Codes
    names: pl.Series

    @classmethod
    def of(cls, names: pl.Series, codes: Index | None = None) -> Self:
        """Code the rows `names[codes]`, or `names` itself. Names may repeat or be unused."""
        if codes is not None:
            used = np.zeros(len(names), np.bool_)
            used[codes] = True
            names = names.gather(np.flatnonzero(used))
        merged = _core.Labels().encode(names)
        firsts = np.empty(int(merged.max()) + 1 if len(merged) else 0, np.int64)
        firsts[merged] = np.arange(len(merged))
        distinct = names.gather(firsts)
        order = _core.text_order(distinct)
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order), dtype=np.uint32)
        recoded = rank[merged]
        if codes is not None:
            recoded = recoded[np.cumsum(used) - 1].take(codes) if len(recoded) else recoded
        return cls(recoded, distinct.gather(order))

    @classmethod
    def constant(cls, name: str, length: int) -> Self:
        return cls(np.zeros(length, np.uint32), texts("", [name]))

    @classmethod
    def concat(cls, parts: Sequence["Coded"]) -> Self:
        merged = cls.of(stack([part.names for part in parts]))
        starts = np.cumsum([0] + [len(part.names) for part in parts])
        codes = [
            merged.codes[start:].take(part.codes)
            for start, part in zip(starts, parts, strict=False)
        ]
        return cls(np.concatenate(codes), merged.names)

    def take(self, rows: Index) -> "Coded":
        """Keep some rows, and only their names."""
        used, codes = _dense(self.codes.take(rows), len(self.names))
        return Coded(codes, self.names.gather(used))

    def decoded(self, name: str, rows: Index | None = None) -> pl.Series:
        return self.names.gather(self.codes if rows is None else self.codes.take(rows)).alias(name)

    def find(self, name: str) -> int | None:
        """Give the code of a name, if it is here."""
        low, high = 0, len(self.names)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.names[middle] < name else (low, middle)
        return low if low < len(self.names) and self.names[low] == name else None


def _dense(keys: Index, bound: int) -> tuple[Ints, Codes]:
    """List the distinct keys, all under `bound`, and give each row's place among them."""
    if bound > 8 * len(keys):
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct.astype(np.int64), places.astype(np.uint32)
    used = np.zeros(bound, np.bool_)
    used[keys] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1).astype(np.uint32).take(keys)


def combined(parts: Sequence[Coded | None], separator: str = SEPARATOR) -> tuple[Coded, Codes]:
    """Code the combinations of several columns, and give the first column's code for each.

    An absent column counts as empty text, so a combination is named alike in any table.
    """
    first = parts[0]
    assert first is not None
    codes, members = first.codes, {0: np.arange(len(first.names))}
    for at, part in enumerate(parts[1:], 1):
        if part is None or part.names.to_list() == [""]:
            continue
        size = len(part.names)
        keys = np.arange(len(members[0]))
        if size > 1:
            keys, codes = _dense(codes.astype(np.int64) * size + part.codes, len(keys) * size)
        members = {column: own[keys // size] for column, own in members.items()} | {at: keys % size}
    if len(members) == 1:
        return first, members[0].astype(np.uint32)
    columns = [
        part.names.gather(members[at]).to_list()
        if part and at in members
        else [""] * len(members[0])
        for at, part in enumerate(parts)
    ]
    names = [separator.join(cells).rstrip(separator) for cells in zip(*columns, strict=True)]
    return Coded(codes, texts("", names)), members[0].astype(np.uint32)


class Lookup:
    """Finds texts in a column of distinct names."""

    def __init__(self, names: pl.Series) -> None:
        self._labels, self._size = _core.Labels(), len(names)
        self._labels.encode(names)

    def __call__(self, wanted: pl.Series) -> Ints:
        """Give each text's position among the names, or -1."""
        places = self._labels.encode(wanted).astype(np.int64)
        return np.where(places < self._size, places, -1)
