import multiprocessing
import os
import platform
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial

import newcomb as nc
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from newcomb import _core
from newcomb.base.scratch import clear_abandoned
from newcomb.reading.typed import Typed


def work(frame):
    """What a worker might do, with a result that crosses processes."""
    results = [nc.screen(frame, test) for test in ("rescaling", "basket")]
    return (
        [result.traders["p_value"].to_list() for result in results],
        nc.conformance(frame["value"]).statistic,
        nc.digit_counts(frame["value"]).rows(),
    )


@pytest.fixture(scope="module")
def untidy(frame):
    return pl.concat(
        [frame, frame.head(3).with_columns(trader=pl.lit("N/A"), value=None)],
        how="vertical_relaxed",
        rechunk=False,
    )


def test_threads_share_one_market(planted):
    expected = nc.screen(planted.market, "market").traders
    market = nc.Market(planted.market.transactions)
    with ThreadPoolExecutor(4) as pool:
        assert all(
            pool.map(lambda _: nc.screen(market, "market").traders.equals(expected), range(8))
        )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_worker_processes(untidy, method):
    expected = work(untidy)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(work, (untidy,)).get(30) == expected


def forked(call):
    """Give what a call returns in a forked process, or the error that it raises."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        try:
            sender.send(call())
        except nc.NewcombError as error:
            sender.send(error)

    (process := context.Process(target=work, daemon=True)).start()
    try:
        assert receiver.poll(30), "it hangs"
        return receiver.recv()
    finally:
        process.kill()
        process.join()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_tables_in_memory_work_after_a_fork(frame):
    dated = frame.with_columns(
        date=pl.lit("25/03/2026 10:30"), flow=pl.int_range(pl.len()) % 2, declaration=pl.lit("D1")
    )
    dated = dated.with_columns(
        Qty=None, currency=pl.Series(["EUR", "USD", "USD"]).gather(np.arange(frame.height) % 3)
    )
    halves = pa.concat_tables([dated.head(100).to_arrow(), dated.slice(100).to_arrow()])
    tables = [
        dated,
        halves,
        dated.to_pandas(),
        dated.to_dict(as_series=False),
        dated.head(900).to_dicts(),
    ]

    def work():
        results = [
            nc.screen(table, by="flow", thresholds=[150], min_transactions=20) for table in tables
        ]
        return (
            [
                [
                    own.rows()
                    for own in (
                        result.flagged,
                        result.audit_list(),
                        result.findings,
                        result.low_prices,
                    )
                ]
                + [result.headline, result.health.message, result.was_run_on(dated)]
                for result in results
            ],
            nc.conformance(halves["value"]).table.rows(),
            nc.digit_counts(halves["value"]).rows(),
        )

    expected = work()
    assert forked(work) == expected


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_nothing_else_hangs_after_a_fork(frame, result, tmp_path):
    class Querying(nc.Detector):
        def score(self, part, state):
            return nc.Findings(measures=part.transactions.group_by("trader").len())

    frame.write_csv(csv := tmp_path / "market.csv")
    result.save(saved := tmp_path / "saved")
    market, values, out = nc.Market(frame), frame["value"], tmp_path / "out.html"
    dossier, checked = result.dossier(result.traders["trader"][0]), nc.check(values, replicates=9)
    study = nc.Study(traders="real", tests="exact", contaminations="dirac", count=20)
    studied, dates = nc.run_study(study, market), [date(2026, 1, 1)] * len(values)
    refused = [
        lambda: nc.screen(nc.scan(csv)), lambda: nc.read(csv), lambda: nc.screen(frame.lazy()),
        lambda: nc.screen(frame, detectors=[Querying()]), lambda: nc.check(values),
        lambda: nc.conformity_by_period(values, dates), lambda: nc.write(frame, csv),
        lambda: nc.check_detector(nc.HabitDetector()), lambda: market.save(saved),
        lambda: nc.ScreenResult.load(saved), lambda: result.save(saved), result.declarations,
        lambda: result.dossier("T001"), dossier.declarations, dossier.repeated_values,
        *(partial(own.report, out) for own in (result, checked, studied)), studied.plot,
    ]  # fmt: skip
    diagnostics = (
        nc.last_digits,
        nc.summation,
        nc.second_order,
        nc.duplicates,
        nc.mantissa_arc,
        nc.distortion,
        nc.digits_of,
    )
    working = [
        *(partial(own, values) for own in diagnostics), lambda: nc.rows_behind(values, 4),
        lambda: nc.plant(frame, nc.DiracFraud()).transactions, lambda: nc.run_study(study, market),
        lambda: nc.SyntheticMarket(traders=9).generate(), lambda: nc.grendar_table("1"),
        lambda: nc.conformance(values).plot(), lambda: nc.screen(frame, partition_rows=9_000),
        lambda: nc.BasketTest().null_distribution(frame, "T001"), result._repr_html_,
    ]  # fmt: skip

    def outcome(call):
        try:
            return call() is not None
        except nc.ForkError as error:
            return "spawn the worker" in str(error) and "refused"

    outcomes = forked(lambda: [outcome(call) for call in refused + working])
    assert outcomes == ["refused"] * len(refused) + [True] * len(working)


def test_a_fork_of_a_process_that_ran_no_query_can_do_everything(frame, tmp_path):
    frame.write_csv(path := tmp_path / "market.csv")
    code = f"""
