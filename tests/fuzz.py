"""Feed damaged input to the readers: `python -m tests.fuzz SECONDS [FIRST_SEED]`.

A finding is any exception that is not one of newcomb's own. A seed fixes its trial.
"""

import io
import json
import random
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import newcomb as nc
import polars as pl
from newcomb.output.terminal import inspection_text
from newcomb.reading.dates import readings
from newcomb.reading.inspection import inspected
from newcomb.reading.vocabulary import vocabulary

STORED = Path(__file__).with_name("stored")
PIECES = [
    *"0159.,;-+ '\"()/:%$€\t\n\r\0eET\u00a0\u2212\u0663\u00b2\uff15\u0130\u5e74\ufeff",
    *("000", "1e999", "9" * 400, "nan", "inf", "kg", "USD", "Mar", "2026", "31", "Total", "sep="),
]
ODD_VALUES = [None, -1, 0, 2**70, 1.5, float("nan"), "", "x", True, [], [[]], [1, "x"], {}, {"": 1}]
HEADINGS = ["Importer", "HS Code", "Date", "Quantity", "Unit", "Value (EUR)", "Description"]


def damaged(text, rng):
    """Insert, cut or repeat a few short runs of a text or of bytes."""
    for _ in range(rng.randint(1, 6)):
        at = rng.randint(0, min(len(text), rng.choice([80, len(text)])))
        piece = rng.choice(PIECES)
        if isinstance(text, bytes):
            piece = rng.choice([piece.encode(), rng.randbytes(rng.randint(1, 4))])
        piece = rng.choice([piece, piece, text[:0], text[at : at + 30] * 2])
        text = text[:at] + piece + text[at + rng.choice([0, 1, len(piece), 20]) :]
    return text


