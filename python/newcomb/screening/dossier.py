"""Everything about one trader that tells an officer what to inspect."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from newcomb.arrays import Floats
from newcomb.errors import NoVerdictError
from newcomb.laws.digits import Digits, contains, digit, labels, margin
from newcomb.market.coded import SEPARATOR
from newcomb.market.market import Market
from newcomb.screening.habits import WORTH_ESTIMATING, threshold_name
from newcomb.screening.settings import ScreenSettings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAND_BLOCKS = 32
_PLOTTED_ROWS = 600
# The peak of a broad hump can be a band of a value or two, which is no recurring amount.
_FEWEST_RECURRING = 5


@dataclass(frozen=True)
class Details:
    """The rows behind one stratum's result."""

    market: Market
    """All traders, or after a screen in parts the leading ones."""
    peers: Market
    """The rows that are drawn behind a trader's own: all, or a sample."""
    summary: Any


class Dossier:
    """One trader's evidence, computed when it is asked for."""

    def __init__(
        self,
        row: dict[str, Any],
        details: Details,
        settings: ScreenSettings,
        low_rows: pl.DataFrame,
    ) -> None:
        self.row = row
        """The trader's row of `ScreenResult.traders`."""
        self.low_rows = low_rows
        """Its rows with a low unit price, with the reference price and the value gap."""
        self.settings, self._details, self._market = settings, details, details.market
        self._account = details.market.account_of(row["trader"], row.get("currency"))
        self._rows = details.market.book.rows(self._account)

    def __repr__(self) -> str:
        return f"<Dossier of {self.row['trader']!r}: {self.finding}>"

    @cached_property
    def transactions(self) -> pl.DataFrame:
        """The trader's rows, with their place in the source."""
        return self._market.table.to_frame(self._rows)

    @property
    def is_tested(self) -> bool:
        return self.row["p_value"] is not None

    @property
    def finding(self) -> str:
        """What stands out, in plain words."""
        return finding(self.row)

    def _require_test(self) -> None:
        if not self.is_tested:
            raise NoVerdictError(
                f"trader {self.row['trader']!r} was not tested: {self.row['status']}"
            )

    @cached_property
    def _counts(self) -> tuple[Floats, Floats]:
        """The tested values' counts, and the law that they are held to."""
        self._require_test()
        test = self.settings.test
        (counts,) = test.tested_counts(
            self._market, self._details.summary, np.array([self._account]), test.null_digits
        )
        return counts.astype(np.float64), test.expected(counts)

    @cached_property
    def _null_counts(self) -> Floats:
        self._require_test()
        test = self.settings.test.band_test(self._market, self._details.summary, self.settings.seed)
        return (
            test.null_counts(self._account, _BAND_BLOCKS)
            .reshape(-1, len(self._counts[0]))
            .astype(np.float64)
        )

    @property
    def telling_digits(self) -> Digits:
        """The digits in which the trader's pattern shows best."""
        simulated, peak = self.settings.test.null_digits, self.row["digits"]
        return (
            "first" if contains(simulated, "first") and (peak is None or peak < 10) else simulated
        )

    def digits(self, digits: Digits | None = None) -> pl.DataFrame:
        """Set the `observed` share of each digit beside the `expected` one of the test's null.

        For each digit, 95% of honest traders like this one lie from `band_low` to `band_high`.
        """
        digits, simulated = digits or self.telling_digits, self.settings.test.null_digits
        counts, null = (
            margin(table, simulated, digits) for table in (self._counts[0], self._null_counts)
        )
        n, ordered = counts.sum(), np.sort(null, axis=0)
        tail = len(ordered) // 40
        shares = {
            "observed": counts,
            "expected": null.mean(axis=0),
            "band_low": ordered[tail],
            "band_high": ordered[-1 - tail],
        }
        return pl.DataFrame(
            {"digit": labels(digits), "count": counts.astype(np.int64)}
            | {name: own / n for name, own in shares.items()}
        )

    def null_distribution(self) -> Floats:
        """Simulate the trader's `statistic`, were it honest."""
        self._require_test()
        test = self.settings.test
        scores = test.simulate(
            self._market, self._details.summary, self._account, self.settings.seed
        )
        return (
            scores if scores.ndim == 1 else scores[:, test.score_names.index(self.row["pattern"])]
        )

    def declarations(self, top: int = 10) -> pl.DataFrame:
        """List the rows to pull first, by the value `at_stake` in each, with the `reason`.

        That is a low row's value gap, or the value times the chance that a value with these digits
        is one of those in excess, whichever is more.
        """
        rows, place = (
            self.transactions,
            [name for name in ("file", "row") if name in self.transactions],
        )
        rows = rows.join(
            self.low_rows.select(*place, "reference_price", "value_gap"),
            on=place,
            how="left",
            maintain_order="left",
        )
        digits, chances = self.telling_digits, np.zeros(1000)
        if self.is_tested and self.row["p_value"] <= WORTH_ESTIMATING:
            counts, law = (
                margin(own, self.settings.test.null_digits, digits) for own in self._counts
            )
            excess = np.maximum(0, 1 - counts.sum() * law / np.maximum(counts, 1))
            # Among many pairs, some are in excess by chance; only the peak is evidence.
            chances[labels(digits)] = (
                excess if len(law) <= 10 else excess * (labels(digits) == self.row["digits"])
            )
        suspect = (
            pl.Series(chances).gather(rows.select(digit("value", digits)).to_series())
            * rows["value"]
        )
        gap = pl.col("value_gap").fill_null(0)
        reason = (
            pl.when(gap >= suspect)
            .then(pl.lit("low price"))
            .when(gap > 0)
            .then(pl.lit("digits and low price"))
            .otherwise(pl.lit("digits"))
        )
        rows = rows.with_columns(
            reason=reason, at_stake=pl.max_horizontal(gap, suspect).round(self._market.decimals)
        )
        rows = rows.filter(pl.col("at_stake") > 0).sort(
            "at_stake", *place, descending=[True] + [False] * len(place)
        )
        return rows.head(top).drop("by", strict=False)

    def repeated_values(self, top: int = 10) -> pl.DataFrame:
        """List the values that recur, first those that do so with different quantities or goods."""
        rows = self.transactions
        products = (
            pl.col("product").n_unique() if "product" in rows.columns else pl.lit(1, pl.UInt32)
        )
        found = rows.group_by("value").agg(
            count=pl.len(), quantities=pl.col("quantity").n_unique(), products=products
        )
        varied = pl.max_horizontal("quantities", "products")
        return (
            found.filter(pl.col("count") > 1)
            .sort(varied, "count", "value", descending=True)
            .head(top)
        )

    def recurring_amounts(self) -> pl.DataFrame:
        """List the narrow bands in which values crowd, such as one invoice at a drifting rate."""
        values, _, bands = self._market.book.grouping(self._account, (None, None))
        rows = self.transactions
        dated = (
            {"first_date": pl.col("date").min(), "last_date": pl.col("date").max()}
            if "date" in rows.columns
            else {}
        )
        lows, highs = (np.array([values[band[end] - end] for band in bands]) for end in (0, 1))
        band = np.searchsorted(lows, rows["value"].to_numpy(), "right") - 1
        inside = rows.with_columns(band=band).filter(
            rows["value"].to_numpy() <= np.append(highs, 0)[band]
        )
        value = pl.col("value")
        found = inside.group_by("band").agg(
            low=value.min(), high=value.max(), count=pl.len(), **dated
        )
        return (
            found.drop("band")
            .filter(pl.col("count") >= _FEWEST_RECURRING)
            .sort("count", "low", descending=True)
        )

    def bunching(self) -> pl.DataFrame:
        """Count the values just `under` and just `over` each of the screen's thresholds."""
        thresholds = sorted(set(self.settings.thresholds)) if self.settings.evidence else []
        sides = {
            side: [self.row[f"{side}_{threshold_name(t)}"] for t in thresholds]
            for side in ("under", "over")
        }
        return pl.DataFrame(
            {"threshold": thresholds, **sides}, schema_overrides={"threshold": pl.Float64}
        )

    def among_peers(self, product: str | None = None) -> tuple[str, pl.DataFrame]:
        """Name one good, and list `quantity`, `value` and whether each row is the trader's `own`.

        The good is that of `product`, or the one with the largest value gap or the most rows.
        """
        market, peers = self._market, self._details.peers
        goods, counts = np.unique(market.goods.codes[self._rows], return_counts=True)
        names = market.goods.names.gather(goods).to_list()
        if product is None and self.low_rows.height and self.row.get("low_prices"):
            product = self.low_rows["product"][0]
        fitting = [product is None or name.split(SEPARATOR)[0] == product for name in names]
        if not any(fitting):
            raise NoVerdictError(
                f"trader {self.row['trader']!r} has no rows of product {product!r}"
            )
        best = int(np.argmax(counts * np.array(fitting)))
        own = self._rows[market.goods.codes[self._rows] == goods[best]]
        code = peers.goods.find(names[best])
        others = (
            np.zeros(0, np.int64) if code is None else np.flatnonzero(peers.goods.codes == code)
        )
        others = others[
            peers.table.text["trader"].codes[others]
            != peers.table.text["trader"].find(self.row["trader"])
        ]
        frames = [
            pl.DataFrame(
                {
                    "quantity": of.table.quantity[rows],
                    "value": of.table.value[rows],
                    "own": np.full(len(rows), is_own),
                }
            )
            for of, every, is_own in ((peers, others, False), (market, own, True))
            for rows in [every[:: len(every) // _PLOTTED_ROWS + 1]]
        ]
        return " ".join(names[best].split(SEPARATOR)).strip(), pl.concat(frames).drop_nans()

    def plot_digits(self, ax: "Axes | None" = None, digits: Digits | None = None) -> "Axes":
        """Draw the digits against the null's band."""
        from newcomb.report.plots import plot_digits

        return plot_digits(self.digits(digits), ax)

    def plot_null(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the null distribution with the observed statistic."""
        from newcomb.report.plots import plot_null

        return plot_null(self.null_distribution(), self.row["statistic"], ax)

    def plot_market(self, ax: "Axes | None" = None, product: str | None = None) -> "Axes":
        """Draw quantity against value, the trader among the market (the paper's Figure 1)."""
        from newcomb.report.plots import plot_market

        return plot_market(*self.among_peers(product), ax)

    def _repr_html_(self) -> str:
        from newcomb.report.notebook import table_html

        return table_html(f"{self.row['trader']}: {self.finding}", self.declarations())


def digit_pattern(row: dict[str, Any]) -> str:
    """Say in a few words which digits drove a tested trader's result."""
    if row["digits"] is None:
        return "too many high leading digits"
    place = next((word for word in ("second", "third") if row["pattern"] == f"{word} digit"), None)
    if place and row["digits"] < 10:
        return f"too many values with {place} digit {row['digits']}"
    return f"too many values starting with {row['digits']}"


def finding(row: dict[str, Any]) -> str:
    """Describe a row of `ScreenResult.traders` in plain words."""
    if row["p_value"] is None:
        words = f"The digits were not tested: {row['status']}."
    elif row["flagged"]:
        words = f"Flagged: {digit_pattern(row)}."
        if row.get("invented_share"):
            words += (
                f" About {row['invented_share']:.0%} of the tested values would have to be "
                "invented to explain it."
            )
    elif row["p_value"] <= 0.01:
        words = (
            f"Not flagged. There are {digit_pattern(row)}, but the evidence falls short of a flag."
        )
    else:
        words = "Nothing unusual in the digits" + (
            ", though the test was weak." if row["status"] != "tested" else "."
        )
    if row.get("n_low"):
        words += (
            f" {row['n_low']:,} of {row['n_compared']:,} comparable rows have a unit price far "
            "under other traders'."
        )
    return words
