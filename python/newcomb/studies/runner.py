"""Running a study: cutting its cells into batches, and tallying those that are not done yet."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from newcomb.base import cluster, runtime
from newcomb.base.errors import FileError
from newcomb.reading.market import Market
from newcomb.simulation.traders import check_size
from newcomb.studies.config import Study
from newcomb.studies.result import StudyRecord
from newcomb.studies.tallies import Batch, Tally, is_possible, tally

DAMAGED = "the checkpoint is damaged; delete it to start again"
# A batch is the unit of checkpoints, of cluster tasks and of shared nulls. Its size is part of
# what a seed means.
_BATCH_TRADERS, _BATCH_ROWS = 2_500, 1_250_000


@dataclass(frozen=True)
class Journal:
    """The batches that an earlier run finished, and where to note new ones."""

    finished: dict[int, Tally]
    record: Callable[[int, Tally], object]


def _batches(study: Study, market: Market) -> list[tuple[int, Batch]]:
    """List the work, each batch with the number of its cell."""
    tested, screened = [], []
    for index, cell in enumerate(study.cells()):
        # A configuration that the market cannot fill should fail now, not hours later.
        cell.traders.draw(market, 1)
        rows = cell.traders.mean_rows(market)
        if study.tests:
            step = int(np.clip(_BATCH_ROWS // rows, 1, _BATCH_TRADERS))
            tested += [
                (index, Batch(cell, start, min(start + step, cell.size)))
                for start in range(0, cell.size, step)
            ]
        if study.screens:
            # A real trader that came twice in one market would vouch for its own prices.
            step = int(min(study.screen_size, cell.size, cell.traders.distinct(market)))
            check_size(step * rows)
            screened += [
                (index, Batch(cell, start, start + step, is_screened=True))
                for start in range(0, cell.size, step)
            ]
    return tested + screened


def run(
    study: Study, market: Market, journal: Journal, client: cluster.DaskClient | None
) -> StudyRecord:
    """Run the batches that the journal lacks."""
    batches, tallies = _batches(study, market), dict(journal.finished)
    for at, logged in tallies.items():
        if not (0 <= at < len(batches) and is_possible(logged, batches[at][1], study)):
            raise FileError(DAMAGED)
    pending = [at for at in range(len(batches)) if at not in tallies]
    schedule = partial(cluster.spread, client) if client else runtime.overlap
    with closing(schedule(tally, [batches[at][1] for at in pending], study, market)) as outcomes:
        for at, outcome in zip(pending, outcomes, strict=True):
            tallies[at] = outcome
            journal.record(at, outcome)
            runtime.report("Simulating", len(tallies), len(batches))
    grouped: dict[tuple[int, bool], list[Tally]] = {}
    for at, (cell, batch) in enumerate(batches):
        grouped.setdefault((cell, batch.is_screened), []).append(tallies[at])
    return StudyRecord.of(study, market, grouped)
