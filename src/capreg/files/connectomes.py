"""Parse matrices that are written as text in another shape than a square."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.cells import find_delimiter, split
from capreg.files.numbers import parse_block
from capreg.files.scan import Scan

BIOBANK = re.compile(r"\d+_(2575[0-3])_\d_\d\.txt")
# What UK Biobank's pipeline multiplies the Fisher z values of each field by.
_BIOBANK_FACTORS = {"25750": (21, 10.6484), "25751": (55, 19.7177)}


def read_netcc(name: str, text: str) -> Scan:
    """The correlations in a file of AFNI's 3dNetCorr: rows of labels, then a block per measure."""
    lines = [(i, line.strip()) for i, line in enumerate(text.splitlines(), 1) if line.strip()]
    start = next((i for i, (_, line) in enumerate(lines) if line.lstrip("# ") == "CC"), None)
    above = [line for _, line in lines[:start] if not line.startswith("#")]
    if start is None or not above:
        raise InputError("it lacks the row of labels or the block '# CC' that 3dNetCorr writes.")
    delimiter = find_delimiter(above)
    labels = tuple(split(above[0], delimiter))
    numbers, block = zip(*lines[start + 1 :][: len(labels)], strict=True)
    if len(block) < len(labels):
        raise InputError(f"it has {len(block)} rows for {len(labels)} regions. Is it complete?")
    return Scan(name, parse_block(block, numbers, len(labels), " ", "."), labels, labels)


def from_biobank(name: str, field: str, vector: Floats) -> Scan:
    """The Fisher z values in one of UK Biobank's one-line files."""
    if field not in _BIOBANK_FACTORS:
        raise InputError("it holds partial correlations. Use field 25750 or 25751.")
    p, factor = _BIOBANK_FACTORS[field]
    if vector.size != p * (p - 1) // 2:
        raise InputError(f"it has {vector.size} values, and field {field} has {p * (p - 1) // 2}.")
    matrix = np.zeros((p, p))
    matrix[np.tril_indices(p, -1)] = vector.ravel() / factor
    note = f"Divided UK Biobank's z statistics by {factor}, which gives Fisher z values."
    return Scan(name, matrix + matrix.T, notes=(note,))


def from_edges(name: str, pairs: Sequence[Sequence[str]], values: Floats) -> Scan | None:
    """The matrix that rows of two regions and a value list, or None if they are not such rows."""
    codes, labels = pd.factorize(np.array(pairs, object).ravel())
    first, second = codes.reshape(-1, 2).T
    p, n_pairs = len(labels), len(set(zip(first, second, strict=True)))
    if n_pairs < len(pairs) or n_pairs < p or 3 * len(set(first) & set(second)) < p:
        return None
    listed = np.eye(p, dtype=bool)
    listed[first, second] = listed[second, first] = True
    if values.shape[1] > 1 or not listed.all():
        raise InputError(
            "it is a list of edges. To be read as a matrix, it needs every pair of regions and "
            "only one column of values."
        )
    matrix = np.eye(p)
    matrix[second, first] = values[:, 0]
    matrix[first, second] = values[:, 0]  # last, so that an asymmetry still shows
    order = np.argsort(labels.astype(int)) if all(map(str.isdigit, labels)) else np.arange(p)
    return Scan(name, matrix[np.ix_(order, order)], None, tuple(labels[order]))
