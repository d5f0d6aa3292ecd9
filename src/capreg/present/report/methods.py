"""A methods paragraph that describes what one run did, and the works that it cites."""

from collections import Counter
from importlib.metadata import version

from capreg.analysis.posing import describe_space
from capreg.inference import heldout
from capreg.inference.permutation import LEVEL
from capreg.messages import count
from capreg.present.atlas import Atlas
from capreg.present.connectivity import has_pairs
from capreg.present.findings import Findings
from capreg.present.terms import terms_adjusted, terms_tested
from capreg.present.text import joined
from capreg.result.result import Result

_REFERENCES = {
    "Bell and McCaffrey, 2002": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors "
    "for linear regression with multi-stage samples. Survey Methodology 28:169–181.",
    "DerSimonian and Laird, 1986": "DerSimonian R, Laird N (1986). Meta-analysis in clinical "
    "trials. Controlled Clinical Trials 7:177–188.",
    "Flury, 1984": "Flury BN (1984). Common principal components in k groups. Journal of the "
    "American Statistical Association 79:892–898.",
    "Haufe et al., 2014": "Haufe S, Meinecke F, Görgen K, Dähne S, Haynes JD, Blankertz B, "
    "Bießmann F (2014). On the interpretation of weight vectors of linear models in multivariate "
    "neuroimaging. NeuroImage 87:96–110.",
    "Holm, 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6:65–70.",
    "Mancl and DeRouen, 2001": "Mancl LA, DeRouen TA (2001). A covariance estimator for GEE with "
    "improved small-sample properties. Biometrics 57:126–134.",
    "Winkler et al., 2014": "Winkler AM, Ridgway GR, Webster MA, Smith SM, Nichols TE (2014). "
    "Permutation inference for the general linear model. NeuroImage 92:381–397.",
    "Zhao et al., 2021": "Zhao Y, Wang B, Mostofsky SH, Caffo BS, Luo X (2021). Covariate Assisted "
    "Principal regression for covariance matrix outcomes. Biostatistics 22:629–645.",
}
_MATRICES = {"correlation": "correlation matrices", "trace": "covariance matrices of unit trace"}
_CONSTRAINTS = {
    "pooled": "unit variance under the pooled covariance",
    "mean": "unit variance under the mean covariance",
    "identity": "unit length",
}
_BOUNDING = (
    "Each matrix was whitened by the mean matrix, and its eigenvalues were bounded and brought to "
    "a common sum, which removes the scan’s overall gain and limits the effect of outliers."
)


def paragraph(result: Result, atlas: Atlas, n_draws: int) -> str:
    """The methods. `n_draws` is the number of bootstrap draws behind any pattern intervals."""
    sentences = [*_model(result), *_search(result), *_tests(result), *_effects(result)]
    return " ".join([*sentences, *_maps(result, atlas, n_draws)])


def references(text: str) -> list[str]:
    """The works that `text` cites."""
    return [reference for citation, reference in _REFERENCES.items() if citation in text]


def _model(result: Result) -> list[str]:
    study, encoder = result.study, result.encoder
    sample = count(len(study.covariances), "subject" if study.persons is None else "scan")
    if study.persons is not None:
        sample += f" of {count(int(study.persons.max()) + 1, 'subject')}"
    matrices = _MATRICES.get(str(study.standardize), "covariance matrices")
    sentences = [
        f"We applied Covariate Assisted Principal regression (Zhao et al., 2021), in capreg "
        f"{version('capreg')}, to the {matrices} of "
        f"{count(len(study.regions), study.noun)} in {sample}.",
        f"We sought directions whose log variance is linear in {terms_tested(result, 'and')}.",
    ]
    sentences[1:1] = _left_out(result)
    if study.band:
        sentences.insert(1, study.band.describe())
    if encoder.adjusted:
        sentences.append(f"We controlled for {terms_adjusted(result)} without searching for them.")
    if any(len(extra.knots) > 1 for extra in encoder.extras):
        sentences.append("Continuous adjusted terms entered as natural splines.")
    if steps := [extra.source for extra in encoder.extras if len(extra.knots) == 1]:
        sentences.append(f"A step in {joined(steps)} was controlled for too.")
    if by := dict.fromkeys(extra.by for extra in encoder.extras if extra.by):
        sentences.append(f"Their slopes could differ between large levels of {', '.join(by)}.")
    if any(extra.times for extra in encoder.extras):
        sentences.append("Products of adjusted terms were controlled for too.")
    if study.within:
        sentences.append(
            "Each subject had its own level, so effects are of change within subjects."
        )
    return [*sentences, *study.decisions]


def _left_out(result: Result) -> list[str]:
    study, where = result.study, result.options.where
    names = {"subject": "subject" if study.persons is None else "scan", "region": study.noun}
    causes = Counter((x.kind, study.cause(x)) for x in study.exclusions if x.kind in names)
    parts = [f"{count(n, names[kind])} ({cause})" for (kind, cause), n in causes.items()]
    parts += [
        f"{x.name} of the {x.kind} ({x.reason})" for x in study.exclusions if x.kind not in names
    ]
    sentences = [f"Subjects had to meet the condition {where}."] * isinstance(where, str)
    return sentences + [f"We left out {joined(parts)}."] * bool(parts)


