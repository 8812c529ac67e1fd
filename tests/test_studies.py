import re
import signal
import subprocess
import sys
import time

import newcomb as nc
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from tests.conftest import sheets_of

SMALL = """
count = 3000
tests = ["asymptotic", { kind = "basket", replicates = 500 }]
levels = [0.01, 0.05]
contaminations = [{ kind = "dirac", tau = 0.3, share = 0.1 }]
traders = [{ kind = "grid", m = [2, 10], n = [40] }, "real"]
market = { kind = "synthetic", traders = 200, goods = 40 }
"""


def variant(name, **changes):
    return nc.run_study(nc.Study.parse(dict(nc.load_study(name)) | changes)).rates


def assert_close(ours, ours_count, theirs, their_count):
    """Within 3.5 standard errors of the difference, and the rounding of the printed figure."""
    rate = np.clip((np.array(ours) + theirs) / 2, 0.002, 0.998)
    allowed = 3.5 * np.sqrt(rate * (1 - rate) * (1 / ours_count + 1 / their_count)) + 0.0005
    assert np.all(np.abs(np.array(ours) - theirs) <= allowed), (ours, theirs)


@pytest.mark.parametrize("table", [3, 4])
def test_power_tables(table):
    study = dict(nc.load_study(f"cerioli-table-{table}")) | {"shares": [0.1], "count": 5_000}
    result = nc.run_study(nc.Study.parse(study))
    rates = result.rates
    assert result.beside_paper.height == 2 * 4 * 2 * 3
    assert result.beside_paper["z"].abs().max() < 3.5
    # Measured with Benford's law as the genuine one: n = 50, 100, 200, 500 of V1, then of two-
    # stage.
    tau, independent = {
        3: (0.5, [0.195, 0.42, 0.82, 0.999, 0.015, 0.073, 0.34, 0.93]),
        4: (0.2, [0.69, 0.875, 0.967, 1, 0.53, 0.974, 1, 1]),
    }[table]
    assert_close(rates.filter(tau=tau).sort("test", "n")["power"], 500, independent, 10_000)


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


def test_the_gap_from_the_paper_counts_the_error_of_both_sides(run, tmp_path):
    assert run("study", "cerioli-table-1", "--write", "own.toml")[0] == 0
    (path := tmp_path / "own.toml").write_text(
        path.read_text().replace("1, 5, 10, 20, 40, 80, 100, 200, 500", "1, 7")
    )
    assert "not replaced" in run("study", "cerioli-table-1", "--write", "own.toml")[2]
    status, text, _ = run("study", "own.toml", "--count", 2_000, "--out", "rates.xlsx")
    sheets = sheets_of(tmp_path / "rates.xlsx")
    assert (status, set(sheets["Rates"]["n_honest"])) == (0, {2_000})
    printed = sheets["Beside the paper"]
    assert printed["paper"].to_list() == [0.053, 0.024, 0.071, 0.049, 0.094, 0.07, 0.132, 0.103]
    ours = printed["ours"][0]
    pooled = (ours * 2_000 + 0.053 * 85_500) / 87_500
    gap = (ours - 0.053) / np.sqrt(pooled * (1 - pooled) * (1 / 2_000 + 1 / 85_500) + 1e-6 / 12)
    assert printed["z"][0] == pytest.approx(gap)
    assert f"the paper  0.053 [{gap:+.1f}]" in text
    assert "fitted to the paper" in text


