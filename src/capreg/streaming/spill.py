"""Keep decompressed series on disk, so that each pass need not decompress them again."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil

from capreg.arrays import Floats
from capreg.memory import fits


class Spill:
    """Arrays in one temporary file, which has no name and so cannot outlive the process."""

    def __init__(self, is_used: bool = True) -> None:
        self._is_used, self._lock = is_used, threading.Lock()
        self._file: IO[bytes] | None = None
        self._places: dict[Hashable, dict[str, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A remote worker is sent a new copy for each pass, so it would gain nothing."""
        return Spill, (False,)

    def get(self, key: Hashable, make: Callable[[], Floats]) -> Floats:
        """The array that was kept under `key`, or a new one, which is kept if there is room."""
        with self._lock:
            if self._file and key in self._places:
                return np.asarray(np.memmap(self._file, mode="r", **self._places[key]))
        array = make()
        with self._lock, suppress(OSError):  # a full disk costs only time
            if self._is_used:
                self._keep(key, array)
        return array

    def _keep(self, key: Hashable, array: Floats) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset = self._file.seek(0, 2)
        if _has_room(offset, array.nbytes):
            array.tofile(self._file)
            self._places[key] = {"offset": offset, "shape": array.shape, "dtype": array.dtype}


def _has_room(taken: int, more: int) -> bool:
    """As much must stay free as is taken: of the disk, and of memory if the folder lies in that."""
    folder = Path(tempfile.gettempdir())
    mounts = [x for x in psutil.disk_partitions(all=True) if folder.is_relative_to(x.mountpoint)]
    kind = max(mounts, key=lambda x: len(x.mountpoint)).fstype if mounts else ""
    needed = taken + 2 * more
    return needed < shutil.disk_usage(folder).free and (kind != "tmpfs" or fits(needed))
