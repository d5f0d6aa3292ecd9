"""Principal components, and Flury's (1984) common principal components.

The common components are the orthonormal b_j that minimise Σ_i w_i Σ_j log b_j'S_i b_j, which is
maximum likelihood if all subjects share their eigenvectors. Flury and Gautschi turn one pair at a
time. Here every pair turns at once, by L-BFGS on the rotation, so a step is one matrix product.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from capreg.arrays import Floats
from capreg.solver.span import Span
from capreg.solver.stack import Stack
from capreg.solver.vectors import signed

SHRINKAGE = 0.1  # for singular matrices, on which the criterion has no minimum
MAX_RANK = 120  # unless more are asked for; a step costs the cube of this

_SINGULAR = 1e-6  # an eigenvalue of a subject's matrix, relative to the pooled one
_MAX_STEPS = 5000
_MEMORY = 10
_LARGEST_ANGLE = 0.5
_FLATTEST = 1e-3
_TOLERANCE = 1e-11  # of the gain that the next step promises


@dataclass(frozen=True)
class Axes:
    """Orthonormal directions found without the covariates, from the largest variance down."""

    directions: Floats  # (r, p)
    n_singular: int = 0  # if any subject's matrix was singular, all were shrunk
    converged: bool = True


def principal_axes(pooled: Floats, span: Span) -> Axes:
    """The eigenvectors of the pooled covariance that lie in the span."""
    basis = np.linalg.qr(span.axes).Q
    vectors = np.linalg.eigh(basis.T @ pooled @ basis).eigenvectors
    return Axes(signed(basis @ vectors[:, ::-1]).T)


def common_axes(covariances: Stack, weights: Floats, pooled: Floats, span: Span) -> Axes:
    """The common principal components within the span, starting from the pooled ones."""
    start = principal_axes(pooled, span).directions
    matrices = replace(covariances, basis=start.T).explicit(np.float64).matrices
    n_singular = _count_singular(matrices, weights)
    if n_singular:
        # A multiple of the identity moves no eigenvector, so the target of estimation is the same.
        diagonals = np.einsum("ijj->ij", matrices)
        diagonals += SHRINKAGE / (1 - SHRINKAGE) * diagonals.mean(axis=1, keepdims=True)
    rotation, converged = _rotate(Stack(matrices, workers=covariances.workers), weights)
    directions = rotation @ start
    order = np.argsort(-np.vecdot(directions @ pooled, directions))
    return Axes(signed(directions[order].T).T, n_singular, converged)


def _count_singular(matrices: Floats, weights: Floats) -> int:
    """Of (n, r, r) matrices whose weighted mean is diagonal."""
    scales = (weights @ np.einsum("ijj->ij", matrices)) ** -0.5
    values = np.linalg.eigvalsh(matrices * np.outer(scales, scales))
    return int(np.count_nonzero(values[:, 0] <= _SINGULAR * values.mean(axis=1)))


class _Point(NamedTuple):
    """The criterion at a rotation, with its derivatives in the angle of each pair of rows."""

    rotation: Floats  # (r, r)
    value: float
    gradient: Floats  # (r, r), antisymmetric
    curvature: Floats  # (r, r), as it would be if the matrices were diagonal already


def _evaluate(stack: Stack, weights: Floats, rotation: Floats) -> _Point:
    images = stack.times(rotation)  # (r, n, r)
    variances = (images @ rotation[:, :, None])[..., 0]
    precisions = weights / variances
    pulls = (precisions[:, None] @ images)[:, 0] @ rotation.T
    ratios = precisions @ variances.T
    value = float(np.log(variances).sum(axis=0) @ weights)
    return _Point(rotation, value, pulls - pulls.T, np.maximum(ratios + ratios.T - 2, _FLATTEST))


def _rotate(stack: Stack, weights: Floats) -> tuple[Floats, bool]:
    """The (r, r) rotation whose rows minimise the criterion, and whether it converged."""
    identity = np.eye(stack.size)
    point = _evaluate(stack, weights, identity)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    for _ in range(_MAX_STEPS):
        step = _quasi_newton_step(point, history)
        step *= _LARGEST_ANGLE / max(np.abs(step).max(), _LARGEST_ANGLE)
        while True:
            if not -np.vdot(step, point.gradient) > _TOLERANCE:
                return point.rotation, True
            turn = np.linalg.solve(identity - step / 2, identity + step / 2)  # Cayley's transform
            moved = _evaluate(stack, weights, turn @ point.rotation)
            if moved.value < point.value:
                break
            step /= 3
        change = moved.gradient - point.gradient
        if np.vdot(step, change) > 0:
            history.append((step, change))
        point = moved
    return point.rotation, False


def _quasi_newton_step(point: _Point, history: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion of L-BFGS (Nocedal 1980), preconditioned by the pairs' curvatures."""
    direction, shares = -point.gradient, []
    for step, change in reversed(history):
        shares.append(np.vdot(step, direction) / np.vdot(step, change))
        direction = direction - shares[-1] * change
    direction = direction / point.curvature
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
