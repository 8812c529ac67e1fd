"""The tables that go into a screen's workbook."""

import json
from typing import Any

import polars as pl

from newcomb.screening.result import Order, ScreenResult

# Each takes a look at the trader's rows, and an audit plan is seldom longer.
_MOST_AUDITS = 200


def reproduction(result: ScreenResult) -> dict[str, Any]:
    """List all that is needed to get the same result again."""
    settings = result.settings.model_dump(mode="json", exclude={"version"}, exclude_none=True)
    rule = (
        {"alpha": result.settings.level} if result.settings.level else {"fdr": result.settings.rate}
    )
    return {
        "newcomb version": result.version,
        "files": ", ".join(result.quality.files) or "none (a table in memory)",
        "data fingerprint": result.fingerprint,
        **(
            {"reference fingerprint": result.reference_fingerprint}
            if result.reference_fingerprint
            else {}
        ),
        **settings,
        **rule,
        **result.options,
    }


def screen_sheets(
    result: ScreenResult, order: Order = "evidence", audits: int | None = None
) -> dict[str, pl.DataFrame]:
    """Give the ranked list first, then the audit plan, the evidence and the account."""
    facts = {"result": result.headline, "rows": result.quality.account(), **reproduction(result)}
    facts |= {f"{role} column": name for role, name in result.quality.columns.items()}
    lines = [
        *facts.items(),
        *(("caution", text) for text in result.cautions + result.quality.notes),
    ]
    about = [
        (name, value if isinstance(value, str) else json.dumps(value)) for name, value in lines
    ]
    return {
        "Traders": result.traders,
        "Audit list": result.audit_list(order, audits),
        "Declarations": result.declarations(order, _MOST_AUDITS if audits is None else audits),
        "Low prices": result.low_prices,
        "Set aside": result.set_aside,
        "About": pl.DataFrame(about, ["item", "value"], orient="row"),
    }
