"""The delays at which the GCCs are taken."""

import numpy as np

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S, MicrophoneArray
from talktrack.types import Floats, Integers

_LAGS_PER_PERIOD = 4.5
"""Lags in one period at the top of the band: enough for a parabola to place a peak."""
_LEAST_LAGS = 10
"""On each side of zero, however small the array is."""
_MARGIN_PERIODS = 0.9
"""Lags go this far beyond the possible delays, so that a peak at the end has both feet."""


class Lags:
    """Each pair's range of delays, in equal steps that resolve frequencies up to `high_hz`."""

    def __init__(self, array: MicrophoneArray, high_hz: float) -> None:
        longest_s = np.linalg.norm(array.baselines_m, axis=1) / SPEED_OF_SOUND_M_S
        step_s = min(1 / (_LAGS_PER_PERIOD * high_hz), longest_s.max() / _LEAST_LAGS)
        self.step_s = float(step_s)
        self.max_lags = np.ceil((longest_s + _MARGIN_PERIODS / high_hz) / step_s).astype(int)
        """(pairs,): how many lags each pair has on each side of zero."""
        self.zero = int(self.max_lags.max())
        """The index of lag zero."""
        self.slopes = array.baselines_m / (SPEED_OF_SOUND_M_S * self.step_s)
        """(pairs, 3): a pair's delay, in lags, is slopes·direction (4.3)."""

    def cells(self, directions: Floats) -> Integers:
        """(directions, pairs): where each delay lies in a flattened (pairs, lags)."""
        lag = np.rint(directions @ self.slopes.T) + self.zero
        cells: Integers = (lag + (2 * self.zero + 1) * np.arange(len(self.slopes))).astype(
            np.uint32
        )
        return cells