def test_a_screen_is_measured_by_its_flags_its_leads_and_its_plan():
    class EveryTenth(nc.Detector):
        """Picks by name, so that what it picks is known."""

        def score(self, part, state):
            grades = {"0": "strong", "1": "moderate", "2": "weak"}
            names = [name for name in part.traders.names if name[-1] in grades]
            return nc.Findings(
                [{"trader": one, "grade": grades[one[-1]], "reason": "."} for one in names]
            )

    study = nc.Study(
        traders=nc.HabitTraders(habit="none", n=20),
        contaminations=nc.DiracFraud(share=1),
        screens=EveryTenth(),
        screen_size=100,
        audits=[5, 50],
        count=300,
        honest_count=250,
        market=nc.SyntheticMarket(traders=10),
    )
    rates = nc.run_study(study).rates
    assert rates["decision"].to_list() == ["flag", "lead", "plan of 5", "plan of 50"] * 2
    honest, cheats = rates.partition_by("contamination")
    assert honest["size"].to_list() == cheats["power"].to_list() == [0.1, 0.2, 0.05, 0.3]
    assert (set(honest["n_honest"]), set(honest["fdr"]), set(cheats["fdr"])) == ({300}, {1}, {0})
    assert set(cheats["precision"]) == {1}


def test_the_default_screen_keeps_its_false_discovery_rate_and_finds_fraud(small, run):
    small.write_text(
        """
        traders = { kind = "habit", habit = "invoice", share = 0.1, n = 100 }
        contaminations = { kind = "dirac", tau = 0.4, share = 0.05 }
        screens = ["default", { fdr = 0.2, evidence = false }]
        screen_size = 400
        count = 4_000
        """
    )
    status, text, error = run("study", small, "--out", "rates.csv", "--report", "rates.html")
    assert (status, error) == (0, "")
    rates = pl.read_csv(small.with_name("rates.csv")).filter(test="screen")
    flag, _, plan = rates.to_dicts()
    assert flag["fdr"] <= 0.05 + 3 * flag["fdr_se"]
    assert flag["power"] > 0.8
    # There are as many fraudsters in each market as there are places in the plan.
    assert plan["precision"] == plan["power"] > 0.9
    assert f"{plan['precision']:.3f}" in text


def test_curves_are_those_of_the_kept_p_values_and_survive_a_checkpoint(small, tmp_path):
    study = nc.Study.parse(dict(nc.load_study(small)) | {"keep_p_values": True, "taus": [0.1, 0.3]})
    result = nc.run_study(study, checkpoint=tmp_path / "log")
    cell = {"traders": "m=10, n=40", "test": "asymptotic", "tau": 0.1}
    kept = result.p_values.filter(**cell)
    assert (kept.height, kept["fraudster"].sum()) == (3_000, 300)
    for level, size, power in result.curves.filter(**cell)["level", "size", "power"].iter_rows():
        shares = kept.group_by("fraudster").agg((pl.col("p_value") <= level).mean())
        assert shares.sort("fraudster")["p_value"].to_list() == pytest.approx([size, power])
    resumed = nc.run_study(study, checkpoint=tmp_path / "log")
    assert resumed.p_values.equals(result.p_values)
    assert resumed.curves.equals(result.curves)

    power = result.plot_power(Figure().subplots(), traders="m=10, n=40", level=0.01)
    drawn = {line.get_label(): line.get_ydata().tolist() for line in power.lines}
    expected = result.rates.filter(traders="m=10, n=40", level=0.01, test="asymptotic")["power"]
    assert (drawn["asymptotic"], len(power.collections)) == (expected.to_list(), 2)
    roc = result.plot_roc(Figure().subplots(), **cell).lines[0]
    assert roc.get_xydata()[-1].tolist() == [1, 1]
    result.report(tmp_path / "study.html")
    for heading in ("Power over tau", "Size against the nominal level", "ROC curves"):
        assert heading in (tmp_path / "study.html").read_text()


def test_a_screen_shows_other_tests_side_by_side_and_decides_as_before(frame, run, tmp_path):
    compared = nc.screen(frame, compare_tests=["asymptotic", "basket"], partition_rows=9_000)
    plain = nc.screen(frame)
    assert compared.traders.select(plain.traders.columns).equals(plain.traders)
    alone = nc.screen(frame, "asymptotic").traders.join(compared.traders, on="trader")
    assert alone["p_value"].equals(alone["asymptotic_p_value"])
    frame.write_csv(tmp_path / "m.csv")
    text = run("screen", "m.csv", "--compare-test", "market", "--compare-test", "basket")[1]
    assert re.search(r"p-value +q-value +Market p +Basket p", text)
