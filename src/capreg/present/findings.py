"""The inference on a result, gathered once for the summary, the report and the output files."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from capreg.inference.holm import holm
from capreg.inference.permutation import LEVEL
from capreg.present.terms import term_table
from capreg.result.result import Result

_GATHERED: WeakKeyDictionary[Result, "Findings"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Findings:
    """The default inference on a result. A table is None where it could not or was not to be made.

    The tables of effects have a row for each term, then for each contrast of an interaction.
    """

    components: pd.DataFrame  # objective, p_value, dfd, converged
    overall: pd.DataFrame | None = None  # with `p_holm` over the terms
    total: pd.DataFrame | None = None  # with `p_holm` over the rows that are shown
    effects: pd.DataFrame | None = None  # with the `in_sample` estimate
    relative: pd.DataFrame | None = None  # effects on the components' shares of the total

    @classmethod
    def of(cls, result: Result) -> "Findings":
        if result not in _GATHERED:
            _GATHERED[result] = cls._gather(result)
        return _GATHERED[result]

    @property
    def passed(self) -> list[str]:
        """The components that passed the test."""
        return list(self.components.index[self.components["p_value"] <= LEVEL])

    @property
    def total_changes(self) -> bool:
        return self.total is not None and bool((self.total["p_holm"] <= LEVEL).any())

    @property
    def connectivity_changes(self) -> bool:
        return self.overall is not None and bool(self.overall["p_value"].iloc[0] <= LEVEL)

    @classmethod
    def _gather(cls, result: Result) -> "Findings":
        tested = result.options.n_permutations and not result.analysis.why_no_test
        components = pd.DataFrame(
            {
                "objective": result.objective,
                "p_value": result.test()["p_value"] if tested else np.nan,
                "dfd": result.dfd,
                "converged": result.converged,
            }
        )
        if not tested:
            return cls(components)
        overall, contrasts = result.overall(), _terms_and_contrasts(result)
        overall["p_holm"] = [np.nan, *holm(overall["p_value"].iloc[1:])]
        total, effects, relative = None, None, None
        if not has_fixed_total(result):
            total = result.total_variance(contrasts)
            is_shown = total["term"].map(term_table(result.study.design)["is_shown"])
            total["p_holm"] = holm(total["p_value"].where(is_shown))
        if not result.analysis.why_no_intervals:
            effects = result.effects(contrasts=contrasts)
            effects["in_sample"] = in_sample_effects(result)["in_sample"]
            if total is not None:
                relative = result.effects(contrasts=contrasts, relative=True)
        return cls(components, overall, total, effects, relative)


def has_fixed_total(result: Result) -> bool:
    """Whether every scan has the same total variance, as correlation matrices do."""
    return result.standardize in ("correlation", "trace") or result.study.has_constant_total


def in_sample_effects(result: Result) -> pd.DataFrame:
    """The `in_sample` estimate for each `component` and `term`, in the order of the effects."""
    weights = pd.DataFrame(_terms_and_contrasts(result)).fillna(0).rename_axis(columns="term")
    estimates = result.coefficients.loc[weights.index].T @ weights
    return estimates.stack().rename("in_sample").reset_index()


def excludes_zero(effects: pd.DataFrame) -> pd.Series:
    """Which rows of a table of effects have an interval on one side of zero."""
    return (effects["ci_low"] > 0) | (effects["ci_high"] < 0)


def is_unsupported(effects: pd.DataFrame) -> pd.Series:
    """Which rows exclude zero although their p-value, which tests the component too, is large."""
    return excludes_zero(effects) & (effects["p_value"] > LEVEL)


def _terms_and_contrasts(result: Result) -> dict[str, dict[str, float]]:
    return {term: {term: 1.0} for term in result.encoder.terms} | result.contrasts