def altered(value, rng):
    """Replace or remove one value somewhere in a JSON document."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = altered(value[key], rng)
    return value


def reshaped(frame, rng):
    """Cut a table, or remove, empty, retype or scale one of its columns."""
    if not frame.width:
        return frame
    name = rng.choice(frame.columns)
    other = rng.choice([None, "x", -1, 10**9, float("nan")])
    return rng.choice(
        [
            frame.head(rng.randint(0, 3)),
            frame.drop(name),
            frame.with_columns(pl.lit(other).alias(name)),
            frame.with_columns(pl.lit(None, frame[name].dtype).alias(name)),
        ]
    )


def repacked(content, rng):
    """Damage a zip archive: its bytes, or one entry under a correct checksum."""
    if rng.random() < 0.2:
        return damaged(content, rng)
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        chosen = rng.choice(old.namelist() + old.namelist()[:1] * 3)
        for name in old.namelist():
            entry = old.read(name)
            if name != chosen:
                pass
            elif name.endswith(".json") and rng.random() < 0.8:
                entry = json.dumps(altered(json.loads(entry), rng))
            elif name.endswith(".parquet") and rng.random() < 0.7:
                reshaped(pl.read_parquet(entry), rng).write_parquet(buffer := io.BytesIO())
                entry = buffer.getvalue()
            else:
                entry = damaged(entry, rng)
            new.writestr(name, entry)
    return out.getvalue()


class Trials:
    """Each `try_` method makes one damaged input and gives it to newcomb."""

    def __init__(self, folder):
        self.path = folder / "input"
        rows = [
            [f"T{i % 3}", "0901.11", f"{i + 10}/03/2026", i + 1, "kg", f"1.2{i:02},5", "Coffee"]
            for i in range(12)
        ]
        self.table = pl.DataFrame(rows, HEADINGS, orient="row")
        self.table.write_excel(folder / "book.xlsx")
        market = nc.SyntheticMarket(traders=12, goods=4).generate()
        market = nc.plant(market, nc.Undervaluation(tau=1, share=0.2), min_transactions=5).market
        market.save(folder / "market")
        nc.screen(market).save(folder / "result")
        nc.fit(market).save(folder / "model")
        (folder / "market-v1.newcomb").write_bytes((STORED / "market-v1.newcomb").read_bytes())

    def written(self, content, suffix=""):
        path = self.path.with_suffix(suffix)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def repacked(self, name, rng, suffix=""):
        return self.written(repacked((self.path.parent / name).read_bytes(), rng), suffix)

    def try_numbers(self, rng):
        seeds = ["1.234,56", "(1,234.56)", "USD 12", "12 kg", "1 234-", "1.5e3", ""]
        cells = pl.Series([damaged(rng.choice(seeds), rng) for _ in range(500)])
        for reader in (vocabulary().money, vocabulary().measures):
            reader.evidence(cells)
            for comma in (False, True):
                assert len(reader.read(cells, comma)["numbers"]) == len(cells)
                reader.units(cells, comma)

    def try_dates(self, rng):
        seeds = ["25/03/2026", "2026-03-25T10:00", "25 Mar 26", "46106", "20260325", "2026M03", ""]
        for _ in range(200):
            for day in readings(damaged(rng.choice(seeds), rng)).values():
                assert 1900 <= day.year < 2100

    def try_text_table(self, rng):
        text = rng.choice(
            [
                "Imports\n\n" + self.table.write_csv(separator=rng.choice(";,\t|")),
                self.table.write_json(),
                self.table.write_ndjson(),
            ]
        )
        content = damaged(text, rng) if rng.random() < 0.5 else damaged(text.encode(), rng)
        self.read(self.written(content, ".csv" if text[0] == "I" else ".json"))

    def try_workbook(self, rng):
        self.read(self.repacked("book.xlsx", rng, ".xlsx"))

    def read(self, path):
        list(map(inspection_text, inspected(nc.scan(path))))
        market = nc.Market(nc.scan(path))
        assert market.quality.rows_used == len(market)

    def try_market(self, rng):
        name = rng.choice(["market", "market-v1.newcomb"])
        nc.screen(nc.Market.load(self.repacked(name, rng)), test="asymptotic")

    def try_result(self, rng):
        name = rng.choice(["result", STORED / "result-v1.newcomb"])
        result = nc.ScreenResult.load(self.repacked(name, rng))
        str(result)
        result.audit_list(audits=3)

    def try_model(self, rng):
        model = nc.MarketModel.load(self.repacked("model", rng))
        model.score(model.market.transactions.head(3))

    def try_configuration(self, rng):
        text = (STORED / "study-v1.toml").read_text()
        nc.load_study(self.written(damaged(rng.choice([text, text.encode()]), rng), ".toml"))

    def try_checkpoint(self, rng):
        lines = (STORED / "checkpoint-v1.jsonl").read_text().splitlines()
        at = rng.randrange(len(lines))
        lines[at] = rng.choice(
            [damaged(lines[at], rng), json.dumps(altered(json.loads(lines[at]), rng))]
        )
        checkpoint = self.written("\n".join(lines) + "\n")
        str(nc.run_study(STORED / "study-v1.toml", checkpoint=checkpoint))

    @classmethod
    def names(cls):
        return [name for name in vars(cls) if name.startswith("try_")]

    def run(self, seed):
        """Make the trial of this seed, and say whether newcomb took the input."""
        try:
            getattr(self, self.names()[seed % len(self.names())])(random.Random(seed))
        except nc.NewcombError:
            return False
        return True


def main(seconds, seed=0):
    findings, outcomes, end = {}, Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(Path(folder))
        while time.monotonic() < end:
            try:
                outcomes["taken" if trials.run(seed) else "refused"] += 1
            except (Exception, pl.exceptions.PanicException) as error:
                outcomes["failed"] += 1
                frames = traceback.extract_tb(error.__traceback__)
                last = [own for own in frames if "site-packages" not in own.filename][-1]
                place = f"{frames[2].name}, {Path(last.filename).name}:{last.lineno}"
                if findings.setdefault((place, type(error)), seed) == seed:
                    print(f"seed {seed}, {place}: {error!r:.140}", flush=True)
            seed += 1
    print(dict(outcomes))
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
