"""A market that has been learnt, against which later declarations are priced."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Floats, Ints, Record, TableLike, texts
from newcomb.base.errors import OptionError
from newcomb.base.words import amount
from newcomb.data.quality import Quality
from newcomb.data.rows import Rows
from newcomb.data.text import SEPARATOR, TextColumn, combined
from newcomb.detectors.prices import comparables
from newcomb.detectors.prices.comparables import NO_GOOD, USUAL, VERDICTS, index_of
from newcomb.reading.cells import tariff_code
from newcomb.reading.identity import Identity
from newcomb.reading.intake import read_rows
from newcomb.reading.market import Market
from newcomb.reading.source import Source, as_source
from newcomb.reading.vocabulary import vocabulary

_EPOCH = date(1970, 1, 1).toordinal()


class Score(TypedDict):
    """One declaration against a model. The figures are None where it cannot be priced.

    Args:
        reference_value: What other traders' most similar rows suggest that it is worth.
        value_low: The low end of the range that holds 80% of such values.
        value_high: Its high end.
        n_comparables: The number of other traders behind the reference.
        price_score: How far out the price is. It is negative when the price is low.
        price_verdict: "usual", "low", "high", "probable error of unit or quantity", or "cannot be
            priced" with the cause.
        value_gap: For a low price, how far the value is under `value_low`.
        reason: The verdict in a sentence.
        trader_grade: The grade of the trader's best finding in the market that was learnt.
        trader_findings: The sentences of those findings.
        comparables: The nearest of the other traders' rows.
    """

    reference_value: float | None
    value_low: float | None
    value_high: float | None
    n_comparables: int | None
    price_score: float | None
    price_verdict: str
    value_gap: float | None
    reason: str
    trader_grade: str | None
    trader_findings: str | None
    comparables: list[Record]


class _Route(NamedTuple):
    """Where a declaration's comparables are."""

    is_by_count: bool
    """Whether they are among the rows with their weights left out."""
    good: int
    uses_weight: bool
    unit: str


def _reason(verdict: str, value: float, reference: float, low: float, high: float) -> str:
    if verdict == USUAL:
        return "The value is within reach of other traders' for like goods."
    if math.isnan(reference):
        return f"It {verdict.replace(':', ', since').replace('no quantity', 'it has no quantity')}."
    ratio = value / reference
    share = (
        f"{ratio:.0%} of" if 0.01 <= ratio < 1.5 else f"{ratio:,.{1 if ratio > 1 else 4}f} times"
    )
    doubt = " The unit or the quantity is probably wrong." * (verdict == comparables.ERROR)
    return (
        f"The value is {share} what other traders' like goods suggest, which is {amount(low)} to "
        f"{amount(high)}.{doubt} {comparables.DISCLAIMER}"
    )


