"""Keep scan length from passing for an effect.

Centring takes more variance from a short run than from a long one, and most from the sources that
change slowly. So where length follows a tested term, as it does after censoring for motion, the
matrices follow that term too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capreg.arrays import Floats
from capreg.design.dependence import Dependence

_ALIKE = 1.03  # lengths within this ratio bias nothing that a study could detect
_FOLLOWS = 0.05
_LEAST_LEFT = 0.2  # of a tested column, for adjustment to be worth more than cutting
_SPARED = (0.1, 0.05, 0.02, 0)  # shares of scans that a cut may leave shorter than the rest

INSEPARABLE = (
    "Scan length cannot be told apart from the tested terms, and a short scan's matrix is biased. "
    "Give the time series, which capreg then cuts to one length. Or set scan_length "
    '(--scan-length) to "ignore" if the series had no autocorrelation, or to "adjust" to use what '
    "little overlap there is."
)


@dataclass(frozen=True, eq=False)
class Lengths:
    """The (n,) time points of the observations, and the (n,) runs that they were centred in."""

    totals: Floats
    n_runs: Floats

    @classmethod
    def of(cls, totals: Floats, runs: Sequence[Sequence[int]] | None) -> "Lengths":
        counts = [max(1, len(x)) for x in runs] if runs else np.ones(len(totals))
        return cls(totals, np.array(counts, float))

    @property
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

    def cut(
        self, dependence: Dependence, runs: Sequence[Sequence[int]], is_strict: bool
    ) -> tuple[int, int]:
        """The number of runs and their length to cut to.

        A few very short scans do not set them, unless they must or the cut `is_strict`.
        """
        for spared in (0,) if is_strict else _SPARED:
            n_runs = int(np.quantile(self.n_runs, spared, method="lower"))
            shortest = [min(x[:n_runs], default=2) for x in runs]
            length = int(np.quantile(shortest, spared, method="lower"))
            kept = [[min(run, length) for run in x[:n_runs]] for x in runs]
            totals = np.maximum([sum(x) for x in kept], 1.0)
            if not Lengths.of(totals, kept).follow(dependence):
                break
        return n_runs, length

    @property
    def _matrix(self) -> Floats:
        return np.column_stack(list(self.columns.values()))
