"""The steered power (5.9) around the array, for display."""

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.lags import Lags
from talktrack.jit import kernel
from talktrack.localization.grid import unit_vectors
from talktrack.messages import Correlation
from talktrack.types import Floats, Integers

AZIMUTHS = 120
_ELEVATIONS_DEG = (0, 25, 40, 55)


class PowerMapper:
    """Sums the GCCs toward each azimuth."""

    def __init__(self, array: MicrophoneArray, lags: Lags) -> None:
        elevations = np.radians(_ELEVATIONS_DEG if array.dimensions > 1 else [0])
        elevations = np.union1d(elevations, -elevations)
        azimuths = np.linspace(0, 2 * np.pi, AZIMUTHS, endpoint=False)
        directions = unit_vectors(np.array([(a, e) for a in azimuths for e in elevations]))
        in_front = directions @ array.front > -1e-9
        self._cells = lags.cells(directions[in_front])
        self._azimuths = np.flatnonzero(in_front) // len(elevations)

    def scan(self, correlation: Correlation) -> Floats:
        """(AZIMUTHS,): the mean of the pairs' GCCs, at the best elevation; 0 behind the array."""
        power = _scan(correlation.values.reshape(-1), self._cells, self._azimuths)
        return power / correlation.pairs_in_use


@kernel
def _scan(gcc: Floats, cells: Integers, azimuths: Integers) -> Floats:
    power = np.zeros(AZIMUTHS, np.float32)
    for point, azimuth in enumerate(azimuths):
        total = np.float32(0)
        for pair in range(cells.shape[1]):
            total += gcc[cells[point, pair]]
        power[azimuth] = max(power[azimuth], total)
    return power
