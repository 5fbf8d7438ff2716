"""Bearings as the tracks that users see."""

import math

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel
from talktrack.results import Track, make_track
from talktrack.tracking.bearings import Calibration, calibrate, find_bearings
from talktrack.types import Floats, Records

_Row = tuple[int, float, float | None, float, bool, None, float, float, float | None]
"""The fields of a `Track`."""
_LOUDEST = 1e12
"""Over the noise floor, which is next to nothing after digital silence."""


class Reporter:
    """Rounds bearings to degrees and decibels, and leaves out those in ignored sectors."""

    def __init__(self, setup: Setup, std_scale: float) -> None:
        self._calibration = calibrate(setup, std_scale)
        self._has_elevation = setup.array.dimensions > 1
        self._sectors_deg = np.reshape(setup.settings.ignore_sectors_deg, (-1, 2))
        self._rows = Direct(_rows)

    def report(self, time_s: float, filters: Records) -> tuple[Track, ...]:
        """The tracks of one array's filters, by id."""
        rows = self._rows.run(
            time_s, filters, self._calibration, self._has_elevation, self._sectors_deg
        )
        rows.sort()
        return tuple(map(make_track, rows))


@kernel
def _rounded(value: float, steps_per_unit: float) -> float:
    """So that every output has the same short numbers."""
    return math.floor(value * steps_per_unit + 0.5) / steps_per_unit


@kernel
def _std_deg(variance: float) -> float:
    return _rounded(math.degrees(math.sqrt(variance)), 100)


@kernel
def _is_ignored(azimuth_deg: float, sectors_deg: Floats) -> bool:
    """A sound in such a sector keeps its filter, so that its bins go to no other track."""
    ignored = False
    for start, stop in sectors_deg:
        width = stop - start if stop >= start else (stop - start) % 360
        ignored |= (azimuth_deg - start) % 360 <= width
    return ignored


@kernel
def _rows(
    time_s: float,
    filters: Records,
    calibration: Calibration,
    has_elevation: bool,
    sectors_deg: Floats,
) -> list[_Row]:
    rows = []
    for bearing in find_bearings(time_s, filters, calibration):
        azimuth_deg = _rounded(math.degrees(bearing.azimuth), 100)
        if not _is_ignored(azimuth_deg, sectors_deg):
            row: _Row = (
                int(bearing.track_id),
                azimuth_deg if azimuth_deg > -180 else 180.0,
                _rounded(math.degrees(bearing.elevation), 10) if has_elevation else None,
                _std_deg(bearing.azimuth_var),
                bool(bearing.active),
                None,
                _rounded(10 * math.log10(1 + min(bearing.level, _LOUDEST)), 10),
                _rounded(bearing.confidence, 100),
                _std_deg(bearing.elevation_var) if has_elevation else None,
            )
            rows.append(row)
    return rows
