"""The design: tested and adjusted columns of full rank, and the groups that they define."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from capreg.arrays import Bools, Floats, Ints
from capreg.design.contrasts import find_contrasts
from capreg.design.dependence import Dependence
from capreg.design.encoder import Encoder
from capreg.design.expansion import Expansion, State, expand
from capreg.design.flexible import Extra, Proposer
from capreg.design.formula import Term, columns_of
from capreg.design.rank import find_redundant
from capreg.design.table import Column
from capreg.design.variables import Variable, describe_variables
from capreg.errors import InputError
from capreg.messages import count, listing


@dataclass(frozen=True, eq=False)
class Design:
    """Covariates in the user's units. With an intercept, which is left out, they have full rank.

    Attributes
    ----------
    tested : (n, q) the columns that steer the search.
    adjusted : (n, a) the columns that are only controlled for. `a` may be 0.
    encoder : encodes new rows in the same way.
    data : the cleaned table columns behind both.
    owners : the term of each tested column, then of each adjusted one that is not an extra.
    persons : (n,) codes, if each person has a level of their own.
    n_free : the number of independent units, less the levels.
    notes : sentences on any column that was dropped or moved.
    """

    tested: Floats
    adjusted: Floats
    encoder: Encoder
    data: Mapping[str, Column]
    owners: tuple[Term, ...]
    persons: Ints | None
    n_free: int
    notes: tuple[str, ...] = ()

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the tested columns."""
        return self.encoder.terms

    @property
    def adjusted_terms(self) -> tuple[str, ...]:
        """The names of the adjusted columns."""
        return self.encoder.adjusted_terms

    @property
    def variables(self) -> dict[str, Variable]:
        """The table columns in use, tested ones first, each with its `kind` and `role`."""
        return self.encoder.variables

    @cached_property
    def uses(self) -> list[set[str]]:
        """The variables behind each tested column, then each adjusted one."""
        uses = [set(columns_of([term])) for term in self.owners]
        names = self.terms + self.encoder.literal_terms
        by_name = defaultdict(set, zip(names, uses, strict=True))
        for extra in self.encoder.extras:
            other = by_name[extra.times] if extra.times else {extra.by} if extra.by else set()
            uses.append(by_name[extra.source] | other)
        return uses + [{"(scan length)"}] * len(self.encoder.length_terms)

    @cached_property
    def dependence(self) -> Dependence:
        """How the tested columns depend on anything more than the adjusted ones."""
        return Dependence(self.tested, self.adjusted, self.persons, self.n_free)

    def with_lengths(self, columns: Mapping[str, Floats]) -> "Design":
        """This design, adjusted also for those of some functions of scan length that add to it."""
        matrix = np.column_stack([self.adjusted, self.tested, *columns.values()])
        redundant, first = find_redundant(matrix, self.persons), matrix.shape[1] - len(columns)
        kept = tuple(name for j, name in enumerate(columns, first) if j not in redundant)
        adjusted = np.column_stack([self.adjusted, *(columns[name] for name in kept)])
        return replace(self, adjusted=adjusted, encoder=replace(self.encoder, length_terms=kept))

    @cached_property
    def factor(self) -> tuple[list[int], Ints] | None:
        """The columns of the adjusted factor that has the most levels, and its (n,) codes."""
        owners, largest = self.owners[len(self.terms) :], None
        for term in dict.fromkeys(owners):
            name, *others = columns_of([term])
            variable = self.variables[name]
            columns = [j for j, owner in enumerate(owners) if owner == term]
            is_whole = not others and len(columns) == len(variable.levels) - 1
            if is_whole and len(columns) > (len(largest[0]) if largest else 1):
                largest = columns, variable.codes(self.data[name])
        return largest

    @cached_property
    def strata(self) -> Ints:
        """(n,) codes of the crossed levels of factors and binary columns, adjusted ones first."""
        codes = np.zeros(len(self.tested), np.intp)
        for variable in sorted(self.variables.values(), key=lambda x: x.role == "tested"):
            if variable.levels:
                crossed = codes * len(variable.levels) + variable.codes(self.data[variable.name])
                codes = np.unique(crossed, return_inverse=True)[1]
        return codes

    @cached_property
    def groups(self) -> dict[str, Bools]:
        """An (n,) mask for each level of a factor or binary column, by names like "site = CMU"."""
        return {
            variable.group(code): variable.codes(self.data[name]) == code
            for name, variable in self.variables.items()
            for code in range(len(variable.levels))
        }

    @cached_property
    def contrasts(self) -> dict[str, Floats]:
        """For interactions, (q,) weights giving each group's slope and differences at the mean."""
        return find_contrasts(self.encoder)

    @property
    def _product_uses(self) -> list[set[str]]:
        uses = self.uses[len(self.owners) :]
        return [used for extra, used in zip(self.encoder.extras, uses, strict=False) if extra.times]

    def describe(self) -> list[str]:
        """A line for each formula, with the type of every column that it uses."""
        lines = []
        for title, terms in (("Tested", self.encoder.tested), ("Adjusted", self.encoder.adjusted)):
            parts = [self.variables[name].describe() for name in columns_of(terms)]
            parts += [_name(term) for term in terms if len(term) > 1 or term[0].is_code]
            if parts:
                lines.append(f"{title}: {'; '.join(parts)}.")
        curves = {
            f"a {'step' if len(x.knots) == 1 else 'curve'} in {x.source}": None
            for x in self.encoder.extras
            if x.knots
        }
        slopes = {f"{x.source} by {x.by}": None for x in self.encoder.extras if x.by is not None}
        added = [*curves, *(f"slopes of {x}" for x in slopes)]
        joint = {" and ".join(sorted(used)): None for used in self._product_uses}
        added += [f"the product of {names}" for names in joint]
        return [*lines, f"Flexible adjustment adds {listing(added)}."] if added else lines


