"""Every option, defined once with its default, its check and its help.

A function or a command names the stages whose options it takes. Its signature, its docstring and
its `--help` are made from this table. The module imports no NumPy, so that `--help` is quick.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from functools import cache
from inspect import Parameter, cleandoc, signature
from pathlib import Path
from textwrap import fill, indent
from typing import Any, TypeVar

from capreg import kinds
from capreg.errors import InputError
from capreg.kinds import Kind, choice, whole
from capreg.messages import listing, nearest

Function = TypeVar("Function", bound=Callable[..., Any])

MIN_PERMUTATIONS = 19  # the fewest that can give p = 0.05


class Stage(Flag):
    """The parts of an analysis. Each option belongs to one."""

    READING = auto()
    KEYS = auto()
    VALUES = auto()
    SAMPLE = auto()
    TERMS = auto()
    MODEL = auto()
    SCREENING = auto()
    RANK = auto()
    SETS = auto()
    COUNT = auto()
    METHOD = auto()
    INFERENCE = auto()
    RUNNING = auto()
    CONTRASTS = auto()
    QUESTIONS = auto()
    FOLDER = auto()
    REPORT = auto()
    ATLAS = auto()
    COMPARE = auto()

    SEARCH = COUNT | METHOD
    OUTPUT = ATLAS | COMPARE
    JOIN = KEYS | VALUES
    REPLICATE = JOIN | SAMPLE | TERMS
    STUDY = REPLICATE | MODEL | SCREENING
    FIT = STUDY | RANK | SEARCH | INFERENCE | RUNNING
    SVD = STUDY | RANK | SETS | COUNT | INFERENCE | RUNNING | ATLAS
    READ = READING | KEYS | RUNNING


@dataclass(frozen=True)
class Option:
    """What is known of one option."""

    stage: Stage
    default: Any
    kind: Kind
    help: str


def _option(stage: Stage, default: Any, kind: Kind, help: str) -> Any:
    return field(default=default, metadata={"option": Option(stage, default, kind, help)})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    """The checked options of a run. Make them with `Options.of`."""

    mask: Any = _option(Stage.READING, None, kinds.IMAGE,
        "For 4D NIfTI files: a 3D image on the same grid that marks the voxels to use.")
    time_axis: Any = _option(Stage.READING, None, choice("rows", "columns"),
        "Where time runs in each file. It is needed only if the files leave that open.")
    n_samples: Any = _option(Stage.READING, None, kinds.LENGTHS,
        "For matrices: the number of time points behind each file's matrix, or the table column "
        "that holds it. Without it, subjects weigh the same.")
    fisher_z: bool | None = _option(Stage.READING, None, kinds.SWITCH,
        "For matrices: whether they hold Fisher z values. If it is unset, matrices that look so "
        "are refused, and so are vectors whose values leave that open, unless `triangle` is set.")
    triangle: str | None = _option(Stage.READING, None, choice("lower", "upper"),
        "For matrices that are stored as vectors: the triangle that they list, row by row. It is "
        "needed only if the values leave that open.")
    select: Any = _option(Stage.READING, None, kinds.CELLS,
        "Keep only the files whose names have these BIDS entities, such as atlas-Gordon and "
        "task-rest. It chooses among the outputs in a pipeline's folder.")
    variable: str | None = _option(Stage.READING, None, kinds.NAME,
        "The array to use from .mat or .npz files that hold several.")
    subject_axis: str | None = _option(Stage.READING, None, choice("first", "last"),
        "Where subjects lie in one stack of series. The default is first in NumPy files and last "
        "in MATLAB files.")
    band: Any = _option(Stage.READING, None, kinds.BANDS,
        "Filter each run to these frequencies in Hz, such as 8-13. Given several bands, capreg fit "
        "and fit_bands analyse each one and correct for their number.")
    sampling_rate: float | None = _option(Stage.READING, None, kinds.RATE,
        "For a band: the time points in a second. EEG and MEG recordings state their own.")
    channel_type: str | None = _option(Stage.READING, None, kinds.NAME,
        "The channels to use from recordings that have several types, such as eeg, mag or grad.")

    id_column: str | None = _option(Stage.KEYS, None, kinds.NAME,
        "The column of subject ids. The default is the one that matches the files.")
    visit_column: str | None = _option(Stage.KEYS, None, kinds.NAME,
        "The column of visits, or a BIDS entity such as task, where it cannot be recognised.")
    na_values: Any = _option(Stage.VALUES, None, kinds.CELLS,
        "Further cells that mean a missing covariate or family id, such as -999 or unknown. age:-1 "
        "applies to one column, and age:keep accepts a column's doubtful values as they are.")
    where: str | None = _option(Stage.VALUES, None, kinds.CONDITION,
        "Use only the subjects who meet a condition on the table's columns, such as "
        "\"dx == 'ASD' and fd < 0.2\".")
    cluster: Any = _option(Stage.SAMPLE, None, kinds.LABELS,
        "The column that names groups of dependent scans, or none if the subjects are independent. "
        "The default uses a column of families, and one of sites if a tested term is constant "
        "within them. It stops if a term is constant within fewer than 8 of either. A subject's "
        "own scans always form a cluster.")

    formula: Any = _option(Stage.TERMS, None, kinds.FORMULA,
        "The terms to test, such as 'age * sex'. The default is every column of the table.")
    adjust: Any = _option(Stage.TERMS, None, kinds.FORMULA,
        "The terms to control for without searching for them, such as 'site + motion'.")
    adjust_model: str = _option(Stage.MODEL, "flexible", choice("flexible", "literal"),
        "With flexible, the adjusted terms get the curves and products that keep a tested term "
        "from standing in for them. With literal, they are taken as written.")
    scan_length: str | None = _option(Stage.SAMPLE, None, choice("adjust", "cut", "ignore"),
        "What to do where scan length follows a tested term. The default is to adjust for it or, "
        "if the two cannot be told apart, to cut the series to one length.")
    within: bool = _option(Stage.MODEL, False, kinds.SWITCH,
        "Use only change within a subject, by giving each subject a level of its own.")

    standardize: str | None = _option(Stage.SCREENING, None, choice("none", "correlation", "trace"),
        "How to scale each matrix: not at all, to unit variance in every region, or to unit total "
        "variance. If it is unset, the scales are kept but very unequal ones are refused.")
    missing: str | None = _option(Stage.SCREENING, None,
        choice("drop-subjects", "drop-regions", "error"),
        "What to do about constant or missing regions. The default drops the regions that over 5% "
        "of scans lack, and then whichever of a region and its scans is the smaller loss.")
    rank: int | None = _option(Stage.RANK, None, whole(1),
        "Use only this many leading dimensions of the pooled covariance. Streamed series are "
        "always reduced so, by default to at most 50.")

    sets: Any = _option(Stage.SETS, None, kinds.SETS,
        "A set of regions; give two. Each lists labels, numbers from 1, ranges such as 1-10, "
        "patterns such as `*_L`, or networks of the atlas.")
    n_components: Any = _option(Stage.COUNT, "auto", whole(1, "auto", "dfd"),
        "How many components to find. auto keeps them while the permutation test passes at 0.05, "
        "and always shows one. dfd is the published rule, by deviation from diagonality.")
    max_components: int = _option(Stage.COUNT, 5, whole(1),
        "The most components that auto and dfd keep.")
    method: str | None = _option(Stage.METHOD, None, choice("robust", "cap", "common"),
        "The search. robust is capreg's own, cap maximises the published likelihood, and common "
        "chooses among the common principal components. The default is robust, unless "
        "constraint, orthogonality or shrinkage asks for the likelihood.")
    constraint: str = _option(Stage.METHOD, "pooled", choice("pooled", "mean", "identity"),
        "For the likelihood: the matrix under which a direction has unit variance.")
    orthogonality: str = _option(Stage.METHOD, "uncorrelated", choice("uncorrelated", "orthogonal"),
        "Whether later components have signals that are uncorrelated with the earlier ones, or "
        "weights that are orthogonal to theirs, as published.")
    shrinkage: Any = _option(Stage.METHOD, 0.0, kinds.SHRINKAGE,
        "For the likelihood: search on matrices that are moved this fraction of the way to a "
        "multiple of the identity. cv chooses the fraction on held-out subjects.")

    n_permutations: int = _option(Stage.INFERENCE, 999, whole(MIN_PERMUTATIONS, 0),
        "How many times a test flips the signs of the covariates. With 0, no test is run.")
    seed: int = _option(Stage.INFERENCE, 0, kinds.SEED,
        "The seed of the random sign flips, folds and bootstrap draws.")
    n_jobs: int | None = _option(Stage.RUNNING, None, kinds.CORES,
        "The number of cores to use. The default is all of them, and no result depends on it.")
    progress: bool | None = _option(Stage.RUNNING, None, kinds.SWITCH,
        "Whether to show progress bars. The default is to show them in a terminal or notebook.")

    contrasts: Any = _option(Stage.CONTRASTS, None, kinds.CONTRASTS,
        "Estimate the change between two values of a tested column, such as ages 10 and 20.")
    regress: Any = _option(Stage.QUESTIONS, None, kinds.FORMULA,
        "Estimate the effects of these other terms on the components that were found.")
    regress_adjust: Any = _option(Stage.QUESTIONS, None, kinds.FORMULA,
        "All the terms that regress controls for. The default is those of adjust.")
    regress_where: str | None = _option(Stage.QUESTIONS, None, kinds.CONDITION,
        "A condition that chooses the subjects for regress.")
    leave_out: str | None = _option(Stage.QUESTIONS, None, kinds.NAME,
        "Leave out each level of this column, such as the site, and estimate the effects in it.")
    sensitivity: Any = _option(Stage.QUESTIONS, None, kinds.VARIATIONS,
        "Fit again with another value of an option, such as standardize or where, and compare.")
    outcome: str | None = _option(Stage.QUESTIONS, None, kinds.NAME,
        "Ask whether the exposure acts on this column through the components.")
    exposure: str | None = _option(Stage.QUESTIONS, None, kinds.NAME,
        "The tested term that may act on the outcome. The default is the first.")
    reliability: bool = _option(Stage.QUESTIONS, False, kinds.SWITCH,
        "Estimate how well each component's score repeats between a subject's visits.")
    power: Any = _option(Stage.QUESTIONS, None, kinds.SIZES,
        "Estimate the power of studies with these numbers of subjects.")

    out: Path | None = _option(Stage.FOLDER, None, kinds.FOLDER,
        "A new or empty folder for the results.")
    overwrite: bool = _option(Stage.FOLDER, False, kinds.FLAG,
        "Replace an earlier result. Other files are kept.")
    scheduler: str | None = _option(Stage.FOLDER, None, kinds.ADDRESS,
        "Run on the workers of a Dask scheduler.")
    atlas: Any = _option(Stage.ATLAS, None, kinds.ATLAS,
        "For maps: a table of the regions' places, names or networks, a label image, a surface or "
        "an EEG montage. An atlas may consist of several of these.")
    report: bool = _option(Stage.REPORT, True, kinds.SWITCH,
        "Write report.html.")
    compare: bool = _option(Stage.COMPARE, False, kinds.SWITCH,
        "Add what PCA, common PCA, edgewise regression and the network-based statistic find.")
    # fmt: on

    @classmethod
    def of(cls, stages: Stage, given: Mapping[str, Any]) -> "Options":
        """Check the options given to something that takes these stages. None means the default."""
        return DEFAULTS.changed(stages, given)

    def changed(self, stages: Stage, given: Mapping[str, Any]) -> "Options":
        """These options with some replaced, and checked again."""
        options = replace(self, **self.checked(stages, given))
        if Stage.COUNT in stages:
            options._refuse_conflicts()
        if options.regress is None and (options.regress_adjust or options.regress_where):
            raise InputError("regress_adjust and regress_where need regress (--regress).")
        if options.outcome is None and options.exposure:
            raise InputError("exposure needs outcome (--outcome).")
        return options

    @staticmethod
    def checked(stages: Stage, given: Mapping[str, Any]) -> dict[str, Any]:
        """Each value after its own check, which takes no account of the others."""
        require_known(stages, given)
        return {
            name: OPTIONS[name].default if x is None else OPTIONS[name].kind.check(name, x)
            for name, x in given.items()
        }

    def only(self, stages: Stage) -> dict[str, Any]:
        """The values of these stages' options, by name."""
        return {name: getattr(self, name) for name in options_of(stages)}

    @property
    def search(self) -> str:
        """The `method`, or the one that the other options imply."""
        return self.method or ("cap" if self._of_likelihood else "robust")

    @property
    def is_published(self) -> bool:
        """Whether the options ask for the answer of the authors' programs, which add no guard."""
        return self.constraint != "pooled" or self.orthogonality == "orthogonal"

    @property
    def _of_likelihood(self) -> list[str]:
        """The options that are set to what only the likelihood has."""
        names = ("constraint", "orthogonality", "shrinkage")
        return [name for name in names if getattr(self, name) != OPTIONS[name].default]

    def _refuse_conflicts(self) -> None:
        if self.method == "robust" and self._of_likelihood:
            raise InputError(
                f'{self._of_likelihood[0]} belongs to the likelihood, not to method="robust". '
                'Leave it out, or set method="cap" (--method cap).'
            )
        if self.n_components == "auto" and not self.n_permutations:
            raise InputError(
                "Choosing the number of components needs the permutation test. Set n_components "
                "(--n-components), or allow some permutations."
            )
        if self.constraint != "pooled" and (self.adjust or self.within):
            raise InputError(
                f"adjust and within need the pooled constraint, not {self.constraint!r}. Leave "
                "constraint at its default, or move the adjusted terms into the formula."
            )
        if self.method == "common" and self.shrinkage:
            raise InputError(
                'shrinkage does not apply to method="common": it moves no eigenvector, and '
                "singular matrices are shrunk without it. Leave it out, or use rank."
            )


