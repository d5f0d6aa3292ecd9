"""Plots of a fit. Each draws on `ax`, or on a new figure, and returns the axes.

A `component` is a name such as "C2", or its number. `brain`, `image`, `patterns`, `networks` and
`dfd` also take a loaded model.

Examples
--------
>>> import capreg
>>> from matplotlib.figure import Figure
>>> study = capreg.simulate()
>>> fit = capreg.fit(study.cohort, study.table, "age * sex")
>>> left, right = Figure(figsize=(9, 3), layout="constrained").subplots(1, 2)
>>> capreg.plot.scores(fit, "age", by="sex", ax=left).get_xlabel()
'age'
>>> capreg.plot.patterns(fit, ax=right).get_xlabel()
'C1 pattern'
"""

from capreg.present.plots.bands import curve, power
from capreg.present.plots.brain import brain, image
from capreg.present.plots.correlations import connectivity, connectome, network_pairs
from capreg.present.plots.diagram import mediation
from capreg.present.plots.forests import forest, replication
from capreg.present.plots.inference import dfd, effects, null
from capreg.present.plots.regions import networks, patterns
from capreg.present.plots.subjects import influence, residuals, scores, trajectories

__all__ = [
    "brain",
    "connectivity",
    "connectome",
    "curve",
    "dfd",
    "effects",
    "forest",
    "image",
    "influence",
    "mediation",
    "network_pairs",
    "networks",
    "null",
    "patterns",
    "power",
    "replication",
    "residuals",
    "scores",
    "trajectories",
]
