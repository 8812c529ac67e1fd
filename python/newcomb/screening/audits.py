"""Reading a table of past audits, and setting it beside a screen."""

from datetime import date

import polars as pl

from newcomb import _core
from newcomb.base.arrays import Record, only
from newcomb.base.errors import ColumnError, DataError
from newcomb.detectors.findings import GRADES, KEYS
from newcomb.reading.dates import days_of
from newcomb.screening.history import History
from newcomb.screening.result import ScreenRecord

_OUTCOMES = {
    **dict.fromkeys(("fraud", "hit", "confirmed", "adjusted", "irregular"), "fraud"),
    **dict.fromkeys(("cleared", "clear", "clean", "ok", "compliant", "no finding"), "cleared"),
    **dict.fromkeys(("trusted", "aeo"), "trusted"),
}
_COLUMNS = ("trader", "declaration", "date", "outcome")


def _validated(table: pl.DataFrame) -> pl.DataFrame:
    given = {name.strip().lower(): pl.col(name) for name in table.columns}
    if "outcome" not in given or not {"trader", "declaration"} & set(given):
        raise ColumnError("past audits need a column outcome, and a column trader or declaration")
    cells = table.select(
        given.get(name, pl.lit(None))
        .cast(pl.String)
        .str.strip_chars()
        .replace("", None)
        .alias(name)
        for name in _COLUMNS
    ).with_columns(row=table["row"] if "row" in table else pl.int_range(1, pl.len() + 1))
    cells = cells.filter(pl.any_horizontal(pl.col(_COLUMNS).is_not_null()))
    audits = cells.with_columns(
        pl.Series(
            "date",
            days_of(cells["date"].str.replace(r"[ T]\d+:.*", "").to_list(), "past audits"),
            pl.Date,
        ),
        pl.col("outcome")
        .str.to_lowercase()
        .replace_strict(_OUTCOMES, default=None, return_dtype=pl.String),
    )
    faults = {
        "outcome": (audits["outcome"].is_null(), "fraud, cleared or trusted"),
        "date": (audits["date"].is_null() & cells["date"].is_not_null(), "one such as 2026-03-25"),
    }
    for name, (is_bad, rule) in faults.items():
        for row in cells.filter(is_bad).head(1).to_dicts():
            raise DataError(
                f"past audits, row {row['row']}: the {name} must be {rule}, not {row[name]!r}"
            )
    return audits


def _with_traders(audits: pl.DataFrame, result: ScreenRecord) -> pl.DataFrame:
    """Give each audit the `key` of its trader, who may be known only by a declaration."""
    owners = [
        own.market.rows.to_frame(None, "trader", "declaration").filter(
            pl.col("declaration").is_in(audits["declaration"].drop_nulls().to_list())
        )
        for own in result.at_hand.values()
        if "declaration" in own.market.rows.roles and audits["declaration"].count()
    ]
    known = {row["declaration"]: row["trader"] for own in owners for row in own.to_dicts()}
    traders = audits["trader"].fill_null(
        audits["declaration"].replace_strict(known, default="", return_dtype=pl.String)
    )
    return audits.with_columns(key=_core.spelling_keys(traders.fill_null("")))


def _excuse(result: ScreenRecord, trader: Record, audits: list[Record]) -> Record | None:
    """Find the audit, if any, that leaves no evidence on a trader unexamined."""
    latest = max(audits, key=lambda own: (own["date"] or date.min, own["outcome"] == "fraud"))
    if latest["outcome"] == "fraud":
        return None
    pulled = result.case_of(trader).declarations if result.has_rows(trader) else pl.DataFrame()
    whole = [own for own in audits if not own["declaration"] and own["outcome"] != "fraud"]
    if "declaration" in pulled and pulled.height:
        cleared = [
            own["declaration"] for own in audits if own["declaration"] and own["outcome"] != "fraud"
        ]
        pulled = pulled.filter(~pl.col("declaration").is_in(cleared).fill_null(False))
        if pulled.is_empty():
            return latest
    if not whole:
        return None
    latest = max(whole, key=lambda own: own["date"] or date.max)
    is_new = latest["date"] and "date" in pulled and (pulled["date"] > latest["date"]).any()
    return None if is_new else latest


def history_of(result: ScreenRecord, table: pl.DataFrame) -> History:
    """Find who leaves the plan, and how often each kind of finding was borne out."""
    audits = _with_traders(_validated(table), result)
    traders = result.traders.with_columns(key=_core.spelling_keys(result.traders["trader"]))
    found = result.ranked_findings.join(traders.select("rank", "key"), on="rank")
    of_key = audits.rows_by_key("key", named=True)
    audited = traders.filter(
        pl.col("key").is_in(audits["key"].implode()), pl.col("rank").is_in(found["rank"].implode())
    )
    excuses = [
        (trader["rank"], excuse["outcome"], excuse["date"])
        for trader in audited.to_dicts()
        if (excuse := _excuse(result, trader, of_key[trader["key"]]))
    ]
    excused = pl.DataFrame(
        excuses, {"rank": pl.Int64, "outcome": pl.String, "date": pl.Date}, orient="row"
    )
    verdicts = (
        audits.filter(pl.col("outcome") != "trusted")
        .group_by("key")
        .agg(is_hit=(pl.col("outcome") == "fraud").any())
    )
    rates = (
        found.unique(["key", "detector", "grade"])
        .join(verdicts, on="key")
        .group_by("detector", "grade")
        .agg(n_audited=pl.len(), n_hits=pl.col("is_hit").sum(), hit_share=pl.col("is_hit").mean())
        .sort("detector", pl.col("grade").cast(pl.Enum(GRADES)))
    )
    return History(
        only(result.with_findings(audited), "rank", *KEYS, "name", "grade")
        .join(excused, on="rank")
        .sort("rank"),
        rates,
        tuple(audits.filter(pl.col("outcome") != "fraud")["declaration"].drop_nulls()),
        audits.join(traders, on="key", how="anti").height,
    )
