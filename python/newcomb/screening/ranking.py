"""From every detector's findings to one ranked list of traders, and the audit list."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base import portable
from newcomb.base.arrays import (
    Floats,
    Ints,
    constant,
    joined,
    nulls,
    only,
    order_of,
    ordered,
    placed,
    reorder,
    stack_frames,
    take,
    texts,
    without,
)
from newcomb.base.errors import ContractError
from newcomb.detectors.context import Roster
from newcomb.detectors.findings import GRADES, KEYS, Findings, grade_numbers


def with_measures(roster: Roster, measures: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Set each detector's measures beside the traders, with null for those that it left out."""
    traders = roster.traders
    for kind, own in measures.items():
        places, columns = roster.places(own), without(own, *KEYS)
        if np.bincount(places).max(initial=0) > 1:
            raise ContractError(
                f"{kind}: a trader has several rows of measures; join them in settle"
            )
        if taken := [name for name in columns.columns if name in (*traders.columns, "rank")]:
            raise ContractError(f"{kind}: the ranked list has a column {taken[0]!r} already")
        if not np.array_equal(places, np.arange(traders.height)):
            columns = placed(columns, places, traders.height)
        traders = joined(traders, *columns)
    return traders


def all_findings(roster: Roster, found: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """List the findings by grade, and within a grade as their detectors gave them.

    Each has the `place` of its trader in the roster.
    """
    keys = only(roster.traders, *KEYS)
    frames = [
        joined(
            take(keys, places),
            constant("detector", kind, own.height),
            *without(own, *KEYS),
            pl.Series("place", places),
        )
        for kind, own in ({"": Findings().found} | dict(found)).items()
        for places in [roster.places(own)]
    ]
    findings = stack_frames(frames)
    return ordered(findings, grade_numbers(findings))


def ranked(
    traders: pl.DataFrame, findings: pl.DataFrame, sort_by: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Order the traders by the detectors' measures, then by their best finding, then by size.

    Both tables come back with the trader's `rank`. The given `traders` are sorted in place.
    """
    places, first = np.unique(findings["place"].to_numpy(), return_index=True)
    best = np.full(traders.height, findings.height)
    best[places] = first
    order = order_of(traders, *sort_by, best, "-n_transactions", *KEYS)
    reorder(traders, order)
    rank, ranks = np.arange(1, traders.height + 1), np.empty(traders.height, np.int64)
    ranks[order] = rank
    return (
        joined(only(traders, "trader"), pl.Series("rank", rank), *traders),
        joined(without(findings, "place"), pl.Series("rank", ranks[findings["place"].to_numpy()])),
    )


def with_findings(traders: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    """Give some traders their best `grade`, every `reason`, and the largest `value_at_stake`."""
    ranks = traders["rank"].to_numpy()
    theirs = take(findings, np.flatnonzero(np.isin(findings["rank"].to_numpy(), ranks)))
    of_rank: dict[int, list[tuple[str, str, float | None]]] = {rank: [] for rank in ranks.tolist()}
    for rank, *finding in only(theirs, "rank", "grade", "reason", "value_at_stake").iter_rows():
        of_rank[rank].append(tuple(finding))
    lists = of_rank.values()
    stakes = [max((stake for *_, stake in own if stake is not None), default=None) for own in lists]
    return joined(
        traders,
        texts("grade", [own[0][0] if own else None for own in lists]),
        texts("reason", [" ".join(reason for _, reason, _ in own) or None for own in lists]),
        pl.Series("value_at_stake", stakes, pl.Float64),
    )


def first_mentions(ranks: Ints) -> Ints:
    """Keep the first of each rank, in order."""
    return ranks[np.sort(np.unique(ranks, return_index=True)[1])]


def _evidence(findings: pl.DataFrame) -> Floats:
    """Give minus the log of each finding's chance among honest traders.

    A strength in standard deviations gets Cantelli's bound, since real prices have heavy tails.
    """
    p_values, strengths = (
        findings.get_column(name, default=nulls(findings.height, pl.Float64)).to_numpy()
        for name in ("p_value", "strength")
    )
    bounds = 1 / (1 + np.nan_to_num(strengths).clip(0) ** 2)
    return np.asarray(
        -portable.log(np.where(np.isnan(p_values), bounds, p_values).clip(1e-300)).round(9)
    )


def lead_ranks(findings: pl.DataFrame, *, with_weak: bool = False) -> Ints:
    """List the traders by their best grade, and then by the sum of the detectors' evidence."""
    ranks, first, owners = np.unique(
        findings["rank"].to_numpy(), return_index=True, return_inverse=True
    )
    kinds = _core.text_ranks(findings["detector"])
    # One detector's findings on a trader are not independent, so only its best counts.
    best = np.zeros((len(ranks), kinds.max(initial=0) + 1))
    np.maximum.at(best, (owners, kinds), _evidence(findings))
    grades = grade_numbers(findings)[first]
    order = np.lexsort((first, -best.sum(axis=1), grades))
    return np.asarray(ranks[order if with_weak else order[grades[order] < GRADES.index("weak")]])
