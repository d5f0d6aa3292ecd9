"""Decide which subjects and regions can be used, and put the matrices on one scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats, Ints, slices
from capreg.cohort.remarks import has_unit_variances
from capreg.errors import InputError
from capreg.memory import require_matrices
from capreg.messages import Names, Problems, complain, count, listing

_RARE = 0.05  # a region unusable in more than this share of subjects goes before they do
_MOST_LOST = 0.2
_WIDEST_SCALE = 1000


class Exclusion(NamedTuple):
    """A "subject" or "region" that was left out, or a number of "voxels", and why."""

    kind: str
    name: object
    reason: str


def screen(
    variances: Floats,
    names: Names,
    regions: Names,
    missing: str | None,
    problems: Problems = None,
) -> tuple[Bools, Bools, list[Exclusion]]:
    """Which subjects and regions to keep, given (n, p) variances that are 0 where unusable."""
    n, p = variances.shape
    unusable = variances <= 0
    if not unusable.any():
        return np.ones(n, bool), np.ones(p, bool), []
    empty = np.asarray(unusable.all(axis=1))
    counts = unusable[~empty].sum(axis=0)
    limit = {None: max(1, _RARE * (n - empty.sum())), "drop-regions": 0}.get(missing, n)
    lost_regions = counts > limit
    if missing == "drop-subjects":  # a region that nobody has is no reason to drop everybody
        lost_regions = counts == n - empty.sum()
    elif missing is None:
        lost_regions[~lost_regions] = _cheaper_regions(unusable[np.ix_(~empty, ~lost_regions)])
    lost_subjects = empty | unusable[:, ~lost_regions].any(axis=1)

    exclusions = [
        Exclusion("region", regions[j], f"constant or missing in {count(counts[j], 'scan')}")
        for j in np.flatnonzero(lost_regions)
    ]
    for i in np.flatnonzero(lost_subjects):
        where = listing((regions[j] for j in np.flatnonzero(unusable[i] & ~lost_regions)), 3)
        reason = "no usable region" if empty[i] else f"constant or missing in region {where}"
        exclusions.append(Exclusion("subject", names[i], reason))
    is_costly = max(lost_regions.mean(), lost_subjects.mean()) > _MOST_LOST
    if missing == "error" or (missing is None and is_costly):
        affected, spoilt = (
            np.flatnonzero(unusable.any(axis=1)),
            np.flatnonzero(unusable.any(axis=0)),
        )
        complain(
            problems,
            f"{len(spoilt)} of {p} regions ({listing(regions[j] for j in spoilt)}) are constant or "
            f"missing in {len(affected)} of {n} scans ({listing(names[i] for i in affected)}). "
            'Set missing (--missing) to "drop-regions" to leave out those regions, or to '
            '"drop-subjects" to leave out those scans.',
        )
    return ~lost_subjects, ~lost_regions, exclusions


def _cheaper_regions(unusable: Bools) -> Bools:
    """The (p,) regions that cost a smaller share of the data than the subjects who lack them.

    Whichever subject or region has the largest share of unusable entries goes first.
    """
    unusable, (n, p) = unusable.copy(), unusable.shape
    of_subject, of_region, lost = unusable.sum(axis=1), unusable.sum(axis=0), np.zeros(p, bool)
    while of_region.any():
        i, j = of_subject.argmax(), of_region.argmax()
        if of_region[j] * p > of_subject[i] * n:
            of_subject -= unusable[:, j]
            unusable[:, j], of_region[j], lost[j], p = False, 0, True, p - 1
        else:
            of_region -= unusable[i]
            unusable[i], of_subject[i], n = False, 0, n - 1
    return lost


def screen_voxels(
    unusable: Callable[[int], Bools],
    names: Names,
    noun: str,
    missing: str | None,
    problems: Problems = None,
) -> tuple[Bools, Bools, list[Exclusion]]:
    """As `screen`, for so many regions that they are counted and not listed.

    Nearly every scan lacks some voxel at the edge of a mask, so by default the voxels go and the
    scans stay. `unusable(i)` marks the (p,) voxels of scan i.
    """
    n_lacking, counts = np.zeros(len(names), int), np.zeros(len(unusable(0)), np.int32)
    for i in range(len(names)):
        lacking = unusable(i)
        n_lacking[i] = np.count_nonzero(lacking)
        if 0 < n_lacking[i] < len(counts):
            counts += lacking
    empty = n_lacking == len(counts)
    nowhere = counts == (~empty).sum()  # such as the background in a loose mask
    partial = n_lacking > nowhere.sum()
    lost_subjects = empty | (partial & (missing == "drop-subjects"))
    lost = nowhere if missing == "drop-subjects" else counts > 0

    exclusions = [
        Exclusion("subject", names[i], f"no usable {noun}" if empty[i] else f"lacks some {noun}s")
        for i in np.flatnonzero(lost_subjects)
    ]
    if lost.any():
        exclusions.append(Exclusion(f"{noun}s", f"{lost.sum():,}", "constant or missing"))
    is_costly = (lost & ~nowhere).sum() > _MOST_LOST * (~nowhere).sum() or empty.mean() > _MOST_LOST
    if (missing == "error" and n_lacking.any()) or (missing is None and is_costly):
        worst = np.argsort(-n_lacking, kind="stable")[: np.count_nonzero(n_lacking)]
        complain(
            problems,
            f"Some of the {count(len(counts), noun)} are constant or missing: "
            f"{listing((f'{n_lacking[i]:,} in {names[i]}' for i in worst), 5)}. Leave out the "
            'worst scans, or set missing (--missing) to "drop-regions" to keep only the '
            f'{noun}s that all scans have, or to "drop-subjects" to keep only complete scans.',
        )
    return ~lost_subjects, ~lost, exclusions


def require_some(usable: Bools, covered: Bools) -> None:
    """Refuse a study that screening has emptied."""
    if not usable.any() or not covered.any():
        raise InputError("Nothing is left once constant and missing regions are left out.")


def check_scales(totals: Floats, names: Names, problems: Problems = None) -> None:
    """Refuse (n,) total variances so unequal that a few subjects would decide the fit."""
    if totals.max() <= _WIDEST_SCALE * totals.min():
        return
    ratios = totals / np.median(totals)
    far = np.flatnonzero((ratios > _WIDEST_SCALE) | (ratios < 1 / _WIDEST_SCALE))
    if far.size:
        shown = listing((f"{names[i]} ({ratios[i]:.2g} times)" for i in far), 5)
        complain(
            problems,
            f"The scans are on mixed scales. The total variance of {count(far.size, 'scan')} is "
            f"over {_WIDEST_SCALE:,} times from the median: {shown}. Set standardize "
            '(--standardize) to "correlation" to give every region unit variance, "trace" to give '
            'every scan the same total variance, or "none" to keep the scales.',
        )


def check_z_scores(variances: Floats, names: Names, problems: Problems = None) -> None:
    """Refuse (n, p) variances of which some are those of z-scores and the rest clearly are not."""
    is_unit = has_unit_variances(variances)
    if is_unit.all() or not is_unit.any():
        return
    raw = variances[~is_unit]
    level, spread = np.median(raw.mean(axis=1)), np.median(raw.max(axis=1) / raw.min(axis=1))
    if 0.5 < level < 2 and spread < 2:  # z-scores from which some time points were censored
        return
    scored, others = (
        listing((names[i] for i in np.flatnonzero(x)), 3) for x in (is_unit, ~is_unit)
    )
    complain(
        problems,
        f"The scans are on mixed scales. Those of {scored} are z-scored or are correlations, and "
        f"those of {others} are not. XCP-D z-scores the runs that it joins, so give the runs "
        'themselves. Or set standardize (--standardize) to "correlation" to z-score every scan, '
        'or to "none" to keep the scales.',
    )


def select(covariances: Floats, subjects: Ints, regions: Ints, standardize: str | None) -> Floats:
    """The chosen subjects and regions, standardised. It is the same array if nothing changes."""
    n, p = len(subjects), len(regions)
    all_regions = p == covariances.shape[1] and (regions == np.arange(p)).all()
    if all_regions and n == len(covariances) and standardize in (None, "none"):
        return covariances
    require_matrices(n, p)
    result = np.empty((n, p, p))
    for part in slices(n, 2**16 // covariances[0].size):
        chunk, source = result[part], covariances[subjects[part]]
        chunk[:] = source if all_regions else source.take(regions, 1).take(regions, 2)
        variances = np.einsum("ijj->ij", chunk)
        with np.errstate(divide="ignore", invalid="ignore"):  # `project` keeps unusable subjects
            if standardize == "correlation":
                scales = variances**-0.5
                chunk *= scales[:, :, None] * scales[:, None, :]
            elif standardize == "trace":
                chunk /= variances.sum(axis=1)[:, None, None]
    return result
