"""What `screen` returns."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from newcomb import _core
from newcomb.api.dossier import Dossier
from newcomb.base.arrays import Record, TableLike, as_frame, only, where
from newcomb.base.errors import NoVerdictError, OptionError
from newcomb.base.fork import uses_polars_threads
from newcomb.data.market import fingerprint_of
from newcomb.detectors.digits.health import Health
from newcomb.detectors.prices.detector import LOW_ROW_SCHEMA
from newcomb.detectors.prices.grading import low_priced
from newcomb.output.tables import trader_table
from newcomb.reading.files import scan
from newcomb.reading.lookup import whole_table
from newcomb.reading.market import Market, MarketLike
from newcomb.reading.options import MarketOptions
from newcomb.reading.source import Source
from newcomb.screening import across
from newcomb.screening.audits import history_of
from newcomb.screening.result import Order, ScreenRecord, matching


class ScreenResult(ScreenRecord):
    """A ranked list of traders, with the evidence and all that is needed to reproduce it.

    `screen` and `load` make one. `traders` is the ranked list, `findings` holds what each detector
    found, and `audit_list` says whom to audit. A flag is a lead, not a finding of fraud.

    >>> from newcomb import SyntheticMarket, screen
    >>> screen(SyntheticMarket(traders=30).generate()).save("result.newcomb")
    >>> ScreenResult.load("result.newcomb").traders.height
    30
    """

    @classmethod
    def of(cls, record: ScreenRecord) -> Self:
        return cls(**vars(record))

    @property
    def flagged(self) -> pl.DataFrame:
        """The traders that the digit test flags."""
        return (
            where(self.traders, self.traders["flagged"])
            if "flagged" in self.traders
            else self.traders.clear()
        )

    @property
    def low_rows(self) -> pl.DataFrame:
        """Every row with a low price, with its reference and value gap, largest gap first."""
        return self.marked_rows.get("prices", pl.DataFrame(schema=LOW_ROW_SCHEMA))

    @cached_property
    def low_prices(self) -> pl.DataFrame:
        """The traders with low unit prices, whatever their digits show, the lowest first."""
        return low_priced(self.traders) if "prices" in self.overviews else self.traders.clear()

    @cached_property
    def health(self) -> Health:
        """A check of the digit test itself."""
        if "flagged" not in self.traders:
            raise NoVerdictError(
                "there is no digit test to check: the screen had no digit detector"
            )
        return Health.of(self.traders)

    @uses_polars_threads
    def dossier(
        self, trader: object, *, currency: str | None = None, stratum: str | None = None
    ) -> Dossier:
        """Gather one trader's evidence.

        Args:
            trader: The trader's id or name, in any of its spellings.
            currency: Which of its currencies is meant, if it is listed once for each.
            stratum: Which of its strata is meant, if it is listed once for each.
        """
        keys = {"currency": currency, "stratum": stratum}
        found = matching(self.traders, keys | {"trader": str(trader)})
        for column in only(self.traders, "trader", "name"):
            if found.is_empty():
                is_alike = _core.spelling_keys(column.fill_null("")) == _core.spelling_key(
                    str(trader)
                )
                found = matching(where(self.traders, is_alike), keys)
        if found.height != 1:
            raise OptionError(
                f"trader {trader!r} is listed {found.height} times: give its currency or stratum"
                if found.height
                else f"trader: there is no trader {trader!r} in this result"
            )
        return self.dossier_of(found.row(0, named=True))

    def dossier_of(self, row: Record) -> Dossier:
        """Gather the evidence for a `row` of `traders`."""
        return Dossier(row, self.case_of(row), matching(self.low_rows, row), self)

    @uses_polars_threads
    def shipments(self) -> pl.DataFrame:
        """Rank single declarations by `value_at_stake`, for offices that inspect shipments."""
        return across.shipments(self)

    @uses_polars_threads
    def in_common(self, *columns: str) -> pl.DataFrame:
        """List the brokers, offices, suppliers and products with more leads than size explains.

        Args:
            columns: Roles or columns of the source to look at in place of those four.
        """
        return across.in_common(self, columns) if columns else across.usual_in_common(self)

    @uses_polars_threads
    def with_audits(self, audits: TableLike | str | Path) -> Self:
        """Give this result with a plan that allows for past audits. `history` says what they did.

        Args:
            audits: A table or a file with a `trader` or a `declaration`, an `outcome` (fraud,
                cleared or trusted) and perhaps a `date`.
        """
        if isinstance(audits, str | Path):
            audits = whole_table(scan(audits))
        return replace(self, history=history_of(self, as_frame(audits)))

    def was_run_on(self, data: MarketLike) -> bool:
        """Say whether `data` are the rows that were screened, in every column that was used.

        A table or a scan is read with the options that the screen was given.
        """
        if not isinstance(data, Market):
            names = (
                type(data.options).model_fields
                if isinstance(data, Source)
                else MarketOptions.model_fields
            )
            own = data.options.recorded if isinstance(data, Source) else {}
            data = Market(
                data, **{name: self.options[name] for name in self.options if name in names} | own
            )
        # Strata are a choice of the screen's, which a market read without them cannot speak to.
        roles = [role for role in self.role_fingerprints if role != "by" or role in data.rows.text]
        return data.fingerprint == self.fingerprint and all(
            fingerprint_of(data.checksum(role)) == self.role_fingerprints[role] for role in roles
        )

    @uses_polars_threads
    def save(self, path: str | Path) -> None:
        """Write the result to `path` in a versioned format, with its leads' rows and exhibits."""
        from newcomb.screening.storage import save_record

        save_record(self, Path(path))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a result that `save` wrote to `path`, in this or any earlier version."""
        from newcomb.screening.storage import load_record

        return cls.of(load_record(Path(path)))

    @uses_polars_threads
    def report(
        self, path: str | Path, order: Order = "evidence", audits: int | None = None
    ) -> None:
        """Write a self-contained HTML report to `path`. The rest is as for `audit_list`."""
        from newcomb.output.pages import screen_page, write_page

        write_page(screen_page(self, order, audits), Path(path))

    def __repr__(self) -> str:
        return f"<ScreenResult: {self.headline}>"

    def _repr_html_(self) -> str:
        from newcomb.output.notebook import table_html

        leading = trader_table(self.with_findings(self.traders.head(10)))
        return table_html(self.headline, leading, [*self.cautions, self.quality.account()])
