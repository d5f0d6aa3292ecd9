"""Terms with several columns: their joint tests, and the curves of splines and polynomials."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from capreg.design.formula import columns_of
from capreg.errors import InputError
from capreg.inference.joint import joint_test
from capreg.messages import listing
from capreg.parallel import one_blas_thread
from capreg.result.contrasts import tested_at
from capreg.result.result import Result
from capreg.result.tables import component_index, effects_table

_N_POINTS = 50


def curved(result: Result) -> list[str]:
    """The continuous variables that the formula bends, and that no adjusted term uses."""
    encoder = result.encoder
    coded = columns_of((part,) for term in encoder.tested for part in term if part.is_code)
    owners = result.study.design.uses[: len(encoder.terms)]
    return [
        name
        for name in coded
        if encoder.variables[name].kind == "continuous"
        and name not in columns_of(encoder.adjusted)
        and sum(used == {name} for used in owners) > 1
        and not any(name in part.marked for term in encoder.tested for part in term)
    ]


def curve_contrasts(result: Result) -> dict[str, dict[str, Any]]:
    """Each curve's change from a low value to a middle one, and from there to a high one."""
    contrasts = {}
    for name in curved(result):
        values = np.asarray(result.study.design.data[name])
        digits = -int(np.floor(np.log10(values.std() / 2)))
        marks = np.quantile(values, [0.1, 0.5, 0.9]).round(digits).clip(values.min(), values.max())
        for low, high in pairwise(np.unique(marks).tolist()):
            contrasts[f"{name} {high:g} vs {low:g}"] = {name: (low, high)}
    return contrasts


def curve(result: Result, variable: str | None, values: Any, at: Mapping[str, Any]) -> pd.DataFrame:
    """Held-out log variance along a variable, less its mean over the sample's values."""
    encoder = result.encoder
    known = [x for x in encoder.tested_variables if encoder.variables[x].kind == "continuous"]
    variable = variable or next(iter(curved(result) + known), None)
    if variable is None or variable not in known:
        raise InputError(
            f"A curve needs a tested, continuous variable. This fit has {listing(known) or 'none'}."
        )
    if variable in at or any(map(np.ndim, at.values())):
        raise InputError(f"at must give one value each to variables other than {variable}.")
    observed = np.asarray(result.study.design.data[variable])
    if values is None:
        values = np.linspace(observed.min(), observed.max(), _N_POINTS)
    values = np.atleast_1d(values)
    if values.dtype.kind not in "fiu" or values.ndim != 1 or not values.size:
        raise InputError(f"values must be a list of numbers for {variable}.")
    centre = tested_at(encoder, {variable: observed}).mean(axis=0)
    weights = tested_at(encoder, {**at, variable: values}) - centre
    estimates = result.analysis.effects(weights, result.options.seed, False)
    table = effects_table(estimates, [variable] * len(values)).drop(columns="p_value")
    table.insert(2, "value", np.tile(values, result.n_components))
    return table


@one_blas_thread()
def joint_tests(result: Result) -> pd.DataFrame:
    """For each component and term of the formula, a test of all the term's columns."""
    design, q = result.study.design, len(result.encoder.terms)
    regressions = result.analysis.regressions(result.options.seed, False)
    floor, tables = result.test()["p_value"].to_numpy(), []
    for term in dict.fromkeys(design.owners[:q]):
        own = [j for j in range(q) if design.owners[j] == term]
        scaled = np.eye(q)[own] * design.tested.std(axis=0)
        statistic, p_value = joint_test(regressions, scaled)
        columns = {
            "component": component_index(result.n_components),
            "term": ":".join(part.text for part in term),
            "n_columns": len(own),
            "statistic": statistic,
            "p_value": np.maximum(p_value, floor),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
