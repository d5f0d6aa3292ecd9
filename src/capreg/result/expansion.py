"""Carry what was found in a streamed study's r dimensions back to its p regions."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from capreg.arrays import Floats
from capreg.data.reduction import Reduction
from capreg.result.analysis import Analysis
from capreg.solver.components import Components

_REGIONS_AT_ONCE = 8192


def expand_components(components: Components, reduction: Reduction | None) -> Components:
    """The components with directions and patterns over the regions."""
    if reduction is None:
        return components
    directions, signs = reduction.expand(components.directions)
    patterns = reduction.expand_patterns(components.patterns * signs)
    return replace(components, directions=directions, patterns=patterns)


def pattern_intervals(
    analysis: Analysis, draws: Floats, cosines: Floats
) -> tuple[Floats, Floats, Floats]:
    """(k, p) limits of 95% intervals and (k,) reproducibility, from resampled patterns.

    `draws` is (draws, k, r). Those of a streamed study move only within its r dimensions, and lack
    each region's own sampling error. That takes another pass over the files, and is added here.
    """
    study, components = analysis.study, analysis.components
    if (reduction := study.reduction) is None:
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        return low, high, cosines
    signs = reduction.expand(components.directions)[1]
    by_component = (draws * signs).transpose(1, 2, 0)  # (k, r, draws)
    blocks = np.split(reduction.maps, range(_REGIONS_AT_ONCE, len(study.regions), _REGIONS_AT_ONCE))
    low, middle, high = np.concatenate(
        [np.quantile(block @ by_component, [0.025, 0.5, 0.975], axis=-1) for block in blocks], -1
    )
    errors = reduction.pattern_errors(
        components.directions, study.covariances, study.clusters, analysis.workers
    )
    margin = ndtri(0.975) * errors
    # Two halves of a sample differ from the whole by opposite errors of this same size.
    noise = np.square(errors).sum(axis=1)
    signal = np.square(reduction.expand_patterns(components.patterns)).sum(axis=1)
    return (
        middle - np.hypot(middle - low, margin),
        middle + np.hypot(high - middle, margin),
        np.abs(cosines * signal - noise) / (signal + noise),
    )
