from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from capreg.data.cohort import Cohort


@dataclass
class Sample:
    """A small simulated study whose first source grows with age."""

    series: list
    table: pd.DataFrame
    regions: list

    @property
    def ids(self):
        return list(self.table["participant_id"])

    @property
    def covariances(self):
        return np.array([np.cov(x, rowvar=False, bias=True) for x in self.series])

    @property
    def cohort(self):
        return Cohort.from_series(dict(zip(self.ids, self.series, strict=True)))

    def write(self, folder, name="{id}.txt", series=None):
        for i, x in enumerate(self.series if series is None else series):
            path = folder / name.format(id=self.ids[i], n=i + 1)
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(path, x)
        return folder / name.replace("{id}", "*").replace("{n}", "*").replace("{n:07}", "*")


@pytest.fixture
def sample():
    random = np.random.default_rng(7)
    n, p = 24, 6
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{i:02}" for i in range(1, n + 1)],
            "age": random.uniform(8, 30, n).round(2),
            "sex": ["F", "M"] * (n // 2),
            "site": ["north", "south", "west"] * (n // 3),
        }
    )
    mixing = random.normal(size=(p, p)) + 2 * np.eye(p)
    series = []
    for i, age in enumerate(table["age"]):
        sources = random.normal(size=(40 + i, p))
        sources[:, 0] *= np.exp(0.05 * (age - 19))
        series.append(sources @ mixing)
    return Sample(series, table, ["Insula", "Pons", "V1", "Caudate", "Putamen", "Cuneus"])
