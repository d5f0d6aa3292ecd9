"""Studies with no effect of the tested term, in which something else could pass for one."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import capreg
from scripts.cohorts import abide, abide_series, subset
from scripts.planting import network, plant
from scripts.simulations.settings import Case

SLOW = (0.3, 0.9)  # the range of the sources' autocorrelations


def _series(rng, effects, p=6, lengths=100, autocorrelation=(0, 0), scatter=0.2):
    """Orthogonal mixtures of p sources, the first of which have these log variances."""
    n = len(effects[0])
    logs = np.reshape(scatter, (-1, 1)) * rng.normal(size=(n, p))
    logs[:, : len(effects)] += np.transpose(effects)
    lengths = np.broadcast_to(lengths, n)
    sources = rng.normal(size=(p, n, lengths.max()))
    for source, rho in zip(sources, np.linspace(*autocorrelation, p), strict=True):
        if rho:
            source[:, 1:] *= np.sqrt(1 - rho**2)
            source[:] = lfilter([1], [1, -rho], source)
    maps = np.linalg.qr(rng.normal(size=(p, p))).Q
    mixed = sources.transpose(1, 2, 0) * np.exp(logs / 2)[:, None] @ maps
    return [scan[:length] for scan, length in zip(mixed, lengths, strict=True)]


def _case(series, formula="x", adjust=None, **columns):
    cohort = capreg.Cohort.from_series(series, time_axis="rows")
    return Case(cohort, pd.DataFrame(columns), formula, {"adjust": adjust, "standardize": "none"})


def _labels(codes):
    return [f"level {code}" for code in codes]


def interaction(seed, p=6, n=100, kinds="nf", size=1.0, apart=False, slope=0.0, uneven=False):
    """Strong main effects of two numbers (n) or factors (f), on one source or on two."""
    rng = np.random.default_rng([seed, 4])
    a, b = (rng.normal(size=n) if kind == "n" else rng.integers(2, size=n) for kind in kinds)
    if uneven:
        b = (np.arange(n) < n / 4) * 1
    first, second = (
        size * x * (0.5 if kind == "n" else 1) for x, kind in zip((a, b), kinds, strict=True)
    )
    effects = [first, second] if apart else [first + second + slope * a * b]
    columns = [x if kind == "n" else _labels(x) for x, kind in zip((a, b), kinds, strict=True)]
    series = _series(rng, effects, p, scatter=0.2 + 0.3 * b if uneven else 0.2)
    return _case(series, "a:b", "a + b", a=columns[0], b=columns[1])


def joint(seed, p=6, kind="f"):
    """The tested term follows the product of two adjusted ones, which both move one source."""
    rng = np.random.default_rng([seed, 4])
    a, b = rng.integers(2, size=(2, 100)) if kind == "f" else rng.normal(size=(2, 100)) * 0.7
    x, series = 1.5 * a * b + 0.7 * rng.normal(size=100), _series(rng, [1.0 * a + b], p)
    a, b = (_labels(a), _labels(b)) if kind == "f" else (a, b)
    return _case(series, adjust="a + b", x=x, a=a, b=b)


def tied_length(seed, p=6, n=100, lengths=(400, 60), spread=0, autocorrelation=(0.8, 0.8)):
    rng, x = np.random.default_rng([seed, 4]), np.arange(n) % 2
    lengths = np.take(lengths, x) + rng.integers(-spread, spread + 1, n)
    return _case(_series(rng, [0 * x], p, lengths, autocorrelation), x=x)


def site_level(seed, p=6, sizes=(10,) * 10):
    rng, site = np.random.default_rng([seed, 4]), np.repeat(np.arange(len(sizes)), sizes)
    effects = 0.4 * rng.normal(size=(p, len(sizes)))[:, site]
    return _case(_series(rng, effects, p), x=rng.normal(size=len(sizes))[site], site=_labels(site))


def confounded(seed, p=6, n=100, shape=np.square, on_variance=1.0, on_term=1.0):
    """A nuisance that moves a source and the tested term, in the same bent way."""
    rng = np.random.default_rng([seed, 4])
    m = rng.normal(size=n)
    series = _series(rng, [on_variance * shape(m.clip(-3, 3))], p)
    return _case(series, adjust="m", m=m, x=on_term * shape(m) + rng.normal(size=n))


def gain(seed, p=6, **simulation):
    rng = np.random.default_rng([seed, 4])
    x = rng.normal(size=100)
    return replace(_case(_series(rng, [0.4 * x] * p, p, **simulation), x=x), slope=0.4)


def small_noisy_group(seed):
    """A tenth of the subjects have heavy-tailed scatter and a third of the time points."""
    rng, x = np.random.default_rng([seed, 4]), (np.arange(100) < 10) * 1
    effects = 0.4 * x * rng.standard_t(3, size=(20, 100)).clip(-10, 10)
    return _case(_series(rng, effects, 20, np.where(x, 60, 180)), x=x)


def twins(seed):
    """The tested term belongs to the pair, and pairs differ with heavy tails."""
    rng, pair = np.random.default_rng([seed, 4]), np.arange(100) // 2
    effects = 0.4 * rng.standard_t(3, size=(6, 50)).clip(-10, 10)[:, pair]
    return _case(_series(rng, effects), x=rng.normal(size=50)[pair], twin_pair=pair)


def split_runs(seed):
    """Every scan has 240 time points, but one group's are centred in four runs."""
    rng, x = np.random.default_rng([seed, 4]), np.arange(100) % 2
    series = _series(rng, [0 * x], 6, 240, SLOW)
    return _case(
        [np.split(scan, 1 + 3 * split) for scan, split in zip(series, x, strict=True)], x=x
    )


