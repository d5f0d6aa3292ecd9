"""Turn any failure to parse a file into a message that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capreg.errors import InputError


@contextmanager
def naming(path: Path) -> Iterator[None]:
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
