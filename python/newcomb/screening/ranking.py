"""From tracks and evidence to the ranked table of traders, and the lists drawn from it."""

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.arrays import Floats, Ints, nullable, take, texts
from newcomb.inference.conformance import wilson_interval
from newcomb.inference.tracks import Tracks
from newcomb.screening.discoveries import q_values
from newcomb.screening.habits import peer_medians
from newcomb.screening.settings import ScreenSettings

STATUSES = ("tested", "weakly tested", "nothing to test", "too few rows")
# A trader's prices are low as a rule if over this share of its compared rows, and this many, are.
_MOSTLY_LOW, _FEWEST_LOW = 0.25, 3


def decided(
    accounts: pl.DataFrame, eligible: Ints, tracks: Tracks, settings: ScreenSettings
) -> list[pl.Series]:
    """Give the columns of the test's outcome for one stratum."""
    level, has_values = settings.level, tracks.samples[:, 0] > 0
    findings, tested = settings.test.conclude(tracks, level, settings.seed), eligible[has_values]

    def spread(values: np.typing.NDArray[np.generic], filler: float = np.nan) -> Floats:
        """Give every account a value, of which only the tested have their own."""
        full = np.full(accounts.height, filler)
        full[tested] = values[has_values]
        return full

    q = q_values(spread(findings.p_value))
    flagged = spread(findings.at_level(level), 0) > 0 if level else q <= settings.rate
    status = np.full(accounts.height, 3)
    status[eligible] = np.where(has_values, findings.weak, 2)
    patterns, pattern_codes = np.unique(findings.pattern, return_inverse=True)
    sizes, products = accounts["n_transactions"], accounts["n_products"]
    return [
        *(
            accounts[name]
            for name in ("account", "trader", "currency", "n_transactions", "n_products")
        ),
        pl.Series("n_tested", spread(tracks.samples[:, 0], 0).astype(np.int64)),
        pl.Series("n_groups", spread(tracks.samples[:, 1], 0).astype(np.int64)),
        texts("status", STATUSES).gather(status),
        nullable("statistic", spread(findings.statistic)),
        *([nullable("critical_value", spread(findings.critical_value))] if level else []),
        nullable("p_value", spread(findings.p_value)),
        nullable("q_value", q),
        pl.Series("flagged", flagged),
        # The replicates ran out before the exceedances did, so p and q are upper bounds.
        pl.Series("at_limit", spread(tracks.running, 0) > 0),
        texts("pattern", [*patterns.tolist(), None]).gather(
            spread(pattern_codes, len(patterns)).astype(np.int64)
        ),
        nullable("digits", spread(findings.digits), pl.Int64),
        nullable("departure", spread(findings.departure)),
        pl.Series("replicates", spread(tracks.state[:, :, 0].max(axis=1), 0).astype(np.int64)),
        # The paper's rule of thumb for when Benford's law can stand for a trader's own.
        pl.Series("many_products", 5 * products.to_numpy() >= sizes.to_numpy()),
        accounts["total_value"],
    ]


def evidence(accounts: pl.DataFrame, prices: Floats, duty_rate: float | None) -> list[pl.Series]:
    """Give the columns that describe one stratum's traders beside their digits."""
    compared, low, gap = prices
    sizes = accounts["n_transactions"].to_numpy()
    columns = [accounts["invented_share"]]
    for name in ("repeated_share", "round_share"):
        columns += [
            accounts[name],
            nullable(f"peer_{name}", peer_medians(accounts[name].to_numpy(), sizes)),
        ]
    columns += [
        column for column in accounts if column.name.startswith(("reused_", "under_", "over_"))
    ]
    return [
        *columns,
        pl.Series("n_compared", compared.astype(np.int64)),
        pl.Series("n_low", low.astype(np.int64)),
        nullable(
            "low_share", np.divide(low, compared, out=np.full_like(low, np.nan), where=compared > 0)
        ),
        pl.Series("low_prices", (low > _MOSTLY_LOW * compared) & (low >= _FEWEST_LOW)),
        pl.Series("value_gap", gap),
        *([] if duty_rate is None else [pl.Series("duty_at_risk", gap * duty_rate)]),
    ]


def ranked(traders: pl.DataFrame) -> pl.DataFrame:
    """Put flags first, then order by p-value and departure, and the untested by their size."""
    keys = [
        _core.text_ranks(traders["account"]),
        -traders["n_transactions"].to_numpy(),
        -np.nan_to_num(traders["departure"].to_numpy()),
        np.nan_to_num(traders["p_value"].to_numpy(), nan=2),
        ~traders["flagged"].to_numpy(),
    ]
    columns = take(traders, np.lexsort(keys)).get_columns()
    columns.insert(2, pl.Series("rank", np.arange(1, traders.height + 1)))
    return pl.DataFrame(columns)


def low_priced(traders: pl.DataFrame) -> pl.DataFrame:
    """List the traders with any low row, first those whose share of them is most surely high."""
    if "n_low" not in traders.columns:
        return traders.clear()
    listed = take(traders, np.flatnonzero(traders["n_low"].to_numpy()))
    surely = wilson_interval(listed["n_low"].to_numpy(), listed["n_compared"].to_numpy())[0]
    return take(
        listed,
        np.lexsort((-listed["value_gap"].to_numpy(), -surely, ~listed["low_prices"].to_numpy())),
    )


def audit_leads(traders: pl.DataFrame) -> pl.DataFrame:
    """List the flagged traders, and then the others whose prices are low as a rule."""
    flagged = traders.filter("flagged")
    if "low_prices" not in traders.columns:
        return flagged.with_columns(
            reason=pl.lit("digits"), value_at_stake=pl.lit(None, pl.Float64)
        )
    leads = pl.concat([flagged, low_priced(traders).filter("low_prices", ~pl.col("flagged"))])
    invented = pl.when("flagged").then(pl.col("invented_share") * pl.col("total_value"))
    return leads.with_columns(
        reason=pl.when(~pl.col("flagged"))
        .then(pl.lit("low prices"))
        .when("low_prices")
        .then(pl.lit("digits and low prices"))
        .otherwise(pl.lit("digits")),
        value_at_stake=pl.max_horizontal(invented, "value_gap"),
    )
