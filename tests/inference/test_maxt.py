import numpy as np
import pytest

from capreg.inference.maxt import Flips, family_wise
from capreg.inference.units import Units
from capreg.solver.groups import Groups
from capreg.solver.regressors import Regressors

N, N_OUTCOMES = 60, 100
SMALL = (np.arange(N) < 12) * 1.0
NOTHING = np.empty((N, 0))


def least_p(outcomes, tested, adjusted=NOTHING, clusters=None, seed=0):
    regressors = Regressors(tested[:, None], adjusted, np.full(N, 1 / N))
    units = Units(np.zeros(N, int), clusters)
    flips = Flips.draw([outcomes], regressors, units, np.eye(1), 99, seed)
    return family_wise(*flips.statistics(outcomes), 0).min()


def small_group_scatters_more(noise, rng):
    return noise * (1 + 2 * SMALL), SMALL


def large_group_scatters_more(noise, rng):
    return noise * (3 - 2 * SMALL), SMALL


def confounded(noise, rng):
    adjusted = rng.normal(size=(N, 10))
    return noise + 5 * adjusted[:, 0], adjusted[:, 0] + rng.normal(size=N), adjusted


def repeated(noise, rng):
    people = np.arange(N) // 3
    return noise + 2 * noise[:, 3 * people], rng.normal(size=N)[people], NOTHING, Groups(people)


@pytest.mark.parametrize(
    "setting", [small_group_scatters_more, large_group_scatters_more, confounded, repeated]
)
def test_the_level_holds_without_being_wasted(setting):
    rng = np.random.default_rng(0)
    p_values = np.array(
        [least_p(*setting(rng.normal(size=(N_OUTCOMES, N)), rng), seed=run) for run in range(400)]
    )
    assert np.mean(p_values <= 0.05) < 0.075
    assert 0.12 < np.mean(p_values <= 0.2) < 0.26


def test_copies_of_an_outcome_cost_little():
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=N), rng.normal(size=(N_OUTCOMES, N))
    noise[0] += (0.4 - np.polyfit(x, noise[0], 1)[0]) * x
    assert least_p(noise[[0] * N_OUTCOMES], x) <= 0.05 < least_p(noise, x)
