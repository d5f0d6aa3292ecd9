"""Work out from their paths whose scans the files are, and which are runs of one scan."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capreg.errors import InputError
from capreg.messages import listing
from capreg.reading import bids
from capreg.reading.bids import EDGE, LABEL
from capreg.reading.selection import is_folder, search

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_EXTENSION = re.compile(r"(\.(ptseries|pconn|dtseries))?\.\w*[A-Za-z]\w*(\.gz)?$")
_RUN = re.compile(
    rf"{EDGE}(?:(?:run|rest|scan)[-_]?(\d+)(?:_(?:LR|RL|AP|PA))?|(?:dir|split)-{LABEL})(?![A-Za-z0-9])",
    re.IGNORECASE,
)
_VISIT = re.compile(  # the last form is UK Biobank's instance, after the number of a field
    rf"{EDGE}(?:ses-{LABEL}|(?:ses|session|visit)[-_]?\d+|(?<=_2575[01]_)\d)", re.IGNORECASE
)
# Programs that number their files by the subjects' positions, and the number that they start at.
_POSITIONS = (
    ("FSL", re.compile(r"dr_stage1_subject(\d{5})\."), 0),
    ("CONN", re.compile(r"ROI_Subject(\d{3,})(?:_Condition\d{3}|_Session\d{3}|\.csv)"), 1),
    ("GIFT", re.compile(r"_ica_(?:c|br)(\d+)(?:-\d+)?\.mat"), 1),
)


@dataclass(frozen=True)
class Identity:
    """Whose scan a file is. `alias` is the longer name that `subject` was cut from."""

    subject: str | None
    visit: str | None = None
    alias: str | None = None


def expand(patterns: Paths) -> list[Path]:
    """The files that paths, folders and patterns name, each once and in natural order."""
    found: dict[str, Path] = {}
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise InputError("Expected paths. For arrays, use Cohort.from_series.")
        path = Path(pattern).expanduser()
        if is_folder(path):
            matches = search(path)
        elif os.path.lexists(path):
            matches = [path]
        else:
            matches = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [match for match in matches if not is_folder(match)]
        if not files:
            raise InputError(f"No file matches {str(pattern)!r} (working folder: {Path.cwd()}).")
        found.update({os.path.abspath(file): file for file in files})  # noqa: PTH100
    if not found:
        raise InputError("No files were given.")
    return [found[key] for key in sorted(found, key=_natural)]


def without(patterns: Paths, table: Any) -> list[Path]:
    """The files that patterns name, other than the covariate table, unless it is the only one."""
    files = expand(patterns)
    if not isinstance(table, str | os.PathLike):
        return files
    skipped = Path(table).expanduser().resolve()
    return [x for x in files if x.name != skipped.name or x.resolve() != skipped] or files


def _natural(text: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def identify(paths: Sequence[Path], visit_entity: str | None = None) -> list[Identity]:
    """Each file's subject and visit. Files with equal identities are runs of one scan."""
    if _are_positions(paths):
        return [Identity(None)] * len(paths)
    full = [Path(os.path.abspath(path)).as_posix() for path in paths]  # noqa: PTH100
    entities = [bids.entities(name) for name in full]
    root = len(full[0][: _shared(full)].rpartition("/")[0]) + 1
    names = [name[root:] for name in full]
    is_bids = all("sub" in found for found in entities) and not _is_cut_short(names, entities)
    if is_bids and not any("sub" in bids.entities(name) for name in names):
        # One subject's own folder holds runs and visits. Other differences mean other subjects.
        bare = {_tidy(_VISIT.sub("", _RUN.sub("", _EXTENSION.sub("", name)))) for name in names}
        is_bids = len(bare) == 1 or all("task" in bids.entities(name) for name in names)
    if is_bids:
        key = visit_entity if any(visit_entity in found for found in entities) else "ses"
        identities = [
            Identity(f"sub-{found['sub']}", f"{key}-{found[key]}" if key in found else None)
            for found in entities
        ]
    else:
        identities = _identify_by_difference(names)
    if len({identity.visit for identity in identities}) == 1 and not is_bids:
        identities = [Identity(one.subject, None, one.alias) for one in identities]
    _refuse_mixed_scans(paths, names, identities)
    return identities


