import json
import signal
import subprocess
import sys
import time

import newcomb as nc
import numpy as np
import polars as pl
import pytest

from tests.conftest import ROOT

SMALL = """
count = 3000
tests = ["asymptotic", { kind = "basket", replicates = 500 }]
levels = [0.01, 0.05]
contaminations = [{ kind = "dirac", tau = 0.3, share = 0.1 }]
traders = [{ kind = "grid", m = [2, 10], n = [40] }, "real"]
market = { kind = "synthetic", traders = 200, goods = 40 }
"""

# Power at tau 0.2, 0.5 and 0.8, with 10% fraudsters, of V1 and of the two-stage test.
PAPER_POWER = {
    3: {
        50: [0.030, 0.200, 0.574, 0.000, 0.019, 0.133],
        100: [0.043, 0.425, 0.924, 0.002, 0.063, 0.539],
        200: [0.097, 0.801, 1, 0.005, 0.345, 0.959],
        500: [0.281, 1, 1, 0.029, 0.928, 1],
    },
    4: {
        50: [0.696, 0.996, 1, 0.555, 1, 1],
        100: [0.891, 1, 1, 0.980, 1, 1],
        200: [0.967, 1, 1, 1, 1, 1],
        500: [1] * 6,
    },
}


def variant(name, **changes):
    return nc.run_study(nc.Study.parse(dict(nc.load_study(name)) | changes)).rates


def assert_close(ours, ours_count, theirs, their_count):
    """Within 3.5 standard errors of the difference, and the rounding of the printed figure."""
    rate = np.clip((np.array(ours) + theirs) / 2, 0.002, 0.998)
    allowed = 3.5 * np.sqrt(rate * (1 - rate) * (1 / ours_count + 1 / their_count)) + 0.0005
    assert np.all(np.abs(np.array(ours) - theirs) <= allowed), (ours, theirs)


@pytest.mark.parametrize("table", [3, 4])
def test_power_tables(table):
    rates = variant(f"cerioli-table-{table}", shares=[1], count=4_000).sort("n", "test", "tau")
    for n, printed in PAPER_POWER[table].items():
        assert_close(rates.filter(n=n)["power"], 4_000, printed, 1_000)
    # Measured with Benford's law as the genuine one: n = 50, 100, 200, 500 of V1, then of two-
    # stage.
    tau, independent = {
        3: (0.5, [0.195, 0.42, 0.82, 0.999, 0.015, 0.073, 0.34, 0.93]),
        4: (0.2, [0.69, 0.875, 0.967, 1, 0.53, 0.974, 1, 1]),
    }[table]
    assert_close(rates.filter(tau=tau).sort("test", "n")["power"], 4_000, independent, 10_000)


def test_sizes_at_large_m():
    diagonal = [
        nc.IdealisedTraders(m=m, n=n) for m, n in ((40, 50), (100, 100), (200, 200), (500, 500))
    ]
    one = variant("cerioli-table-1", traders=diagonal, count=20_000).sort("test", "n")
    assert_close(one["size"], 20_000, [0.011, 0.011, 0.010, 0.010, 0, 0, 0, 0], 85_500)
    two = variant("cerioli-table-2", traders=diagonal, count=20_000).sort("test", "n")
    assert_close(
        two["size"], 20_000, [0.026, 0.019, 0.014, 0.012, 0.010, 0.010, 0.009, 0.009], 28_500
    )


def test_pattern_of_tables_1_and_5():
    rates = variant(
        "cerioli-table-5",
        count=2_000,
        honest_count=10_000,
        contaminations=["uniform"],
        shares=[0.25],
    )
    honest = rates.filter(contamination="none")
    liberal = honest.filter(test="asymptotic")["size"]
    assert 0.05 < liberal[0] < liberal[1] < liberal[2]
    assert_close(honest.filter(pl.col("test") != "asymptotic")["size"], 10_000, 0.01, 40_000)
    powers = {
        test: rates.filter(test=test)["power"].drop_nulls().to_numpy()
        for test in ("market", "basket")
    }
    assert np.all(powers["basket"] > powers["market"] + 0.15)


