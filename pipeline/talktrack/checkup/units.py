"""Positions that cannot be metres: find the unit that the sound fits."""

import math
from contextlib import suppress

import numpy as np

from talktrack.arrays.geometry import UNITS_M, MicrophoneArray
from talktrack.checkup.analysis import analyze
from talktrack.checkup.clips import Clip
from talktrack.checkup.report import Level, Report, changed
from talktrack.checkup.size import size_ratio
from talktrack.errors import InputError

_NAMES = {"mm": "millimetres", "cm": "centimetres", "in": "inches"}


def readings(values: object, origin: str) -> dict[str, MicrophoneArray]:
    """The array in metres, or else in each unit with which it is within the limits."""
    try:
        return {"m": MicrophoneArray.parse(values, origin)}
    except InputError:
        if not isinstance(values, dict):
            raise
        arrays = {}
        for unit in _NAMES:
            with suppress(ValueError, TypeError, KeyError, OverflowError):
                positions_m = np.array(values["microphones"], float) * UNITS_M[unit]
                scaled = values | {"microphones": positions_m.tolist()}
                arrays[unit] = changed(MicrophoneArray.parse(scaled, origin), positions_m)
        if not arrays:
            raise
        return arrays


def check_unit(report: Report, clip: Clip, arrays: dict[str, MicrophoneArray]) -> bool:
    """Says whether it found the unit."""

    def mismatch(unit: str) -> float:
        analysis = analyze(clip, changed(arrays[unit], channels=np.array(channels)))
        return abs(math.log(size_ratio(analysis.fit))) if analysis.is_enough else math.inf

    channels = report.array.channel_map(clip.channels)
    mismatches = {unit: mismatch(unit) for unit in arrays}
    unit = min(arrays, key=mismatches.__getitem__)
    if len(arrays) > 1 and mismatches[unit] == math.inf:
        text = "the positions are too far apart to be metres, and too few sounds are clear to tell"
        report.say(Level.FAULT, "unit", f"{text} their unit: give them in metres")
        return False
    report.repair(changed(report.array, np.array(arrays[unit].microphones)))
    report.say(
        Level.FAULT,
        "unit",
        f"the positions are too far apart to be metres. As {_NAMES[unit]}, which fit best, the "
        f"array is {1000 * report.array.aperture_m:.0f} mm across: multiply them by "
        f"{UNITS_M[unit]:g}",
    )
    return True
