"""Turn the stages' messages into what a display shows behind the tracks."""

import math

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.lags import Lags
from talktrack.jit import Direct, kernel
from talktrack.localization.power_map import AZIMUTHS, PowerMapper
from talktrack.messages import Step
from talktrack.results import Candidate, Details
from talktrack.types import Complexes, Floats

_FADE = np.float32(0.9)
"""What is left of the power map after a frame with no search."""
_HANN_POWER = 3 / 8
_SILENCE_DBFS = -140.0


class Inspector:
    """Describes a frame's candidates, steered power and levels."""

    def __init__(self, array: MicrophoneArray, lags: Lags) -> None:
        self._mapper = PowerMapper(array, lags)
        self._power_map = np.zeros(AZIMUTHS, np.float32)
        self._levels_dbfs = Direct(_levels_dbfs)

    def describe(self, transform: Complexes, step: Step) -> Details:
        correlation, found = step.correlation, step.candidates
        self._power_map = self._mapper.scan(correlation) if correlation else _FADE * self._power_map
        columns = (found[name].tolist() for name in ("azimuth", "elevation", "log_odds"))
        judged = [
            Candidate(math.degrees(azimuth), math.degrees(elevation), log_odds >= 0)
            for azimuth, elevation, log_odds in (zip(*columns, strict=True) if len(found) else ())
        ]
        return Details(tuple(judged), self._power_map, self._levels_dbfs.run(transform))


@kernel
def _levels_dbfs(transform: Complexes) -> Floats:
    """Each microphone's power, by Parseval's theorem on the one-sided spectrum."""
    levels = np.empty(len(transform), np.float32)
    for microphone in range(len(transform)):
        total = np.float32(0)
        for value in transform[microphone]:
            total += value.real**2 + value.imag**2
        levels[microphone] = max(10 * np.log10(2 * total / _HANN_POWER), _SILENCE_DBFS)
    return levels
