"""Overlapping windows of a stream of samples."""

import numpy as np

from talktrack.types import Floats


class Windows:
    """Window i starts at sample i·hop."""

    def __init__(self, length: int, hop: int) -> None:
        self._length, self._hop = length, hop
        self.held = np.zeros(0, np.float32)
        """The samples from the next window's start on."""

    def push(self, block: Floats) -> Floats:
        """The (windows, length) that `block` completes."""
        samples = np.concatenate([self.held, block], dtype=np.float32)
        if len(samples) < self._length:
            self.held = samples
            return np.zeros((0, self._length), np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(samples, self._length)[:: self._hop]
        self.held = samples[len(windows) * self._hop :]
        return windows