def build_design(
    data: Mapping[str, Column],
    tested: tuple[Term, ...],
    adjusted: tuple[Term, ...] = (),
    adjust_model: str = "flexible",
    *,
    persons: Ints | None = None,
    clusters: Ints | None = None,
    trained: Encoder | None = None,
) -> Design:
    """Encode complete columns. With `persons`, only change within a person counts.

    With `trained`, the tested terms keep its levels and knots while the adjusted are refitted.
    """
    notes = []
    if shared := [term for term in tested if set(term) in map(set, adjusted)]:
        tested = tuple(term for term in tested if term not in shared)
        names = listing(map(_name, shared))
        notes.append(f"Both formulas have {names}, which is adjusted for and not tested.")
    if not tested:
        raise InputError(" ".join([*notes, "The formula has no term to test."]))
    variables = describe_variables(data, tested, adjusted)
    n = len(data[next(iter(variables))])
    n_free = n - (1 if persons is None else len(np.unique(persons)))
    n_units = n_free if clusters is None or persons is not None else int(clusters.max())
    _refuse_oversized_factors(variables, adjusted + tested, n)
    literal = expand(adjusted + tested, data, trained.state.of(tested) if trained else State())
    searched, controlled = _independent_columns(literal, tested, adjusted, persons, n_free, notes)
    terms = tuple(literal.names[j] for j in searched)
    if trained and terms != trained.terms:
        raise InputError(
            f"The new subjects give the terms {listing(terms)}, but the model has "
            f"{listing(trained.terms)}."
        )

    extras: dict[Extra, Floats] = {}
    if adjust_model == "flexible" and controlled:
        base = literal.matrix[:, controlled]
        dependence = Dependence(literal.matrix[:, searched], base, persons, n_units)
        proposed = Proposer(literal, tested, adjusted, data, variables).extras(dependence)
        extras = _affordable(proposed, np.hstack([base, dependence.tested]), persons, n_free, notes)
    kept = tuple(literal.names[j] for j in controlled)
    encoder = Encoder(
        tested=tested,
        adjusted=adjusted,
        adjust_model=adjust_model,
        variables=variables,
        state=literal.state,
        terms=terms,
        literal_terms=kept,
        extras=tuple(extras),
    )
    return Design(
        tested=np.ascontiguousarray(literal.matrix[:, searched]),
        adjusted=np.column_stack([literal.matrix[:, controlled], *extras.values()]),
        encoder=encoder,
        data=data,
        owners=tuple((adjusted + tested)[literal.owners[j]] for j in searched + controlled),
        persons=persons,
        n_free=n_units,
        notes=tuple(notes),
    )


