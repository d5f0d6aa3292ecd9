"""Time common_pca against capr::FG, edgewise against permuted_ols, and nbs against nbs_bct.

The Python programs get one core, and R its best BLAS threading.
"""

import argparse
import io
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec

import numpy as np
from nilearn.mass_univariate import permuted_ols
from threadpoolctl import threadpool_limits

import capreg
from scripts.benchmarks import peers
from scripts.benchmarks.timing import timed


def criterion(covariances, directions):
    """The mean of log det diag(B'S_iB) - log det S_i, which Flury's components minimise."""
    variances = ((covariances @ directions) * directions).sum(axis=1)
    return np.mean(np.log(variances).sum(axis=1) - np.linalg.slogdet(covariances).logabsdet)


def time_common_pca(n, p, repeats):
    installed = peers.has_r_package("capr")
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
        reached, ours = criterion(covariances, job().directions.to_numpy()), timed(job, repeats)[0]
        peer = " | | "
        if installed:
            seconds, flat = peers.run_r("capr", "FG(S)", covariances, np.empty((n, 0)))
            vectors = flat.reshape(p, p).T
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
    ours = timed(partial(job, n_permutations=1000, n_jobs=1, progress=False), repeats + 1)[0]
    theirs = timed(partial(permuted_ols, age, edges, site, n_perm=1000, random_state=0), 1)[0]
    print(
        f"\nEvery edge of {n} subjects × {p} regions on age, given site, with 1,000 permutations."
    )
    print("Only our time includes forming the edges.\n")
    print("| edgewise | permuted_ols | Ratio |\n| --- | --- | --- |")
    print(f"| {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.0f}× |")


def time_nbs(n, p, repeats, n_permutations):
    study = capreg.simulate(n, p, p + 50, effects=["0.6 * (sex == 'M')"])
    job = partial(capreg.baselines.nbs, study.cohort, study.table, "sex", n_jobs=1, progress=False)
    ours, found = timed(partial(job, n_permutations=n_permutations), repeats + 1)
    print(f"\nNBS for two groups, {n} subjects × {p} regions, {n_permutations:,} permutations.\n")
    if not find_spec("bct"):
        print(f"nbs took {ours:.2f} s. The package bctpy is not installed, so it is not timed.")
        return
    from bct import nbs_bct

    edges = np.arctanh([np.corrcoef(x.T) * (1 - np.eye(p)) for x in study.series])
    men = (study.table["sex"] == "M").to_numpy()
    with redirect_stdout(io.StringIO()):
        peer = partial(nbs_bct, edges[men].T, edges[~men].T, found.threshold, n_permutations)
        theirs, (_, labels, _) = timed(peer)
    numbers = found.matrix(column="subnetwork").fillna(0).to_numpy()
    matches = set(zip(numbers.ravel(), labels.ravel(), strict=True))
    is_same = (0, 0) in matches and len(matches) == len(np.unique(numbers)) == len(
        np.unique(labels)
    )
    print("| nbs | nbs_bct | Ratio | Same subnetworks |\n| --- | --- | --- | --- |")
    print(f"| {ours:.2f} s | {theirs:.1f} s | {theirs / ours:.0f}× | {is_same} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="tiny inputs, to check the script")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--nbs-permutations", type=int, default=1000, help="bctpy takes minutes")
    options = parser.parse_args()
    with threadpool_limits(1):
        time_common_pca(*((30, 6) if options.small else (100, 50)), options.repeats)
        time_edgewise(*((30, 6) if options.small else (500, 200)), options.repeats)
        size = (30, 6) if options.small else (200, 100)
        time_nbs(*size, options.repeats, options.nbs_permutations)
