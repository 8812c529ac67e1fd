"""The price detector."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, cast

import numpy as np
import polars as pl
from pydantic import Field

from newcomb import _core
from newcomb.base import portable
from newcomb.base.arrays import (
    Array,
    Floats,
    joined,
    nullable,
    nulls,
    only,
    order_of,
    ordered,
    placed,
    reorder,
    stack_frames,
    take,
    where,
    without,
)
from newcomb.base.model import Model
from newcomb.data.text import Lookup
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.findings import KEYS, Exhibit, Findings, Overview
from newcomb.detectors.interface import Detector, Split
from newcomb.detectors.prices import showing
from newcomb.detectors.prices.comparables import (
    NO_GOOD,
    appraised,
    comparable_rows,
    index_of,
    items_of,
)
from newcomb.detectors.prices.grading import price_findings, trader_scores
from newcomb.reading.market import Market

if TYPE_CHECKING:
    from newcomb._core import _Screened

# A trader's prices are mostly low if over this share of its compared rows, and this many, are.
_MOSTLY_LOW, _FEWEST_LOW = 0.25, 3
# This many of each trader's low rows keep their comparables.
_EXPLAINED_ROWS = 5
_SCALED = ("low_from", "precision", "level", "bounded")
_FALL = ("fall_ratio", "fall_date", "fall_product")
LOW_ROW_SCHEMA: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("trader", "product"), pl.String),
    **dict.fromkeys(
        ("quantity", "value", "unit_price", "reference_price", "value_gap"), pl.Float64
    ),
    **dict.fromkeys(("declaration", "file"), pl.String),
    "row": pl.UInt32,
}


class PriceSettings(Model):
    """The settings that a screen shares with the price detector.

    Args:
        duty_rate: The duty on the value gap, as a share, for rows that have no duty of their own.
            Give 0.12 for 12%.
    """

    duty_rate: Annotated[float, Field(ge=0, le=10)] | None = None


class PriceDetector(Detector[Market | None], PriceSettings):
    """Compares each row's value with those of other traders' most similar rows.

    Rows are similar by their code, description, condition, origin, supplier, weight per unit, lot
    size and date, as far as the data have those. A reference value shows risk. It is not a customs
    value.

    >>> from newcomb import screen
    >>> rows = {"trader": list("ABCDEF"), "value": [10, 10, 10, 10, 10, 2]}
    >>> rows |= {"product": ["tea"] * 6, "quantity": [1] * 6}
    >>> low = screen(rows, detectors=[PriceDetector()]).low_rows
    >>> low.select("trader", "reference_value").rows()
    [('F', 10.0)]
    """

    kind: Literal["prices"] = "prices"

    needs: ClassVar[frozenset[str]] = frozenset({"product", "quantity"})
    split_by: ClassVar[Split] = "product"
    blank: ClassVar[dict[str, tuple[object, type[pl.DataType]]]] = {
        "n_compared": (0, pl.Int64),
        "n_low": (0, pl.Int64),
        "low_share": (None, pl.Float64),
        "low_prices": (False, pl.Boolean),
        "value_gap": (0, pl.Float64),
        "price_score": (None, pl.Float64),
    }
    survives_fork: ClassVar[bool] = True

    def with_reference(self, state: Market | None, reference: Market) -> Market:
        return reference

    def score(self, part: Market, state: Market | None) -> Findings:
        goods, reference = part.goods, None
        if state is not None:
            codes = Lookup(state.goods.names)(goods.names)
            reference = index_of(state), np.where(codes < 0, NO_GOOD, codes).tolist()
        own = index_of(part) if part.has_derived(index_of) else None
        found = _core.screen_prices(
            items_of(part.rows), goods.codes, len(goods.names), own, reference
        )
        owners, size = part.traders.codes[found["rows"]], len(part.traders.names)
        rows = self._low_rows(part, found)
        # Money is summed in whole units of the market's precision, which is exact in any order.
        units = {
            name: np.bincount(
                owners,
                np.nan_to_num(rows[name].to_numpy() * 10.0**part.decimals).round(),
                size,
            )
            for name in ("value_gap", "duty_at_risk")
            if name in rows
        }
        tallies = {
            name: own / (found["scale"] if name in _SCALED else 1)
            for name, own in found["tallies"].items()
        }
        counts = {"low": np.bincount(owners, minlength=size)}
        sums = (
            pl.Series(name, own.astype(np.float64))
            for name, own in (tallies | counts | units).items()
        )
        return Findings(
            measures=pl.DataFrame(
                [part.traders.names.alias("trader"), *sums, *_steepest_falls(part, found)]
            ),
            rows=rows,
            evidence=_comparables(part, state, found, rows["value_gap"].to_numpy()),
        )

    def _low_rows(self, part: Market, found: "_Screened") -> pl.DataFrame:
        places = found["rows"]
        rows = part.rows.to_frame(places)
        values, measures = part.values[places], part.quantities[places]
        figures = appraised(found["appraisals"], values, measures, part.decimals)
        rates = np.full(len(places), np.nan if self.duty_rate is None else self.duty_rate)
        if "duty" in rows:
            rates = np.where(np.isnan(own := rows["duty"].to_numpy() / values), rates, own)
        duty = [
            nullable("duty_at_risk", (figures["value_gap"].to_numpy() * rates).round(part.decimals))
        ]
        units = np.where(np.isnan(own := part.rows.quantity[places]), measures, own)
        rows = joined(
            rows,
            pl.Series("unit_price", values / units),
            pl.Series("reference_price", figures["reference_value"].to_numpy() / units),
            *without(figures, "price_verdict"),
            *(duty if "duty" in rows or self.duty_rate is not None else []),
        )
        first = (
            rows[name] if name in rows else nulls(len(places), dtype).alias(name)
            for name, dtype in LOW_ROW_SCHEMA.items()
        )
        return joined(pl.DataFrame(list(first)), *without(rows, "by", "currency"))

    def condense(self, findings: list[Findings], roster: Roster) -> list[Findings]:
        """Add the latest part's sums to those in `pending`, and keep only its falls as measures."""
        first, latest, size = findings[0], findings[-1], roster.traders.height
        first.pending = first.pending or [defaultdict(lambda: np.zeros(size))]
        sums, places = cast(dict[str, Array], first.pending[0]), roster.places(latest.measures)
        for own in without(latest.measures, *KEYS, *_FALL):
            sums[own.name][places] += own.to_numpy()
        has_fallen = ~np.isnan(latest.measures["fall_ratio"].to_numpy())
        latest.measures = where(only(latest.measures, *KEYS, *_FALL), has_fallen)
        return findings

    def settle(self, findings: Findings, run: Run) -> Findings:
        everyone, falls = run.roster.traders, findings.measures
        sums = cast(dict[str, Array], findings.pending[0])
        compared, low, unit = sums["compared"], sums["low"], 10.0**-run.decimals
        with np.errstate(invalid="ignore", divide="ignore"):
            levels, low_share = sums["level"] / sums["precision"], low / compared
            low_from, bounded = sums["low_from"] / compared, sums["bounded"] / sums["precision"]
        fallen = ordered(joined(falls, pl.Series("place", run.roster.places(falls))), *_FALL[::2])
        owners, steepest = np.unique(fallen["place"].to_numpy(), return_index=True)
        measures = joined(
            only(everyone, *KEYS),
            nullable("price_score", trader_scores(bounded, sums["precision"], compared).round(3)),
            nullable("price_ratio", portable.exp(levels).round(3)),
            *(
                pl.Series(f"n_{name}", sums[name].astype(np.int64))
                for name in ("compared", "under", "low", "errors")
            ),
            nullable("low_share", low_share),
            pl.Series("low_prices", (low > _MOSTLY_LOW * compared) & (low >= _FEWEST_LOW)),
            *(
                pl.Series(name, (sums[name] * unit).round(run.decimals))
                for name in ("value_gap", "duty_at_risk")
                if name in sums
            ),
            pl.Series("priced_value", sums["priced_value"]),
            nullable("low_from_share", low_from.round(3)),
            *placed(take(only(fallen, *_FALL), steepest), owners, everyone.height),
        )
        reorder(rows := findings.rows, order_of(rows, "-value_gap"))
        return Findings(
            price_findings(measures), measures=measures, rows=rows, evidence=findings.evidence
        )

    def explain(self, case: Case, state: Market | None) -> list[Exhibit]:
        return showing.case_exhibits(case)

    def rows_to_pull(self, case: Case, state: Market | None) -> pl.DataFrame:
        figures = only(
            case.marked,
            "file",
            "row",
            "reference_price",
            "reference_value",
            "value_low",
            "value_gap",
        )
        return figures.with_columns(reason=pl.lit("low price"), at_stake="value_gap")

    def remark(self, case: Case) -> str:
        return showing.remark(case.row)

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        return showing.overview(roster.traders, found)


