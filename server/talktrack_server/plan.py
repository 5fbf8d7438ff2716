"""What the command line asks of the service."""

from pathlib import Path
from typing import NamedTuple

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.settings import Settings


class Plan(NamedTuple):
    array: MicrophoneArray
    settings: Settings
    rotate_deg: float = 0.0
    record: Path | None = None
    overwrite: bool = False
    allow_audio: bool = False
    """Whether clients may get the speakers' audio."""
