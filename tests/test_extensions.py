"""Users' own classes, written with the public names alone."""

import json
import subprocess
import sys

import newcomb as nc
import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook
from scipy import stats

from tests import habits


@pytest.fixture
def pearson():
    class Pearson(nc.Statistic):
        def score(self, counts, expected):
            batches.append(len(counts))
            due = counts.sum(axis=1, keepdims=True) * expected
            return ((counts - due) ** 2 / due).sum(axis=1)

    batches = []
    return Pearson(), batches


@pytest.mark.parametrize("law", ["benford", "bel"])
@pytest.mark.parametrize("kind", ["exact", "basket", "market"])
def test_a_users_chi_square_gives_the_p_values_of_ours(frame, pearson, kind, law):
    def p_values(statistic, **options):
        test = {"kind": kind, "law": law, "statistic": statistic}
        return nc.screen(frame, settings=nc.ScreenSettings(test=test), **options).traders.sort(
            "trader"
        )

    theirs, ours = p_values("pearson", partition_rows=12_000), p_values("chi2")
    assert theirs["p_value"].equals(ours["p_value"])
    assert theirs["statistic"].drop_nulls().to_numpy() == pytest.approx(
        ours["statistic"].drop_nulls().to_numpy()
    )
    assert max(pearson[1]) == 4_096


def test_a_users_statistic_in_conformance(pearson):
    counts = [50, 41, 20, 25, 11, 17, 8, 12, 16]
    theirs, ours = (nc.conformance(counts=counts, statistic=own) for own in (pearson[0], "chi2"))
    assert (theirs.name, theirs.p_value) == ("pearson", ours.p_value)
    assert theirs.statistic == pytest.approx(ours.statistic)
    assert len(pearson[1]) < 15
    assert nc.AsymptoticTest(statistic="pearson").label == "asymptotic pearson"


def test_faults_of_a_users_statistic_come_out_as_they_are(frame):
    class Failing(nc.Statistic):
        def score(self, counts, expected):
            raise ZeroDivisionError("mine")

    class Vague(nc.Statistic):
        def score(self, counts, expected):
            return np.full(len(counts), np.nan)

    with pytest.raises(ZeroDivisionError, match="mine"):
        nc.screen(frame, nc.ExactTest(statistic=Failing()))
    with pytest.raises(nc.ContractError, match=r"vague: score must give .* but it gave NaN"):
        nc.screen(frame, nc.ExactTest(statistic=Vague()))


def test_a_users_test_has_the_p_values_of_its_closed_form(tmp_path):
    class HighShare(nc.SimulatedTest):
        def observe(self, sample):
            # The core is called again from one of its own threads.
            nc.Market({"trader": ["A"], "value": [1]}).fingerprint  # noqa: B018
            return nc.digit_counts(sample.values)["count"][4:].sum()

        def simulate(self, sample, rng, size):
            return rng.binomial(len(sample.values), np.log10(2), size)

    rows = habits.benford(np.random.default_rng(0), 40, 100)
    result = nc.screen(rows, HighShare(replicates=20_000), alpha=0.05, threads=1)
    exact = stats.binom.sf(result.traders["statistic"].to_numpy() - 1, 100, np.log10(2))
    assert result.traders["p_value"].to_numpy() == pytest.approx(
        exact, abs=4 * np.sqrt(0.25 / 20_000)
    )
    in_parts = nc.screen(rows.reverse(), "high-share", partition_rows=1_500)
    assert in_parts.traders.equals(nc.screen(rows, "high-share").traders)
    result.report(tmp_path / "report.html")
    assert "Test: high-share" in (tmp_path / "report.html").read_text()


def test_a_users_contamination_law_and_traders_in_a_study(planted):
    class Sevens(nc.Contamination):
        def manipulate(self, values, fraudsters, rng, unit):
            return np.full(len(values), 7_000.0)

    class Falling(nc.DigitLaw):
        steps: list[int] = [9, 8, 7, 6, 5, 4, 3, 2, 1]  # noqa: RUF012

        def shares_of(self, digits):
            return np.array(self.steps) / 45

    class Lawful(nc.TraderConfiguration):
        def mean_rows(self, market):
            return 80

        def draw(self, market, count, *, seed=0, start=0):
            values = Falling().sample(80 * count, seed=seed + start)
            return nc.Market({"trader": np.repeat(np.arange(count), 80), "value": values})

    assert Sevens(tau=0.5).digit_law(digits="first").probabilities()[6] == pytest.approx(
        0.5 + 0.5 * np.log10(8 / 7)
    )
    study = nc.Study(
        traders="lawful",
        contaminations="sevens",
        tests={"kind": "exact", "law": "falling"},
        count=2_000,
    )
    assert nc.Study.model_validate_json(study.model_dump_json()) == study
    row = nc.run_study(study, planted.market).rates.row(0, named=True)
    assert (row["traders"], row["contamination"], row["test"], row["power"]) == (
        "lawful",
        "sevens",
        "exact falling",
        1,
    )
    assert row["size"] == pytest.approx(0.01, abs=0.008)
    assert {"Sevens", "Falling", "Lawful"} <= set(nc.Study.model_json_schema()["$defs"])


def test_a_built_in_kind_cannot_be_taken():
    with pytest.raises(nc.OptionError, match="both of the kind 'uniform'"):

        class Uniform(nc.Contamination):
            def manipulate(self, values, fraudsters, rng, unit):
                return values


