"""Fit again with other options, and match each refit's components to the main fit's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from capreg.analysis.analysis import Analysis
from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.kinds import VARIATIONS
from capreg.options import Options, Stage
from capreg.result.contrasts import Contrasts
from capreg.result.result import Result
from capreg.solver.vectors import unit
from capreg.study.preparing import prepare

MAIN = "main"


def varied(options: Options, variations: Mapping[str, Mapping[str, Any]]) -> dict[str, Options]:
    """The checked options of each refit, by its label."""
    if MAIN in VARIATIONS.check("variations", variations):
        raise InputError(f"The label {MAIN} is that of the fit itself. Choose another.")
    return {label: options.changed(Stage.FIT, given) for label, given in variations.items()}


def sensitivity(
    result: Result, variations: Mapping[str, Mapping[str, Any]], contrasts: Contrasts | None
) -> pd.DataFrame:
    """A row for each component, term and label. The fit itself comes first."""
    tables = [_matched(result, result, MAIN, contrasts)]
    for label, options in varied(result.options, variations).items():
        try:
            refit = _refit(result, options, "n_components" in variations[label])
            tables.append(_matched(result, refit, label, contrasts))
        except InputError as error:
            raise InputError(f"In the variation {label!r}: {error}") from None
    table = pd.concat(tables, ignore_index=True)
    order = np.lexsort([pd.factorize(table[name])[0] for name in ("term", "component")])
    return table.iloc[order].reset_index(drop=True)


def _refit(result: Result, options: Options, has_count: bool) -> Result:
    """Components may change places, so a refit looks for one more than the fit has."""
    cohort, table = result.inputs
    study = prepare(cohort, table, options)
    if not has_count:
        room = min(result.rank, options.rank or result.rank, study.covariances.shape[1])
        options = replace(options, n_components=min(result.n_components + 1, room))
    return Result.of(Analysis(study, options))


def _matched(main: Result, refit: Result, label: str, contrasts: Contrasts | None) -> pd.DataFrame:
    from scipy.optimize import linear_sum_assignment  # slow to import

    shared = main.regions.intersection(refit.regions)
    cosines = np.abs(_loadings(main, shared) @ _loadings(refit, shared).T)
    own, other = linear_sum_assignment(cosines, maximize=True)
    pairs = {
        "component": main.directions.columns[own],
        "matched": refit.directions.columns[other],
        "similarity": cosines[own, other],
        "p_component": refit.test()["p_value"].to_numpy()[other],
    }
    effects = refit.effects(contrasts=contrasts).rename(columns={"component": "matched"})
    table = pd.DataFrame(pairs).merge(effects).assign(label=label, n_scans=len(refit.scores))
    return table[["component", "term", "label", *effects.columns[2:], "n_scans", *list(pairs)[1:]]]


def _loadings(result: Result, regions: pd.Index) -> Floats:
    """(k, m) unit patterns in each region's own standard deviations, which `standardize` keeps."""
    patterns = result.patterns
    if result.study.space.has_edges:
        patterns = patterns.div(np.sqrt(result.analysis.problem.pooling[1].diagonal()), axis=0)
    return unit(patterns.loc[regions].to_numpy().T)
