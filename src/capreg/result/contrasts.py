"""Turn the contrasts that a user writes into weights on the tested columns."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.design.encoder import Encoder
from capreg.errors import InputError
from capreg.messages import listing

Contrasts = Mapping[str, Mapping[str, Any]]
"""By name: either a weight for some terms, or a variable's two values and those of any others."""


def contrast_matrix(contrasts: Contrasts | None, encoder: Encoder) -> tuple[list[str], Floats]:
    """The names and the (c, q) weights of some contrasts, or else of the tested columns."""
    terms = encoder.terms
    if contrasts is None:
        return list(terms), np.eye(len(terms))
    if not isinstance(contrasts, Mapping):
        raise InputError(f"contrasts must be a dict, such as {{'name': {{{terms[0]!r}: 1}}}}.")
    rows = [_weights(name, contrast, encoder) for name, contrast in contrasts.items()]
    return list(contrasts), np.array(rows, float).reshape(-1, len(terms))


def tested_at(encoder: Encoder, values: Mapping[str, Any]) -> Floats:
    """The (m, q) tested columns where variables have one value, or each of a list of m.

    Any other variable is at its mean or its first level.
    """
    variables = encoder.variables
    if unknown := [name for name in values if name not in variables]:
        raise InputError(f"The model does not use {listing(unknown)}. It has {listing(variables)}.")
    typical: dict[str, Any] = {
        name: x.levels[0] if x.levels else x.mean for name, x in variables.items()
    }
    m = max(map(np.size, values.values()))
    rows = {
        name: list(x) if np.ndim(x) else [x] * m for name, x in (typical | dict(values)).items()
    }
    tested, adjusted = encoder.encode(rows, [f"{name}:keep" for name in variables])
    changing = listing(name for name, x in values.items() if np.ndim(x))
    if np.isnan(tested).any():
        raise InputError(f"The values of {listing(values)} must not be missing.")
    if not np.allclose(adjusted, adjusted[0], rtol=1e-9, atol=0):
        raise InputError(
            f"The effect of {changing} is at least partly adjusted for, so it is not estimated. "
            "Put all its terms in the formula."
        )
    return tested


def _weights(name: str, contrast: Any, encoder: Encoder) -> Any:
    terms = encoder.terms
    if not isinstance(contrast, Mapping):
        raise InputError(f"The contrast {name!r} must map terms to weights: {{{terms[0]!r}: 1}}.")
    if pairs := [x for x in contrast.values() if isinstance(x, list | tuple)]:
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(f"The contrast {name!r} must go from one value to one other.")
        start, end = tested_at(encoder, contrast)
        return end - start
    if unknown := [term for term in contrast if term not in terms]:
        raise InputError(
            f"The contrast {name!r} uses {listing(unknown)}, but the tested terms are "
            f"{listing(terms)}."
        )
    if not all(isinstance(x, Real) for x in contrast.values()):
        raise InputError(f"The weights of the contrast {name!r} must be numbers.")
    return [contrast.get(term, 0) for term in terms]
