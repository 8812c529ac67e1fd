"""`check_detector`: the rules that every detector must keep."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from newcomb.api.result import ScreenResult
from newcomb.api.screen import screen
from newcomb.base.arrays import TableLike, as_frame
from newcomb.base.errors import ContractError, DataError, first_line
from newcomb.base.fork import uses_polars_threads
from newcomb.detectors.interface import Detector
from newcomb.output.pages import screen_page
from newcomb.output.sheets import screen_sheets
from newcomb.reading.market import Market
from newcomb.screening.settings import ScreenSettings
from newcomb.simulation.contamination import DiracFraud, RoundingFraud, Undervaluation
from newcomb.simulation.planting import plant
from newcomb.simulation.synthetic import SyntheticMarket


def _trial_market() -> pl.DataFrame:
    """Make a small synthetic market with every role, and with something for detectors to find."""
    frauds = [DiracFraud(tau=0.6), RoundingFraud(tau=0.9), Undervaluation(tau=1)]
    honest = SyntheticMarket(traders=80, goods=25).generate()
    rows, rng = (
        plant(honest, frauds, min_transactions=50).market.transactions,
        np.random.default_rng(0),
    )
    return rows.drop("row").with_columns(
        date=np.datetime64("2026-01-01") + rng.integers(0, 365, rows.height),
        origin=pl.Series(rng.choice(["BR", "CN", "DE"], rows.height)),
        unit=pl.lit("KG"),
        currency=pl.lit("EUR"),
        declaration=pl.format("D{}", pl.int_range(pl.len()) // 3),
    )


def _assert_same(found: ScreenResult, expected: ScreenResult) -> None:
    # A float sum that is taken in another order may differ in its last bits.
    assert_frame_equal(found.traders, expected.traders, rel_tol=1e-9, abs_tol=0)
    assert_frame_equal(found.findings, expected.findings, rel_tol=1e-9, abs_tol=0)


@uses_polars_threads
def check_detector(detector: Detector, data: TableLike | None = None) -> None:
    """Try a detector on the rules that a screen relies on, and raise a `ContractError` if it fails.

    It must come back the same from JSON. It must give the same findings when it
    is run again with its seed, on one thread, on shuffled rows, and on a market in parts. It must
    cope with tiny markets and empty cells. Its exhibits must show in a report and a workbook, and
    come back from a saved result.

    Args:
        detector: The detector to try.
        data: A table on which it finds something. By default a small synthetic one is used.

    >>> from newcomb import HabitDetector
    >>> check_detector(HabitDetector())
    """
    given = _trial_market() if data is None else Market(as_frame(data)).transactions
    table = given.drop("file", "row", "by", strict=False)

    def run(
        rows: pl.DataFrame = table,
        threads: int | None = None,
        parts: int = 1,
    ) -> ScreenResult:
        return screen(
            rows, detectors=[detector], threads=threads, partition_rows=rows.height // parts + 1
        )

    def check(rule: str, trial: Callable[[], object]) -> None:
        try:
            trial()
        except Exception as error:
            raise ContractError(
                f"{detector.kind} fails on {rule}: {type(error).__name__}: {first_line(error)}"
            ) from error

    def restore() -> None:
        text = ScreenSettings(detectors=(detector,)).model_dump_json()
        if ScreenSettings.model_validate_json(text).detectors != (detector,):
            raise ContractError(f"it is another detector once it is read from {text}")

    def show(result: ScreenResult) -> None:
        screen_sheets(result)
        with tempfile.TemporaryDirectory(prefix="newcomb-") as folder:
            result.save(path := Path(folder) / "result")
            if screen_page(ScreenResult.load(path)) != screen_page(result):
                raise ContractError("the report of the saved result is another one")

    def explain(rows: pl.DataFrame) -> None:
        result = run(rows)
        str(result.dossier_of(result.traders.row(0, named=True)))

    def refuse_empty() -> None:
        with suppress(DataError):
            run(table.clear())
            raise ContractError("it was screened")

    check("a JSON round trip", restore)
    check("an ordinary market", run)
    if skipped := (expected := run()).skipped:
        raise ContractError(f"{detector.kind} is skipped, since {skipped[detector.kind]}")
    check("a second run with the same seed", lambda: _assert_same(run(threads=1), expected))
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    check("another row order", lambda: _assert_same(run(shuffled), expected))
    check("partitions", lambda: _assert_same(run(parts=3), expected))
    check("showing and saving", lambda: show(expected))
    check("an empty market", refuse_empty)
    gaps = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.exclude("trader", "value"))
    tiny = {
        "a market of one row": table.head(1),
        "a market of one trader": table.head(60).with_columns(trader=pl.lit("T")),
        "a market of equal rows": pl.concat([table.head(1)] * 60),
        "a market with empty cells": table.head(300).with_columns(gaps),
    }
    for rule, rows in tiny.items():
        check(rule, partial(explain, rows))
