"""What every detector reports: findings on traders, and exhibits that show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from newcomb.base.arrays import Ints, TableLike, as_frame, joined, nulls, only, stack_frames, texts
from newcomb.base.errors import ContractError
from newcomb.data.text import Lookup

Chart: TypeAlias = Literal["bars", "shares", "histogram", "scatter"]
GRADES = ("strong", "moderate", "weak")
KEYS = ("trader", "currency", "stratum")
"""The columns that tell one entry of a screen from another. The last two are there if needed."""
_FOUND = {
    "grade": pl.String,
    "p_value": pl.Float64,
    "reason": pl.String,
    "value_at_stake": pl.Float64,
    "strength": pl.Float64,
}
_CHART_COLUMNS = {"bars": 2, "shares": 3, "histogram": 1, "scatter": 2}


def _table(given: TableLike | None, name: str, *needed: str) -> pl.DataFrame:
    frame = pl.DataFrame() if given is None else as_frame(given)
    if frame.height and (lacking := [column for column in needed if column not in frame]):
        raise ContractError(f"the `{name}` of Findings need the column {lacking[0]!r}")
    return joined(
        frame, frame["trader"].cast(pl.String) if "trader" in frame else nulls(0).alias("trader")
    )


class Findings:
    """What a detector found. Each table may be a frame, a dictionary of columns or records.

    Args:
        found: One row per finding: the `trader`, a `grade` ("strong", "moderate" or "weak") and a
            `reason`, which is a sentence for an officer. `p_value` and `value_at_stake` may follow.
            Within a grade, the audit plan adds up the detectors' evidence: the p-value, or else a
            `strength` in standard deviations.
        measures: At most one row per `trader`, with any columns, which join the ranked list.
        rows: The declarations to pull: their `trader`, `row` and, if the data have it, `file`. A
            `reason`, the value `at_stake` and any other columns may follow.
        evidence: Any further table with a `trader`, which `explain` finds as `case.evidence`.
        pending: Work that `score` leaves for `settle`, which finds one item for each part here.
        revisited: The codes of the few traders that `settle` is likely to revisit. A screen in
            parts keeps their rows apart, so that it need not load the whole part again.

    >>> Findings([{"trader": "A", "grade": "weak", "reason": "It is new."}]).found.row(0)
    ('A', 'weak', None, 'It is new.', None, None)
    """

    def __init__(
        self,
        found: TableLike | None = None,
        *,
        measures: TableLike | None = None,
        rows: TableLike | None = None,
        evidence: TableLike | None = None,
        pending: Sequence[object] = (),
        revisited: Ints | None = None,
    ) -> None:
        given = _table(found, "found", "trader", "grade", "reason")
        typed = (
            (given[name] if name in given else nulls(given.height)).cast(dtype).alias(name)
            for name, dtype in _FOUND.items()
        )
        self.found = joined(only(given, *KEYS), *typed)
        if (strange := np.flatnonzero(grade_numbers(self.found) < 0)).size:
            raise ContractError(
                f"a grade is one of {GRADES}, not {given['grade'][int(strange[0])]!r}"
            )
        self.measures = _table(measures, "measures", "trader")
        self.rows = _table(rows, "rows", "trader", "row")
        self.evidence = _table(evidence, "evidence", "trader")
        self.pending, self.revisited = list(pending), revisited

    @classmethod
    def concat(cls, parts: Sequence["Findings"]) -> "Findings":
        return cls(
            stack_frames([part.found for part in parts]),
            measures=stack_frames([part.measures for part in parts]),
            rows=stack_frames([part.rows for part in parts]),
            evidence=stack_frames([part.evidence for part in parts]),
            pending=[item for part in parts for item in part.pending],
        )


def grade_numbers(found: pl.DataFrame) -> Ints:
    """Give each finding's place in `GRADES`."""
    return Lookup(texts("", GRADES))(found["grade"])


class Exhibit:
    """A titled table or plot, as plain data. Every kind of output shows the same exhibits.

    A column's name is its heading. One that ends in `share` is shown in percent, and one that ends
    in `price` as money.

    Args:
        title: A few words that are the same for every trader.
        table: The data.
        chart: How to draw them, if they are a plot. "bars" takes a column of labels and one of
            heights. "shares" takes `digit`, `observed` and `expected`. "histogram" takes one
            column. "scatter" takes two, and perhaps `own`, which marks the trader's points.
        caption: A sentence on how to read it.
        mark: Where a histogram has a line for the trader's own value.

    >>> Exhibit("Rows by weekday", {"day": ["Sat", "Sun"], "rows": [9, 14]}, chart="bars")
    <Exhibit 'Rows by weekday': 2 rows>
    """

    def __init__(
        self,
        title: str,
        table: TableLike,
        *,
        chart: Chart | None = None,
        caption: str = "",
        mark: float | None = None,
    ) -> None:
        self.title, self.table, self.chart = title, as_frame(table), chart
        self.caption, self.mark = caption, None if mark is None else float(mark)
        if chart and self.table.width < _CHART_COLUMNS.get(chart, np.inf):
            raise ContractError(
                f"{title}: a chart is one of {get_args(Chart)}, and needs its columns"
            )

    def __repr__(self) -> str:
        return f"<Exhibit {self.title!r}: {self.table.height:,} rows>"


@dataclass(frozen=True)
class Overview:
    """What a detector says of a whole screen, in the summary and the report.

    Args:
        headline: The answer, in one sentence. That of the first detector is the screen's.
        notes: Further sentences, such as on the method.
        cautions: What a reader must know before trusting the findings.
        figures: Key figures, each as its text and the words that go under it.
        exhibits: Tables and plots. Pages show the first rows of a table, and workbooks all.
    """

    headline: str
    notes: Sequence[str] = ()
    cautions: Sequence[str] = ()
    figures: Sequence[Sequence[str]] = ()
    exhibits: Sequence[Exhibit] = ()
