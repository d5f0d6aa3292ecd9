"""What a result shows, gathered once and put into words, for the summary and the report."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.messages import count, listing
from capreg.result.result import Result
from capreg.solver.degenerate import REMEDIES

_GATHERED: WeakKeyDictionary[Result, "Findings"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Findings:
    """The default inference on a result. A table is None where it could not or was not to be made.

    `effects` and `total` have a row for each term, then for each contrast of an interaction.
    """

    headline: str
    components: pd.DataFrame  # objective, p_value, dfd, converged
    passed: list[str]  # the components that passed the test
    effects: pd.DataFrame | None  # with the `in_sample` estimate
    total: pd.DataFrame | None
    remarks: list[str]

    @classmethod
    def of(cls, result: Result) -> "Findings":
        if result not in _GATHERED:
            _GATHERED[result] = cls._gather(result)
        return _GATHERED[result]

    @classmethod
    def _gather(cls, result: Result) -> "Findings":
        analysis, inferring = result.analysis, bool(result.options.n_permutations)
        tested = inferring and not analysis.why_no_test
        p_values = result.test()["p_value"] if tested else np.nan
        components = pd.DataFrame(
            {
                "objective": result.objective,
                "p_value": p_values,
                "dfd": result.dfd,
                "converged": result.converged,
            }
        )
        passed = list(components.index[components["p_value"] <= LEVEL])
        contrasts = _terms_and_contrasts(result)
        effects, total, remarks = None, None, []
        if tested and result.standardize not in ("correlation", "trace"):
            total = result.total_variance(contrasts)
        if tested and analysis.why_no_intervals:
            remarks.append(analysis.why_no_intervals)
        elif tested:
            effects = result.effects(contrasts=contrasts)
            effects["in_sample"] = in_sample_effects(result)["in_sample"]
            if total is not None:
                remarks += _beyond_total(
                    total, result.effects(contrasts=contrasts, relative=True), passed
                )
        remarks += _cautions(result, len(passed))
        return cls(
            _headline(result, components, passed), components, passed, effects, total, remarks
        )


def in_sample_effects(result: Result) -> pd.DataFrame:
    """The `in_sample` estimate for each `component` and `term`, in the order of the effects."""
    weights = pd.DataFrame(_terms_and_contrasts(result)).fillna(0).rename_axis(columns="term")
    estimates = result.coefficients.loc[weights.index].T @ weights
    return estimates.stack().rename("in_sample").reset_index()


def excludes_zero(effects: pd.DataFrame) -> pd.Series:
    """Which rows of a table of effects have an interval on one side of zero."""
    return (effects["ci_low"] > 0) | (effects["ci_high"] < 0)


def _terms_and_contrasts(result: Result) -> dict[str, dict[str, float]]:
    return {term: {term: 1.0} for term in result.encoder.terms} | result.contrasts


def _headline(result: Result, components: pd.DataFrame, passed: list[str]) -> str:
    if not result.options.n_permutations:
        return "No test was run, so these components may be noise."
    if result.analysis.why_no_test:
        return result.analysis.why_no_test
    tested = result.encoder.tested_variables
    names = " or ".join(tested) if 0 < len(tested) < 3 else "the tested terms"
    p_values = components["p_value"]
    if not passed:
        return (
            f"No component was found: no direction's variance follows {names} more closely than "
            f"chance allows (p = {p_values.iloc[0]:.2g}). The best candidate is shown, and should "
            "not be interpreted."
        )
    details = "; ".join(f"{name}, p = {p_values[name]:.2g}" for name in passed)
    return (
        f"Found {count(len(passed), 'component')} whose variance changes with {names} ({details})."
    )


def _beyond_total(total: pd.DataFrame, relative: pd.DataFrame, passed: list[str]) -> list[str]:
    """Whether the components do more than follow a change in the variance of everything."""
    moving = total.loc[excludes_zero(total), "term"]
    if moving.empty:
        return []
    beyond = set(relative.loc[excludes_zero(relative), "component"])
    terms = listing(moving, 4, "; ")
    remark = f"Total variance changes too ({terms}), and every direction inherits that."
    if ahead := [name for name in passed if name in beyond]:
        remark += f" Shown to go beyond it: {listing(ahead)}."
    if level := [name for name in passed if name not in beyond]:
        remark += f" Not shown to go beyond it: {listing(level)}."
    return [remark]


def _cautions(result: Result, n_found: int) -> list[str]:
    options, remarks = result.options, []
    for row in result.deciding_subjects.itertuples():
        who = " ".join(map(str, row.subject)) if isinstance(row.subject, tuple) else row.subject
        remarks.append(
            f"Subject {who} decides {row.component}. Without that subject the objective goes from "
            f"{result.objective[row.component]:.3g} to {row.objective:.3g}, and the new component "
            f"correlates {row.correlation:.2f} with this one. Check that scan."
        )
    if not result.converged.all():
        names = listing(result.converged.index[~result.converged])
        remarks.append(f"The search did not converge for {names}. {REMEDIES}.")
    kept = {"auto": n_found, "dfd": result.n_components}.get(str(options.n_components))
    if kept == options.max_components < result.rank:
        remarks.append(f"max_components ({kept}) was reached, so there may be more components.")
    if options.orthogonality == "orthogonal" and result.n_components > 1 and options.n_permutations:
        remarks.append(
            "The p-values count the components that are real, using uncorrelated ones. A later "
            "orthogonal component may repeat the source of an earlier one."
        )
    return remarks
