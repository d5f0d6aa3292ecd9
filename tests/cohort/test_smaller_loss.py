"""A flat channel costs the channel or the subject, whichever is the smaller share of the data."""

import numpy as np
import pytest

from capreg.cohort.screening import screen


@pytest.mark.parametrize(
    ("n", "p", "n_flat", "left"),
    [(20, 64, 1, (20, 63)), (200, 64, 1, (199, 64)), (10, 64, 30, (9, 64))],
)
def test_the_smaller_share_is_dropped(n, p, n_flat, left):
    variances = np.ones((n, p))
    variances[0, :n_flat] = 0
    subjects, regions, _ = screen(variances, range(n), range(p), None)
    assert (subjects.sum(), regions.sum()) == left
