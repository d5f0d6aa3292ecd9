"""Plots of a fit. Each draws on `ax`, or on a new figure, and returns the axes.

A `component` is a name such as "C2", or its number. `brain`, `image`, `patterns`, `networks`,
`dfd` and `replication` also take a loaded model.

Notes
-----
An `atlas` is one of the following, or a list of them. Two tables, two images, two montages or two
surfaces of one hemisphere are an error.

A table, as a CSV, TSV, xlsx or DataFrame, or a (p, 3) array
    The columns `x`, `y` and `z`, or `R`, `A` and `S`, are MNI coordinates in millimetres. A region
    without them is left off the maps. A column `name` names the regions, and a column `network`,
    `system`, `community` or `lobe` groups them.
A 3D NIfTI image in MNI space
    It has a whole number for each region, and 0 elsewhere. A table that comes with it needs a
    column that holds every value in the image, or one row for each value in rising order.
A CIFTI `.dlabel.nii`
    It gives the parcels' names, and the networks of a Schaefer atlas.
A `.surf.gii` for one hemisphere or for each
    It gives the cortical surface for a `.dlabel.nii`, or for dense CIFTI series.
A montage
    This is the name of one of MNE's, such as `"biosemi64"`, a `.fif` recording, a `DigMontage` or
    an `Info`, or a file that ends in `.loc`, `.locs`, `.eloc`, `.sfp`, `.elc`, `.elp`, `.csd` or
    `.bvef`. Channels are matched by name. Of a recording, either the EEG channels or the
    magnetometers are drawn, whichever are more. Planar gradiometers are not drawn.

Regions are matched by label if a column of the table, the image's values or the parcels' names hold
all their labels. Case and AFNI's `#` do not matter. Otherwise they are matched by order, and the
atlas must have as many regions as the series had, before or after any were dropped. An atlas that
shares most labels but would pair them differently by order is refused.

`brain` has five views. From above and from behind, the left of the head is on the left.

`"scalp"`
    The head from above, with the nose at the top.
`"slices"`
    Three slices through the strongest region, and the strongest axial slice away from it.
`"surface"`
    Each hemisphere from outside and from the midline. A volume is sampled on the fsaverage5 mesh
    that comes with nilearn, and nothing below the cortex is shown.
`"glass"`
    A disc for each region, which grows with its value. Each side view shows one hemisphere.
`"profile"`
    For other streamed series, the values in the order of the files.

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
