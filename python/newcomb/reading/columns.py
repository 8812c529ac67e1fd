"""Giving each role its column, as an analyst would, and saying why."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from newcomb.base.errors import ColumnError
from newcomb.data.roles import CODED_ROLES, PERIODS, ROLES
from newcomb.reading import amounts, candidates, parties
from newcomb.reading.candidates import HEADINGS, Merits, party_of
from newcomb.reading.options import MarketOptions
from newcomb.reading.profile import Column
from newcomb.reading.table import Table
from newcomb.reading.vocabulary import fold, vocabulary

_SHOWN_CANDIDATES = 6


@dataclass
class Choice:
    """The column of each role in one table.

    Beside the roles, `taken` may hold columns that serve to read another: the "weight_unit", the
    "duty_base" in the duty's own currency, and the "label" that names a total row.
    """

    columns: list[Column]
    taken: dict[str, Column] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why a column was preferred to the next best, where there was one."""
    ties: dict[str, list[Column]] = field(default_factory=dict)
    exports: bool = False

    @property
    def names(self) -> dict[str, str]:
        return {role: self.label(self.taken[role]) for role in ROLES if role in self.taken}

    def label(self, column: Column) -> str:
        return column.name or f"#{column.at + 1}"

    def option(self, column: Column) -> str:
        """Give what names this column, and no other, in an option."""
        is_unique = self._namesakes[column.name] == 1
        return column.name if column.name and is_unique else f"#{column.at + 1}"

    @cached_property
    def _namesakes(self) -> Counter[str]:
        return Counter(own.name for own in self.columns)

    def lacking(self, needed: Sequence[str]) -> list[str]:
        found = {*self.taken, *self.ties, *(["value"] if self.is_priced_by_unit else [])}
        return [role for role in needed if role not in found]

    @property
    def is_priced_by_unit(self) -> bool:
        has_measure = "quantity" in self.taken or "quantity" in self.ties or "weight" in self.ties
        return "value" not in self.taken and "unit_price" in self.taken and has_measure

    def question(self, needed: Sequence[str], place: str) -> ColumnError | None:
        """Ask once about every role that is open and matters."""
        ties = {
            role: rivals
            for role, rivals in self.ties.items()
            if role in (*needed, "currency") or "trader" in needed
        }
        lacking, lines = self.lacking(needed), []
        for role, rivals in ties.items():
            lines.append(f"the {role} could be:")
            lines += [
                f"  {self.option(own)!r}: {', '.join(own.examples())}"
                for own in rivals[:_SHOWN_CANDIDATES]
            ]
            if len(rivals) == 1:
                lines.append(
                    "  It may be a total, or a price for one unit: then give --unit-price."
                )
        if lacking:
            lines.append(
                f"no {' and no '.join(lacking)} column was found. {_listing(self.columns)}"
            )
        if not lines:
            return None
        answers = {role: self.option(rivals[0]) for role, rivals in ties.items()}
        answers |= dict.fromkeys(lacking, "COLUMN")
        flags = " ".join(f"--{role} {shlex.quote(name)}" for role, name in answers.items())
        keywords = ", ".join(f"{role}={name!r}" for role, name in answers.items())
        gap = "\n" if ties else ". "
        error = ColumnError(
            f"{place}{': ' * bool(place)}{chr(10).join(lines)}{gap}Choose with {flags} (Python: "
            f"{keywords})"
        )
        error.flags = flags if ties else ""
        return error


