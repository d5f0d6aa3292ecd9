"""The entities in a BIDS name, such as task-rest."""

import re

EDGE = r"(?<![A-Za-z0-9])"
LABEL = r"[A-Za-z0-9]+(?:\+[A-Za-z0-9]+)*"
RUN = rf"(?:run|dir|split)-{LABEL}"

_ENTITY = re.compile(rf"{EDGE}([a-z]+)-({LABEL})")


def entities(name: str) -> dict[str, str]:
    """The label of each entity. The last one counts, and XCP-D's `seg` is an atlas.

    >>> entities("sub-study/sub-01_ses-pre+drug_seg-Gordon_timeseries.tsv")
    {'sub': '01', 'ses': 'pre+drug', 'atlas': 'Gordon'}
    """
    found = dict(_ENTITY.findall(name))
    if "seg" in found and "atlas" not in found:
        found["atlas"] = found.pop("seg")
    return found
