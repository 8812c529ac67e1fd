"""A check of one column for people: its summary, and its working papers."""

import json
import math

import polars as pl

from newcomb.base.arrays import only, without
from newcomb.base.words import counted
from newcomb.inference.checked import CheckRecord
from newcomb.inference.excesses import Excess, money
from newcomb.inference.fit import LEVEL, SLIGHT, FitRecord
from newcomb.inference.groups import EXCUSES
from newcomb.output.tables import Style, TextTable, formatted, plainly_headed
from newcomb.output.terminal import paragraphs, quality_text, table_text

# A sheet of source rows is read by a person, and each of its rows is looked up in the file.
_MOST_ROWS = 50_000
_SHARES: dict[str, Style] = {
    name: (name.capitalize(), "{:.2%}".format) for name in ("observed", "expected")
}


def mad_sentence(result: CheckRecord) -> str:
    """Give Nigrini's label for the main test, and say so if it disagrees with the verdict."""
    fit = next(iter(result.laws.values()), None)
    if not (fit and fit.mad_label):
        return ""
    words = (
        f"The mean absolute deviation (MAD) is {fit.mad:.4f}, which Nigrini calls {fit.mad_label}."
    )
    if fit.mad_label == "nonconformity" and (result.excuse or not fit.departs):
        cause = "the range of the values" if result.excuse else "how many values there are"
        words += f" Its fixed limits take no account of {cause}."
    return words


def other_leads(result: CheckRecord) -> dict[str, str]:
    """Say what the repeats, the groups and the periods show, where they show anything."""
    leads = {}
    if result.repeats is not None and result.repeats.height:
        sets = result.repeats.unique("set")
        parties = [
            result.quality.columns[role] for role in ("trader", "supplier", "by") if role in sets
        ]
        alike = ", ".join([*parties, *["date"] * ("date" in sets)]) + " and amount"
        leads["repeats"] = (
            f"The {alike} of an earlier row come again in "
            f"{counted(result.repeats.height - sets.height, 'row')}, worth "
            f"{money(round(math.fsum(sets['repeated_total'].to_list()), 2))}."
        )
    if (groups := result.groups) is not None:
        tested, count = (
            groups["p_value"].count(),
            groups["verdict"].str.starts_with("departs").sum(),
        )
        leads["groups"] = (
            f"By {result.quality.columns.get('by') or result.settings['by']}, {tested:,} of "
            f"{counted(groups.height, 'group')} can be tested, and {count or 'none'} "
            f"{'depart' if count > 1 else 'departs'} from the law."
        )
        if narrow := (groups["verdict"] == EXCUSES["narrow"]).sum():
            leads["groups"] += f" The law does not apply to {narrow:,} with too narrow a range."
    if (periods := result.periods) is not None and not result.excuse:
        tested_periods = periods.drop_nulls(["period", "p_value"])
        usual = tested_periods["effect_size"].median()
        apart = tested_periods.filter(
            (pl.col("p_value") <= LEVEL / periods.height) | pl.col("at_limit"),
            pl.col("effect_size") > pl.lit(usual, pl.Float64) + SLIGHT,
        ).sort("effect_size", descending=True)
        if apart.height:
            starts = ", ".join(map(str, apart["period"][:3]))
            leads["periods"] = (
                f"The periods that depart most, and more than the rest, start on {starts}."
            )
    return leads


def side_by_side(result: CheckRecord) -> TextTable:
    """Show the observed shares beside those of each law."""
    laws = {name: fit.expected for name, fit in result.laws.items()}
    table = next(iter(result.laws.values())).table
    formats = {name: (name[0].upper() + name[1:], "{:.2%}".format) for name in ("observed", *laws)}
    frame = table.select("digit", "count", "observed", **laws, z="signed_z")
    return formatted(frame, formats=formats | {"z": ("Z", "{:+.1f}".format)})


