"""Simulated studies, with components planted where the answer is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.errors import InputError
from capreg.messages import listing
from capreg.result.tables import by_component
from capreg.solver.components import patterns
from capreg.solver.vectors import signed, unit


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A simulated study and its truth.

    Attributes
    ----------
    cohort : Cohort
        The scans, for `capreg.fit`.
    table : DataFrame
        Their covariates, for `capreg.fit`.
    series : list of ndarray
        A (T, p) array for each row of the table.
    directions, patterns : DataFrame
        A row for each region and a column for each planted component, scaled as a fit's are.
    """

    cohort: Cohort
    table: pd.DataFrame
    series: list[Floats]
    directions: pd.DataFrame
    patterns: pd.DataFrame


def simulate(
    n_subjects: int = 100,
    n_regions: int = 10,
    n_samples: ArrayLike = 200,
    *,
    effects: Sequence[str | ArrayLike] = ("0.02 * (age - 50)",),
    table: pd.DataFrame | None = None,
    n_visits: ArrayLike = 1,
    family_size: ArrayLike = 1,
    scatter: float = 0.2,
    subject_scatter: float = 0.0,
    family_scatter: float = 0.0,
    autocorrelation: float = 0.0,
    mixing: ArrayLike | None = None,
    seed: int = 0,
) -> Simulation:
    """Mix independent Gaussian sources, the first few of which change with the covariates.

    Parameters
    ----------
    n_subjects, n_regions : int
        The numbers of subjects and of regions.
    n_samples : int, or one for each scan
        The number of time points.
    effects : sequence
        The log variance of each planted source: an expression in the table's columns, such as
        ``"0.02 * age + 0.5 * (sex == 'M')"``, or a value for each scan. Empty means no effect.
    table : DataFrame, optional
        Covariates of your own, one row for each scan. `participant_id`, `session` and `family` are
        used if present. The default has `age` from 20 to 80, `sex`, and a `site` of A or B.
    n_visits, family_size : int, or a sequence to draw from
        For the default table. Visits are a year apart, and add `session` and `time` (years since
        the first); families add `family`.
    scatter, subject_scatter, family_scatter : float
        The standard deviation of every source's log variance between scans, subjects and families.
    autocorrelation : float
        The correlation of every series with itself one time point later.
    mixing : (regions, sources) array, optional
        The sources' maps. The default is orthogonal, and the same for every seed, so that two seeds
        give two samples of one population. Its variances run from 1 to 10 in no order.
    seed : int
        The seed of the table and the series.

    Returns
    -------
    Simulation
        The `cohort` and `table` for `capreg.fit`, the `series`, and the true `directions` and
        `patterns`.

    Examples
    --------
    >>> study = simulate(40, 5, effects=["0.02 * age", "0.5 * (sex == 'M')"])
    >>> study.cohort, study.directions.shape
    (<Cohort: 40 subjects, 5 regions, 200 time points>, (5, 2))
    """
    if not abs(autocorrelation) < 1:
        raise InputError(f"autocorrelation must lie between -1 and 1, but is {autocorrelation}.")
    rng = np.random.default_rng(seed)
    table = _draw_table(n_subjects, n_visits, family_size, rng) if table is None else table
    maps = _default_maps(n_regions) if mixing is None else np.asarray(mixing, float)
    if isinstance(effects, str) or len(effects) > maps.shape[1]:
        raise InputError(
            f"effects must be a list with at most one for each of {maps.shape[1]} sources."
        )

    log_variances = scatter * rng.standard_normal((len(table), maps.shape[1]))
    for column, spread in (("participant_id", subject_scatter), ("family", family_scatter)):
        if spread and column not in table:
            raise InputError(
                f"Scatter by {column} needs that column. Put it in the table, or for the default "
                "table set a family_size above 1."
            )
        if spread:
            codes = pd.factorize(table[column])[0]
            log_variances += spread * rng.standard_normal((codes.max() + 1, maps.shape[1]))[codes]
    for source, effect in enumerate(effects):
        log_variances[:, source] += _effect(effect, table)

    if np.size(n_samples) not in (1, len(table)):
        raise InputError(f"n_samples must be one number, or one for each of {len(table)} scans.")
    lengths = np.broadcast_to(n_samples, len(table))
    sources = rng.standard_normal((lengths.max(), *log_variances.shape))
    if autocorrelation:
        sources[1:] *= np.sqrt(1 - autocorrelation**2)
        for time in range(1, len(sources)):
            sources[time] += autocorrelation * sources[time - 1]
    sources *= np.exp(log_variances / 2)
    series = [sources[:length, scan] @ maps.T for scan, length in enumerate(lengths)]

    cohort = Cohort.from_series(
        series, ids=table.get("participant_id"), visits=table.get("session"), time_axis="rows"
    )
    return Simulation(cohort, table, series, *_truth(maps, len(effects)))


def _effect(effect: str | ArrayLike, table: pd.DataFrame) -> Floats:
    """(n,) log variances, from an expression or from values."""
    try:
        given = table.eval(effect, engine="python") if isinstance(effect, str) else effect
        values = np.broadcast_to(np.asarray(given, float), len(table))
    except (NameError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"An effect must be an expression in {listing(table.columns)}, or a number for each of "
            f"{len(table)} scans ({error})."
        ) from None
    if not np.isfinite(values).all():
        raise InputError("An effect is missing or infinite for some scans. Complete the table.")
    return values


def _draw_table(
    n_subjects: int, n_visits: ArrayLike, family_size: ArrayLike, rng: Generator
) -> pd.DataFrame:
    sizes = rng.choice(np.ravel(family_size), n_subjects)
    families = np.repeat(np.arange(n_subjects), sizes)[:n_subjects]
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{number:03d}" for number in range(1, n_subjects + 1)],
            "age": rng.uniform(20, 80, n_subjects).round(1),
            "sex": rng.choice(["F", "M"], n_subjects),
            "site": rng.choice(["A", "B"], n_subjects)[families],
        }
    )
    if sizes.max() > 1:
        table["family"] = [f"fam-{number + 1:03d}" for number in families]
    visits = rng.choice(np.ravel(n_visits), n_subjects)
    if visits.max() == 1:
        return table
    table = table.loc[table.index.repeat(visits)].reset_index(drop=True)
    time = table.groupby("participant_id").cumcount()
    session = "ses-" + (time + 1).astype(str)
    return table.assign(session=session, time=time.astype(float), age=table["age"] + time)


def _default_maps(n_regions: int) -> Floats:
    rng = np.random.default_rng(n_regions)
    axes = np.linalg.qr(rng.standard_normal((n_regions, n_regions))).Q
    return axes * np.sqrt(rng.permutation(np.geomspace(1, 10, n_regions)))


def _truth(maps: Floats, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    directions = unit(signed(np.linalg.pinv(maps)[:count].T).T)
    planted = patterns(directions, maps.T[:count])
    regions = pd.RangeIndex(1, len(maps) + 1, name="region")
    return by_component(directions, regions), by_component(planted, regions)
