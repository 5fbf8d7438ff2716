"""From a beam's frames back to samples."""

import numpy as np
import scipy.fft
import soxr

from talktrack.errors import InputError
from talktrack.frontend.frames import Framing
from talktrack.results import SPEECH_RATE
from talktrack.types import Complexes, Floats

_LONGEST_HOP = 0.55
"""The longest hop, as a share of a frame: half, and room for rounding."""


def check_overlap(framing: Framing) -> None:
    if framing.hop > _LONGEST_HOP * framing.length:
        raise InputError("a speaker's audio needs spectrum.hop_s at most half of frame_s")


class Synthesizer:
    """Weighted overlap-add. Its first sample is that of the first frame that it is given."""

    def __init__(self, framing: Framing) -> None:
        check_overlap(framing)
        self._framing = framing
        window = np.hanning(framing.length + 1)[:-1]
        phases = np.arange(framing.length) % framing.hop
        self._window = framing.length * window / np.bincount(phases, window**2)[phases]
        self._tail = np.zeros(framing.length - framing.hop, np.float32)
        self._resampler = soxr.ResampleStream(framing.sample_rate, SPEECH_RATE, 1)

    def synthesize(self, frames: Complexes, last: bool = False) -> Floats:
        """The samples that (frames, bins) complete, at `SPEECH_RATE`."""
        length, hop = self._framing.length, self._framing.hop
        samples = np.pad(self._tail, (0, len(frames) * hop))
        for index, frame in enumerate(scipy.fft.irfft(frames, self._framing.fft_size)):
            samples[index * hop : index * hop + length] += frame[:length] * self._window
        done, self._tail = np.split(samples, [len(frames) * hop])
        resampled: Floats = self._resampler.resample_chunk(done, last)
        return resampled
