"""Run tasks on a Dask cluster. Nothing here imports Dask unless it is in use.

joblib's Dask backend will not do: it scatters a large argument to one worker, which may die, and
it runs tasks on this machine when a single worker is left.
"""

import logging
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from capreg.errors import InputError

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 300
_POLL_SECONDS = 5.0
_MOST_LOSSES = 5  # in a row, with no task finished in between

_sent: dict[tuple[str, int], Any] = {}  # the futures of live objects, by client and identity


class Sealed:
    """A value that travels as it is. Dask would take a list, tuple or dataclass apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Lost(Exception):
    """The cluster has lost a task or its data."""


def active_client() -> Any:
    """The Dask client that the user has open, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        client = sys.modules["distributed"].Client.current()
    except ValueError:
        return None
    return client if client.status == "running" else None  # one that failed to connect lingers


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Send parallel work to the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. Install capreg with its "dask" extra.') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check that `dask scheduler` "
            "is running there, or leave out --scheduler to run on this machine."
        ) from None
    with client:
        yield


def dispatch(
    client: Any, run: Callable[..., Any], tasks: Sequence[Any], shared: Sequence[Any]
) -> Generator[Any, None, None]:
    """The results of `run(task, *shared)` in order, with each argument `Sealed`."""
    done = losses = 0
    while done < len(tasks):
        _await_worker(client)
        try:
            for value in _attempt(client, run, tasks[done:], shared):
                done, losses = done + 1, 0
                yield value
        except _Lost:
            if (losses := losses + 1) == _MOST_LOSSES:
                raise InputError(
                    f"Dask lost the same task {losses} times. Its workers may be running out of "
                    "memory: see their logs, and give them more memory or fewer threads."
                ) from None


def _attempt(
    client: Any, run: Callable[..., Any], tasks: Sequence[Any], shared: Sequence[Any]
) -> Iterator[Any]:
    """Send the data and run tasks, until all are done or something is lost."""
    pending = deque[Any]()
    try:
        arguments = [_scatter(client, value) for value in shared]
        for task in tasks:
            pending.append(client.submit(run, Sealed(task), *arguments, pure=False))
            if len(pending) > 3 * _threads(client):
                yield _result(client, pending.popleft())
        while pending:
            yield _result(client, pending.popleft())
    except CancelledError:
        raise _Lost from None
    finally:
        if client.status == "running":
            client.cancel(list(pending))


def _result(client: Any, future: Any) -> Any:
    from distributed import KilledWorker

    while not _ends_soon(future):
        if not _threads(client):
            raise _Lost
    try:
        return future.result()
    except KilledWorker:
        raise _Lost from None


def _ends_soon(future: Any) -> bool:
    from distributed import wait

    with suppress(TimeoutError, CancelledError):
        wait(future, timeout=_POLL_SECONDS)
    return future.status in ("finished", "error", "cancelled")


def _threads(client: Any) -> int:
    """The number of threads that the workers have now."""
    with suppress(OSError):
        if client.status == "running":
            return sum(client.nthreads().values())
    raise InputError("The connection to the Dask scheduler was lost. Start it, and run this again.")


def _await_worker(client: Any) -> None:
    import dask

    if _threads(client):
        return
    seconds = float(dask.config.get("capreg.worker-timeout", _WORKER_SECONDS))
    deadline = time.monotonic() + seconds
    demand = client.submit(int, pure=False)  # an adaptive cluster starts workers only for a task
    if not _ends_soon(demand):
        logging.getLogger("capreg").warning("Waiting up to %g s for a Dask worker.", seconds)
    while not _threads(client):
        if time.monotonic() > deadline:
            raise InputError(
                f"The Dask scheduler had no worker for {seconds:g} s. Start one with `dask worker "
                "ADDRESS`, or set DASK_CAPREG__WORKER_TIMEOUT to wait more seconds."
            )
        time.sleep(_POLL_SECONDS / 10)


def _scatter(client: Any, value: Any) -> Any:
    """Give every worker a copy, unless the cluster still holds one of this object."""
    key = client.id, id(value)
    if key in _sent and _sent[key].status == "finished":
        return _sent[key]
    try:
        future = client.scatter(Sealed(value), broadcast=True, hash=False, timeout=_POLL_SECONDS)
    except (OSError, KeyError):  # a worker left on the way
        raise _Lost from None
    if hasattr(value, "__weakref__"):
        _sent[key] = future
        weakref.finalize(value, _sent.pop, key, None)
    return future
