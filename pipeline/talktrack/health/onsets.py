"""Pick the frames at which a sound begins: they hold one talker's direct path, and little echo."""

from typing import NamedTuple

from talktrack.tdoa.frames import Framing
from talktrack.tdoa.spectrum import Analyzer
from talktrack.types import Complexes, Floats

_SYLLABLE_S = 0.15
"""One frame is picked in this time at most."""
_LEAST_SOUND = 0.15
"""The mean weight of an onset's bins. Steady noise stays well below it."""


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
        best, sound = self._best, self._analyzer.sound
        if best and time_s - best.time_s >= _SYLLABLE_S:
            self._best = None
            return best
        if sound > (best.sound if best else _LEAST_SOUND):
            weight = self._analyzer.weight[: self._band_bins]
            self._best = Onset(time_s, sound, transform.copy(), weight.copy())
        return None
