"""Readable contrasts for interactions: the slope in each group, the difference at the mean."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.design.encoder import Encoder
from capreg.design.formula import columns_of
from capreg.design.table import Column, as_texts
from capreg.design.variables import Variable
from capreg.errors import InputError

_MOST_CONTRASTS = 24  # for one variable; past this they are no more readable than the coefficients
_STEP = 0.25  # in SD

_Setting = dict[str, float]
"""A value for some continuous variables, and a level's position for some others."""


def find_contrasts(encoder: Encoder) -> dict[str, Floats]:
    """(q,) weights on the tested coefficients, by name.

    A contrast is left out if it needs a coefficient that is not tested, or if it is the slope
    of a curve.
    """
    contrasts = {}
    for variable in encoder.variables.values():
        together = [term for term in encoder.tested if variable.name in columns_of([term])]
        partners = [encoder.variables[x] for x in columns_of(together) if x != variable.name]
        size = prod(len(x.levels) or 1 for x in partners) * max(1, len(variable.levels) - 1)
        if not partners or size > _MOST_CONTRASTS:
            continue
        changes = dict(_changes(variable, partners, _reference(encoder, variable)))
        try:
            literal = encoder.expand(_rows(encoder, [x for path in changes.values() for x in path]))
        except InputError:  # a transform is undefined this far from the data
            continue
        tested = np.isin(literal.names, encoder.terms)
        paths = literal.matrix.reshape(len(changes), 3, -1)
        for name, (start, middle, end) in zip(changes, paths, strict=True):
            change, noise = end - start, 1e-12 * (np.abs(start) + np.abs(end))
            is_straight = bool(variable.levels) or (np.abs(start + end - 2 * middle) <= noise).all()
            if is_straight and (np.abs(change) <= noise)[~tested].all():
                contrasts[name] = change[tested] / (1 if variable.levels else _STEP * variable.sd)
    return contrasts


def _reference(encoder: Encoder, variable: Variable) -> int:
    """The position of the level that the tested terms compare with."""
    texts = as_texts(variable.levels)
    parts = [part for term in encoder.tested for part in term if part.columns == (variable.name,)]
    return next((texts.index(x) for x in map(encoder.reference, parts) if x in texts), 0)


def _changes(
    variable: Variable, partners: list[Variable], base: int
) -> Iterator[tuple[str, list[_Setting]]]:
    """Each contrast's name, and the start, middle and end of the change that it measures."""
    groupings = [partner for partner in partners if partner.levels]
    at_means = [f"at mean {partner.name}" for partner in partners if not partner.levels]
    levels = as_texts(variable.levels)
    for cell in product(*(range(len(partner.levels)) for partner in groupings)):
        fixed: _Setting = {by.name: code for by, code in zip(groupings, cell, strict=True)}
        groups = [f"where {by.group(code)}" for by, code in zip(groupings, cell, strict=True)]
        where = ", ".join(groups + at_means)
        if not levels:
            steps = variable.mean + _STEP * variable.sd * np.array([-0.5, 0, 0.5])
            yield f"{variable.name} {where}", [{**fixed, variable.name: x} for x in steps]
        for code in (x for x in range(len(levels)) if x != base):
            name = f"{variable.name} {levels[code]} vs {levels[base]} {where}"
            yield name, [{**fixed, variable.name: x} for x in (base, base, code)]


def _rows(encoder: Encoder, settings: list[_Setting]) -> dict[str, Column]:
    """Rows with the given settings, and everything else at its mean or first level."""
    data: dict[str, Column] = {}
    for name, variable in encoder.variables.items():
        values = np.array([x.get(name, 0 if variable.levels else variable.mean) for x in settings])
        if variable.kind == "factor":
            data[name] = pd.Categorical.from_codes(values, variable.levels)
        else:
            data[name] = np.array(variable.levels)[values] if variable.levels else values
    return data
