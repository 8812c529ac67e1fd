"""Values that bunch just under a threshold, such as a duty-free limit."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, cast

import numpy as np
import polars as pl
from pydantic import Field

from newcomb.base import portable
from newcomb.base.arrays import (
    Floats,
    Mask,
    Record,
    frame_of,
    joined,
    only,
    ordered,
    placed,
    take,
    texts,
    where,
)
from newcomb.base.model import Level, Model
from newcomb.base.words import amount, counted
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.findings import KEYS, Exhibit, Findings, Overview, grade_numbers
from newcomb.detectors.interface import Detector
from newcomb.inference.discoveries import q_values
from newcomb.reading.market import Market

# As in the core, the band under a threshold starts at this share of it.
_BAND = 0.95
_ROUND = sorted(
    float(f"{lead}e{power}") for lead in (*range(1, 10), 1.5, 2.5, 7.5) for power in range(1, 10)
)
# Values that were pushed under a threshold reach up to it, within a few times their spacing.
_WIDEST_GAP = 3
_NOTABLE, _KEPT = 0.001, 0.05
_FEWEST_SHARING = 3


class ThresholdSettings(Model):
    """The settings that a screen shares with the threshold detector.

    Args:
        thresholds: Values, such as duty limits, under which bunching is tested.
    """

    thresholds: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(max_length=20)] = ()


@dataclass(frozen=True)
class _Searched:
    """A part's tests at each threshold, and those with a small p-value, by their trader's place."""

    traders: int
    tests: Counter[float]
    found: pl.DataFrame


class ThresholdDetector(Detector[None], ThresholdSettings):
    """Finds traders whose values bunch just under a threshold.

    It tests the thresholds that you name, and looks under every round number too. The null
    hypothesis is that distinct values are no denser in the 5% under a threshold than on both sides.

    Args:
        fdr: The expected share of findings that are due to chance, among the named thresholds and
            among the others. It is 0.05 by default.

    >>> from newcomb import SyntheticMarket, ThresholdFraud, plant, screen
    >>> market = SyntheticMarket(traders=50).generate()
    >>> cheats = plant(market, ThresholdFraud(threshold=5_000), min_transactions=100).market
    >>> screen(cheats, detectors=[ThresholdDetector()]).traders["threshold"][0]
    5000.0
    """

    kind: Literal["thresholds"] = "thresholds"
    fdr: Level | None = None

    survives_fork: ClassVar[bool] = True

    def score(self, part: Market, state: None) -> Findings:
        limits = sorted({*_ROUND, *self.thresholds})
        search: Record = dict(part.by_trader.bunching(limits, _KEPT))
        tests = Counter(dict(zip(limits, search.pop("tested").tolist(), strict=True)))
        found = frame_of(search | {"threshold": np.array(limits)[search["threshold"]]})
        columns, size = [part.traders.names.alias("trader")], len(part.traders.names)
        for limit in sorted(set(self.thresholds)):
            for side, low, high in (
                ("under", limit * _BAND, limit),
                ("over", limit, limit / _BAND),
            ):
                near = part.traders.codes[(part.values > low) & (part.values <= high)]
                columns.append(pl.Series(f"{side}_{limit:.15g}", np.bincount(near, minlength=size)))
        return Findings(measures=pl.DataFrame(columns), pending=[_Searched(size, tests, found)])

    def settle(self, findings: Findings, run: Run) -> Findings:
        parts = cast(list[_Searched], findings.pending)
        firsts = np.cumsum([0] + [part.traders for part in parts])
        tests = sum((part.tests for part in parts), Counter[float]())
        found = {
            name: np.concatenate([part.found[name].to_numpy() for part in parts])
            for name in parts[0].found.columns
        }
        found["trader"] = found["trader"] + np.repeat(
            firsts[:-1], [part.found.height for part in parts]
        )
        graded = self._graded(frame_of(found), tests)
        places, best = np.unique(graded["trader"].to_numpy(), return_index=True)
        graded, own = take(graded, best), findings.measures
        measures = placed(only(graded, "threshold"), places, own.height)
        return Findings(
            joined(
                take(only(own, *KEYS), places),
                *only(graded, "grade", "p_value"),
                texts("reason", list(map(_sentence, graded.to_dicts()))),
            ),
            measures=joined(own, *measures),
        )

    def _graded(self, found: pl.DataFrame, tests: Counter[float]) -> pl.DataFrame:
        """Keep the tests that are findings, with each trader's best one first."""
        limits, p = found["threshold"].to_numpy(), found["p_value"].to_numpy()
        is_named, q = np.isin(limits, self.thresholds), np.ones(len(p))
        named_tests = sum(tests[limit] for limit in set(self.thresholds))
        q[is_named] = q_values(p[is_named], named_tests)
        q[~is_named] = q_values(p[~is_named], tests.total() - named_tests)
        passes, reaches = q <= (self.fdr or 0.05), found["gap"].to_numpy() <= _WIDEST_GAP
        # Round amounts at some rate bunch under many round numbers, and a limit is one.
        traders = found["trader"].to_numpy()
        reaches &= np.bincount(traders, passes)[traders] <= 2
        is_sharp = 6 * found["over"].to_numpy() <= found["under"].to_numpy()
        is_shared = _shared(limits, passes & reaches & ~is_named, tests)
        # A recurring invoice may lie under a round number by chance, but not for many traders at
        # once.
        kinds = {
            "strong": passes & (is_named | is_shared),
            "moderate": passes & reaches & is_sharp,
            "weak": (passes & reaches) | (is_named & (p <= _NOTABLE)),
        }
        grades = np.select(list(kinds.values()), list(kinds), "")
        graded = joined(
            found, texts("grade", grades.tolist()), pl.Series("is_known", is_named | is_shared)
        )
        graded = where(graded, grades != "")
        return ordered(graded, grade_numbers(graded), "p_value", "threshold")

    def rows_to_pull(self, case: Case, state: None) -> pl.DataFrame:
        if (limit := case.row["threshold"]) is None:
            return case.marked
        rows = case.rows.transactions.filter(
            pl.col("value").is_between(limit * _BAND, limit, "right")
        )
        reason = pl.lit(f"just under {amount(limit)}")
        return only(rows, "file", "row").with_columns(reason=reason, at_stake=rows["value"])

    def explain(self, case: Case, state: None) -> list[Exhibit]:
        exhibits = [Exhibit(f"Within {1 - _BAND:.0%} of a threshold", bunching(case.row))]
        if (limit := case.row["threshold"]) is None:
            return exhibits
        edges = limit * portable.power(_BAND, np.arange(6, -7, -1))
        counts = np.diff(np.searchsorted(np.unique(case.rows.values), edges, "right"))
        bands = {"values_up_to": list(map(amount, edges[1:])), "values": counts}
        caption = f"Distinct values in steps of 5% around {amount(limit)}."
        return [Exhibit("Around the threshold", bands, chart="bars", caption=caption), *exhibits]

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        leads = where(found, grade_numbers(found) < 2)
        if not leads.height:
            return Overview("No trader's values bunch under a threshold or a round number.")
        limits, counts = np.unique(
            roster.traders["threshold"].to_numpy()[roster.places(leads)], return_counts=True
        )
        table = ordered(frame_of({"threshold": limits, "traders": counts}), "-traders")
        return Overview(
            f"The values of {counted(leads.height, 'trader')} bunch just under a threshold, most "
            "often "
            f"{amount(table['threshold'][0])}.",
            figures=[(f"{leads.height:,}", "bunch under a threshold")],
            exhibits=[Exhibit("Where values bunch", table.head(10))],
        )


