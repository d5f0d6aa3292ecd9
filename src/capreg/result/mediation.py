"""Does a tested term act on an outcome through the components that it moves?

The search never sees the outcome. One that did could mix a source that the exposure moves with
another that moves the outcome. And given every term of the search, the fitted directions are as
good as fixed, so only the first path needs held-out subjects.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from capreg.analysis.posing import regressors_of
from capreg.arrays import Floats
from capreg.design.cleaner import Cleaner
from capreg.design.table import as_texts, find_column
from capreg.errors import InputError
from capreg.inference import heldout, paths
from capreg.inference.sandwich import Estimates
from capreg.kinds import FLAG, NAME, choice
from capreg.parallel import one_blas_thread
from capreg.result.result import Result


@one_blas_thread()
def mediation(
    result: Result, outcome: str, exposure: str | None, correct_noise: bool | None
) -> pd.DataFrame:
    """A row for each component. All of them are in the outcome's regression together."""
    study, scores, k = result.study, result.scores.to_numpy().T, result.n_components
    term = _exposure(result, exposure)
    values, scale = _outcome(result, NAME.check("outcome", outcome))
    kept = np.flatnonzero(~np.isnan(values))
    units = result.analysis.units.select(kept)
    regressors = replace(regressors_of(study), weights=np.ones(len(values))).select(kept)
    if units.count < heldout.MIN_UNITS:
        raise InputError(
            f"Mediation needs {outcome} in at least {heldout.MIN_UNITS} subjects or clusters, and "
            f"this study has it in {units.count}."
        )
    noise: Floats = np.zeros(k)
    if correct_noise is not None:
        FLAG.check("correct_noise", correct_noise)
    if correct_noise and study.n_samples is None:
        raise InputError("correct_noise needs the scan lengths. Give n_samples.")
    if correct_noise is not False and study.n_samples is not None:
        even = replace(regressors_of(study), weights=np.full(len(values), 1 / len(values)))
        scores, noise = paths.denoised(scores, even, study.n_samples, bool(correct_noise))
    regressors = replace(regressors, tested=np.hstack([scores.T[kept], regressors.tested]))
    slopes = np.array(paths.regress(values[kept], regressors, units, scale != ""))[:, 0]
    effects = result.effects().query("term == @term")
    first = Estimates(*effects[list(Estimates._fields)].to_numpy().T)
    second, direct = Estimates(*slopes[:, :k]), slopes[:, k + study.design.terms.index(term)]
    indirect = paths.product(first, second)
    columns = {"indirect": indirect.estimate, "ci_low": indirect.ci_low}
    columns |= {"ci_high": indirect.ci_high, "p_value": indirect.p_value}
    parts: dict[str, Any] = {"path_a": first, "path_b": second, "direct": direct}
    for name, (size, _, low, high, p) in parts.items():
        columns |= {name: size, f"{name}_low": low, f"{name}_high": high, f"{name}_p": p}
    labels = {"exposure": term, "outcome": scale or outcome, "n_scans": len(kept), "noise": noise}
    return pd.DataFrame(columns | labels, result.scores.columns)


def _exposure(result: Result, name: str | None) -> str:
    """A tested column that can change while all the others stay as they are."""
    design = result.study.design
    own = [x for x, used in zip(design.terms, design.uses, strict=False) if used == {str(name)}]
    name = own[0] if len(own) == 1 else name or design.terms[0]
    term = choice(*design.terms).check("exposure", name)
    index = design.terms.index(term)
    used = design.uses[index]
    is_factor = len(used) == 1 and bool(design.variables[min(used)].levels)
    others = [x for j, x in enumerate(design.uses) if j != index and x & used]
    if len(used) > 1 or any(x != used or not is_factor for x in others):
        raise InputError(
            f"{term} is part of an interaction or a curve, so it has no single path. Fit it as a "
            "plain term, or name another exposure."
        )
    return term


def _outcome(result: Result, name: str) -> tuple[Floats, str]:
    """(n,) values with NaN where missing, and the name of their scale if they are binary."""
    study = result.study
    if (name := find_column(study.table, name)) in study.design.variables:
        raise InputError(
            f"{name} is in the fit's model, so it cannot be the outcome. The components must be "
            "found without it: fit again with the exposure alone in the formula."
        )
    column = Cleaner(study.table, study.rows.names, result.options.na_values).column(name)
    factor = pd.Categorical(column).remove_unused_categories()
    levels = as_texts(factor.categories)
    if len(levels) < 2 or (len(levels) > 2 and isinstance(column, pd.Categorical)):
        raise InputError(f"An outcome holds numbers or two levels, and {name} has {len(levels)}.")
    if len(levels) > 2:
        return np.asarray(column), ""
    if study.within:
        raise InputError("A binary outcome cannot go with within. Fit again without within.")
    return np.where(factor.codes < 0, np.nan, factor.codes), f"log odds of {name} = {levels[1]}"