def skewed_term(seed):
    """A log-normal tested term, with more scatter where it is large."""
    rng = np.random.default_rng([seed, 4])
    x = rng.lognormal(sigma=0.8, size=100)
    return _case(_series(rng, [0 * x], 20, scatter=0.2 * np.sqrt(x)), x=x)


def motion_everywhere(seed):
    """Motion moves a source and the tested term, and censoring for it shortens slow series."""
    rng = np.random.default_rng([seed, 4])
    motion, site = rng.lognormal(sigma=0.5, size=150), np.arange(150) % 3
    x = np.log(motion) + 0.5 * rng.normal(size=150)
    lengths = (
        (240 * np.exp(-0.3 * motion - 0.2 * x + 0.1 * rng.normal(size=150))).clip(30).astype(int)
    )
    series = _series(rng, [0.5 * motion, 0.3 * site], 6, lengths, SLOW)
    return _case(series, adjust="site + motion", x=x, motion=motion, site=_labels(site))


def spikes_in_a_group(seed):
    """Three scans of the smaller group have a spike of 500 times the variance."""
    rng, x = np.random.default_rng([seed, 4]), (np.arange(100) < 25) * 1
    return _case(spiked(rng, _series(rng, [0 * x])), x=x)


def spiked(rng, series, n_scans=3):
    """The first scans get one time point that multiplies their total variance by 500."""
    series = [scan.copy() for scan in series]
    for scan in series[:n_scans]:
        spike = rng.normal(size=scan.shape[1])
        scan[rng.integers(len(scan))] = spike * np.sqrt(
            500 * np.square(scan).sum() / (spike @ spike)
        )
    return series


def hidden_by_spikes(seed):
    """Not a null: a slope of 0.5, which three spiked scans should not hide."""
    rng = np.random.default_rng([seed, 4])
    x = rng.normal(size=100)
    return _case(spiked(rng, _series(rng, [0.5 * x])), x=x)


def noise_floor(seed):
    """Main effects on a source that every filter must share with the regions' own noise."""
    rng, mixing = np.random.default_rng([seed, 4]), np.hstack([np.full((10, 1), 0.5), np.eye(10)])
    table = pd.DataFrame({"a": rng.normal(size=100), "b": np.arange(100) % 2})
    study = capreg.simulate(table=table, effects=["0.5 * a + b"], mixing=mixing, seed=seed)
    return Case(study.cohort, table, "a:b", {"adjust": "a + b"})


def noisy_confounder(seed):
    """The adjusted motion is measured with as much error as it has spread."""
    rng = np.random.default_rng([seed, 4])
    motion, error, x = rng.normal(size=(3, 100))
    return _case(_series(rng, [0.3 * motion]), adjust="m", m=motion + error, x=x + 0.5 * motion)


def curve_given_line(seed):
    rng = np.random.default_rng([seed, 4])
    x = rng.uniform(-2, 2, 200)
    return _case(_series(rng, [0.8 * x, -0.5 * x]), "cr(x, df=3)", "x", x=x)


