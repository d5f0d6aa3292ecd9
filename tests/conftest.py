from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from capreg import Cohort

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real cohorts are not at ../shared/data")
    return folder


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
