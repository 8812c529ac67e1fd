import json
import re
import subprocess
import sys

import newcomb as nc
import polars as pl
import pytest


def test_demo_scores_itself_and_writes_a_report(run, tmp_path):
    status, output, _ = run("demo")
    caught, planted, wrong = map(
        int, re.search(r"caught (\d+) of the (\d+) .*?; (\d+)\sof\sits", output, re.DOTALL).groups()
    )
    assert status == 0
    assert caught >= 0.7 * planted
    assert wrong <= 3
    assert "This market is synthetic" in (tmp_path / "newcomb-demo.html").read_text()


def test_simulate_then_screen_with_every_output(run, tmp_path):
    assert (
        run(
            "simulate",
            "--traders",
            200,
            "--goods",
            30,
            "--fraud",
            "{kind='dirac', pair=88}",
            "--min-transactions",
            100,
            "--out",
            "m.csv",
        )[0]
        == 0
    )
    cheats = set(pl.read_csv("m.csv").filter("fraudster")["trader"])
    outputs = [
        "--out",
        "r.json",
        "--audit-list",
        "a.csv",
        "--declarations",
        "d.parquet",
        "--low-rows",
        "l.csv",
        "--set-aside",
        "s.csv",
        "--save",
        "r.newcomb",
        "--save-market",
        "m.newcomb",
    ]
    status, output, _ = run("screen", "m.csv", *outputs, "--threshold", 150, "--threads", 1)
    assert status == 0
    assert "20,000 rows read = 20,000 used + 0 set aside" in output
    assert "trader = trader, product = product" in output
    assert {
        row["trader"] for row in json.loads((tmp_path / "r.json").read_text()) if row["flagged"]
    } == cheats
    assert cheats <= set(pl.read_parquet("d.parquet")["trader"])
    assert nc.ScreenResult.load("r.newcomb").fingerprint == nc.Market.load("m.newcomb").fingerprint
    assert "many false alarms" in run(
        "screen", "m.csv", "--test", "basket", "--reference", "m.newcomb"
    )[1].replace("\n", " ")
    assert (
        run(
            "simulate",
            "--market",
            "m.csv",
            "--m",
            3,
            "--n",
            20,
            "--traders",
            10,
            "--fraud",
            "none",
            "--out",
            "i.parquet",
        )[0]
        == 0
    )
    assert pl.read_parquet("i.parquet").height == 200


def test_options_override_the_configuration_file(run, frame, tmp_path):
    frame.rename({"value": "cost"}).write_csv("m.csv")
    (tmp_path / "c.toml").write_text(
        'value = "cost"\nfdr = 0.1\nseed = 4\n[test]\nkind = "exact"\nstatistic = "ks"\n'
    )
    assert (
        run(
            "screen",
            "m.csv",
            "--config",
            "c.toml",
            "--alpha",
            0.02,
            "--digits",
            "first-two",
            "--law",
            "bel",
            "--replicates",
            600,
            "--out",
            "r.parquet",
        )[0]
        == 0
    )
    test = nc.ExactTest(statistic="ks", digits="first_two", law="bel", replicates=600)
    assert pl.read_parquet("r.parquet").equals(nc.screen(frame, test, alpha=0.02, seed=4).traders)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("screen missing.csv", "no such file"),
        ("screen /dev/null", "not a regular file"),
        ("screen m.csv --fdr 7", "fdr: "),
        ("screen m.csv --fdr 0.1 --alpha 0.1", "fdr or alpha, not both"),
        ("screen m.csv --test guess", "'rescaling'"),
        ("screen m.csv --digits second", "test.digits: there is no such option"),
        ("screen m.csv --test exact --replicates 99999999999", "test.replicates"),
        ("screen m.csv --encoding zlib", "no text encoding"),
        ("screen m.csv --value price", "no column 'price'"),
        ("screen m.csv --date-from 2026-01-01", "no date column"),
        ("screen m.csv --partition-rows 1 --work-dir nowhere", "--work-dir"),
        ("check m.csv --law nonsense", "law: "),
        ("simulate --out x.csv --tau 2", "fraud.tau"),
        ("study nothing", "cerioli-table-1"),
    ],
)
def test_bad_options_get_one_line_and_status_two(run, tmp_path, arguments, message):
    (tmp_path / "m.csv").write_text("trader,value\nA,1.5\nB,2.5\n")
    status, _, error = run(*arguments.split())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error


def test_names_cannot_drive_the_terminal(run, tmp_path):
    (tmp_path / "m.csv").write_text(
        "trader,value\n" + "".join(f"\x1b[2Jx,{100.37 * 1.13**row}\n" for row in range(60))
    )
    output = run("screen", "m.csv")[1]
    assert "\x1b" not in output
    assert r"\x1b[2Jx" in output


def test_check_and_the_built_in_tables(run, frame):
    frame.write_csv("m.csv")
    status, output, _ = run(
        "check", "m.csv", "--value", "value", "--out", "t.csv", "--replicates", 100, "--full"
    )
    assert status == 0
    assert re.search(r"Observed +Benford +EL +BEL", output)
    assert {"kuiper", "sum_invariance", "mantissa_arc"} <= set(pl.read_csv("t.csv")["test"])
    assert "0.673" in run("study", "grendar-table-a3")[1]
    assert len(run("study", "--list")[1].splitlines()) == 12


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_help_loads_no_heavy_library():
    done = python(
        "import atexit, sys; from newcomb.cli import main; atexit.register(lambda: "
        "print(*sys.modules)); main(['--help'])"
    )
    assert "screen" in done.stdout
    assert not {"polars", "numpy", "pydantic"} & set(done.stdout.split())


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("fastapi", "web", ["serve"]),
        ("distributed", "distributed", ["study", "cerioli-table-3", "--scheduler", "127.0.0.1:1"]),
    ],
)
def test_a_missing_extra_is_named(module, extra, arguments):
    done = python(
        f"import sys; sys.modules[{module!r}] = None; from newcomb.cli import main; "
        f"sys.exit(main({arguments!r}))"
    )
    assert done.returncode == 2
    assert f'pip install ".[{extra}]"' in done.stderr


def test_every_public_name_loads_in_a_new_process():
    assert python("import newcomb as nc; nc.plots; from newcomb import *").stderr == ""
