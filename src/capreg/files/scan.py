"""What every parser returns."""

from dataclasses import dataclass
from typing import Literal

from capreg.arrays import Floats

TimeAxis = Literal["rows", "columns"]


@dataclass(frozen=True, eq=False)
class Scan:
    """One run's series, or one matrix, laid out as it was stored.

    Attributes
    ----------
    name : what messages call it.
    values : (rows, columns), with NaN where a value is missing.
    row_labels, column_labels : where the file has them.
    time_axis : where time runs, if the file itself settles that.
    subject, visit, n_samples : set where a file of many subjects gives them.
    """

    name: str
    values: Floats
    row_labels: tuple[str, ...] | None = None
    column_labels: tuple[str, ...] | None = None
    time_axis: TimeAxis | None = None
    subject: str | None = None
    visit: str | None = None
    n_samples: float | None = None
