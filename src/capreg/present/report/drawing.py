"""Draw a plot as a picture for the page."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capreg.present.report.page import Picture

_STYLE = {"font.size": 10.5, "svg.fonttype": "none", "svg.hashsalt": "capreg", "axes.titley": 1}
_PAD = 0.06  # inches
_MOST_MARGINS = 0.9  # of the figure, on both sides together


def draw(name: str, caption: str, plot: Callable[..., Any], *given: Any, **options: Any) -> Picture:
    """Draw `plot(*given, **options, ax=...)`, whatever Matplotlib's settings are."""
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = _Sized()
        plot(*given, **options, ax=(ax := figure.add_subplot()))
        _fill(figure, ax)
        figure.savefig(buffer, format="svg", dpi=250, metadata={"Date": None})
    return Picture(name, caption, buffer.getvalue())


def _fill(figure: Figure, ax: Axes) -> None:
    """Stretch the axes until their labels reach the edges. A layout engine would measure every
    label three times, which is most of the time that a figure takes."""
    labelled = ax.get_tightbbox(for_layout_only=True) or ax.bbox
    margins = np.subtract(ax.bbox.extents, labelled.padded(_PAD * figure.dpi).extents)
    low, high = margins.reshape(2, 2) / figure.bbox.size
    squeeze = np.maximum(1, (low - high) / _MOST_MARGINS)
    figure.subplots_adjust(*low / squeeze, *1 + high / squeeze)


class _Sized(Figure):
    is_sized_by_plot = True
