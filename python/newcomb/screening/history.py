"""What past audits say of a screen's traders."""

from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class History:
    """The outcome of setting past audits beside a screen."""

    excused: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"rank": pl.Int64}))
    """The traders with a finding who have left the plan, with the `outcome` and `date` of why."""
    hit_rates: pl.DataFrame = field(default_factory=pl.DataFrame)
    """For each detector and grade, how many of its traders were audited, and with what result."""
    cleared_declarations: tuple[str, ...] = ()
    unmatched: int = 0
    """The number of audits whose trader or declaration is not in the data."""