def _steepest_falls(part: Market, found: "_Screened") -> pl.DataFrame:
    """Give each trader's steepest fall from its own earlier prices."""
    after, ratios = (
        np.array(found["falls"]["after"], np.int64),
        np.array(found["falls"]["ratio"], np.float64),
    )
    rows = part.rows.to_frame(after)
    falls = [
        pl.Series("fall_ratio", ratios.round(3)),
        (rows["date"] if "date" in rows else nulls(len(after), pl.Date)).alias("fall_date"),
        rows["product"].alias("fall_product"),
        pl.Series("owner", part.traders.codes[after]),
    ]
    listed = ordered(pl.DataFrame(falls), *_FALL[::2])
    owners, first = np.unique(listed["owner"].to_numpy(), return_index=True)
    return placed(take(only(listed, *_FALL), first), owners, len(part.traders.names))


def _comparables(
    part: Market, reference: Market | None, found: "_Screened", gaps: Floats
) -> pl.DataFrame:
    """List the comparables of each trader's low rows with the largest gaps."""
    places = found["rows"]
    owners = part.traders.codes[places]
    order = np.lexsort((part.rows.numbers["row"][places], -gaps, owners))
    ranks = np.arange(len(places)) - np.searchsorted(owners[order], owners[order])
    chosen, frames = order[ranks < _EXPLAINED_ROWS], []
    for peers, is_borrowed in ((part, False), (reference, True)):
        if peers is not None:
            own = chosen[found["is_borrowed"][chosen] == is_borrowed]
            behind, rows = comparable_rows(
                found["appraisals"], own, part.quantities[places], peers.rows
            )
            of = part.rows.to_frame(places[behind], "trader", "file", "row")
            keys = (
                own.alias(own.name if own.name == "trader" else f"for_{own.name}") for own in of
            )
            frames.append(
                joined(
                    pl.DataFrame(list(keys)),
                    *(own.alias("other" if own.name == "trader" else own.name) for own in rows),
                )
            )
    return stack_frames(frames)
