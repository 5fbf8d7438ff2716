"""The numbering of a device's samples, through losses."""

import math

_DRIFT = 1e-3
"""More than any sound card's clock runs slow."""
_LATE_BLOCKS, _LATE_FOR_S = 1.25, 1.0
"""Blocks that all stay this late for this long follow a loss that the device did not report."""


class SampleClock:
    """Numbers a device's samples by the time at which they come.

    PortAudio does not say how much audio was lost, and under WASAPI not even that any was.
    """

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._next = 0
        self._zero_s = math.inf
        self._late: list[float] = []
        """How late each block was, since the last that came in time."""

    def place(self, samples: int, now_s: float, after_loss: bool) -> int:
        """The number of the first sample of a block that came at `now_s`."""
        block_s = samples / self._rate
        zero_s = now_s - block_s - self._next / self._rate
        # A block can come late, but never early: the earliest tell when sample 0 was.
        self._zero_s = min(self._zero_s + _DRIFT * block_s, zero_s)
        late_s = zero_s - self._zero_s
        late, is_in_time = self._late, late_s <= _LATE_BLOCKS * block_s
        if is_in_time or (late and late_s < late[0] - block_s):  # or a backlog is still draining
            late.clear()
        if not is_in_time:
            late.append(late_s)
        if self._next and (after_loss or len(late) * block_s > _LATE_FOR_S):
            lost_s = late_s if after_loss else min(late)
            # Whole blocks, so that a recording's frames stay on the grid of the live ones.
            self._next += samples * max(round(lost_s / block_s), 1)
            late.clear()
        self._next += samples
        return self._next - samples
