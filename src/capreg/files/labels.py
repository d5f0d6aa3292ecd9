"""What the labels in a header mean."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

_ROLES = {
    "subject": r"(participant|subject|subj|sub|person|srcsubject)(id|key)?|(patient|e)?id",
    "visit": r"(session|ses|visit|wave)(id)?|eventname",
    "run": r"(run|trial|epoch|block|segment)(id|index|no|num|number)?|sessionnumber",
    "time": r"time(s|ms|sec|point|index|stamp)?|tr?|vol(ume)?|frame|sample|subbrick|seconds|onset",
    "condition": r"condition|trialtype|event(id)?",
    "region": r"(channel|chan|ch|electrode|sensor|region|roi|parcel|node)(name|label|id)?|variable",
    "value": r"value|voltage|amplitude|signal|bold",
}
_NUMBERED = re.compile(r"[VX]?(\d{1,9})")


def label_key(label: object) -> str:
    """The form in which labels are compared: without case, padding or AFNI's `#`.

    >>> label_key(" #Left  Insula")
    'left insula'
    """
    return " ".join(str(label).strip().lstrip("#").casefold().split())


@lru_cache(maxsize=4096)
def role(name: object) -> str | None:
    """Say what a column is named like, such as a "subject", "visit", "run" or "time" column.

    >>> role("Participant ID"), role("ses"), role("Insula")
    ('subject', 'visit', None)
    """
    letters = re.sub(r"[\W_]", "", str(name).casefold())
    return next((kind for kind, names in _ROLES.items() if re.fullmatch(names, letters)), None)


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
