"""One trader's digits beside those of its null."""

from functools import cached_property

import numpy as np
import polars as pl

from newcomb.base.arrays import Floats, frame_of, joined, only, where
from newcomb.base.errors import NoVerdictError
from newcomb.detectors.context import Case
from newcomb.detectors.findings import Exhibit
from newcomb.inference.strategy import Strategy
from newcomb.laws.digits import Digits, contains, digits_of, labels, margin

_BAND_BLOCKS = 32
# Above this p-value, the digits in excess are noise.
_WORTH_PULLING = 0.05


def require_tested(case: Case) -> None:
    """Refuse a trader whose digits were not tested."""
    if case.row.get("p_value") is None:
        cause = case.row.get("status", "the screen had no digit detector")
        raise NoVerdictError(f"trader {case.row['trader']!r} was not tested: {cause}")


class DigitEvidence:
    """The evidence on a tested trader, computed when it is asked for."""

    def __init__(self, case: Case, test: Strategy, summary: object, seed: int) -> None:
        require_tested(case)
        self.row, self.market = case.row, case.rows
        self.test, self.summary, self.seed = test, summary, seed

    @cached_property
    def _counts(self) -> tuple[Floats, Floats]:
        """The tested values' counts, and the law that they are held to."""
        only_trader = np.zeros(1, np.int64)
        (counts,) = self.test.tested_counts(
            self.market, self.summary, only_trader, self.test.null_digits
        )
        return counts.astype(np.float64), self.test.expected(counts)

    @property
    def telling_digits(self) -> Digits:
        """The digits in which the trader's pattern shows best."""
        simulated, peak = self.test.null_digits, self.row["digits"]
        return (
            "first" if contains(simulated, "first") and (peak is None or peak < 10) else simulated
        )

    def digits(self, digits: Digits | None = None) -> pl.DataFrame:
        """Give the table of `Dossier.digits`."""
        digits, simulated = digits or self.telling_digits, self.test.null_digits
        counts, law = (margin(own, simulated, digits) for own in self._counts)
        null = self.test.band_test(self.market, self.summary, self.seed).null_counts(
            0, _BAND_BLOCKS
        )
        n = counts.sum()
        shares = {"observed": counts / n, "expected": law}
        # A test that is simulated in Python gives scores only, so there is no band.
        if null.size:
            ordered, tail = (
                np.sort(margin(null.astype(np.float64), simulated, digits), axis=0),
                len(null) // 40,
            )
            shares |= {
                "expected": ordered.mean(axis=0) / n,
                "band_low": ordered[tail] / n,
                "band_high": ordered[-1 - tail] / n,
            }
        return frame_of({"digit": labels(digits), "count": counts.astype(np.int64), **shares})

    def null_distribution(self) -> Floats:
        """Simulate the trader's `statistic`, were it honest."""
        scores = self.test.null_scores(self.market, self.summary, 0, self.seed)
        return (
            scores
            if scores.ndim == 1
            else scores[:, self.test.score_names.index(self.row["pattern"])]
        )

    def exhibits(self) -> list[Exhibit]:
        """Show the figures of the test, the digits and the null distribution."""
        figures = ("n_tested", "n_groups", "p_value", "q_value", "at_limit", "invented_share")
        digits = self.digits()
        band = " The pale band holds 95% of honest traders like this one." * ("band_low" in digits)
        return [
            Exhibit(
                "Digit test",
                {name: [self.row[name]] for name in figures},
                caption=(
                    "The q-value is the share of flags that would be due to chance if the list "
                    "ended here."
                ),
            ),
            Exhibit(
                "Digits", digits, chart="shares", caption=f"Tested values by their digits.{band}"
            ),
            Exhibit(
                "Null distribution",
                {"test_statistic": self.null_distribution()},
                chart="histogram",
                caption=(
                    "How far the digits are from what is expected, against simulated honest "
                    "traders."
                ),
                mark=self.row["statistic"],
            ),
        ]

    def _chances(self) -> Floats:
        """Give each row the chance that it is one of those that make the pattern."""
        row, values = self.row, self.market.values
        if row.get("explanation") == "crowd":
            return np.where((values >= row["crowd_low"]) & (values <= row["crowd_high"]), 1.0, 0.0)
        if row["p_value"] > _WORTH_PULLING or row.get("explanation") in ("cap", "floor"):
            return np.zeros(len(values))
        digits, chances = self.telling_digits, np.zeros(1000)
        counts, law = (margin(own, self.test.null_digits, digits) for own in self._counts)
        excess = np.maximum(0, 1 - counts.sum() * law / np.maximum(counts, 1))
        # Some digits are in excess by chance. Only those of the pattern are evidence.
        if len(law) > 10:
            excess *= labels(digits) == row["digits"]
        elif row.get("first_pair") and digits == "first":
            first, last = row["first_pair"] // 10, row["last_pair"] // 10
            excess *= (labels(digits) - first) % 9 <= (last - first) % 9
        chances[labels(digits)] = excess
        return np.asarray(chances[digits_of(values, digits).to_numpy()])

    def rows_to_pull(self) -> pl.DataFrame:
        """Stake each value times the chance that it is among those in excess."""
        stakes = (self._chances() * self.market.values).round(self.market.decimals)
        rows = joined(only(self.market.transactions, "file", "row"), pl.Series("at_stake", stakes))
        return where(rows, stakes > 0)
