"""What any search offers of the study that it was fitted on: the test and the held-out effects."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from capreg.analysis.analysis import Analysis
from capreg.arrays import Floats
from capreg.kinds import whole
from capreg.options import DEFAULTS, MIN_PERMUTATIONS, OPTIONS, Options
from capreg.result.contrasts import Contrasts, contrast_matrix
from capreg.result.model import Model
from capreg.result.tables import component_index, effects_table
from capreg.study.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Analysed(Model):
    """A model together with its analysis."""

    analysis: Analysis
    inputs: tuple[Any, ...] = ()  # the cohort and the table, for refits with other options

    @classmethod
    def of(cls, analysis: Analysis, *inputs: Any) -> Self:
        """Make the result of an analysis. Users call `capreg.fit`.

        Parameters
        ----------
        analysis : Analysis
            The study, with the components that were found in it.
        *inputs
            The cohort and the table, if they are to be kept for refits.

        Returns
        -------
        Result
            The analysis with labelled tables.
        """
        study, found = analysis.study, analysis.components
        directions, patterns = study.space.expand(found.directions, found.patterns)
        return cls(
            components=replace(found, directions=directions, patterns=patterns),
            encoder=study.design.encoder,
            regions=study.regions,
            all_regions=study.all_regions,
            geometry=study.geometry,
            standardize=study.standardize,
            within=study.within,
            band=study.band,
            sets=analysis.sets,
            analysis=analysis,
            inputs=inputs,
        )

    @property
    def study(self) -> Study:
        """The scans, regions and design that were fitted. Its parts may change between releases."""
        return self.analysis.study

    @property
    def options(self) -> Options:
        """The options of the fit, as attributes, with the defaults filled in."""
        return self.analysis.options

    @property
    def excluded(self) -> pd.DataFrame:
        """The subjects and regions left out: `kind`, `name` and `reason`."""
        return self.study.excluded

    @property
    def contrasts(self) -> dict[str, dict[str, float]]:
        """The usual contrasts of an interaction: each group's slope, and their gap at the mean."""
        terms = self.encoder.terms
        return {
            name: {term: float(x) for term, x in zip(terms, weights, strict=True) if x}
            for name, weights in self.study.design.contrasts.items()
        }

    def test(self, n_permutations: int | None = None, seed: int | None = None) -> pd.DataFrame:
        """Test whether each component is real.

        Each permutation gives the tested covariates random signs and repeats the search, so the
        test allows for the direction's having been chosen to fit them.

        Parameters
        ----------
        n_permutations, seed : int, optional
            The number of sign flips and their seed. The default is that of the fit.

        Returns
        -------
        DataFrame
            A row for each component. `statistic` is the evidence for it, and `p_value` is never
            below that of an earlier component. `n_permutations` is below the number asked for where
            a result was clearly null.

        Notes
        -----
        The robust search's statistic is the height of its peak, in standard deviations above
        chance, and its p-values are never below that of the overall test. The likelihood's is the
        geometric mean of minus the objective and its quadratic approximation, because variances are
        skewed and the objective alone rejects too often in unbalanced groups. The test needs 8
        subjects or clusters.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> fit = capreg.fit(study.cohort, study.table, "age", n_components=2)
        >>> list(fit.test()["p_value"] <= 0.05)
        [True, False]
        """
        draws = self._draws(n_permutations, seed)
        tests = [self.analysis.test(index, *draws) for index in range(self.n_components)]
        columns = {
            "statistic": [test.statistic for test in tests],
            "p_value": self.analysis.p_values(*draws),
            "n_permutations": [len(test.null) for test in tests],
        }
        return pd.DataFrame(columns, index=component_index(self.n_components))

    def null_distributions(
        self, n_permutations: int | None = None, seed: int | None = None
    ) -> dict[str, Floats]:
        """Give the statistics that the search finds by chance.

        Parameters
        ----------
        n_permutations, seed : int, optional
            The number of sign flips and their seed. The default is that of the fit.

        Returns
        -------
        dict
            For each component's name, an array with its statistic in each permutation of `test`.
        """
        draws, names = self._draws(n_permutations, seed), component_index(self.n_components)
        return {name: self.analysis.test(index, *draws).null for index, name in enumerate(names)}

    def _effects(
        self, seed: int | None, contrasts: Contrasts | None, relative: bool = False
    ) -> pd.DataFrame:
        analysis, (names, matrix) = self.analysis, contrast_matrix(contrasts, self.encoder)
        estimates = analysis.effects(matrix, self._seed(seed), relative)
        floor = analysis.p_values(*self._draws(None, None))[:, None]
        return effects_table(
            estimates._replace(p_value=np.maximum(estimates.p_value, floor)),
            names,
            is_log=self.sets is None,
        )

    def _draws(self, n_permutations: int | None, seed: int | None) -> tuple[int, int]:
        if n_permutations is None:
            n_permutations = self.options.n_permutations or DEFAULTS.n_permutations
        whole(MIN_PERMUTATIONS).check("n_permutations", n_permutations)
        return n_permutations, self._seed(seed)

    def _seed(self, seed: int | None) -> int:
        return self.options.seed if seed is None else OPTIONS["seed"].kind.check("seed", seed)
