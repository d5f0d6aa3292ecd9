import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from capreg.errors import InputError
from capreg.output import Folder, write_file

FIRST = {"a.tsv": b"1", "figures/b.svg": b"2"}


def contents(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


@pytest.fixture
def out(tmp_path):
    Folder(tmp_path / "deep" / "out", "fit", False).publish(FIRST, {})
    return tmp_path / "deep" / "out"


def test_overwriting_replaces_the_result_and_nothing_else(out):
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        Folder(out, "fit", False)
    Folder(out, "fit", True).publish({"a.tsv": b"3"}, {})
    assert sorted(x.name for x in out.iterdir()) == ["a.tsv", "notes.txt", "run.json"]
    assert (out / "a.tsv").read_bytes() == b"3"


def test_other_files_are_never_replaced(out):
    (out / "report.html").write_text("mine")
    before = contents(out.parent)
    with pytest.raises(InputError, match="not part of the earlier result"):
        Folder(out, "fit", True).publish({"a.tsv": b"3", "report.html": b"4"}, {})
    for place, command in ((out, "apply"), (out.parent, "fit")):
        with pytest.raises(InputError, match="not a result of"):
            Folder(place, command, True)
    with pytest.raises(InputError, match="Cannot write"):
        Folder(out / "a.tsv", "fit", True)
    assert contents(out.parent) == before


def test_a_record_cannot_reach_outside_its_folder(out):
    (out.parent / "mine.txt").write_text("mine")
    record = json.loads((out / "run.json").read_text()) | {"outputs": ["../mine.txt"]}
    (out / "run.json").write_text(json.dumps(record))
    Folder(out, "fit", True).publish({}, {})
    assert (out.parent / "mine.txt").exists()


@pytest.mark.parametrize("method", ["write_bytes", "rename"])
@pytest.mark.parametrize("step", range(3))
def test_a_failure_at_any_step_leaves_the_earlier_result(out, monkeypatch, method, step):
    before, original, calls = contents(out), getattr(Path, method), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == 1 + step * (2 if method == "rename" else 1):
            raise OSError(28, "No space left on device")
        return original(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(InputError, match="No space"):
        Folder(out, "fit", True).publish({"a.tsv": b"3", "c.tsv": b"4"}, {})
    assert contents(out) == before


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_while_writing_leaves_no_partial_output(out):
    code = """if True:
        import os, pathlib, sys
        from capreg.output import Folder
        write = pathlib.Path.write_bytes
        pathlib.Path.write_bytes = lambda *x: (write(*x), os.kill(os.getpid(), 9))
        Folder(pathlib.Path(sys.argv[1]), "fit", True).publish({"a.tsv": b"3"}, {})"""
    before = contents(out)
    for place in (out, out.with_name("new")):
        assert subprocess.run([sys.executable, "-c", code, place]).returncode == -signal.SIGKILL
    assert {name: x for name, x in contents(out).items() if name[0] != "."} == before
    assert not out.with_name("new").exists()


def test_one_file_is_replaced_cleanly(tmp_path):
    for content in (b"1", b"2"):
        write_file(tmp_path / "x", content)
    assert contents(tmp_path) == {"x": b"2"}
    with pytest.raises(InputError, match="Cannot write"):
        write_file(tmp_path / "absent" / "x", b"")


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and home folders")
@pytest.mark.parametrize(
    "name",
    ["loop", "loop/x", "~no-such-user/x", "x" * 300, "new/" + "x" * 300, "a/" * 3000, "a\0"],
    ids=lambda name: repr(name[:16]),
)
def test_an_impossible_place_is_refused_before_the_work(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="Cannot write"):
        Folder(Path(name), "fit", False)
    with pytest.raises(InputError, match="Cannot write"):
        write_file(name, b"")
    assert [x.name for x in tmp_path.iterdir()] == ["loop"]
