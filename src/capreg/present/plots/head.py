"""Maps on the scalp, through MNE."""

import numpy as np
from matplotlib.axes import Axes

from capreg.arrays import Floats
from capreg.present.atlas.scalp import Scalp
from capreg.present.plots.canvas import INK
from capreg.present.plots.panels import Frame, mark


def draw(frame: Frame, scalp: Scalp, values: Floats) -> Axes:
    """The head from above, nose up. If some channels have no value, the others are ringed."""
    from mne import use_log_level
    from mne.viz import plot_topomap

    ax, (view,) = frame.views({"from above": (-1, 1, -1, 1)})
    values, limit = values[scalp.places], frame.limit
    is_shown = ~np.isnan(values)
    with use_log_level("error"):
        plot_topomap(
            np.nan_to_num(values),
            scalp.info,
            mask=None if is_shown.all() else is_shown,
            mask_params={"marker": "o", "markerfacecolor": "white", "markeredgecolor": INK},
            contours=0,
            extrapolate="head",
            res=128,
            cmap=frame.scale.cmap,
            vlim=(-limit, limit),
            axes=view,
            show=False,
        )
    view.autoscale(tight=True)
    mark(view, "L", "R")
    return ax
