"""A table's rows in batches, with a column for each role, until another header starts."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base import limits, runtime
from newcomb.base.arrays import Floats, Mask, constant, texts
from newcomb.base.errors import FileError, LimitError
from newcomb.base.files import naming_file
from newcomb.data.roles import AMOUNTS, PERIODS, ROLES
from newcomb.data.text import TextColumn
from newcomb.reading.candidates import roles_named
from newcomb.reading.cells import pattern
from newcomb.reading.columns import Choice, choose
from newcomb.reading.dates import Dates
from newcomb.reading.header import is_figure
from newcomb.reading.numbers import Amounts, Numbers
from newcomb.reading.options import MarketOptions
from newcomb.reading.table import Block, Table, as_text, is_text, shown
from newcomb.reading.vocabulary import fold, vocabulary

_FIGURES = "value amount price cif fob charge duty tax rate share weight quantity"
_LONG = "more fields than the header"


@dataclass(frozen=True)
class Batch:
    """Some rows of one table, with their amounts and dates read."""

    cells: dict[str, pl.Series]
    """Each role's cells, as they were written."""
    rows: NDArray[np.uint32]
    amounts: dict[str, Floats]
    """In whole units of the currency, and with masses in kilograms."""
    dates: NDArray[np.datetime64] | None
    faults: dict[str, Mask]


class Section:
    """The rows under one header."""

    def __init__(
        self, table: Table, choice: Choice, options: MarketOptions, needs_dates: bool
    ) -> None:
        self.table, self.choice, self.options = table, choice, options
        self.following: Table | None = None
        """The table under the next header that differs, once the batches have come to it."""
        self.read_from = table
        """The table itself or, where others read the rest, a share of it."""
        taken = self.taken = dict(choice.taken)
        if taken.get("weight") is taken.get("quantity"):
            taken.pop("weight", None)
        amounts = {role: own.at for role, own in taken.items() if role in (*AMOUNTS, "duty_base")}
        witnesses = [
            own.sample for own in choice.columns if own.has(_FIGURES) and own not in taken.values()
        ]
        self.money = "value" if "value" in taken else "unit_price"
        self.numbers = Numbers(table, amounts, options.decimal_mark, witnesses)
        self.dates = (
            Dates(table, taken["date"].at, options.date_format, needs_dates)
            if "date" in taken
            else None
        )

    def batches(self) -> Iterator[Batch]:
        wanted = sorted({own.at for own in self.taken.values()})
        rows = long = 0
        with closing(read_ahead(self.read_from, wanted)) as blocks:
            for block in blocks:
                self.numbers.settle(block)
                money = self.numbers.read(self.money, block)
                repeated, end = self._headers(block, money)
                if end is not None:
                    block, repeated = block.cut(0, end + 1), repeated[: end + 1]
                    money = self.numbers.read(self.money, block)
                faults = block.faults | ({"repeated header": repeated} if repeated.any() else {})
                if _LONG in faults and (overlong := faults[_LONG] & ~repeated).any():
                    long, example = long + int(overlong.sum()), block.rows[overlong.argmax()]
                rows += len(block.rows)
                yield self._batch(block, money, faults)
                if end is not None:
                    break
        if long > max(2, 0.05 * rows):
            raise FileError(
                f"{self.table.name}: {long:,} rows have {_LONG}'s {len(self.table.headings)}, "
                "such as "
                f"row {example}. Check --separator and --header-row"
            )

    def notes(self) -> list[str]:
        """Tell of the cells that could not be read, or refuse a column that has too many."""
        return self.numbers.notes() + (self.dates.notes() if self.dates else [])

    @property
    def encoding(self) -> str:
        return self.read_from.layout.get("encoding", "ASCII")

    def absorb(self, later: "Section") -> bool:
        """Add what a later share of the table showed, and say whether both were read alike."""
        if self.encoding == "ASCII":
            self.read_from = later.read_from
        return (
            later.encoding in ("ASCII", self.encoding)
            and self.numbers.absorb(later.numbers)
            and not (self.dates and later.dates and not self.dates.absorb(later.dates))
        )

    def _headers(self, block: Block, money: Amounts) -> tuple[Mask, int | None]:
        """Mark the rows that are headers, up to the first that differs from this one."""
        repeated = np.zeros(len(block.rows), np.bool_)
        doubts = [own for own in (money.unreadable, *block.faults.values()) if own is not None]
        suspects = (
            np.flatnonzero(np.any(doubts, axis=0) & np.isnan(money.numbers)) if doubts else None
        )
        if suspects is None or not len(suspects):
            return repeated, None
        own = [fold(name) for name in self.table.headings]
        columns = block.whole(block.rows[suspects])
        # A header has words in two cells at least, or in the only one.
        worded = sum(pattern(r"\pL").found_in(as_text(one)) for one in columns if is_text(one))
        places = np.flatnonzero(np.asarray(worded) >= min(2, len(own)))
        for at, cells in zip(
            suspects[places],
            zip(*(shown(one.gather(places)) for one in columns), strict=True),
            strict=True,
        ):
            names = [cell or "" for cell in cells]
            filled = [name for name in names if name.strip()]
            if any(map(is_figure, set(filled) - set(self.table.headings))):
                continue
            folded = list(map(fold, names))
            if folded[: len(own)] == own and not any(folded[len(own) :]):
                repeated[at] = True
            elif 2 * sum(fold(name) in own for name in filled) > len(filled) > 1 or (
                len(roles := roles_named(names, self.options)) > 1 and "value" in roles
            ):
                repeated[at] = True
                last = max(place for place, name in enumerate(names) if name.strip())
                self.following = self.table.under(int(block.rows[at]), names[: last + 1])
                return repeated, int(at)
        return repeated, None

    def _batch(self, block: Block, money: Amounts, faults: dict[str, Mask]) -> Batch:
        cells = {
            role: block.columns[own.at]
            if role in AMOUNTS
            else block.merged.get(own.at, block.columns[own.at])
            for role, own in self.taken.items()
        }
        excused = np.any(list(faults.values()), axis=0) if faults else None
        amounts = {}
        for role in self.numbers.columns:
            read = money if role == self.money else self.numbers.read(role, block)
            self.numbers.count(role, block, read, excused)
            amounts[role] = self._in_whole_units(role, read, cells)
        if money.unreadable is not None:
            faults["unreadable value"] = money.unreadable
        if self.money == "unit_price":
            amounts["value"] = self._value_of_units(amounts, block)
            cells["value"] = cells["unit_price"]
        if "duty_base" in amounts:
            with np.errstate(all="ignore"):
                amounts["duty"] = amounts["duty"] * amounts["value"] / amounts["duty_base"]
        stated = None if self.options.currency == "" else self.taken[self.money].heading.currency
        if (
            "currency" not in cells
            and (currency := _currency_cells(stated, money.units, len(block.rows))) is not None
        ):
            cells["currency"] = currency
        dates = self.dates.read(block) if self.dates else None
        if dates is not None and self.options.by in PERIODS and "by" not in cells:
            cells["by"] = _periods(dates, str(self.options.by))
        kept = {
            role: own for role, own in amounts.items() if role in ROLES and role != "unit_price"
        }
        return Batch(cells, block.rows, kept, dates, faults)

    def _in_whole_units(self, role: str, read: Amounts, cells: dict[str, pl.Series]) -> Floats:
        column = self.taken[role]
        factor: Floats | float = column.heading.scale
        if role in ("quantity", "weight"):
            is_mass = column is self.choice.taken.get("weight")
            if not is_mass and "unit" not in cells and read.units is not None:
                cells["unit"] = read.units
            units = cells.get("unit") if role == "quantity" else None
            units = cells.get("weight_unit", read.units) if units is None and is_mass else units
            if column.heading.kilograms and is_mass:
                factor *= column.heading.kilograms
            elif units is not None:
                coded = TextColumn.of_repeats(as_text(units))
                factor *= np.array([vocabulary().unit(name)[1] for name in coded.names])[
                    coded.codes
                ]
        if np.all(factor == 1):
            return read.numbers
        with np.errstate(over="ignore"):
            return np.where(factor == 1, read.numbers, _core.without_noise(read.numbers * factor))

    def _value_of_units(self, amounts: dict[str, Floats], block: Block) -> Floats:
        """Multiply by the quantity in the unit that the price is for."""
        price = self.taken["unit_price"].heading
        if price.kilograms or price.has("weight"):
            units = amounts.get("weight", amounts["quantity"]) / (price.kilograms or 1)
        else:
            units = (
                self.numbers.read("quantity", block).numbers * self.taken["quantity"].heading.scale
            )
        with np.errstate(all="ignore"):
            return _core.without_noise(amounts["unit_price"] * units)


