"""Spread work over cores, with results that do not depend on how many there are."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from capreg import remote
from capreg.errors import InputError
from capreg.memory import fits, free_bytes

Task = TypeVar("Task")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Workers:
    """How work is run: on `n_jobs` cores (default all), with or without progress bars."""

    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.n_jobs == 0:
            raise InputError("n_jobs must be a number of cores, or -1 for all of them; got 0.")

    @property
    def count(self) -> int:
        """The number of cores in use. As in joblib, -1 is all and -2 is all but one."""
        n_jobs = self.n_jobs or -1
        return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)

    def map(
        self, function: Callable[..., Value], tasks: Sequence[Any], *shared: Any, label: str
    ) -> Generator[Value, None, None]:
        """Yield `function(task, *shared)` for each task, in order.

        Tasks run in threads or, while a Dask client is open and `n_jobs` is not 1, on its workers.
        Closing the generator abandons those that have not begun.
        """
        with one_blas_thread(), self._bar(label, len(tasks)) as advance:
            if client := self._client:
                values = remote.dispatch(client, partial(_unseal, function), tasks, shared)
            elif self.count == 1 or len(tasks) == 1:
                values = (function(task, *shared) for task in tasks)
            else:
                pool = joblib.Parallel(self.count, prefer="threads", return_as="generator")
                values = pool(joblib.delayed(function)(task, *shared) for task in tasks)
            try:
                for value in values:
                    advance()
                    yield value
            finally:
                with warnings.catch_warnings(action="ignore"):  # joblib warns of abandoned tasks
                    values.close()

    def holding(self, n_bytes: float) -> "Workers":
        """As many of these workers as there is room for, if each holds this much."""
        if fits(2 * n_bytes * self.count) or self._client:
            return self
        return replace(self, n_jobs=max(1, int(free_bytes() / 2 // n_bytes)))

    def reachable(self, path: Path) -> Path:
        """The path as these workers must be given it. Remote ones have other working folders."""
        return path.absolute() if self._client else path

    @property
    def _client(self) -> Any:
        return None if self.n_jobs == 1 else remote.active_client()

    def split(self, function: Callable[[Task], Value], parts: Sequence[Task]) -> list[Value]:
        """Apply `function` to the parts of an array operation that takes milliseconds.

        joblib needs about 10 ms to hand back results, so these go to a standing thread pool.
        """
        if self.count == 1 or len(parts) == 1:
            return [function(part) for part in parts]
        return list(_threads(self.count, os.getpid()).map(function, parts))

    @contextmanager
    def _bar(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        if total < 2 or not (_is_watched() if self.progress is None else self.progress):
            yield lambda: None
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=_is_watched()) as bar:
            task = bar.add_task(label, total=total)
            yield lambda: bar.advance(task)


SERIAL = Workers(n_jobs=1, progress=False)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS on the calling thread: its own pool changes rounding and fights with ours."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


@one_blas_thread()
def _unseal(function: Callable[..., Value], *arguments: remote.Sealed) -> Value:
    return function(*(argument.value for argument in arguments))


def _is_watched() -> bool:
    from rich.console import Console

    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (SciPy brings a second BLAS, which must load to be found)

    return ThreadpoolController()


@cache
def _cores() -> int:
    return joblib.cpu_count()


@cache
def _threads(count: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits no running threads."""
    return ThreadPoolExecutor(count, thread_name_prefix=f"capreg-{process}")
