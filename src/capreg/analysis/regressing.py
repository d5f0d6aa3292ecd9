"""Effects of other covariates on components that were found in the same subjects.

The search fits noise along the terms that it was given, and along no others. Once those terms are
all adjusted for, the fitted directions are as good as fixed, and every subject can be used.
Otherwise the effects come from the held-out folds, as the fit's own do.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capreg.analysis.analysis import Analysis
from capreg.analysis.posing import regressors_of, units_of
from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.design.formula import Term, columns_of
from capreg.errors import InputError
from capreg.inference import heldout
from capreg.inference.sandwich import Estimates, average
from capreg.options import Options
from capreg.parallel import one_blas_thread
from capreg.study.join import Pairing
from capreg.study.preparing import prepare
from capreg.study.study import Study


@dataclass(frozen=True, eq=False)
class Regression:
    """Some scans of an analysis under other terms. The `study` has their design and no matrices."""

    analysis: Analysis
    study: Study

    @classmethod
    def of(cls, analysis: Analysis, options: Options) -> "Regression":
        old = analysis.study
        n, encoder = len(old.covariances), old.design.encoder
        lengths = "adjust" if encoder.length_terms else options.scan_length
        options = replace(
            options, standardize="none", scan_length=None if lengths == "cut" else lengths
        )
        scans = Cohort(np.ones((n, 1, 1)), n_samples=old.n_samples, run_lengths=old.run_lengths)
        pairing = Pairing(np.arange(n), old.table if old.rows.table is None else old.rows.table)
        return cls(analysis, prepare(scans, pairing, options, encoder=encoder))

    @cached_property
    def is_held_out(self) -> bool:
        """Whether some term of the search is free to pass on the noise that was fitted to it."""
        old = self.analysis.study
        terms = old.design.encoder.tested + old.design.encoder.adjusted
        return not all(map(self._is_held_fixed, terms)) or old.within > self.study.within

    @one_blas_thread()
    def estimates(self, contrasts: Floats) -> Estimates:
        """(k, c) estimates of (c, q) contrasts of the new tested columns."""
        analysis, kept, old = self.analysis, self.study.rows.observations, self.analysis.study
        regressors, units = regressors_of(self.study), units_of(self.study)
        if old.detrended is not old.covariances and not all(
            map(self._is_held_fixed, old.design.encoder.adjusted)
        ):
            raise InputError(
                "This fit scaled the adjusted main effects out of the scans. Keep all its adjusted "
                "terms in adjust, and out of the formula."
            )
        variances = analysis.problem.raw.variances(analysis.components.directions)[:, kept]
        kind = analysis.sandwich
        in_sample = average([kind(variances, regressors, units)], contrasts)
        if not self.is_held_out:
            return in_sample
        if not heldout.can_split(regressors, units):
            raise InputError(
                f"These effects are estimated on held-out subjects or clusters, and {units.count} "
                "are too few to split. Use more of them, or adjust for all the terms of the fit."
            )
        sandwiches = []
        for deal in analysis.deals(analysis.options.seed):
            part = replace(deal, folds=deal.folds[:, kept], variances=deal.variances[..., kept])
            sandwiches += part.regressions(regressors, units, kind)
        return heldout.widen(average(sandwiches, contrasts), in_sample)

    def _is_held_fixed(self, term: Term) -> bool:
        """Whether a term of the fit is adjusted for, or is constant in these scans."""
        data, kept = self.analysis.study.design.data, self.study.rows.observations
        varying = {x for x in term if any(len(set(data[name][kept])) > 1 for name in x.columns)}
        return not varying or varying in map(set, self.study.design.encoder.adjusted)

    @property
    def retests(self) -> bool:
        """Whether a variable that chose the components is tested again."""
        chose = self.analysis.study.design.encoder.tested_variables
        return self.is_held_out and not set(chose).isdisjoint(
            columns_of(self.study.design.encoder.tested)
        )
