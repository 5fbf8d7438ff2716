"""The control grid (5.4.2): as few directions as cover the delays that the array can hear."""

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.types import Floats

STEEPEST_DEG = 75.0
"""Nearer the poles than this, azimuth means little."""
_FLATTEST_DEG = 8.0
"""A planar array's delays do not change at its own plane, so a search cannot start there."""
_SPHERE_POINTS = 6000
_COVER_LAGS = 1.0
"""No direction's delays are further than this, in root mean square, from a grid point's."""
_MOST_POINTS = 3000


def unit_vectors(angles: Floats) -> Floats:
    """(points, 3) from (points, 2) of azimuth and elevation."""
    azimuth, elevation = angles.T
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=1)


def control_grid(array: MicrophoneArray, slopes: Floats) -> Floats:
    """(points, 2) of azimuth and elevation, each point the furthest from those before it."""
    index = np.arange(_SPHERE_POINTS)
    azimuth = (index * np.pi * (3 - np.sqrt(5))) % (2 * np.pi) - np.pi  # a Fibonacci lattice
    height = np.sin(np.radians(STEEPEST_DEG)) * np.linspace(-1, 1, _SPHERE_POINTS)
    angles = np.stack([azimuth, np.arcsin(height) * (array.dimensions > 1)], axis=1)
    if array.dimensions < 3:
        angles = angles[unit_vectors(angles) @ array.front >= np.sin(np.radians(_FLATTEST_DEG))]
    # Three coordinates keep the distances between the delays of all pairs.
    delays = np.linalg.qr(slopes, mode="r") @ unit_vectors(angles).T / np.sqrt(len(slopes))
    chosen: list[int] = []
    distance = np.full(len(angles), np.inf)
    while distance.max() > _COVER_LAGS**2 and len(chosen) < _MOST_POINTS:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, ((delays - delays[:, chosen[-1], None]) ** 2).sum(axis=0))
    return angles[chosen]
