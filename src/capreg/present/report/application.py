"""The report on a saved model's use in a new cohort."""

from collections.abc import Sequence

import pandas as pd

from capreg.present.effects import Scale, change_cells
from capreg.present.plots import forests
from capreg.present.replication import in_training, verdict
from capreg.present.report.drawing import draw
from capreg.present.report.page import Block, Bullets, Gallery, Section, Table, Text
from capreg.result.saving import SavedModel

_MOST_TERMS = 6
_METHOD = (
    "The directions were fixed by the training study. Their {0.changing} in the new scans was "
    "regressed on the terms by {0.regression}, with robust errors, and the adjusted terms were "
    "fitted afresh. The p-values are two-sided, and are not corrected."
)


def sections(
    model: SavedModel,
    lines: Sequence[str],
    replication: pd.DataFrame | None,
    deviations: pd.DataFrame | None,
) -> list[Section]:
    """`lines` say what was read, and why either table is missing."""
    found = [] if replication is None else [Section("Replication", _replicated(model, replication))]
    if deviations is not None:
        columns = {
            "Scans": deviations.count(),
            "Mean": deviations.mean(),
            "SD": deviations.std(),
            "Beyond ±2": (deviations.abs() > 2).sum(),
        }
        caption = (
            "Each scan’s score against what its covariates predict. In the training population the "
            "mean is 0, the SD is 1, and about 5% lie beyond ±2."
        )
        table = pd.DataFrame(columns).reset_index(names="Component")
        found.append(Section("Deviations", [Table(caption, table)]))
    return [*found, Section("Data", [Bullets(lines)])]


def _replicated(model: SavedModel, new: pd.DataFrame) -> list[Block]:
    old, scale = in_training(model, new), Scale.of(model)
    cells = change_cells(new, show=scale.show)
    if old["estimate"].notna().any():
        cells["Training, held out"] = old["estimate"].map(scale.show)
    blocks: list[Block] = [Text(" ".join(x), "lead")] if (x := verdict(model, new)) else []
    caption = "Effects of one unit, with their 95% intervals."
    pictures = [
        draw(f"replication_{number}", caption, forests.replication, model, new, term)
        for number, term in enumerate(new["term"].unique()[:_MOST_TERMS], 1)
    ]
    table = Table(f"Change in {scale.changing} for one unit of each term.", cells)
    return [*blocks, table, Gallery(pictures), Text(_METHOD.format(scale), "small")]
