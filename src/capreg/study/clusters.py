"""Find the groups of subjects that the table names, and the nuisances that were not adjusted for.

Subjects of one family are alike. So are those of one site, which matters once a tested term is a
property of the site: the evidence is then as many sites, not as many subjects.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from capreg.arrays import Floats, Ints
from capreg.design.cleaner import Cleaner
from capreg.design.dependence import Dependence
from capreg.design.formula import columns_of
from capreg.design.rank import centred
from capreg.design.table import level_key
from capreg.errors import InputError
from capreg.messages import Problems, complain, count
from capreg.study.rows import Rows

MIN_UNITS = 8  # as for the test, which flips the signs of whole units

_FILLER = "(id|uid|no|nr|num|number|code|name|label|index|key|serial)*"
_FAMILY = re.compile(
    "(rel)?(family|fam|twin(pair|ship)?|pair|sibship|sibling|household|litter|pedigree)"
    f"{_FILLER}|(f|mother|father)id"
)
_SITE = re.compile(
    "(scan(ning)?|imaging|mri|study|assessment|acquisition|recruitment)?"
    f"(site|scanner|device|cent(er|re)|batch|dataset|school|hospital|clinic|institution){_FILLER}l?"
)
_MOTION = re.compile(
    r".*(framewise|motion|meanfd|fdmean|fdavg|avgfd|meanrms|rmsd).*|fd(power|jenk.*)?"
)
_CONSTANT = 0.05  # the share of a term's variance that lies within sites
_STRONG = 0.1  # the share of it that a nuisance explains
_CLEAR = 0.01


def is_family(name: str) -> bool:
    """Whether a column is named like the id of a family.

    >>> [is_family(x) for x in ("Family_ID", "twin pair", "family_income")]
    [True, True, False]
    """
    return bool(_FAMILY.fullmatch(_letters(name)))


def is_site(name: str) -> bool:
    """Whether a column is named like the site or the scanner."""
    return bool(_SITE.fullmatch(_letters(name)))


def find_clusters(rows: Rows, problems: Problems) -> tuple[Ints | None, list[str]]:
    """Codes that keep each person, family and, where a term needs it, site together; and why."""
    groupings, reasons = [rows.people], []
    for name, codes in _groupings(rows):
        n_groups = codes.max() + 1
        if n_groups > groupings[0].max():
            continue
        if is_family(name) and n_groups >= MIN_UNITS:  # a few values may say who is a twin
            reason = f"Subjects who share {name} are related"
        elif name not in columns_of(rows.adjusted) and (term := _constant_term(rows, codes)):
            reason = f"{term} hardly varies within a level of {name}"
        else:
            continue
        if n_groups < MIN_UNITS:
            complain(
                problems,
                f"{reason}, so its effect cannot be told from the differences between only "
                f"{count(n_groups, 'level')}. If {name} has no effect of its own, set cluster "
                '(--cluster) to "none" to treat the subjects as independent.',
            )
            continue
        groupings.append(codes)
        reasons.append(f'{reason}, so each {name} is a cluster. cluster="none" turns that off.')
    return (_merged(groupings) if reasons else rows.grouping(within=False)[0]), reasons


def unadjusted(rows: Rows, dependence: Dependence, clusters: Ints | None) -> list[str]:
    """Sentences on a site or motion column that is in neither formula but follows a tested term."""
    used = columns_of(rows.tested + rows.adjusted)
    suspects: dict[str, Floats] = {}
    if not any(map(is_site, used)):
        for name, codes in _groupings(rows):
            is_cluster = clusters is not None and clusters.max() <= codes.max()
            if is_site(name) and not is_cluster and codes.max() < dependence.room:
                suspects[name] = np.eye(codes.max() + 1)[codes]
    if rows.table is not None and not any(_MOTION.fullmatch(_letters(x)) for x in used):
        cleaner = Cleaner(rows.table, rows.names, rows.na_values, [])
        for name in (x for x in rows.table.columns if _MOTION.fullmatch(_letters(x))):
            with suppress(InputError):  # a column that is not in use must not stop the fit
                ranks = pd.Series(cleaner.column(name, as_number=True)).rank(pct=True)
                suspects[name] = ranks.fillna(0.5).to_numpy()[:, None]
    sentences = []
    for name, columns in suspects.items():
        explained = 1 - dependence.left(columns)[0].min()
        if explained > _STRONG and dependence.p_value(columns) < _CLEAR:
            sentences.append(
                f"{name} is not adjusted for, and explains {explained:.0%} of the variation in a "
                "tested term. An effect may be due to it. Consider adding it to adjust (--adjust)."
            )
    return sentences[:3]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _groupings(rows: Rows) -> Iterator[tuple[str, Ints]]:
    """The family and site columns that are not tested. A person without a label stands alone."""
    if rows.table is None:
        return
    tested = columns_of(rows.tested)
    for name in rows.table.columns.drop_duplicates(keep=False):
        if name not in tested and (is_family(name) or is_site(name)):
            labels = Cleaner(rows.table, rows.names, rows.na_values).labels(name)
            keys = [level_key(x) or person for x, person in zip(labels, rows.people, strict=True)]
            if (codes := pd.factorize(np.array(keys, object))[0]).any():
                yield name, codes


def _constant_term(rows: Rows, codes: Ints) -> str | None:
    """The first tested variable that differs between groups, and hardly at all within them."""
    n, n_groups = len(codes), codes.max() + 1
    for name in columns_of(rows.tested):
        column = rows.data[name]
        if not isinstance(column, pd.Categorical):
            values = column[:, None]
        elif len(column.categories) <= 2 * n_groups:
            values = np.eye(len(column.categories))[column.codes]
        else:
            continue
        if is_site(name) and len(np.unique(values, axis=0)) == n_groups:
            continue  # the sites themselves are tested, under another name
        whole = centred(values, None)
        means = [np.bincount(codes, x) / np.bincount(codes) for x in whole.T]
        within = np.square(whole - np.transpose(means)[codes]).sum() / (n - n_groups)
        if within < _CONSTANT * np.square(whole).sum() / (n - 1):
            return name
    return None


def _merged(groupings: list[Ints]) -> Ints:
    """The smallest clusters that split none of the groups."""
    n = len(groupings[0])
    firsts = [np.unique(x, return_index=True)[1][x] for x in groupings]
    links = np.tile(np.arange(n), len(firsts)), np.concatenate(firsts)
    return connected_components(coo_array((np.ones(len(links[0])), links), (n, n)), False)[1]
