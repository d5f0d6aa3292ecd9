"""Label arrays of results."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.inference.sandwich import Estimates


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
    estimates: Estimates,
    terms: Sequence[str],
    components: Sequence[str] | None = None,
    is_log: bool = True,
) -> pd.DataFrame:
    """Components × terms estimates, one to a row. Those of a log variance come in percent too."""
    names = component_index(len(estimates.estimate)) if components is None else components
    columns = {name: values.ravel() for name, values in estimates._asdict().items()}
    percents = {"percent_change": "estimate", "percent_low": "ci_low", "percent_high": "ci_high"}
    with np.errstate(over="ignore"):
        columns |= {
            name: 100 * np.expm1(columns[source]) for name, source in percents.items() if is_log
        }
    labels = {"component": np.repeat(names, len(terms)), "term": np.tile(terms, len(names))}
    return pd.DataFrame(labels | columns)
