"""What the labels in a header mean."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

_SUBJECT = re.compile(r"(participant|subject|subj|sub|person|srcsubject)(id|key)?|(patient|e)?id")
_VISIT = re.compile(r"(session|ses|visit|wave)(id)?|eventname")
_RUN = re.compile(r"run(id)?")
_TIME = re.compile(r"time(s|point|index)?|t|tr|volume|vol|frame|sample|subbrick|seconds")
_NUMBERED = re.compile(r"[VX]?(\d{1,9})")


def label_key(label: object) -> str:
    """The form in which labels are compared: without case, padding or AFNI's `#`.

    >>> label_key(" #Left  Insula")
    'left insula'
    """
    return " ".join(str(label).strip().lstrip("#").casefold().split())


@lru_cache(maxsize=4096)
def role(name: object) -> str | None:
    """Say whether a column is named like a "subject", "visit", "run" or "time" column.

    >>> role("Participant ID"), role("ses"), role("Insula")
    ('subject', 'visit', None)
    """
    letters = re.sub(r"[\W_]", "", str(name).casefold())
    kinds = {"subject": _SUBJECT, "visit": _VISIT, "run": _RUN, "time": _TIME}
    return next((kind for kind, pattern in kinds.items() if pattern.fullmatch(letters)), None)


def is_counter(labels: Sequence[object]) -> bool:
    """Whether labels only count positions, as pandas and R write them for unnamed columns.

    >>> is_counter(["0", "1", "2"]), is_counter(["V1", "V2"]), is_counter(["10", "11"])
    (True, True, False)
    """
    start = 0 if len(labels) and str(labels[0]) in ("0", "X0") else 1
    matches = (_NUMBERED.fullmatch(str(label)) for label in labels)
    return all(match and int(match[1]) == i for i, match in enumerate(matches, start))


def distinct(labels: Iterable[object]) -> tuple[str, ...]:
    """Number repeated labels, since atlases often give both hemispheres one name.

    >>> distinct(["Insula", "Insula", "Pons"])
    ('Insula', 'Insula (2)', 'Pons')
    """
    names = tuple(str(label).strip() for label in labels)
    seen: Counter[str] = Counter()
    result = []
    for name, key in zip(names, map(label_key, names), strict=True):
        seen[key] += 1
        result.append(name if seen[key] == 1 else f"{name} ({seen[key]})")
    return tuple(result)