def _name(term: Term) -> str:
    return ":".join(part.text for part in term)


def _refuse_oversized_factors(
    variables: dict[str, Variable], terms: tuple[Term, ...], n: int
) -> None:
    """Stop an id that is used as a factor before it is expanded into n columns."""
    for term in terms:
        used = [variables[name] for name in columns_of([term])]
        cells = prod(len(variable.levels) for variable in used if variable.kind == "factor")
        if cells > 1 and (cells >= n or cells > 2000):
            raise InputError(
                f"{_name(term)} has {cells:,} levels for {count(n, 'subject')}, which is too many "
                "terms. Leave it out. For a level per subject, use within=True (--within)."
            )


def _independent_columns(
    literal: Expansion,
    tested: tuple[Term, ...],
    adjusted: tuple[Term, ...],
    persons: Ints | None,
    n_free: int,
    notes: list[str],
) -> tuple[list[int], list[int]]:
    """The tested and the adjusted columns to keep. Only redundant adjusted ones may just go."""
    names, n_adjusted = literal.names, sum(owner < len(adjusted) for owner in literal.owners)
    for i, term in enumerate(tested, len(adjusted)):
        if i not in literal.owners:
            raise InputError(f"{_name(term)} is constant, or is already in the adjusted terms.")
    redundant = find_redundant(literal.matrix, persons)
    constant = [j for j, sources in redundant.items() if not sources]
    if len(names) - len(redundant) >= n_free and len(names) - len(constant) >= n_free:
        raise InputError(
            f"The design has {count(len(names), 'column')} ({listing(names)}), too many for "
            f"{count(len(literal.matrix), 'scan')}. Use fewer terms."
        )
    if persons is not None and constant:
        fixed = listing(names[j] for j in constant)
        if all(j in constant for j in range(n_adjusted, len(names))):
            raise InputError(f"No tested term changes within a subject ({fixed}). Drop within.")
        notes.append(f"Each subject's own level absorbs what never changes for them: {fixed}.")
    for j, sources in redundant.items():
        if persons is not None and not sources:
            continue
        others = listing(names[i] for i in sources)
        fault = f"is collinear with {others}" if sources else "is constant"
        if j >= n_adjusted and _is_part_of_a_curve(literal, adjusted + tested, j, redundant):
            notes.append(f"The other terms hold part of the curve, so {names[j]} was dropped.")
            continue
        if j >= n_adjusted:
            advice = "Remove one of them" if sources else "Remove it; the intercept is always there"
            raise InputError(f"{names[j]} {fault} in these subjects. {advice}.")
        notes.append(f"The adjusted column {names[j]} {fault}, and was dropped.")
    kept = [j for j in range(len(names)) if j not in redundant]
    return [j for j in kept if j >= n_adjusted], [j for j in kept if j < n_adjusted]


def _is_part_of_a_curve(
    literal: Expansion, terms: tuple[Term, ...], column: int, redundant: dict[int, list[int]]
) -> bool:
    """Whether a column repeats a simpler term in its own variables, and its term adds others."""
    owner, sources = literal.owners[column], redundant[column]
    used = columns_of(terms[literal.owners[j]] for j in sources)
    others = [j for j, x in enumerate(literal.owners) if x == owner and j not in redundant]
    is_simpler = any(literal.owners[j] != owner for j in sources)
    return bool(others) and is_simpler and set(used) <= set(columns_of([terms[owner]]))


def _affordable(
    extras: dict[Extra, Floats], base: Floats, persons: Ints | None, n_free: int, notes: list[str]
) -> dict[Extra, Floats]:
    """The extras that add to `base`, while the design takes at most half the degrees of freedom."""
    redundant = find_redundant(np.column_stack([base, *extras.values()]), persons)
    useful = [extra for j, extra in enumerate(extras, base.shape[1]) if j not in redundant]
    room = max(0, n_free // 2 - base.shape[1])
    if len(useful) > room:
        names = listing(extra.name for extra in useful[room:])
        notes.append(f"There are too few subjects for flexible adjustment to add {names}.")
    return {extra: extras[extra] for extra in useful[:room]}