def battery(result: CheckRecord) -> pl.DataFrame:
    """List every test. An effect size is that of the digits and the law, so it is given once."""
    is_new = pl.struct("digits", "law", "effect_size").is_first_distinct()
    return result.table.with_columns(pl.when(is_new).then("effect_size"))


def _named(result: CheckRecord, frame: pl.DataFrame) -> pl.DataFrame:
    """Head the parties' columns as the file does, and drop a file's name that all rows share."""
    frame = without(frame, *["file"] * (len(result.quality.files) < 2))
    roles = {"trader": "trader", "supplier": "supplier", "by": "by", "group": "by"}
    roles |= {"declaration": "declaration"}
    for name, role in roles.items():
        if name in frame and (heading := result.quality.columns.get(role, name)) not in frame:
            frame = frame.rename({name: heading})
    return frame


def excess_rows(result: CheckRecord, excess: Excess, most: int) -> pl.DataFrame:
    """List the source's rows behind an excess, with their file only if there are several."""
    return without(result.rows_behind(excess, most), *["file"] * (len(result.quality.files) < 2))


def leading_lists(result: CheckRecord, top: int) -> dict[str, tuple[str, TextTable]]:
    """Show the first entries of each of the auditor's lists that has any, with its title."""
    lists = {}
    if result.groups is not None:
        first = without(result.groups.head(top), "total", "q_value", "mad", "mad_label")
        lists["groups"] = "Groups, the clearest departures first", _shown(result, first)
    if result.repeats is not None and result.repeats.height:
        first = result.repeats.filter(pl.col("set") <= top).unique(
            "set", keep="first", maintain_order=True
        )
        shown = without(first, "set", "declaration", "count", "repeated_total")
        shown = shown.hstack(only(first, "count", "repeated_total"))
        lists["repeats"] = "Largest repeats, each with its first row", _shown(result, shown)
    if result.duplicates is not None and result.duplicates.height:
        lists["duplicates"] = "Most repeated amounts", formatted(result.duplicates.head(top))
    if result.periods is not None:
        lists["periods"] = "By period", formatted(result.periods, *result.periods.columns)
    peaks = {
        "Most common last two digits": result.last_two.table if result.last_two else None,
        "Summation: largest shares of the total": result.summation,
        "Second order: most common digits of the gaps": result.second_order,
    }
    for title, frame in peaks.items():
        if frame is not None:
            first = frame.sort("observed", descending=True, maintain_order=True).head(5)
            formats = _SHARES | {"digit": ("Digits", "{:02}".format)}
            lists[title] = title, formatted(first, formats=formats)
    return lists


def _shown(result: CheckRecord, frame: pl.DataFrame) -> TextTable:
    named = _named(result, frame)
    formats: dict[str, Style] = {name: (name, str) for name in named.columns if name not in frame}
    return formatted(named, *named.columns, formats=formats)


def check_text(result: CheckRecord, full: bool = False) -> str:
    """Give the verdict and the few things to look at, and if `full` every analysis."""
    others = other_leads(result)
    leads = [own.sentence for own in result.excesses] + list(others.values())
    parts = [paragraphs(result.verdict, *filter(None, [mad_sentence(result)]))]
    if leads:
        numbered = (paragraphs(f"{at}. {lead}", indent=3) for at, lead in enumerate(leads, 1))
        parts.append("\n".join(["What to look at", *numbered]))
    if full and result.laws:
        parts.append(f"Shares of each digit\n{table_text(side_by_side(result))}")
    if full and result.table.height:
        tests = table_text(formatted(battery(result)))
        parts.append(f"Tests (an effect size under 0.1 is slight)\n{tests}")
    shown = {"groups", "repeats", *["duplicates"] * (result.excuse == "narrow")}
    for name, (title, table) in leading_lists(result, 10 if full else 5).items():
        parts += [f"{title}\n{table_text(table)}"] * (full or name in shown)
    if full:
        parts.append(paragraphs(*skipped(result)))
    else:
        parts.append(
            "For the rows, add --out FILE.xlsx or --report FILE.html. For all tests, add --full."
        )
    return "\n\n".join(filter(None, [*parts, quality_text(result.quality)]))


