"""What the comparison methods find in a study, as labelled tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from capreg.analysis.posing import describe_axes, regressors_of, units_of
from capreg.errors import InputError
from capreg.inference.family import Family, Measure, log_bias
from capreg.inference.permutation import MIN_UNITS
from capreg.kinds import choice
from capreg.messages import count, listing
from capreg.options import Options
from capreg.parallel import Workers, one_blas_thread
from capreg.result.tables import effects_table
from capreg.solver import flury
from capreg.solver.gamma import floored
from capreg.solver.span import Span
from capreg.solver.stack import Stack
from capreg.study.study import Study

NEEDS_MATRICES = (
    "needs each subject's full matrix, which streamed series never form. Average them within "
    "regions first."
)
THRESHOLD = 3.1  # on |t|, for the network-based statistic


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """One regression for each of many outcomes.

    `effects` has a row for each outcome and term, the contrasts of an interaction included.
    `p_value` is uncorrected, and `p_fwe` is corrected over all rows.
    """

    method: str
    study: Study
    effects: pd.DataFrame
    notes: list[str]

    @property
    def terms(self) -> list[str]:
        """The names of the tested terms, followed by those of their contrasts."""
        return list(self.effects["term"].unique())

    def __repr__(self) -> str:
        n_outcomes = len(self.effects) // len(self.terms)
        return f"<{self.method}: {count(n_outcomes, 'regression')} on {listing(self.terms)}>"


@dataclass(frozen=True, eq=False, repr=False)
class ComponentResult(Baseline):
    """Components found without the covariates, from the largest variance down."""

    directions: pd.DataFrame  # regions × components, orthonormal
    scores: pd.DataFrame  # subjects × components: log γ'S_iγ
    explained: pd.Series  # each component's share of the pooled variance

    @classmethod
    @one_blas_thread()
    def of(cls, study: Study, options: Options, *, is_common: bool) -> Self:
        """For the common principal components, or else for those of the pooled covariance."""
        family, terms, notes = family_of(study, options)
        raw = Stack(study.detrended, workers=Workers.of(options))
        pooled = raw.combine(family.regressors.weights)
        if is_common:
            method, prefix = "Common PCA", "CPC"
            span = Span.of(pooled, study.precision, options.rank or flury.MAX_RANK)
            axes = flury.common_axes(raw, family.regressors.weights, pooled, span)
        else:
            method, prefix = "PCA", "PC"
            span = Span.of(pooled, study.precision, options.rank)
            axes = flury.principal_axes(pooled, span)
        if span.rank < len(pooled):
            notes.append(
                f"{method} used the leading {span.rank} of {len(pooled)} dimensions, which hold "
                f"{span.variance_kept:.1%} of the variance."
            )
        variances = floored(raw.variances(axes.directions))
        given = variances
        if study.detrended is not study.covariances:
            given = floored(Stack(study.covariances).variances(axes.directions))
        names = pd.Index([f"{prefix}{j + 1}" for j in range(span.rank)], name="component")
        bias = log_bias(study.n_samples, study.standardize in ("correlation", "trace"))
        estimates, corrected = family.of_components(variances, bias)
        effects = effects_table(estimates, terms, list(names))
        effects.insert(list(effects).index("p_value") + 1, "p_fwe", corrected.ravel())
        explained = (
            variances @ family.regressors.weights / (study.totals @ family.regressors.weights)
        )
        directions, _ = study.space.expand(axes.directions, axes.directions)
        return cls(
            method,
            study,
            effects,
            notes + describe_axes(axes),
            pd.DataFrame(directions.T, study.regions, names),
            pd.DataFrame(np.log(given).T, study.subjects, names),
            pd.Series(explained, names, name="explained"),
        )


@dataclass(frozen=True, eq=False, repr=False)
class PairResult(Baseline):
    """A result whose outcomes are the edges, which are all the pairs of regions."""

    measure: Measure

    def matrix(self, term: str | None = None, column: str | None = None) -> pd.DataFrame:
        """Arrange one column of `effects` as a matrix.

        Parameters
        ----------
        term : str, optional
            The term or contrast whose rows are taken. The default is the first.
        column : str, optional
            The column to take, such as ``"p_fwe"``. The default is ``"estimate"`` for edgewise
            regression, and ``"t"`` for the network-based statistic.

        Returns
        -------
        DataFrame
            A symmetric table with a row and a column for each region. Its diagonal is missing.
        """
        term = choice(*self.terms).check("term", term or self.terms[0])
        columns = self.effects.columns.drop(["region_1", "region_2", "term"])
        column = choice(*columns).check("column", column or columns[0])
        regions = self.study.regions
        values = self.effects.loc[self.effects["term"] == term, column]
        matrix = np.full((len(regions), len(regions)), np.nan)
        upper = np.triu_indices(len(regions), 1)
        matrix[upper] = matrix.T[upper] = values.to_numpy(float, na_value=np.nan)
        return pd.DataFrame(matrix, regions, regions)


@dataclass(frozen=True, eq=False, repr=False)
class EdgeResult(PairResult):
    """Each edge by itself. `p_fdr` is Benjamini and Hochberg's, over the edges of one term."""

    @classmethod
    @one_blas_thread()
    def of(cls, study: Study, options: Options, measure: Measure) -> Self:
        from scipy.stats import false_discovery_control  # slow to import

        require_edges(study, "Edgewise regression")
        family, terms, notes = family_of(study, options)
        estimates, corrected = family.of_edges(study.detrended, measure, Workers.of(options))
        discovery = estimates.p_value.copy()
        for column in discovery.T:
            tested = ~np.isnan(column)
            column[tested] = false_discovery_control(column[tested])
        if n_constant := int(np.isnan(estimates.estimate).all(axis=1).sum()):
            notes.append(f"Could not test {count(n_constant, 'edge')}, as when one never varies.")
        arrays = estimates._asdict() | {"p_fdr": discovery, "p_fwe": corrected}
        return cls("Edgewise", study, _by_edge(study, terms, arrays), notes, measure)


