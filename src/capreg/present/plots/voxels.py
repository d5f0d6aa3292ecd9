"""Maps of a model of voxels, grayordinates or numbered columns, drawn without any template."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from capreg.arrays import Floats
from capreg.files.geometry import Geometry, Grayordinates, Volume
from capreg.present.plots.canvas import BLUE, GREY, INK, RED, canvas, centred, colour_bar

_N_AXIAL = 6
_OUTSIDE = "#C8C8C8"
_MOST_BINS = 600


def draw(geometry: Geometry, values: Floats, label: str, ax: Axes | None) -> Axes:
    """Draw (p,) values: as slices of a volume, or else in the order of the file."""
    if isinstance(geometry, Volume):
        return _slices(geometry, values, label, ax)
    return _profile(geometry, values, label, ax)


def describe(geometry: Geometry) -> str:
    """A caption's account of how `draw` shows this geometry."""
    if isinstance(geometry, Volume):
        return "Slices through the peak, then from bottom to top. Grey is outside the mask."
    return f"Each bar spans the values of consecutive {geometry.noun}s, in the order of the files."


def _slices(geometry: Volume, values: Floats, label: str, ax: Axes | None) -> Axes:
    from nibabel.funcs import as_closest_canonical

    painted = np.full(geometry.inside.shape, np.nan, np.float32)
    painted[geometry.inside] = values
    image = as_closest_canonical(geometry.image(painted))
    volume, sizes = np.asarray(image.dataobj), image.header.get_zooms()
    known = np.argwhere(~np.isnan(volume))
    first, last = known.min(axis=0), known.max(axis=0)
    peak = known[np.abs(volume[tuple(known.T)]).argmax()]
    ax, scale = canvas(ax, 3.5, 5.4), centred(values)
    ax.set_axis_off()
    colour_bar(ax, scale, (0.915, 0.25, 0.015, 0.6), label)

    def show(axis: int, index: int, bounds: Any) -> Axes:
        across, up = (other for other in range(3) if other != axis)
        plane = volume.take(index, axis)[first[across] : last[across] + 1, first[up] : last[up] + 1]
        view = ax.inset_axes(bounds, xticks=[], yticks=[], facecolor=_OUTSIDE)
        aspect = sizes[up] / sizes[across]
        view.imshow(scale.to_rgba(plane.T), aspect=aspect, interpolation="none")
        view.invert_yaxis()
        view.spines[:].set_visible(False)
        position = image.affine[axis] @ [*np.where(np.arange(3) == axis, index, peak), 1]
        view.set_xlabel(f"{'xyz'[axis]} = {round(position)}", fontsize="small", labelpad=2)
        return view

    for axis in range(3):
        view = show(axis, peak[axis], (0.3 * axis, 0.43, 0.29, 0.57))
        for side, place in zip("LR" if axis else "PA", (0.06, 0.94), strict=True):
            view.text(place, 0.9, side, transform=view.transAxes, ha="center", color=INK)
    levels = np.unique(np.linspace(first[2], last[2], _N_AXIAL + 2)[1:-1].round().astype(int))
    for column, level in enumerate(levels):
        show(2, level, (0.15 * column, 0.06, 0.14, 0.3))
    return ax


def _profile(geometry: Geometry, values: Floats, label: str, ax: Axes | None) -> Axes:
    ax = canvas(ax, 2.6, 5.4, ylabel=label)
    starts = np.arange(0, len(values), -(-len(values) // _MOST_BINS))
    edges = np.append(starts, len(values)) + 0.5
    ax.stairs(np.maximum.reduceat(values, starts).clip(min=0), edges, fill=True, color=RED)
    ax.stairs(np.minimum.reduceat(values, starts).clip(max=0), edges, fill=True, color=BLUE)
    ax.set_xlim(edges[0], edges[-1])
    if not isinstance(geometry, Grayordinates):
        ax.set_xlabel("Region")
        return ax
    codes, names = pd.factorize(geometry.structures)
    sizes, firsts = np.bincount(codes), np.unique(codes, return_index=True)[1]
    for edge in firsts[1:]:
        ax.axvline(edge + 0.5, color=GREY, linewidth=0.5)
    legible = sizes >= len(values) / 20
    ticks = (firsts + sizes / 2)[legible]
    ax.set_xticks(ticks, names[legible], fontsize="small", rotation=30, ha="right")
    return ax
