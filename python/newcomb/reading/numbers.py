"""Reading a table's amounts under the decimal mark that its cells show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Codes, Floats, Mask, as_floats, texts
from newcomb.base.errors import AmbiguityError, DataError
from newcomb.reading.table import Block, Table, as_text, is_text
from newcomb.reading.vocabulary import vocabulary

# One cell such as 0.5 cannot vouch for more than this many such as 12.345 being decimals.
_MOST_VOUCHED_FOR = 20


@dataclass(frozen=True)
class Amounts:
    """One column of a block, as numbers."""

    numbers: Floats
    unreadable: Mask | None = None
    units: pl.Series | None = None
    """The currency or unit in each cell, if any has one."""


def _reader(role: str) -> _core.NumberReader:
    return vocabulary().measures if role in ("quantity", "weight") else vocabulary().money


def _mark(seen: Counter[str]) -> str | None:
    mark = "comma" if seen["comma"] > seen["point"] else "point"
    return (
        mark
        if seen[mark] and seen[f"{mark}_or_thousands"] <= _MOST_VOUCHED_FOR * seen[mark]
        else None
    )


def _doubtful(seen: Counter[str]) -> int:
    return seen["point_or_thousands"] + seen["comma_or_thousands"]


class Numbers:
    """The amounts of one table."""

    def __init__(
        self,
        table: Table,
        columns: Mapping[str, int],
        decimal_mark: str | None,
        witnesses: Sequence[pl.Series],
    ) -> None:
        self.table, self.columns, self.witnesses = table, columns, witnesses
        """Samples of the table's other amounts, which may show its decimal mark."""
        given = {".": "point", ",": "comma"}.get(decimal_mark or "")
        self.marks = dict.fromkeys(columns, given) if given else {}
        self.seen = {role: Counter[str]() for role in columns}
        self.filled, self.unreadable = Counter[str](), Counter[str]()
        self.examples: dict[str, list[str]] = {role: [] for role in columns}

    def _place(self, role: str) -> str:
        name = self.table.name
        return f"{name + ', ' if name else ''}column {self.table.label(self.columns[role])!r}"

    def _open_roles(self, block: Block) -> list[str]:
        """Learn from a block, and list the columns that could still be read in two ways."""
        for role, at in self.columns.items():
            if role not in self.marks and is_text(block.columns[at]):
                self.seen[role].update(_reader(role).evidence(as_text(block.columns[at])))
        overall = sum(self.seen.values(), Counter[str]())
        if _doubtful(overall) and not _mark(overall):
            for cells in filter(is_text, self.witnesses):
                overall.update(vocabulary().money.evidence(as_text(cells)))
        for role, seen in self.seen.items():
            # A column speaks for itself if most of its marks do. Otherwise the table speaks for it.
            mark = _mark(seen if seen["point"] + seen["comma"] > _doubtful(seen) else overall)
            if mark and role not in self.marks and (seen.total() or not _doubtful(overall)):
                self.marks[role] = mark
        return [
            role for role, seen in self.seen.items() if role not in self.marks and _doubtful(seen)
        ]

    def settle(self, block: Block) -> None:
        """Decide the marks that this block needs, from later rows if its own leave them open."""
        if not (open_roles := self._open_roles(block)):
            return
        for later in self.table.blocks(sorted(set(self.columns.values()))):
            if not self._open_roles(later.after(int(block.rows[-1]))):
                return
        role = next((own for own in open_roles if own not in self.marks), None)
        if role is None:
            return
        cells = as_text(block.columns[self.columns[role]])
        ways = [_reader(role).read(cells, comma)["numbers"] for comma in (False, True)]
        at = int(np.argmax(np.abs(ways[0] - ways[1]) > 0))
        raise AmbiguityError(
            f"{self._place(role)}, row {block.rows[at]}: {cells[at].strip()!r} could be "
            f"{ways[0][at]:.10g} or {ways[1][at]:.10g}, and too little else in the table says "
            "which: "
            "give --decimal-mark . or --decimal-mark , (Python: decimal_mark=)"
        )

    def read(self, role: str, block: Block) -> Amounts:
        cells = block.columns[self.columns[role]]
        if not is_text(cells):
            return Amounts(as_floats(cells))
        cells, comma = as_text(cells), self.marks.get(role) == "comma"
        read = _reader(role).read(cells, comma)
        units = texts("", _reader(role).units(cells, comma)) if read["has_units"] else None
        return Amounts(
            read["numbers"], read["unreadable"] if read["unreadable"].any() else None, units
        )

    def count(self, role: str, block: Block, amounts: Amounts, excused: Mask | None) -> None:
        """Keep track of the cells that are no numbers, other than in rows that are no records."""
        self.filled[role] += len(block.rows) - int(np.count_nonzero(np.isnan(amounts.numbers)))
        if amounts.unreadable is None:
            return
        failed: Codes = np.flatnonzero(
            amounts.unreadable if excused is None else amounts.unreadable & ~excused
        ).astype(np.uint32)
        self.filled[role] += len(failed)
        self.unreadable[role] += len(failed)
        for at in failed[: 3 - len(self.examples[role])].tolist():
            self.examples[role].append(
                f"{block.columns[self.columns[role]][at][:30]!r} (row {block.rows[at]})"
            )

    def absorb(self, later: "Numbers") -> bool:
        """Add the counts of later rows, and say whether those had the same marks."""
        self.filled += later.filled
        self.unreadable += later.unreadable
        self.examples = {
            role: (own + later.examples[role])[:3] for role, own in self.examples.items()
        }
        return all(self.marks.setdefault(role, own) == own for role, own in later.marks.items())

    def notes(self) -> list[str]:
        """Tell of the cells that were no numbers, or refuse a column that has too many."""
        notes = []
        for role, count in (+self.unreadable).items():
            finding = (
                f"{self._place(role)}: {count:,} of {self.filled[role]:,} cells are not numbers "
                "with a "
                f"decimal {self.marks.get(role, 'point')}, such as {', '.join(self.examples[role])}"
            )
            is_many = count > max(2, 0.05 * self.filled[role]) or count == self.filled[role]
            if is_many and role not in ("duty", "duty_base"):
                raise DataError(f"{finding}. Check --{role.replace('_', '-')} and --decimal-mark")
            notes.append(f"In {finding}.")
        return notes
