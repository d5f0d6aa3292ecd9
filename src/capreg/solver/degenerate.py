"""Problems in which F has no minimum, because some subjects share a direction of no variance."""

from collections.abc import Mapping

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.errors import InputError
from capreg.solver.stack import Stack

VANISHED = 1e-6  # a variance this far below the pooled one is rounding noise

REMEDIES = "Reduce the dimensions with `rank`, or set `shrinkage` (such as 0.1)"


def singular_groups(whitened: Stack, groups: Mapping[str, Bools]) -> dict[str, Bools]:
    """The groups whose mean covariance is singular. If one is tested, F is unbounded."""
    return {
        name: members
        for name, members in groups.items()
        if np.linalg.eigvalsh(whitened.combine(members / members.sum()))[0] < VANISHED
    }


def collapsed(variances: Floats, fitted: Floats, groups: Mapping[str, Bools]) -> bool:
    """Whether a component's (n,) fitted variances have run to zero. A group to blame is named."""
    floor = VANISHED * variances.mean()
    if fitted.min() > floor:
        return False
    for name, members in groups.items():
        if members.sum() > 1 and variances[members].mean() < floor:
            raise refusal(name, members)
    # One subject alone in an adjusted level is fitted exactly, and has no say in the direction.
    return bool((fitted < floor).sum() > 1)


def refusal(name: str, members: Bools) -> InputError:
    """The error for a group that makes F unbounded."""
    return InputError(
        f"The group {name} (n = {members.sum()}) has no variance along some direction, so the "
        f"model would fit it perfectly and has no best fit. {REMEDIES}, or merge or leave out "
        "that group."
    )
