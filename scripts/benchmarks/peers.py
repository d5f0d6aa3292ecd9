"""Time the other CAP programs, where they are installed, on the arrays that capreg gets."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from scripts.benchmarks.timing import timed

_R_PROGRAM = """
suppressMessages(library({package}))
S <- array(readBin("S", "double", {n} * {p}^2), c({p}, {p}, {n}))
X <- matrix(readBin("X", "double", {n} * {k}), {n})
set.seed(1)
{setup}
seconds <- sapply(seq_len({repeats}), function(i) {{
    start <- Sys.time()
    directions <<- {call}
    as.numeric(Sys.time() - start, units = "secs")
}})
writeBin(c(median(seconds), as.vector(directions)), "out")
"""


@cache
def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


@cache
def best_threads():
    """Whether capr is faster on one BLAS thread or on all, as found on a pilot problem."""
    rng = np.random.default_rng(0)
    series, covariates = rng.normal(size=(100, 150, 100)), rng.normal(size=(100, 1))
    series[:, :, 0] *= np.exp(covariates / 2)
    pilot = ("capr", "capr(S, X, 1)$Gamma", series.mT @ series / 150, covariates, 3)
    return min({1, os.cpu_count()}, key=lambda threads: run_r(*pilot, threads=threads)[0])


def run_r(package, call, covariances, covariates, repeats=1, setup="", threads=None):
    """The median seconds of an R expression in S and X, and its value as a flat array."""
    design = np.column_stack([np.ones(len(covariates)), covariates])
    n, p, _ = covariances.shape
    sizes = {"n": n, "p": p, "k": design.shape[1], "repeats": repeats}
    program = _R_PROGRAM.format(package=package, call=call, setup=setup, **sizes)
    with tempfile.TemporaryDirectory() as folder:
        covariances.tofile(Path(folder, "S"))
        design.T.tofile(Path(folder, "X"))
        Path(folder, "run.R").write_text(program)
        environment = os.environ | {"OPENBLAS_NUM_THREADS": str(threads or best_threads())}
        command = ["Rscript", "run.R"]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        seconds, *value = np.fromfile(Path(folder, "out"))
    return seconds, np.array(value)


def capr(covariances, covariates, n_components, repeats=1):
    """Seconds, and (k, p) directions."""
    call = f"capr(S, X, {n_components})$Gamma"
    seconds, flat = run_r("capr", call, covariances, covariates, repeats)
    return seconds, flat.reshape(n_components, -1)


def funcoin(covariances, covariates, n_components, repeats=1):
    """Seconds, and (k, p) directions."""
    from funcoin import Funcoin

    design = np.column_stack([np.ones(len(covariates)), covariates])

    def fit():
        model = Funcoin()
        options = {"max_comps": n_components, "betaLinReg": False, "silent_mode": True}
        model.decompose_FC(list(covariances), design, 300, **options)
        return model.gamma.T

    return timed(fit, repeats)


def installed():
    """The peers that can be run, by name. Those that cannot are announced."""
    present = {"capr": has_r_package("capr"), "funcoin": importlib.util.find_spec("funcoin")}
    for name in present:
        if not present[name]:
            print(f"{name} is not installed, and is not timed.")
    return {peer.__name__: peer for peer in (capr, funcoin) if present[peer.__name__]}
