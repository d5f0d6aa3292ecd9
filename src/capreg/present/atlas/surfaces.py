"""The cortical meshes that a user names, on which CIFTI results are drawn."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from capreg.arrays import Floats, Ints
from capreg.errors import InputError
from capreg.files.geometry import Geometry, Grayordinates
from capreg.files.opening import naming

STRUCTURES = {"left": "CIFTI_STRUCTURE_CORTEX_LEFT", "right": "CIFTI_STRUCTURE_CORTEX_RIGHT"}
_SIDES = {"left": {"l", "lh", "left", "cortexleft"}, "right": {"r", "rh", "right", "cortexright"}}


class Mesh(NamedTuple):
    """One hemisphere."""

    points: Floats  # (v, 3)
    faces: Ints  # (f, 3)


def read_surfaces(sources: list[Any], geometry: Geometry | None) -> dict[str, Mesh]:
    """A mesh for "left", "right" or both, from GIFTI files that fit the CIFTI `geometry`."""
    meshes: dict[str, Mesh] = {}
    for source in sources:
        if not isinstance(geometry, Grayordinates):
            raise InputError(
                "Surface files need CIFTI results: dense series, or a .dlabel.nii among the atlas "
                "files. A NIfTI atlas is drawn on the fsaverage surface without them."
            )
        side, mesh = _read(source)
        if side in meshes:
            raise InputError(f"The atlas has two surfaces of the {side} hemisphere. Give one.")
        if len(mesh.points) != (size := geometry.axis.nvertices.get(STRUCTURES[side], 0)):
            raise InputError(
                f"The {side} surface has {len(mesh.points):,} vertices, and the CIFTI file's has "
                f"{size:,}. Give the surface that the data were sampled on."
            )
        meshes[side] = mesh
    return dict(sorted(meshes.items()))


def _read(source: Any) -> tuple[str, Mesh]:
    import nibabel

    is_image = hasattr(source, "darrays")
    with naming(path := Path("the surface" if is_image else source)):
        image: Any = source if is_image else nibabel.load(path.expanduser())
        arrays = [image.get_arrays_from_intent(kind) for kind in ("pointset", "triangle")]
        if not all(arrays):
            raise InputError("it holds no mesh. A surface is a .surf.gii file.")
        (points, *_), (faces, *_) = arrays
        stated = {**image.meta, **points.meta}.get("AnatomicalStructurePrimary")
        words = set(re.split(r"[\W_]", (stated or path.name).lower()))
        sides = [side for side, names in _SIDES.items() if words & names]
        if len(sides) != 1:
            raise InputError("it does not say which hemisphere it is. Put .L. or .R. in its name.")
    return sides[0], Mesh(points.data, faces.data)
