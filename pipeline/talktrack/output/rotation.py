"""Angles as they are reported: in degrees, with 0° where the user wants it.

The results are turned, and not the array: a turned line of microphones would change the side on
which it takes talkers to be, and a running tracker would lose its tracks.
"""

import numpy as np

from talktrack.results import Frame
from talktrack.types import Floats


def wrap_deg(angle_deg: Floats | float) -> Floats:
    """The same angle in [-180, 180)."""
    return np.asarray((angle_deg + 180) % 360 - 180)


def angles_deg(offsets: Floats) -> tuple[Floats, Floats]:
    """The azimuth and elevation of points (..., 3) from the array's centre."""
    x, y, z = np.moveaxis(offsets, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def rotate_azimuth(azimuth_deg: float, rotate_deg: float) -> float:
    """The azimuth as counted from `rotate_deg`, in (-180, 180], to a hundredth of a degree."""
    hundredths = round(100 * (azimuth_deg - rotate_deg))
    return (18000 - (18000 - hundredths) % 36000) / 100


def rotate_points(points: Floats, rotate_deg: float) -> Floats:
    """(points, 3) on axes whose x points to the azimuth `rotate_deg`."""
    cos, sin = np.cos(np.radians(rotate_deg)), np.sin(np.radians(rotate_deg))
    turned: Floats = points @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return turned


def rotate_map(power_map: Floats, rotate_deg: float) -> Floats:
    """Values at equal steps of azimuth, now starting from `rotate_deg`."""
    if not rotate_deg:
        return power_map
    whole, part = divmod(rotate_deg % 360 * len(power_map) / 360, 1)
    before = np.arange(len(power_map)) + int(whole)
    lower, upper = power_map.take([before, before + 1], mode="wrap")
    turned: Floats = lower + part * (upper - lower)
    return turned


def rotate_frame(frame: Frame, rotate_deg: float) -> Frame:
    """The frame with its tracks' azimuths counted from `rotate_deg`. Its details are not turned."""
    if not rotate_deg:
        return frame
    tracks = tuple(
        track._replace(azimuth_deg=rotate_azimuth(track.azimuth_deg, rotate_deg))
        for track in frame.tracks
    )
    return frame._replace(tracks=tracks)
