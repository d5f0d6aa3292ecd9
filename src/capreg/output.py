"""Write files whole or not at all."""

import json
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

from capreg.errors import InputError

RECORD = "run.json"


def write_file(path: str | Path, content: bytes) -> Path:
    """Replace one file in a single step."""
    target = _resolve(path)
    with _scratch(target.parent, path) as scratch:
        (scratch / target.name).write_bytes(content)
        (scratch / target.name).replace(target)
    return Path(path)


class Folder:
    """Where a command's results go. Made before the work, so that a bad place is refused at once.

    Its `run.json` lists the files that the command wrote, and no other is ever replaced.
    """

    def __init__(self, path: Path, command: str, overwrite: bool) -> None:
        self.path, self.command, self.overwrite = path, command, overwrite
        self._target = _resolve(path)
        nearest = self._nearest_folder()
        with _scratch(nearest, path) as scratch:
            (scratch / self._target.relative_to(nearest)).mkdir(parents=True, exist_ok=True)
            self._earlier_files()

    def publish(self, files: Mapping[str, bytes], record: Mapping[str, Any]) -> None:
        """Write `files` by relative name, and the `record` of the run."""
        record = {"program": "capreg", "command": self.command, **record, "outputs": list(files)}
        text = json.dumps(record, indent=2, default=str) + "\n"
        with _scratch(self._nearest_folder(), self.path) as scratch:
            new, old = scratch / "new", scratch / "earlier"
            for name, content in {**files, RECORD: text.encode()}.items():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(content)
            earlier = self._earlier_files()
            if not self._target.exists():
                self._target.parent.mkdir(parents=True, exist_ok=True)
                new.rename(self._target)
                return
            for name in files:
                if name not in earlier and (self._target / name).exists():
                    raise InputError(
                        f"{self.path / name} is not part of the earlier result, so it will not be "
                        "replaced. Move it, or choose another --out."
                    )
            # The record leaves first and arrives last, so it never vouches for a mixture.
            moves = [(self._target / name, old / name) for name in earlier]
            _move_all(moves + [(new / name, self._target / name) for name in [*files, RECORD]])
        for folder in {(self._target / name).parent for name in earlier}:
            with suppress(OSError):  # it goes only if it is now empty
                folder.rmdir()

    def announcement(self, files: Mapping[str, bytes]) -> str:
        """A closing line on where the published files are."""
        report = f" Open {self.path / 'report.html'}" if "report.html" in files else ""
        return f"\nThe results are in {self.path}.{report}"

    def _nearest_folder(self) -> Path:
        """Renaming works only within one file system, so files are staged as near as can be."""
        return next(path for path in (self._target, *self._target.parents) if path.exists())

    def _earlier_files(self) -> list[str]:
        if not self._target.exists() or all(x.name.startswith(".") for x in self._target.iterdir()):
            return []
        try:
            record = json.loads((self._target / RECORD).read_bytes())
            is_ours = (record["program"], record["command"]) == ("capreg", self.command)
            names = [RECORD, *record["outputs"]]
        except (OSError, ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise InputError(
                f"{self.path} holds files that are not a result of capreg {self.command}. Give "
                "--out a new or empty folder."
            )
        if not self.overwrite:
            raise InputError(
                f"{self.path} holds an earlier result. Add --overwrite to replace it, or choose "
                "another --out."
            )
        paths = {name: self._target / name for name in names}
        return [
            name
            for name, path in paths.items()
            if path.is_file() and path.parent.resolve().is_relative_to(self._target)
        ]


def _resolve(path: str | Path) -> Path:
    """The real place of a path, which need not exist yet."""
    try:
        target = Path(path).expanduser().resolve()
        with suppress(FileNotFoundError):
            target.stat()
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"Cannot write {path}: {reason}.") from None
    return target


@contextmanager
def _scratch(parent: Path, shown: str | Path) -> Iterator[Path]:
    """A hidden folder for work in progress. `shown` is the place that the user asked for."""
    folder = parent / f".capreg-{token_hex(4)}"
    try:
        folder.mkdir()
        yield folder
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or undo those that were made."""
    done = []
    with _uninterrupted():
        try:
            for source, destination in moves:
                destination.parent.mkdir(parents=True, exist_ok=True)
                source.rename(destination)
                done.append((source, destination))
        except OSError:
            for source, destination in reversed(done):
                destination.rename(source)
            raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Let the last few renames finish, whatever is pressed."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
