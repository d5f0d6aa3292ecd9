"""A CAP problem on arrays, and what every search for its components must offer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.parallel import SERIAL, Workers
from capreg.solver.regressors import Batch, Regressors
from capreg.solver.span import Span
from capreg.solver.stack import Stack
from capreg.solver.vectors import signed, unit


class Minimum(NamedTuple):
    """A component in the coordinates of the search, with its F."""

    vector: Floats  # (r,), of unit length
    value: float
    converged: bool


class Search(Protocol):
    """All that permutations, folds and bootstrap draws know of a search.

    It treats every design of a batch alike, within a fixed budget, and can be sent to a worker.
    """

    @property
    def batch_bytes(self) -> int:
        """The working memory of a batch."""

    def batch_size(self, batch: Batch) -> int:
        """How many designs like these to search at once."""

    def sequence(self, batch: Batch, count: int) -> Floats:
        """The first `count` components of each design, (b, count, r)."""

    def statistics(self, batch: Batch, earlier: Floats) -> Floats:
        """(b, 1): the evidence for a component that follows the (k, r) `earlier` ones.

        A search that can measure it adds a column: the evidence for a change of any kind.
        """


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    """Covariances and covariates. Components are found when first asked for, and remembered."""

    covariances: Floats  # (n, p, p)
    regressors: Regressors
    pooled: Floats  # (p, p): Σ w_i S_i
    span: Span
    shrinkage: float = 0.0
    groups: Mapping[str, Bools] = field(default_factory=dict)  # to name one that is degenerate
    workers: Workers = SERIAL

    @property
    @abstractmethod
    def basis(self) -> Floats:
        """(p, r): the direction of each coordinate of the search."""

    @property
    @abstractmethod
    def search(self) -> Search:
        """The search for permutations, folds and bootstrap draws."""

    @property
    @abstractmethod
    def trust(self) -> Floats:
        """(n,) factors of at most one that keep outliers from capturing a training fold."""

    @abstractmethod
    def best(self, batch: Batch, earlier: Floats) -> Minimum:
        """The component of one design that follows the (k, r) `earlier` ones, in full precision."""

    @abstractmethod
    def depths(self, batch: Batch, index: int) -> Floats:
        """(b,) how well the component with this index fits each design."""

    @abstractmethod
    def contributions(self, index: int) -> Floats:
        """(n,) each subject's part in the depth of the component with this index."""

    @property
    def batch(self) -> Batch:
        """The observed design, with the weights that the search gives the scans."""
        return self.regressors.batch

    @property
    def pooling(self) -> tuple[Floats, Floats]:
        """The (n,) weights and the (p, p) mean of the covariances, from which patterns come."""
        return self.regressors.weights, self.pooled

    @property
    def most_components(self) -> int:
        return self.span.rank

    @property
    def uncorrelated(self) -> "Problem":
        """This problem with uncorrelated components, the only sequence whose tests are valid."""
        return self

    def component(self, index: int) -> Minimum:
        """The component with this index, from 0."""
        while len(self._found) <= index:
            self._found.append(self.best(self.batch, self.vectors(len(self._found))))
        return self._found[index]

    def vectors(self, count: int) -> Floats:
        """The first components in the coordinates of the search, (count, r)."""
        vectors = [self.component(index).vector for index in range(count)]
        return np.reshape(vectors, (count, self.span.rank))

    def directions(self, vectors: Floats) -> Floats:
        """(..., r) vectors as (..., p) directions of unit length, the largest entry positive."""
        flat = unit(vectors.reshape(-1, self.span.rank) @ self.basis.T)
        return signed(flat.T).T.reshape(*vectors.shape[:-1], -1)

    def outcomes(self, directions: Floats) -> Floats:
        """(..., n) what is regressed on the covariates, for (..., p) directions."""
        return self.raw.variances(directions)

    def aligned(self, directions: Floats, factors: Floats, reported: Floats) -> Floats:
        """(b, k, p) directions, found under (b, n) weight factors, with the signs under which
        their outcomes stand for those of the (k, p) `reported` ones. A variance needs none."""
        return directions

    @cached_property
    def raw(self) -> Stack:
        """The covariances as given, from which scores and coefficients come."""
        return Stack(self.covariances, workers=self.workers)

    @cached_property
    def _found(self) -> list[Minimum]:
        return []
