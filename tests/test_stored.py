"""Files written by released versions, on a synthetic market. They must open in every later one."""

import io
import json
import shutil
import zipfile

import newcomb as nc
import polars as pl
import pytest

from tests.conftest import ROOT

STORED = ROOT / "tests/stored"


def test_version_1_market_and_result():
    market, result = (
        nc.Market.load(STORED / "market-v1.newcomb"),
        nc.ScreenResult.load(STORED / "result-v1.newcomb"),
    )
    assert market.transactions.shape == (400, 6)
    assert result.traders["n_transactions"].sum() == result.quality.rows_used == 400
    assert result.settings == nc.ScreenSettings(min_transactions=30, thresholds=[1000])
    assert result.was_run_on(market)


def test_a_version_1_result_has_findings_and_a_report_and_saves_again(tmp_path):
    result = nc.ScreenResult.load(STORED / "result-v1.newcomb")
    with zipfile.ZipFile(STORED / "result-v1.newcomb") as archive:
        for name in ("traders", "low_rows", "set_aside"):
            assert getattr(result, name).equals(pl.read_parquet(archive.read(f"{name}.parquet")))
    assert result.fingerprint == "5feba16f794fcd35"
    result.report(tmp_path / "report.html")
    assert result.headline in (tmp_path / "report.html").read_text()
    result.save(tmp_path / "again")
    again = nc.ScreenResult.load(tmp_path / "again")
    assert (again.settings, again.headline) == (result.settings, result.headline)
    assert again.traders.equals(result.traders)


def test_a_version_1_result_with_leads_says_that_it_has_no_rows(result, tmp_path):
    with (
        zipfile.ZipFile(STORED / "result-v1.newcomb") as old,
        zipfile.ZipFile(path := tmp_path / "leads", "w") as new,
    ):
        for name in ("manifest.json", "set_aside.parquet"):
            new.writestr(name, old.read(name))
        for name in ("traders", "low_rows"):
            with new.open(f"{name}.parquet", "w") as file:
                getattr(result, name).write_parquet(file)
    loaded = nc.ScreenResult.load(path)
    assert loaded.findings.filter(detector="digits").equals(
        result.findings.filter(detector="digits")
    )
    assert set(result.low_prices["trader"]) == set(
        loaded.findings.filter(detector="prices")["trader"]
    )
    assert set(result.flagged["trader"]) < set(loaded.audit_list()["trader"])
    with pytest.raises(nc.DataError, match=r"saved by newcomb 0\.1 keeps none"):
        loaded.declarations()


def test_version_1_study_resumes_from_its_checkpoint(tmp_path):
    checkpoint = shutil.copy(STORED / "checkpoint-v1.jsonl", tmp_path / "checkpoint")
    rates = nc.run_study(STORED / "study-v1.toml", checkpoint=checkpoint).rates
    assert rates["n_fraudsters"].to_list() == [10, 10]
    assert checkpoint.read_text() == (STORED / "checkpoint-v1.jsonl").read_text()


def test_a_seed_still_gives_the_stored_p_values():
    """A change here changes users' results, and belongs in the changelog."""
    stored = nc.ScreenResult.load(STORED / "result-v1.newcomb")
    again = nc.screen(nc.Market.load(STORED / "market-v1.newcomb"), settings=stored.settings)
    both = stored.traders.join(again.traders, on="trader")
    # The changelog tells of the traders whose groups are narrow, of whom there is one here.
    assert (both["p_value"] != both["p_value_right"]).sum() == 1


def test_a_later_format_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "future", "w") as archive:
        archive.writestr(
            "manifest.json", json.dumps({"format": "newcomb-market", "format_version": 99})
        )
    with pytest.raises(nc.FileError, match="needs a newer newcomb"):
        nc.Market.load(path)


def repacked(source, path, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for entry in old.namelist():
            new.writestr(entry, change(old.read(entry)) if entry == name else old.read(entry))
    return path


def with_table(change):
    def changed(content):
        change(pl.read_parquet(content)).write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()

    return changed


def with_keys(**keys):
    return lambda content: json.dumps(json.loads(content) | keys)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("manifest.json", lambda content: content.replace(b"version", b"\xfeversion")),
        ("manifest.json", with_keys(format={})),
        ("manifest.json", with_keys(decimals=1.5)),
        ("manifest.json", with_keys(decimals=2**70)),
        ("manifest.json", with_keys(quality={"rows_used": None})),
        ("transactions.parquet", with_table(lambda frame: frame.drop("trader"))),
        ("transactions.parquet", with_table(lambda frame: frame.head(0))),
        ("transactions.parquet", with_table(lambda frame: frame.with_columns(value=-1.0))),
        ("transactions.parquet", with_table(lambda frame: frame.with_columns(quantity="trader"))),
    ],
)
def test_a_damaged_market_is_refused_on_loading(name, change, tmp_path):
    path = repacked(STORED / "market-v1.newcomb", tmp_path / "market", name, change)
    with pytest.raises(nc.FileError, match="market: it is damaged"):
        nc.Market.load(path)


def test_a_result_whose_parts_do_not_belong_together_is_refused(result, tmp_path):
    result.save(saved := tmp_path / "saved")
    for name, change in [
        ("findings.parquet", with_table(lambda frame: frame.head(1))),
        ("manifest.json", with_keys(currency="XXX")),
    ]:
        with pytest.raises(nc.FileError, match="changed since it was saved"):
            nc.ScreenResult.load(repacked(saved, tmp_path / "changed", name, change))
    same = repacked(saved, tmp_path / "same", "manifest.json", with_keys())
    assert nc.ScreenResult.load(same).headline == result.headline


@pytest.mark.parametrize(
    "line", ["[0, [[[190, 191, 10, 9]]]]", "[0, [[[190, 15, 10]]]]", "[0, []]", "[7, [[[1]]]]"]
)
def test_a_checkpoint_with_impossible_counts_is_refused(line, tmp_path):
    header = (STORED / "checkpoint-v1.jsonl").read_text().splitlines()[0]
    (path := tmp_path / "checkpoint").write_text(f"{header}\n{line}\n")
    with pytest.raises(nc.FileError, match="checkpoint is damaged"):
        nc.run_study(STORED / "study-v1.toml", checkpoint=path)


@pytest.mark.parametrize(
    "change", [lambda frame: frame.drop("rank"), lambda frame: frame.with_columns(n_transactions=0)]
)
def test_a_version_1_result_without_a_ranked_list_is_refused(change, tmp_path):
    saved = STORED / "result-v1.newcomb"
    path = repacked(saved, tmp_path / "result", "traders.parquet", with_table(change))
    with pytest.raises(nc.FileError, match="result: it is damaged"):
        nc.ScreenResult.load(path)