@dataclass(frozen=True, eq=False, repr=False)
class ModelRecord:
    """A market's rows, and the findings on its traders."""

    market: Market
    findings: pl.DataFrame
    """As those of a screen, the best first."""

    @cached_property
    def _markets(self) -> tuple[Market, Market]:
        rows = self.market.rows
        if "weight" not in rows.numbers:
            return self.market, self.market
        counted = {name: own for name, own in rows.numbers.items() if name != "weight"}
        return self.market, Market.of_rows(replace(rows, numbers=counted), self.market.decimals)

    @cached_property
    def _goods(self) -> list[dict[str, list[tuple[str, str, int]]]]:
        """For both of those, the unit, currency and code of a product's goods, largest first."""
        tables = []
        for market in self._markets[: 1 + (self._markets[1] is not self.market)]:
            tables.append(table := dict[str, list[tuple[str, str, int]]]())
            names = market.goods.names.to_list()
            for code in np.argsort(-market.good_sizes, kind="stable").tolist():
                product, unit, currency, lack = [*names[code].split(SEPARATOR), "", "", ""][:4]
                if not lack:
                    table.setdefault(product, []).append((unit, currency, code))
        return [tables[0], tables[-1]]

    def _route(self, product: str, unit: str, currency: str, has_weight: bool) -> _Route:
        """Find the good. What either side leaves unstated is taken to be the other's."""
        columns = self.market.quality.columns
        mass = "" if "weight" in columns and "weight" not in self.market.rows.numbers else "KG"

        def find(is_by_count: bool, wanted: str | None) -> tuple[str, int] | None:
            table, digits = self._goods[is_by_count], self.market.options.get("product_digits")
            goods = table.get(product[:digits]) or table.get(f"0{product}"[:digits], [])
            fitting = (
                (own, code)
                for own, money, code in goods
                if wanted in (None, own) and (currency == money or not currency or not money)
            )
            return next(fitting, None)

        counted = find(True, unit or None) or (find(True, "") if mass else None)
        if (has_weight or unit == "KG") and (weighed := find(False, mass)):
            return _Route(False, weighed[1], has_weight, unit or (counted[0] if counted else ""))
        return _Route(True, counted[1] if counted else NO_GOOD, False, unit)

    @cached_property
    def _standing(self) -> dict[int, tuple[str, str]]:
        """The best grade and all the sentences of each trader, by the key of its spelling."""
        own = self.findings.group_by("trader", maintain_order=True).agg(
            pl.col("grade").first(), pl.col("reason").str.join(" ")
        )
        return dict(
            zip(_core.spelling_keys(own["trader"]).tolist(), own.drop("trader").rows(), strict=True)
        )

    def _comparable(self, row: int) -> Record:
        rows = self.market.rows
        return {
            name: rows.text[name].names[int(rows.text[name].codes[row])]
            if name in rows.text
            else _cell(rows, name, row)
            for name in comparables.SHOWN_ROLES
            if name in rows.text or name in rows.numbers or name in rows.free
        }

    def score_one(
        self,
        *,
        value: float,
        product: str,
        trader: str = "",
        quantity: float | None = None,
        weight: float | None = None,
        unit: str = "",
        currency: str = "",
        description: str = "",
        origin: str = "",
        condition: str = "",
        supplier: str = "",
        date: date | str | None = None,
    ) -> Score:
        """Price one declaration, as at clearance.

        Args:
            value: The declared value.
            product: The tariff or product code.
            trader: The trader, whose own rows are left out and whose findings are attached.
            quantity: The counted quantity.
            weight: The net mass in kilograms.
            unit: The quantity's unit.
            currency: The value's currency.
            description: What the goods are.
            origin: Their country of origin.
            condition: Whether they are new or used, in the words of the market that was learnt.
            supplier: The party abroad.
            date: The declaration's date, such as 2026-03-25.
        """
        if not 0 < value < math.inf:
            raise OptionError(f"value: must be a positive number, not {value!r}")
        known = vocabulary()
        unit, factor = known.unit(unit.strip()) if unit else ("", 1)
        count, mass = (
            own if own and 0 < own < math.inf else math.nan for own in (quantity, weight)
        )
        route = self._route(
            tariff_code(str(product).strip()),
            unit,
            currency and known.currency(currency.strip()),
            mass > 0,
        )
        count *= factor
        measure, count = (
            (mass, count if count != mass else math.nan) if route.uses_weight else (count, math.nan)
        )
        trader = str(trader).strip()
        found = index_of(self._markets[route.is_by_count]).appraise_one(
            route.good,
            [trader, description, route.unit, origin, condition, supplier],
            [value, measure, count, _day_number(date)],
        )
        verdict, decimals = VERDICTS[found["verdict"]], self.market.decimals
        reference = found["price"] * measure
        low, high = reference / found["width"], reference * found["width"]
        reference, low, high = (round(own, decimals + 2) for own in (reference, low, high))
        grade, findings = self._standing.get(_core.spelling_key(trader), (None, None))
        shown = zip(found["comparable_rows"], found["comparable_prices"], strict=True)
        is_priced = not math.isnan(reference)
        return {
            "reference_value": reference if is_priced else None,
            "value_low": low if is_priced else None,
            "value_high": high if is_priced else None,
            "n_comparables": found["peers"] if is_priced else None,
            "price_score": round(found["score"], 3) if is_priced else None,
            "price_verdict": verdict,
            "value_gap": round(low - value, decimals)
            if verdict == comparables.LOW
            else 0.0
            if is_priced
            else None,
            "reason": _reason(verdict, value, reference, low, high),
            "trader_grade": grade,
            "trader_findings": findings,
            "comparables": [
                self._comparable(row) | {"implied_value": round(price * measure, 2)}
                for row, price in shown
                if price > 0
            ],
        }

    def scores(self, data: TableLike | Source, reading: Mapping[str, object]) -> pl.DataFrame:
        """Do the work of `MarketModel.score`."""
        source, quality = as_source(data, reading), Quality()
        tables = [
            rows for rows, _ in read_rows(source, quality, ledger="positive", may_be_empty=True)
        ]
        aside = quality.set_aside.filter(~pl.col("reason").is_in(["repeated header"])).select(
            "file", "row", "trader", "product",
            price_verdict="cannot be priced: " + pl.col("reason"),
            reason=pl.format("It cannot be priced: {}.", "reason"),
        )  # fmt: skip
        is_lone_weight = "weight" in quality.columns and quality.columns[
            "weight"
        ] == quality.columns.get("quantity")
        rows = (
            Identity(None, quality).of_rows(tables[0])
            if tables
            else self.market.rows.take(np.zeros(1, np.int64))
        )
        scored = self._scored(rows, is_lone_weight).head(quality.rows_used)
        if aside.height:
            order = pl.col("file").replace_strict(
                quality.files, range(len(quality.files)), default=0
            )
            scored = pl.concat([scored, aside], how="diagonal").sort(order, "row")
        return scored if quality.files else scored.drop("file")

    def _scored(self, rows: Rows, is_lone_weight: bool) -> pl.DataFrame:
        size = len(rows)
        text = {
            role: TextColumn.constant("", size) for role in ("trader", "product", "file")
        } | rows.text
        weights = (
            rows.quantity if is_lone_weight else rows.numbers.get("weight", np.full(size, np.nan))
        )
        weighed = TextColumn((weights > 0).astype(np.uint32), texts("", ["", "weighed"]))
        kinds = combined([text["product"], text.get("unit"), text.get("currency"), weighed])[0]
        named = ([*name.split(SEPARATOR), "", "", ""] for name in kinds.names)
        routes = [self._route(own[0], own[1], own[2], bool(own[3])) for own in named]
        by_count, goods, uses_weight = (
            np.array([own[at] for own in routes])[kinds.codes] for at in range(3)
        )
        text["unit"] = TextColumn.of(texts("", [own.unit for own in routes])).at(kinds.codes)
        measures: Floats = np.where(uses_weight, weights, rows.quantity)
        counts = np.where(uses_weight & (weights != rows.quantity), rows.quantity, np.nan)
        items = comparables.items_of(replace(rows, text=text), measures, counts)
        found, *others = (
            index_of(self._markets[own]).appraise(
                items, np.where(by_count == own, goods, NO_GOOD).astype(np.uint32)
            )
            for own in np.unique(by_count).tolist()
        )
        for other in others:
            for column, theirs in zip(found.values(), other.values(), strict=True):
                np.asarray(column)[by_count] = np.asarray(theirs)[by_count]
        figures = comparables.appraised(found, rows.value, measures, self.market.decimals)
        unusual = np.flatnonzero(found["verdict"] > 0)
        told = figures[unusual].select(
            "price_verdict",
            pl.Series(rows.value[unusual]),
            pl.col("reference_value", "value_low", "value_high").fill_null(np.nan),
        )
        reasons = [_reason(USUAL, 0, 0, 0, 0), *(_reason(*own) for own in told.iter_rows())]
        numbers = np.zeros(size, np.uint32)
        numbers[unusual] = np.arange(1, len(reasons))
        standing = [
            self._standing.get(key, (None, None))
            for key in _core.spelling_keys(text["trader"].names).tolist()
        ]
        owners, behind = comparables.comparable_rows(found, unusual, measures, self.market.rows)
        return pl.concat(
            [
                replace(rows, text=text).to_frame(
                    None, "file", "row", "trader", "product", "value", "declaration"
                ),
                figures,
                texts("reason", reasons).gather(numbers).to_frame(),
                pl.DataFrame(
                    standing,
                    {"trader_grade": pl.String, "trader_findings": pl.String},
                    orient="row",
                )[text["trader"].codes],
                _lists(behind, np.bincount(owners, minlength=size)).to_frame("comparables"),
            ],
            how="horizontal",
        )


def _lists(items: pl.DataFrame, counts: Ints) -> pl.Series:
    """Cut a frame into lists of these lengths, without copying it. An empty list is null."""
    import pyarrow as pa

    cells = items.to_struct().to_arrow(compat_level=pl.CompatLevel.newest())
    offsets = np.append(0, np.cumsum(counts))
    return pl.Series(pa.LargeListArray.from_arrays(offsets, cells, mask=pa.array(counts == 0)))


def _cell(rows: Rows, name: str, row: int) -> object:
    cell = rows.free[name][row] if name in rows.free else rows.numbers[name][row].item()
    return cell if cell == cell else None


def _day_number(day: date | str | None) -> float:
    try:
        return (
            (date.fromisoformat(day) if isinstance(day, str) else day).toordinal() - _EPOCH
            if day
            else math.nan
        )
    except ValueError:
        raise OptionError(f"date: must be written as 2026-03-25, not {day!r}") from None
