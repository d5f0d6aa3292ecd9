"""Encode new rows as the training rows were, in this process or from a saved model."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.design.cleaner import Cleaner
from capreg.design.expansion import Expansion, State, expand
from capreg.design.flexible import Extra
from capreg.design.formula import Factor, Term, columns_of
from capreg.design.table import Column, as_texts, load_table
from capreg.design.variables import Variable
from capreg.errors import InputError


@dataclass(frozen=True, eq=False)
class Encoder:
    """The recipe from table rows to design columns. It holds levels, knots and means, no rows."""

    tested: tuple[Term, ...]
    adjusted: tuple[Term, ...]
    adjust_model: str
    variables: dict[str, Variable]
    state: State
    terms: tuple[str, ...]
    literal_terms: tuple[str, ...]
    extras: tuple[Extra, ...]
    length_terms: tuple[str, ...] = ()  # centred, so that new rows stand for scans of mean length

    @property
    def adjusted_terms(self) -> tuple[str, ...]:
        return self.literal_terms + tuple(extra.name for extra in self.extras) + self.length_terms

    @property
    def tested_variables(self) -> list[str]:
        """The table columns that the tested terms use."""
        return [name for name, variable in self.variables.items() if variable.role == "tested"]

    def reference(self, part: Factor) -> str | None:
        """The level that a factor's others are compared with: the only one without a column."""
        names = "".join(self.terms + self.literal_terms)
        levels = self.state.levels.get(part.text, [])
        absent = as_texts(x for x in levels if f"{part.text}[T.{x}]" not in names)
        return absent[0] if len(absent) == 1 else None

    def encode(self, table: Any, na_values: Any = None) -> tuple[Floats, Floats]:
        """The (m, q) tested and (m, a) adjusted columns of new rows; NaN where a value is missing.

        A level that was not seen in training is refused, as is a value beyond the ends of bs().
        """
        table = load_table(table)
        cleaner = Cleaner(table, [f"row {i + 1}" for i in range(len(table))], na_values)
        data = {name: variable.conform(cleaner) for name, variable in self.variables.items()}
        complete = ~np.any([pd.isna(column) for column in data.values()], axis=0)
        tested = np.full((len(table), len(self.terms)), np.nan)
        adjusted = np.full((len(table), len(self.adjusted_terms)), np.nan)
        if complete.any():
            data = {name: column[complete] for name, column in data.items()}
            literal = self.expand(data)
            tested[complete] = literal.matrix[:, [literal.names.index(x) for x in self.terms]]
            adjusted[complete] = np.column_stack(
                [literal.matrix[:, [literal.names.index(x) for x in self.literal_terms]]]
                + [extra.values(literal, data, self.variables) for extra in self.extras]
                + [np.zeros((complete.sum(), len(self.length_terms)))]
            )
        return tested, adjusted

    def expand(self, data: Mapping[str, Column]) -> Expansion:
        """Every column of both formulas, as written, for complete and conformed rows."""
        return expand(self.adjusted + self.tested, data, self.state)

    def try_out(self) -> None:
        """Refuse an encoder from a file unless it gives its own columns for a typical row."""
        row = {name: [x.levels[0] if x.levels else x.mean] for name, x in self.variables.items()}
        try:
            self.encode(row)
        except InputError:  # a transform may be undefined at the mean
            pass
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise InputError(
                f"it is damaged: its terms and its knots disagree ({error})."
            ) from None

    def without_levels(self, name: str) -> "Encoder":
        """This encoder with a factor's levels numbered, so that it names no subject or family."""
        variable = self.variables[name]
        hidden = replace(variable, levels=tuple(f"#{i + 1}" for i in range(len(variable.levels))))
        labels = dict(zip(map(str, variable.levels), hidden.levels, strict=True))
        labels |= dict(zip(as_texts(variable.levels), hidden.levels, strict=True))
        pattern = re.compile(rf"({re.escape(name)}[^\[\]=]*(?:\[(?:\w\.)?|= ))([^\]]*)(?=\])")

        def renamed(text: str) -> str:
            return pattern.sub(lambda x: f"{x[1]}{labels.get(x[2], x[2])}", text)

        extras = [
            replace(
                x,
                name=renamed(x.name),
                source=renamed(x.source),
                times=x.times and renamed(x.times),
            )
            for x in self.extras
        ]
        factors = {x.text for term in self.adjusted for x in term if name in x.columns}
        levels = {x: list(hidden.levels) for x in factors & self.state.levels.keys()}
        return replace(
            self,
            variables=self.variables | {name: hidden},
            state=replace(self.state, levels=self.state.levels | levels),
            literal_terms=tuple(map(renamed, self.literal_terms)),
            extras=tuple(extras),
        )

    def to_json(self) -> str:
        """The encoder as JSON text."""
        fields = asdict(self)
        fields["state"]["transforms"] = _pack(self.state.transforms)
        return json.dumps(fields)

    @classmethod
    def from_json(cls, text: str) -> "Encoder":
        """Rebuild an encoder, refusing any formula code that is off the allow-list."""
        try:
            fields = json.loads(text)
            tested, adjusted = (
                tuple(
                    tuple(Factor(str(x), bool(code)) for x, code in term) for term in fields[role]
                )
                for role in ("tested", "adjusted")
            )
            variables = {
                name: Variable(**{**parts, "levels": tuple(parts["levels"])})
                for name, parts in fields["variables"].items()
            }
            if set(columns_of(tested + adjusted)) != set(variables):
                raise ValueError("its formula and its columns differ")
            return cls(
                tested=tested,
                adjusted=adjusted,
                adjust_model=fields["adjust_model"],
                variables=variables,
                state=State(_unpack(fields["state"]["transforms"]), fields["state"]["levels"]),
                terms=tuple(fields["terms"]),
                literal_terms=tuple(fields["literal_terms"]),
                extras=tuple(Extra(**parts) for parts in fields["extras"]),
                length_terms=tuple(fields["length_terms"]),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The saved design cannot be used: {error}") from None


def _pack(value: Any) -> Any:
    """formulaic's state in JSON's types, which have no arrays and no integer keys."""
    if isinstance(value, dict):
        return {"items": [[key, _pack(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [_pack(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(value["array"], np.float64)
    return {key: _unpack(item) for key, item in value["items"]}