def _currency_cells(stated: str | None, written: pl.Series | None, length: int) -> pl.Series | None:
    """Take the header's currency for each cell that names none, or only a sign that many share."""
    if written is None:
        return constant("", stated, length) if stated else None
    coded = TextColumn.of_repeats(written)
    codes = map(vocabulary().currency, coded.names)
    return texts("", [own if len(own) == 3 else stated or own for own in codes]).gather(coded.codes)


def _periods(dates: NDArray[np.datetime64], period: str) -> pl.Series:
    months, places = np.unique(dates.astype("datetime64[M]"), return_inverse=True)
    shapes = {"year": "{0.year}", "quarter": "{0.year}-Q{1}", "month": "{0.year}-{0.month:02}"}
    names = [
        shapes[period].format(own, (own.month + 2) // 3) if own else "" for own in months.tolist()
    ]
    return texts("", names).gather(places)


def read_ahead(table: Table, wanted: Sequence[int]) -> Generator[Block, None, None]:
    """Read each block of a file while the caller works on the one before."""
    blocks = table.blocks(wanted)
    if not table.name:
        yield from blocks
        return
    with naming_file(table.name):
        yield from runtime.ahead(blocks)


def choice_for(table: Table, options: MarketOptions, is_ledger: bool = False) -> Choice:
    """Choose the columns of a table, naming its file in any error."""
    if not table.name:
        return choose(table, options, is_ledger)
    with naming_file(table.name):
        return choose(table, options, is_ledger)


def sections(table: Table, options: MarketOptions, needed: Sequence[str]) -> Iterator[Section]:
    """Yield the parts of a table, each of which must be read to its end before the next."""
    for later in range(limits.HEADERS):
        choice = choice_for(table, options, "trader" not in needed)
        place = table.name + f", under the header in row {table.header_row}" * bool(later)
        if question := choice.question(needed, place.removeprefix(", ")):
            raise question
        yield (section := Section(table, choice, options, "date" in needed))
        if section.following is None:
            return
        # Under another header, a column is found by its name and not by its place.
        numbered = {
            role: own.name
            for role, own in choice.taken.items()
            if str(getattr(options, role, ""))[:1] == "#"
        }
        options = options.model_copy(update={role: name for role, name in numbered.items() if name})
        table = section.following
    raise LimitError(
        f"{table.name}: it has over {limits.HEADERS} different headers, which is the limit"
    )
