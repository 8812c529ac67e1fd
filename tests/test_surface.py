"""The public names: their types, their docstrings, and the flags that follow from them."""

import inspect
import re
import subprocess
import sys

import newcomb as nc
import pytest
from newcomb.base.model import Model, described
from newcomb.data.roles import ROLES
from newcomb.reading.options import FileKeywords, FileOptions, MarketKeywords

from tests.conftest import ROOT

PUBLIC = {name: getattr(nc, name) for name in nc.__all__}
# The library makes these, and their attributes are described where they are declared.
RESULTS = ("ScreenResult", "StudyResult", "CheckResult", "Fit", "MarketModel", "Score")


@pytest.mark.parametrize(
    "name",
    [name for name, own in PUBLIC.items() if inspect.isfunction(own) or inspect.isclass(own)],
)
def test_every_parameter_is_described(name):
    own = PUBLIC[name]
    assert own.__doc__.strip()
    if name in RESULTS or (inspect.isclass(own) and issubclass(own, Exception)):
        return
    is_model = inspect.isclass(own) and issubclass(own, Model)
    parameters = set(own.model_fields if is_model else inspect.signature(own).parameters) - {"kind"}
    words = described(own.__doc__) | (
        described(own.__init__.__doc__) if inspect.isclass(own) else {}
    )
    assert parameters <= set(words)


@pytest.mark.parametrize("model", [nc.Study, nc.ScreenSettings, FileOptions])
def test_every_field_is_described_in_the_schema(model):
    schema = model.model_json_schema()
    for own in [schema, *schema.get("$defs", {}).values()]:
        assert own["description"]
        assert "Args:" not in own["description"]
        assert [
            name for name, field in own["properties"].items() if not field.get("description")
        ] == []


def test_keywords_flags_and_the_form_follow_the_models(run):
    assert list(MarketKeywords.__annotations__) == list(nc.MarketOptions.model_fields)
    assert list(FileKeywords.__annotations__) == list(FileOptions.model_fields)
    settings = set(nc.ScreenSettings.model_fields) - {"version"}
    assert settings | set(ROLES) <= set(inspect.signature(nc.screen).parameters)
    flags = set(re.findall(r"^  --(?:no-)?([\w-]+)", run("screen", "--help")[1], re.MULTILINE))
    of_tests = {name for test in nc.Strategy.kinds.values() for name in test.model_fields} - {
        "kind"
    }
    for name in {*settings, *FileOptions.model_fields, *of_tests}:
        assert {name.replace("_", "-"), name.replace("_", "-").removesuffix("s")} & flags, name


def test_every_option_of_a_test_has_a_flag_that_reaches_it(run, frame):
    frame.head(200).write_csv("m.csv")
    for flags, test in [
        (
            "market --weighting uniform --exceedances 3",
            nc.MarketTest(weighting="uniform", exceedances=3),
        ),
        ("two-stage --kept 200", nc.TwoStageTest(kept=200)),
        (
            "exact --statistic power-divergence --power 0.5",
            nc.ExactTest(statistic="power_divergence", power=0.5),
        ),
    ]:
        assert run("screen", "m.csv", "--save", "r", "--test", *flags.split())[0] == 0
        assert nc.ScreenResult.load("r").settings.test == test


PROGRAM = """
import polars as pl
import newcomb as nc

class Mine(nc.Detector[None]):
    def score(self, part: nc.Market, state: None) -> nc.Findings:
        return nc.Findings({"trader": ["A"], "grade": ["weak"], "reason": ["Why not."]})

rows: nc.TableLike = pl.DataFrame()
nc.screen(rows, "exact", fdr=0.1, trader="EORI", detectors=[nc.DigitDetector(), Mine()])
nc.screen(nc.scan("a.csv", sheet="*"), fdrr=0.1)  # wrong
nc.screen(rows, fdr="low")  # wrong
nc.read("a.csv", encodng="cp1250")  # wrong
nc.Market(rows, product_digit=6)  # wrong
nc.check(rows, vlaue="Amount")  # wrong
nc.screen(3.5)  # wrong
"""


def test_mypy_rejects_a_misspelt_option_and_nothing_else(tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", path], cwd=ROOT, capture_output=True, text=True, check=False
    )
    wrong = {at for at, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program\.py:(\d+): error", done.stdout))) == wrong, done.stdout
