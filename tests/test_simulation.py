import numpy as np
import pytest

import capreg


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"family_scatter": 0.3}, "family_size"),
        ({"autocorrelation": 1.5}, "between -1 and 1"),
        ({"effects": ["0.1 * height"]}, "expression in .*age.*height"),
        ({"effects": [[1, 2]]}, "each of 10 scans"),
        ({"effects": [np.full(10, np.nan)]}, "missing or infinite"),
        ({"n_samples": [50, 60]}, "each of 10 scans"),
    ],
)
def test_what_cannot_be_simulated_is_refused(options, reason):
    with pytest.raises(capreg.InputError, match=reason):
        capreg.simulate(10, 3, **options)
