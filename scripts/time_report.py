"""Time the commands, and what the report adds for three components, each in a new process."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

CAPREG = Path(sys.executable).with_name("capreg")
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([CAPREG, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def report_cost(name, out, *arguments):
    fit = ("fit", *arguments, "--n-components", 3, "--out", out, "--overwrite")
    bare, whole = seconds(*fit, "--no-report"), seconds(*fit)
    size = (out / "report.html").stat().st_size / 1e6
    print(f"| {name}, without the report | {bare:.1f} s |")
    print(f"| {name}: the report adds | {whole - bare:.1f} s, {size:.1f} MB |")


with TemporaryDirectory() as name:
    scratch = Path(name)
    print("| Command | Time |\n| --- | --- |")
    print(f"| capreg --help, best of 5 | {min(seconds('--help') for _ in range(5)):.2f} s |")
    print(f"| capreg demo | {seconds('demo', '--out', scratch / 'demo'):.1f} s |")
    study = scratch / "demo" / "data"
    series, table = study / "sub-*.tsv", study / "participants.tsv"
    applied = ("apply", study.parent / "model.npz", series, "--table", table)
    print(f"| capreg apply | {seconds(*applied, '--out', scratch / 'scored'):.1f} s |")
    options = ("--formula", "age * sex", "--adjust", "site", "--atlas", study / "regions.tsv")
    report_cost("Demo study", scratch / "three", series, table, *options)
    if DATA.is_dir():
        report_cost(
            "ABIDE",
            scratch / "abide",
            *(DATA / "abide/rois_ho/*.1D", DATA / "abide/phenotypes.csv"),
            *("--formula", "AGE_AT_SCAN", "--adjust", "SITE_ID + func_mean_fd"),
            *("--atlas", DATA / "atlases/abide_ho_centroids.csv"),
        )
    else:
        print("\nABIDE was skipped: it is not at ../shared/data.")
