"""Views across traders: single declarations, and what the leads have in common."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from newcomb.base.arrays import only
from newcomb.base.errors import ColumnError, DataError
from newcomb.base.words import counted
from newcomb.data.text import Lookup, TextColumn
from newcomb.detectors.findings import KEYS, Exhibit
from newcomb.inference.discoveries import q_values
from newcomb.screening import ranking
from newcomb.screening.result import PARTIES, ScreenRecord

_FEWEST_LEADS, _FDR = 3, 0.05


def _staked(result: ScreenRecord) -> pl.LazyFrame:
    """List every row in which a detector sees money that was not declared."""
    frames = [
        own.lazy().filter(pl.col("value_gap") > 0)
        for own in result.marked_rows.values()
        if "value_gap" in own
    ]
    schema = {"trader": pl.String, "row": pl.UInt32, "value": pl.Float64, "value_gap": pl.Float64}
    return pl.concat([pl.LazyFrame(schema=schema), *frames], how="diagonal_relaxed")


def shipments(result: ScreenRecord, top: int | None = None) -> pl.DataFrame:
    """Rank declarations by the money in their rows. A row without a number stands alone."""
    staked = _staked(result)
    names = staked.collect_schema().names()
    staked = staked.with_columns(
        pl.lit(None, pl.String).alias(name) for name in ("declaration", "file") if name not in names
    )
    keys = [name for name in KEYS if name in names and name in result.traders]
    if result.history.excused.height:
        staked = staked.join(result.history.excused.lazy(), on=keys, how="anti")
    number, stake = pl.col("declaration").replace("", None), pl.col("value_gap")
    staked = staked.filter(~number.is_in(result.history.cleared_declarations).fill_null(False))
    if top:
        if "declaration" in names:
            stake = pl.when(number.is_null()).then(stake).otherwise(stake.sum().over(*keys, number))
        # Only the rows of the first few are worth grouping. The margin is for the order of a sum.
        least = staked.select(stake.unique().top_k(top).min()).collect().item() or 0
        staked = staked.filter(stake >= least * (1 - 1e-9))
    rows = staked.collect()
    listed = (
        rows.sort("value_gap", "file", "row", descending=[True, False, False])
        .group_by(
            *keys,
            whole=number.fill_null(pl.format("{} {}", pl.col("file").fill_null(""), "row")),
            maintain_order=True,
        )
        .agg(
            pl.col(
                only(rows, "declaration", "file", "row", "date", "product", "description").columns
            ).first(),
            pl.col(only(rows, "value", "reference_value").columns).sum(),
            n_low_rows=pl.len(),
            value_at_stake=pl.col("value_gap").sum(),
        )
        .join(only(result.traders, *keys, "name"), on=keys, how="left", maintain_order="left")
        .sort("value_at_stake", descending=True, maintain_order=True)
    )
    first = only(listed, "declaration", *keys, "name", "value_at_stake").columns
    return listed.select(*first, pl.exclude(*first, "whole"))[:top]


def _cells(result: ScreenRecord, column: str) -> tuple[TextColumn, TextColumn, pl.LazyFrame]:
    """Give every row's trader and its cell in a role or a source column, and the rows at stake."""
    if not result.has_all_rows:
        raise DataError("what the leads have in common needs every row, so screen them in memory")
    every, staked = [own.market.rows for own in result.at_hand.values()], _staked(result)
    names = staked.collect_schema().names()
    if column in every[0].text:
        traders, cells = (
            TextColumn.concat([own.text[role] for own in every]) for role in ("trader", column)
        )
        return traders, cells, staked.with_columns(cell=column if column in names else pl.lit(""))
    rows = pl.concat(own.to_frame(None, "trader", "file", "row") for own in every)
    place = only(rows, "file", "row").columns
    source = result.source_rows(rows.select(place))
    if column not in source:
        raise ColumnError(
            f"there is no column {column!r}; there are: {', '.join(source.columns[2:])}"
        )
    source = source.select(*place, cell=pl.col(column))
    rows = rows.join(source, on=place)
    staked = staked.join(source.lazy(), on=[name for name in place if name in names])
    return TextColumn.of_repeats(rows["trader"]), TextColumn.of_repeats(rows["cell"]), staked


