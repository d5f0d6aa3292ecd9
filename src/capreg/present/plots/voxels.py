"""Maps of a volume as slices, and of other wide series in the order of their files."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from nibabel.affines import apply_affine
from nibabel.nifti1 import Nifti1Image

from capreg.arrays import Floats
from capreg.files.geometry import Geometry, Grayordinates, Volume
from capreg.present.plots.canvas import BLUE, GREY, RED, canvas
from capreg.present.plots.panels import Frame, inches, mark

_MOST_BINS = 600
_PIXELS = 300  # across a slice
_BRAIN = np.array([[-76, -110, -74], [76, 78, 86]])  # the corners of a box around it, in MNI space
_APART = 0.12  # the least distance between the two axial slices, as a share of the height


def describe(geometry: Geometry) -> str:
    """A caption's account of how this geometry is shown without a surface."""
    if isinstance(geometry, Volume):
        return "Three slices through the peak, and the strongest axial slice away from it."
    return f"Each bar spans the values of consecutive {geometry.noun}s, in the order of the files."


def slices(frame: Frame, grid: Volume, values: Floats, is_mni: bool) -> Axes:
    """Four slices through the values of a grid's voxels, over the MNI template or else the mask."""
    positions = apply_affine(grid.affine, grid.voxels)
    corners = np.array([positions.min(axis=0), positions.max(axis=0)])
    margin = np.abs(grid.affine[:3, :3]).sum(axis=1) + 0.08 * np.ptp(corners, axis=0)
    low, high = _BRAIN if is_mni else (corners[0] - margin, corners[1] + margin)
    cuts = _cuts(positions, np.nan_to_num(np.abs(values)), _APART * (high - low)[2])
    planes = [np.delete(np.arange(3), axis) for axis, _ in cuts]
    names = ["sagittal", "coronal", "axial", "second axial"]
    boxes = [(low[a], high[a], low[b] - 0.08 * (high - low)[b], high[b]) for a, b in planes]
    ax, views = frame.views(dict(zip(names, boxes, strict=True)))

    painted = np.full(grid.inside.shape, np.nan, np.float32)
    painted[grid.inside] = values
    anatomy, affine = _template() if is_mni else (grid.inside * 0.7, grid.affine)
    step = (high - low).max() / _PIXELS
    for view, (axis, level), (a, b) in zip(views, cuts, planes, strict=True):
        across, up = (np.arange(low[x], high[x], step) + step / 2 for x in (a, b))
        points = np.full((len(up), len(across), 3), level, float)
        points[..., a], points[..., b] = np.meshgrid(across, up)
        tissue = np.nan_to_num(_sample(anatomy, affine, points, order=int(is_mni)))
        plane = _sample(painted, grid.affine, points, order=0)
        grey = 1 - np.minimum(1, 3 * tissue) * (0.75 - 0.72 * tissue)  # pale, and white outside
        opacity = np.minimum(1, 2.5 * np.abs(np.nan_to_num(plane)) / frame.limit)
        colours = frame.scale.to_rgba(plane)[..., :3] - grey[..., None]
        picture = grey[..., None] + opacity[..., None] * colours
        extent = (low[a], low[a] + step * len(across), low[b], low[b] + step * len(up))
        view.imshow(picture.clip(0, 1), origin="lower", extent=extent, interpolation="none")
        place = f"{'xyz'[axis]} = {round(level)}".replace("-", "−")
        mark(view, "L" if axis else "P", "R" if axis else "A", place)
    return ax


def profile(frame: Frame, geometry: Geometry, values: Floats) -> Axes:
    """The range of the values in runs of consecutive columns."""
    ax = canvas(frame.ax, 2.6, inches(frame.width), ylabel=frame.label)
    values = np.nan_to_num(values)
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


def _cuts(positions: Floats, strength: Floats, apart: float) -> list[tuple[int, float]]:
    """The axis and the level of three slices through the peak, and of the best axial one beside."""
    strongest = positions[strength == strength.max()]
    # A region may curve or lie in both hemispheres, so its centre need not be inside it.
    peak = strongest[np.linalg.norm(strongest - np.median(strongest, axis=0), axis=1).argmin()]
    power = pd.Series(strength**4).groupby(positions[:, 2].round(1)).sum()
    power = power.where(np.abs(power.index - peak[2]) >= apart, -1)
    return [*enumerate(peak), (2, power.idxmax())]


def in_mni_box(volume: Floats, affine: Floats) -> Any:
    """A volume as a 2 mm image that covers the whole brain, with zeros where the volume ends."""
    low, high = _BRAIN
    box = np.diag([2.0, 2, 2, 1])
    box[:3, 3] = low
    points = low + 2 * np.moveaxis(np.indices((high - low) // 2 + 1), 0, -1)
    return Nifti1Image(np.nan_to_num(_sample(volume, affine, points, order=0)), box)


def _sample(volume: Floats, affine: Floats, points: Floats, order: int) -> Floats:
    """A volume's values at (..., 3) positions in millimetres, or NaN outside it."""
    from scipy.ndimage import map_coordinates

    indices = np.moveaxis(apply_affine(np.linalg.inv(affine), points), -1, 0)
    return map_coordinates(volume, indices, order=order, mode="grid-constant", cval=np.nan)


@cache
def _template() -> tuple[Floats, Any]:
    from nilearn.datasets import load_mni152_template

    template = load_mni152_template(resolution=1)
    return template.get_fdata(dtype=np.float32), template.affine
