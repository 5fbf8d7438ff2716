"""Pick the frames at which a sound begins: they hold one talker's direct path, and little echo."""

from typing import NamedTuple

import numpy as np

from talktrack.frontend.frames import Framing
from talktrack.messages import AudioFrame
from talktrack.settings.stages import SpectrumSettings
from talktrack.types import Complexes, Floats

_SYLLABLE_S = 0.15
"""One frame is picked in this time at most."""
_LEAST_WEIGHT = 0.15
"""The mean weight of an onset's bins. Steady noise stays well below it."""
_NOISE_MARGIN = SpectrumSettings().noise_margin
"""Settings that take no noise off, to track every sound, must not make an onset of the room's."""


class Onset(NamedTuple):
    """The frame at which a sound began."""

    time_s: float
    mean_weight: float
    """The mean of `weight` over the band."""
    transform: Complexes
    """(microphones, FFT bins), with those that are left out."""
    weight: Floats
    """(band bins,)."""


class OnsetPicker:
    """Keeps the sharpest frame of each syllable."""

    def __init__(self, framing: Framing) -> None:
        self._band_bins = framing.band_bins
        self._best: Onset | None = None

    def pick(self, frame: AudioFrame) -> Onset | None:
        """The onset of a syllable, once that is over."""
        best, spectrum = self._best, frame.spectrum
        if best and frame.time_s - best.time_s >= _SYLLABLE_S:
            self._best = None
            return best
        if frame.mean_bin_weight > (least := best.mean_weight if best else _LEAST_WEIGHT):
            weight = 1 - _NOISE_MARGIN * spectrum.noise / spectrum.power
            weight = np.clip(weight, 0, spectrum.weight)[: self._band_bins]
            if (mean_weight := float(weight.mean())) > least:
                self._best = Onset(frame.time_s, mean_weight, frame.recorded.copy(), weight)
        return None
