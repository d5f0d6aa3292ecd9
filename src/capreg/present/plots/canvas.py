"""What every plot shares: colours, axes and safe labels."""

import re
from collections.abc import Iterable
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from capreg.present.connectivity import component_names
from capreg.result.model import Model

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, RED, GREY, INK = "#0072B2", "#D55E00", "#999999", "#222222"
COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK, GREY)
MARKERS = "o^sDvPX*"

WIDTH, HEIGHT = 4.8, 3.3  # inches
MANY = 500  # points; more are drawn as pixels, which keeps a vector file small
_PAIR = re.compile(r"\S+ (=|vs) \S+")  # such as "sex = F", which stays on one line if it fits


def canvas(ax: Axes | None, height: float = HEIGHT, width: float = WIDTH, **labels: str) -> Axes:
    """`ax`, or new axes, with an `xlabel`, `ylabel` or `title` that may quote a user's text."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    elif getattr(ax.figure, "is_sized_by_plot", False):
        ax.figure.set_size_inches(width, height)  # type: ignore[union-attr]
    ax.spines[["top", "right"]].set_visible(False)
    ax.locator_params(nbins=6)
    ax.set(
        **{name: literal(text, round(42 * min(1, width / WIDTH))) for name, text in labels.items()}
    )
    return ax


def literal(text: object, width: int = 26, lines: int = 2) -> str:
    """A user's text, wrapped to fit, and safe from being read as mathematics."""
    printable = "".join(
        x if x.isprintable() or x == "\N{NO-BREAK SPACE}" else " " for x in str(text)
    )
    bound = _PAIR.sub(lambda x: x[0].replace(" ", "\0") if len(x[0]) <= width else x[0], printable)
    wrapped = fill(bound, width, max_lines=lines, placeholder="…")
    return wrapped.replace("\0", " ").replace("$", r"\$")


def clipped(text: object, width: int = 24) -> str:
    """A user's text on one line. The middle goes, since labels tend to differ at their ends."""
    text, half = str(text), width // 2
    return literal(text if len(text) <= width else f"{text[: half - 1]}…{text[-half:]}", width)


def name_rows(ax: Axes, labels: Iterable[str], size: str = "medium") -> None:
    """Label the rows 0, 1 and so on from the top, and mark zero across them."""
    labels = list(labels)
    ax.set_yticks(range(len(labels)), labels, fontsize=size)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=4)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)


def legend(ax: Axes, columns: int = 2, title: str = "") -> None:
    """A legend above the axes, where it hides no data."""
    above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    tight: dict[str, Any] = {
        "handlelength": 1.2,
        "handletextpad": 0.4,
        "columnspacing": 1,
        "fontsize": "small",
    }
    ax.legend(ncols=columns, frameon=False, title=title, **above | tight)


def centred(values: Any) -> ScalarMappable:
    """A diverging colour scale with zero at its middle."""
    limit = float(np.abs(values).max()) or 1
    return ScalarMappable(Normalize(-limit, limit), "RdBu_r")


def colour_bar(ax: Axes, scale: ScalarMappable, bounds: Any, label: str) -> None:
    """Draw `scale` at `bounds`, which are fractions of `ax`."""
    orientation = "horizontal" if bounds[2] > bounds[3] else "vertical"
    ticks = MaxNLocator(4 if orientation == "vertical" else 3, symmetric=True)
    bar = ax.figure.colorbar(scale, ax.inset_axes(bounds), orientation=orientation, ticks=ticks)
    bar.set_label(label, fontsize="small")
    bar.ax.tick_params(labelsize="small", length=2)
    bar.outline.set(linewidth=0.5)


def component_name(model: Model, component: str | int) -> str:
    """A component's name, from its name or its number."""
    return component_names(model, [component])[0]
