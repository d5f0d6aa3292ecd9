"""The change in the correlations between regions that goes with a term."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, slices
from capreg.errors import InputError
from capreg.messages import listing
from capreg.parallel import SERIAL, one_blas_thread
from capreg.present.atlas.atlas import NO_NETWORK, Atlas
from capreg.present.changes import readable_effects
from capreg.result.model import Model
from capreg.result.outcomes import family_of, require_edges
from capreg.result.result import Result

Components = Sequence[str | int] | str | int

_BLOCK_ENTRIES = 100_000


@one_blas_thread()
def connectivity(
    fit: Result, term: str | None = None, components: Components | None = None, *, atlas: Any = None
) -> pd.DataFrame:
    """The (p, p) table of `Fit.connectivity`: the overall change, or that along some components."""
    require_edges(fit.study, "Connectivity")
    family, terms, _ = family_of(fit.study, fit.options)
    term, names = term_name(term, terms), Atlas.of(atlas, fit).names
    if components is None:
        weights = family.slope_weights()[terms.index(term)]
        covariances = fit.study.detrended
        scales = np.einsum("ijj->ij", covariances) ** -0.5

        def total(rows: slice) -> Floats:
            weighted = weights[rows, None] * scales[rows]
            return np.einsum("ijk,ij,ik->jk", covariances[rows], weighted, scales[rows])

        change = sum(fit.analysis.workers.split(total, slices(len(scales), 1 + len(scales) // 4)))
    else:
        chosen = component_names(fit, components)
        effects = readable_effects(fit).set_index(["term", "component"]).loc[term].loc[chosen]
        shifts = effects["estimate"].fillna(effects["in_sample"]).to_numpy()
        # Correlations do not move in a straight line, and one unit may lie far outside the data.
        change = implied_change(fit, chosen, shifts) / effects["step"].iloc[0]
    upper = np.triu(change, 1)
    return pd.DataFrame(upper + upper.T, names.rename("region"), names.rename(None))


@one_blas_thread()
def networks(fit: Result, term: str | None = None, atlas: Any = None) -> pd.DataFrame:
    """The table of `Fit.networks`: a test for each pair of networks and each term."""
    require_edges(fit.study, "A test of networks")
    labels, members = _members(Atlas.of(atlas, fit))
    family, terms, _ = family_of(fit.study, fit.options)
    wanted = terms if term is None else [term_name(term, terms)]
    sizes = members.sum(axis=0)
    counts = np.outer(sizes, sizes) - np.diag(sizes)  # an edge within a network counts twice
    first, second = np.nonzero(np.triu(counts))
    sums = np.concatenate([members.T @ x @ members for x in _correlations(fit)])
    means = (sums - np.diag(sizes))[:, first, second] / counts[first, second]
    estimates, corrected = family.of_outcomes([means.T], SERIAL)
    pairs = {
        "network_1": labels[first],
        "network_2": labels[second],
        "n_edges": counts[first, second].astype(int) // np.where(first == second, 2, 1),
    }
    arrays = estimates._asdict() | {"p_fwe": corrected}
    table = pd.DataFrame(pairs).merge(pd.DataFrame({"term": terms}), "cross")
    table = table.assign(**{name: array.ravel() for name, array in arrays.items()})
    return table[table["term"].isin(wanted)].reset_index(drop=True)


def has_pairs(atlas: Atlas) -> bool:
    """Whether at least two regions belong to a network."""
    return atlas.networks is not None and np.sum(atlas.networks != NO_NETWORK) > 1


def implied_change(fit: Result, names: list[str], shifts: Floats) -> Floats:
    """The (p, p) change in correlation when the components' log variances move by `shifts`."""
    before, directions = fit.analysis.problem.pooled, fit.directions[names].to_numpy()
    images = before @ directions
    signals = directions.T @ images  # the components' covariance
    maps = np.linalg.solve(signals, images.T).T
    gains = np.exp(shifts / 2)
    after = before + maps @ (signals * (np.outer(gains, gains) - 1)) @ maps.T
    return _as_correlation(after) - _as_correlation(before)


def term_name(term: str | None, terms: list[str]) -> str:
    """The term that was asked for, or the only one."""
    if term is None and len(terms) == 1:
        return terms[0]
    if term is None or term not in terms:
        fault = "Name a term." if term is None else f"There is no term {term!r}."
        raise InputError(f"{fault} There are {listing(terms, separator='; ')}.")
    return term


def _members(atlas: Atlas) -> tuple[Any, Floats]:
    """The k networks, and (p, k) ones that mark their regions."""
    if not has_pairs(atlas):
        raise InputError("The atlas needs a column named network, with a network for its regions.")
    labels = np.setdiff1d(atlas.networks, [NO_NETWORK])
    return labels, (atlas.networks[:, None] == labels).astype(float)


def _correlations(fit: Result) -> Iterator[Floats]:
    """The subjects' correlation matrices, a few at a time."""
    covariances = fit.study.detrended
    for rows in slices(len(covariances), _BLOCK_ENTRIES // covariances[0].size):
        yield _as_correlation(covariances[rows])


def _as_correlation(matrices: Floats) -> Floats:
    scales = np.einsum("...jj->...j", matrices) ** -0.5
    return matrices * scales[..., :, None] * scales[..., None, :]


def component_names(model: Model, components: Components) -> list[str]:
    """The names of one or several components, each given by its name or its number."""
    listed = np.atleast_1d(np.array(components, object))
    names, known = [f"C{str(x).removeprefix('C')}" for x in listed], model.directions.columns
    for component, name in zip(listed, names, strict=True):
        if name not in known:
            raise InputError(f"There is no component {component!r}. The fit has {listing(known)}.")
    if not names:
        raise InputError("The list of components is empty.")
    return list(dict.fromkeys(names))
