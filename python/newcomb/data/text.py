"""Text columns held as integer codes, so that rows are bucketed and never sorted by text."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Array, Codes, Index, Ints, Mask, stack, texts

# It sorts before every printable character, so joined names order as their parts do.
SEPARATOR = "\x1f"


@dataclass(frozen=True)
class TextColumn:
    """Each row's place in `names`, which are distinct and sorted whatever the order of the rows."""

    codes: Codes
    names: pl.Series

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        """Code a column of text by sorting it, which suits one with few repeats."""
        ranks = _core.text_ranks(cells)
        examples = np.empty(int(ranks.max()) + 1 if len(ranks) else 0, np.int64)
        examples[ranks] = np.arange(len(ranks))
        return cls(ranks, cells.gather(examples))

    @classmethod
    def of_repeats(cls, cells: pl.Series) -> "TextColumn":
        """Code a long column with few distinct texts. Null counts as empty."""
        labels = _core.Labels()
        codes = labels.encode(cells)
        return cls.of(texts("", labels.texts(0))).at(codes)

    @classmethod
    def constant(cls, name: str, length: int) -> Self:
        return cls(np.zeros(length, np.uint32), texts("", [name]))

    @classmethod
    def concat(cls, parts: Sequence["TextColumn"]) -> Self:
        merged = cls.of(stack([part.names for part in parts]))
        starts = np.cumsum([0] + [len(part.names) for part in parts])
        codes = [
            _core.recode(part.codes, merged.codes[start:])
            for start, part in zip(starts, parts, strict=False)
        ]
        return cls(np.concatenate(codes), merged.names)

    def take(self, rows: Index) -> "TextColumn":
        """Keep some rows, and only their names."""
        used, codes = _dense(self.codes.take(rows), len(self.names))
        return TextColumn(codes, self.names.gather(used))

    def sizes(self) -> Ints:
        """Count the rows of each name."""
        return self._sizes.astype(np.int64)

    @cached_property
    def _sizes(self) -> Array:
        return _core.count_codes(self.codes, len(self.names))

    def at(self, codes: Codes) -> "TextColumn":
        """Like `take`, for many rows of a short column."""
        counts = _core.count_codes(codes, len(self.codes))
        sizes = np.bincount(self.codes, counts, len(self.names))
        table = _core.recode(self.codes, np.cumsum(sizes > 0, dtype=np.uint32) - 1)
        used = np.flatnonzero(sizes)
        column = TextColumn(_core.recode(codes, table), self.names.gather(used))
        vars(column)["_sizes"] = sizes[used]
        return column

    def rows_with(self, is_wanted: Mask) -> Ints:
        """List the rows that have any of the marked names."""
        return np.flatnonzero(_core.recode(self.codes, is_wanted.astype(np.uint32)) > 0)

    def decoded(self, name: str, rows: Index | None = None) -> pl.Series:
        return self.names.gather(self.codes if rows is None else self.codes.take(rows)).alias(name)

    def find(self, name: str) -> int | None:
        """Give the code of a name, if it is here."""
        at = bisect_left(self.names, name)
        return at if at < len(self.names) and self.names[at] == name else None


def _dense(keys: Index, bound: int) -> tuple[Ints, Codes]:
    """List the distinct keys, all under `bound`, and give each row's place among them."""
    if bound > min(8 * len(keys), 2**26):
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct.astype(np.int64), places.astype(np.uint32)
    codes = keys.astype(np.uint32, copy=False)
    used = _core.count_codes(codes, bound) > 0
    return np.flatnonzero(used), codes if used.all() else _core.recode(
        codes, np.cumsum(used, dtype=np.uint32) - 1
    )


def rows_by_code(codes: Codes) -> Iterator[tuple[int, Ints]]:
    """Yield each code that occurs, all under 2^16, with its rows."""
    # NumPy sorts 16-bit keys by counting, in linear time.
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    ends = np.cumsum(_core.count_codes(codes, int(codes.max()) + 1))
    yield from ((code, rows) for code, rows in enumerate(np.split(order, ends[:-1])) if len(rows))


def combined(
    parts: Sequence[TextColumn | None], separator: str = SEPARATOR
) -> tuple[TextColumn, Codes]:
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
    return TextColumn(codes, texts("", names)), members[0].astype(np.uint32)


class Lookup:
    """Finds texts in a column of distinct names."""

    def __init__(self, names: pl.Series) -> None:
        self._names = names

    @cached_property
    def _labels(self) -> _core.Labels:
        labels = _core.Labels()
        labels.encode(self._names)
        return labels

    def __call__(self, wanted: pl.Series) -> Ints:
        """Give each text's position among the names, or -1."""
        if len(wanted) == len(self._names) and wanted.equals(self._names):
            return np.arange(len(wanted))
        if 4 * len(wanted) > len(self._names) or "_labels" in vars(self):
            return self._labels.find(wanted)
        # Filling a table takes far longer than searching it, so the shorter column fills it.
        labels = _core.Labels()
        codes, found = labels.encode(wanted), labels.find(self._names)
        places, hits = np.full(len(wanted), -1), np.flatnonzero(found >= 0)
        places[found[hits]] = hits
        return places[codes]
