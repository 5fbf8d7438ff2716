"""Turn the stages' messages into what a display shows behind the tracks."""

import math

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.localization.power_map import AZIMUTHS, PowerMapper
from talktrack.messages import Step
from talktrack.results import Candidate, Details
from talktrack.tdoa.lags import Lags
from talktrack.types import Complexes

_FADE = np.float32(0.9)
"""What is left of the power map after a frame with no search."""
_HANN_POWER = 3 / 8
_SILENCE_DBFS = -140.0


class Inspector:
    def __init__(self, array: MicrophoneArray, lags: Lags) -> None:
        self._mapper = PowerMapper(array, lags)
        self._power_map = np.zeros(AZIMUTHS, np.float32)

    def describe(self, transform: Complexes, step: Step) -> Details:
        _, correlation, candidates, _ = step
        self._power_map = self._mapper.scan(correlation) if correlation else _FADE * self._power_map
        parts = transform.view(np.float32)
        power = np.einsum("mk,mk->m", parts, parts) * (2 / _HANN_POWER)  # Parseval, one-sided
        judged = (
            Candidate(math.degrees(azimuth), math.degrees(elevation), log_odds >= 0)
            for azimuth, elevation, *_, log_odds in candidates.tolist()
        )
        levels_dbfs = 10 * np.log10(np.maximum(power, 10 ** (_SILENCE_DBFS / 10)))
        return Details(tuple(judged), self._power_map, levels_dbfs)
