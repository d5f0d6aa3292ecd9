"""`capreg demo`: simulate a study as files, and analyse them as a user would."""

import shlex
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from capreg.cli import options
from capreg.cli.fit import analyse, fit
from capreg.output import Folder

_PATHS = ("data/sub-*_timeseries.tsv", "data/participants.tsv")
_OPTIONS = {"formula": "age * sex", "adjust": "site", "atlas": "data/regions.tsv"}


def demo(
    out: options.Out = Path("capreg-demo"),
    overwrite: options.Overwrite = False,
    n_jobs: options.NJobs = None,
) -> None:
    """Simulate a resting-state study, write it as files, and analyse them. Needs no network."""
    folder = Folder(out, "demo", overwrite)
    from capreg.cli import demo_study, outputs

    words = [*_PATHS, *(word for name, x in _OPTIONS.items() for word in (f"--{name}", x))]
    typer.echo(f"{demo_study.TRUTH}\n\nIn {out}, this analysis is:")
    typer.echo(f"  capreg fit {shlex.join(words)}\n")
    data = outputs.encode({f"data/{name}": table for name, table in demo_study.tables().items()})
    defaults = {name: parameter.default for name, parameter in signature(fit).parameters.items()}
    with TemporaryDirectory() as scratch:
        Path(scratch, "data").mkdir()
        for name, content in data.items():
            Path(scratch, name).write_bytes(content)
        paths, atlas = [str(Path(scratch, x)) for x in _PATHS], Path(scratch, _OPTIONS["atlas"])
        chosen = {"paths": paths, "atlas": atlas, "out": out, "n_jobs": n_jobs}
        files, record = analyse(defaults | _OPTIONS | chosen)
    record["options"] |= _OPTIONS
    record["inputs"] = {"table": _PATHS[1], "files": [x for x in data if Path(x).match(_PATHS[0])]}
    folder.publish(data | files, record)
    typer.echo(folder.announcement(files))