def _are_positions(paths: Sequence[Path]) -> bool:
    """Whether a program numbered these files by position. If so, none may be absent or extra."""
    for program, pattern, first in _POSITIONS:
        matches = [pattern.search(path.name) for path in paths]
        numbers = [int(match[1]) for match in matches if match]
        if not all(matches) or (len(set(numbers)) == 1 < len({path.parent for path in paths})):
            continue  # an analysis for each subject, whose folder is the id
        if numbers != list(range(first, first + len(paths))):
            raise InputError(
                f"{program} numbers its files by position, so they are paired with the table's "
                f"rows in order. Give one file for each subject of one analysis, from number "
                f"{first} on, and of only one condition or session."
            )
        return True
    return False


def _is_cut_short(names: list[str], entities: list[dict[str, str]]) -> bool:
    """Whether ids go on past what BIDS allows, as in sub-NYU_01 and sub-NYU_02."""
    longer = {match[0] for name in names if (match := re.search(r"sub-[^\W_]+[-_]\d+", name))}
    return len(longer) == len(names) > len({found["sub"] for found in entities}) and (
        min(len(re.split("[-_]", name)[-1]) for name in longer) > 1
    )


def _identify_by_difference(names: list[str]) -> list[Identity]:
    """Take as the id whatever differs between names, once runs and visits are set aside."""
    stems = [_EXTENSION.sub("", name) for name in names]
    visits = [match[0] if (match := _VISIT.search(stem)) else None for stem in stems]
    bare = [_tidy(_VISIT.sub("", _RUN.sub("", stem))) for stem in stems]
    digits = max((len(number) for stem in stems for number in _RUN.findall(stem)), default=0)
    if len(set(bare)) == 1 or digits > 2:  # as in scan01 or rest_50003: the number is the id
        bare, visits = stems, [None] * len(stems)
    words = [re.split(r"(?<=[_/. ])|(?=[_/. ])", stem) for stem in bare]
    shortest = min(map(len, words))
    start = end = 0
    if len(set(bare)) > 1:
        start = min(_shared(words), shortest - 1)
        end = min(_shared([w[::-1] for w in words]), shortest - 1 - start)
    ids = ["".join(parts[start : len(parts) - end]) for parts in words]
    if len({name.partition("/")[0] for name in ids}) == len(set(ids)):
        ids = [name.partition("/")[0] for name in ids]  # the folder alone tells them apart
    return [Identity(*parts) for parts in zip(ids, visits, bare, strict=True)]


def _shared(sequences: Sequence[Sequence[str]]) -> int:
    """The length of the start that all the sequences have in common."""
    columns = enumerate(zip(*sequences, strict=False))
    return next((i for i, items in columns if len(set(items)) > 1), min(map(len, sequences)))


def _tidy(name: str) -> str:
    return re.sub(r"[-_/]{2,}", lambda gap: "/" if "/" in gap[0] else "_", name).strip("-_/")


def _refuse_mixed_scans(
    paths: Sequence[Path], names: list[str], identities: list[Identity]
) -> None:
    kinds: dict[Identity, dict[tuple[str, int], Path]] = defaultdict(dict)
    for path, name, identity in zip(paths, names, identities, strict=True):
        # A file without the run number that another has may be a copy of it.
        rest, n_marks = _RUN.subn("", name)
        kinds[identity].setdefault((_tidy(rest).replace("_.", "."), n_marks), path)
    mixed = [list(files.values()) for files in kinds.values() if len(files) > 1]
    if mixed:
        raise InputError(
            f"{listing(mixed[0], 4, ' and ')} belong to one subject but are not runs of one scan, "
            f"so they cannot be pooled ({len(mixed):,} such cases). Narrow the pattern to one kind "
            "of file. To compare BIDS tasks, set visit_column to task (--visit-column task)."
        )
