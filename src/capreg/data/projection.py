"""New subjects as a model sees them: the covariances of its components' signals."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.data import sweep
from capreg.data.cohort import Cohort
from capreg.data.regions import locate
from capreg.data.screening import select
from capreg.data.streams import StreamedCohort
from capreg.errors import InputError
from capreg.files.geometry import Geometry
from capreg.files.messages import count

# Most scans lack a few voxels at the edge of a mask. This is the most that those may hold of a
# direction's squared weights.
_NEGLIGIBLE = 0.01


def place(
    cohort: Cohort, regions: pd.Index, all_regions: pd.Index, geometry: Geometry | None
) -> Ints:
    """Where a model's regions are among the cohort's. `all_regions` is what its files held."""
    if geometry is None or cohort.geometry is None:
        return locate(cohort.regions, cohort.n_regions, regions, all_regions)
    places = cohort.geometry.locate(geometry)[all_regions.get_indexer(regions)]
    if n_absent := int((places < 0).sum()):
        raise InputError(
            f"The new mask leaves out {count(n_absent, 'voxel')} that the model uses. Read the "
            "images with mask=model.mask, or on the command line without --mask."
        )
    return places


def project(cohort: Cohort, places: Ints, directions: Floats, standardize: str | None) -> Cohort:
    """The cohort of (k, k) covariances along (k, p) directions, whose regions lie at `places`.

    An observation that lacks one of the regions has a matrix of zeros.
    """
    if isinstance(cohort, StreamedCohort):
        return _stream(cohort, places, directions, standardize)
    aligned = select(cohort.covariances, np.arange(len(cohort)), places, standardize)
    usable = (np.einsum("ijj->ij", cohort.covariances)[:, places] > 0).all(axis=1)
    with np.errstate(invalid="ignore"):
        matrices = np.where(usable[:, None, None], directions @ aligned @ directions.T, 0)
    return replace(cohort, covariances=matrices, regions=None)


def _stream(
    cohort: StreamedCohort, places: Ints, directions: Floats, standardize: str | None
) -> Cohort:
    p = cohort.n_regions
    basis, covered = np.zeros((p, len(directions)), cohort.stream.dtype), np.zeros(p, bool)
    basis[places], covered[places] = directions.T, True
    key = sha256(b"".join([basis.data, covered.data, str(standardize).encode()])).digest()
    if key not in cohort.projections:
        task = sweep.Sweep(basis, covered, standardize, pools=False)
        reduced, _ = sweep.run(task, cohort, np.arange(len(cohort)), cohort.workers, "Scoring")
        allowed = _NEGLIGIBLE if cohort.geometry else 0
        usable = [np.square(basis[x.unusable(p)]).sum(axis=0).max() <= allowed for x in reduced]
        matrices = [x.covariance * ok for x, ok in zip(reduced, usable, strict=True)]
        lengths = np.array([max(1.0, x.length) for x in reduced])
        cohort.projections[key] = Cohort(
            np.array(matrices), lengths, cohort.ids, cohort.visits, aliases=cohort.aliases
        )
    return cohort.projections[key]
