"""Files that the workers of a cluster read and partition themselves, a share each.

A large file is cut into shares. Where its shares do not read as the whole would, as under a second
header, one worker reads it whole.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from pathlib import Path

from newcomb.base import cluster, runtime
from newcomb.base.errors import NewcombError
from newcomb.base.files import naming_file
from newcomb.data.quality import Quality
from newcomb.reading.containers import Stored
from newcomb.reading.files import Files, can_be_shared, tables_in
from newcomb.reading.identity import Identity
from newcomb.reading.intake import needed_roles, record, recorded_sections, sections_of, usable_rows
from newcomb.reading.options import FileOptions
from newcomb.reading.sections import Section
from newcomb.reading.table import Share, Table
from newcomb.screening.spill import Spill

_LEAST_BYTES, _MOST_BYTES = 2**20, 2**29


@dataclass(frozen=True)
class Order:
    """How every share is to be read, and where it goes."""

    options: FileOptions
    folder: Path
    splits: Sequence[str]
    most_rows: int


@dataclass(frozen=True)
class _Task:
    name: str
    stored: Stored
    notes: list[str]
    share: Share | None = None

    def tables(self, options: FileOptions) -> Sequence[Table]:
        return tables_in(self.name, self.stored, options, self.notes)


@dataclass(frozen=True)
class _Read:
    spill: Spill
    quality: Quality
    section: Section | None
    """That of a share, which is noted in the account only together with the others."""


def _plan(files: Files, slots: int) -> list[_Task]:
    found, notes = files.distinct()
    sizes = {name: stored.path.stat().st_size for name, stored in found.items()}
    step, tasks = min(max(sum(sizes.values()) / slots, _LEAST_BYTES), _MOST_BYTES), list[_Task]()
    for name, stored in found.items():
        whole, count = _Task(name, stored, notes), round(sizes[name] / step)
        is_large = count > 1 and can_be_shared(stored)
        shares = whole.tables(files.options)[0].shares(count) if is_large else []
        tasks += [replace(whole, share=own) for own in shares] if len(shares) > 1 else [whole]
    return tasks


def _height(task: _Task, options: FileOptions) -> int | None:
    assert task.share
    try:
        with naming_file(task.name):
            return task.tables(options)[0].limited_to(task.share).height()
    except NewcombError:
        return None


def _read(task: _Task, order: Order) -> _Read | None:
    """Spill a file or a share. A share that fails gives None, since only the whole can say why."""
    quality, needed = Quality(), needed_roles(order.options)

    def spilled(sections: Iterable[Section]) -> Spill:
        identity = Identity(order.options.product_digits, quality)
        return Spill.of(
            usable_rows(sections, quality, order.most_rows), order.folder, order.splits, identity
        )

    if task.share is None:
        return _Read(
            spilled(recorded_sections(task.tables(order.options), order.options, needed, quality)),
            quality,
            None,
        )
    try:
        (table,) = task.tables(order.options)
        section = next(sections_of(table, order.options, needed))
        section.read_from = table.limited_to(task.share)
        spill = spilled([section])
    except NewcombError:
        return None
    return None if section.following else _Read(spill, quality, section)


def _numbered(client: cluster.DaskClient, tasks: list[_Task], options: FileOptions) -> list[_Task]:
    """Give each share the number of its first row, which takes counting those before it."""
    files = [list(own) for _, own in groupby(tasks, lambda task: task.name)]
    counted = [task for own in files for task in own[:-1]]
    heights = iter(
        runtime.counting(
            "Counting rows", cluster.spread(client, _height, counted, options), len(counted)
        )
    )
    numbered = []
    for own in files:
        before = [next(heights) for _ in own[:-1]]
        if not before or None in before:
            numbered.append(replace(own[0], share=None))
            continue
        for task, first in zip(
            own, accumulate((height or 0 for height in before), initial=1), strict=True
        ):
            assert task.share
            numbered.append(replace(task, share=replace(task.share, first_row=first)))
    return numbered


def _joined(shares: Sequence[_Read | None]) -> list[_Read] | None:
    """Give the outcomes of one file, if its shares were all read, and alike."""
    if len(read := [own for own in shares if own]) < len(shares):
        return None
    if section := read[0].section:
        if not all(own.section and section.absorb(own.section) for own in read[1:]):
            return None
        record(section, read[0].quality)
    return read


def spilled_by_workers(
    client: cluster.DaskClient, files: Files, order: Order, quality: Quality
) -> list[Spill]:
    """Have the workers read the files. Only names and the account come back."""

    def read(tasks: list[_Task]) -> list[_Read | None]:
        outcomes = cluster.spread(client, _read, tasks, order)
        return list(runtime.counting("Reading files", outcomes, len(tasks)))

    runtime.report("Looking at the files", 0)
    (tasks,) = cluster.spread(client, _plan, [files], cluster.slots(client))
    tasks = _numbered(client, tasks, order.options)
    shares: dict[str, list[_Read | None]] = {}
    for task, outcome in zip(tasks, read(tasks), strict=True):
        shares.setdefault(task.name, []).append(outcome)
    of_file = {name: _joined(own) for name, own in shares.items()}
    again = {task.name: replace(task, share=None) for task in tasks if not of_file[task.name]}
    of_file |= {
        name: _joined([own]) for name, own in zip(again, read(list(again.values())), strict=True)
    }
    outcomes = [own for each in of_file.values() for own in each or ()]
    for own in outcomes:
        quality.absorb(own.quality)
    return [own.spill for own in outcomes]
