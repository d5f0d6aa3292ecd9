"""Compare ids as people vary them: sub-01, 01 and 1 are one subject."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_SUBJECT_PREFIXES = ("sub", "subj", "subject", "participant")
_VISIT_PREFIXES = ("ses", "session", "visit", "task", "acq")
_MOST_TOKENS = 12


def tokens(text: str) -> list[str]:
    """The words and numbers in an id, without case or leading zeros."""
    if text.isdigit():
        return [text.lstrip("0") or "0"]
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", text)  # a spreadsheet's 50003.0
    return [x.lstrip("0") or "0" if x.isdigit() else x for x in _TOKEN.findall(text.casefold())]


def _join(parts: Sequence[str], prefixes: tuple[str, ...]) -> str:
    """Run tokens together, keeping numbers apart so that 1_11 is not 11_1."""
    if len(parts) > 1 and parts[0] in prefixes:
        parts = parts[1:]
    return "".join(f"{part}." if part.isdigit() else part for part in parts)


@lru_cache(1024)
def id_key(text: str) -> str:
    """The form in which ids are compared.

    >>> id_key("sub-01") == id_key("1"), id_key("NDAR_INV0A") == id_key("sub-NDARINV0A")
    (True, True)
    """
    return _join(tokens(text), _SUBJECT_PREFIXES)


@lru_cache(1024)
def visit_key(text: str) -> str:
    """The form in which visits are compared, so that ses-02 is 2."""
    return _join(tokens(text), _VISIT_PREFIXES)


def readings(ids: Sequence[str], aliases: Sequence[str] | None) -> Iterator[list[str]]:
    """The ways to read every file's id: whole, then each stretch of its name.

    A stretch has the same place in every name, counted from one end or the other, so that a site
    or run number in one name is never taken for another subject's id.
    """
    yield (whole := [id_key(name) for name in ids])
    seen = {tuple(whole)}
    for names in (ids, aliases) if aliases else (ids,):
        parts = [tokens(name) for name in names]
        size = min(*map(len, parts), _MOST_TOKENS)
        spans: list[tuple[int, int | None]] = [
            (i, -j or None) for i in range(size) for j in range(size - i)
        ]
        spans += [(i, j) for i in range(size) for j in range(i + 1, size + 1)]
        spans += [(-i, -j or None) for i in range(1, size + 1) for j in range(i)]
        distinct = {tuple(range(m)[i:j] for m in set(map(len, parts))): (i, j) for i, j in spans}
        for start, stop in distinct.values():
            keys = [_join(part[start:stop], _SUBJECT_PREFIXES) for part in parts]
            if tuple(keys) not in seen:
                seen.add(tuple(keys))
                yield keys
