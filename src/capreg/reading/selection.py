"""Find the files that a user means, among all that a pipeline writes."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from capreg.errors import InputError
from capreg.files.recordings import SUFFIX, is_companion, is_recording
from capreg.messages import count, listing
from capreg.reading.bids import LABEL, RUN, entities

_NOT_SERIES = re.compile(
    r"desc-confounds_|(?<![A-Za-z0-9])confounds(_timeseries|_regressors)?\."
    r"|_(motion|outliers|design|coverage|events)\.tsv$|\.(json|html)$|^\."
)
# The forms in which pipelines write the regions of one scan, the most useful first.
_FORMS = tuple(
    re.compile(rf"sub-.*{ending}")
    for ending in (
        r"_timeseries\.(tsv|csv|txt|1D)(\.gz)?",
        r"\.ptseries\.nii",
        r"_(relmat|correlations|matrix)\.(tsv|csv)",
        r"\.pconn\.nii",
        rf"[_-]epo{SUFFIX}",
        rf"[_-](i?eeg|meg|raw){SUFFIX}",
    )
)
_NOT_OUTPUT = ("sourcedata", "work", "working", "log", "logs")
# Scans that differ in one of these entities measure different things.
_KINDS = ("atlas", "task", "space", "desc", "reg", "feature", "stat", "hemi", "proc")
_NOTED = ("acq", "ce", "rec", "echo", "res", "den")  # these may differ, as between sites
_ABSENT = "none"


def choose(
    paths: list[Path], select: Any, visit_entity: str | None
) -> tuple[list[Path], list[str]]:
    """The files that hold one kind of scan, with notes on the rest. Refuse a mixture of kinds."""
    if any(map(is_recording, paths)):
        paths = [path for path in paths if not is_companion(path)] or paths
    kept = [path for path in paths if not _NOT_SERIES.search(path.name)]
    if not kept:
        names = listing((path.name for path in paths), 3)
        raise InputError(f"These hold confounds or metadata, not series: {names}.")
    notes = _on_rest(paths, kept, "of confounds or metadata")
    wanted = _parse(select)
    paths = _select(kept, wanted)
    kept = _best_form(paths)
    notes += _on_rest(paths, kept, "with the same scans in another form")
    paths = _without_joins(kept)
    notes += _on_rest(kept, paths, "of joined runs, and used the runs themselves")
    return paths, notes + _compare_kinds(paths, wanted, visit_entity)


def is_folder(path: Path) -> bool:
    """Whether a path is a folder of files, and not one that is itself a recording."""
    return path.is_dir() and not is_recording(path)


def search(folder: Path) -> list[Path]:
    """A folder's own files, unless the folders inside it hold more scans than it does."""
    own = [path for path in folder.iterdir() if not is_folder(path)]
    inner = []
    for parent, folders, names in os.walk(folder):
        names += [x for x in folders if is_recording(Path(parent, x))]
        folders[:] = [x for x in folders if x[0] != "." and x not in (*_NOT_OUTPUT, *names)]
        inner += [Path(parent, name) for name in names if Path(parent) != folder]
    n_own = sum(not _NOT_SERIES.search(path.name) for path in own)
    outputs = [path for path in inner if _form(path) is not None]
    of_subjects = [x for x in inner if x.relative_to(folder).parts[0].startswith("sub-")]
    if all(map(is_recording, outputs)) and (recordings := {*outputs} & {*of_subjects}):
        return [x for x in recordings if "sub-emptyroom" not in x.name]  # nor any derivative
    found = outputs or of_subjects or ([] if n_own else inner)
    return found if len(found) > n_own else own


def _form(path: Path) -> int | None:
    return next((i for i, form in enumerate(_FORMS) if form.fullmatch(path.name)), None)


def _on_rest(before: list[Path], after: list[Path], what: str) -> list[str]:
    kept = set(after)
    rest = [path.name for path in before if path not in kept]
    return [f"Left out {count(len(rest), 'file')} {what}: {listing(rest, 2)}."] if rest else []


