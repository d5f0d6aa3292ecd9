"""Time reading files against numpy.loadtxt, and the checks on arrays. Prints two tables."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import capreg
from capreg.options import DEFAULTS
from capreg.study.preparing import prepare
from scripts.benchmarks.timing import peak_memory, timed

SIZES = [(100, 5), (200, 20), (200, 100), (500, 200), (40_000, 55)]


def load_each(paths):
    for path in paths:
        np.loadtxt(path)


def time_files(n_files, style, repeats):
    random = np.random.default_rng(0)
    print(f"Text files of 200 × 200 values, written as {style}; median of {repeats}\n")
    print("| Files | capreg.read | numpy.loadtxt | Ratio | Peak memory / matrices |")
    print("| --- | --- | --- | --- | --- |")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"sub-{i:04}.txt") for i in range(n_files)]
        for path in paths:
            np.savetxt(path, random.normal(size=(200, 200)), fmt=style)
        for n in (n_files // 10, n_files):
            read = partial(capreg.read, paths[:n], progress=False)
            ours = timed(read, repeats)[0]
            loop = timed(partial(load_each, paths[:n]), repeats)[0]
            memory = peak_memory(read) / (8 * n * 200 * 200)
            print(f"| {n:,} | {ours:.2f} s | {loop:.2f} s | {loop / ours:.1f}× | {memory:.2f} |")
            times.append(ours)
    print(f"\nTen times the files take {times[1] / times[0]:.1f} times as long.\n")


def check(matrices, covariates):
    prepare(capreg.Cohort.from_covariances(matrices, 100), covariates, DEFAULTS)


def time_checks():
    random = np.random.default_rng(0)
    print("Checking every matrix and three covariates, from arrays\n")
    print("| Subjects × regions | Time | Extra memory / matrices |")
    print("| --- | --- | --- |")
    for n, p in SIZES:
        series = random.normal(size=(100, p, 2 * p))
        matrices = np.tile(series @ series.mT, (n // 100, 1, 1))
        job = partial(check, matrices, random.normal(size=(n, 3)))
        seconds = timed(job, 200 if p <= 20 else 10)[0]
        memory = peak_memory(job) / matrices.nbytes
        print(f"| {n:,} × {p} | {1000 * seconds:.2f} ms | {memory:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000, help="0 times only the checks")
    parser.add_argument("--style", default="%.6f", help="how numbers are written")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.files:
        time_files(options.files, options.style, options.repeats)
    time_checks()
