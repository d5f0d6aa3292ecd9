"""The views of a map on one scale, above their colour bar, at the width of a journal's column."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from capreg.kinds import Kind
from capreg.present.plots.canvas import INK, WIDTH, canvas, colour_bar

Width = float | str | None
Box = tuple[float, float, float, float]  # left, right, bottom and top, in the data's units

_COLUMNS = {"one-column": 3.5, "two-column": 7.2}  # inches, or 89 and 183 mm
_WIDTHS = Kind(
    "'one-column', 'two-column', or from 2 to 50 inches",
    lambda x: 2 <= float(x) <= 50 if isinstance(x, Real) else str(x) in _COLUMNS,
)
_ONE_ROW = 6  # inches; a new figure of this width has its views side by side
_TALLEST = 4.2  # inches, for the views together
_BAR = 0.6  # inches, with its labels
_TITLE = 0.35  # inches, for two lines


class Frame(NamedTuple):
    """What every view of a map shares."""

    ax: Axes | None
    width: Width
    scale: ScalarMappable
    label: str
    title: str = ""

    @property
    def limit(self) -> float:
        """The size of the values at the ends of the colour scale."""
        return self.scale.get_clim()[1]

    def views(self, boxes: dict[str, Box]) -> tuple[Axes, list[Axes]]:
        """The axes of the whole map, and an inset for each named box, in one row or in two."""
        sizes = np.abs(np.diff(np.reshape(list(boxes.values()), (-1, 2, 2))))[..., 0]
        layouts = [np.array_split(sizes, min(rows, len(sizes))) for rows in (1, 2)]
        width = inches(self.width)
        across, up = _extent(layouts[width < _ONE_ROW])
        head = _TITLE * bool(self.title)
        ax = canvas(self.ax, min(width * up / across, width * 0.9, _TALLEST) + _BAR + head, width)
        ax.set_title(self.title, fontsize="small")
        ax.set_axis_off()
        is_new = self.ax is None or getattr(ax.figure, "is_sized_by_plot", False)
        # New axes are yet to be laid out, and will then fill their figure.
        room = np.array((ax.figure if is_new else ax).bbox.size) / ax.figure.dpi - (
            0,
            head * is_new,
        )
        strip = min(_BAR / room[1], 0.4)
        free = room * np.array([1, 1 - strip])
        rows = max(layouts, key=lambda rows: min(free / _extent(rows)))
        unit = min(free / _extent(rows)) / room  # of the data, in fractions of the axes
        colour_bar(ax, self.scale, (0.25, 0.72 * strip, 0.5, 0.14 * strip), self.label)
        views, top = [], (1 + strip + _extent(rows)[1] * unit[1]) / 2
        for row in rows:
            gap, height = (1 - row[:, 0].sum() * unit[0]) / len(row), row[:, 1].max() * unit[1]
            left, top = gap / 2, top - height
            for across in row[:, 0] * unit[0]:
                views.append(ax.inset_axes((left, top, across, height), aspect="equal"))
                left += across + gap
        for view, (name, box) in zip(views, boxes.items(), strict=True):
            view.set(label=name, xlim=box[:2], ylim=box[2:])
            view.set_axis_off()
        return ax, views


def inches(width: Width) -> float:
    """The width of a new figure."""
    width = WIDTH if width is None else _WIDTHS.check("width", width)
    return _COLUMNS[width] if isinstance(width, str) else float(width)


def mark(view: Axes, left: str = "", right: str = "", below: str = "") -> None:
    """Write in a view's upper corners, such as L and R, and in its lower left one."""
    corners = (left, 0.04, 0.97, "left", "top"), (right, 0.96, 0.97, "right", "top")
    for text, x, y, ha, va in (*corners, (below, 0.02, 0.01, "left", "bottom")):
        if text:
            view.text(x, y, text, transform=view.transAxes, ha=ha, va=va, color=INK, size="small")


def _extent(rows: list[np.ndarray]) -> np.ndarray:
    """The width and height of rows of (k, 2) sizes."""
    return np.array([max(row[:, 0].sum() for row in rows), sum(row[:, 1].max() for row in rows)])
