"""Every public name explains its parameters and what it returns, and is in the reference."""

import re
from functools import cached_property
from inspect import getattr_static, isclass, ismodule, isroutine
from pathlib import Path

import pytest
from numpydoc.validate import validate

import capreg
from capreg.result.saving import SavedModel

# The position of the quotes, and the sections that are optional: extended summary, see also and
# examples.
IGNORED = {"GL01", "GL02", "ES01", "SA01", "EX01"}
# A property is described by a phrase. Users never call the constructors of these classes.
IGNORED_IN_PROPERTIES = {"RT01", "SS05"}
MADE_BY_FUNCTIONS = ("Fit", "Coupling", "Cohort", "SavedModel")
INTERNAL = {"of", "without_subjects"}


def members(path, owner):
    """The public methods and properties that capreg itself defines on a class."""
    own = [x for x in owner.__mro__ if x.__module__.startswith("capreg")]
    for name in sorted({name for x in own for name in vars(x) if not name.startswith("_")}):
        member = getattr_static(owner, name)
        is_property = isinstance(member, property | cached_property)
        if (is_property or isroutine(member)) and not re.fullmatch(r"set_\w+_request", name):
            yield f"{path}.{name}", is_property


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


def test_the_reference_names_every_plot_baseline_and_question():
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    named = set(re.findall(r"`(\w+)", reference))
    methods = {
        name for name in dir(capreg.Fit) if "Returns" in str(getattr(capreg.Fit, name).__doc__)
    }
    wanted = {*capreg.plot.__all__, *capreg.baselines.__all__, *methods}
    assert {name for name in wanted - named if not name.startswith("_")} == INTERNAL
