"""Flexible adjustment: the curves, slopes and products that are added to the adjusted terms.

Log variance is never quite linear in a nuisance, least of all along a direction that mixes sources.
A search will use a tested term to fit whatever is left, so far as that term follows the nuisance.
How it does so therefore decides how much is added.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np

from capreg.arrays import Floats
from capreg.design.dependence import Dependence
from capreg.design.expansion import Expansion
from capreg.design.formula import Term, columns_of
from capreg.design.table import Column
from capreg.design.variables import Variable

SMALLEST_GROUP = 20
_KNOT_GRID = 16  # knots are rounded to 1/16 SD, so that a saved model holds no subject's value
_CURVE_SIZES = (1, 3, 5, 8, 12, 18, 27)  # degrees of freedom
_PENALTY = 3  # for each of them, on n log RSS
_N_THRESHOLDS, _THRESHOLD_GRID = 161, 256
_THRESHOLD_COST = 2  # degrees of freedom, for a step's place and its height
_LEAST_LEFT = 0.2
_JOINT = 0.02  # the p-value at which a tested term is taken to follow two nuisances jointly
_MOST_PRODUCTS = 100  # columns, for one pair of terms


@dataclass(frozen=True)
class Extra:
    """A column added for the adjusted column `source`, standardised by `mean` and `sd`.

    It is a natural spline's basis function on three `knots`, a step at one knot, the slope at one
    `level` of the variable `by`, or the product with another column, `times`, less its `centre`.
    """

    name: str
    source: str
    mean: float
    sd: float
    knots: Sequence[float] = ()
    by: str | None = None
    level: int = 0
    times: str | None = None
    centre: float = 0.0

    def values(
        self, literal: Expansion, data: Mapping[str, Column], variables: Mapping[str, Variable]
    ) -> Floats:
        z = (literal.matrix[:, literal.names.index(self.source)] - self.mean) / self.sd
        if self.by is not None:
            return self.sd * z * (variables[self.by].codes(data[self.by]) == self.level)
        if self.times is not None:
            return self.sd * z * (literal.matrix[:, literal.names.index(self.times)] - self.centre)
        if len(self.knots) == 1:
            return (z > self.knots[0]) * 1.0
        # Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, eq. 5.4.
        own, penultimate, last = self.knots
        cubes = [np.maximum(z - knot, 0) ** 3 for knot in self.knots]
        return (cubes[0] - cubes[2]) / (last - own) - (cubes[1] - cubes[2]) / (last - penultimate)


@dataclass(frozen=True, eq=False)
class Proposer:
    """Proposes the extras of one design, leaving out any that would absorb a tested term."""

    literal: Expansion  # of the adjusted terms and then the tested ones
    tested: Sequence[Term]
    adjusted: Sequence[Term]
    data: Mapping[str, Column]
    variables: Mapping[str, Variable]

    def extras(self, dependence: Dependence) -> dict[Extra, Floats]:
        """The curves, then the slopes, then the products, each with its (n,) column."""
        numbers = [i for i, term in enumerate(self.adjusted) if self._is_number(i)]
        curves = [x for i in numbers for x in self._curve(i, dependence)]
        found = self._columns([*curves, *(x for i in numbers for x in self._slopes(i))])
        if len(self.adjusted) > 1:
            base = np.column_stack([dependence.base, *found.values()])
            found |= self._products(replace(dependence, base=base))
        return found

    def _curve(self, index: int, dependence: Dependence) -> list[Extra]:
        """A spline that is larger than the one that best predicts any tested column."""
        if self._uses.count(self._uses[index]) > 1:  # the formulas already shape this curve
            return []
        (source,) = self._own(index)
        distinct, base = np.unique(self.literal.matrix[:, source]), self._extra(source)
        sizes = [x for x in _CURVE_SIZES if x <= max(3, dependence.room // 2)]
        splines = [_spline(base, (distinct - base.mean) / base.sd, size) for size in sizes]
        costs = [np.zeros(dependence.tested.shape[1])]
        for spline in splines[1:-1]:
            shares, rank = dependence.left(self._matrix(spline))
            costs.append(dependence.n_free * np.log(shares) + _PENALTY * rank)
        best = np.argmin(costs, axis=0).max()
        # Once a term is seen to bend, a spline that only just follows it leaves too much.
        spline = splines[min(best + 2 if best else 1, len(splines) - 1)]
        return [*spline, *self._step(source, dependence, np.min(costs, axis=0))]

    def _step(self, source: int, dependence: Dependence, rivals: Floats) -> list[Extra]:
        """A threshold, if one predicts a tested column at less than the (q,) costs of splines."""
        base = self._extra(source)
        z = (self.literal.matrix[:, source] - base.mean) / base.sd
        places = np.quantile(z, np.linspace(0.1, 0.9, _N_THRESHOLDS), method="midpoint")
        places = np.unique(np.round(places * _THRESHOLD_GRID) / _THRESHOLD_GRID)
        shares = dependence.left_by_each((z[:, None] > places) * 1.0)
        savings = rivals - dependence.n_free * np.log(shares) - _PENALTY * _THRESHOLD_COST
        savings[:, shares.min(axis=0) < _LEAST_LEFT] = 0  # the term is itself that threshold
        if savings.max() <= 0:
            return []
        place = float(places[savings.max(axis=1).argmax()])
        return [replace(base, name=f"{base.source}[step]", knots=(place,))]

    def _slopes(self, index: int) -> Iterator[Extra]:
        base = self._extra(*self._own(index))
        mains = [
            name for used in self._uses[: len(self.adjusted)] if len(used) == 1 for name in used
        ]
        for by in (self.variables[name] for name in dict.fromkeys(mains)):
            if by.levels and not self._is_in_a_term(self._uses[index] | {by.name}):
                for level in _levels_with_slopes(
                    np.bincount(by.codes(self.data[by.name])).tolist()
                ):
                    name = f"{base.source}[{by.group(level)}]"
                    yield replace(base, name=name, by=by.name, level=level)

    def _products(self, dependence: Dependence) -> dict[Extra, Floats]:
        """Those of each pair of adjusted terms that a tested term follows jointly."""
        found: dict[Extra, Floats] = {}
        for i, j in combinations(range(len(self.adjusted)), 2):
            pairs = list(product(self._own(i), self._own(j)))
            is_affordable = 0 < len(pairs) <= min(dependence.room - len(found), _MOST_PRODUCTS)
            if is_affordable and not self._is_in_a_term(self._uses[i] | self._uses[j]):
                extras = [_product(self._extra(a), self._extra(b)) for a, b in pairs]
                if dependence.p_value(self._matrix(extras)) < _JOINT:
                    found |= self._columns(extras)
        return found

    @cached_property
    def _uses(self) -> list[set[str]]:
        return [set(columns_of([term])) for term in (*self.adjusted, *self.tested)]

    def _is_in_a_term(self, names: set[str]) -> bool:
        return any(names <= used for used in self._uses)

    def _is_number(self, index: int) -> bool:
        own = self._own(index)
        is_single = len(self.adjusted[index]) == len(own) == 1
        return is_single and len(np.unique(self.literal.matrix[:, own])) > 2

    def _own(self, index: int) -> list[int]:
        """The columns of the term with this index that vary."""
        own = [j for j, owner in enumerate(self.literal.owners) if owner == index]
        return [j for j in own if np.ptp(self.literal.matrix[:, j])]

    def _extra(self, column: int) -> Extra:
        name, values = self.literal.names[column], self.literal.matrix[:, column]
        size = np.abs(values).max()  # so that no square underflows
        return Extra(name, name, float(values.mean()), float(size * np.std(values / size)))

    def _columns(self, extras: list[Extra]) -> dict[Extra, Floats]:
        return {x: x.values(self.literal, self.data, self.variables) for x in extras}

    def _matrix(self, extras: list[Extra]) -> Floats:
        return np.column_stack([self.literal.matrix[:, :0], *self._columns(extras).values()])


def _spline(base: Extra, distinct: Floats, size: int) -> list[Extra]:
    """What a natural spline adds to a line, with knots at quantiles of the standardised values."""
    quantiles = np.quantile(distinct, np.linspace(0, 1, min(size + 1, len(distinct))))
    knots = np.unique(np.round(quantiles * _KNOT_GRID) / _KNOT_GRID).tolist()
    return [
        replace(base, name=f"{base.source}[curve {k + 1}]", knots=(knot, *knots[-2:]))
        for k, knot in enumerate(knots[:-2])
    ]


def _product(first: Extra, second: Extra) -> Extra:
    return replace(first, name=f"{first.name}:{second.name}", times=second.name, centre=second.mean)


def _levels_with_slopes(sizes: list[int]) -> list[int]:
    """The large levels. If the rest are too few to share a slope, they share the largest's."""
    large = [level for level, size in enumerate(sizes) if size >= SMALLEST_GROUP]
    if large and sum(size for size in sizes if size < SMALLEST_GROUP) < SMALLEST_GROUP:
        large.remove(sizes.index(max(sizes)))
    return large
