"""Channels that come rotated, as the ReSpeaker HATs' do.

A Raspberry Pi takes them as a stereo stream at a multiple of the rate, and may join it at any pair.
So they can shift each time that the device is opened, or restarts after an overrun.
"""

from itertools import pairwise

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.hardware import hardware_of
from talktrack.types import Floats

_WINDOW_S = 0.016
_SILENT_RATIO = 10 ** (-15 / 10)
"""In power, against the quietest microphone. Those on one board differ by a few dB."""


class ChannelAligner:
    """Rotates channels back, so that the device's two silent loopback channels come last.

    Each window of audio that shows the silent pair sets the rotation of those after it.
    """

    def __init__(self, sample_rate: int, channels: int) -> None:
        self._window = round(_WINDOW_S * sample_rate)
        self._unfinished = np.zeros((0, channels), np.float32)
        self._shift = 0

    def align(self, block: Floats) -> Floats:
        """(samples, channels), which does not depend on how the stream is cut."""
        held, channels = len(self._unfinished), block.shape[1]
        samples = np.concatenate([self._unfinished, block])
        whole = len(samples) - len(samples) % self._window
        self._unfinished = samples[whole:]
        power = samples[:whole].reshape(-1, self._window, channels).var(axis=1)
        order, ranked = power.argsort(axis=1), np.sort(power, axis=1)
        starts, shifts = [0], [self._shift]
        for window in np.flatnonzero(ranked[:, 1] < _SILENT_RATIO * ranked[:, 2]):
            first, second = sorted(order[window, :2])
            if first % 2 == 0 and second == first + 1 and (first + 2) % channels != shifts[-1]:
                starts.append((int(window) + 1) * self._window - held)
                shifts.append((first + 2) % channels)
        self._shift = shifts[-1]
        spans = zip(pairwise([*starts, len(block)]), shifts, strict=True)
        return np.concatenate([np.roll(block[a:b], -shift, axis=1) for (a, b), shift in spans])


def aligner_for(array: MicrophoneArray, sample_rate: int, channels: int) -> ChannelAligner | None:
    """None unless this is all the channels of a device that shifts them, and shows by how much."""
    hardware = hardware_of(array)
    if hardware and hardware.shows_shift and channels == hardware.array.device_channels:
        return ChannelAligner(sample_rate, channels)
    return None
