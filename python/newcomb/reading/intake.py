"""The row rules: which rows are usable, and why the others are not."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base import limits, runtime
from newcomb.base.arrays import Array, Codes, Growing, Mask, nulls, stack, stack_frames, texts
from newcomb.base.errors import DataError, LimitError
from newcomb.data.quality import QUOTED_ROLES, REASONS, Quality
from newcomb.data.roles import CODED_ROLES, FREE_TEXT, PERIODS, ROLES
from newcomb.data.rows import Rows
from newcomb.data.text import TextColumn
from newcomb.laws.digits import Sign
from newcomb.reading.cells import RUINED, pattern, rewritten, tidied, totals
from newcomb.reading.identity import Identity
from newcomb.reading.options import MarketOptions
from newcomb.reading.sections import Batch, Section, sections
from newcomb.reading.source import Source
from newcomb.reading.table import Table, as_text, as_written, is_text, stripped
from newcomb.reading.vocabulary import fold, vocabulary


class _RoleCodes:
    """One role's codes, batch after batch. Rules run once per distinct text, not once per row."""

    def __init__(self, role: str) -> None:
        self.role, self.labels = role, _core.Labels()
        # Empty text is code 0, for batches that lack the role.
        self.names = texts("", [""])
        self.labels.encode(self.names)
        self._marks: dict[str, Mask] = {}

    def encode(self, cells: pl.Series) -> Codes:
        codes = self.labels.encode(as_text(cells))
        if len(new := texts("", self.labels.texts(len(self.names)))):
            if _core.text_lengths(new).max() > limits.FIELD_CHARACTERS:
                raise LimitError(
                    f"a {self.role} is longer than the limit of {limits.FIELD_CHARACTERS:,} "
                    "characters"
                )
            self.names.append(tidied(self.role, new, is_first=len(self.names) == 1))
        return codes

    def marked(self, codes: Codes, rule: str, test: Callable[[pl.Series], Mask]) -> Mask:
        """Mark the rows whose names pass a test, asking it only about names that are new to it."""
        marks = self._marks.get(rule, np.zeros(0, np.bool_))
        if len(marks) < len(self.names):
            marks = self._marks[rule] = np.append(marks, test(self.names[len(marks) :]))
        if marks[1:].any():
            return marks.take(codes)
        return codes == 0 if marks[0] else np.zeros(len(codes), np.bool_)

    def empty(self, codes: Codes) -> Mask:
        return self.marked(codes, "empty", lambda names: _core.text_lengths(names) == 0)

    def totals(self, codes: Codes) -> Mask:
        return self.marked(codes, "total", lambda names: totals(names, self.names))


