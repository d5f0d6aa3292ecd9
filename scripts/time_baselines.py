"""Time common_pca against capr::FG, and edgewise against nilearn's permuted_ols, on one core."""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from nilearn.mass_univariate import permuted_ols
from threadpoolctl import threadpool_limits
from time_reading import best_time

import capreg

# Reads matrices and writes the seconds that FG took, then its vectors, through one file.
RUN_FG = """
given <- commandArgs(TRUE)
size <- as.integer(given[2:4])
S <- array(readBin(given[1], "double", prod(size)), size)
invisible(loadNamespace("capr"))
seconds <- system.time(B <- capr::FG(S))[["elapsed"]]
writeBin(c(seconds, B), given[1])
"""


def has_capr():
    command = ["Rscript", "-e", "library(capr)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def run_fg(covariances):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrices")
        covariances.tofile(path)
        sizes = map(str, covariances.shape[::-1])
        subprocess.run(
            ["Rscript", "-e", RUN_FG.strip(), path, *sizes], check=True, capture_output=True
        )
        values = np.fromfile(path)
    return values[0], values[1:].reshape(covariances.shape[1:]).T


def criterion(covariances, directions):
    """The mean of log det diag(B'S_iB) - log det S_i, which Flury's components minimise."""
    variances = ((covariances @ directions) * directions).sum(axis=1)
    return np.mean(np.log(variances).sum(axis=1) - np.linalg.slogdet(covariances).logabsdet)


def time_common_pca(n, p, repeats):
    installed = has_capr()
    print(f"Common principal components of {n} subjects × {p} regions. Our time includes the")
    print("regressions and 999 permutations. A lower criterion is better.")
    print("" if installed else "The R package capr is not installed, so it is not timed.\n")
    print("| Eigenvectors | common_pca | Criterion | capr::FG | Criterion | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    mixings = {"Shared": None, "Not shared": np.random.default_rng(0).normal(size=(p, p))}
    for name, mixing in mixings.items():
        study = capreg.simulate(n, p, mixing=mixing)
        covariances = study.cohort.covariances
        job = partial(capreg.baselines.common_pca, study.cohort, study.table, "age", n_jobs=1)
        reached, ours = criterion(covariances, job().directions.to_numpy()), best_time(job, repeats)
        peer = " | | "
        if installed:
            seconds, vectors = run_fg(covariances)
            peer = (
                f"{seconds:.2f} s | {criterion(covariances, vectors):.6f} | {seconds / ours:.0f}×"
            )
        print(f"| {name} | {ours:.3f} s | {reached:.6f} | {peer} |")


def time_edgewise(n, p, repeats):
    study = capreg.simulate(n, p, p + 50)
    covariances, (rows, columns) = study.cohort.covariances, np.triu_indices(p, 1)
    variances = np.einsum("ijj->ij", covariances)
    scales = np.sqrt(variances[:, rows] * variances[:, columns])
    edges = np.arctanh(covariances[:, rows, columns] / scales)
    age, site = study.table[["age"]].to_numpy(), (study.table[["site"]] == "B").to_numpy(float)
    job = partial(capreg.baselines.edgewise, study.cohort, study.table, "age", adjust="site")
    ours = best_time(partial(job, n_permutations=1000, n_jobs=1, progress=False), repeats + 1)
    theirs = best_time(partial(permuted_ols, age, edges, site, n_perm=1000, random_state=0), 1)
    print(
        f"\nEvery edge of {n} subjects × {p} regions on age, given site, with 1,000 permutations."
    )
    print("Only our time includes forming the edges.\n")
    print("| edgewise | permuted_ols | Ratio |\n| --- | --- | --- |")
    print(f"| {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.0f}× |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="tiny inputs, to check the script")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with threadpool_limits(1):
        time_common_pca(*((30, 6) if options.small else (100, 50)), options.repeats)
        time_edgewise(*((30, 6) if options.small else (500, 200)), options.repeats)
