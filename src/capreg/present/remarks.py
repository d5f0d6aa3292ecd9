"""What a reader must know beside the finding, and notes on how to read its numbers."""

import numpy as np

from capreg.inference.permutation import LEVEL
from capreg.messages import listing
from capreg.present.changes import per_step, quotable, readable_effects
from capreg.present.findings import Findings, excludes_zero, is_unsupported
from capreg.present.terms import reference_advice
from capreg.present.text import decimal, p_phrase, percent
from capreg.result.result import Result
from capreg.solver.degenerate import REMEDIES


def cautions(result: Result, among_bands: bool = True) -> list[str]:
    """Sentences on whatever could overturn the finding."""
    n_found = len(Findings.of(result).passed)
    own = [*(_among_bands(result) if among_bands else ()), *result.study.cautions]
    return [*own, *_against_total(result), *_on_search(result, n_found)]


def notes(result: Result) -> list[str]:
    """Sentences that explain the tables."""
    findings, n_permutations, lines = Findings.of(result), result.options.n_permutations, []
    if findings.overall is not None:
        least = 1 / (1 + n_permutations)
        if np.isclose([*findings.overall["p_value"], *findings.components["p_value"]], least).any():
            limit = p_phrase(least, n_permutations)
            lines.append(f"{limit} is the smallest that {n_permutations:,} permutations can give.")
    return lines + reference_advice(result)


def on_intervals(result: Result, components: list[str]) -> list[str]:
    """Sentences on any effect on these components whose interval and p-value seem to disagree."""
    effects = quotable(readable_effects(result))
    effects = effects[effects["component"].isin(components)]
    lines = []
    if is_unsupported(effects).any():
        lines.append(
            "An interval here excludes zero although its p is above 0.05. Go by the p-value, which "
            "is never below that of the component, whereas the interval takes it to be real."
        )
    if (~excludes_zero(effects) & (effects["p_value"] <= LEVEL)).any():
        lines.append(
            "An interval here includes zero although its p is at most 0.05. It is widened to allow "
            "for error in the direction, so that effect is not named in the finding."
        )
    return lines


def _among_bands(result: Result) -> list[str]:
    if (band := result.study.band) is None or band.among == 1:
        return []
    return [
        f"This is one of {band.among} bands, and no p-value here allows for that, not even one "
        "that is called corrected. Take the finding from the summary of all the bands."
    ]


def _against_total(result: Result) -> list[str]:
    """For each component, an effect that appears, vanishes or turns once the total is taken out."""
    findings = Findings.of(result)
    if findings.relative is None:
        return []
    raw, shares = quotable(readable_effects(result)), quotable(per_step(result, findings.relative))
    own, share = raw["estimate"], shares["estimate"]
    gaps = (own - share).abs() / np.maximum(own.abs(), share.abs())
    differs = np.sign(own) * excludes_zero(raw) != np.sign(share) * excludes_zero(shares)
    matters = raw["component"].isin(findings.passed) & differs
    return [
        f"For {raw['label'][row]}, {raw['component'][row]}’s variance changes by "
        f"{percent(own[row])}, but its share of total variance by {percent(share[row])}. "
        "A component is a change relative to the whole, so the share is the fairer measure."
        for row in gaps[matters & (gaps > 0.5)].groupby(raw["component"]).idxmax()
    ]


def _on_search(result: Result, n_found: int) -> list[str]:
    options, remarks = result.options, []
    p_values, deciding = Findings.of(result).components["p_value"], result.deciding_subjects
    if options.search == "robust":  # one scan cannot hide an effect from it, so a failure is noise
        deciding = deciding[~deciding["component"].isin(p_values.index[p_values > LEVEL])]
    for row in deciding.itertuples():
        who = " ".join(map(str, row.subject)) if isinstance(row.subject, tuple) else row.subject
        remarks.append(
            f"Subject {who} decides {row.component}. Without that subject the effect weakens or "
            f"moves, and the new component correlates {decimal(row.correlation)} with this one. "
            "Check that scan."
        )
    if not result.converged.all():
        names = listing(result.converged.index[~result.converged])
        remarks.append(f"The search did not converge for {names}. {REMEDIES}.")
    kept = {"auto": n_found, "dfd": result.n_components}.get(str(options.n_components))
    if kept == options.max_components < result.rank:
        remarks.append(f"max_components ({kept}) was reached, so there may be more components.")
    if options.orthogonality == "orthogonal" and result.n_components > 1 and options.n_permutations:
        remarks.append(
            "The p-values count the components that are real, using uncorrelated ones. A later "
            "orthogonal component may repeat the source of an earlier one."
        )
    return remarks
