"""What one batch of simulated traders comes to, under the tests and under the screens."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import NotRequired

import numpy as np
import polars as pl
from typing_extensions import TypedDict

from newcomb.base.archive import digest_of
from newcomb.base.arrays import Mask, where
from newcomb.data.text import Lookup
from newcomb.detectors.findings import GRADES, grade_numbers
from newcomb.reading.market import Market
from newcomb.screening.job import Job
from newcomb.screening.parts import in_memory
from newcomb.screening.ranking import lead_ranks
from newcomb.screening.settings import ScreenSettings
from newcomb.simulation.planting import plant
from newcomb.studies.config import Cell, Study

# The nominal levels along which size and power are traced. Only a formula reaches the first few.
CURVE_LEVELS: tuple[float, ...] = (
    1e-12,
    1e-8,
    1e-6,
    1e-5,
    1e-4,
    5e-4,
    0.001,
    0.002,
    0.005,
    0.01,
    0.02,
    0.03,
    0.05,
)
CURVE_LEVELS += (0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Batch:
    """Some consecutive traders of a cell. For the screens, they are one market."""

    cell: Cell
    start: int
    end: int
    is_screened: bool = False


class Tally(TypedDict):
    """The outcome of a batch, as a checkpoint keeps it."""

    counts: list[list[list[int]]]
    """Per test and level, or per screen and decision: honest, those picked, fraudsters, those."""
    curves: NotRequired[list[list[list[int]]]]
    """The same per test and level of the curves."""
    fraudsters: NotRequired[list[bool]]
    p_values: NotRequired[list[list[float]]]


def decisions(study: Study) -> list[str]:
    """Name the ways in which a screen picks a trader."""
    return ["flag", "lead", *(f"plan of {length}" for length in study.audits)]


def _seed(study: Study, *names: object) -> int:
    """Derive a seed from what is simulated, so that adding a cell changes no other."""
    return int(digest_of(repr((study.seed, *names))), 16)


def tally(batch: Batch, study: Study, base: Market) -> Tally:
    """Draw the traders, plant the fraud, and count who is picked."""
    (traders, fraud, _), size = batch.cell, batch.end - batch.start
    who = traders.model_dump_json()
    market = traders.draw(base, size, seed=_seed(study, who), start=batch.start)
    cheats = np.zeros(len(market.traders.names), np.bool_)
    if fraud is not None:
        # Rounded on the running total, so that a share too small for one batch still comes out.
        share = (round(fraud.share * batch.end) - round(fraud.share * batch.start)) / size
        seed = _seed(study, who, fraud.model_dump_json(), batch.start)
        planted = plant(market, fraud.model_copy(update={"share": share}), seed=seed)
        market, cheats = planted.market, planted.model_of_trader >= 0
    seed = _seed(study, who, batch.start)
    if not batch.is_screened:
        return _tested(study, market, base, cheats, seed)
    picks = (_screened(study, own, market, seed) for own in study.screens)
    return Tally(counts=[[_counts(picked, cheats) for picked in own] for own in picks])


def is_possible(logged: Tally, batch: Batch, study: Study) -> bool:
    """Say whether a tally from a checkpoint has the shape and the sums of this batch's."""
    size, rows = batch.end - batch.start, len(study.screens if batch.is_screened else study.tests)
    widths = {
        "counts": len(decisions(study) if batch.is_screened else study.levels),
        "curves": len(CURVE_LEVELS),
    }
    tables = {"counts": logged["counts"]} | (
        {"curves": logged["curves"]} if "curves" in logged else {}
    )
    kept: list[Sized] = [logged.get("fraudsters", []), *logged.get("p_values", [])]
    if (
        study.keep_p_values
        and not batch.is_screened
        and list(map(len, kept)) != [size] * (rows + 1)
    ):
        return False
    return all(
        list(map(len, table)) == [widths[name]] * rows
        and all(
            len(own) == 4 and 0 <= own[1] <= own[0] and 0 <= own[3] <= own[2] == size - own[0]
            for row in table
            for own in row
        )
        for name, table in tables.items()
    )


def _counts(picked: Mask, cheats: Mask) -> list[int]:
    return [
        int(np.count_nonzero(own)) for own in (~cheats, picked & ~cheats, cheats, picked & cheats)
    ]


def _tested(study: Study, market: Market, base: Market, cheats: Mask, seed: int) -> Tally:
    everyone, outcome, kept = np.arange(len(cheats)), Tally(counts=[], curves=[]), []
    for test in study.tests:
        summary, concluded = test.summary_of(base), {}
        for level in study.levels:
            comparisons = test.run(market, summary, everyone, seed, test.rule_to_decide(level))
            concluded[level] = test.conclude(comparisons, level, study.seed)
        outcome["counts"].append(
            [_counts(concluded[level].at_level(level), cheats) for level in study.levels]
        )
        # The highest level lets a simulation run longest. A test in stages has no p-value.
        p_values = concluded[max(study.levels)].p_value * (np.nan if test.own_level else 1)
        outcome["curves"].append(
            [_counts(p_values <= level * (1 + 1e-12), cheats) for level in CURVE_LEVELS]
        )
        kept.append(p_values)
    if study.keep_p_values:
        outcome["fraudsters"], outcome["p_values"] = cheats.tolist(), np.array(kept).tolist()
    return outcome


def _screened(study: Study, settings: ScreenSettings, market: Market, seed: int) -> list[Mask]:
    """Give the traders that each of the `decisions` picks."""
    settings = settings.model_copy(update={"seed": (settings.seed + seed) % 2**64})
    result, find = (
        Job(in_memory(market), settings, None, None).run({}),
        Lookup(market.traders.names),
    )
    findings, grades = result.ranked_findings, grade_numbers(result.ranked_findings)
    plan = result.traders["trader"].gather(lead_ranks(findings, with_weak=True) - 1)

    def picked(names: pl.Series) -> Mask:
        return np.isin(np.arange(len(market.traders.names)), find(names))

    return [
        picked(where(findings, grades <= GRADES.index("strong"))["trader"]),
        picked(where(findings, grades <= GRADES.index("moderate"))["trader"]),
        *(picked(plan.head(length)) for length in study.audits),
    ]
