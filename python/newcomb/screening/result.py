"""The outcome of a screen."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from newcomb import _core
from newcomb.errors import DataError, OptionError
from newcomb.market.market import as_market
from newcomb.market.quality import Quality
from newcomb.screening import ranking
from newcomb.screening.dossier import Details, Dossier
from newcomb.screening.health import Health
from newcomb.screening.settings import ScreenSettings

Order = Literal["evidence", "value"]
_KEYS = ("trader", "currency", "stratum")


@dataclass(frozen=True, eq=False, repr=False)
class ScreenResult:
    """A ranked list of traders, with the evidence and all that is needed to reproduce it.

    A flag is a lead for audit, not a finding of fraud.
    """

    traders: pl.DataFrame
    """One row per trader (and currency and stratum, if several), most suspicious first."""
    low_rows: pl.DataFrame
    """Every row with a low unit price, its reference price and value gap, largest gap first."""
    settings: ScreenSettings
    options: dict[str, Any]
    """The reading options that were given."""
    quality: Quality
    fingerprint: str
    reference_fingerprint: str | None = None
    version: str = _core.VERSION
    details: dict[str | None, Details | None] = field(default_factory=dict)

    @property
    def flagged(self) -> pl.DataFrame:
        """The flagged traders."""
        return self.traders.filter("flagged")

    @property
    def set_aside(self) -> pl.DataFrame:
        """The rows that were not used, with the reason."""
        return self.quality.set_aside

    @cached_property
    def low_prices(self) -> pl.DataFrame:
        """The traders with low unit prices, whatever their digits show, the surest first."""
        return ranking.low_priced(self.traders)

    @cached_property
    def health(self) -> Health:
        """A check of the screen itself."""
        return Health.of(self.traders)

    @property
    def headline(self) -> str:
        """The answer, in one sentence."""
        flags, tested = int(self.traders["flagged"].sum()), self.health.tested
        if not tested:
            return f"None of the {self.traders.height:,} traders could be tested."
        return (
            f"{flags:,} of {tested:,} tested traders {'is' if flags == 1 else 'are'} flagged for "
            "digits that look invented."
        )

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before trusting the list."""
        test, cautions = self.settings.test, []
        if test.caution and self.health.tested:
            many = int(self.traders.filter(pl.col("p_value").is_not_null())["many_products"].sum())
            thumb = (
                f"{many:,} of {self.health.tested:,} tested traders meet the paper's rule of "
                "thumb, m >= 0.2 n."
            )
            cautions.append(f"{test.caution} {thumb}")
        if test.own_level and self.settings.fdr:
            cautions.append(
                f"The {test.kind} test decides at a level, so the false discovery rate was not "
                "used."
            )
        if "quantity" not in self.quality.columns and self.quality.columns:
            cautions.append(
                "No quantity column was found, so the test is weak and prices were not compared."
            )
        return cautions + ([] if self.health.is_sound else [self.health.message])

    def audit_list(self, order: Order = "evidence", audits: int | None = None) -> pl.DataFrame:
        """List the flagged traders and those whose prices are low as a rule, cut to `audits`.

        `value_at_stake` is the value gap or, if more, the invented share of a flagged trader's
        value.
        """
        if order not in ("evidence", "value") or (audits is not None and audits < 0):
            raise OptionError("order must be evidence or value, and audits not negative")
        leads = ranking.audit_leads(self.traders)
        if order == "value":
            if "currency" in leads.columns and leads["currency"].n_unique() > 1:
                raise OptionError(
                    "order: values in different currencies cannot be ranked; use only_currency"
                )
            leads = leads.sort(
                "value_at_stake", descending=True, nulls_last=True, maintain_order=True
            )
        return leads if audits is None else leads.head(audits)

    def dossier(
        self, trader: object, *, currency: str | None = None, stratum: str | None = None
    ) -> Dossier:
        """Gather one trader's evidence."""
        given = {"trader": str(trader), "currency": currency, "stratum": stratum}
        found = self._matching(self.traders, given)
        if found.height != 1:
            raise OptionError(
                f"trader {trader!r} is listed {found.height} times: give its currency or stratum"
                if found.height
                else f"trader: there is no trader {trader!r} in this result"
            )
        return self.dossier_of(found.row(0, named=True))

    def dossier_of(self, row: dict[str, Any]) -> Dossier:
        """Gather the evidence for a row of `traders`."""
        details = self.details.get(row.get("stratum"))
        if details is None or not self.has_rows(row):
            raise DataError(
                f"the rows of trader {row['trader']!r} are not at hand: a saved result keeps none, "
                "and a screen in parts only those of the leading traders"
            )
        return Dossier(row, details, self.settings, self._matching(self.low_rows, row))

    def has_rows(self, row: dict[str, Any]) -> bool:
        """Say whether a row of `traders` can have a dossier."""
        details = self.details.get(row.get("stratum"))
        return details is not None and details.market.has_account(
            row["trader"], row.get("currency")
        )

    @staticmethod
    def _matching(frame: pl.DataFrame, row: dict[str, Any]) -> pl.DataFrame:
        return frame.filter(
            **{key: row[key] for key in _KEYS if key in frame.columns and row.get(key) is not None}
        )

    def declarations(
        self, order: Order = "evidence", audits: int = 100, each: int = 10
    ) -> pl.DataFrame:
        """List the `each` rows to pull first for the first `audits` traders of the audit list."""
        leads = [
            row
            for row in self.audit_list(order, audits).iter_rows(named=True)
            if self.has_rows(row)
        ]
        frames = [self.dossier_of(row).declarations(each) for row in leads]
        empty = pl.DataFrame(schema={"trader": pl.String, "row": pl.UInt32, "reason": pl.String})
        return pl.concat(frames, how="diagonal") if frames else empty

    def was_run_on(self, data: Any) -> bool:
        """Say whether these are the transactions that were screened."""
        return as_market(data).fingerprint == self.fingerprint

    def save(self, path: str | Path) -> None:
        """Write the result, without the market's rows, in a versioned format."""
        from newcomb.io.archive import save_result

        save_result(self, Path(path))

    @staticmethod
    def load(path: str | Path) -> "ScreenResult":
        """Open a result written by `save`."""
        from newcomb.io.archive import load_result

        return load_result(Path(path))

    def report(
        self, path: str | Path, order: Order = "evidence", audits: int | None = None
    ) -> None:
        """Write a self-contained HTML report."""
        from newcomb.report.pages import screen_page, write_page

        write_page(screen_page(self, order, audits), Path(path))

    def __repr__(self) -> str:
        return f"<ScreenResult: {self.headline}>"

    def _repr_html_(self) -> str:
        from newcomb.report.notebook import screen_html

        return screen_html(self)
