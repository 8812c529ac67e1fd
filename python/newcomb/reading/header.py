"""Telling a table's header from the titles above it."""

from collections.abc import Sequence
from typing import NamedTuple

from newcomb.reading.columns import roles_named
from newcomb.reading.options import FileOptions

_MAIN_ROLES = {"trader", "product", "quantity", "value"}


class Header(NamedTuple):
    """A candidate header. Better ones compare higher."""

    roles: int
    filled: int
    earliness: int
    main_roles: int

    @property
    def position(self) -> int:
        return -self.earliness


def best_header(rows: Sequence[Sequence[str]], options: FileOptions) -> Header:
    """Take the row that names the most roles, then the fullest, then the first."""
    positions = range(len(rows))
    if options.header_row:
        positions = positions[options.header_row - 1 : options.header_row]
    headers = (
        Header(
            len(named := roles_named(rows[at], options)),
            sum(bool(cell.strip()) for cell in rows[at]),
            -at,
            len(named & _MAIN_ROLES),
        )
        for at in positions
    )
    return max(headers, default=Header(0, 0, 0, 0))
