"""Running a study: generate a chunk of traders, plant fraud, test, and count."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from newcomb.base import runtime
from newcomb.base.arrays import Ints, Mask
from newcomb.inference.strategy import Strategy
from newcomb.reading.market import Market
from newcomb.simulation.planting import plant
from newcomb.studies.config import Cell, Study, digest_of
from newcomb.studies.result import StudyRecord

# A chunk is the unit of checkpoints, of cluster tasks and of shared nulls. Its size is part of
# what a seed means.
_CHUNK_TRADERS, _CHUNK_ROWS = 2_500, 1_250_000


@dataclass(frozen=True)
class Journal:
    """The tasks that an earlier run finished, and where to note new ones."""

    finished: dict[int, object]
    record: Callable[[int, object], object]


@dataclass(frozen=True)
class _Task:
    cell: Cell
    start: int
    end: int


def run(
    study: Study, market: Market, journal: Journal, client: runtime.DaskClient | None
) -> StudyRecord:
    """Run the tasks that the journal lacks."""
    cells, tasks = study.cells(), []
    cell_of_task: list[int] = []
    for index, cell in enumerate(cells):
        # A configuration that the market cannot fill should fail now, not hours later.
        cell.traders.draw(market, 1)
        step = int(np.clip(_CHUNK_ROWS // cell.traders.mean_rows(market), 1, _CHUNK_TRADERS))
        tasks += [
            _Task(cell, start, min(start + step, cell.size)) for start in range(0, cell.size, step)
        ]
        cell_of_task += [index] * (len(tasks) - len(cell_of_task))
    counts, pending = (
        dict(journal.finished),
        [at for at in range(len(tasks)) if at not in journal.finished],
    )
    schedule = partial(runtime.spread, client) if client else runtime.overlap
    with closing(schedule(_count, [tasks[at] for at in pending], study, market)) as outcomes:
        for at, outcome in zip(pending, outcomes, strict=True):
            counts[at] = outcome.tolist()
            journal.record(at, counts[at])
            runtime.report("Simulating", len(counts), len(tasks))
    totals = np.zeros((len(cells), len(study.tests), len(study.levels), 4), np.int64)
    np.add.at(totals, cell_of_task, np.array([counts[at] for at in range(len(tasks))]))
    return StudyRecord.of(study, market, totals)


def _seed(study: Study, *names: object) -> int:
    """Derive a seed from what is simulated, so that adding a cell changes no other."""
    return int(digest_of(repr((study.seed, *names))), 16)


def _count(task: _Task, study: Study, base: Market) -> Ints:
    """Count, per test and level: honest traders, those rejected, fraudsters, those rejected."""
    (traders, fraud, _), size = task.cell, task.end - task.start
    who = traders.model_dump_json()
    market = traders.draw(base, size, seed=_seed(study, who), start=task.start)
    if fraud is not None:
        # Rounded on the running total, so that a share too small for one chunk still comes out.
        share = (round(fraud.share * task.end) - round(fraud.share * task.start)) / size
        seed = _seed(study, who, fraud.model_dump_json(), task.start)
        planted = plant(market, fraud.model_copy(update={"share": share}), seed=seed)
        market, cheats = planted.market, planted.model_of_trader >= 0
    else:
        cheats = np.zeros(len(market.traders.names), np.bool_)
    counts = np.zeros((len(study.tests), len(study.levels), 4), np.int64)
    for at in np.ndindex(counts.shape[:2]):
        rejected = _reject(
            study.tests[at[0]],
            study.levels[at[1]],
            market,
            base,
            _seed(study, who, task.start),
            study.seed,
        )
        counts[at] = [
            (~cheats).sum(),
            rejected[~cheats].sum(),
            cheats.sum(),
            rejected[cheats].sum(),
        ]
    return counts


def _reject(
    test: Strategy, level: float, market: Market, base: Market, chunk_seed: int, study_seed: int
) -> Mask:
    everyone = np.arange(len(market.traders.names))
    comparisons = test.run(
        market, test.summary_of(base), everyone, chunk_seed, test.rule_to_decide(level)
    )
    return test.conclude(comparisons, level, study_seed).at_level(level)
