"""Label arrays of results."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.inference.sandwich import Estimates
from capreg.messages import listing

Contrasts = Mapping[str, Mapping[str, float]]


def component_index(count: int) -> pd.Index:
    """C1, C2 and so on."""
    return _components(count).view()


@cache
def _components(count: int) -> pd.Index:
    """Making an index of text costs as much as a step of a small search."""
    return pd.Index([f"C{number}" for number in range(1, count + 1)], name="component")


def by_component(rows: Floats, index: pd.Index) -> pd.DataFrame:
    """A (k, m) array as m labelled rows with a column for each component."""
    return pd.DataFrame(rows.T, index=index.view(), columns=component_index(len(rows)), copy=True)


def effects_table(
    estimates: Estimates, terms: Sequence[str], components: Sequence[str] | None = None
) -> pd.DataFrame:
    """Components × terms estimates, one to a row, also as the percent change in variance."""
    names = component_index(len(estimates.estimate)) if components is None else components
    columns = {name: values.ravel() for name, values in estimates._asdict().items()}
    percents = {"percent_change": "estimate", "percent_low": "ci_low", "percent_high": "ci_high"}
    with np.errstate(over="ignore"):
        columns |= {name: 100 * np.expm1(columns[source]) for name, source in percents.items()}
    labels = {"component": np.repeat(names, len(terms)), "term": np.tile(terms, len(names))}
    return pd.DataFrame(labels | columns)


def contrast_matrix(contrasts: Contrasts, terms: Sequence[str]) -> Floats:
    """(c, q) weights, from a mapping of terms to weights for each contrast."""
    for name, weights in contrasts.items():
        if not isinstance(weights, Mapping):
            raise InputError(
                f"The contrast {name!r} must map terms to weights: {{{terms[0]!r}: 1}}."
            )
        if unknown := [term for term in weights if term not in terms]:
            raise InputError(
                f"The contrast {name!r} uses {listing(unknown)}, but the tested terms are "
                f"{listing(terms)}."
            )
    rows = [[weights.get(term, 0) for term in terms] for weights in contrasts.values()]
    return np.array(rows, float).reshape(-1, len(terms))
