"""What a run of the command costs. Needs a Unix."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

TALKTRACK = Path(sys.executable).with_name("talktrack")
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""
"""Run from a small process, since a child's peak memory starts at its parent's."""


class Usage(NamedTuple):
    cpu_s: float
    wall_s: float
    memory_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} CPU s, {self.memory_mb:.0f} MB"


def measure(*arguments: object, repeats: int = 1, **environment: str) -> Usage:
    """The median of `repeats` runs."""
    command, runs = [sys.executable, "-c", _MEASURE, TALKTRACK, *map(str, arguments)], []
    for _ in range(repeats):
        run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if run.returncode:
            sys.exit(f"talktrack {arguments[0]} ended with {run.returncode}:\n{run.stderr}")
        runs.append(list(map(float, run.stdout.split())))
    return Usage(*np.median(runs, axis=0))
