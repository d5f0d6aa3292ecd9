"""A cohort whose series stay in their files, being too wide for p × p matrices."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.cohort import remarks
from capreg.cohort.cohort import Cohort
from capreg.cohort.measured import Measured
from capreg.cohort.screening import check_scales, require_some, screen, screen_voxels
from capreg.files.geometry import Geometry
from capreg.messages import Names, Problems
from capreg.options import Options
from capreg.parallel import Workers
from capreg.streaming import sweep
from capreg.streaming.reduction import RangeFinder
from capreg.streaming.streams import Stream

# Most scans lack a few voxels at the edge of a mask. This is the most that those may hold of a
# direction's squared weights.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StreamedCohort(Cohort):
    """The files of a cohort, which are streamed when it is fitted or scored.

    It has no matrices: `covariances` is (n, 0, 0). `n_samples` and `run_lengths` count censored
    volumes too, because those are not known before a pass over the files.
    """

    stream: Stream
    workers: Workers
    projections: dict[bytes, Cohort] = field(default_factory=dict)  # spares scoring a second pass

    @property
    def n_regions(self) -> int:
        return self.stream.opener.width

    @property
    def geometry(self) -> Geometry | None:
        return self.stream.opener.geometry

    @property
    def may_lose_regions(self) -> bool:
        return self.geometry is None

    def _fields_at(self, chosen: Ints) -> dict[str, Any]:
        return super()._fields_at(chosen) | {"stream": self.stream.take(chosen), "projections": {}}

    def _cut_fields(self, wanted: dict[int, tuple[int, ...]]) -> dict[str, Any]:
        return {"stream": self.stream.cut(wanted), "projections": {}}

    def measure(
        self, observations: Ints, names: Names, options: Options, problems: Problems = None
    ) -> Measured:
        """Screen, standardise and reduce the series, in a few passes over their files."""
        workers, p = Workers.of(options), self.n_regions
        finder = RangeFinder(self.stream, observations, options.standardize, options.rank, workers)
        survey = finder.survey
        if self.geometry:
            usable, covered, exclusions = screen_voxels(
                lambda i: survey[i].unusable(p), names, self.noun, options.missing, problems
            )
        else:
            present = np.array([~one.unusable(p) for one in survey], np.float32)
            usable, covered, exclusions = screen(
                present, names, self.region_index, options.missing, problems
            )
        require_some(usable, covered)
        if options.standardize is None:
            totals = np.array([one.total for one in survey])
            check_scales(totals[usable], np.asarray(names, object)[usable], problems)
        covariances, space = finder.finish(observations[usable], covered)
        n_censored = int((self.stream.lengths[observations[usable]] - space.lengths).sum())
        notes = remarks.on_censoring(n_censored)
        notes += remarks.on_copies((remarks.fingerprint(one.covariance) for one in survey), names)
        return Measured(usable, covered, covariances, space.lengths, space, exclusions, (*notes,))

    def project(self, places: Ints, directions: Floats, standardize: str | None) -> Cohort:
        p = self.n_regions
        basis, covered = np.zeros((p, len(directions)), self.stream.dtype), np.zeros(p, bool)
        basis[places], covered[places] = directions.T, True
        key = sha256(b"".join([basis.data, covered.data, str(standardize).encode()])).digest()
        if key not in self.projections:
            task = sweep.Sweep(basis, covered, standardize, pools=False)
            reduced, _ = sweep.run(task, self.stream, np.arange(len(self)), self.workers, "Scoring")
            allowed = _NEGLIGIBLE if self.geometry else 0
            usable = [np.square(basis[x.unusable(p)]).sum(axis=0).max() <= allowed for x in reduced]
            matrices = [x.covariance * ok for x, ok in zip(reduced, usable, strict=True)]
            lengths = np.array([max(1.0, x.length) for x in reduced])
            self.projections[key] = Cohort(
                np.array(matrices), lengths, self.ids, self.visits, aliases=self.aliases
            )
        return self.projections[key]
