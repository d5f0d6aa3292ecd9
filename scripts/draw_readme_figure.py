"""Redraw docs/images/demo.png from the study of `capreg demo`."""

from pathlib import Path

from matplotlib.figure import Figure

import capreg
from capreg.cli import demo_study

tables = demo_study.tables()
participants, regions = tables.pop("participants.tsv"), tables.pop("regions.tsv")
cohort = capreg.Cohort.from_series(list(tables.values()), ids=participants["participant_id"])
fit = capreg.fit(cohort, participants, "age * sex", adjust="site")

figure = Figure(figsize=(11, 5.6), layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=(2.4, 3.2))
titles = {"C1": "C1: the default network", "C2": "C2: the sensorimotor network"}
for ax, (component, title) in zip(top.subplots(1, 2), titles.items(), strict=True):
    capreg.plot.brain(fit, component, atlas=regions, ax=ax).set_title(title, y=0.95)
left, middle, right = bottom.subplots(1, 3, width_ratios=(1.25, 1, 1))
capreg.plot.scores(fit, "age", ax=left)
capreg.plot.effects(fit, ax=middle)
capreg.plot.null(fit, ax=right)
figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "demo.png", dpi=150)
