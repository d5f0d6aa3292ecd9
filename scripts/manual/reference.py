"""The pages of the reference, which list the public names for Sphinx to describe."""

import re
from functools import cached_property
from inspect import getattr_static, isclass, isroutine
from pkgutil import resolve_name

import capreg

# Each page's title and the names on it. A module brings all of its public names.
PAGES = {
    "data": ("Reading and checking", ["read", "check", "Cohort", "simulate"]),
    "fitting": ("Fitting", ["fit", "fit_bands", "svd", "CAP", "InputError", "ConvergenceWarning"]),
    "results": ("Results", ["Fit", "BandFits", "Coupling"]),
    "models": ("Saved models", ["load", "result.saving.SavedModel"]),
    "plots": ("Plots", ["plot"]),
    "baselines": ("Baselines", ["baselines"]),
}
# Members that the package's own layers call, and users do not.
INTERNAL = {"of", "without_subjects", "marks", "norms", "measure", "project", "cut"}


def members(owner: type) -> dict[str, bool]:
    """The methods and properties that capreg defines on a class, and whether each is a property."""
    own = [x for x in owner.__mro__ if x.__module__.startswith("capreg")]
    found = {}
    for name in sorted({name for x in own for name in vars(x) if not name.startswith("_")}):
        member = getattr_static(owner, name)
        is_property = isinstance(member, property | cached_property)
        if (is_property or isroutine(member)) and not re.fullmatch(r"set_\w+_request", name):
            found[name] = is_property
    return found


def pages() -> dict[str, str]:
    """The reStructuredText of each page, by its name."""
    return {
        page: "\n".join([title, "=" * len(title), "", *(_entry(f"capreg.{x}") for x in names)])
        for page, (title, names) in PAGES.items()
    }


def _entry(path: str) -> str:
    value = resolve_name(path)
    if hasattr(value, "__all__"):
        inner = sorted(value.__all__, key=lambda name: name[0].isupper())
        return "\n".join([f".. automodule:: {path}\n", *(_entry(f"{path}.{x}") for x in inner)])
    if not isclass(value):
        return f".. autofunction:: {path}\n"
    names = [name for name in members(value) if name not in INTERNAL]
    names += ["__getitem__"] if value is capreg.Cohort else []
    arguments = "" if value is capreg.CAP else "()"  # users call no other constructor
    listed = f"   :members: {', '.join(names)}\n" if names else ""
    return f".. autoclass:: {path}{arguments}\n{listed}"
