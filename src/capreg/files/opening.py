"""Open files safely, and turn any failure to parse one into a message that names it."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capreg.errors import InputError

_MOST_EXPANSION = 100  # times; real series and images shrink at most about tenfold
_LARGEST_TEXT = 250 * 10**6  # bytes that compressed text may hold, however small it is
_CHUNK = 2**24


def read_bytes(path: Path) -> bytes:
    """The content of a file, which may be gzipped."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    chunks: list[bytes] = []
    with gzip.open(path) as file:
        while chunk := file.read(_CHUNK):
            chunks.append(chunk)
            require_plausible(path, file.tell(), _LARGEST_TEXT)
    return b"".join(chunks)


def require_plausible(path: Path, n_bytes: int, allowance: int) -> None:
    """Refuse a compressed file that holds far more than real data of its size would."""
    if n_bytes > max(allowance, _MOST_EXPANSION * path.stat().st_size):
        raise InputError(
            f"it expands to over {allowance // 10**6:,} MB and over {_MOST_EXPANSION} times its "
            "size, which is the limit for a compressed file. If it is sound, decompress it first."
        )


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Report what goes wrong inside as an `InputError` about `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except MemoryError:
        raise InputError(f"Cannot read {path}: it does not fit in the free memory.") from None
    except Exception as error:  # the parsers raise a dozen unrelated types on damaged files
        reason = getattr(error, "strerror", None) or f"it is damaged or of another format ({error})"
        raise InputError(f"Cannot read {path}: {reason}.") from error
