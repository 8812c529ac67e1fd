"""The row rules: which rows are usable, and why the others are not."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base import limits, runtime
from newcomb.base.arrays import Array, Codes, Mask, nulls, stack, stack_frames, texts
from newcomb.base.errors import DataError, LimitError
from newcomb.data.quality import QUOTED_ROLES, REASONS, Quality
from newcomb.data.roles import CODED_ROLES, ROLES
from newcomb.data.rows import Rows
from newcomb.data.text import TextColumn
from newcomb.laws.digits import Sign
from newcomb.reading.cells import SUBTOTAL, TOTAL, tidier, tidy_all, totals
from newcomb.reading.formats import Parsed, as_text, parse
from newcomb.reading.options import MarketOptions
from newcomb.reading.source import Batch, Source

# The roles that may also be written in the cells of an amount, as in "$12.50".
_WRITTEN_IN = {"currency": "value", "unit": "quantity"}


class _RoleCodes:
    """One role's codes, batch after batch. Rules run once per distinct text, not once per row."""

    def __init__(self, role: str, options: MarketOptions) -> None:
        self.role, self.tidy, self.labels = role, tidier(role, options), _core.Labels()
        # Empty text is code 0, for batches that lack the role.
        self.labels.encode(texts("", [""]))
        self.names = [""]
        self.kept: dict[int, Codes] = {}
        self._marks: dict[str, Mask] = {}

    def encode(self, parsed: Parsed) -> Codes | None:
        cells, amount = parsed.batch.cells, _WRITTEN_IN.get(self.role, "")
        if self.role in cells:
            codes = self.labels.encode(as_text(cells[self.role]))
        elif amount in parsed.with_units:
            codes = self.labels.encode_units(as_text(cells[amount]), parsed.comma)
        else:
            return None
        new = self.labels.texts(len(self.names))
        if max(map(len, new), default=0) > limits.FIELD_CHARACTERS:
            raise LimitError(
                f"a {self.role} is longer than the limit of {limits.FIELD_CHARACTERS:,} characters"
            )
        self.names += tidy_all(new, self.tidy)
        return codes

    def marked(
        self, codes: Codes, rule: str, test: Callable[[list[str]], Mask | list[bool]]
    ) -> Mask:
        """Mark the rows whose names pass a test, asking it only about names that are new to it."""
        marks = self._marks.get(rule, np.zeros(0, np.bool_))
        marks = self._marks[rule] = np.append(
            marks, np.array(test(self.names[len(marks) :]), np.bool_)
        )
        return marks.take(codes) if marks[1:].any() else (codes == 0) & marks[0]

    def empty(self, codes: Codes) -> Mask:
        return self.marked(codes, "empty", lambda names: [not name for name in names])


