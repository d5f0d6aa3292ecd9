"""A CAP problem on arrays, and its components in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.parallel import SERIAL, Workers
from capreg.solver import degenerate
from capreg.solver.covariates import Covariates
from capreg.solver.newton import Minimum
from capreg.solver.objective import unit
from capreg.solver.search import Searcher
from capreg.solver.space import Span, signed
from capreg.solver.stack import Stack

Constraint = Literal["pooled", "mean", "identity"]
Orthogonality = Literal["uncorrelated", "orthogonal"]

_SMALL_STACK = 20_000  # entries; below this, whitening the matrices costs less than the calls saved


@dataclass(frozen=True)
class Problem:
    """Covariances, covariates and the options that define the components.

    Components are found when first asked for, and remembered.
    """

    covariances: Floats  # (n, p, p)
    covariates: Covariates
    pooled: Floats  # (p, p): Σ w_i S_i
    span: Span
    constraint: Constraint = "pooled"
    orthogonality: Orthogonality = "uncorrelated"
    shrinkage: float = 0.0
    groups: Mapping[str, Bools] = field(default_factory=dict)  # to name one that is degenerate
    workers: Workers = SERIAL

    def component(self, index: int) -> Minimum:
        """The component with this index, from 0, in the coordinates of the search."""
        while len(self._found) <= index:
            earlier = self.vectors(len(self._found))
            self._found.append(self.searcher.best(self.covariates.designs, earlier, self._moments))
        return self._found[index]

    def vectors(self, count: int) -> Floats:
        """The first components in the coordinates of the search, (count, r)."""
        vectors = [self.component(index).vector for index in range(count)]
        return np.reshape(vectors, (count, self.span.rank))

    def directions(self, vectors: Floats) -> Floats:
        """(..., r) vectors as (..., p) directions of unit length, the largest entry positive."""
        flat = unit(vectors.reshape(-1, self.span.rank) @ self._basis.T)
        return signed(flat.T).T.reshape(*vectors.shape[:-1], -1)

    def singular_groups(self, suspects: Mapping[str, Bools]) -> dict[str, Bools]:
        """Those of these groups that have no variance in some direction of the span."""
        whitened = Stack(self.covariances, self.span.axes, workers=self.workers)
        return degenerate.singular_groups(whitened, suspects)

    @cached_property
    def raw(self) -> Stack:
        """The covariances as given, from which scores and coefficients come."""
        return Stack(self.covariances, workers=self.workers)

    @cached_property
    def searcher(self) -> Searcher:
        basis, offset = self._basis, None
        if self.shrinkage:
            offset = self._target * basis.T @ basis
            basis = basis * np.sqrt(1 - self.shrinkage)
        stack = Stack(self.covariances, basis, offset, self.workers)
        if self.covariances.size < _SMALL_STACK or 2 * self.span.rank < len(basis):
            stack = stack.explicit(np.float64)
        metric = basis.T @ basis if self.orthogonality == "orthogonal" else None
        return Searcher(stack, self.constraint == "pooled", metric)

    @cached_property
    def compact(self) -> Searcher:
        """The searcher for permutations, folds and bootstrap draws."""
        return self.searcher.compact()

    @cached_property
    def uncorrelated(self) -> "Problem":
        """This problem with uncorrelated components, the only sequence whose tests are valid."""
        if self.orthogonality == "uncorrelated":
            return self
        return replace(self, orthogonality="uncorrelated")

    @cached_property
    def _basis(self) -> Floats:
        """(p, r), on which the constraint's matrix is the identity."""
        if self.constraint == "pooled" and not self.shrinkage:
            return self.span.axes
        identity = np.eye(len(self.pooled))
        if self.constraint == "identity":
            return np.linalg.qr(self.span.axes).Q
        plain = self.pooled if self.constraint == "pooled" else self.covariances.mean(axis=0)
        return self.span.whitening((1 - self.shrinkage) * plain + self._target * identity)

    @property
    def _target(self) -> float:
        """αμ, which shrinkage adds to each diagonal."""
        return self.shrinkage * np.trace(self.pooled) / len(self.pooled)

    @cached_property
    def _moments(self) -> Floats:
        return self.searcher.moments(self.covariates.designs)

    @cached_property
    def _found(self) -> list[Minimum]:
        return []
