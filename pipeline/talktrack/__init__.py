"""Where each talker around a microphone array is, live.

The public names load at first use, so that the command line starts without numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from talktrack.arrays.geometry import MicrophoneArray
    from talktrack.arrays.presets import load_array
    from talktrack.audio.files import Recording
    from talktrack.diarization import diarize
    from talktrack.errors import InputError
    from talktrack.results import Fault, Frame, Track
    from talktrack.settings import Settings
    from talktrack.tracker import Tracker

__all__ = [
    "Fault",
    "Frame",
    "InputError",
    "MicrophoneArray",
    "Recording",
    "Settings",
    "Track",
    "Tracker",
    "diarize",
    "load_array",
]
_MODULES = (
    "errors",
    "results",
    "settings",
    "arrays.presets",
    "audio.files",
    "tracker",
    "diarization",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        modules = (import_module(f"talktrack.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'talktrack' has no attribute {name!r}")
