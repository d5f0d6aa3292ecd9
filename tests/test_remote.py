"""A real scheduler and two worker processes, on loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner
from voxel_study import planted, write_volumes

import capreg
from capreg import remote
from capreg.cli.app import app
from capreg.inference import permutation
from capreg.parallel import Workers

distributed = pytest.importorskip("distributed")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("workers"), free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port)]]
    commands += [["worker", address, "--nthreads", "1", "--no-nanny"]] * 2
    processes = [subprocess.Popen([*dask, *x, *local], cwd=folder, **QUIET) for x in commands]
    try:
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A study under relative paths, which the workers' own folder does not have."""
    study = capreg.simulate(60, 12, effects=["0.03 * age", "0.8 * (sex == 'M')"])
    monkeypatch.chdir(tmp_path)
    for name, series in zip(study.cohort.ids, study.series, strict=True):
        np.save(f"{name}.npy", series)
    study.table.to_csv("table.csv", index=False)
    return "sub-*.npy", "table.csv"


def analyse(pattern, table):
    fit = capreg.fit(capreg.read(pattern), table, "age + sex")
    return pd.concat([fit.effects(), pd.DataFrame(fit.null_distributions())])


def test_a_cluster_gives_the_local_result_and_gets_the_matrices_once(cluster, files, monkeypatch):
    expected, sent, scatter = analyse(*files), [], distributed.Client.scatter

    def record(client, sealed, **options):
        sent.append(type(sealed.value).__name__)
        return scatter(client, sealed, **options)

    monkeypatch.setattr(distributed.Client, "scatter", record)
    with remote.connect(cluster[0]):
        pd.testing.assert_frame_equal(analyse(*files), expected)
    assert sent.count("RobustSearch") == 1


def test_the_command_streams_images_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, labels, dispatch = planted(), set(), remote.dispatch
    study.table.to_csv("table.csv", index=False)
    pattern, mask = write_volumes(study.series, Path("images"))

    def record(client, run, *arguments):
        labels.add(run.args[0].__name__)
        return dispatch(client, run, *arguments)

    monkeypatch.setattr(remote, "dispatch", record)
    command = ["fit", str(pattern), "table.csv", "--mask", str(mask), "--no-report"]
    for options in (["--out", "here"], ["--out", "there", "--scheduler", cluster[0]]):
        assert CliRunner().invoke(app, command + options, catch_exceptions=False).exit_code == 0
    assert labels >= {"_inspect", "_reduce_all", "_draw"}
    for name in ("effects.tsv", "patterns.nii.gz"):
        assert Path("here", name).read_bytes() == Path("there", name).read_bytes()


def test_the_result_survives_the_death_of_a_worker(cluster, files, monkeypatch):
    (address, workers), expected = cluster, analyse(*files)
    count, batches = permutation._exceedances, []

    def kill_on_the_third_batch(values):
        batches.append(len(values))
        if len(batches) == 3:
            workers[0].kill()
        return count(values)

    monkeypatch.setattr(permutation, "_exceedances", kill_on_the_third_batch)
    with remote.connect(address):
        pd.testing.assert_frame_equal(analyse(*files), expected)
    assert workers[0].poll() is not None


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}"])
def test_an_unreachable_scheduler_is_refused_within_seconds(address):
    start = time.monotonic()
    with (
        pytest.raises(capreg.InputError, match="Cannot reach"),
        remote.connect(address.format(free_port())),
    ):
        pass
    assert time.monotonic() - start < 10


def cluster_in_threads(n_workers):
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=False,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        host="127.0.0.1",
        protocol="tcp",
        silence_logs=60,
    )


def lose_every_worker(cluster, client):
    """Stop the workers as a time limit does, with no chance to hand their data on."""
    for name in list(cluster.workers):
        del cluster.worker_spec[name]
        client.sync(cluster.workers.pop(name).close)


def products(*shared):
    function = np.multiply if shared else np.negative
    return Workers(progress=False).map(function, range(12), *shared, label="")


def test_the_data_are_sent_again_to_new_workers():
    with cluster_in_threads(1) as cluster, distributed.Client(cluster) as client:
        values = products(np.array(3))
        found = [next(values), next(values)]
        lose_every_worker(cluster, client)
        cluster.scale(1)
        assert [*found, *values] == list(range(0, 36, 3))


@pytest.mark.parametrize("shared", [(), (np.array(3),)])
def test_with_no_worker_left_the_wait_ends_in_one_line(monkeypatch, shared):
    monkeypatch.setattr(remote, "_POLL_SECONDS", 0.2)
    monkeypatch.setattr(remote, "_WORKER_SECONDS", 0.3)
    with cluster_in_threads(1) as cluster, distributed.Client(cluster) as client:
        values = products(*shared)
        next(values)
        lose_every_worker(cluster, client)
        with pytest.raises(capreg.InputError, match=r"^[^\n]*no worker for 0.3 s[^\n]*$"):
            list(values)


def test_an_adaptive_cluster_starts_from_no_workers():
    with cluster_in_threads(0) as cluster, distributed.Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
        assert list(products(np.array(3))) == list(range(0, 36, 3))


def test_a_tasks_own_error_is_not_taken_for_a_loss():
    with cluster_in_threads(1) as cluster, distributed.Client(cluster), pytest.raises(TypeError):
        list(products(None))
