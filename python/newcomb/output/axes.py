"""What all plots share: their colours, their frame and their legend."""

from matplotlib.axes import Axes

INK, BLUE, PALE, RED, GREY = "#1f2933", "#3b6ea5", "#cfdbe8", "#c0392b", "#9aa5b1"
# Distinct also to readers with the common kinds of colour blindness.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def framed(ax: Axes | None, xlabel: str = "", ylabel: str = "") -> Axes:
    """Label the given axes, or new ones."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    return ax


def with_legend(ax: Axes, columns: int = 3) -> Axes:
    """Put the legend above the frame, where it hides no data and needs no free corner."""
    ax.legend(
        frameon=False,
        loc="lower left",
        bbox_to_anchor=(-0.02, 1),
        ncols=columns,
        fontsize="small",
        handlelength=1.3,
        columnspacing=1.1,
        handletextpad=0.5,
        borderaxespad=0.1,
    )
    return ax
