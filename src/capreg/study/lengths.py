"""Keep scan length from passing for an effect.

Centring takes more variance from a short run than from a long one, and most from the sources that
change slowly. So where length follows a tested term, as it does after censoring for motion, the
matrices follow that term too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.design.dependence import Dependence
from capreg.messages import Problems, complain, count
from capreg.study.study import Study

_ALIKE = 1.03  # lengths within this ratio bias nothing that a study could detect
_FOLLOWS = 0.05
_LEAST_LEFT = 0.2  # of a tested column, for adjustment to be worth more than cutting
_SPARED = (0.1, 0.05, 0.02, 0)  # shares of scans that a cut may leave shorter than the rest

_INSEPARABLE = (
    "Scan length cannot be told apart from the tested terms, and a short scan's matrix is biased. "
    "Give the time series, which capreg then cuts to one length. Or set scan_length "
    '(--scan-length) to "ignore" if the series had no autocorrelation, or to "adjust" to use what '
    "little overlap there is."
)


def guard_lengths(
    cohort: Cohort, study_of: Callable[[Cohort], Study], choice: str | None, problems: Problems
) -> Study:
    """The study of a cohort, cut to one length or adjusted for length as needed or as chosen."""
    study = study_of(cohort)
    if study.n_samples is None or choice == "ignore":
        return study
    lengths, dependence = _Lengths.of(study), study.design.dependence
    if not lengths.columns:
        return study
    if choice == "cut" or (not choice and lengths.are_inseparable(dependence)):
        shorter = None
        if lengths.runs:
            n_runs, length = lengths.cut(dependence, is_strict=choice == "cut")
            shorter = cohort.cut(study.rows.observations, n_runs, length)
        if shorter is None:
            complain(problems, _INSEPARABLE)
            return study
        why = "" if choice else "Scan length could not be told apart from the tested terms. "
        note = f"{why}Scans were cut to {count(n_runs, 'run')} of {count(length, 'time point')}."
        study = study_of(shorter)
        study = replace(study, decisions=(*study.decisions, note))
        lengths, dependence = _Lengths.of(study), study.design.dependence
    if choice != "adjust" and not lengths.follow(dependence):
        return study
    design = study.design.with_lengths(lengths.columns)
    if lengths.are_inseparable(dependence) and not design.encoder.length_terms:
        complain(problems, _INSEPARABLE)
    note = f"Scan length was adjusted for{'' if choice else ', because it follows a tested term'}."
    return replace(study, design=design, decisions=(*study.decisions, note))


@dataclass(frozen=True, eq=False)
class _Lengths:
    """The (n,) time points of the observations, and those of each one's runs if they are known."""

    totals: Floats
    runs: Sequence[Sequence[int]]

    @classmethod
    def of(cls, study: Study) -> "_Lengths":
        return cls(np.asarray(study.n_samples), study.run_lengths or ())

    @cached_property
    def n_runs(self) -> Floats:
        """(n,) the runs that each observation was centred in."""
        counts = [max(1, len(x)) for x in self.runs]
        return np.array(counts, float) if counts else np.ones(len(self.totals))

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """Centred (n,) columns for the bias of centring, and for the noise of a short scan."""
        per_run = self.totals / self.n_runs
        columns = {}
        if per_run.max() > _ALIKE * per_run.min():
            columns = {"scan length": np.log(per_run), "scan length[curve]": 1 / per_run}
        if np.ptp(self.n_runs):
            columns["scan length[runs]"] = np.log(self.n_runs)
        return {name: values - values.mean() for name, values in columns.items()}

    def follow(self, dependence: Dependence) -> bool:
        """Whether the lengths follow a tested column, given the adjusted ones."""
        return bool(self.columns) and dependence.p_value(self._matrix) < _FOLLOWS

    def are_inseparable(self, dependence: Dependence) -> bool:
        """Whether adjusting for the lengths would leave little of some tested column."""
        return self.follow(dependence) and dependence.left(self._matrix)[0].min() < _LEAST_LEFT

    def cut(self, dependence: Dependence, is_strict: bool) -> tuple[int, int]:
        """The number of runs and their length to cut to.

        A few very short scans do not set them, unless they must or the cut `is_strict`.
        """
        for spared in (0,) if is_strict else _SPARED:
            n_runs = int(np.quantile(self.n_runs, spared, method="lower"))
            shortest = [min(x[:n_runs], default=2) for x in self.runs]
            length = int(np.quantile(shortest, spared, method="lower"))
            kept = [[min(run, length) for run in x[:n_runs]] for x in self.runs]
            totals = np.maximum([sum(x) for x in kept], 1.0)
            if not _Lengths(totals, kept).follow(dependence):
                break
        return n_runs, length

    @property
    def _matrix(self) -> Floats:
        return np.column_stack(list(self.columns.values()))
