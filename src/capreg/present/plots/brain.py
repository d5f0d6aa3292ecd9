"""Maps of a component: on the brain, on the scalp, or as an image to save."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from capreg.errors import InputError
from capreg.files.geometry import Grayordinates, Volume
from capreg.kinds import choice
from capreg.present.atlas import Atlas
from capreg.present.plots import cortex, glass, head, voxels
from capreg.present.plots.canvas import centred
from capreg.present.plots.loadings import Loadings, movement
from capreg.present.plots.panels import Frame, Width
from capreg.present.plots.parameters import documented
from capreg.result.model import Model

_NEEDS = {
    "scalp": "standard EEG channel names or a montage, and the extra capreg[eeg]",
    "slices": "a NIfTI atlas",
    "surface": "a NIfTI atlas, or CIFTI results with .surf.gii files",
    "glass": "a NIfTI atlas, or a table with columns x, y and z",
    "profile": "streamed series that are not volumes",
}
_CAPTIONS = {
    "scalp": "The head is seen from above, with the nose at the top.",
    "surface": "The cortex is seen from outside and from the midline. Grey cortex has no value.",
    "glass": "Each side view shows the regions of one hemisphere.",
}


@documented
def brain(
    fit: Model,
    component: str | int = "C1",
    *,
    atlas: Any = None,
    view: str | None = None,
    weights: bool = False,
    stability: pd.DataFrame | None = None,
    significant: bool = False,
    width: Width = None,
    ax: Axes | None = None,
) -> Axes:
    """Map a component on the brain or on the scalp.

    The map is signed so that most of the pattern is positive. Its title says which way the
    component's variance moves, if an effect is clear.

    Parameters
    ----------
    {fit}
    {component}
    atlas : path, DataFrame, array, image, montage or a list of them, optional
        Where the regions are. Voxels and standard EEG channels need no atlas.
    view : {"scalp", "slices", "surface", "glass", "profile"}, optional
        The kind of map. The default is the first of these that the atlas allows.
    {weights}
    {stability}
    {significant}
    {width}
    {ax}

    {returns}
    """
    found = Loadings.of(fit, component, weights, stability, significant)
    located = Atlas.of(atlas, fit)
    view, values, grid = _view(located, view), found.shown, located.grid
    frame = Frame(ax, width, centred(found.values), found.label, movement(fit, component))
    if view == "scalp" and located.scalp:
        return head.draw(frame, located.scalp, values)
    if view == "glass" and located.coordinates is not None:
        return glass.regions(frame, located.coordinates, values)
    assert grid is not None
    filled = located.spread(pd.DataFrame(values))[0].reindex(range(1, grid.size + 1)).to_numpy()
    if isinstance(grid, Volume) and view == "slices":
        return voxels.slices(frame, grid, filled, is_mni=located.members is not None)
    if isinstance(grid, Volume):
        return cortex.of_volume(frame, grid, filled, located.members)
    if isinstance(grid, Grayordinates) and view == "surface":
        return cortex.of_grayordinates(frame, grid, filled, located.surfaces)
    return voxels.profile(frame, grid, filled)


@documented
def image(
    fit: Model,
    atlas: Any = None,
    *,
    weights: bool = False,
    stability: pd.DataFrame | None = None,
    significant: bool = False,
) -> Any:
    """Make an image of every component, to save or to open in a viewer.

    Parameters
    ----------
    {fit}
    atlas : path, image or list, optional
        A NIfTI or CIFTI atlas. Voxels and grayordinates need none.
    {weights}
    {stability}
    {significant}

    Returns
    -------
    Nifti1Image or Cifti2Image
        An image with a map for each component, which is zero outside the regions that are shown.
        Its signs are those of `fit.patterns` or `fit.directions`.
    """
    if (grid := (located := Atlas.of(atlas, fit)).grid) is None:
        raise InputError("An image of the components needs an atlas image, such as a .nii.gz.")
    found = {x: Loadings.of(fit, x, weights, stability, significant) for x in fit.patterns}
    maps = {name: np.nan_to_num(x.sign * x.shown) for name, x in found.items()}
    return grid.paint(located.spread(pd.DataFrame(maps)))


def describe(atlas: Atlas, view: str | None = None) -> str:
    """A caption's account of a kind of map."""
    view = _view(atlas, view)
    return voxels.describe(atlas.grid) if atlas.grid and view not in _CAPTIONS else _CAPTIONS[view]


def _view(atlas: Atlas, view: str | None) -> str:
    if view is None and not atlas.has_map:
        advice = "an atlas image, a table with columns x, y and z, or a montage"
        raise InputError(f"A map needs {advice}. {atlas.note}".strip())
    view = atlas.views[0] if view is None else choice(*_NEEDS).check("view", view)
    if view not in atlas.views:
        raise InputError(f"The view {view!r} needs {_NEEDS[view]}.")
    return view
