"""A small study of wide series with a planted pattern, and its files."""

from dataclasses import dataclass

import nibabel
import numpy as np
import pandas as pd
from nibabel.cifti2.cifti2_axes import BrainModelAxis, SeriesAxis

N, LENGTH = 30, 30
AFFINE = np.array([[-3.0, 0, 0, 12], [0, 3, 0, -15], [0, 0, 4, -8], [0, 0, 0, 1]])
MASK = np.random.default_rng(0).random((8, 9, 7)) < 0.4


@dataclass
class Planted:
    series: dict
    table: pd.DataFrame
    pattern: np.ndarray


def planted(p=None, noise=1, seed=0):
    """Four sources over noise. The third's log variance has a slope of 0.8 on x."""
    p, random = p or int(MASK.sum()), np.random.default_rng(seed)
    maps = np.random.default_rng(100).normal(size=(4, p))
    x, series = random.normal(size=N), {}
    for i in range(N):
        sources = random.normal(size=(LENGTH, 4)) * [5, 4, 3 * np.exp(0.4 * x[i]), 2]
        series[f"sub-{i:02}"] = sources @ maps + noise * random.normal(size=(LENGTH, p))
    return Planted(series, pd.DataFrame({"participant_id": list(series), "x": x}), maps[2])


def write_arrays(series, folder, dtype=float):
    for name, values in series.items():
        np.save(folder / f"{name}.npy", values.astype(dtype))
    return folder / "sub-*.npy"


def write_volume(path, values, dtype=np.float32, affine=AFFINE, stored=None):
    volumes = np.zeros((*MASK.shape, len(values)), dtype)
    volumes[MASK] = values.T
    nibabel.Nifti1Image(volumes, affine, dtype=stored).to_filename(path)


def write_volumes(series, folder, suffix=".nii.gz", **options):
    """Returns the pattern and the mask's path."""
    folder.mkdir(exist_ok=True)
    for name, values in series.items():
        write_volume(folder / f"{name}_bold{suffix}", values, **options)
    nibabel.Nifti1Image(MASK.astype(np.uint8), AFFINE).to_filename(folder / f"mask{suffix}")
    return folder / f"*{suffix}", folder / f"mask{suffix}"


def brain_models(first_vertex=0):
    """As many grayordinates as the mask has voxels: 100 vertices, and the rest in a volume."""
    inside = MASK.copy()
    inside[tuple(np.argwhere(MASK)[:100].T)] = False
    cortex = BrainModelAxis.from_surface(np.arange(100) + first_vertex, 150, "CortexLeft")
    return cortex + BrainModelAxis.from_mask(inside, "ThalamusLeft", AFFINE)


def write_dense(series, folder, first_vertex=0):
    for name, values in series.items():
        axes = SeriesAxis(0, 2, len(values)), brain_models(first_vertex)
        image = nibabel.Cifti2Image(values.astype(np.float32), axes)
        image.to_filename(folder / f"{name}_bold.dtseries.nii")
    return folder / "*.dtseries.nii"