PLUGIN = """
import numpy as np
import newcomb as nc

class Sundays(nc.Detector):
    needs = frozenset({"date"})
    fewest: int = 1

    def score(self, part, state):
        rows = part.transactions
        rows = rows.filter(rows["date"].dt.weekday() == 7)
        counts = rows.group_by("trader").len("sundays")
        found = [
            {"trader": trader, "grade": "strong", "reason": f"{n} on Sundays.", "value_at_stake": n}
            for trader, n in counts.iter_rows() if n >= self.fewest
        ]
        return nc.Findings(found, measures=counts, rows=rows)

    def explain(self, case, state):
        days = np.bincount(case.rows.transactions["date"].dt.weekday(), minlength=8)[1:]
        table = {"day": list("MTWTFSS"), "rows": days}
        return [nc.Exhibit("By weekday", table, chart="bars"), nc.Exhibit("Week: table", table)]
"""


def test_a_users_detector_reaches_every_output_and_a_process_without_it(run, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "m.csv").write_text(
        "trader,value,date\nA,5,2026-01-04\nA,6,2026-01-11\nA,7,2026-01-12\nB,8,2026-01-04\nC,9,2026-01-05\n"
    )
    (tmp_path / "c.toml").write_text(
        'plugins = ["mine.py"]\ndetectors = [{ kind = "sundays", fewest = 2 }]'
    )
    status, output, _ = run(
        "screen",
        "m.csv",
        "--config",
        "c.toml",
        "--out",
        "o.xlsx",
        "--report",
        "r.html",
        "--save",
        "saved",
    )
    assert status == 0
    assert "\nThe sundays detector found something on 1 trader." in output
    assert "2 on Sundays." in output
    assert "<h4>By weekday</h4>" in (tmp_path / "r.html").read_text()
    with CalamineWorkbook.from_path(tmp_path / "o.xlsx") as workbook:
        assert workbook.get_sheet_by_name("Week  table", load_merged_cells=False).to_python()[
            -1
        ] == ["A", "S", 2]
    code = (
        "import json, newcomb as nc; r = nc.ScreenResult.load('saved'); r.report('again.html'); "
        "print(json.dumps([r.traders['trader', 'sundays'].rows(), r.declarations()['row', "
        "'reason'].rows()]))"
    )
    traders, pulled = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert traders == [["A", 2], ["B", 1], ["C", None]]
    assert pulled == [[2, "sundays"], [3, "sundays"]]
    assert (tmp_path / "again.html").read_text() == (tmp_path / "r.html").read_text()
    undated = nc.screen({"trader": ["A"], "value": [1]}, detectors=["sundays", "habits"])
    assert undated.cautions == ["The sundays detector was skipped: the data have no date."]


def test_a_broken_plugin_is_named_with_its_line(run, tmp_path):
    (tmp_path / "mine.py").write_text("import newcomb\nnewcomb.Detectr")
    status, _, error = run("demo", "--plugin", "mine.py")
    assert (status, error.count("\n")) == (2, 1)
    assert "plugin mine.py, line 2: AttributeError" in error


@pytest.mark.parametrize(
    "detector",
    [
        nc.DigitDetector(),
        nc.DigitDetector(test="basket"),
        nc.PriceDetector(duty_rate=0.1),
        nc.HabitDetector(),
        nc.ThresholdDetector(thresholds=[500]),
    ],
    ids=["digits", "basket", "prices", "habits", "thresholds"],
)
def test_the_built_in_detectors_keep_the_contract(detector):
    assert nc.check_detector(detector) is None


BREACHES = {
    "another row order": lambda part, own: [part.values[rows[0]] for _, rows in part.each_trader()],
    "partitions": lambda part, own: part.trader_sizes / len(part),
    "a second run with the same seed": lambda part, own: np.random.default_rng().random(
        len(part.trader_sizes)
    ),
    "a market of one row": lambda part, own: part.trader_sizes + 0 * part.values[1],
}


@pytest.mark.parametrize("rule", BREACHES)
def test_the_contract_catches_each_breach(rule):
    class Faulty(nc.Detector):
        def score(self, part, state):
            return nc.Findings(
                measures={"trader": part.traders.names, "x": BREACHES[rule](part, self)}
            )

    with pytest.raises(nc.ContractError, match=f"faulty fails on {rule}"):
        nc.check_detector(Faulty())


def test_settings_reach_the_detectors_that_leave_them_open(frame):
    class Lottery(nc.Detector):
        def score(self, part, state):
            draws = [self.rng(name).random() for name, _ in part.each_trader()]
            return nc.Findings(measures={"trader": part.traders.names, "draw": draws})

    def draws(detector, **options):
        return nc.screen(frame, detectors=[detector], **options).traders["draw"].to_list()

    assert (
        draws(Lottery(), seed=5)
        == draws(Lottery(seed=5), seed=6, partition_rows=9_000)
        != draws(Lottery())
    )
    assert nc.screen(frame, "exact", detectors=["digits"], alpha=0.02).traders.equals(
        nc.screen(frame, detectors=[nc.DigitDetector(test="exact", alpha=0.02)]).traders
    )


@pytest.mark.parametrize(
    ("findings", "message"),
    [
        (lambda: nc.Findings([{"trader": "Z", "grade": "weak", "reason": ""}]), "'Z', who is not"),
        (lambda: nc.Findings([{"trader": "A", "grade": "huge", "reason": ""}]), "not 'huge'"),
        (lambda: nc.Findings([{"trader": "A"}]), "need the column 'grade'"),
        (lambda: nc.Findings(measures={"trader": ["A"], "p_value": [1]}), "'p_value' already"),
        (lambda: nc.Findings(measures={"trader": ["A", "A"], "x": [1, 2]}), "several rows"),
        (pl.DataFrame, "must give Findings, not DataFrame"),
    ],
)
def test_wrong_findings_are_refused(findings, message):
    class Wrong(nc.Detector):
        def score(self, part, state):
            return findings()

    with pytest.raises(nc.ContractError, match=message):
        nc.screen({"trader": ["A"], "value": [1]}, detectors=["digits", Wrong()])