def _parse(select: Any) -> dict[str, set[str]]:
    """The labels that are wanted for each entity."""
    wanted = defaultdict(set)
    items = [] if select is None else select if isinstance(select, list | tuple | set) else [select]
    for word in re.findall(r"[^\s,_]+", " ".join(map(str, items))):
        if not re.fullmatch(rf"[a-z]+-{LABEL}", word):
            raise InputError(f"select takes BIDS entities such as atlas-Gordon, not {word!r}.")
        for key, label in entities(word).items():
            wanted[key].add(label.casefold())
    return wanted


def _select(paths: list[Path], wanted: dict[str, set[str]]) -> list[Path]:
    for key, labels in wanted.items():
        found = [entities(path.as_posix()).get(key, _ABSENT).casefold() for path in paths]
        if absent := labels - set(found):
            raise InputError(
                f"No file has {key}-{min(absent)} and whatever else select (--select) asks for. "
                f"The files have {_inventory(_labels(paths), [*_KINDS, key]) or 'no entities'}."
            )
        paths = [path for path, label in zip(paths, found, strict=True) if label in labels]
    return paths


def _best_form(paths: list[Path]) -> list[Path]:
    """Only the series, if every scan is there as series and perhaps as a matrix too."""
    forms = [_form(path) for path in paths]
    if None in forms or len(set(forms)) == 1:
        return paths
    first = min(form for form in forms if form is not None)
    best = [path for path, form in zip(paths, forms, strict=True) if form == first]

    def scans(files: list[Path]) -> set[tuple[str | None, ...]]:
        return {tuple(map(entities(x.name).get, ("sub", "ses", "task", "atlas"))) for x in files}

    return best if scans(best) == scans(paths) else paths


def _without_joins(paths: list[Path]) -> list[Path]:
    """Leave out a file that is named as several runs are, but for their run numbers."""
    bare = [x.with_name(re.sub(rf"_{RUN}(?=[_.])", "", x.name)) for x in paths]
    n_runs = Counter(name for name, path in zip(bare, paths, strict=True) if name != path)
    return [path for path in paths if n_runs[path] < 2]


def _labels(paths: list[Path]) -> dict[str, Counter[str]]:
    """For each entity in the names, the number of files with each label."""
    found = [entities(path.name) for path in paths]
    keys = dict.fromkeys(key for one in found for key in one)
    return {key: Counter(one.get(key, _ABSENT) for one in found) for key in keys}


def _inventory(labels: dict[str, Counter[str]], keys: Iterable[str]) -> str:
    return "; ".join(
        listing((f"{key}-{x} ({count(n, 'file')})" for x, n in labels[key].items()), 20)
        for key in dict.fromkeys(keys)
        if key in labels
    )


def _compare_kinds(
    paths: list[Path], wanted: dict[str, set[str]], visit_entity: str | None
) -> list[str]:
    if not all("sub" in entities(path.as_posix()) for path in paths):
        return []
    labels = _labels(paths)
    mixed = [
        key
        for key, counts in labels.items()
        if len({label.casefold() for label in counts}) > 1
        and key in _KINDS + _NOTED
        and key != visit_entity
    ]
    if unsettled := [key for key in mixed if key in _KINDS and key not in wanted]:
        first = entities(paths[0].name)
        example = ",".join(f"{key}-{first.get(key, _ABSENT)}" for key in unsettled)
        tasks = " To compare tasks, set visit_column (--visit-column) to task."
        raise InputError(
            f"The files differ in {listing(unsettled)}, so they are neither scans of one kind nor "
            f"runs of one scan. They have {_inventory(labels, _KINDS)}. Choose with select, as in "
            f"--select {example}; list several labels of an entity if they mean the same."
            + (tasks if "task" in unsettled else "")
        )
    shared = [f"{x}-{next(iter(labels[x]))}" for x in _KINDS if len(labels.get(x, ())) == 1]
    notes = [f"The files are all {listing(shared)}."] if shared else []
    return notes + ([f"The files differ: {_inventory(labels, mixed)}."] if mixed else [])
