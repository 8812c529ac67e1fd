"""Telling a table's header from the titles above it and the rows under it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from newcomb.reading.candidates import roles_named
from newcomb.reading.options import FileOptions

_MAIN_ROLES = {"trader", "product", "quantity", "value"}
# Loosely, since the decimal mark is not known yet. Dates and codes pass too.
_FIGURE = re.compile(
    r"[^\w]*(?:[^\W\d]{1,3}[^\w]+)?\d[\d\W]*(?:[eE][-+]?\d+)?(?: ?[^\W\d]{2,3})?\W*"
)


def is_figure(cell: str) -> bool:
    """Say whether a cell looks like a number, and not like a word."""
    return len(cell) < 60 and bool(_FIGURE.fullmatch(cell))


class Header(NamedTuple):
    """A table's header."""

    row: int
    """Its number from 1, or 0 if the table has none."""
    headings: list[str]
    titles: int
    roles: frozenset[str]

    @property
    def main_roles(self) -> int:
        return len(self.roles & _MAIN_ROLES)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _first_record(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Find the first row that has figures where most rows do, and say how full such rows are."""
    figures = [frozenset(at for at, cell in enumerate(row) if is_figure(cell)) for row in rows]
    filled, weights = list(map(_filled, rows)), Counter[frozenset[int]]()
    for own, count in zip(figures, filled, strict=True):
        weights[own] += count * count * bool(own)
    usual = max(weights, key=weights.__getitem__, default=frozenset())
    if not usual:
        return len(rows), 0
    fullness = min(count for own, count in zip(figures, filled, strict=True) if own == usual)
    alike = (
        at
        for at, own in enumerate(figures)
        if 2 * len(own & usual) > len(usual) and 2 * filled[at] > fullness
    )
    return next(alike), fullness


def find_header(rows: Sequence[Sequence[str]], options: FileOptions) -> Header:
    """Of the rows above the first record, take the one that names most roles, then the fullest."""
    if options.header_row is None:
        start, fullness = _first_record(rows)
        # A header may have figures too, such as years, and is then known by its words alone.
        above = [at for at in range(min(start + 1, len(rows))) if _filled(rows[at])]
        named = {at: roles_named(rows[at], options) for at in above}
        fitting = [
            at
            for at in above
            if (len(named[at]) > 1 and "value" in named[at])
            or (at < start and (named[at] or 2 * _filled(rows[at]) > fullness))
        ]
        number = 1 + max(
            fitting, key=lambda at: (len(named[at]), _filled(rows[at]), -at), default=-1
        )
    else:
        number = options.header_row
    if not number:
        widths = Counter(len(row) for row in rows if _filled(row))
        return Header(0, [""] * max(widths, key=widths.__getitem__, default=0), 0, frozenset())
    headings = list(rows[number - 1]) if number <= len(rows) else []
    titles = sum(_filled(row) > 0 for row in rows[: number - 1])
    return Header(number, headings, titles, roles_named(headings, options))
