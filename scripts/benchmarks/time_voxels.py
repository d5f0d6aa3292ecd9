"""Time the streamed fit on 100,000 and 1,000,000 voxels. Prints each figure beside its target.

The data are 40 subjects of 50 time points in float32 .npy files: ten random maps of unit length,
with standard deviations from 400 down to 150, over unit noise. The log variance of the seventh has
a slope of 0.6 on a standard normal covariate. They take 8.8 GB of disk. Each job runs in a process
of its own, after one unmeasured pass that leaves the files in the system's cache.
"""

import argparse
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nibabel
import numpy as np

N_SUBJECTS, LENGTH, PLANTED, SLOPE = 40, 50, 6, 0.6
DEVIATIONS = np.linspace(400, 150, 10)


def generate(folder, p):
    if (folder / "pattern.npy").exists():  # it is written last
        return
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    x = random.normal(size=N_SUBJECTS)
    maps = random.standard_normal((len(DEVIATIONS), p), np.float32)
    maps /= np.linalg.norm(maps, axis=1, keepdims=True)
    for i in range(N_SUBJECTS):
        sources = random.normal(size=(LENGTH, len(maps))) * DEVIATIONS
        sources[:, PLANTED] *= np.exp(SLOPE * x[i] / 2)
        series = random.standard_normal((LENGTH, p), np.float32)
        series += sources.astype(np.float32) @ maps
        np.save(folder / f"sub-{i:02}.npy", series)
    rows = "".join(f"sub-{i:02},{value}\n" for i, value in enumerate(x))
    (folder / "table.csv").write_text("participant_id,x\n" + rows)
    np.save(folder / "pattern.npy", maps[PLANTED])


def compress(source, folder):
    """The same series as .nii.gz files of a grid that a mask fills."""
    if (folder / "mask.nii.gz").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    for path in source.glob("sub-*.npy"):
        volumes = np.load(path).T.reshape(100, 100, -1, LENGTH)
        nibabel.Nifti1Image(volumes, np.eye(4)).to_filename(folder / f"{path.stem}.nii.gz")
    for name in ("table.csv", "pattern.npy"):
        shutil.copy(source / name, folder)
    mask = np.ones(volumes.shape[:3], np.uint8)
    nibabel.Nifti1Image(mask, np.eye(4)).to_filename(folder / "mask.nii.gz")


def load_and_sum(folder):
    start = time.perf_counter()
    for path in sorted(folder.glob("sub-*.npy")):
        np.load(path).sum()
    for path in sorted(folder.glob("sub-*.nii.gz")):
        np.asarray(nibabel.load(path).dataobj).sum()
    return {"seconds": time.perf_counter() - start}


def fit(folder, rank, n_jobs):
    """Reading and fitting, with the permutation test that chooses the number of components."""
    from capreg import fit, read

    start = time.perf_counter()
    mask = next(folder.glob("mask.*"), None)
    cohort = read(folder / "sub-*", mask=mask, n_jobs=n_jobs, progress=False)
    result = fit(cohort, folder / "table.csv", "x", rank=rank, n_jobs=n_jobs, progress=False)
    pattern = result.patterns["C1"].to_numpy()
    seconds = time.perf_counter() - start
    cosine = abs(pattern @ np.load(folder / "pattern.npy")) / np.linalg.norm(pattern)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": seconds, "cosine": cosine, "memory": gigabytes, "rank": result.rank}


def incremental_pca(folder, rank):
    """The basis alone. A second pass would still be needed for the subjects' covariances."""
    from sklearn.decomposition import IncrementalPCA

    start, model = time.perf_counter(), IncrementalPCA(rank)
    for path in sorted(folder.glob("sub-*.npy")):
        series = np.load(path)
        model.partial_fit(series - series.mean(axis=0))
    return {"seconds": time.perf_counter() - start}


def alone(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def best(repeats, job, *arguments):
    return min((alone(job, *arguments) for _ in range(repeats)), key=lambda run: run["seconds"])


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def measure(root, sizes, ranks, n_jobs, repeats, is_compressed):
    row("Voxels", "Rank", "Figure", "Measured", "Target")
    row(*["---"] * 5)
    smallest = {}
    for p in sizes:
        folder, is_full = root / str(p), p == 10**6
        alone(generate, folder, p)
        if is_compressed:
            alone(compress, folder, folder := root / f"{p}-nifti")
        alone(load_and_sum, folder)
        plain = best(repeats, load_and_sum, folder)["seconds"]
        row(f"{p:,}", "", "One pass that loads and sums", f"{plain:.2f} s", "")
        for rank in ranks:
            run = best(repeats, fit, folder, rank or None, n_jobs)
            seconds, case = run["seconds"], (f"{p:,}", f"{run['rank']}{' (default)' * (not rank)}")
            against = f"{seconds:.2f} s, {seconds / plain:.1f}× that pass"
            row(*case, "Read, fit and test", against, "at most 4×" * is_full)
            row(*case, "Peak memory", f"{run['memory']:.2f} GB", "at most 2 GB" * is_full)
            row(*case, "Cosine with the planted pattern", f"{run['cosine']:.3f}", "at least 0.95")
            if is_compressed:
                continue
            if p == sizes[0]:
                smallest[rank] = seconds
                other = alone(incremental_pca, folder, run["rank"])["seconds"]
                row(*case, "IncrementalPCA", f"{other:.1f} s, {other / seconds:.1f}× as long", "")
            else:
                growth, linear = f"{seconds / smallest[rank]:.1f}×", f"at most {p / sizes[0]:g}×"
                row(*case, f"Time against {sizes[0]:,} voxels", growth, linear)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="keep the data here, and reuse any that is there")
    parser.add_argument("--voxels", type=int, nargs="+", default=[10**5, 10**6])
    parser.add_argument("--ranks", type=int, nargs="+", default=[10, 0], help="0 is the default")
    parser.add_argument("--nifti", action="store_true", help="time .nii.gz files instead")
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.data or Path(scratch)
        sizes = sorted(options.voxels)
        measure(root, sizes, options.ranks, options.n_jobs, options.repeats, options.nifti)


if __name__ == "__main__":
    main()
