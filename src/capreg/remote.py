"""Run tasks on a Dask cluster. Nothing here imports Dask unless it is in use.

joblib's Dask backend will not do: it scatters a large argument to one worker, which may die, and
it runs tasks on this machine when a single worker is left.
"""

import sys
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from capreg.errors import InputError

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 60

_sent: dict[tuple[str, int], Any] = {}  # the futures of live objects, by client and identity


class Sealed:
    """A value that travels as it is. Dask would take a list, tuple or dataclass apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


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
    if not client.nthreads():
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler had no worker after {_WORKER_SECONDS} s. Start one with "
                "`dask worker ADDRESS`, or wait for them with client.wait_for_workers(n)."
            ) from None
    arguments = [_scatter(client, value) for value in shared]
    window, pending = 3 * sum(client.nthreads().values()), deque[Any]()
    try:
        for task in tasks:
            pending.append(client.submit(run, Sealed(task), *arguments, pure=False))
            if len(pending) > window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        client.cancel(list(pending))


def _scatter(client: Any, value: Any) -> Any:
    """Give every worker a copy, once for as long as the object lives."""
    key = client.id, id(value)
    if key in _sent and _sent[key].status == "finished":
        return _sent[key]
    future = client.scatter(Sealed(value), broadcast=True, hash=False)
    if hasattr(value, "__weakref__"):
        _sent[key] = future
        weakref.finalize(value, _sent.pop, key, None)
    return future