class _Chooser:
    def __init__(self, table: Table, options: MarketOptions) -> None:
        named = zip(table.headings, table.sample, strict=True)
        self.choice = Choice(
            [Column(at, name.strip(), cells) for at, (name, cells) in enumerate(named)]
        )
        self.taken, self.options = self.choice.taken, options

    def take_given(self) -> None:
        columns = self.choice.columns
        for role in ROLES:
            name = getattr(self.options, role)
            is_period = (
                role == "by" and name in PERIODS and all(fold(own.name) != name for own in columns)
            )
            if name and not is_period and not (role == "by" and self._role_meant_by(name)):
                self.taken[role] = _named(columns, role, name)
                self.choice.reasons[role] = "as you named it"
        # A lone weight is the quantity too, and any column may make the strata.
        claimed = [own for role, own in self.taken.items() if role not in ("by", "weight")]
        if len(set(claimed)) < len(claimed):
            raise ColumnError(
                f"the column {max(claimed, key=claimed.count).name!r} is given two roles"
            )

    def _role_meant_by(self, name: str) -> str | None:
        """Let "vendor" or a role's name stand for its column, unless a column has that name."""
        if any(fold(own.name) == fold(name) for own in self.choice.columns):
            return None
        return "trader" if fold(name) == "vendor" else name if name in CODED_ROLES else None

    def strata(self) -> None:
        if (name := self.options.by) and (role := self._role_meant_by(name)):
            found = self.taken.get("supplier") if fold(name) == "vendor" else None
            found = found or self.taken.get(role)
            self.taken["by"] = found or _named(self.choice.columns, "by", name)

    def is_open(self, role: str) -> bool:
        return getattr(self.options, role) is None

    def free(self, role: str | None = None) -> list[Column]:
        used = {own for name, own in self.taken.items() if name != "by"}
        used |= {own for rivals in self.choice.ties.values() for own in rivals}
        return [
            own
            for own in self.choice.columns
            if own not in used and (role is None or HEADINGS[role](own.heading))
        ]

    def decide(self, role: str, rivals: Mapping[Column, Merits | None], asks: bool = True) -> None:
        """Take the column with the best merits, unless another is as good and holds other cells."""
        merits = {column: own for column, own in rivals.items() if own is not None}
        if not merits or not self.is_open(role):
            return
        best, *others = sorted(merits, key=lambda own: tuple(merits[own].values()), reverse=True)
        equals = [own for own in others if merits[own] == merits[best]]
        tied = [own for own in equals if not best.stands_for(own)]
        if tied and asks and ROLES[role].need != "carried":
            self.choice.ties[role] = [best, *tied]
            return
        self.taken[role] = best
        if runner := next((own for own in others if own not in equals), None):
            why = next(name for name, own in merits[best].items() if own != merits[runner][name])
            self.choice.reasons[role] = f"rather than {self.choice.label(runner)}, since {why}"

    def usual(self, role: str) -> None:
        rivals = self.free(role)
        if role == "date":
            rivals += [
                own for own in self.free() if own.sample.dtype.is_temporal() and own not in rivals
            ]
        self.decide(
            role, {own: candidates.merits(role, own, self.choice.exports) for own in rivals}
        )

    def traders(self) -> None:
        given = self.taken.get("trader")
        side = given and party_of(given.heading)
        lean = {"importer": -1, "exporter": 1}.get(side or "") or parties.lean_to_exports(
            self.choice.columns
        )
        self.choice.exports = lean > 0
        rivals = parties.own_party(self.free("trader"), lean)
        if len({party_of(own.heading) for own in rivals} & {"importer", "exporter"}) == 2:
            if self.is_open("trader"):
                self.choice.ties["trader"] = rivals
            return
        # Any of one party's names will do, and any of its numbers.
        self.decide(
            "trader", {own: parties.trader_merits(own, rivals) for own in rivals}, asks=False
        )
        if not (trader := self.taken.get("trader")):
            return
        side = party_of(trader.heading)
        if (
            not given
            and any(party_of(own.heading) in ("importer", "buyer") for own in self.free())
            and lean > 0
        ):
            self.choice.reasons["trader"] = ", ".join(
                filter(None, [self.choice.reasons.get("trader"), "as the file is one of exports"])
            )
        own_side = [
            own
            for own in rivals
            if side in (None, "company") or party_of(own.heading) in (side, "company")
        ]
        names = [own for own in self.free() if own in own_side or own.heading.meanings == {"name"}]
        names = [
            own
            for own in names
            if fold(own.name) == "name" or (own in own_side and parties.is_id(trader))
        ]
        self.decide(
            "name", {own: parties.name_merits(own) for own in names if not own.has("id taxpayer")}
        )
        abroad = ("buyer", "importer") if lean > 0 else ("seller", "exporter")
        partners = [
            own
            for own in self.free()
            if fold(own.name) == "supplier"
            or (party_of(own.heading) in abroad and party_of(own.heading) != side)
        ]
        self.decide("supplier", {own: parties.name_merits(own) for own in partners})

    def measures(self) -> None:
        taken = self.taken
        self.usual("weight")
        self.usual("quantity")
        weight, quantity = taken.get("weight"), taken.get("quantity")
        if (
            weight
            and quantity
            and self.is_open("weight")
            and quantity.amounts
            and not weight.amounts
        ):
            weight = None
            del taken["weight"]
        if weight and self.is_open("quantity") and "quantity" not in self.choice.ties:
            if not quantity or not quantity.amounts:
                taken["quantity"] = weight
                self.choice.reasons.pop("quantity", None)
        elif quantity and candidates.is_weight(quantity.heading) and self.is_open("weight"):
            taken["weight"] = quantity
        self.usual("unit")
        units = [own for own in self.free() if own.heading.meanings == {"weight", "unit"}]
        if "weight" in taken and taken["weight"] is taken.get("quantity") and self.is_open("unit"):
            # The unit beside a mass is that of some count, unless it is one of mass itself.
            self.choice.ties.pop("unit", None)
            units += [taken.pop("unit")] if "unit" in taken else []
        masses = [
            own
            for own in units
            if own.filled and all(fold(cell) in vocabulary().masses for cell in own.filled)
        ]
        if masses and "weight" in taken and taken["weight"].heading.kilograms is None:
            taken["weight_unit"] = masses[0]

    def value(self) -> None:
        taken, values = self.taken, self.free("value")
        if "unit_price" in taken or not self.is_open("value"):
            return
        measures = [taken[role] for role in ("quantity", "weight") if role in taken]
        # Thousands of candidates are a tie however they compare.
        few = values[:30]
        prices = [own for own in few if amounts.is_price_of_another(own, few, measures)]
        most = max((own.amounts for own in values), default=0)
        self.decide(
            "value",
            {
                own: {
                    "it has amounts in it": 2 * own.amounts > most,
                    "it is the total, and not the price of one unit": own not in prices,
                    "it is the item's own, and not the whole declaration's": not (
                        own in few
                        and amounts.is_declaration_total(own, few, taken.get("declaration"))
                    ),
                }
                | candidates.value_merits(own, self.choice.exports)
                for own in values
            },
        )
        value = taken.get("value")
        if (
            value
            and measures
            and value.heading.meanings <= {"price", "invoice", "net"}
            and value.has("price")
        ):
            is_total = amounts.grows_with(value, measures[0], taken.get("product"))
            if is_total is False:
                taken["unit_price"] = taken.pop("value")
                self.choice.reasons["unit_price"] = "since it does not grow with the quantity"
            elif is_total is None and (measures[0].numbers > 1).any():
                self.choice.ties["value"] = [taken.pop("value")]
        elif measures and "value" not in self.choice.ties and not (value and value.amounts):
            self.usual("unit_price")
            if value and "unit_price" in taken:
                del taken["value" if taken["unit_price"].amounts else "unit_price"]

    def currency(self) -> None:
        """Take a currency column only if it is the value's, and not that of an invoice."""
        value = self.taken.get("value") or self.taken.get("unit_price")
        if value and value.heading.currency:
            return
        self.usual("currency")
        currency = self.taken.get("currency")
        if not (value and currency and self.is_open("currency")) or value.has("invoice foreign"):
            return
        is_converted = any(
            (own.has("invoice foreign") and candidates.is_value(own.heading))
            or (own.has("rate") and not own.has("duty tax"))
            for own in self.free()
        )
        is_official = value.has("customs statistical cif fob local")
        if (is_official and (is_converted or currency.has("invoice foreign"))) or value.has(
            "local"
        ):
            del self.taken["currency"]

    def duty(self) -> None:
        self.usual("duty")
        duty, value = self.taken.get("duty"), self.taken.get("value")
        if not (duty and value) or duty.heading.currency == value.heading.currency:
            return
        bases = [
            own
            for own in self.free("value")
            if own.heading.currency == duty.heading.currency
            and own.amounts
            and candidates.value_kind(own) > 2
        ]
        if bases:
            self.taken["duty_base"] = max(
                bases,
                key=lambda own: tuple(candidates.value_merits(own, self.choice.exports).values()),
            )
        elif duty.heading.currency and value.heading.currency and self.is_open("duty"):
            del self.taken["duty"]


