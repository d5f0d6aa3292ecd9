"""The limits and habits of the machine: schedulers, pipes and shells."""

import os
import subprocess
import sys
from threading import Thread

import pytest

from capreg import InputError, kinds, memory, parallel
from capreg.cli import app


@pytest.mark.skipif(sys.platform != "linux", reason="needs control groups")
@pytest.mark.parametrize(
    ("membership", "file"),
    [
        (
            "9:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n0::/",
            "memory/slurm/job_7/memory.limit_in_bytes",
        ),
        ("4:memory:/docker/0a1b", "memory/memory.limit_in_bytes"),
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
    ],
)
def test_a_jobs_memory_limit_is_seen(tmp_path, monkeypatch, membership, file):
    monkeypatch.setattr(memory, "_CONTAINER", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(membership + "\n")
    assert memory.free_bytes() > 0
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("4096\n")
    assert memory.free_bytes() == 0


@pytest.mark.parametrize(("granted", "cores"), [("3", 3), ("128", 64), ("", 64), ("0", 64)])
def test_only_the_cores_that_slurm_grants_are_used(monkeypatch, granted, cores):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", granted)
    monkeypatch.setattr(parallel.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(parallel, "_cores", parallel._cores.__wrapped__)
    assert parallel.Workers().count == cores


def test_a_closed_pipe_loses_no_results(sample, tmp_path):
    pattern = sample.write(tmp_path)
    sample.table.to_csv(tmp_path / "table.csv", index=False)
    command = [sys.executable, "-c", "from capreg.cli.app import main; main()", "fit", pattern]
    command += ["table.csv", "--formula", "age", "--no-report", "--progress"]
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert subprocess.run(command, cwd=tmp_path, stdout=pipe, stderr=pipe).returncode == 0
    assert (tmp_path / "results" / "run.json").exists()


def test_windows_is_told_not_to_expand_a_formula(monkeypatch):
    given = {}
    monkeypatch.setattr(app, "app", given.update)
    monkeypatch.setattr(app, "_outliving_its_reader", lambda stream: stream)
    monkeypatch.setattr(app.signal, "signal", lambda *_: None)
    app.main()
    assert given["windows_expand_args"] is False


def test_counts_have_a_limit_and_seeds_have_none():
    assert kinds.whole(20).check("n_draws", 10**6) == 10**6
    assert kinds.SEED.check("seed", 2**70) == 2**70
    with pytest.raises(InputError, match="at most 1,000,000"):
        kinds.whole(20).check("n_draws", 10**9)


def test_a_task_may_split_its_work_without_waiting_for_the_pool():
    workers, results = parallel.Workers(n_jobs=2), []

    def outer():
        results.extend(workers.split(lambda x: sum(workers.split(abs, [x, -x])), [1, 2, 3, 4]))

    (thread := Thread(target=outer, daemon=True)).start()
    thread.join(20)
    assert results == [2, 4, 6, 8]
