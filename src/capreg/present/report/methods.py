"""A methods paragraph that describes what one run did, and the works that it cites."""

from importlib.metadata import version

from capreg.analysis.posing import describe_space
from capreg.design.formula import Term
from capreg.inference import heldout
from capreg.inference.permutation import LEVEL
from capreg.messages import count
from capreg.present.findings import Findings
from capreg.result.result import Result

_REFERENCES = {
    "Bell and McCaffrey, 2002": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors "
    "for linear regression with multi-stage samples. Survey Methodology 28:169–181.",
    "Flury, 1984": "Flury BN (1984). Common principal components in k groups. Journal of the "
    "American Statistical Association 79:892–898.",
    "Haufe et al., 2014": "Haufe S, Meinecke F, Görgen K, Dähne S, Haynes JD, Blankertz B, "
    "Bießmann F (2014). On the interpretation of weight vectors of linear models in multivariate "
    "neuroimaging. NeuroImage 87:96–110.",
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


def paragraph(result: Result, n_draws: int) -> str:
    """The methods. `n_draws` is the number of bootstrap draws behind any pattern intervals."""
    patterns = "Components are shown as patterns (Haufe et al., 2014)"
    if n_draws:
        patterns += f", with percentile intervals from {n_draws} bootstrap refits of the search"
    return " ".join([*_model(result), *_search(result), *_inference(result), f"{patterns}."])


def references(text: str) -> list[str]:
    """The works that `text` cites."""
    return [reference for citation, reference in _REFERENCES.items() if citation in text]


def _terms(terms: tuple[Term, ...]) -> str:
    *others, last = (" × ".join(part.text for part in term) for term in terms)
    return f"{', '.join(others)} and {last}" if others else last


def _model(result: Result) -> list[str]:
    study, encoder = result.study, result.encoder
    sample = count(len(study.covariances), "subject" if study.persons is None else "scan")
    if study.persons is not None:
        sample += f" of {count(int(study.persons.max()) + 1, 'subject')}"
    matrices = _MATRICES.get(str(study.standardize), "covariance matrices")
    weights = "equally" if study.n_samples is None else "by its number of time points"
    sentences = [
        f"We applied Covariate Assisted Principal regression (Zhao et al., 2021), in capreg "
        f"{version('capreg')}, to the {matrices} of "
        f"{count(len(study.regions), study.noun)} in {sample}, weighting each scan {weights}.",
        f"We sought directions whose log variance is linear in {_terms(encoder.tested)}.",
    ]
    if encoder.adjusted:
        sentences.append(
            f"We controlled for {_terms(encoder.adjusted)} without searching for them."
        )
    if any(extra.by is None for extra in encoder.extras):
        sentences.append("Continuous adjusted terms entered as natural splines.")
    if by := dict.fromkeys(extra.by for extra in encoder.extras if extra.by):
        sentences.append(f"Their slopes could differ between large levels of {', '.join(by)}.")
    if study.within:
        sentences.append(
            "Each subject had its own level, so effects are of change within subjects."
        )
    return sentences


def _search(result: Result) -> list[str]:
    options, most = result.options, result.options.max_components
    how = {
        "auto": f"Components were added while they passed the test at {LEVEL}, up to {most}.",
        "dfd": f"Components were added while deviation from diagonality was below 2, up to {most}.",
    }.get(str(options.n_components), f"We extracted {count(result.n_components, 'component')}.")
    if options.n_components == "auto" and result.analysis.why_no_test:
        how = "We extracted 1 component."
    space = (
        f"Directions were constrained to {_CONSTRAINTS[options.constraint]}, and each component to "
        f"be {options.orthogonality} {'to' if options.orthogonality == 'orthogonal' else 'with'} "
        "the earlier ones."
    )
    if options.method == "common":
        space = "Directions were chosen among the common principal components (Flury, 1984)."
    reduced = result.study.space.describe()
    return [*reduced, space, *describe_space(result.analysis.problem, options), how]


def _inference(result: Result) -> list[str]:
    findings, options = Findings.of(result), result.options
    if findings.components["p_value"].isna().all():
        return ["No test was run, and the coefficients are in sample."]
    unit = "subject" if result.study.clusters is None else "cluster"
    sentences = [
        f"Each component was tested by flipping the signs of the tested terms’ residuals for whole "
        f"{unit}s (Winkler et al., 2014) and repeating the search, in up to "
        f"{options.n_permutations:,} permutations (seed {options.seed}), stepping down over "
        "components. The statistic was the geometric mean of the likelihood-ratio and score "
        "statistics at the direction found."
    ]
    if findings.effects is None:
        return [*sentences, "The sample was too small to estimate effects on held-out subjects."]
    errors = (
        "HC3 errors" if unit == "subject" else "cluster-robust errors (Mancl and DeRouen, 2001)"
    )
    return [
        *sentences,
        f"Effects were estimated by Gamma regression on held-out {unit}s, scored along directions "
        f"found on earlier folds only ({heldout.N_FOLDS} folds, averaged over {heldout.N_SHUFFLES} "
        f"shuffles), with {errors} and Satterthwaite degrees of freedom "
        "(Bell and McCaffrey, 2002).",
    ]
