import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_short_validation_runs_and_recovers_the_published_slopes(tmp_path):
    options = ["--runs", "3", "--images", tmp_path, "--no-real"]
    command = [sys.executable, "-m", "scripts.simulations.validation", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    biases = re.findall(r"\| [+-]1 \| CAP(?:-C)? \| (\S+)", done.stdout)
    assert len(biases) == 4
    assert max(abs(float(bias)) for bias in biases) < 0.06
    assert {path.stem for path in tmp_path.iterdir()} == {"two-regions", "convergence", "power"}
