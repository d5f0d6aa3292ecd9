from pathlib import Path

import numpy as np
import pandas as pd
import pytest


class Scans:
    """Twelve subjects' series of six strongly connected regions, and ways to write them."""

    def __init__(self):
        random = np.random.default_rng(0)
        self.series = random.normal(size=(12, 60, 6)) @ random.normal(size=(6, 6))
        self.ids = tuple(f"sub-{i:02}" for i in range(1, 13))
        self.regions = ("Insula", "Pons", "V1", "Thalamus", "Cuneus", "Vermis")
        self.covariances = self.of(self.series)
        self.correlations = np.array([np.corrcoef(x.T) for x in self.series])

    @staticmethod
    def of(series):
        return np.array([np.cov(x.T, bias=True) for x in series])

    @property
    def halves(self):
        """The covariances if each half of a series is a run."""
        return (self.of(self.series[:, :30]) + self.of(self.series[:, 30:])) / 2

    def frames(self, series=None):
        series = self.series if series is None else series
        return [pd.DataFrame(x, columns=self.regions) for x in series]

    def write(self, name, items, **options):
        """Write an array or a frame for each subject, and return a pattern for the files."""
        for subject, item in zip(self.ids, items, strict=False):
            path = Path(name.replace("{}", subject))
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(item, pd.DataFrame):
                item.to_csv(path, **{"sep": "\t", "index": False, "na_rep": "n/a", **options})
            elif path.suffix == ".npy":
                np.save(path, item)
            else:
                np.savetxt(path, item, **options)
        return name.replace("{}", "*")


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Scans()
