"""Every public name explains its parameters and what it returns, and is in the reference."""

import re
from inspect import isclass, ismodule

import pytest
from numpydoc.validate import validate

import capreg
from capreg.result.saving import SavedModel
from scripts.manual import reference

# The position of the quotes, and the sections that are optional: extended summary, see also and
# examples.
IGNORED = {"GL01", "GL02", "ES01", "SA01", "EX01"}
# A property is described by a phrase. Users never call the constructors of these classes.
IGNORED_IN_PROPERTIES = {"RT01", "SS05"}
MADE_BY_FUNCTIONS = ("Fit", "Coupling", "Cohort", "SavedModel")


def members(path, owner):
    return [(f"{path}.{name}", kind) for name, kind in reference.members(owner).items()]


def public_names():
    for name in capreg.__all__:
        path, value = f"capreg.{name}", getattr(capreg, name)
        if not ismodule(value):
            yield path, False
        if isclass(value):
            yield from members(path, value)
        for inner in getattr(value, "__all__", ()):
            yield f"{path}.{inner}", False
    yield "capreg.result.saving.SavedModel", False
    yield from members("capreg.result.saving.SavedModel", SavedModel)


NAMES = dict(public_names())


@pytest.mark.parametrize("path", NAMES)
def test_the_docstring_is_complete(path):
    ignored = IGNORED | (IGNORED_IN_PROPERTIES if NAMES[path] else set())
    ignored |= {"PR01"} if path.endswith(MADE_BY_FUNCTIONS) else set()
    assert [error for error in validate(path)["errors"] if error[0] not in ignored] == []


def test_the_reference_has_every_public_name():
    text, listed = "\n".join(reference.pages().values()), set()
    for path, names in re.findall(r":: ([\w.]+).*\n(?: +:members: (.*))?", text):
        listed |= {path, *(f"{path}.{name}" for name in names.split(", "))}
    assert {path.rpartition(".")[2] for path in NAMES.keys() - listed} == reference.INTERNAL
