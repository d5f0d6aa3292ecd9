"""The comparison methods in words and tables."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.messages import count, listing
from capreg.present.terms import in_steps, term_table
from capreg.present.text import Summary, tabulated, wrapped
from capreg.result.outcomes import (
    NEEDS_MATRICES,
    Baseline,
    ComponentResult,
    EdgeResult,
    PairResult,
    SubnetworkResult,
)
from capreg.result.result import Result

_N_STRONGEST = 10
_MEASURES = {"correlation": "Fisher's z of the correlation", "covariance": "the covariance"}


@dataclass(frozen=True)
class Comparison:
    """What PCA, common PCA, edgewise regression and NBS find in the study of a fit."""

    pca: ComponentResult
    common_pca: ComponentResult
    edgewise: EdgeResult | None  # streamed series have no edges
    nbs: SubnetworkResult | None

    @classmethod
    def of(cls, result: Result) -> "Comparison":
        """With the fit's own subjects, design, rank, permutations and seed."""
        study, options = result.study, result.options
        return cls(
            ComponentResult.of(study, options, is_common=False),
            ComponentResult.of(study, options, is_common=True),
            EdgeResult.of(study, options, "correlation") if study.space.has_edges else None,
            SubnetworkResult.of(study, options, "correlation") if study.space.has_edges else None,
        )

    @property
    def baselines(self) -> dict[str, Baseline]:
        return {name: baseline for name, baseline in vars(self).items() if baseline}

    @property
    def overview(self) -> pd.DataFrame:
        """For each method and term: how many outcomes were tested, and how many found."""
        tables = [overview(baseline) for baseline in self.baselines.values()]
        return pd.concat(tables, ignore_index=True)[max(tables, key=np.shape).columns]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The overview and each method's effects. Those of NBS are the edges of its subnetworks."""
        effects = {name: baseline.effects for name, baseline in self.baselines.items()}
        if self.nbs:
            effects["nbs"] = self.nbs.effects.dropna(subset="subnetwork").reset_index(drop=True)
            effects["nbs_subnetworks"] = self.nbs.subnetworks
        return {"comparison": self.overview} | effects

    @property
    def sentences(self) -> list[str]:
        """Each method's finding, then their notes."""
        baselines = self.baselines.values()
        notes = dict.fromkeys(note for baseline in baselines for note in baseline.notes)
        skipped = [] if self.edgewise else [f"A test of edges {NEEDS_MATRICES}"]
        return [*map(headline, baselines), *notes, *skipped]

    def summary(self) -> Summary:
        counts = _counts(self.overview, self.pca)
        return Summary(f"Other methods\n{wrapped(self.sentences)}\n\n{counts}")


def summarise(baseline: Baseline) -> Summary:
    """What was understood, the finding, a count for each term, and the strongest effects."""
    blocks = [
        wrapped(baseline.study.describe() + baseline.notes),
        wrapped([headline(baseline)]),
        _counts(overview(baseline).drop(columns="method"), baseline),
    ]
    if not isinstance(baseline, SubnetworkResult):
        effects = baseline.effects.sort_values(["p_fwe", "p_value"]).head(_N_STRONGEST)
        shown = effects.drop(columns=effects.filter(regex="^(percent|std)_").columns)
        scale = _MEASURES[baseline.measure] if isinstance(baseline, EdgeResult) else "log variance"
        blocks.append(f"Strongest effects on {scale}\n" + _counts(shown, baseline))
    elif not baseline.subnetworks.empty:
        blocks.append(
            "Largest subnetworks\n" + _counts(baseline.subnetworks.head(_N_STRONGEST), baseline)
        )
    return Summary("\n\n".join(blocks))


def overview(baseline: Baseline) -> pd.DataFrame:
    """By term: the outcomes tested, those significant under each correction, and the least p."""
    effects = baseline.effects
    terms = effects.groupby("term", sort=False)
    columns = {"tested": terms["p_value" if "p_value" in effects else "t"].count()}
    for correction in effects.filter(["p_fwe", "p_fdr"]):
        found = (effects[correction] <= LEVEL).where(effects[correction].notna())
        columns[f"found_{correction[2:]}"] = found.groupby(effects["term"]).sum(min_count=1)
    table = pd.DataFrame(columns, baseline.terms).astype("Int64")
    table["least_p_fwe"] = terms["p_fwe"].min()
    table = table.reset_index(names="term")
    table.insert(0, "method", baseline.method)
    return table


def headline(baseline: Baseline) -> str:
    """The finding in a sentence."""
    noun = "edge" if isinstance(baseline, PairResult) else "component"
    p_values = baseline.effects["p_fwe"].to_numpy().reshape(-1, len(baseline.terms))
    total, found = count(len(p_values), noun), p_values <= LEVEL
    if np.isnan(p_values).all():
        return f"{baseline.method}: the tests of {total} have no family-wise correction."
    if isinstance(baseline, SubnetworkResult):
        return _subnetwork_headline(baseline)
    least = f"least corrected p = {np.nanmin(p_values):.2g}"
    if not found.any():
        return f"{baseline.method} found no effect in {total} ({least})."
    terms = _named(np.array(baseline.terms)[found.any(axis=0)], baseline)
    n_found = found.any(axis=1).sum()
    return f"{baseline.method} found an effect in {n_found:,} of {total} ({least}), for {terms}."


def _subnetwork_headline(result: SubnetworkResult) -> str:
    rule, table = f"edges with |t| > {result.threshold:g}", result.subnetworks
    least = f"least corrected p = {result.effects['p_fwe'].min():.2g}"
    if (found := table[table["p_fwe"] <= LEVEL]).empty:
        return f"NBS found no subnetwork of {rule} that is larger than chance gives ({least})."
    terms = _named(found["term"].unique(), result)
    return (
        f"NBS found {count(len(found), 'subnetwork')} of {rule} ({least}), for {terms}. The "
        f"largest has {count(found['n_edges'].iloc[0], 'edge')}. The test is of a whole "
        "subnetwork, and not of any one edge in it."
    )


def _named(terms: Iterable[str], baseline: Baseline) -> str:
    return listing(term_table(baseline.study.design)["label"][list(terms)], 4, "; ")


def _counts(table: pd.DataFrame, baseline: Baseline) -> str:
    """A table as text, with effects over each term's step and no column that holds nothing."""
    table = in_steps(table, baseline.study.design).dropna(axis="columns", how="all")
    whole = table.select_dtypes("Int64").astype("string").fillna("n/a")
    return tabulated(table.assign(**whole))