def choose(table: Table, options: MarketOptions, is_ledger: bool = False) -> Choice:
    """Find the columns that the options do not name."""
    chooser = _Chooser(table, options)
    try:
        chooser.take_given()
    except ColumnError as error:
        raise ColumnError(f"{table.name}: {error}" if table.name else str(error)) from None
    chooser.traders()
    for role in ("product", "description", "declaration"):
        chooser.usual(role)
    chooser.measures()
    with np.errstate(all="ignore"):
        chooser.value()
    chooser.currency()
    chooser.duty()
    for role in ("date", "origin", "condition", "broker", "office"):
        chooser.usual(role)
    chooser.strata()
    choice = chooser.choice
    # A ledger needs no trader, so its total row may be named in the first column.
    if choice.columns and is_ledger and choice.columns[0] not in choice.taken.values():
        choice.taken["label"] = choice.columns[0]
    choice.reasons = {role: why for role, why in choice.reasons.items() if role in choice.taken}
    return choice


def _named(columns: Sequence[Column], role: str, name: str) -> Column:
    if re.fullmatch(r"#[1-9]\d{0,5}", name) and int(name[1:]) <= len(columns):
        return columns[int(name[1:]) - 1]
    exact = [own for own in columns if own.name == name.strip()]
    found = exact or [own for own in columns if fold(name) and fold(own.name) == fold(name)]
    if not found:
        raise ColumnError(f"there is no column {name!r} for the {role}. {_listing(columns)}")
    first, *others = [own for own in found if own.filled] or found
    if rivals := [own for own in others if own.cells != first.cells]:
        places = " or ".join(f"'#{own.at + 1}'" for own in [first, *rivals][:_SHOWN_CANDIDATES])
        raise ColumnError(f"several columns are called {name!r}: choose with --{role} {places}")
    return first


def _listing(columns: Sequence[Column]) -> str:
    if not any(own.name for own in columns):
        cells = [f"#{own.at + 1} ({', '.join(own.examples(2))})" for own in columns[:30]]
        return f"There is no header. The columns are: {', '.join(cells) or 'none'}"
    names = [repr(own.name[:40]) for own in columns if own.name]
    return f"The columns are: {', '.join(names[:80])}{', ...' * (len(names) > 80)}"
