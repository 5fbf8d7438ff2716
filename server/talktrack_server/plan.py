"""What the command line asks of the service."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.settings import Settings


class Plan(NamedTuple):
    """The array, the settings and the options of one run."""

    array: MicrophoneArray
    settings: Settings
    rotate_deg: float = 0.0
    record: Path | None = None
    overwrite: bool = False
    allow_audio: bool = False
    """Whether clients may get the speakers' audio."""
    check_command: str = ""
    """What finds the right channel order or size for this input, if the array does not fit it."""


def check_command(path: Path | None, **options: object) -> str:
    """`talktrack check` for this input, quoted for the shell. Options of None are left out."""
    words = ["talktrack", "check", *([str(path)] if path else [])]
    for name, value in (options | {"out": "fixed.json"}).items():
        if value is not None:
            words += [f"--{name}", str(value)]
    line = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    return line.encode(errors="replace").decode()  # a file's name need not be UTF-8
