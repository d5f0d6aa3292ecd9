import numpy as np

import capreg
from capreg.parallel import Workers


def test_a_check_keeps_to_n_jobs(tmp_path, monkeypatch):
    study, used, run = capreg.simulate(12, 51), set(), Workers.map
    for name, series in zip(study.cohort.ids, study.series, strict=True):
        np.save(tmp_path / f"{name}.npy", series)

    def spy(workers, *arguments, **options):
        used.add(workers.n_jobs)
        return run(workers, *arguments, **options)

    monkeypatch.setattr(Workers, "map", spy)
    assert not capreg.check(f"{tmp_path}/*.npy", study.table, "age", n_jobs=1).problems
    assert used == {1}
