"""Pick the frames at which a sound begins: they hold one talker's direct path, and little echo."""

from typing import NamedTuple

import numpy as np

from talktrack.settings.stages import SpectrumSettings
from talktrack.tdoa.frames import Framing
from talktrack.tdoa.spectrum import Analyzer
from talktrack.types import Complexes, Floats

_SYLLABLE_S = 0.15
"""One frame is picked in this time at most."""
_LEAST_SOUND = 0.15
"""The mean weight of an onset's bins. Steady noise stays well below it."""
_NOISE_MARGIN = SpectrumSettings().noise_margin
"""Settings that take no noise off, to track every sound, must not make an onset of the room's."""


class Onset(NamedTuple):
    time_s: float
    sound: float
    """The mean of `weight` over the band."""
    transform: Complexes
    """(microphones, FFT bins), with those that are left out."""
    weight: Floats
    """(band bins,)."""


class OnsetPicker:
    def __init__(self, framing: Framing, analyzer: Analyzer) -> None:
        self._analyzer, self._band_bins = analyzer, framing.band_bins
        self._best: Onset | None = None

    def pick(self, time_s: float, transform: Complexes) -> Onset | None:
        """The sharpest frame of a syllable, once that is over. The analyzer has seen this one."""
        best = self._best
        if best and time_s - best.time_s >= _SYLLABLE_S:
            self._best = None
            return best
        if self._analyzer.sound > (least := best.sound if best else _LEAST_SOUND):
            _, _, power, noise, weight, _ = self._analyzer.spectrum
            weight = np.clip(1 - _NOISE_MARGIN * noise / power, 0, weight)[: self._band_bins]
            if (sound := float(weight.mean())) > least:
                self._best = Onset(time_s, sound, transform.copy(), weight)
        return None
