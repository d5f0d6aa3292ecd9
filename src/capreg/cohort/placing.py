"""Find a model's regions among those of new subjects."""

import pandas as pd

from capreg.arrays import Ints
from capreg.cohort.bands import Band
from capreg.cohort.cohort import Cohort
from capreg.cohort.regions import locate
from capreg.errors import InputError
from capreg.files.geometry import Geometry
from capreg.messages import count


def require_band(cohort: Cohort, band: Band | None) -> None:
    """Refuse new subjects who were not filtered to a model's band."""
    if cohort.band != band:
        how = f"with band={band.name!r} (--band {band.name})" if band else "without a band"
        raise InputError(
            f"The model was fitted on {band or 'no band'}, and the new scans were read with "
            f"{cohort.band or 'no band'}. Read them {how}."
        )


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