@dataclass(frozen=True, eq=False, repr=False)
class SubnetworkResult(PairResult):
    """The edges with their `t`, the number of their `subnetwork`, and that subnetwork's `p_fwe`."""

    threshold: float

    @classmethod
    @one_blas_thread()
    def of(
        cls, study: Study, options: Options, measure: Measure, threshold: float = THRESHOLD
    ) -> Self:
        require_edges(study, "The network-based statistic")
        family, terms, notes = family_of(study, options)
        found = family.of_subnetworks(study.detrended, measure, threshold, Workers.of(options))
        arrays = {"t": found.t, "subnetwork": found.numbers, "p_fwe": found.p_fwe}
        effects = _by_edge(study, terms, arrays)
        effects["subnetwork"] = effects["subnetwork"].astype("Int64").replace(0, pd.NA)
        return cls("NBS", study, effects, notes, measure, threshold)

    @cached_property
    def subnetworks(self) -> pd.DataFrame:
        """A row for each `term` and `subnetwork`, from the most edges down.

        The columns `n_regions` and `n_edges` give its size, and `n_rising` counts its edges that
        rise with the term. `p_fwe` belongs to the subnetwork as a whole.
        """
        rows = [
            (*key, len({*x.region_1, *x.region_2}), len(x), (x.t > 0).sum(), x.p_fwe.iloc[0])
            for key, x in self.effects.groupby(["term", "subnetwork"])
        ]
        columns = ["term", "subnetwork", "n_regions", "n_edges", "n_rising", "p_fwe"]
        table = pd.DataFrame(rows, columns=columns)
        return table.sort_values("n_edges", ascending=False, kind="stable", ignore_index=True)


def require_edges(study: Study, method: str) -> None:
    """Refuse a study that has no edges, for the `method` that needs them."""
    if not study.space.has_edges:
        raise InputError(f"{method} {NEEDS_MATRICES}")
    if len(study.regions) < 2:
        raise InputError("An edge needs two regions, but this study has only one.")


def _by_edge(study: Study, terms: list[str], arrays: dict[str, Any]) -> pd.DataFrame:
    """Arrays of edges × terms as the columns of a table."""
    first, second = np.repeat(np.triu_indices(len(study.regions), 1), len(terms), axis=1)
    labels = {
        "region_1": study.regions[first],
        "region_2": study.regions[second],
        "term": np.tile(terms, len(first) // len(terms)),
    }
    return pd.DataFrame(labels | {name: array.ravel() for name, array in arrays.items()})


def family_of(study: Study, options: Options) -> tuple[Family, list[str], list[str]]:
    """The tests of a study, the names of their contrasts, and a note if none is corrected."""
    design, units, notes = study.design, units_of(study), []
    n_permutations = options.n_permutations
    if n_permutations and units.count < MIN_UNITS:
        n_permutations = 0
        notes.append(
            f"There is no family-wise correction: it flips the signs of whole subjects or "
            f"clusters, and needs at least {MIN_UNITS} where this study has {units.count}."
        )
    contrasts = np.vstack([np.eye(len(design.terms)), *design.contrasts.values()])
    family = Family(regressors_of(study), units, contrasts, n_permutations, options.seed)
    return family, [*design.terms, *design.contrasts], notes
