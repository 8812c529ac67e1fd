"""Plots as images inside a page."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Callable

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Text stays text, so the browser supplies the fonts, and a fixed salt makes pages reproducible.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "newcomb",
    "font.size": 9,
    "axes.edgecolor": "#7b8794",
}
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")
# Matplotlib's settings are global, and the server draws from several threads.
_DRAWING = threading.Lock()


def image(
    draw: Callable[[Axes], object],
    width: float = 4.3,
    height: float = 2.7,
    left: float = 0.62,
    legend: int = 1,
) -> str:
    """Draw an SVG of this size and left margin, in inches, and give it as a data URL.

    It grows for a `legend` of more than one line.
    """
    more = 0.16 * (legend - 1)
    height += more
    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height))
        # Fixed margins, since a layout engine would double the time.
        draw(
            figure.add_axes(
                (left / width, 0.48 / height, 1 - (left + 0.15) / width, 1 - (0.9 + more) / height)
            )
        )
        figure.savefig(
            svg := io.BytesIO(),
            format="svg",
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    return (
        "data:image/svg+xml;base64," + base64.b64encode(_NOT_XML.sub(b" ", svg.getvalue())).decode()
    )
