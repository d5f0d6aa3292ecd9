"""A component's values by region, with what the bootstrap says of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.inference.permutation import LEVEL
from capreg.present.changes import clear_effects, movements
from capreg.present.findings import Findings
from capreg.present.plots.canvas import component_name, literal
from capreg.present.text import p_phrase
from capreg.result.model import Model
from capreg.result.result import Result


class Loadings(NamedTuple):
    """The pattern or the direction of one component."""

    label: str
    values: Floats  # (p,)
    shown: Floats  # the same, with NaN for a region that is not to be drawn
    bounds: Floats | None  # (2, p) limits of the pattern's intervals
    sign: float  # what the fit's values were multiplied by

    @classmethod
    def of(
        cls,
        fit: Model,
        component: str | int,
        weights: bool,
        stability: pd.DataFrame | None,
        significant: bool,
    ) -> "Loadings":
        """From the arguments of a plot."""
        name = component_name(fit, component)
        # The sign is arbitrary, and a map that is mostly negative would read as a decrease.
        pattern = fit.patterns[name].to_numpy()
        # Two sets' signs are tied to that of their correlation.
        sign = float(np.copysign(1, pattern @ np.abs(pattern))) if fit.sets is None else 1.0
        values = sign * (fit.directions if weights else fit.patterns)[name].to_numpy()
        label = f"{name} {'weight' if weights else 'pattern'}"
        if significant and weights:
            raise InputError("significant=True tests the pattern, so it cannot go with weights.")
        if weights or (stability is None and not significant):
            return cls(label, values, values, None, sign)
        rows = _rows(stability, name, fit.regions, ["p_fwe"] if significant else [])
        bounds = np.sort(sign * rows[["ci_low", "ci_high"]].to_numpy().T, axis=0)
        if not significant:
            return cls(label, values, values, bounds, sign)
        passes = (rows["p_fwe"] <= LEVEL).to_numpy()
        rule = f"p ≤ {LEVEL:g}".replace(" ", "\N{NO-BREAK SPACE}")
        label += f", corrected {rule}" if passes.any() else f": nothing has corrected {rule}"
        return cls(label, values, np.where(passes, values, np.nan), bounds, sign)


def movement(fit: Model, component: str | int) -> str:
    """A map's title: the clearest change in its component's variance, if there is one."""
    name = component_name(fit, component)
    if isinstance(fit, Result) and not (clear := clear_effects(fit, name)).empty:
        return literal(f"Variance {movements(clear, 1)}", 36)
    return ""


def caveat(fit: Result, name: str) -> str:
    """The title of a plot whose intervals take a component to be real, if that was not shown."""
    p_value = Findings.of(fit).components["p_value"][name]
    return f"{name} did not pass the test ({p_phrase(p_value)})" if p_value > LEVEL else ""


def _rows(table: object, name: str, regions: pd.Index, more: list[str]) -> pd.DataFrame:
    """A component's rows in the order of the regions. A region without one has missing values."""
    needed = ["component", "region", "ci_low", "ci_high", *more]
    if not isinstance(table, pd.DataFrame) or not set(needed) <= set(table):
        raise InputError(
            f"This needs stability=fit.stability(), a table with the columns {', '.join(needed)}."
        )
    rows = table[table["component"] == name].set_index("region")
    if rows.index.has_duplicates or not rows.index.isin(regions).all():
        raise InputError("The regions in stability are not those of this fit.")
    return rows.reindex(regions)