def _search(result: Result) -> list[str]:
    options, most = result.options, result.options.max_components
    how = {
        "auto": f"Components were added while they passed the test at {LEVEL}, up to {most}.",
        "dfd": f"Components were added while deviation from diagonality was below 2, up to {most}.",
    }.get(str(options.n_components), f"We extracted {count(result.n_components, 'component')}.")
    if options.n_components == "auto" and result.analysis.why_no_test:
        how = "We extracted 1 component."
    search = {
        "robust": "Directions were found by capreg’s robust search, which is capreg’s own "
        "estimator of the authors’ model, and not the likelihood that they published. "
        f"{_BOUNDING} These matrices were regressed on the tested terms, with each scan weighted "
        "by its precision. The direction of greatest change was sought twice, with equal weights "
        "on the principal axes and with lower weights on those of small variance, and the better "
        "supported one was kept. Each component’s signal was uncorrelated with the earlier ones.",
        "cap": "Directions maximised the likelihood that the authors published. They were "
        f"constrained to {_CONSTRAINTS[options.constraint]}, and each component to be "
        f"{options.orthogonality} {'to' if options.orthogonality == 'orthogonal' else 'with'} "
        "the earlier ones.",
        "common": "Directions were chosen among the common principal components (Flury, 1984), "
        "by the likelihood that the authors published.",
    }[options.search]
    reduced = result.study.space.describe()
    return [*reduced, search, *describe_space(result.analysis.problem, options), how]


def _tests(result: Result) -> list[str]:
    findings, options = Findings.of(result), result.options
    if findings.overall is None:
        return ["No test was run, and the coefficients are in sample."]
    is_robust = options.search == "robust"
    statistic = (
        "the size of the change along the direction found, in standard deviations above chance"
        if is_robust
        else "the geometric mean of the likelihood-ratio and score statistics at that direction"
    )
    sentences = [
        f"Each component was tested by flipping the signs of the tested terms’ residuals for whole "
        f"{_unit(result)}s (Winkler et al., 2014) and repeating the search for its direction, in "
        f"up to {options.n_permutations:,} permutations (seed {options.seed}), stepping down over "
        f"components. The statistic was {statistic}.",
        "Whether connectivity changes at all was tested by sign flips too, on the larger of the "
        "strongest direction’s change and the whole matrix’s, each standardised by chance.",
    ]
    if not is_robust:
        sentences.append(f"That test is capreg’s own, and uses bounded matrices. {_BOUNDING}")
    if len(findings.overall) > 2:
        sentences.append(
            "Each term was also tested given the others, with correction for their number "
            "(Holm, 1979)."
        )
    if findings.overall["correlation"].notna().any():
        sentences.append(
            "Held-out correlations come from cross-validated ridge regression on those matrices."
        )
    if findings.total is not None:
        sentences.append(
            "Total variance was tested by Gamma regression, with correction over the reported "
            "effects (Holm, 1979)."
        )
    return sentences


def _effects(result: Result) -> list[str]:
    findings, unit = Findings.of(result), _unit(result)
    if findings.overall is None:
        return []
    if findings.effects is None:
        return ["The sample was too small to estimate effects on held-out subjects."]
    errors = (
        "HC3 errors" if unit == "subject" else "cluster-robust errors (Mancl and DeRouen, 2001)"
    )
    n_shuffles = len(result.analysis.regressions(result.options.seed, False))
    weights = "equally" if result.study.n_samples is None else "by its number of time points"
    return [
        f"Effects were estimated by Gamma regression on held-out {unit}s, weighting each scan "
        f"{weights}. Subjects were scored along directions found on earlier folds only "
        f"({heldout.N_FOLDS} folds, averaged over {n_shuffles} shuffles), with {errors} "
        "and Satterthwaite degrees of freedom (Bell and McCaffrey, 2002).",
        "Error in a direction shrinks the held-out estimate and inflates the in-sample one, so "
        "each interval was widened towards the latter, to reach the effect along the true "
        "direction.",
        "Plots of scores and standardised effect sizes use ten-fold cross-validated scores.",
    ]


def _maps(result: Result, atlas: Atlas, n_draws: int) -> list[str]:
    has_edges = result.study.space.has_edges
    sentences = ["Components are shown as patterns (Haufe et al., 2014)."]
    if n_draws:
        how = "the largest standardised deviation in each refit" if has_edges else "Holm’s method"
        sentences.append(
            f"Their intervals come from {n_draws} bootstrap refits of the search, and each "
            f"{result.study.noun}’s test was corrected by {how}. A location is given only where "
            "the cosine between the patterns of two half samples was over half way from its value "
            "under flipped signs to 1."
        )
    if has_edges and has_pairs(atlas) and Findings.of(result).connectivity_changes:
        sentences.append(
            f"Mean correlations by {atlas.grouping} were tested by sign flips, with correction "
            "over all pairs and terms by the largest statistic."
        )
    return sentences


def _unit(result: Result) -> str:
    return "subject" if result.study.clusters is None else "cluster"
