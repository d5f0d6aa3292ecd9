"""The kinds of value that options take: how each is checked, described and typed."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from capreg.errors import InputError


@dataclass(frozen=True)
class Kind:
    """`expected` completes "The option must be". `parse` reads it from the command line."""

    expected: str
    accepts: Callable[[Any], bool]
    metavar: str = ""
    parse: Callable[[Any], Any] = str

    def check(self, name: str, value: Any) -> Any:
        """The value, with a NumPy scalar as Python's own, or else an error."""
        value = value.item() if getattr(value, "shape", None) == () else value
        if not self.accepts(value):
            raise InputError(f"{name} must be {self.expected}; got {value!r}.")
        return value


def choice(*words: str) -> Kind:
    """One of some words."""
    expected = " or ".join(map(repr, words))
    return Kind(expected, lambda x: isinstance(x, str) and x in words, "|".join(words))


def whole(least: int, *others: str | int, most: int = 1_000_000) -> Kind:
    """A whole number from `least` to `most`, or one of some other values."""
    span = f"a whole number of at least {least} and at most {most:,}"
    expected = " or ".join([*map(repr, others), span])

    def accepts(value: Any) -> bool:
        if _is_whole(value):
            return least <= value <= most or value in others
        return isinstance(value, str) and value in others

    words = [word for word in others if isinstance(word, str)]
    return Kind(expected, accepts, "|".join(["N", *words]), _number_or_word)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_shrinkage(value: Any) -> bool:
    return 0 <= float(value) < 1 if isinstance(value, Real) else str(value) == "cv"


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_sizes(value: Any) -> bool:
    sizes = value if isinstance(value, list | tuple) else [value]
    return bool(sizes) and all(_is_whole(x) and x > 0 for x in sizes)


def _is_nested(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(x, Mapping) for x in value.values())


def _is_pair(value: Any) -> bool:
    is_sequence = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 1
    return is_sequence and len(value) == 2


def _is_any(value: Any) -> bool:
    """For values that can only be checked against the data."""
    return True


def _paths(texts: list[str]) -> list[Path]:
    return [Path(text) for text in texts]


def _cells(texts: list[str]) -> list[str]:
    return ",".join(texts).split(",")


def _lists(texts: list[str]) -> list[list[str]]:
    return [_cells([text]) for text in texts]


def _sizes(texts: list[str]) -> list[Any]:
    return [_number_or_word(text.strip()) for text in _cells(texts)]


def _changes(texts: list[str]) -> dict[str, dict[str, list[str]]]:
    """Contrasts from texts such as age=10,20."""
    changes = {}
    for name, _, listed in (text.partition("=") for text in texts):
        if len(values := [x.strip() for x in listed.split(",")]) != 2:
            raise InputError("Write a contrast as a column and two values, such as age=10,20.")
        changes[f"{name.strip()} {values[1]} vs {values[0]}"] = {name.strip(): values}
    return changes


def _settings(texts: list[str]) -> dict[str, dict[str, str]]:
    """Variations from texts such as rank=20. Each value is still as it was typed."""
    parts = {text: text.partition("=") for text in texts}
    if not all(sign for _, sign, _ in parts.values()):
        raise InputError("Write a variation as an option and its value, such as rank=20.")
    return {text: {x[0].strip(" -").replace("-", "_"): x[2].strip()} for text, x in parts.items()}


def _number_or_word(text: str) -> int | float | str:
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return text


FLAG = Kind("True or False", lambda x: isinstance(x, int) and x in (0, 1), parse=bool)
SWITCH = Kind(FLAG.expected, FLAG.accepts, parse=bool)  # on the command line it has a --no- form
NAME = Kind("a name", _is_text, "NAME")
ADDRESS = Kind("an address", _is_text, "ADDRESS")
FOLDER = Kind("a path", lambda x: isinstance(x, os.PathLike), "FOLDER", Path)
IMAGE = Kind("a path or a nibabel image", _is_any, "FILE", Path)
ATLAS = Kind("a path, table or image, or a list of them", _is_any, "FILE", _paths)
FORMULA = Kind("text or a list of columns", lambda x: isinstance(x, str | list | tuple), "TERMS")
LABELS = Kind("a column or a label for each row", _is_any, "COLUMN")
CELLS = Kind("a value or a list", _is_any, "CELL,...", _cells)
LENGTHS = Kind("a number, one for each subject, or a column", _is_any, "N|COLUMN", _number_or_word)
SHRINKAGE = Kind(
    "'cv' or a fraction from 0 to below 1", _is_shrinkage, "FRACTION|cv", _number_or_word
)
CONDITION = Kind("a condition as text", _is_text, "CONDITION")
SIZES = Kind("a whole number or a list of them", _is_sizes, "N,...", _sizes)
CONTRASTS = Kind("a dict of contrasts", _is_nested, "COLUMN=FROM,TO", _changes)
VARIATIONS = Kind("a dict of options for each label", _is_nested, "OPTION=VALUE", _settings)
BANDS = Kind("text such as '8-13', a pair of numbers, or a list", _is_any, "LOW-HIGH", _cells)
RATE = Kind(
    "a positive number", lambda x: isinstance(x, Real) and 0 < float(x) < inf, "HZ", _number_or_word
)
SETS = Kind("two sets of regions", _is_pair, "REGION,...", _lists)
REPEATED = (ATLAS, BANDS, CELLS, SIZES, CONTRASTS, VARIATIONS, SETS)  # may be typed several times
SEED = Kind("a whole number of at least 0", lambda x: _is_whole(x) and x >= 0, "N", _number_or_word)
CORES = Kind(
    "a number of cores, or -1 for all", lambda x: _is_whole(x) and x != 0, "N", _number_or_word
)
