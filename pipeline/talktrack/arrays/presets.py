"""Arrays by name, by formula or from a file."""

import os
import re
from pathlib import Path

from talktrack.arrays.files import read_array_file
from talktrack.arrays.geometry import MAX_MICROPHONES, MicrophoneArray, circle
from talktrack.arrays.hardware import HARDWARE
from talktrack.errors import InputError

PRESETS = {
    name: MicrophoneArray.parse(
        {"name": name, "microphones": circle(8, 0.1, first_deg=180), "files": files}, name
    )
    for name, files in (("av163", "array1"), ("av163-array2", "array2"))
} | {name: hardware.array for name, hardware in HARDWARE.items()}


def load_array(array: str | Path) -> MicrophoneArray:
    """An array from a preset's name, `uca:COUNT:RADIUS_M`, or the path of an array file."""
    return MicrophoneArray.parse(array_values(str(array)), array)


def array_values(name: str) -> object:
    """What `load_array` would validate."""
    if name in PRESETS:
        return PRESETS[name]
    if name.startswith("uca:"):
        return _uniform_circle(name)
    if not os.path.lexists(name):
        raise InputError(
            f"{name} is neither an array file nor a preset: "
            f"give a file, uca:COUNT:RADIUS_M, or one of {', '.join(PRESETS)}"
        )
    return read_array_file(Path(name))


def _uniform_circle(name: str) -> dict[str, object]:
    match = re.fullmatch(r"uca:(\d{1,2}):(\d{0,6}\.\d+|\d{1,6})", name)
    if not match or not 2 <= int(match[1]) <= MAX_MICROPHONES:
        raise InputError(
            f"cannot read the array {name}: write uca:COUNT:RADIUS_M, "
            f"with 2 to {MAX_MICROPHONES} microphones, as in uca:8:0.1"
        )
    return {"name": name, "microphones": circle(int(match[1]), float(match[2]))}
