"""Plots of a study's rates and curves."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import TYPE_CHECKING, Literal, TypeAlias

import polars as pl
from matplotlib.axes import Axes

from newcomb.base.fork import uses_polars_threads
from newcomb.output.axes import INK, PALE, SERIES, framed, with_legend

if TYPE_CHECKING:
    from newcomb.studies.result import StudyRecord

_WORDING = {
    "traders": "{}",
    "goods": "{}",
    "contamination": "{}",
    "tau": "tau {}",
    "share": "share {}",
    "level": "level {}",
}
_CELL = ("traders", "contamination", "tau", "share")
_MOST_PANELS = 12
_Panels: TypeAlias = dict[str, list[tuple[str, int, Callable[..., Axes]]]]


def _judges(rates: pl.DataFrame) -> pl.DataFrame:
    """Name each test with its decision or, if there are several, its level."""
    is_traced = "decision" not in rates
    rule = pl.lit(None, pl.String) if is_traced else pl.col("decision")
    if not is_traced and rates["level"].drop_nulls().n_unique() > 1:
        rule = rule.fill_null(pl.format("level {}", "level"))
    # Along n, traders are alike if they have as many goods, or one for each row.
    goods = pl.col("traders").str.replace(r",? ?\bn=\d+", "")
    if (rates["m"] == rates["n"]).fill_null(False).all():
        goods = goods.str.replace(r"^m=\d+", "m=n")
    return rates.with_columns(
        judge=pl.concat_str("test", rule, separator=", ", ignore_nulls=True), goods=goods
    )


def _groups(frame: pl.DataFrame, keys: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Split by those of the keys that vary, and name each group."""
    if not (varied := [key for key in keys if frame[key].n_unique() > 1]):
        yield from [("", frame)] * bool(frame.height)
        return
    for values, own in frame.group_by(varied, maintain_order=True):
        words = (_WORDING.get(key, "{}").format(at) for key, at in zip(varied, values, strict=True))
        yield ", ".join(words), own


def _series(
    frame: pl.DataFrame, keys: Sequence[str]
) -> Iterator[tuple[str, pl.DataFrame, str, str]]:
    """Give each line's label, rows, colour and style."""
    styles = cycle((colour, dashes) for dashes in ("-", "--", ":") for colour in SERIES)
    for (name, own), style in zip(_groups(frame, ("judge", *keys)), styles, strict=False):
        yield name or own["judge"][0], own, *style


def _banded(ax: Axes, frame: pl.DataFrame, x: str, rate: str, keys: Sequence[str]) -> None:
    for label, rows, colour, dashes in _series(frame.drop_nulls([x, rate]), keys):
        own = rows.sort(x)
        low, high = ((own[rate] + side * own[f"{rate}_se"]).clip(0, 1) for side in (-2, 2))
        ax.fill_between(own[x], low, high, color=colour, alpha=0.18, linewidth=0)
        ax.plot(own[x], own[rate], dashes, marker="o", markersize=3, color=colour, label=label)


def _finished(ax: Axes) -> Axes:
    return with_legend(ax, 2) if ax.get_legend_handles_labels()[1] else ax


def _beside(over: str) -> list[str]:
    """List what tells one power curve from another."""
    return ["contamination", "share", *(["traders"] if over == "tau" else ["goods", "tau"])]


@uses_polars_threads
def plot_power(
    rates: pl.DataFrame, over: Literal["tau", "n"] = "tau", ax: Axes | None = None
) -> Axes:
    """Draw each test's power over `tau` or `n`, in a band of two standard errors each way."""
    ax = framed(ax, "Share of values manipulated (tau)" if over == "tau" else "Rows (n)", "Power")
    _banded(ax, _judges(rates), over, "power", _beside(over))
    ax.set_ylim(-0.02, 1.02)
    return _finished(ax)


