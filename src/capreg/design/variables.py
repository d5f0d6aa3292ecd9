"""The table columns that a model uses, and what kind each is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.design.cleaner import Cleaner
from capreg.design.formula import Term, columns_of
from capreg.design.suspects import require_ordinary_units
from capreg.design.table import Column, as_texts, level_key, quoted
from capreg.errors import InputError
from capreg.messages import Problems, complain, listing

_CATEGORY = re.compile(
    "(arm|batch|category|center|centre|cohort|condition|diagnosis|dx|ethnicity|gender|group|race"
    "|scanner|sex|site|status|subtype|type)(id)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Variable:
    """A column in a model. A "binary" one is a number with two values, which are its levels."""

    name: str
    kind: Literal["continuous", "binary", "factor"]
    role: Literal["tested", "adjusted"]
    levels: tuple[Any, ...] = ()
    mean: float = 0.0
    sd: float = 0.0

    def codes(self, column: Column) -> Ints:
        """(n,) the position of each row's value among the levels."""
        if isinstance(column, pd.Categorical):
            return column.codes.astype(np.intp)
        return (column == self.levels[1]).astype(np.intp)

    def group(self, code: int) -> str:
        """The name of the rows at one level, such as "site = CMU"."""
        return f"{self.name} = {as_texts(self.levels)[code]}"

    def describe(self) -> str:
        if self.kind == "continuous":
            return f"{self.name} (continuous, mean {self.mean:.4g}, SD {self.sd:.3g})"
        return f"{self.name} ({self.kind}: {listing(as_texts(self.levels))})"

    def conform(self, cleaner: Cleaner) -> Column:
        """This column of new rows, with the kind and levels that it had in training."""
        is_factor = self.kind == "factor"
        column = cleaner.column(
            self.name, as_factor=is_factor, as_number=not is_factor, doubt=not is_factor
        )
        if not isinstance(column, pd.Categorical):
            return column
        places = {level_key(level): i for i, level in enumerate(as_texts(self.levels))}
        found = as_texts(column.categories)
        if unseen := [level for level in found if level_key(level) not in places]:
            raise InputError(
                f"Column {self.name!r} has levels that the model has not seen: {listing(unseen)}. "
                f"It knows {listing(as_texts(self.levels), 20)}."
            )
        recode = np.array([*(places[level_key(level)] for level in found), -1])
        return pd.Categorical.from_codes(recode[column.codes], self.levels)


def describe_variables(
    data: Mapping[str, Column], tested: Sequence[Term], adjusted: Sequence[Term]
) -> dict[str, Variable]:
    """Type complete columns. One that any tested term uses has the role "tested"."""
    in_tested = columns_of(tested)
    variables = {}
    for name in dict.fromkeys(in_tested + columns_of(adjusted)):
        column = data[name]
        role: Literal["tested", "adjusted"] = "tested" if name in in_tested else "adjusted"
        if isinstance(column, pd.Categorical):
            variables[name] = Variable(name, "factor", role, tuple(column.categories.tolist()))
            continue
        low, high, mean = float(column.min()), float(column.max()), column.sum() / len(column)
        require_ordinary_units(column[:, None], [name])  # an array's columns are not cleaned
        centred = column - mean
        moments = float(mean), float(centred @ centred / len(column)) ** 0.5
        if low < high and not ((column > low) & (column < high)).any():
            variables[name] = Variable(name, "binary", role, (low, high), *moments)
        else:
            variables[name] = Variable(name, "continuous", role, (), *moments)
    return variables


def query_coded_categories(
    data: Mapping[str, Column], terms: Sequence[Term], problems: Problems
) -> None:
    """Ask about a bare column of a few integers that is named like a category."""
    for name in dict.fromkeys(part.text for term in terms for part in term if not part.is_code):
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
        if isinstance(data[name], np.ndarray) and any(map(_CATEGORY.fullmatch, words)):
            values = np.unique(data[name])
            if len(values) > 2 and (values == values.round()).all():
                complain(
                    problems,
                    f"Column {name!r} holds the integers {listing(as_texts(values))}. Write "
                    f"C({quoted(name)}) if they are categories, or I({quoted(name)}) if they "
                    "are amounts.",
                )
