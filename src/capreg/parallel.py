"""Spread work over cores, with results that do not depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from capreg import remote
from capreg.memory import fits, free_bytes
from capreg.options import Options

Task = TypeVar("Task")
Value = TypeVar("Value")

_IS_IN_TASK = ContextVar("is_in_task", default=False)


@dataclass(frozen=True)
class Workers:
    """How work is run: on `n_jobs` cores (default all), with or without progress bars."""

    n_jobs: int | None = None
    progress: bool | None = None

    @classmethod
    def of(cls, options: Options) -> "Workers":
        return cls(options.n_jobs, options.progress)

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
                values = self._in_threads(function, tasks, shared)
            try:
                for value in values:
                    advance()
                    yield value
            finally:
                values.close()

    def _in_threads(
        self, function: Callable[..., Value], tasks: Sequence[Any], shared: Sequence[Any]
    ) -> Generator[Value, None, None]:
        """Only a few tasks run ahead of their reader, which bounds the memory of their results."""
        pool, pending = _threads(self.count, os.getpid()), deque[Future[Value]]()
        try:
            for task in tasks:
                pending.append(pool.submit(_as_task, function, task, *shared))
                if len(pending) > 2 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])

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
        """Apply `function` to the parts of an array operation, on this machine.

        Inside a task it runs them in turn, since the other cores have tasks of their own.
        """
        if self.count == 1 or len(parts) == 1 or _IS_IN_TASK.get():
            return [function(part) for part in parts]
        return list(self._in_threads(function, parts, ()))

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
    return _as_task(function, *(argument.value for argument in arguments))


def _as_task(function: Callable[..., Value], *arguments: Any) -> Value:
    token = _IS_IN_TASK.set(True)
    try:
        return function(*arguments)
    finally:
        _IS_IN_TASK.reset(token)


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
    """SLURM grants cores to a job without always confining it to them."""
    granted, present = os.environ.get("SLURM_CPUS_PER_TASK", ""), joblib.cpu_count()
    return min(int(granted) or present, present) if granted.isdecimal() else present


@cache
def _threads(count: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits no running threads."""
    return ThreadPoolExecutor(count, thread_name_prefix=f"capreg-{process}")
