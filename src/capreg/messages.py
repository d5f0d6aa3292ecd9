"""Shared wording for what is wrong with an input."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeAlias

from capreg.errors import InputError

Names: TypeAlias = Any
"""What messages call each subject or region: a sequence, array or index of labels."""

Problems: TypeAlias = list[str] | None
"""Where problems are collected so that work can go on. With None, the first one is raised."""


def complain(problems: Problems, message: str) -> None:
    """Raise `message`, or record it if problems are being collected."""
    if problems is None:
        raise InputError(message)
    problems.append(message)


def listing(items: Iterable[object], limit: int = 8, separator: str = ", ") -> str:
    """Join the first `limit` items and count the rest.

    >>> listing("abcde", limit=2)
    'a, b and 3 more'
    """
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return separator.join(names[:limit]) + rest


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "region"), count(1200, "subject")
    ('1 region', '1,200 subjects')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is most likely a misspelling or a part of, if any."""
    spelt = {candidate.casefold(): candidate for candidate in candidates}
    folded = name.casefold()
    close = get_close_matches(folded, spelt, n=1) or [key for key in spelt if folded in key]
    return spelt[close[0]] if close else None