class _Assembly:
    """The usable rows of some batches of one sheet."""

    def __init__(self, file: str, options: MarketOptions, sign: Sign) -> None:
        self.file, self.options, self.sign = file, options, sign
        self.text = {role: _RoleCodes(role, options) for role in CODED_ROLES}
        self.numbers: dict[str, list[Array]] = {}
        self.declarations: list[pl.Series] = []
        self.lengths: list[int] = []

    def add(self, parsed: Parsed, quality: Quality) -> pl.DataFrame | None:
        """Keep the usable rows, and return the others."""
        batch = parsed.batch
        codes = {
            role: own
            for role, column in self.text.items()
            if (own := column.encode(parsed)) is not None
        }
        faults = {
            reason: rows for reason, rows in self._faults(parsed, codes).items() if rows.any()
        }
        reasons = np.full(len(batch.rows), len(REASONS), np.uint8)
        for reason in sorted(faults, key=REASONS.index, reverse=True):
            reasons[faults[reason]] = REASONS.index(reason)
        kept = np.flatnonzero(reasons == len(REASONS)) if faults else slice(None)

        quantity = parsed.amounts["quantity"]
        if not (quantity.min(initial=1) > 0 and quantity.max(initial=1) < np.inf):
            quantity = np.where((quantity > 0) & (quantity < np.inf), quantity, np.nan)
        numbers: dict[str, Array | None] = {
            "value": parsed.amounts["value"],
            "quantity": quantity,
            "row": batch.rows,
            "date": parsed.dates,
        }
        for name, column in numbers.items():
            if column is not None:
                self.numbers.setdefault(name, []).append(column[kept])
        for role, own in codes.items():
            self.text[role].kept[len(self.lengths)] = own[kept]
        if "declaration" in batch.cells:
            self.declarations.append(as_text(batch.cells["declaration"])[kept])
        self.lengths.append(len(self.numbers["row"][-1]))
        quality.rows_used += self.lengths[-1]
        return self._set_aside(batch, reasons, quality) if faults else None

    def _faults(self, parsed: Parsed, codes: dict[str, Codes]) -> dict[str, Mask]:
        options, value = self.options, parsed.amounts["value"]
        faults = {
            "more fields than the header": parsed.batch.overlong,
            "total row": self._totals(parsed, codes),
            "no trader": self.text["trader"].empty(codes["trader"]) if "trader" in codes else None,
            "unreadable value": parsed.unreadable.get("value"),
            "no value": np.isnan(value),
            "infinite value": np.isinf(value),
            "zero value": value == 0,
            "negative value": value < 0 if self.sign == "positive" else None,
            "positive value": value > 0 if self.sign == "negative" else None,
        }
        if options.selects_dates and parsed.dates is not None:
            early = parsed.dates < np.datetime64(options.date_from or "NaT", "D")
            late = parsed.dates > np.datetime64(options.date_to or "NaT", "D")
            faults |= {"no date": np.isnat(parsed.dates), "outside the dates": early | late}
        if options.only_currency and "currency" in codes:
            wanted = self.text["currency"].tidy(options.only_currency)
            faults["other currency"] = self.text["currency"].marked(
                codes["currency"], "other", lambda names: [name != wanted for name in names]
            )
        return {reason: rows for reason, rows in faults.items() if rows is not None}

    def _totals(self, parsed: Parsed, codes: dict[str, Codes]) -> Mask:
        """Find rows that are called a total, in the place of their trader, product or date."""
        cells, pattern = parsed.batch.cells, SUBTOTAL if "product" in codes else TOTAL
        found, product = np.zeros(len(parsed.batch.rows), np.bool_), self.text["product"]
        if "trader" in codes:
            found = self.text["trader"].marked(
                codes["trader"], "total", lambda names: totals(names, pattern)
            )
        elif "label" in cells:
            found |= cells["label"].str.contains(TOTAL).fill_null(False).to_numpy()
        if "product" in codes:
            # TOTAL is also an importer, so with a product it stays one.
            if "trader" in codes and found.any():
                found &= product.marked(
                    codes["product"],
                    "general",
                    lambda names: [name.lower() in ("", "all") for name in names],
                )
            found |= product.marked(codes["product"], "total", lambda names: totals(names, TOTAL))
        if parsed.dates is not None and cells["date"].dtype == pl.String:
            undated = np.flatnonzero(np.isnat(parsed.dates))
            found[undated] |= totals(
                [cell or "" for cell in cells["date"].gather(undated)], SUBTOTAL
            )
        return found

    def _set_aside(
        self, batch: Batch, reasons: NDArray[np.uint8], quality: Quality
    ) -> pl.DataFrame:
        rows = np.flatnonzero(reasons < len(REASONS))
        quality.count(reasons[rows])
        absent = nulls(len(rows))
        cells = [
            batch.cells[role].gather(rows).cast(pl.String) if role in batch.cells else absent
            for role in QUOTED_ROLES
        ]
        return pl.DataFrame(
            [
                TextColumn.constant(self.file, len(rows)).decoded("file"),
                pl.Series("row", batch.rows[rows]),
                texts("reason", REASONS).gather(reasons[rows]),
                *(column.alias(role) for role, column in zip(QUOTED_ROLES, cells, strict=True)),
            ]
        )

    def tables(self) -> list[Rows]:
        """Give the rows as one table, or as none if there are none."""
        if not sum(self.lengths):
            return []
        text = {"file": TextColumn.constant(self.file, sum(self.lengths))} if self.file else {}
        for role, column in self.text.items():
            if column.kept:
                parts = [
                    column.kept.pop(at, np.zeros(length, np.uint32))
                    for at, length in enumerate(self.lengths)
                ]
                text[role] = TextColumn.of(texts("", column.names)).at(np.concatenate(parts))
        numbers = {name: np.concatenate(self.numbers.pop(name)) for name in list(self.numbers)}
        if "date" in numbers and np.isnat(numbers["date"]).all():
            del numbers["date"]
        return [Rows(text, numbers, stack(self.declarations) if self.declarations else None)]


def read_rows(
    source: Source,
    quality: Quality,
    *,
    most_rows: float = np.inf,
    ledger: Sign | None = None,
    dated: bool = False,
) -> Iterator[tuple[Rows, bool]]:
    """Yield the usable rows in tables of about `most_rows`, each with whether it is the last.

    The account is kept in `quality`. A `ledger` is a single column: it needs no trader, and keeps
    the values of that sign.
    """
    options = source.options
    dated = dated or options.selects_dates
    required = [name for name, role in ROLES.items() if role.need == "required"]
    needed = (["value"] if ledger else required) + ["date"] * dated
    set_aside, yielded = [quality.set_aside], 0
    gathered: list[Rows] = []
    for sheet in source.sheets(needed):
        assembly = _Assembly(sheet.name, options, ledger or "positive")
        for parsed in parse(sheet, options, dated):
            if quality.rows_used - yielded >= most_rows:
                gathered, yielded = [Rows.concat(gathered + assembly.tables())], quality.rows_used
                yield gathered.pop(), False
                assembly = _Assembly(sheet.name, options, ledger or "positive")
            if (unusable := assembly.add(parsed, quality)) is not None:
                set_aside.append(unusable)
            runtime.report("Reading rows", quality.rows_read)
        gathered += assembly.tables()
        quality.record(sheet.name, sheet.columns, sheet.notes)
    quality.set_aside = stack_frames(set_aside)
    if not quality.rows_used:
        where = ", ".join(quality.files[:3]) or "the table"
        raise DataError(
            f"{where}: no usable rows: {quality.account()}"
            if quality.rows_read
            else f"{where} has no rows"
        )
    if gathered:
        yield Rows.concat(gathered), True
