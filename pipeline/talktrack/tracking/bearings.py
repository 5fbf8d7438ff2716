"""What one array gives upward: a bearing for each track, with its time and covariance."""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.directions import fold
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.localization.grid import STEEPEST_DEG
from talktrack.messages import ACTIVE, BEARING, INACTIVE
from talktrack.types import Floats, Records

_STEEPEST = math.radians(STEEPEST_DEG)


class Calibration(NamedTuple):
    """From a filter's estimate to a bearing."""

    front: Floats
    var_scale: float
    bias_var: float
    lead_s: float
    """A frame tells of its middle, and a bearing is for the frame's end."""


def calibrate(setup: Setup, std_scale: float) -> Calibration:
    array, settings = setup.array, setup.settings
    bias_std = math.radians(settings.bank.bias_std_deg) * array.coarseness
    return Calibration(array.front, std_scale**2, bias_std**2, settings.spectrum.frame_s / 2)


@kernel
def find_bearings(time_s: float, filters: Records, calibration: Calibration) -> Records:
    """A BEARING record for each of a chain's filters that is a track."""
    front, var_scale, bias_var, lead_s = calibration
    bearings, count = np.empty(len(filters), BEARING), 0
    for f in filters:
        # Noise that is the same on every channel seems to come from overhead, at any azimuth.
        if f.state in (ACTIVE, INACTIVE) and abs(f.elevation) <= _STEEPEST:
            bearing, count = bearings[count], count + 1
            bearing.time_s, bearing.track_id, bearing.active = time_s, f.track_id, f.state == ACTIVE
            azimuth = f.azimuth + f.correction.azimuth + lead_s * f.rate
            elevation = f.elevation + f.correction.elevation * (f.elevation_var > 0)
            elevation = min(max(elevation, 0.0 if front[2] == 1 else -_STEEPEST), _STEEPEST)
            bearing.azimuth, bearing.elevation = fold(azimuth, elevation, front)
            bearing.azimuth_var = f.correction.azimuth_var or var_scale * f.azimuth_var + bias_var
            bearing.elevation_var = f.correction.elevation_var or f.elevation_var
            bearing.confidence, bearing.level = f.confidence, f.level
    return bearings[:count]
