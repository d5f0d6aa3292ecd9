"""Pick the regions out of the variables that the CONN toolbox saves."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from capreg.files.scan import Scan
from capreg.messages import listing

_NOT_REGIONS = re.compile(
    r"(Gr[ae]y|White) Matter|CSF( Matter)?|realignment|scrubbing|(QA_|QC_|Effect of ).*"
)


def holds_conn_series(arrays: dict[str, Any]) -> bool:
    """Whether these are a cell `data` with an item for each of the `names`, as in ROI_Subject*."""
    data = arrays.get("data")
    if data is None or "names" not in arrays or data.dtype != object:
        return False
    return data.shape == arrays["names"].shape and any(np.ndim(cell) == 1 for cell in data.flat)


def conn_series(name: str, arrays: dict[str, Any]) -> Scan:
    """The series of the regions, without the tissue signals and covariates that CONN adds."""
    names = [str(label).strip() for label in arrays["names"]]
    n_sources = arrays.get("source", arrays["names"]).size  # the covariates come after these
    kept = [i for i, label in enumerate(names[:n_sources]) if not _NOT_REGIONS.fullmatch(label)]
    # A region's first column is its mean. Any others are principal components.
    values = np.column_stack([np.c_[arrays["data"][i]][:, 0] for i in kept]).astype(float)
    if "conditionweights" in arrays:
        weights = arrays["conditionweights"]
        values[np.ravel(weights[0] if weights.dtype == object else weights) <= 0] = np.nan
    labels = tuple(names[i] for i in kept)
    scan = Scan(name, values, None, labels, "rows", runs=arrays.get("data_sessions"))
    if others := [label for label in names if label not in labels]:
        return replace(scan, notes=(f"Left out CONN's {listing(others)}, which are not regions.",))
    return scan


def conn_matrices(arrays: dict[str, Any]) -> dict[str, Any]:
    """The square part of `Z` in resultsROI_*. Its columns list the sources, then other targets."""
    return {"Z": arrays["Z"][:, : len(arrays["Z"])], "regions": arrays["names"]}
