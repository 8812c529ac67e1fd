"""The account of a market's rows: read = used + set aside."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self, get_type_hints

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import TypeAdapter

from newcomb.base.arrays import Record, stack_frames
from newcomb.base.words import counted

REASONS = (
    "repeated header",
    "more fields than the header",
    "total row",
    "fewer fields than the header",
    "no trader",
    "unreadable value",
    "no value",
    "infinite value",
    "zero value",
    "negative value",
    "positive value",
    "no date",
    "outside the dates",
    "other currency",
    "under the minimum",
    "over the maximum",
)
QUOTED_ROLES = ("trader", "product", "quantity", "value")


def _no_rows() -> pl.DataFrame:
    schema = {"file": pl.String, "row": pl.UInt32, "reason": pl.String}
    return pl.DataFrame(schema=schema | dict.fromkeys(QUOTED_ROLES, pl.String))


@dataclass
class Quality:
    """What was read, what was set aside and why, and what the reader decided."""

    rows_used: int = 0
    set_aside: pl.DataFrame = field(default_factory=_no_rows)
    """The unused rows: `file`, `row`, `reason`, and their cells as they were written."""
    reasons: dict[str, int] = field(default_factory=dict)
    """How many rows were set aside for each reason."""
    columns: dict[str, str] = field(default_factory=dict)
    """The column taken for each role."""
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    titles: int = 0
    """How many lines stood above the headers, other than blank ones."""
    later_headers: list[tuple[str, int, list[str]]] = field(default_factory=list)
    """The file, the row and the headings of each header that differs from the one above it."""
    merged_spellings: int = 0
    """How many ways to write a trader were merged into a more usual one."""

    @property
    def rows_set_aside(self) -> int:
        return sum(self.reasons.values())

    @property
    def rows_read(self) -> int:
        return self.rows_used + self.rows_set_aside

    @property
    def manifest(self) -> Record:
        """All but the table of rows set aside, for a saved file."""
        return {name: value for name, value in vars(self).items() if name != "set_aside"}

    @classmethod
    def restored(cls, manifest: Record, set_aside: pl.DataFrame) -> Self:
        """Undo `manifest`."""
        types = get_type_hints(cls)
        fields = {
            name: TypeAdapter(types[name]).validate_python(own) for name, own in manifest.items()
        }
        return cls(**fields, set_aside=set_aside)

    def count(self, reason_codes: NDArray[np.uint8]) -> None:
        """Add rows that are set aside, each with its place in `REASONS`."""
        counts = np.bincount(reason_codes, minlength=len(REASONS))
        totals = {
            reason: self.reasons.get(reason, 0) + int(n)
            for reason, n in zip(REASONS, counts, strict=True)
        }
        self.reasons = {reason: total for reason, total in totals.items() if total}

    def record(self, file: str, columns: dict[str, str], notes: list[str]) -> None:
        """Add what was decided about one table."""
        self.files += [file] if file and file not in self.files else []
        self.notes += [note for note in notes if note not in self.notes]
        for role, name in columns.items():
            if name not in self.columns.setdefault(role, name).split(" / "):
                self.columns[role] += f" / {name}"

    def absorb(self, later: "Quality") -> None:
        """Add the account of rows that were read apart."""
        self.rows_used += later.rows_used
        self.titles += later.titles
        self.later_headers += later.later_headers
        self.set_aside = stack_frames([self.set_aside, later.set_aside])
        both = Counter(self.reasons) + Counter(later.reasons)
        self.reasons = {reason: both[reason] for reason in REASONS if both[reason]}
        self.record("", {}, later.notes)
        for file in later.files:
            self.record(file, {}, [])
        for role, names in later.columns.items():
            for name in names.split(" / "):
                self.record("", {role: name}, [])

    def account(self) -> str:
        """State the account in one line."""
        why = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.items())
        line = (
            f"{self.rows_read:,} rows read = {self.rows_used:,} used + {self.rows_set_aside:,} set "
            "aside"
        )
        titles = f", under {counted(self.titles, 'title line')}" * bool(self.titles)
        return (f"{line} ({why})" if why else line) + titles
