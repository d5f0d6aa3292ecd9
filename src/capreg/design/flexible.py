"""Flexible adjustment: curves in continuous adjusted terms, and their own slope in large groups.

A direction that mixes sources has a log variance that is not linear in a nuisance covariate, and
the search would use a tested term to fit what a straight line leaves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from capreg.arrays import Floats
from capreg.design.expansion import Expansion
from capreg.design.formula import Term, columns_of
from capreg.design.table import Column
from capreg.design.variables import Variable

SMALLEST_GROUP = 20
_KNOT_GRID = 16  # knots are rounded to 1/16 SD, so that a saved model holds no subject's value


@dataclass(frozen=True)
class Extra:
    """A column added for the adjusted column `source`, standardised by `mean` and `sd`.

    It is a natural spline's basis function on three `knots`, or the slope at one `level` of the
    variable `by`.
    """

    name: str
    source: str
    mean: float
    sd: float
    knots: Sequence[float] = ()
    by: str | None = None
    level: int = 0

    def values(
        self, literal: Expansion, data: Mapping[str, Column], variables: Mapping[str, Variable]
    ) -> Floats:
        z = (literal.matrix[:, literal.names.index(self.source)] - self.mean) / self.sd
        if self.by is not None:
            return self.sd * z * (variables[self.by].codes(data[self.by]) == self.level)
        # Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, eq. 5.4.
        own, penultimate, last = self.knots
        cubes = [np.maximum(z - knot, 0) ** 3 for knot in self.knots]
        return (cubes[0] - cubes[2]) / (last - own) - (cubes[1] - cubes[2]) / (last - penultimate)


def propose_extras(
    literal: Expansion,
    tested: Sequence[Term],
    adjusted: Sequence[Term],
    data: Mapping[str, Column],
    variables: Mapping[str, Variable],
) -> list[Extra]:
    """The curves and then the slopes, leaving out any that would absorb a tested term."""
    uses = [set(columns_of([term])) for term in (*adjusted, *tested)]
    mains = [name for i in range(len(adjusted)) if len(uses[i]) == 1 for name in uses[i]]
    groupings = [variables[name] for name in dict.fromkeys(mains) if variables[name].levels]
    curves, slopes = [], []
    for i, term in enumerate(adjusted):
        if len(term) > 1 or literal.owners.count(i) != 1:
            continue
        source = literal.names[literal.owners.index(i)]
        x = literal.matrix[:, literal.owners.index(i)]
        if len(distinct := np.unique(x)) < 3:
            continue
        mean, sd = float(x.mean()), float(x.std())
        if uses.count(uses[i]) == 1:  # otherwise the formulas already shape this curve
            quantiles = np.quantile(
                (distinct - mean) / sd, np.linspace(0, 1, min(4, len(distinct)))
            )
            knots = np.unique(np.round(quantiles * _KNOT_GRID) / _KNOT_GRID).tolist()
            curves += [
                Extra(f"{source}[curve {k + 1}]", source, mean, sd, (knot, *knots[-2:]))
                for k, knot in enumerate(knots[:-2])
            ]
        for by in groupings:
            if not any(uses[i] | {by.name} <= other for other in uses):
                slopes += [
                    Extra(f"{source}[{by.group(level)}]", source, mean, sd, (), by.name, level)
                    for level in _levels_with_slopes(np.bincount(by.codes(data[by.name])).tolist())
                ]
    return curves + slopes


def _levels_with_slopes(sizes: list[int]) -> list[int]:
    """The large levels. If the rest are too few to share a slope, they share the largest's."""
    large = [level for level, size in enumerate(sizes) if size >= SMALLEST_GROUP]
    if large and sum(size for size in sizes if size < SMALLEST_GROUP) < SMALLEST_GROUP:
        large.remove(sizes.index(max(sizes)))
    return large
