"""The bank's filters as the tracks that users see."""

import math

import numpy as np

from talktrack.directions import fold
from talktrack.jit import Direct, kernel
from talktrack.localization.grid import STEEPEST_DEG
from talktrack.messages import ACTIVE, INACTIVE
from talktrack.results import Track, make_track
from talktrack.tdoa.setup import Setup
from talktrack.types import Floats, Records

_STEEPEST = math.radians(STEEPEST_DEG)
_Row = tuple[int, float, float | None, float, bool, None, float, float]
"""The fields of a `Track`."""
_LOUDEST = 1e12
"""Over the noise floor, which is next to nothing after digital silence."""


class Reporter:
    def __init__(self, setup: Setup, std_scale: float) -> None:
        array, settings = setup.array, setup.settings
        self._hears_elevation = array.dimensions > 1
        self._bias_var = (math.radians(settings.bank.bias_std_deg) * array.coarseness) ** 2
        self._var_scale = std_scale**2
        # A frame tells of its middle, and a track is for the frame's end.
        self._lead_s = settings.spectrum.frame_s / 2
        self._front = array.front
        self._sectors_deg = np.reshape(settings.ignore_sectors_deg, (-1, 2))
        self._rows = Direct(_rows)

    def report(self, filters: Records) -> tuple[Track, ...]:
        """The active and inactive tracks, by id."""
        rows = self._rows.run(
            filters,
            self._var_scale,
            self._bias_var,
            self._lead_s,
            self._front,
            self._hears_elevation,
            _STEEPEST,
            self._sectors_deg,
        )
        rows.sort()
        return tuple(map(make_track, rows))


@kernel
def _rounded(value: float, steps_per_unit: float) -> float:
    """So that every output has the same short numbers."""
    return math.floor(value * steps_per_unit + 0.5) / steps_per_unit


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
    filters: Records,
    var_scale: float,
    bias_var: float,
    lead_s: float,
    front: Floats,
    hears_elevation: bool,
    steepest: float,
    sectors_deg: Floats,
) -> list[_Row]:
    rows = []
    for f in filters:
        if f.state in (ACTIVE, INACTIVE):
            azimuth, _ = fold(f.azimuth + lead_s * f.rate, f.elevation, front)
            azimuth_deg = _rounded(math.degrees(azimuth), 100)
            # Noise that is the same on every channel seems to come from overhead, at any azimuth.
            if abs(f.elevation) > steepest or _is_ignored(azimuth_deg, sectors_deg):
                continue
            row: _Row = (
                f.track_id,
                azimuth_deg if azimuth_deg > -180 else 180.0,
                _rounded(math.degrees(f.elevation), 10) if hears_elevation else None,
                _rounded(math.degrees(math.sqrt(var_scale * f.azimuth_var + bias_var)), 100),
                f.state == ACTIVE,
                None,
                _rounded(10 * math.log10(1 + min(f.level, _LOUDEST)), 10),
                _rounded(f.confidence, 100),
            )
            rows.append(row)
    return rows
