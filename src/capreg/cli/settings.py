"""From the options as they were typed to calls of the library."""

from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from capreg.errors import InputError


def python_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """Options as the library takes them."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "n_components": _number_or_word,
        "shrinkage": _number_or_word,
        "n_samples": _number_or_word,
        "na_values": lambda values: ",".join(values).split(","),
    }
    return {name: parsers[name](x) if x and name in parsers else x for name, x in given.items()}


def call(function: Callable[..., Any], settings: Mapping[str, Any], *arguments: Any) -> Any:
    """Call `function` with the settings that it has a parameter for."""
    names = list(signature(function).parameters)[len(arguments) :]
    return function(*arguments, **{name: settings[name] for name in names if name in settings})


def split_paths(paths: list[str]) -> tuple[list[str], str]:
    """The files and the table in PATTERN... TABLE. A pattern that catches the table skips it."""
    if len(paths) < 2:
        raise InputError("Give the series files or a pattern for them, then the covariate table.")
    *patterns, table = paths
    return without(patterns, table), table


def without(patterns: list[str], table: str) -> list[str]:
    """The files that patterns name, other than the table."""
    from capreg.data.filenames import expand

    skipped = Path(table).resolve()
    files = expand(patterns)
    return [str(file) for file in files if file.name != skipped.name or file.resolve() != skipped]


def _number_or_word(text: str) -> int | float | str:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
