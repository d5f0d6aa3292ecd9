"""Regions and edges on nilearn's glass brain."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from capreg.arrays import Bools, Floats, Ints
from capreg.present.plots.panels import Box, Frame, mark

# nilearn's name for each view, its pair of MNI axes, and the hemisphere that it keeps, if one.
_VIEWS = {
    "from the left": ("x", [1, 2], -1),
    "from the right": ("x", [1, 2], 1),
    "from behind": ("y", [0, 2], 0),
    "from above": ("z", [0, 1], 0),
}
_MOST_SHAPES = 120  # more regions are drawn as pixels, since each is drawn in three views
_MARGIN = 4  # mm


def regions(frame: Frame, coordinates: Floats, values: Floats) -> Axes:
    """A disc for each region that has a value. The strongest are the largest, and lie on top."""
    order = np.argsort(np.abs(values))
    order = order[~np.isnan(values[order])]
    strength = np.abs(values[order]) / frame.limit
    diameters = (2.5 + 8 * strength) * np.clip(np.sqrt(100 / len(values)), 0.4, 1.1)
    colours = frame.scale.to_rgba(values[order])
    ax, views = _views(frame, coordinates[order])
    for view, points, seen in views:
        _discs(view, points[seen], diameters[seen], colours[seen])
    return ax


def edges(frame: Frame, coordinates: Floats, pairs: Ints, values: Floats) -> Axes:
    """A line for each of (m, 2) pairs of regions, the last on top, and a dot at each end."""
    widths = 0.2 + 0.7 * np.abs(values) / frame.limit
    degrees = np.bincount(pairs.ravel(), minlength=len(coordinates))
    diameters = 2 + 3 * np.sqrt(degrees / max(1, degrees.max()))
    colours = frame.scale.to_rgba(values)
    ax, views = _views(frame, coordinates)
    for view, points, seen in views:
        kept, ends = seen[pairs].all(axis=1), seen & (degrees > 0)
        lines = list(points[pairs[kept]])
        view.add_collection(LineCollection(lines, colors=colours[kept], linewidths=widths[kept]))
        _discs(view, points[ends], diameters[ends], "#444444")
    return ax


def _views(frame: Frame, coordinates: Floats) -> tuple[Axes, Iterator[tuple[Axes, Floats, Bools]]]:
    """Each view with its outline, the regions' (p, 2) places in it, and which of them it shows."""
    outlines, boxes = _outlines(), {}
    for name, (direction, _, side) in _VIEWS.items():
        left, right, bottom, top = outlines[direction][1]
        boxes[name] = (right, left, bottom, top) if side < 0 else (left, right, bottom, top)
    ax, views = frame.views(boxes)
    for view, (direction, _, side) in zip(views, _VIEWS.values(), strict=True):
        for (colour, weight), path in outlines[direction][0].items():  # over the regions
            pen = {"color": colour, "lw": weight / 2.5, "alpha": 0.45}
            view.add_artist(PathPatch(path, fill=False, zorder=3, **pen))
        mark(view, "L" if side <= 0 else "", "R" if side >= 0 else "")
    return ax, (
        (view, coordinates[:, axes], side * coordinates[:, 0] >= 0)
        for view, (_, axes, side) in zip(views, _VIEWS.values(), strict=True)
    )


def _discs(view: Axes, points: Floats, diameters: Floats, colours: Any) -> None:
    """Sized in millimetres, so that they cover as little of the brain in a small figure."""
    discs = EllipseCollection(
        diameters,
        diameters,
        0,
        units="xy",
        offsets=points,
        offset_transform=view.transData,
        facecolors=colours,
        edgecolors="#555555",
        linewidths=0.2,
        zorder=2.5,
        rasterized=len(points) > _MOST_SHAPES,
    )
    view.add_collection(discs, autolim=False)


@cache
def _outlines() -> dict[str, tuple[dict[Any, Path], Box]]:
    """Each view as one path for each pen, since its hundreds of patches are slow to draw."""
    from nilearn.plotting import plot_glass_brain

    display = plot_glass_brain(None, axes=Figure().add_subplot(), annotate=False, colorbar=False)
    outlines = {}
    for direction, view in display.axes.items():
        strokes = defaultdict(list)
        for patch in view.ax.patches:
            path = patch.get_path().transformed(patch.get_transform() - view.ax.transData)
            strokes[patch.get_edgecolor(), patch.get_linewidth()].append(path)
        pens = {pen: Path.make_compound_path(*paths) for pen, paths in strokes.items()}
        outlines[direction] = (
            pens,
            tuple(view.get_object_bounds() + _MARGIN * np.array([-1, 1] * 2)),
        )
    return outlines
