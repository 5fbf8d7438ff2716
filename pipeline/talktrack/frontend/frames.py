"""Cut a stream into overlapping frames, and transform them.

Frames are cut at the audio's own rate and only the speech band is kept, so nothing is resampled
and no filter looks ahead.
"""

import math
from collections.abc import Iterator

import numpy as np
import scipy.fft

from talktrack.jit import aligned, kernel, zeros
from talktrack.settings.stages import SpectrumSettings
from talktrack.types import Complexes, Floats, Integers

_BATCH = 32
"""Frames per call of the FFT: enough to hide the call, and few enough to stay in the cache."""
_VECTOR = 32
"""Bins come in multiples of this, so that no loop over them has a slow remainder."""
_LARGEST_SAMPLE = 1e12


class Framing:
    """The sizes that follow from the settings at one sample rate."""

    def __init__(self, settings: SpectrumSettings, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.length = round(settings.frame_s * sample_rate)
        self.hop = round(settings.hop_s * sample_rate)
        self.hop_s = self.hop / sample_rate
        self.window = aligned(np.hanning(self.length + 1)[:-1] / self.length)
        self.fft_size: int = scipy.fft.next_fast_len(self.length, real=True)
        self.spacing_hz = spacing_hz = sample_rate / self.fft_size
        self.high_hz = min(settings.high_hz, 0.475 * sample_rate)
        self.first_bin = math.ceil(settings.low_hz / spacing_hz)
        self.band_bins = math.floor(self.high_hz / spacing_hz) + 1 - self.first_bin
        """The bins in the band. Those after them are padding, and hold zeros."""
        self.bins = _VECTOR * math.ceil(self.band_bins / _VECTOR)
        self.frequencies_hz = spacing_hz * (self.first_bin + np.arange(self.bins))

    def forgetting(self, time_constant_s: float) -> float:
        """The weight of the newest frame in a running mean."""
        return -math.expm1(-self.hop_s / time_constant_s)


class Framer:
    """Holds the samples of some channels until they fill a frame."""

    def __init__(self, framing: Framing, channels: int) -> None:
        self._framing = framing
        self._samples = zeros(channels, framing.length + (_BATCH - 1) * framing.hop)
        self._held = 0
        self._frames = zeros(_BATCH, channels, framing.fft_size)
        self._frame_end = framing.length

    def transform(self, block: Floats, channels: Integers) -> Iterator[tuple[float, Complexes]]:
        """Each frame that `block` completes: `time_s` to 1 µs, and (channels, FFT bins)."""
        framing = self._framing
        while len(block):
            room = self._samples.shape[1] - self._held
            piece, block = np.require(block[:room], np.float32, ["C", "W"]), block[room:]
            _append(piece, channels, self._samples, self._held)
            self._held += len(piece)
            count = (self._held - framing.length) // framing.hop + 1
            if count <= 0:
                return
            _cut(self._samples, self._held, framing.window, framing.hop, self._frames[:count])
            self._held -= count * framing.hop
            for transform in scipy.fft.rfft(self._frames[:count]):
                yield self._frame_end * 1_000_000 // framing.sample_rate / 1e6, transform
                self._frame_end += framing.hop

    def skip(self, samples: int) -> None:
        """Let time pass over lost audio. No frame spans the loss."""
        self._frame_end += self._held + samples
        self._held = 0


@kernel
def _append(block: Floats, channels: Integers, samples: Floats, held: int) -> None:
    """Take these channels. What is no number counts as silence."""
    for index, channel in enumerate(channels):
        row = samples[index, held:]
        for i in range(len(block)):
            value = block[i, channel]
            row[i] = value if abs(value) < np.float32(_LARGEST_SAMPLE) else np.float32(0)


@kernel
def _cut(samples: Floats, held: int, window: Floats, hop: int, frames: Floats) -> None:
    """Fill `frames`, and move the samples that later frames need to the front."""
    for index in range(len(samples)):
        for frame in range(len(frames)):
            source, target = samples[index, frame * hop :], frames[frame, index]
            for i in range(len(window)):
                target[i] = source[i] * window[i]
            # A channel that stands still, at a DC offset or at full scale, is as good as silent.
            if source[0] == source[1] and (source[: len(window)] == source[0]).all():
                target[:] = 0
        rest = samples[index, len(frames) * hop : held]
        for i in range(len(rest)):
            samples[index, i] = rest[i]
