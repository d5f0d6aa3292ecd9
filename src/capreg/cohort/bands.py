"""Frequency bands, and the filter that keeps one."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.cohort.series import blank_zeros, find_gaps
from capreg.errors import InputError

_ORDER = 4
_PADDING = 10  # in periods of the band's width or its lower edge; by then the ringing has died
_TEXT = re.compile(r"\s*(\d*\.?\d+)\s*[-–]\s*(\d*\.?\d+)\s*(?:hz)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Band:
    """The frequencies from `low` to `high` Hz, as one of `among` bands that are tested together."""

    low: float
    high: float
    among: int = field(default=1, compare=False)

    def __str__(self) -> str:
        return f"{self.name.replace('-', '–')} Hz"

    @property
    def name(self) -> str:
        """The band as the option spells it."""
        return f"{self.low:g}-{self.high:g}"

    def describe(self) -> str:
        """A sentence on the filter."""
        return (
            f"Each run was filtered to {self} by a Butterworth filter of order {_ORDER}, applied "
            "forwards and backwards."
        )

    def filter(self, series: Floats, rate: float, name: str, length: int | None = None) -> Floats:
        """One run's (T, p) series in this band, with NaN at the time points that are left out.

        Each stretch between censored time points is filtered alone, unless it is shorter than a
        cycle. Only the first `length` kept time points are used, so that a run which is cut has
        the same edges as one that was recorded so short.
        """
        from scipy.signal import sosfiltfilt

        if 2 * self.high >= rate:
            raise InputError(
                f"{name} is sampled at {rate:g} Hz, so a band must end below {rate / 2:g} Hz, "
                f"unlike {self}."
            )
        series = blank_zeros(np.asarray(series, np.float64))
        gaps, unusable = find_gaps(series, name)
        stretches = np.flatnonzero(np.diff(np.r_[True, gaps, True])).reshape(-1, 2)
        padding = int(_PADDING * rate / min(self.low, self.high - self.low))
        passed, left = np.full(series.shape, np.nan), length or len(series)
        for start, stop in stretches[np.diff(stretches)[:, 0] >= rate / self.low]:
            if len(part := series[start:stop][:left]):
                part = np.where(unusable, 0, part - part[0])  # a constant region stays exactly 0
                # A mirror image adds no step at the ends, which the default padding would.
                passed[start : start + len(part)] = sosfiltfilt(
                    _sections(self, rate), part, 0, "even", min(padding, len(part) - 1)
                )
                left -= len(part)
        return passed + np.finfo(float).tiny  # or a time point of zeros would pass for censored


def parse_bands(given: Any) -> list[Band]:
    """The bands in text such as "8-13", in a pair of numbers, or in a list of either.

    >>> [str(band) for band in parse_bands(["0.5-4", (8, 13)])]
    ['0.5–4 Hz', '8–13 Hz']
    """
    if given is None:
        return []
    items = given if isinstance(given, list | tuple) and given and not _is_pair(given) else [given]
    bands = []
    for item in items:
        edges = found.groups() if (found := _TEXT.fullmatch(str(item))) else ()
        low, high = map(float, item if _is_pair(item) else edges or (0, 0))
        if not 0 < low < high < np.inf:
            raise InputError(
                f"A band is two rising frequencies above 0 Hz, such as 8-13; got {item!r}."
            )
        if (band := Band(low, high, len(items))) in bands:
            raise InputError(f"The band {band} is given twice.")
        bands.append(band)
    return bands


def _is_pair(item: Any) -> bool:
    is_two = isinstance(item, list | tuple) and len(item) == 2
    return is_two and all(isinstance(edge, Real) for edge in item)


@lru_cache(maxsize=16)
def _sections(band: Band, rate: float) -> Floats:
    from scipy.signal import butter

    return butter(_ORDER, (band.low, band.high), "bandpass", fs=rate, output="sos")
