"""Maps on the cortex: a volume on nilearn's fsaverage mesh, or CIFTI values on the user's."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import TriMesh
from matplotlib.tri import Triangulation

from capreg.arrays import Floats, Ints
from capreg.files.geometry import Grayordinates, Volume
from capreg.present.atlas.surfaces import STRUCTURES, Mesh
from capreg.present.plots.panels import Frame, mark
from capreg.present.plots.voxels import in_mni_box

_BARE = (0.78, 0.78, 0.78, 1)  # cortex that has no value
_LEAST_SHARE = 0.25  # of a region's voxels, for it to belong to a hemisphere
_MARGIN = 0.05  # of a hemisphere's length


def of_volume(frame: Frame, grid: Volume, values: Floats, members: Ints | None) -> Axes:
    """Sample the values of a grid's voxels between the white and the pial surface.

    `members` gives each voxel's region, if the values come from an atlas.
    """
    from nilearn.surface import vol_to_surf

    fsaverage, sulci = _fsaverage()
    how = "linear" if members is None else "nearest_most_frequent"
    on_left = grid.voxels @ grid.affine[0, :3] + grid.affine[0, 3] < 0
    meshes, sampled, shades = {}, {}, {}
    for side, inflated in fsaverage["inflated"].parts.items():
        volume, own = np.zeros(grid.inside.shape, np.float32), np.nan_to_num(values)
        if members is not None:  # a region that strays over the midline stays on its own side
            shares = np.bincount(members, on_left == (side == "left")) / np.bincount(members)
            own = np.where(shares[members] >= _LEAST_SHARE, own, 0)
        volume[grid.inside] = own
        outer, inner = (fsaverage[kind].parts[side] for kind in ("pial", "white_matter"))
        image = in_mni_box(volume, grid.affine)  # nilearn fails on vertices outside an image
        found = vol_to_surf(image, outer, inner_mesh=inner, interpolation=how)
        meshes[side] = Mesh(inflated.coordinates, inflated.faces)
        sampled[side] = np.where(found == 0, np.nan, found)
        shades[side] = 0.93 - 0.07 * np.tanh(4 * sulci.data.parts[side])
    return _draw(frame, meshes, sampled, shades)


def of_grayordinates(
    frame: Frame, grid: Grayordinates, values: Floats, meshes: dict[str, Mesh]
) -> Axes:
    """Put each value of the cortex on its vertex. Those below the cortex are not shown."""
    placed = {side: np.full(len(mesh.points), np.nan) for side, mesh in meshes.items()}
    for side, vertices in placed.items():
        own = grid.axis.name == STRUCTURES[side]
        vertices[grid.axis.vertex[own]] = values[own]
    return _draw(frame, meshes, placed, {})


def _draw(
    frame: Frame, meshes: dict[str, Mesh], values: dict[str, Floats], shades: dict[str, Floats]
) -> Axes:
    """Each hemisphere from outside, then from the midline.

    The triangles are painted from far to near, which is much faster than three-dimensional axes.
    """
    scenes, boxes = [], {}
    for face in ("lateral", "medial"):
        for side, (points, _) in meshes.items():
            eye = 1 if (side == "right") == (face == "lateral") else -1  # its side, along x
            margin = _MARGIN * np.ptp(points[:, 1])
            low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
            back, front = (low[1], high[1])[::eye]
            boxes[f"{side} {face}"] = (back, front, low[2], high[2] + margin)
            scenes.append((side, eye))
    ax, views = frame.views(boxes)
    for view, (side, eye) in zip(views, scenes, strict=True):
        points, faces = meshes[side]
        colours = frame.scale.to_rgba(values[side])
        colours[np.isnan(values[side])] = _BARE
        colours[:, :3] *= (_light(meshes[side]) * shades.get(side, 1))[:, None]
        order = np.argsort(eye * points[faces, 0].sum(axis=1))
        triangles = Triangulation(points[:, 1], points[:, 2], faces[order])
        view.add_collection(TriMesh(triangles, facecolors=colours, rasterized=True), autolim=False)
        mark(view, **{side: side[0].upper()})
    return ax


def _light(mesh: Mesh) -> Floats:
    """The (v,) brightness of each vertex, which is greatest where the surface faces the eye."""
    first, second, third = mesh.points[mesh.faces.T]
    normals = np.zeros(mesh.points.shape)
    np.add.at(normals, mesh.faces, np.cross(second - first, third - first)[:, None])
    return 0.6 + 0.4 * np.abs(normals[:, 0]) / np.linalg.norm(normals, axis=1).clip(1e-12)


@cache
def _fsaverage() -> tuple[Any, Any]:
    """The meshes that come with nilearn, and the depth of their sulci."""
    from nilearn.datasets import load_fsaverage, load_fsaverage_data

    return load_fsaverage("fsaverage5"), load_fsaverage_data("fsaverage5", data_type="sulcal")
