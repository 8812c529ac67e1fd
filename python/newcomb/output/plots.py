"""Matplotlib plots. Each draws on the Axes it is given, or on a new one, and returns it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from newcomb.base.arrays import Floats
from newcomb.base.fork import uses_polars_threads
from newcomb.detectors.findings import Exhibit
from newcomb.laws.composite import EmpiricalLikelihood
from newcomb.laws.fixed import Benford, Uniform
from newcomb.output.axes import BLUE, GREY, INK, PALE, RED, SERIES, framed, with_legend
from newcomb.output.study_plots import plot_power, plot_roc, plot_size, plot_study

if TYPE_CHECKING:
    from newcomb.inference.diagnostics import MantissaArc

__all__ = [
    "plot_arc",
    "plot_digits",
    "plot_exhibit",
    "plot_family",
    "plot_market",
    "plot_null",
    "plot_periods",
    "plot_power",
    "plot_roc",
    "plot_size",
    "plot_study",
]


def _bars(
    ax: Axes, x: Floats, low: Floats, high: Floats, width: float, colour: str, label: str
) -> None:
    """Draw bars as one artist, which is many times faster than one each."""
    left, right = x - width / 2, x + width / 2
    corners = np.stack([left, low, left, high, right, high, right, low], axis=1).reshape(-1, 4, 2)
    ax.add_collection(PolyCollection(list(corners), facecolor=colour, linewidth=0, label=label))


def plot_digits(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw `observed` against `expected` shares by `digit`, with the band if the table has one.

    This takes `Fit.banded`, `Dossier.digits()`, `LastDigits.table`, `summation` and `second_order`.
    """
    digit, observed, expected = (
        table[name].to_numpy().astype(np.float64) for name in ("digit", "observed", "expected")
    )
    ax = framed(
        ax,
        "Digit" if len(digit) <= 10 else "Digits",
        "Share of the total" if "sum" in table.columns else "Share of values",
    )
    over = np.zeros(len(digit), np.bool_)
    if "band_low" in table.columns:
        _bars(
            ax,
            digit,
            table["band_low"].to_numpy(),
            table["band_high"].to_numpy(),
            1,
            PALE,
            "usual range",
        )
        over = observed > table["band_high"].to_numpy()
    for chosen, colour, label in ((~over, BLUE, "observed"), (over, RED, "above range")):
        if chosen.any():
            _bars(ax, digit[chosen], 0 * digit[chosen], observed[chosen], 0.55, colour, label)
    ax.stairs(
        expected,
        np.append(digit, digit[-1] + 1) - 0.5,
        baseline=None,
        color=INK,
        linewidth=1,
        label="expected",
    )
    ax.set_xticks(digit if len(digit) <= 10 else digit[:: len(digit) // 9 // 10 * 10])
    ax.set_xlim(digit[0] - 0.6, digit[-1] + 0.6)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return with_legend(ax, 4)


def plot_null(null: Floats, observed: float | None, ax: Axes | None = None) -> Axes:
    """Draw a null distribution with the observed statistic."""
    ax = framed(ax, "Test statistic", "Simulated traders")
    heights, edges = np.histogram(null[np.isfinite(null)], bins=40)
    ax.stairs(heights, edges, fill=True, color=GREY, label="if honest")
    if observed is not None:
        ax.axvline(min(observed, 1e300), color=RED, linewidth=2, label="this trader")
    ax.set_yticks([])
    ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
    return with_legend(ax)


def _short(value: float, _: object) -> str:
    size, suffix = next(
        ((size, suffix) for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")) if value >= size),
        (1, ""),
    )
    return f"{value / size:g}{suffix}"


def plot_market(good: str, rows: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw `quantity` against `value` on log axes, marking the rows that are the trader's `own`."""
    return _scatter(rows["quantity", "value", "own"], ax, f" of {good[:40]}" if good else "")


def _scatter(rows: pl.DataFrame, ax: Axes | None, of_what: str = "") -> Axes:
    x, y = rows.columns[:2]
    ax, is_own = framed(ax, _label(x) + of_what, _label(y)), np.ones(rows.height, np.bool_)
    is_own = rows["own"].to_numpy() if "own" in rows else is_own
    for own, colour, label in ((False, GREY, "other traders"), (True, RED, "this trader")):
        ax.plot(
            rows[x].to_numpy()[is_own == own],
            rows[y].to_numpy()[is_own == own],
            "o",
            color=colour,
            markersize=3 + own,
            markeredgewidth=0,
            alpha=0.6 + 0.25 * own,
            label=label if (is_own == own).any() else None,
        )
    if rows.height and all(
        rows[name].dtype.is_numeric() and (rows[name] > 0).all() for name in (x, y)
    ):
        ax.loglog()
        for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
            narrow = np.ptp(np.log10(rows[name].to_numpy())) < 2.2
            axis.set_major_locator(
                ticker.LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=9)
            )
            axis.set_major_formatter(_short)
            axis.set_minor_locator(ticker.NullLocator())
    return with_legend(ax) if rows.height else ax


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def plot_exhibit(exhibit: Exhibit, ax: Axes | None = None) -> Axes:
    """Draw an exhibit that has a chart."""
    table = exhibit.table
    if exhibit.chart == "shares":
        return plot_digits(table, ax)
    if exhibit.chart == "scatter":
        return _scatter(table, ax)
    if exhibit.chart == "histogram":
        ax = plot_null(table.to_series().to_numpy(), exhibit.mark, ax)
        ax.set_xlabel(_label(table.columns[0]), parse_math=False)
        return ax
    ax, place = (
        framed(ax, *map(_label, table.columns[:2])),
        np.arange(table.height, dtype=np.float64),
    )
    ax.bar(place, table[:, 1].to_numpy(), color=BLUE)
    labels = [str(label)[:12] for label in table[:, 0]]
    # About 50 characters fit under a plot.
    step = sum(len(label) + 2 for label in labels) // 50 + 1
    ax.set_xticks(place[::step], labels[::step], parse_math=False)
    ax.yaxis.set_major_formatter(
        ticker.EngFormatter(sep="") if ax.get_ylim()[1] > 1_000 else ticker.ScalarFormatter()
    )
    return ax


def plot_family(
    ax: Axes | None = None, means: Sequence[float] = (2, 3, 3.44, 4, 5, 5.5), *, bel: bool = False
) -> Axes:
    """Draw the EL laws, or the BEL laws, with these means (Figure 1 of Grendar et al.)."""
    ax = framed(ax, "First digit", "Probability")
    laws = EmpiricalLikelihood(reference=Benford() if bel else Uniform()).solve(means).probabilities
    for index, (mean, law) in enumerate(zip(means, laws, strict=True)):
        ax.plot(range(1, 10), law, color=SERIES[index % len(SERIES)], label=f"mean {mean:g}")
    ax.plot(range(1, 10), Benford().probabilities(), "o", color=INK, markersize=4, label="Benford")
    ax.set_xticks(range(1, 10))
    ax.set_ylim(bottom=0)
    return with_legend(ax, 4)


def plot_arc(arc: "MantissaArc", ax: Axes | None = None) -> Axes:
    """Draw the mantissas' centre of gravity, and the circle that holds it 99% of the time."""
    ax = framed(ax, "Mean cosine", "Mean sine")
    usual, turn = np.sqrt(np.log(100) / arc.n), np.linspace(0, 2 * np.pi, 90)
    ax.fill(usual * np.cos(turn), usual * np.sin(turn), color=PALE, label="usual range")
    ax.plot(
        [0, arc.x],
        [0, arc.y],
        "o-",
        markevery=[1],
        color=RED if arc.p_value < 0.01 else BLUE,
        label="centre of gravity",
    )
    reach = 1.3 * max(usual, np.sqrt(arc.statistic))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.locator_params(nbins=4)
    return with_legend(ax)


@uses_polars_threads
def plot_periods(periods: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each period's effect size, from `conformity_by_period`."""
    ax, dated = framed(ax, "", "Effect size"), periods.drop_nulls(["period", "p_value"])
    place, effect = np.arange(dated.height, dtype=np.float64), dated["effect_size"].to_numpy()
    beyond = dated["p_value"].to_numpy() <= 0.01
    for chosen, colour, label in (
        (~beyond, BLUE, "within chance"),
        (beyond, RED, "p at most 0.01"),
    ):
        _bars(ax, place[chosen], 0 * place[chosen], effect[chosen], 0.7, colour, label)
    ax.axhline(0.1, color=INK, linewidth=1, linestyle=":", label="slight, below here")
    step = dated.height // 4 + 1
    ax.set_xticks(place[::step], dated["period"].cast(pl.String).to_list()[::step])
    ax.set(xlim=(-1, max(dated.height, 1)), ylim=(0, 1.1 * effect.max(initial=0.1)))
    return with_legend(ax)
