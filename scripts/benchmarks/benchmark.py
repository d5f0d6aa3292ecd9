"""Time capreg beside the peers that are installed, in one run.

    python -m scripts.benchmarks.benchmark fit|inference|large|memory|visits [--peers capr funcoin]

Times run from arrays in memory to the result, input checks included, and are medians.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import capreg
from scripts.benchmarks import peers
from scripts.benchmarks.timing import peak_memory, timed
from scripts.cohorts import DATA

SIZES = [(100, 5), (200, 20), (200, 100), (500, 200)]
N_SAMPLES = 300


def simulated(n, p, effect=True, n_samples=N_SAMPLES):
    """Covariances, and the columns of age * sex."""
    rng = np.random.default_rng(n + p)
    age, sex = rng.normal(size=n), rng.integers(2, size=n)
    effects = [0.5 * age, -0.5 * sex + 0.3 * age * sex] if effect else []
    table = pd.DataFrame({"age": age})
    study = capreg.simulate(n, p, n_samples, effects=effects, table=table, seed=1)
    return study.cohort.covariances, np.column_stack([age, sex, age * sex])


def cni():
    """Correlation matrices of the CNI training set (Schirmer et al. 2021), and age * sex."""
    table = pd.read_csv(DATA / "cni" / "phenotypes.csv")
    files = [DATA / "cni" / subject / "timeseries_aal.csv" for subject in table["Subj"]]
    matrices = np.array([np.corrcoef(np.loadtxt(file, delimiter=",")) for file in files])
    age, male = table["Age"] - 10, table["Sex"] == "M"
    return matrices, np.column_stack([age, male, age * male]).astype(float)


def ours(covariances, covariates, n_components, **options):
    """Without options, this is the problem that the peers solve."""
    cohort = capreg.Cohort.from_covariances(covariances, N_SAMPLES)
    options = {"progress": False, **(options or {"orthogonality": "orthogonal"})}
    fit = capreg.fit(cohort, covariates, n_components=n_components, **options)
    assert fit.directions.shape[1] == fit.coefficients.shape[1] == n_components
    return fit


def whole(covariances, covariates, n_components, method="robust"):
    """The fit, up to 999 permutations of each component, and the held-out effects."""
    fit = ours(covariances, covariates, n_components, method=method)
    assert (fit.test()["n_permutations"][:2] == 999).all()
    return fit.effects()


def objective(direction, covariances, covariates):
    """F at any program's direction, computed without capreg."""
    variances = covariances @ direction @ direction
    ratios, centred = variances / variances.mean(), covariates - covariates.mean(axis=0)
    start = np.zeros(covariates.shape[1])
    return minimize(lambda b: np.log(np.mean(ratios * np.exp(-centred @ b))), start, tol=1e-9).fun


def compare_fits(name, covariances, covariates, n_components, others):
    """One row for each program."""
    small = covariances.size < 1e6

    def run():
        return ours(covariances, covariates, n_components)

    memory = peak_memory(run) / covariances.nbytes
    seconds, fit = timed(run, 31 if small else 5)
    results = {"capreg": (seconds, fit.directions.to_numpy().T)}
    for peer, time_peer in others.items():
        repeats = 31 if small and peer == "capr" else 1
        results[peer] = time_peer(covariances, covariates, n_components, repeats)
    for program, (taken, directions) in results.items():
        values = " ".join(f"{objective(x, covariances, covariates):.7f}" for x in directions)
        detail = f"{taken / seconds:.1f}×" if program != "capreg" else f"memory {memory:.2f}"
        print(f"{name:24} {program:8} {taken:9.4f} s  {detail:12} F = {values}", flush=True)


def bench_fit(others):
    for effect in (True, False):
        for n, p in SIZES:
            name = f"{n} × {p}" + ("" if effect else ", no effect")
            compare_fits(name, *simulated(n, p, effect), 2, others)
    if DATA.is_dir():
        compare_fits("CNI, 200 × 116", *cni(), 2, others)


def bench_inference(others):
    for n, p in SIZES:
        given, peer = simulated(n, p), np.nan
        if "capr" in others:
            # capr's bootstrap is linear in its draws, so 20 are timed.
            call, setup = "length(capr.boot(fit, nboot = 20))", "fit <- capr(S, X, 2)"
            peer = peers.capr(*given, 2)[0] + 50 * peers.run_r("capr", call, *given, setup=setup)[0]
        for method in ("robust", "cap"):
            taken, _ = timed(partial(whole, *given, 2, method), 5 if p < 50 else 1)
            print(f"{n} × {p}  {method:7} {taken:8.3f} s  capr {peer:7.2f} s  {peer / taken:.1f}×")


def bench_large(others):
    for n, p, n_samples, n_components in ((40_000, 55, 100, 3), (300, 1000, N_SAMPLES, 2)):
        given = simulated(n, p, n_samples=n_samples)
        taken, _ = timed(partial(whole, *given, n_components))
        peer = peers.capr(*given, n_components)[0] if "capr" in others and p < 100 else np.nan
        print(
            f"{n:,} × {p:,}: the whole analysis {taken:.1f} s, capr's fit {peer:.1f} s", flush=True
        )


def bench_memory(others):
    """The peak beyond the matrices, as a share of their size."""
    for n, p in (*SIZES[2:], (150, 400), (40_000, 55)):
        covariances, covariates = simulated(n, p, n_samples=100)
        share = peak_memory(partial(whole, covariances, covariates, 2)) / covariances.nbytes
        print(f"{n:,} × {p}: {share:.2f} of {covariances.nbytes / 1e6:,.0f} MB", flush=True)


def bench_visits(others):
    """Fit, test and effects on 6,000 scans, as independent and as 2,000 subjects' visits."""
    effects = ["0.01 * age + 0.1 * time"]
    study = capreg.simulate(2000, 50, 100, effects=effects, n_visits=3, subject_scatter=0.5)
    ids = [f"sub-{number:04}" for number in range(len(study.table))]
    unrelated = capreg.Cohort.from_covariances(study.cohort.covariances, 100, ids=ids)
    runs = {
        "independent": (unrelated, study.table[["age"]].assign(participant_id=ids), False),
        "clustered": (study.cohort, study.table, False),
        "within": (study.cohort, study.table, True),
    }
    for name, (cohort, table, within) in runs.items():
        fit_once = partial(capreg.fit, cohort, table, "age", n_components=1, within=within)
        seconds, fit = timed(fit_once, 3)
        print(f"{name:12} fit {seconds:.2f} s, test and effects {timed(fit.effects, 1)[0]:.1f} s")


if __name__ == "__main__":
    benches = {
        "fit": bench_fit,
        "inference": bench_inference,
        "large": bench_large,
        "memory": bench_memory,
        "visits": bench_visits,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", choices=benches)
    parser.add_argument("--peers", nargs="*", default=["capr"], choices=["capr", "funcoin"])
    arguments = parser.parse_args()
    available = peers.installed()
    benches[arguments.bench](
        {name: available[name] for name in arguments.peers if name in available}
    )