import os, newcomb as nc
if not os.fork():
    print(nc.screen(nc.scan({str(path)!r})).declarations().height > 0)
else:
    os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=60) == b"True\n"


def test_a_signal_stops_the_core_in_a_call_that_would_run_for_hours(planted):
    test, market = nc.BasketTest(), planted.market
    bound = test.bind(market, test.summary_of(market), 0)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    (timer := threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))).start()
    try:
        # No Python runs inside this call, so only the core itself can notice the signal.
        with pytest.raises(KeyboardInterrupt) as stopped:
            bound.advance(np.arange(300), _core.StoppingRule(10**9))
        assert len(stopped.traceback) == 1
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_a_workbook_can_be_stopped_while_it_is_zipped_and_while_it_is_read(tmp_path):
    """The listener hears from the same place that notices Ctrl-C."""
    rng, path, calls = np.random.default_rng(0), tmp_path / "large.xlsx", []
    frame = pl.DataFrame(rng.random((60_000, 12)))
    with nc.running(progress=lambda *_: calls.append(None)):
        nc.write(frame, path)

    def stopping_after(count):
        left = iter(range(count))
        return nc.running(progress=lambda *_: next(left, None) is None and 1 / 0)

    with stopping_after(len(calls) // 2), pytest.raises(ZeroDivisionError):
        nc.write(frame, tmp_path / "stopped.xlsx")
    assert list(tmp_path.iterdir()) == [path]
    book = _core.Workbook(path.read_bytes())
    with stopping_after(0), pytest.raises(ZeroDivisionError):
        book.sheet("Table", 10**9)
    # Its bytes are cut off, which is what stops the library in the middle of a sheet.
    with pytest.raises(nc.NewcombError):
        book.sheet("Table", 10**9)


_WAITS_IN_PARTS = """
import sys, time, newcomb as nc
def wait(stage, *_):
    if stage == "Testing traders":
        print(flush=True)
        time.sleep(60)
nc.screen(nc.SyntheticMarket(traders=50).generate(), partition_rows=999, progress=wait)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    "arguments",
    [("-c", _WAITS_IN_PARTS), ("-m", "newcomb", "serve", "--port", "0")],
    ids=["screen", "server"],
)
def test_confidential_files_go_with_a_closed_terminal_and_after_a_kill(arguments, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}

    def start_another():
        subprocess.run(
            [sys.executable, "-m", "newcomb", "study", "--list"],
            env=environment,
            capture_output=True,
            check=True,
        )

    for ending in (signal.SIGHUP, signal.SIGKILL):
        with subprocess.Popen(
            [sys.executable, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        ) as process:
            process.stdout.readline()
            start_another()
            assert len(list(tmp_path.iterdir())) == 1
            process.send_signal(ending)
            process.stdout.read()
        assert len(list(tmp_path.iterdir())) == (ending == signal.SIGKILL)
    start_another()
    assert not list(tmp_path.iterdir())


_WAITS_IN_WRITING = """
import pathlib, sys, time
from newcomb.base.files import atomically
with atomically(pathlib.Path(sys.argv[1])) as file:
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGKILL"])
def test_a_half_written_output_goes_with_its_job(ending, tmp_path):
    for name in ("temporary", "out"):
        (tmp_path / name).mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", _WAITS_IN_WRITING, tmp_path / "out" / "plan.csv"],
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        clear_abandoned(tmp_path / "temporary")
        assert len(list(tmp_path.glob("out/*"))) == 1
        process.send_signal(getattr(signal, ending))
    if ending == "SIGKILL":
        clear_abandoned(tmp_path / "temporary")
    assert not list(tmp_path.glob("*/*"))


_EVERY_KIND_OF_RESULT = """
import hashlib, newcomb as nc
frauds = [nc.UniformFraud(tau=0.9), nc.ThresholdFraud(threshold=900), nc.Undervaluation()]
market = nc.plant(nc.SyntheticMarket(traders=150, goods=9).generate(), frauds).market
laws = ["benford", "bel", "maximum-entropy", nc.GeneralisedBenford(theta=0.3)]
tests = ["rescaling", "asymptotic", "basket", "market", *(nc.ExactTest(law=own) for own in laws)]
study = nc.Study(traders=nc.HabitTraders(habit="round_invoices"), tests="exact", count=99)
frames = [nc.screen(market, test).traders for test in tests] + [nc.run_study(study, market).curves]
fits = [nc.conformance(market.values, "second", law=own, replicates=99) for own in laws]
frames += [fit.table[:, :7] for fit in fits]
for frame in frames:
    print(hashlib.sha256(repr(frame.rows()).encode()).hexdigest())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="turns x86 instructions off")
def test_results_do_not_depend_on_what_the_processor_offers_to_the_libraries():
    oldest = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(
            np.show_config("dicts")["SIMD Extensions"].get("found", [])
        ),
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX2,-FMA",
    }
    command = [sys.executable, "-c", _EVERY_KIND_OF_RESULT]
    usual, old = (
        subprocess.check_output(command, env=os.environ | own).split() for own in ({}, oldest)
    )
    assert usual == old
    assert len(set(usual)) == 13


def test_a_long_lazy_frame_is_read_from_one_run_of_its_query(frame, monkeypatch):
    monkeypatch.setattr(Typed.blocks, "__defaults__", (4_000,))
    shuffled = frame.lazy().sort(pl.int_range(pl.len()).shuffle())
    assert nc.screen(shuffled).traders.equals(nc.screen(frame).traders)


@pytest.mark.skipif(sys.platform == "win32", reason="checks POSIX permissions")
def test_partitions_are_private_and_removed_on_failure(frame, tmp_path):
    modes = []

    def fail(stage, done, total):
        if stage == "Testing traders":
            modes.extend(stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir())
            raise RuntimeError("stop")

    with pytest.raises(RuntimeError, match="stop"):
        nc.screen(frame, partition_rows=5_000, work_dir=tmp_path, progress=fail)
    assert modes == [0o700]
    assert not list(tmp_path.iterdir())


def test_a_streamed_source_is_spilled_in_pieces(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(Typed.blocks, "__defaults__", (4_000,))
    # Only the later rows show the currency, which must still be that of all.
    marked = pl.when(pl.int_range(pl.len()) > 9_000).then(pl.lit("$")).otherwise(
        pl.lit("")
    ) + pl.col("value").cast(pl.String)
    frame.sample(fraction=1, shuffle=True, seed=0).with_columns(value=marked).write_parquet(
        path := tmp_path / "market.parquet"
    )
    assert nc.screen(nc.scan(path), partition_rows=7_000).traders.equals(nc.screen(frame).traders)