OPTIONS: dict[str, Option] = {x.name: x.metadata["option"] for x in fields(Options)}
DEFAULTS = Options()


@cache
def options_of(stages: Stage) -> dict[str, Option]:
    """The options of these stages, by name."""
    return {name: option for name, option in OPTIONS.items() if option.stage in stages}


def require_known(stages: Stage, names: Iterable[str]) -> None:
    """Refuse a name that is not an option of these stages."""
    known = options_of(stages)
    for name in names:
        if name not in known:
            close = nearest(name, known)
            advice = f"Did you mean {close}?" if close else f"There are {listing(known, 40)}."
            raise InputError(f"There is no option {name} here. {advice}")


def takes(stages: Stage) -> Callable[[Function], Function]:
    """Spell out a public function's `**options` in its signature and its docstring."""

    def spell_out(function: Function) -> Function:
        *own, _ = signature(function).parameters.values()
        added = [name for name in options_of(stages) if name not in {x.name for x in own}]
        keywords = [Parameter(x, Parameter.KEYWORD_ONLY, default=OPTIONS[x].default) for x in added]
        vars(function)["__signature__"] = signature(function).replace(parameters=own + keywords)
        function.__doc__ = cleandoc(function.__doc__ or "").replace("**options", entries(added))
        return function

    return spell_out


def entries(names: list[str]) -> str:
    """The options as the Parameters of a docstring list them."""
    lines = []
    for name in names:
        option = OPTIONS[name]
        default = "optional" if option.default is None else f"default {option.default!r}"
        lines.append(f"{name} : {option.kind.expected}, {default}")
        lines.append(indent(fill(option.help, 92, break_on_hyphens=False), "    "))
    return "\n".join(lines)
