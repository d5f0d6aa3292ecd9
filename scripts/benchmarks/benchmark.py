"""Time capreg beside the peers that are installed, in one run.

    python -m scripts.benchmarks.benchmark fit | inference | large | visits [--peers capr funcoin]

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


def ours(covariances, covariates, n_components, orthogonality="orthogonal"):
    cohort = capreg.Cohort.from_covariances(covariances, N_SAMPLES)
    fit = capreg.fit(
        cohort, covariates, n_components=n_components, orthogonality=orthogonality, progress=False
    )
    assert fit.directions.shape[1] == fit.coefficients.shape[1] == n_components
    return fit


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
    for n, p in SIZES[2:]:
        given = simulated(n, p)

        def whole(given=given):
            fit = ours(*given, 2, "uncorrelated")
            assert (fit.test()["n_permutations"] == 999).all()
            return fit.effects()

        one, two = ours(*given, 1, "uncorrelated"), ours(*given, 2)
        seconds = {
            "one permutation": timed(one.test, 1)[0] / 999,
            "1,000 bootstrap draws": timed(lambda two=two: two.classical("bootstrap"), 3)[0],
            "whole analysis": timed(whole, 1)[0],
        }
        theirs = [np.nan] * 3
        if "capr" in others:
            # capr's bootstrap is linear in its draws, so 50 are timed.
            call, setup = "length(capr.boot(fit, nboot = 50))", "fit <- capr(S, X, 2)"
            boot = 20 * peers.run_r("capr", call, *given, setup=setup)[0]
            theirs = [peers.capr(*given, 1)[0], boot, peers.capr(*given, 2)[0] + boot]
        for (task, taken), peer in zip(seconds.items(), theirs, strict=True):
            print(f"{n} × {p}  {task:22} {taken:9.4f} s  capr {peer:8.2f} s  {peer / taken:.0f}×")


def bench_large(others):
    given = simulated(40_000, 55, n_samples=100)
    compare_fits("40,000 × 55", *given, 3, others)
    seconds, _ = timed(ours(*given, 1, "uncorrelated").test, 1)
    print(f"40,000 × 55: 999 permutations of one component take {seconds:.0f} s")
    del given
    compare_fits("300 × 1,000", *simulated(300, 1000), 2, {})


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
