"""Find the cells of a column that may not mean what they say."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import permutations

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.errors import InputError

NEGATIVE_CODES = (-99999, -9999, -999)
_OTHER_CODES = (-888, -777, -99, 77, 88, 99, 777, 888, 999, 9999, 99999)
_SMALL_CODES = frozenset([*range(-10, 0), -77, -88, -99])
_FEWEST_VALUES = 10  # fewer say too little about what is ordinary
_SHOWS_A_TAIL = 50  # values; among so many, real negative ones would seldom all be the same
_MOST_LEVELS = 100  # more are names, which may be as alike as they please
_SPREADS = (1e-60, 1e60)  # inference takes fourth powers of slopes, which must fit in a float
_SYNONYMS = (
    {"f", "female", "woman", "women", "girl"},
    {"m", "male", "man", "men", "boy"},
    {"y", "yes", "true"},
    {"n", "no", "false"},
    {"control", "ctrl", "ctl"},
)


def find_codes(values: Floats) -> Bools | None:
    """Which values are infinite, or are codes such as -999 that lie far from the rest."""
    if not (np.abs(values) >= 77).any():
        return None
    coded = np.isin(values, NEGATIVE_CODES + _OTHER_CODES)
    odd, rest = np.isinf(values), values[~coded & np.isfinite(values)]
    low, high = (rest.min(), rest.max()) if rest.size else (0, 0)
    for code in np.unique(values[coded]):
        is_far = max(low - code, code - high) > 3 * (high - low) and abs(code) > 2 * abs(high)
        if (is_far and rest.size) or (code in NEGATIVE_CODES and low > code / 2):
            odd |= values == code
    return odd if odd.any() else None


def find_negative_codes(values: Floats) -> Bools | None:
    """Which values are codes such as -1 and -3 in a column that has no other negative value.

    Real negative values are the tail of the rest, and fall anywhere on its grid. Codes lie below
    a rest that keeps well clear of zero, heap up on a few points of that grid, or stand alone
    below counts.
    """
    is_negative = values < 0
    if not is_negative.any() or not _SMALL_CODES.issuperset(values[is_negative].tolist()):
        return None
    codes, times = np.unique(values[is_negative], return_counts=True)
    rest, n_rest = np.unique(values[values >= 0]), np.count_nonzero(values >= 0)
    if len(codes) > 4 or len(rest) < 2 or n_rest < _FEWEST_VALUES:
        return None
    if len(codes) == 1 and _is_below_counts(codes[0], times[0], values[values >= 0]):
        return is_negative
    if rest[-1] == -codes[0]:  # a scale such as that from -3 to 3
        return None
    step, clearance = max(np.diff(rest).min(), 1e-9), rest[0] / (rest[-1] - rest[0])
    is_apart = len(rest) > 4 and rest[0] > 3 * step and clearance > max(0.25, 7 / n_rest)
    # The odds against repeats that have empty points above them, and against whole numbers.
    points = np.maximum(np.diff([*codes, rest[0]]) / max(step, 1), 1)
    log_odds = (times - 1) @ np.log10(points) - times.sum() * np.log10(min(step, 1))
    is_heaped = 4 * times.sum() < n_rest and log_odds > 3.5
    return is_negative if is_apart or is_heaped else None


def _is_below_counts(code: float, times: int, rest: Floats) -> bool:
    """Whether a column's one negative value is rare, and the rest could be counts or answers."""
    if (rest % 1).any() or np.diff(np.unique(rest)).min() > 1 or 4 * times >= len(rest):
        return False
    if rest.max() == -code and 4 * times >= np.count_nonzero(rest == -code):
        return False  # the two ends of a scale
    is_piled = np.count_nonzero(rest == 0) > max(len(rest) / 3, 10 * times)  # a tail would slope
    return len(rest) >= _SHOWS_A_TAIL or bool(is_piled)


def find_wild(values: Floats) -> Bools | None:
    """Which few values lie many times the range of the rest away from them.

    A long tail is ordinary, so a value must also be of another order of magnitude, as a lost
    decimal point or another unit makes it, or else very far indeed.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if (n := len(ordered)) < _FEWEST_VALUES:
        return None
    ends = np.arange(n - 2 - n // 25, n - 1)  # where the rest might end
    ranges = 3 + 2000 / n**2  # the range of a small sample is often too narrow
    for sign, run in ((1, ordered), (-1, -ordered[::-1])):
        for end in ends[run[ends + 1] - run[ends] > ranges * (run[ends] - run[0])]:
            if _is_wild(sign * run[end + 1], np.unique(sign * run[: end + 1])):
                return sign * values > run[end]
    return None


def _is_wild(value: float, rest: Floats) -> bool:
    if np.count_nonzero(rest) < 5:  # the range of a few counts or doses is no guide
        return False
    distance = max(value - rest[-1], rest[0] - value) / (rest[-1] - rest[0])
    if min(rest[0], value) < 0:
        return distance > 30
    if value < rest[0]:
        return 8 * value < rest[0]
    # Values that span a wide ratio, as incomes do, may go on by as much again.
    return distance > 200 or value / rest[-1] > max(4, rest[-1] / rest[rest > 0][0])


def require_ordinary_units(matrix: Floats, names: list[str]) -> None:
    """Refuse any of (n, k) columns whose values span too little or too much to compute with."""
    spreads = np.fmax.reduce(matrix, initial=-np.inf) - np.fmin.reduce(matrix, initial=np.inf)
    for name, spread in zip(names, spreads.tolist(), strict=True):
        if spread > 0 and not _SPREADS[0] <= spread <= _SPREADS[1]:
            raise InputError(
                f"The values of {name} span {spread:.3g}, which is too extreme to compute with. "
                f"Change its units in the table, to span from {_SPREADS[0]:g} to {_SPREADS[1]:g}."
            )


def find_respelt(times: Mapping[str, int]) -> tuple[str, str] | None:
    """Two levels that look like one, from how often each is used. They are in lower case.

    >>> find_respelt({"f": 9, "m": 8, "female": 1}), find_respelt({"male": 9, "female": 8})
    (('f', 'female'), None)
    """
    if len(times) > _MOST_LEVELS:
        return None
    # Signs between digits and at the ends carry meaning, as in 1.5T and A-.
    bare = {
        x: re.sub(r"(?<=[^\W\d])[ _.-]+(?=\w)|(?<=\d)[ _]+(?=[^\W\d])|\.$", "", x) for x in times
    }
    for one, other in permutations(times, 2):
        is_word = other.isalpha() and len(other) > 2
        if (
            bare[one] == bare[other]
            or any(one in words and other in words for words in _SYNONYMS)
            or (is_word and one == other[0])
            or (is_word and 5 * times[one] <= times[other] and _is_slip(one, other))
        ):
            return one, other
    return None


def _is_slip(typed: str, word: str) -> bool:
    """Whether a word was typed with inner letters swapped, or with one left out or doubled."""
    if (typed[0], typed[-1]) != (word[0], word[-1]) or not typed.isalpha() or word.endswith("i"):
        return False  # a last i may be a Roman numeral
    lacking, extra = Counter(word) - Counter(typed), Counter(typed) - Counter(word)
    return len(word) > 4 and (lacking + extra).total() <= 1 and set(extra) <= set(word)