def change_by_group(seed):
    """Three visits of 40 people. Time and group have strong effects, and time:group has none."""
    rng, person = np.random.default_rng([seed, 4]), np.arange(120) // 3
    time, group = np.arange(120) % 3, person % 2
    effects = 0.4 * rng.normal(size=(6, 40))[:, person]
    effects[0] += 0.5 * time + group
    columns = {"time": time, "group": _labels(group), "participant_id": person}
    return _case(_series(rng, effects), "time:group", "time + group", **columns)


def few_subjects(seed):
    """20 subjects at two adjusted sites, with more regions than time points."""
    rng, site = np.random.default_rng([seed, 4]), np.arange(20) % 2
    series = _series(rng, [0.5 * site] * 5, 40, 30, SLOW)
    return _case(series, adjust="site", x=site + rng.normal(size=20), site=_labels(site))


def abide_cut(seed, share):
    """100 real scans, of which a random half keep only their first part."""
    (series, table), rng = abide_series(), np.random.default_rng([seed, 4])
    rows, x = rng.permutation(len(table))[:100], np.arange(100) % 2
    kept = [
        series[i][: int(len(series[i]) * (share if cut else 1))]
        for i, cut in zip(rows, x, strict=True)
    ]
    return _case(kept, adjust="site + motion", x=x, **table.iloc[rows].reset_index(drop=True))


def abide_interaction(seed):
    """100 real scans, with main effects of 0.5 and 1 planted in one network."""
    (cohort, table), rng = abide(), np.random.default_rng([seed, 4])
    rows, a, b = rng.permutation(len(table))[:100], rng.normal(size=100), np.arange(100) % 2
    planted, _ = plant(subset(cohort, rows), cohort, network, 0.5 * a + b, rng)
    columns = table.iloc[rows].assign(a=a, b=_labels(b))
    return Case(planted, columns, "a:b", {"adjust": "a + b + site + motion", "standardize": "none"})


def ignoring_length(setting, seed):
    """The same study with the guard off, so that only the search's own bounding protects it."""
    case = setting(seed)
    case.options["scan_length"] = "ignore"
    return case


TRAPS = {
    "interaction, one source": interaction,
    "interaction, two sources": partial(interaction, apart=True),
    "interaction, 400 subjects": partial(interaction, n=400, size=0.5),
    "two adjusted factors": joint,
    "length, 60 against 400": tied_length,
    "length, overlapping": partial(
        tied_length, n=400, lengths=(200, 120), spread=60, autocorrelation=SLOW
    ),
    "term constant within sites": site_level,
    "quadratic confounder": partial(confounded, n=400, on_variance=0.4),
    "wavy confounder": partial(confounded, shape=lambda m: np.sin(3 * m), on_term=1.5),
    "step confounder": partial(confounded, shape=lambda m: m > 0, on_variance=1.5, on_term=2),
    "gain alone": gain,
}
WIDER = {name: partial(setting, p=20) for name, setting in TRAPS.items()}
INTERACTIONS = {
    f"two {name}, {n} subjects": partial(interaction, n=n, kinds=kinds)
    for name, kinds in (("factors", "ff"), ("numbers", "nn"))
    for n in (100, 400)
}
PAIRS = {
    "small group, heavy tails, short scans": small_noisy_group,
    "interaction, unequal groups and scatter": partial(interaction, uneven=True),
    "interaction, repeated visits": change_by_group,
    "sites of 3 to 40, 20 regions": partial(
        site_level, p=20, sizes=(3, 3, 4, 5, 5, 6, 8, 10, 10, 15, 25, 40)
    ),
    "twins, heavy tails": twins,
    "gain, short and slow scans": partial(gain, p=20, lengths=30, autocorrelation=SLOW),
    "one run against four": split_runs,
    "skewed term, growing scatter": skewed_term,
    "motion, censoring and sites": motion_everywhere,
    "spikes in the smaller group": spikes_in_a_group,
    "curve given a strong line": curve_given_line,
    "product of two adjusted numbers": partial(joint, kind="n"),
    "20 subjects, 40 regions, sites": few_subjects,
}
LIMITS = {"interaction over a noise floor": noise_floor, "noisy confounder": noisy_confounder}
REAL = {
    "cut to a half": partial(abide_cut, share=1 / 2),
    "cut to a third": partial(abide_cut, share=1 / 3),
    "cut to a third, length ignored": partial(ignoring_length, partial(abide_cut, share=1 / 3)),
    "interaction": abide_interaction,
}
