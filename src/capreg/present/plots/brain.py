"""Brain maps, through nilearn."""

import warnings
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.present.atlas import Atlas
from capreg.present.plots import voxels
from capreg.present.plots.canvas import INK, canvas, centred, colour_bar
from capreg.present.plots.regions import loadings
from capreg.result.model import Model

# Each view's pair of MNI axes, and its share of the width, which keeps the three on one scale.
_VIEWS = {"x": ((1, 2), 0.345), "y": ((0, 2), 0.275), "z": ((0, 1), 0.275)}
_MOST_SHAPES = 120  # more regions are drawn as pixels, since each is drawn in three views
_BAR = (0.915, 0.2, 0.015, 0.6)


def brain(
    fit: Model,
    component: str | int = "C1",
    *,
    atlas: Any = None,
    weights: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Map a component's pattern, or with `weights` its direction.

    Parameters
    ----------
    atlas : path, DataFrame, (p, 3) array or image
        A table with the columns x, y and z gives a glass brain, and a label image gives slices
        through the strongest region. Both are in MNI space. A model of voxels needs no atlas.
    """
    name, values = loadings(fit, component, weights)
    located = Atlas.of(atlas, fit)
    label = f"{name} {'weight' if weights else 'pattern'}"
    if geometry := located.geometry:
        (filled,) = geometry.fill(pd.DataFrame(values, fit.regions))
        return voxels.draw(geometry, filled, label, ax)
    if not located.has_map:
        raise InputError("A brain map needs an atlas image, or a table with columns x, y and z.")
    ax, scale = canvas(ax, 2.0, 5.4), centred(values)
    ax.set_axis_off()
    colour_bar(ax, scale, _BAR, label)
    if located.coordinates is not None:
        _glass(ax, located.coordinates, values, scale)
    else:
        _slices(ax, located.paint(values), scale)
    return ax


def image(fit: Model, atlas: Any = None, *, weights: bool = False) -> Any:
    """The patterns, or with `weights` the directions, as a NIfTI image with a volume for each.

    A model of grayordinates gives a CIFTI image. Only a model of regions needs an `atlas` image.
    """
    table, located = fit.directions if weights else fit.patterns, Atlas.of(atlas, fit)
    return located.geometry.paint(table) if located.geometry else located.paint(table.to_numpy())


def _glass(ax: Axes, coordinates: Floats, values: Floats, scale: ScalarMappable) -> None:
    order = np.argsort(np.abs(values))  # the strongest regions go on top
    strength = np.abs(values[order]) / scale.norm.vmax
    areas = (3 + 55 * strength**1.5) * np.clip(100 / len(values), 0.2, 1.2)
    left = 0.0
    for direction, ((across, up), width) in _VIEWS.items():
        view = ax.inset_axes((left, 0, width, 1), aspect="equal")
        left += width
        strokes, bounds = _outline(direction)
        for (colour, weight), path in strokes.items():
            view.add_artist(PathPatch(path, fill=False, color=colour, lw=weight / 2, alpha=0.45))
        view.scatter(
            coordinates[order, across],
            coordinates[order, up],
            s=areas,
            c=scale.to_rgba(values[order]),
            edgecolors="#555555",
            linewidths=0.25,
            zorder=3,
            clip_on=False,
            rasterized=len(values) > _MOST_SHAPES,
        )
        view.axis(tuple(np.add(bounds, [-5, 5, -5, 5])))
        view.set_axis_off()
        if direction != "x":
            for side, place in (("L", 0.08), ("R", 0.92)):
                view.text(place, 0.9, side, transform=view.transAxes, ha="center", color=INK)


@cache
def _outline(direction: str) -> tuple[dict[Any, Path], Any]:
    """nilearn's glass brain as one path for each pen. Its hundreds of patches are slow to draw."""
    from nilearn.plotting.glass_brain import plot_brain_schematics

    sheet, strokes = Figure().add_subplot(), defaultdict(list)
    vars(sheet)["add_patch"] = sheet.add_artist  # which skips the slow search for curves' limits
    bounds = plot_brain_schematics(sheet, direction)
    for patch in sheet.patches:
        path = patch.get_path().transformed(patch.get_transform() - sheet.transData)
        strokes[patch.get_edgecolor(), patch.get_linewidth()].append(path)
    return {pen: Path.make_compound_path(*paths) for pen, paths in strokes.items()}, bounds


def _slices(ax: Axes, painted: Any, scale: ScalarMappable) -> None:
    from nibabel.affines import apply_affine
    from nilearn.plotting import plot_stat_map

    strength = np.abs(np.asarray(painted.dataobj))
    peak = np.argwhere(strength == strength.max())
    # A region may curve or lie in both hemispheres, so its centre need not be inside it.
    inside = peak[np.linalg.norm(peak - peak.mean(axis=0), axis=1).argmin()]
    colours = scale.cmap(np.linspace(0, 1, 255))
    colours[:, 3] = np.minimum(1, np.abs(np.linspace(-2.5, 2.5, 255)))  # anatomy shows near zero
    area = ax.inset_axes((0, 0, _BAR[0] - 0.02, 1))
    figure: Any = ax.figure.figure
    if engine := figure.get_layout_engine():  # nilearn fixes its views where the axes now stand
        engine.execute(figure)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        display = plot_stat_map(
            painted,
            cut_coords=apply_affine(painted.affine, inside),
            axes=area,
            cmap=ListedColormap(colours),
            threshold=None,
            dim=-0.3,
            vmax=scale.norm.vmax,
            symmetric_cbar=True,
            colorbar=False,
            draw_cross=False,
            annotate=False,
            black_bg=False,
            resampling_interpolation="nearest",
        )
    display.annotate(size=8, decimals=0)
