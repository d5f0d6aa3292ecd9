"""The simulated settings in which inference is calibrated. Each maps a seed to a study."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

import capreg
from scripts.cohorts import abide

N, T, P = 100, 100, 6


@dataclass
class Case:
    """The arguments of a fit, and the true slope of its first tested term."""

    cohort: capreg.Cohort
    table: pd.DataFrame
    formula: str
    options: dict = field(default_factory=dict)
    slope: float = 0.0
    truth: object = None

    def fit(self, **options):
        options = {"n_jobs": 1, "progress": False, **self.options, **options}
        return capreg.fit(self.cohort, self.table, self.formula, **options)


def _begin(seed):
    """A generator, and a table with a normal covariate and groups of a fifth and four fifths."""
    rng = np.random.default_rng([seed, 1])
    return rng, pd.DataFrame({"x": rng.normal(size=N), "group": (np.arange(N) < N / 5) * 1})


def _case(table, seed, formula="x", p=P, n_samples=T, options=None, slope=0.0, **simulation):
    simulation = {"effects": [], "scatter": 0.0, **simulation}
    study = capreg.simulate(len(table), p, n_samples, table=table, seed=seed, **simulation)
    return Case(study.cohort, table, formula, options or {}, slope, study)


def plain(seed, **simulation):
    return _case(_begin(seed)[1], seed, **simulation)


def tied_lengths(seed, slope=0.0, scatter=0.3):
    table = _begin(seed)[1]
    lengths, effects = np.where(table["group"], 60, 400), [slope * table["group"]]
    return _case(table, seed, "group", P, lengths, slope=slope, effects=effects, scatter=scatter)


def unequal_scatter(seed):
    """Scatter of 0.6 and 0.2 in log variance, about the same expected covariance."""
    rng, table = _begin(seed)
    spread = np.where(table["group"], 0.6, 0.2)
    return _case(table, seed, "group", effects=spread * rng.normal(size=(P, N)) - spread**2 / 2)


def heavy_tails(seed):
    rng, table = _begin(seed)
    logs = np.clip(0.4 * rng.standard_t(3, size=(P, N)), -7, 7)
    return _case(table, seed, "group", effects=logs, options={"standardize": "none"})


def confounded_site(seed):
    rng, table = _begin(seed)
    site = rng.integers(3, size=N)
    table = table.assign(
        site=np.array(list("ABC"))[site], group=(rng.random(N) < 0.2 + 0.3 * site) * 1
    )
    effects = rng.normal(scale=0.5, size=(P, 3))[:, site]
    return _case(table, seed, "group", options={"adjust": "site"}, effects=effects, scatter=0.2)


def skewed_nuisance(seed):
    """Log-normal motion, correlated 0.6 with x, with a slope of 0.3 to 0.9 per SD by site."""
    rng, table = _begin(seed)
    motion = np.exp(0.6 * rng.normal(size=N))
    motion, site = (motion - motion.mean()) / motion.std(), np.arange(N) % 3
    table = table.assign(
        x=0.6 * motion + 0.8 * table["x"], motion=motion, site=np.array(list("ABC"))[site]
    )
    effects = np.outer([1, -0.5, 0.5], (0.3 + 0.3 * site) * motion)
    options = {"adjust": "site + motion", "standardize": "none"}
    return _case(table, seed, options=options, effects=effects, scatter=0.2)


def small_sites(seed):
    rng, table = _begin(seed)
    site = np.repeat(np.arange(N), rng.integers(2, 6, size=N))[:N]
    effects = rng.normal(scale=0.5, size=(P, N))[:, site]
    table["site"] = [f"site {code}" for code in site]
    return _case(table, seed, options={"adjust": "site"}, effects=effects, scatter=0.2)


def abide_null(seed):
    """Age shuffled within site, plus a multiple of log motion of the same spread."""
    (cohort, table), rng = abide(), np.random.default_rng(seed)
    age = table.groupby("site")["age"].transform(lambda x: rng.permutation(x.to_numpy()))
    motion = np.log(table["motion"])
    table = table.assign(x=age + age.std() * motion / motion.std())
    return Case(cohort, table, "x", {"adjust": "site + motion", "rank": 10})


def one_component(seed, mixing=None, slope=0.5, p=P, scatter=0.2):
    return plain(seed, p=p, effects=[f"{slope} * x"], slope=slope, scatter=scatter, mixing=mixing)


def largest_eigenvalue(seed):
    axes = np.linalg.qr(np.random.default_rng([seed, 2]).normal(size=(P, P))).Q
    return one_component(seed, axes * np.exp(np.linspace(5, -2, P) / 2))


def oblique_sources(seed, slope=0.5):
    return one_component(seed, np.random.default_rng([seed, 2]).normal(size=(P, P)), slope)


def outliers(seed):
    """Three subjects have ten times the variance along a random direction of their own."""
    case, rng = one_component(seed), np.random.default_rng([seed, 2])
    series = list(case.truth.series)
    for subject in range(3):
        axis = rng.normal(size=P)
        axis /= np.linalg.norm(axis)
        series[subject] = series[subject] + (10**0.5 - 1) * np.outer(series[subject] @ axis, axis)
    case.cohort = capreg.Cohort.from_series(series)
    return case


def short_scans(seed, slope=0.0, **options):
    """30 time points of 100 regions, whose ten leading sources stand out."""
    maps = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 100))).Q
    maps[:, :10] *= np.linspace(2, 4, 10)
    effects = [f"{slope} * x"]
    return plain(
        seed, p=100, n_samples=30, mixing=maps, effects=effects, scatter=0.2, options=options
    )


def repeated(seed, term="x", families=False, slope_spread=0.0, ignore=False, **options):
    """1 to 5 visits of 100 subjects, who differ by 0.5 in log variance."""
    sizes = [1, 2, 3] if families else 1
    table = capreg.simulate(N, 1, 3, n_visits=range(1, 6), family_size=sizes, seed=seed).table
    rng = np.random.default_rng([seed, 1])
    subject = pd.factorize(table["participant_id"])[0]
    family = pd.factorize(table["family"])[0] if families else subject
    table["x"] = (rng.normal(size=N)[subject] + rng.normal(size=N)[family]) / 2**0.5
    # Random slopes must leave no trend in any mixture of sources. Within a person, that holds when
    # they pivot on the middle visit. Across people, when their mean effect is taken out.
    time, slopes = table["time"].to_numpy(), slope_spread * rng.normal(size=(P, N))[:, subject]
    if options.get("within"):
        effects = slopes * (time - table.groupby(subject)["time"].transform("mean").to_numpy())
    else:
        effects = slopes * time - (slope_spread * time) ** 2 / 2
    spreads = {"subject_scatter": 0.5, "family_scatter": 0.5 * families, "scatter": 0.1}
    options |= {"cluster": "family"} if families else {}
    case = _case(table, seed, term, options=options, effects=effects, **spreads)
    if ignore:
        return Case(capreg.Cohort.from_series(case.truth.series), table[[term]], term)
    return case


def opposite_slopes(seed):
    """Variance rises by 0.03 a year between people, and falls by 0.1 a year within them."""
    effects, spreads = (
        ["0.03 * (age - time - 50) - 0.1 * time"],
        {"subject_scatter": 0.5, "scatter": 0.1},
    )
    study = capreg.simulate(N, P, T, effects=effects, n_visits=range(1, 6), seed=seed, **spreads)
    return Case(study.cohort, study.table, "age", {"within": True}, -0.1)


NULLS = {
    "5 regions": partial(plain, p=5),
    "20 regions": partial(plain, p=20),
    "100 regions": partial(plain, p=100, n_samples=200),
    "scatter of 0.5": partial(plain, scatter=0.5),
    "autocorrelation 0.8": partial(plain, autocorrelation=0.8),
    "scan length tied to group": tied_lengths,
    "unequal scatter": unequal_scatter,
    "heavy tails": heavy_tails,
    "confounded site": confounded_site,
    "skewed nuisance": skewed_nuisance,
    "sites of 2 to 5": small_sites,
    "gain alone": partial(plain, effects=["0.4 * x"] * P, slope=0.4, scatter=0.2),
    "ABIDE": abide_null,
    "visits, between": repeated,
    "visits, varying slopes": partial(repeated, term="time", slope_spread=0.15),
    "visits, within": partial(repeated, term="time", slope_spread=0.15, within=True),
    "families": partial(repeated, families=True),
}
UNCLUSTERED = {
    f"{name}, ignored": partial(NULLS[name], ignore=True)
    for name in ("visits, between", "visits, varying slopes", "families")
}
SHORT_SCANS = {
    "rank 10": partial(short_scans, rank=10),
    "shrinkage 0.2": partial(short_scans, shrinkage=0.2),
    "shrinkage cv": partial(short_scans, shrinkage="cv"),
}
EFFECTS = {
    "largest eigenvalue": largest_eigenvalue,
    "oblique sources": oblique_sources,
    "oblique sources, slope 1.2": partial(oblique_sources, slope=1.2),
    "outliers": outliers,
}
SLOPES = {f"slope {x}": partial(one_component, slope=x, p=12) for x in (0.1, 0.15, 0.5)}
SLOPES["within people"] = opposite_slopes
WEAK_EFFECTS = {
    "5 regions": partial(one_component, slope=0.08, p=5),
    "20 regions": partial(one_component, slope=0.1, p=20),
    "three terms": lambda seed: _case(
        _begin(seed)[1], seed, "x * group", effects=["0.11 * x"], scatter=0.2
    ),
}
