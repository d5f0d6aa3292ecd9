"""Refuse a job that cannot fit before any of it is allocated."""

from pathlib import Path

import psutil

from capreg.errors import InputError

_ALWAYS_FITS = 2**25
_CONTAINER = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def require_matrices(n: int, p: int, copies: float = 1.0) -> None:
    """Refuse unless `copies` stacks of n float64 matrices of p regions fit in free memory."""
    require(
        8 * n * p * p * copies,
        f"{n:,} matrices of {p:,} × {p:,} regions need",
        "Use a coarser atlas, or give capreg.read files of the series: it streams those, and "
        "reduces them to rank (--rank) dimensions.",
    )


def require(needed: float, what: str, remedy: str) -> None:
    """Refuse unless `needed` bytes fit in free memory. `what` ends in a verb, as in "It needs"."""
    if not fits(needed):
        raise InputError(
            f"{what} {needed / 1e9:,.2f} GB of memory, and {free_bytes() / 1e9:,.2f} GB is free. "
            + remedy
        )


def fits(needed: float) -> bool:
    """Whether `needed` bytes fit in free memory."""
    return needed <= _ALWAYS_FITS or needed <= free_bytes()


def free_bytes() -> int:
    """The memory left under the tightest of the machine's, process's and container's limits."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if psutil.LINUX:
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
        free += [limit - used.rss for limit in _container_limits()]
    return max(0, min(free))


def _container_limits() -> list[int]:
    """The limits that Docker or a cluster's scheduler put on this process's control groups."""
    files = []
    try:
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            folders = (group, *group.parents)  # a job's limit is set above the group of its step
            if not controllers:  # version 2 has one tree for all
                files += [_CONTAINER / x / "memory.max" for x in folders]
            elif "memory" in controllers.split(","):
                files += [_CONTAINER / controllers / x / "memory.limit_in_bytes" for x in folders]
        limits = [file.read_text().strip() for file in files if file.is_file()]
    except OSError:
        return []
    return [int(limit) for limit in limits if limit.isdigit()]
