"""Fitting and scoring prices, against scikit-learn."""

import newcomb as nc
import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from tests.benchmarks.timing import best, command, faster, megabytes, note, once, python, within

_FIT_AND_SCORE = """
import sys, newcomb as nc, polars as pl
rows = pl.read_parquet(sys.argv[1])
nc.fit(rows).score(rows)
"""


def described(rows, goods):
    """A synthetic market whose descriptions name a model, common words and a serial number."""
    rng = np.random.default_rng(0)
    good, model = rng.zipf(1.3, rows) % goods, rng.zipf(1.3, rows) % 300
    words = pl.Series([f"{'bcdfglmnprst'[at % 12]}a{at:x}ne" for at in range(5_000)])
    parts = [words.gather((model * 7 + good + at * 601) % 5_000) for at in range(3)]
    parts += [words.gather(rng.zipf(1.2, rows) % 5_000) for _ in range(5)]
    parts.append(pl.Series(rng.integers(10**8, size=rows)).cast(pl.String))
    quantity = rng.lognormal(2, 1.2, rows).round() + 1
    weight = (quantity * (1 + model % 17) * rng.lognormal(0, 0.1, rows)).round(1)
    return pl.select(
        trader=pl.format("T{}", pl.Series((rng.random(rows) ** 3 * rows / 30).astype(int))),
        product=pl.Series(840_000 + good).cast(pl.String),
        description=pl.concat_str(*parts, separator=" "),
        origin=pl.Series(["CN", "DE", "US", "BR"]).gather(model % 4),
        quantity=pl.Series(quantity),
        weight=pl.Series(weight),
        value=pl.Series((weight * (2 + model % 23) * rng.lognormal(0, 0.25, rows)).round(2)),
    )


def neighbours_by_good(rows):
    for good in rows.partition_by("product"):
        words = TfidfVectorizer().fit_transform(good["description"].to_list())
        search = NearestNeighbors(n_neighbors=min(30, good.height), metric="cosine", n_jobs=-1)
        nearest = search.fit(words).kneighbors(words, return_distance=False)
        np.median((good["value"] / good["weight"]).to_numpy()[nearest], axis=1)


def prices(folder):
    rows = described(100_000, 100)
    ours, theirs = best(lambda: nc.fit(rows).score(rows)), once(lambda: neighbours_by_good(rows))
    faster("Fit and score 100,000 rows with descriptions", ours, theirs, "scikit-learn", 20)

    numbers = rows.select(pl.col("product").cast(pl.Int64), "quantity", "weight").to_numpy()
    trees = HistGradientBoostingRegressor(random_state=0).fit(numbers, rows["value"].log())
    theirs = best(lambda: [trees.predict(numbers[at : at + 1]) for at in range(200)]) / 200
    for goods in (100, 1):
        usages = []
        for size in (100_000, 1_000_000):
            (rows := described(size, goods)).write_parquet(path := folder / "described.parquet")
            usages.append(python("-c", _FIT_AND_SCORE, path, runs=2))
            model, new = nc.fit(rows), rows.head(200).to_dicts()
            ours = best(lambda model=model, new=new: [model.score_one(**row) for row in new]) / 200
            faster(f"score_one, {size:,} rows of {goods} goods", ours, theirs, "boosted trees", 3)
        (small, large), job = usages, f"Ten times the rows, {goods} goods"
        within(f"{job}: time", large.seconds, small.seconds, "a tenth", 12)
        within(f"{job}: memory", large.megabytes, small.megabytes, "a tenth", 12, megabytes)

    described(100_000, 100).write_csv(path := folder / "described.csv")
    saved = folder / "described.model"
    note("newcomb fit, 100,000 rows", command("fit", path, "--out", saved).seconds)
    note("newcomb score, 100,000 rows", command("score", path, "--model", saved).seconds)
