"""A run's inputs and options as a TOML file. Relative paths start from the file's own folder."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from capreg.errors import InputError
from capreg.options import Options, Stage

NAME = "config.toml"

Config = Annotated[
    Path | None,
    typer.Option(
        help="Take the inputs and options from a TOML file, such as the config.toml that every run "
        "writes. Anything typed here wins.",
        metavar="FILE",
        rich_help_panel="Output",
    ),
]

_PATHS = {"model": False, "files": True, "table": False, "mask": False, "atlas": True, "out": False}
"""The entries that hold paths, and whether each may be a list."""


def settle(
    path: Path | None, stages: Stage, typed: Mapping[str, Any], **inputs: Any
) -> tuple[dict[str, Any], Options]:
    """The inputs by name, and the checked options, from what was typed and then from the file."""
    stored = _read(path) if path else {}
    kept = {name: stored.pop(name, None) for name in inputs}
    if "out" in stored:
        stored["out"] = Path(stored["out"])
    stored = {name: value for name, value in stored.items() if name not in typed}
    try:
        Options.checked(stages, stored)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    options = Options.of(stages, stored | dict(typed))
    return {name: inputs[name] or kept[name] for name in inputs}, options


def text(command: str, entries: Mapping[str, Any], folder: Path | None) -> str:
    """The file that repeats a run from `folder`. With None, paths stay as they are."""
    lines = [f"# To repeat this run: capreg {command} --config {NAME} --out FOLDER"]
    for name, value in entries.items():
        if value is not None:
            if folder and name in _PATHS:
                value = _moved(name, value, lambda x: _relative(x, folder))
            lines.append(f"{name} = {_toml(value)}")
    return "\n".join(lines) + "\n"


def _read(path: Path) -> dict[str, Any]:
    try:
        entries = _underscored(tomllib.loads(path.expanduser().read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. Write a line for each option, such as formula "
            "= \"age\", and put a Windows path in 'single quotes'."
        ) from None
    if isinstance(variations := entries.get("sensitivity"), dict):
        entries["sensitivity"] = {label: _underscored(x) for label, x in variations.items()}
    folder = _relative(str(path.expanduser().resolve().parent), Path.cwd(), always=True)
    for name, may_be_list in _PATHS.items():
        if (value := entries.get(name)) is not None:
            listed = value if may_be_list and isinstance(value, list) else [value]
            if not all(isinstance(x, str) and x for x in listed):
                raise InputError(f"In {path}: {name} must be a path in quotes; got {value!r}.")
            value = listed if may_be_list else value
            entries[name] = _moved(name, value, lambda x: str(Path(folder, Path(x).expanduser())))
    return entries


def _underscored(entries: Any) -> Any:
    """Options may be spelt as on the command line."""
    if not isinstance(entries, dict):
        return entries
    return {name.replace("-", "_"): value for name, value in entries.items()}


def _moved(name: str, value: Any, move: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_moved(name, x, move) for x in value]
    is_montage = name == "atlas" and not Path(value).suffix
    return str(value) if is_montage else move(str(value))


def _relative(path: str, folder: Path, always: bool = False) -> str:
    """The path as seen from the folder. An absolute one is kept, unless `always`."""
    given = Path(path).expanduser()
    if given.is_absolute() and not always:
        return path
    try:
        return Path(
            os.path.relpath(given.parent.resolve(), folder.resolve()), given.name
        ).as_posix()
    except ValueError:  # another drive
        return str(given.absolute())


def _toml(value: Any) -> str:
    """JSON's numbers and strings are TOML's, except that TOML also escapes the delete character."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_key(key)} = {_toml(x)}" for key, x in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    written = json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
    return written.encode(errors="replace").decode()


def _key(key: str) -> str:
    return key if re.fullmatch(r"\w+", key, re.ASCII) else _toml(key)
