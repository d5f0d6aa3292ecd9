"""`capreg demo`: simulate a study as files, and analyse them as a user would."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from capreg.cli import config
from capreg.cli.arguments import FIT, command, lasting
from capreg.cli.fit import analyse
from capreg.options import Options, Stage
from capreg.output import Folder

_STAGES = Stage.RUNNING | Stage.FOLDER
_PATHS = ("data/sub-*_timeseries.tsv", "data/participants.tsv")
_OPTIONS = {"formula": "age * sex", "adjust": "site", "atlas": "data/regions.tsv"}


@command(_STAGES)
def demo(**given: Any) -> None:
    """Simulate a resting-state study, write it as files, and analyse them. Needs no network.

    The results go to the folder `capreg-demo`, unless --out names another.
    """
    options = Options.of(_STAGES, given)
    out = options.out or Path("capreg-demo")
    folder = Folder(out, "demo", options.overwrite)
    from capreg.cli import demo_study, outputs

    words = [*_PATHS, *(word for name, x in _OPTIONS.items() for word in (f"--{name}", x))]
    typer.echo(f"{demo_study.TRUTH}\n\nIn {out}, this analysis is:")
    typer.echo(f"  capreg fit {shlex.join(words)}\n")
    data = outputs.encode({f"data/{name}": table for name, table in demo_study.tables().items()})
    with TemporaryDirectory() as scratch:
        Path(scratch, "data").mkdir()
        for name, content in data.items():
            Path(scratch, name).write_bytes(content)
        pattern, table, atlas = (str(Path(scratch, x)) for x in (*_PATHS, _OPTIONS["atlas"]))
        files, record = analyse([pattern], table, options.changed(FIT, _OPTIONS | {"atlas": atlas}))
    record["options"] |= _OPTIONS
    record["inputs"] = {"table": _PATHS[1], "files": [x for x in data if Path(x).match(_PATHS[0])]}
    entries = {"files": [_PATHS[0]], "table": _PATHS[1]} | Options.of(FIT, _OPTIONS).only(
        lasting(FIT)
    )
    files[config.NAME] = config.text("fit", entries, None).encode()
    folder.publish(data | files, record)
    typer.echo(folder.announcement(files))
