from pathlib import Path

import matplotlib
import newcomb as nc
import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from newcomb.cli import main
from python_calamine import CalamineWorkbook

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
STRATEGIES = ["rescaling", "basket", "market", "two-stage", "exact", "asymptotic"]


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared are not here")
    return folder


@pytest.fixture(scope="session")
def planted():
    honest = nc.SyntheticMarket(traders=300, goods=60, seed=3).generate()
    frauds = [nc.DiracFraud(tau=0.5, share=0.04), nc.Undervaluation(tau=1, share=0.03)]
    return nc.plant(honest, frauds, min_transactions=80)


@pytest.fixture(scope="session")
def frame(planted):
    return planted.market.transactions.drop("row")


@pytest.fixture(scope="session")
def result(frame):
    return nc.screen(frame, thresholds=[1000], duty_rate=0.1)


@pytest.fixture(autouse=True)
def families_as_they_were():
    """Forget the classes that a test defines, so that no later test sees them in a schema."""
    # The built-in members load with this class, and must not be forgotten with a test's own.
    assert nc.Study
    families = [
        nc.Detector,
        nc.Strategy,
        nc.Statistic,
        nc.Contamination,
        nc.DigitLaw,
        nc.TraderConfiguration,
    ]
    before = [dict(family.kinds) for family in families]
    yield
    for family, kinds in zip(families, before, strict=True):
        family.kinds.clear()
        family.kinds.update(kinds)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and give its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def sheets_of(path):
    """Read a workbook back with another library than the one that wrote it."""
    book = CalamineWorkbook.from_path(path)
    cells = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }
    return {
        name: pl.DataFrame(
            [[None if cell == "" else cell for cell in row] for row in rows],
            headings,
            orient="row",
            infer_schema_length=None,
        )
        for name, (headings, *rows) in cells.items()
    }
