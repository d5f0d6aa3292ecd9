"""Time the commands, and what the report adds for three components, each in a new process."""

from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.benchmarks.timing import command_seconds
from scripts.cohorts import ABIDE_COMMAND, DATA


def report_cost(name, out, *arguments):
    fit = ("fit", *arguments, "--n-components", 3, "--out", out, "--overwrite")
    bare, whole = command_seconds(*fit, "--no-report"), command_seconds(*fit)
    size = (out / "report.html").stat().st_size / 1e6
    print(f"| {name}, without the report | {bare:.1f} s |")
    print(f"| {name}: the report adds | {whole - bare:.1f} s, {size:.1f} MB |")


with TemporaryDirectory() as name:
    scratch = Path(name)
    print("| Command | Time |\n| --- | --- |")
    print(f"| capreg --help | {command_seconds('--help', repeats=5):.2f} s |")
    print(f"| capreg demo | {command_seconds('demo', '--out', scratch / 'demo'):.1f} s |")
    study = scratch / "demo" / "data"
    series, table = study / "sub-*.tsv", study / "participants.tsv"
    applied = ("apply", study.parent / "model.npz", series, "--table", table)
    print(f"| capreg apply | {command_seconds(*applied, '--out', scratch / 'scored'):.1f} s |")
    options = ("--formula", "age * sex", "--adjust", "site", "--atlas", study / "regions.tsv")
    report_cost("Demo study", scratch / "three", series, table, *options)
    if DATA.is_dir():
        bare = ("--n-components", 2, "--n-permutations", 0, "--no-report")
        for label, more in (("without inference or report", bare), ("all defaults", ())):
            taken = command_seconds("fit", *ABIDE_COMMAND, *more, "--out", scratch / label)
            print(f"| ABIDE, {label} | {taken:.1f} s |")
        atlas = ("--atlas", DATA / "atlases/abide_ho_centroids.csv")
        report_cost("ABIDE", scratch / "abide", *ABIDE_COMMAND, *atlas)
    else:
        print("\nABIDE was skipped: it is not at ../shared/data.")
