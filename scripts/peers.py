"""Time the other CAP programs, where they are installed, on the arrays that capreg gets."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from timing import timed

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


def run_r(package, call, covariances, covariates, repeats=1, setup=""):
    """The median seconds of an R expression in S and X, and its value as a flat array.

    It is run on one BLAS thread and on all of them, and the faster counts.
    """
    design = np.column_stack([np.ones(len(covariates)), covariates])
    n, p, _ = covariances.shape
    sizes = {"n": n, "p": p, "k": design.shape[1], "repeats": repeats}
    program = _R_PROGRAM.format(package=package, call=call, setup=setup, **sizes)
    with tempfile.TemporaryDirectory() as folder:
        covariances.tofile(Path(folder, "S"))
        design.T.tofile(Path(folder, "X"))
        Path(folder, "run.R").write_text(program)
        runs = []
        for threads in {1, os.cpu_count()}:
            environment = os.environ | {"OPENBLAS_NUM_THREADS": str(threads)}
            command = ["Rscript", "run.R"]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            runs.append(np.fromfile(Path(folder, "out")))
    seconds, *value = min(runs, key=lambda run: run[0])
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
