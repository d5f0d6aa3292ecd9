"""Covariate Assisted Principal regression: which networks change with a covariate?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capreg import baselines, plot
    from capreg.api import Fit, fit, load
    from capreg.bands import BandFits, fit_bands
    from capreg.cohort.cohort import Cohort
    from capreg.coupling import Coupling, svd
    from capreg.diagnosis import check
    from capreg.errors import ConvergenceWarning, InputError
    from capreg.estimator import CAP
    from capreg.reading.reading import read
    from capreg.simulation import simulate

__all__ = [
    "CAP",
    "BandFits",
    "Cohort",
    "ConvergenceWarning",
    "Coupling",
    "Fit",
    "InputError",
    "baselines",
    "check",
    "fit",
    "fit_bands",
    "load",
    "plot",
    "read",
    "simulate",
    "svd",
]

# Names load on first use, so that `capreg --help` and worker processes start quickly.
_HOMES = {
    "BandFits": "bands",
    "CAP": "estimator",
    "Cohort": "cohort.cohort",
    "ConvergenceWarning": "errors",
    "Coupling": "coupling",
    "Fit": "api",
    "InputError": "errors",
    "check": "diagnosis",
    "fit": "api",
    "fit_bands": "bands",
    "load": "api",
    "read": "reading.reading",
    "simulate": "simulation",
    "svd": "coupling",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"capreg.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"capreg.{name}")
    raise AttributeError(f"module 'capreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