def _users(traders: TextColumn, cells: TextColumn, chances: pl.DataFrame) -> pl.DataFrame:
    """Count each cell's traders and leads, and the leads that are to be expected."""
    pairs = cells.codes.astype(np.int64) << 32 | traders.codes
    pairs.sort()
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    cell, trader = pairs >> 32, Lookup(chances["trader"])(traders.names)[pairs & 0xFFFF_FFFF]
    is_lead, chance = (chances[name].to_numpy()[trader] for name in ("is_lead", "chance"))
    size = len(cells.names)
    return pl.select(
        cell=cells.names,
        n_traders=pl.Series(np.bincount(cell, minlength=size), dtype=pl.UInt32),
        n_leads=pl.Series(np.bincount(cell[is_lead], minlength=size), dtype=pl.UInt32),
        expected_leads=pl.Series(np.bincount(cell, chance, size)).round(6),
    )


def _excess(result: ScreenRecord, column: str, chances: pl.DataFrame) -> pl.DataFrame:
    from scipy.special import bdtrc

    users, cells, staked = _cells(result, column)
    money = (
        staked.join(chances.lazy().filter("is_lead"), on="trader", how="semi")
        .group_by("cell")
        .agg(value_at_stake=pl.col("value_gap").sort().sum())
        .collect()
    )
    groups = _users(users, cells, chances).filter(
        pl.col("cell") != "", pl.col("n_traders") >= _FEWEST_LEADS
    )
    leads, traders, expected = (
        groups[name].to_numpy() for name in ("n_leads", "n_traders", "expected_leads")
    )
    # Unequal chances vary less than equal ones, so the binomial tail errs on the safe side.
    p_values = bdtrc(leads - 1.0, traders.astype(np.int64), np.minimum(expected / traders, 1))

    return (
        groups.with_columns(
            q_value=pl.Series(q_values(p_values.astype(np.float64)), dtype=pl.Float64)
        )
        .filter(pl.col("q_value") <= _FDR, pl.col("n_leads") >= _FEWEST_LEADS)
        .join(money, on="cell", how="left")
        .select(pl.lit(column).alias("column"), pl.col("cell").alias("shared"), pl.exclude("cell"))
    )


def in_common(result: ScreenRecord, columns: Sequence[str]) -> pl.DataFrame:
    """Find brokers, goods and the like with more leads than their traders' sizes explain."""
    if not columns:
        return pl.DataFrame()
    is_lead = pl.col("rank").is_in(ranking.lead_ranks(result.ranked_findings).tolist())
    chances = (
        result.traders.group_by("trader")
        .agg(is_lead=is_lead.any(), size=(pl.col("n_transactions").sum() + 0.5).log(3).floor())
        .with_columns(chance=pl.col("is_lead").mean().over("size"))
    )
    for column in set(columns) - set(result.excesses):
        result.excesses[column] = _excess(result, column, chances)
    return pl.concat(result.excesses[column] for column in columns).sort(
        "q_value", "column", "shared"
    )


def usual_in_common(
    result: ScreenRecord, roles: Sequence[str] = (*PARTIES, "product")
) -> pl.DataFrame:
    """Compare by those of these roles that the data have, and by the columns that were named."""
    if result.saved_common is not None:
        return result.saved_common
    held = {role for own in result.at_hand.values() for role in own.market.rows.text}
    usable = [role for role in roles if role in held and result.has_all_rows]
    return in_common(result, list(dict.fromkeys([*usable, *result.compared_columns])))


def plan_exhibits(
    result: ScreenRecord, roles: Sequence[str] = (*PARTIES, "product"), top: int | None = None
) -> list[Exhibit]:
    """Give the tables that go with an audit list and are not empty, with the `top` declarations."""
    history = result.history
    unmatched = f" {counted(history.unmatched, 'audit')} matched nothing in these data."
    exhibits = [
        Exhibit(
            "Left out after an audit",
            history.excused,
            caption="They return to the plan when a finding points at rows after that date.",
        ),
        Exhibit(
            "Hit rate of past audits",
            history.hit_rates,
            caption="These are the audited traders who have such a finding now."
            + unmatched * bool(history.unmatched),
        ),
        Exhibit(
            "What the leads have in common",
            usual_in_common(result, roles),
            caption="Each has more leads than its traders' sizes explain. That is no proof.",
        ),
        Exhibit(
            "Declarations to inspect",
            shipments(result, top).drop(["file"] * (len(result.quality.files) < 2)),
            caption="These hold the most value at stake. The figures are those of their low rows.",
        ),
    ]
    return [own for own in exhibits if own.table.height]