def test_only_the_default_holds_its_size_on_repeat_shipments():
    sizes = dict(
        variant("repeat-shipments", contaminations=[], shares=[], honest_count=1_000)
        .select("test", "size")
        .rows()
    )
    assert sizes.pop("rescaling") <= 0.015
    assert len(sizes) == 5
    assert min(sizes.values()) > 0.1


@pytest.fixture
def small(tmp_path):
    (path := tmp_path / "small.toml").write_text(SMALL)
    return path


def test_rates_are_tidy_and_independent_of_threads_and_other_cells(small):
    study = nc.load_study(small)
    rates = nc.run_study(study).rates
    assert rates.height == 3 * 2 * 2
    row = rates.row(0, named=True)
    wrong, caught = row["size"] * 2_700, row["power"] * 300
    assert (row["n_honest"], row["n_fraudsters"]) == (2_700, 300)
    assert row["fpr"] == pytest.approx(wrong / (wrong + caught))
    assert row["size_se"] == pytest.approx(np.sqrt(row["size"] * (1 - row["size"]) / 2_700))
    alone = nc.run_study(
        study.model_copy(update={"traders": study.traders[1:], "tests": study.tests[1:]}), threads=1
    ).rates
    assert alone.equals(rates.tail(2))
    assert nc.Study.model_validate_json(study.model_dump_json()) == study


def test_a_killed_study_resumes_to_the_identical_result(small, run):
    small.write_text(SMALL.replace("3000", "25000"))
    checkpoint = small.with_name("rates.csv.checkpoint")
    with subprocess.Popen(
        [sys.executable, "-m", "newcomb", "study", small, "--out", "rates.csv"]
    ) as process:
        while process.poll() is None and not (
            checkpoint.exists() and checkpoint.read_bytes().count(b"\n") > 2
        ):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with checkpoint.open("ab") as file:
        file.write(b"[29, [[[22")
    assert (
        "not a checkpoint of this study"
        in run("study", small, "--out", "rates.csv", "--seed", 1)[2]
    )
    assert (
        run("study", small, "--out", "rates.csv")[0]
        == run("study", small, "--out", "whole.csv")[0]
        == 0
    )
    assert small.with_name("rates.csv").read_text() == small.with_name("whole.csv").read_text()
    assert not checkpoint.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "tau = 0.3",
            "tau = 3",
            "contaminations[0].tau: Input should be less than or equal to 1, not 3",
        ),
        ("replicates", "replicats", "tests[1].replicats: there is no such option"),
        ('"asymptotic"', '"asymptote"', "tests[0]: "),
        ("m = [2, 10], ", "", "traders[0].m: Field required"),
        ("replicates = 500", "replicates = 10_000_000_000", "tests[1].replicates"),
        ("count = 3000", "count = ", "line 2"),
        ("count = 3000", f"taus = {[0.5] * 100}\nshares = {[0.5] * 100}", "the limit is 10,000"),
    ],
)
def test_mistakes_are_reported_with_their_key(small, run, old, new, message):
    small.write_text(SMALL.replace(old, new))
    status, _, error = run("study", small)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error


def test_a_study_file_as_windows_saves_it_and_a_market_beside_it(small, frame):
    frame.write_csv(small.with_name("market.csv"))
    text = SMALL.replace(
        'kind = "synthetic", traders = 200, goods = 40', 'Kind = "File", path = "market.csv"'
    )
    small.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert nc.run_study(small).fingerprint == nc.Market(frame).fingerprint


def test_the_published_schema_is_current(run):
    assert json.loads(run("study", "--schema")[1]) == json.loads(
        (ROOT / "docs/study.schema.json").read_text()
    )
