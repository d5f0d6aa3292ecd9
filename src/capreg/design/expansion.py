"""Expand terms into columns of numbers, through formulaic."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.design.formula import Term, require_modest
from capreg.design.suspects import require_ordinary_units
from capreg.design.table import Column
from capreg.errors import InputError
from capreg.messages import listing


@dataclass(frozen=True)
class State:
    """What was learnt from the training rows, by factor: knots and means, and levels."""

    transforms: dict[str, Any] = field(default_factory=dict)
    levels: dict[str, list[Any]] = field(default_factory=dict)

    def of(self, terms: Sequence[Term]) -> "State":
        """The part that these terms use."""
        texts = {part.text for term in terms for part in term}
        code = " ".join(map(_letters, texts))  # formulaic respaces and unquotes a call for its key
        return State(
            {call: learnt for call, learnt in self.transforms.items() if _letters(call) in code},
            {text: levels for text, levels in self.levels.items() if text in texts},
        )


def _letters(code: str) -> str:
    return re.sub(r"[^A-Za-z0-9()]", "", code)


@dataclass(frozen=True, eq=False)
class Expansion:
    """(n, k) columns without the intercept, their names, and the index of each one's term."""

    matrix: Floats
    names: list[str]
    owners: list[int]
    state: State


def expand(terms: Sequence[Term], data: Mapping[str, Column], state: State) -> Expansion:
    """Encode complete rows. Later terms get only the columns that earlier ones do not span."""
    require_modest(terms)
    factors = [part for term in terms for part in term]
    if all(not part.is_code and isinstance(data[part.text], np.ndarray) for part in factors):
        columns = [data[term[0].text] for term in terms]
        for i, term in enumerate(terms):
            for part in term[1:]:
                columns[i] = columns[i] * data[part.text]
        names = [":".join(part.text for part in term) for term in terms]
        require_ordinary_units(matrix := np.array(columns).T, names)
        return Expansion(matrix, names, list(range(len(terms))), state)

    for part in dict.fromkeys(factors):
        # formulaic would go on, and encode an unknown level as the reference level.
        if part.is_code and part.text in state.levels:
            afresh = _model_matrix([(part,)], data, State(state.transforms), C=_plain_factor)
            _require_levels(_levels(afresh.model_spec)[part.text], state.levels[part.text])
    result = _model_matrix(terms, data, state, C=_checked_factor)
    spec = result.model_spec
    matrix = np.asarray(result, np.float64)[:, 1:]
    names = list(spec.column_names[1:])
    if not (finite := np.isfinite(matrix)).all():
        bad = [names[j] for j in np.flatnonzero(~finite.all(axis=0))]
        raise InputError(
            f"{listing(bad)} is undefined or infinite in {(~finite.all(axis=1)).sum()} of the "
            "rows, as the log of zero is. Change the transform, or list the values that cause "
            "this in na_values (--na-values)."
        )
    require_ordinary_units(matrix, names)
    owners = [i for i, term in enumerate(spec.terms[1:]) for _ in spec.term_indices[term]]
    return Expansion(matrix, names, owners, State(dict(spec.transform_state), _levels(spec)))


def _levels(spec: Any) -> dict[str, list[Any]]:
    return {
        text: pd.Index(learnt["categories"]).tolist()
        for text, (_, learnt) in spec.encoder_state.items()
        if "categories" in learnt
    }


def _require_levels(found: Any, known: Any) -> None:
    if unknown := [level for level in found if level not in known]:
        raise InputError(
            f"The formula gives {listing(unknown)}, outside of the nominated levels "
            f"({listing(known, 20)})."
        )


def _checked_factor(values: Any, *contrasts: Any, **options: Any) -> Any:
    from formulaic.transforms.contrasts import C

    if options.get("levels") is not None:
        _require_levels(pd.unique(values), options["levels"])
    return C(values, *contrasts, **options)


def _plain_factor(values: Any, *_: Any, **__: Any) -> Any:
    """C() without its options, which may name a level that these rows lack."""
    return _checked_factor(pd.Series(np.asarray(values)))


def _model_matrix(
    terms: Sequence[Term], data: Mapping[str, Column], state: State, **functions: Any
) -> Any:
    from formulaic import Formula, ModelSpec
    from formulaic.parser.types import Factor, Term

    parts = [[Factor("1", eval_method="literal")]] + [
        [Factor(part.text, eval_method="python" if part.is_code else "lookup") for part in term]
        for term in terms
    ]
    spec = ModelSpec(
        formula=Formula([Term(factors) for factors in parts], _ordering="none"),
        output="numpy",
        na_action="ignore",
        transform_state=copy.deepcopy(state.transforms),
        encoder_state={
            text: (Factor.Kind.CATEGORICAL, {"categories": levels})
            for text, levels in state.levels.items()
        },
    )
    try:
        with np.errstate(all="ignore"):
            table = pd.DataFrame(data, copy=False)
            return spec.get_model_matrix(table, context=_splines() | functions)
    except Exception as error:  # the transforms raise many unrelated types
        reason = str(error)
        if "extend beyond" in reason:
            raise InputError(
                f"{reason.split('. [')[0]}: some values lie outside the range that the spline was "
                "fitted on. Leave those rows out, or fit with cr(), which continues as a line."
            ) from None
        raise InputError(f"The formula cannot be evaluated. {reason}") from None


@cache
def _splines() -> dict[str, Any]:
    """Cubic splines that are centred, since formulaic's own repeat the intercept."""
    from formulaic.transforms import stateful_transform
    from formulaic.transforms.cubic_spline import cubic_spline

    natural, cyclic = (
        stateful_transform(partial(cubic_spline, cyclic=is_cyclic, constraints="center"))
        for is_cyclic in (False, True)
    )
    return {"cr": natural, "cs": natural, "cc": cyclic}