def _shared(limits: Floats, bunches: Mask, tests: Counter[float]) -> Mask:
    """Mark the tests at round numbers where far more traders bunch than at the others."""
    distinct, counts = np.unique(limits[bunches], return_counts=True)
    tried = np.array([tests[limit] for limit in distinct.tolist()])
    expected = tried * (counts.sum() - counts + 0.5) / (tests.total() - tried + 1)
    if len(distinct) > 5:
        expected = np.maximum(expected, np.quantile(counts, 0.75))
    is_shared = (counts >= _FEWEST_SHARING) & (counts > 3 * expected + 3 * np.sqrt(expected))
    return np.isin(limits, distinct[is_shared])


def _sentence(row: Record) -> str:
    seen = (
        f"{row['under']:,} different values lie within 5% under {amount(row['threshold'])}, and "
        f"{row['over']:,} within 5% over it."
    )
    if row["is_known"]:
        return f"{seen} Values may have been lowered, or shipments split, to stay under that limit."
    return (
        f"{seen} Ask whether that is a limit of any kind. If not, a recurring invoice would "
        f"explain it."
    )


def bunching(row: Record) -> pl.DataFrame:
    """Count a trader's values just `under` and just `over` each of the screen's thresholds."""
    names = [name.removeprefix("under_") for name in row if re.fullmatch(r"under_[\d.e+-]+", name)]
    counts = [(float(name), row[f"under_{name}"], row[f"over_{name}"]) for name in names]
    schema = {"threshold": pl.Float64, "under": pl.Int64, "over": pl.Int64}
    return pl.DataFrame(counts, schema, orient="row")
