"""Draw a plot as a picture for the page."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from capreg.present.report.page import Picture

_STYLE = {"font.size": 10.5, "svg.fonttype": "none", "svg.hashsalt": "capreg", "axes.titley": 1}


def draw(name: str, caption: str, plot: Callable[..., Any], *given: Any, **options: Any) -> Picture:
    """Draw `plot(*given, **options, ax=...)`, whatever Matplotlib's settings are."""
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = _Sized()
        plot(*given, **options, ax=figure.add_subplot())
        # An engine on the figure would have `savefig` draw everything twice.
        TightLayoutEngine(pad=0.3).execute(figure)
        figure.savefig(buffer, format="svg", dpi=250, metadata={"Date": None})
    return Picture(name, caption, buffer.getvalue())


class _Sized(Figure):
    is_sized_by_plot = True
