"""Clocks and a memory gauge for the timing scripts."""

import os
import subprocess
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np


def timed(function, repeats=1):
    """The median seconds of some calls, and the last value."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), value


def command_seconds(*arguments, repeats=1, source=None):
    """The median seconds of a capreg command, in a new process and from any other `source`."""
    command = [Path(sys.executable).with_name("capreg"), *map(str, arguments)]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    run = partial(subprocess.run, command, check=True, capture_output=True, env=environment)
    return timed(run, repeats)[0]


def peak_memory(function):
    """The most bytes that a call holds at once."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