class _Assembly:
    """The usable rows of some batches of one table."""

    def __init__(self, file: str, options: MarketOptions, ledger: Sign | None) -> None:
        self.file, self.options, self.ledger = file, options, ledger
        self.text = {role: _RoleCodes(role) for role in CODED_ROLES}
        self.kept: dict[str, Growing] = {}
        """The numbers and the codes of the usable rows."""
        self.free: dict[str, list[pl.Series]] = {}
        self.length = 0

    def _codes(self, batch: Batch) -> dict[str, Codes]:
        cells, traders = batch.cells, self.text["trader"]
        codes = {role: own.encode(cells[role]) for role, own in self.text.items() if role in cells}
        if "trader" not in codes:
            return codes
        if "name" in codes and len(unnumbered := np.flatnonzero(traders.empty(codes["trader"]))):
            codes["trader"][unnumbered] = traders.encode(cells["name"].gather(unnumbered))
        ruined = traders.marked(codes["trader"], "ruined", pattern(RUINED).found_in)
        if not self.ledger and ruined.any():
            at = int(ruined.argmax())
            raise DataError(
                f"{self.file}{', ' * bool(self.file)}row {batch.rows[at]}: a spreadsheet has "
                "destroyed the "
                f"trader's id, which reads {traders.names[int(codes['trader'][at])]!r}, and "
                "different "
                "traders would be taken for one. Export the file again with the ids as text, or "
                "name another column with --trader"
            )
        return codes

    def add(self, batch: Batch, quality: Quality) -> pl.DataFrame | None:
        """Keep the usable rows, and return the others."""
        codes = self._codes(batch)
        faults = {reason: rows for reason, rows in self._faults(batch, codes).items() if rows.any()}
        reasons = np.full(len(batch.rows), len(REASONS), np.uint8)
        for reason in sorted(faults, key=REASONS.index, reverse=True):
            reasons[faults[reason]] = REASONS.index(reason)
        kept = np.flatnonzero(reasons == len(REASONS)) if faults else slice(None)

        numbers: dict[str, Array | None] = {
            "quantity": np.full(len(reasons), np.nan) if "quantity" not in batch.amounts else None,
            **{role: _usable(role, own) for role, own in batch.amounts.items()},
            "row": batch.rows,
            "date": batch.dates,
        }
        self._keep(
            {name: own[kept] for name, own in {**numbers, **codes}.items() if own is not None}
        )
        for role in filter(batch.cells.__contains__, FREE_TEXT):
            cells = stripped(as_text(batch.cells[role])[kept])
            self.free.setdefault(role, []).append(rewritten(cells, r"^[\d.]+e0$", as_written))
        quality.rows_used += len(batch.rows[kept])
        return self._set_aside(batch, reasons, quality) if faults else None

    def _keep(self, columns: dict[str, Array]) -> None:
        """Add some rows. Only a role with codes can be in some batches and not in others."""
        size = len(columns["row"])
        for role in self.kept.keys() - columns:
            self.kept[role].add(np.zeros(size, np.uint32))
        for name, own in columns.items():
            if name in self.kept:
                self.kept[name].add(own)
            else:
                self.kept[name] = Growing(np.pad(own, (self.length, 0)) if self.length else own)
        self.length += size

    def _faults(self, batch: Batch, codes: dict[str, Codes]) -> dict[str, Mask]:
        options, value, sign = self.options, batch.amounts["value"], self.ledger or "positive"
        faults = {
            **batch.faults,
            "total row": self._totals(batch, codes),
            "no trader": None if self.ledger else self.text["trader"].empty(codes["trader"]),
        }
        if sign == "negative" or not 0 < value.min(initial=1) <= value.max(initial=1) < np.inf:
            faults |= {
                "no value": np.isnan(value),
                "infinite value": np.isinf(value),
                "zero value": value == 0,
                "negative value": value < 0 if sign == "positive" else None,
                "positive value": value > 0 if sign == "negative" else None,
            }
        if options.selects_dates and batch.dates is not None:
            early = batch.dates < np.datetime64(options.date_from or "NaT", "D")
            late = batch.dates > np.datetime64(options.date_to or "NaT", "D")
            faults |= {"no date": np.isnat(batch.dates), "outside the dates": early | late}
        if options.only_currency and "currency" in codes:
            wanted = vocabulary().currency(options.only_currency.strip())
            faults["other currency"] = self.text["currency"].marked(
                codes["currency"],
                "other",
                lambda names: np.array([name != wanted for name in names]),
            )
        if "fewer fields than the header" in batch.faults:
            # A note under the table is short too, and its lack of a value says more.
            faults["fewer fields than the header"] = batch.faults[
                "fewer fields than the header"
            ] & ~np.isnan(value)
        return {reason: rows for reason, rows in faults.items() if rows is not None}

    def _totals(self, batch: Batch, codes: dict[str, Codes]) -> Mask:
        """Find rows that are called a total, in the place of their trader, product or date."""
        cells, found = batch.cells, np.zeros(len(batch.rows), np.bool_)
        trader, product = self.text["trader"], self.text["product"]
        if "trader" in codes and "product" not in codes:
            found = trader.totals(codes["trader"])
        elif (
            "trader" in codes and (found := trader.marked(codes["trader"], "totals", totals)).any()
        ):
            # TOTAL is also an importer, so with a product it stays one.
            found &= product.marked(codes["product"], "all", pattern("(?i)^(all)?$").found_in)
        if "label" in cells and is_text(cells["label"]):
            found |= totals(as_text(cells["label"]), texts("", [""]))
        if "product" in codes:
            found |= product.totals(codes["product"])
        if "trader" in codes and "declaration" in cells and is_text(cells["declaration"]):
            nobody = np.flatnonzero(trader.empty(codes["trader"]))
            found[nobody] |= totals(as_text(cells["declaration"].gather(nobody)))
        if batch.dates is not None and cells["date"].dtype == pl.String:
            undated = np.flatnonzero(np.isnat(batch.dates))
            found[undated] |= totals(cells["date"].gather(undated))
        return found

    def _set_aside(
        self, batch: Batch, reasons: NDArray[np.uint8], quality: Quality
    ) -> pl.DataFrame:
        rows = np.flatnonzero(reasons < len(REASONS))
        quality.count(reasons[rows])
        absent = nulls(len(rows))
        cells = [
            rewritten(as_text(batch.cells[role].gather(rows)), "e0$", as_written)
            if role in batch.cells
            else absent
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
        if not self.length:
            return []
        text = {"file": TextColumn.constant(self.file, self.length)} if self.file else {}
        for role, column in self.text.items():
            if role in self.kept:
                text[role] = TextColumn.of(column.names).at(self.kept.pop(role).finished())
        numbers = {name: self.kept.pop(name).finished() for name in list(self.kept)}
        if "date" in numbers and np.isnat(numbers["date"]).all():
            del numbers["date"]
        return [Rows(text, numbers, {role: stack(own) for role, own in self.free.items()})]


def _usable(role: str, amounts: Array) -> Array:
    """Blank the quantities that are not positive, and the duties that are negative."""
    least = 0 if role == "duty" else np.finfo(np.float64).tiny
    if role == "value" or (amounts.min(initial=1) >= least and amounts.max(initial=1) < np.inf):
        return amounts
    return np.where((amounts >= least) & (amounts < np.inf), amounts, np.nan)


def needed_roles(options: MarketOptions, ledger: bool = False, dated: bool = False) -> list[str]:
    """List the roles without which a job cannot run."""
    required = [name for name, role in ROLES.items() if role.need == "required"]
    return (["value"] if ledger else required) + ["date"] * (dated or options.selects_dates)


def record(section: Section, quality: Quality) -> None:
    """Note what was decided about a section that has been read to its end."""
    table, choice = section.table, section.choice
    why = [
        f"The {role.replace('_', ' ')} is {choice.names[role]}, {choice.reasons[role]}."
        for role in ("trader", "product", "value", "unit_price")
        if role in choice.reasons and getattr(section.options, role) is None
    ]
    if choice.is_priced_by_unit:
        why.append(f"The value is {choice.names['unit_price']} times the quantity.")
    quality.titles += table.titles
    if later := section.following:
        quality.later_headers.append((table.name, later.header_row, later.headings))
        why.append(
            f"In {table.name or 'the table'}, another header in row {later.header_row:,} starts "
            "other columns."
        )
    if section.encoding != "ASCII":
        why.append(f"The text is in {section.encoding}.")
    quality.record(table.name, choice.names, table.notes + why + section.notes())


def sections_of(table: Table, options: MarketOptions, needed: Sequence[str]) -> Iterator[Section]:
    """Yield the sections of a table, which need dates too if the strata are periods."""
    is_dated = options.by in PERIODS and options.by not in map(fold, table.headings)
    return sections(table, options, [*needed, *["date"] * is_dated])


def recorded_sections(
    tables: Iterable[Table], options: MarketOptions, needed: Sequence[str], quality: Quality
) -> Iterator[Section]:
    """Yield the sections of every table, and note each in `quality` once it has been read."""
    for table in tables:
        for section in sections_of(table, options, needed):
            yield section
            record(section, quality)


def usable_rows(
    each: Iterable[Section], quality: Quality, most_rows: float, ledger: Sign | None = None
) -> Iterator[tuple[Rows, bool]]:
    """Yield the usable rows in tables of about `most_rows`, each with whether it is the last."""
    set_aside, yielded = [quality.set_aside], 0
    gathered: list[Rows] = []
    for section in each:
        assembly = _Assembly(section.table.name, section.options, ledger)
        for batch in section.batches():
            # Once the rows come in several tables, joining large sections would only cost a copy.
            is_joining = yielded and gathered
            if quality.rows_used - yielded >= most_rows / (8 if is_joining else 1):
                gathered, yielded = [Rows.concat(gathered + assembly.tables())], quality.rows_used
                yield gathered.pop(), False
                assembly = _Assembly(section.table.name, section.options, ledger)
            if (unusable := assembly.add(batch, quality)) is not None:
                set_aside.append(unusable)
            runtime.report("Reading rows", quality.rows_read)
        gathered += assembly.tables()
    quality.set_aside = stack_frames(set_aside)
    if gathered:
        gathered = [Rows.concat(gathered)]
        yield gathered.pop(), True


def require_rows(quality: Quality) -> None:
    """Refuse data of which nothing could be used."""
    if not quality.rows_used:
        where = ", ".join(quality.files[:3]) or "the table"
        raise DataError(
            f"{where}: no usable rows: {quality.account()}"
            if quality.rows_read
            else f"{where} has no rows"
        )


def read_rows(
    source: Source,
    quality: Quality,
    *,
    most_rows: float = np.inf,
    ledger: Sign | None = None,
    dated: bool = False,
    may_be_empty: bool = False,
) -> Iterator[tuple[Rows, bool]]:
    """Yield a source's `usable_rows`, whose spellings are still to be settled by an `Identity`.

    The account is kept in `quality`. A `ledger` is a single column: it needs no trader, and keeps
    the values of that sign.
    """
    needed = needed_roles(source.options, bool(ledger), dated)
    yield from usable_rows(
        recorded_sections(source.tables(), source.options, needed, quality),
        quality,
        most_rows,
        ledger,
    )
    if not may_be_empty:
        require_rows(quality)


def read_whole(
    source: Source, ledger: Sign | None = None, dated: bool = False
) -> tuple[Rows, Quality]:
    """Read all the rows into memory."""
    quality = Quality()
    ((rows, _),) = read_rows(source, quality, ledger=ledger, dated=dated)
    return Identity(source.options.product_digits, quality).of_rows(rows), quality