@uses_polars_threads
def plot_size(curves: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each test's size against the nominal level. A valid test stays under the diagonal."""
    ax = framed(ax, "Nominal level", "Size")
    shown = _judges(study_cells(curves, "size")).filter(pl.col("level").is_between(0.001, 0.2))
    _banded(ax, shown, "level", "size", _CELL)
    ax.plot([0, 0.2], [0, 0.2], ":", color=INK, linewidth=1)
    ax.set_xticks([0, 0.05, 0.1, 0.15, 0.2])
    return _finished(ax)


@uses_polars_threads
def plot_roc(
    curves: pl.DataFrame, rates: pl.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Draw power against size as the level varies. Those of `rates` with no curve are points."""
    ax, frames = framed(ax, "Honest traders picked", "Power"), [_judges(curves)]
    if rates is not None:
        frames.append(_judges(rates.join(curves, on="test", how="anti")))
    frame = pl.concat(frames, how="diagonal").drop_nulls(["size", "power"])
    for label, own, colour, dashes in _series(frame, _CELL):
        style = dashes if own.height > 1 else "D"
        ax.plot(own["size"], own["power"], style, markersize=5, color=colour, label=label)
    # An office works at the far left, which a linear axis would squeeze out of sight.
    ax.set_xscale("symlog", linthresh=0.001, linscale=0.5)
    ax.set_xticks([0, 0.001, 0.01, 0.1, 1], ["0", "0.001", "0.01", "0.1", "1"])
    ax.set(xlim=(-0.0002, 1), ylim=(-0.02, 1.02))
    return _finished(ax)


def study_cells(rates: pl.DataFrame, rate: str) -> pl.DataFrame:
    """Keep the rows that have this rate; for size, those without fraud if there are any."""
    clean = rates.filter(contamination="none")
    return (clean if rate == "size" and clean.height else rates).drop_nulls(rate)


@uses_polars_threads
def plot_study(rates: pl.DataFrame, rate: str = "size", ax: Axes | None = None) -> Axes:
    """Draw a study's `size`, `power` or `fpr` for each cell and test, with two standard errors."""
    ax = framed(ax, {"fpr": "FPR"}.get(rate, rate.capitalize()), "")
    cells = list(_groups(_judges(study_cells(rates, rate)), _CELL))
    placed = [own.with_columns(place=float(at)) for at, (_, own) in enumerate(cells)]
    judges = list(_series(pl.concat(placed), ())) if cells else []
    for index, (label, own, colour, _) in enumerate(judges):
        height = own["place"] + 0.6 * ((index + 0.5) / len(judges) - 0.5)
        errors = 2 * own[f"{rate}_se"].fill_null(0)
        ax.errorbar(
            own[rate], height, xerr=errors, fmt="o", markersize=4, color=colour, label=label
        )
    for level in rates["level"].drop_nulls().unique() if rate == "size" else ():
        ax.axvline(level, color=INK, linewidth=1, linestyle=":")
    names = [name or own["traders"][0] for name, own in cells]
    ax.set_yticks(range(len(cells)), names, fontsize="small", parse_math=False)
    ax.set_ylim(max(len(cells), 1) - 0.4, -0.6)
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    return with_legend(ax) if judges else ax


def study_panels(result: "StudyRecord") -> _Panels:
    """List under each heading the plots worth drawing: a caption, its lines, and how to draw it."""
    rates, curves = _judges(result.rates), _judges(result.curves)
    fraud = rates.drop_nulls("power")
    panels: _Panels = {}

    def some(groups: Iterator[tuple[str, pl.DataFrame]]) -> list[tuple[str, pl.DataFrame]]:
        """Pick evenly among too many."""
        every = list(groups)
        return list(islice(every, 0, None, (len(every) - 1) // _MOST_PANELS + 1 or 1))

    def lines(frame: pl.DataFrame) -> int:
        return frame["judge"].n_unique()

    for over in ("tau", "n"):
        groups = (pair for pair in _groups(fraud, _beside(over)) if pair[1][over].n_unique() > 1)
        panels[f"Power over {over}"] = [
            (name, lines(own), partial(plot_power, own, over)) for name, own in some(groups)
        ]
    panels["Size against the nominal level"] = [
        (name, lines(own), partial(plot_size, own))
        for name, own in some(
            _groups(
                study_cells(curves, "size").unique(
                    ["traders", "test", "level"], keep="first", maintain_order=True
                ),
                ["traders"],
            )
        )
    ]
    panels["ROC curves"] = [
        (name, lines(own), partial(plot_roc, curves.join(own, on=_CELL, how="semi"), own))
        for name, own in some(_groups(fraud.drop_nulls("size"), _CELL))
    ]
    return {heading: own for heading, own in panels.items() if own}
