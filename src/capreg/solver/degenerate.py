"""Problems in which F has no minimum, because some subjects share a direction of no variance."""

from collections.abc import Mapping

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.errors import InputError
from capreg.solver.stack import Stack

VANISHED = 1e-6  # a variance this far below the pooled one is rounding noise

REMEDIES = "Reduce the dimensions with `rank`, or set `shrinkage` (such as 0.1)"


def check_groups(whitened: Stack, groups: Mapping[str, Bools]) -> None:
    """Refuse a group whose mean covariance is singular, wherever the search would end."""
    for name, members in groups.items():
        mean = whitened.combine(members / members.sum())
        if np.linalg.eigvalsh(mean)[0] < VANISHED:
            raise _refusal(name, members)


def collapsed(variances: Floats, fitted: Floats, groups: Mapping[str, Bools]) -> bool:
    """Whether a component's (n,) fitted variances have run to zero. A group to blame is named."""
    floor = VANISHED * variances.mean()
    if fitted.min() > floor:
        return False
    for name, members in groups.items():
        if members.sum() > 1 and variances[members].mean() < floor:
            raise _refusal(name, members)
    # One subject alone in an adjusted level is fitted exactly, and has no say in the direction.
    return np.count_nonzero(fitted < floor) > 1


def _refusal(name: str, members: Bools) -> InputError:
    return InputError(
        f"The {members.sum()} subjects with {name} have no variance along some direction, so the "
        f"model would fit them perfectly and has no best fit. {REMEDIES}, or merge or leave out "
        "that group."
    )