def skipped(result: CheckRecord) -> list[str]:
    """Say which analyses had no verdict, and why."""
    return [f"Not done ({name}): {reason}." for name, reason in result.skipped.items()]


def _digit_sheet(fit: FitRecord) -> pl.DataFrame:
    return fit.table.select(
        Digits="digit",
        Count="count",
        **{
            "Expected count": (pl.col("expected") * fit.n).round(1),
            "Observed percent": (100 * pl.col("observed")).round(3),
            "Expected percent": (100 * pl.col("expected")).round(3),
            "Z": pl.col("signed_z").round(2),
            "p-value": pl.col("p_value"),
        },
    )


def _headed(result: CheckRecord, frame: pl.DataFrame) -> pl.DataFrame:
    """Head a table plainly, and say which of its p-values are only upper bounds."""
    if "at_limit" in frame:
        remark = pl.when("at_limit").then(pl.lit("p is an upper bound"))
        frame = frame.with_columns(remark=remark).drop("at_limit")
    named = _named(result, frame)
    plain = dict(zip(frame.columns, plainly_headed(frame, None).columns, strict=True))
    return named.rename(
        {name: own for name, own in plain.items() if own not in named}, strict=False
    )


def _verdict_sheet(result: CheckRecord, fits: dict[str, FitRecord]) -> pl.DataFrame:
    lines = [("Verdict", result.verdict), ("Nigrini's label", mad_sentence(result))]
    for at, excess in enumerate(result.excesses, 1):
        some = f"The largest {_MOST_ROWS:,}" if len(excess.rows) > _MOST_ROWS else "The"
        lines.append(("Look at", f'{excess.sentence} {some} rows are in the sheet "Excess {at}".'))
    lines += [("Look at", lead) for lead in other_leads(result).values()]
    for name, fit in fits.items():
        label = f" ({fit.mad_label})" if fit.mad_label else ""
        lines.append((name, f"{fit.n:,} values, {fit.evidence}, MAD {fit.mad:.4f}{label}."))
    lines += [("Not done", line) for line in skipped(result)]
    lines += [("Data", line) for line in quality_text(result.quality).split("\n")]
    facts = {"files": ", ".join(result.quality.files), "newcomb version": result.version}
    lines += [
        (name.capitalize(), own if isinstance(own, str) else json.dumps(own))
        for name, own in (facts | result.settings).items()
    ]
    return pl.DataFrame([line for line in lines if line[1]], ["Topic", "Summary"], orient="row")


def check_sheets(result: CheckRecord) -> dict[str, pl.DataFrame]:
    """Give the working papers: the verdict, the rows to look at, and then every table."""
    fits = [*result.positions.values(), *list(result.laws.values())[:1]]
    by_digits = {fit.digits.capitalize(): fit for fit in fits}
    sheets = {"Verdict": _verdict_sheet(result, by_digits)}
    for at, excess in enumerate(result.excesses, 1):
        sheets[f"Excess {at}"] = excess_rows(result, excess, _MOST_ROWS)
    sheets |= {name: _digit_sheet(fit) for name, fit in by_digits.items()}
    lists = {
        "Last two digits": result.last_two.table if result.last_two else None,
        "Repeated amounts": result.duplicates,
        "Repeated rows": result.repeats,
        "Groups": result.groups,
        "Periods": result.periods,
        "Summation": result.summation,
        "Second order": result.second_order,
        "Tests": battery(result),
        "Set aside": result.quality.set_aside,
    }
    for name, frame in lists.items():
        if frame is not None and frame.height:
            sheets[name] = _headed(result, frame)
    return sheets
