"""A recording played at the pace of the clock."""

import math
import threading
import time
from collections.abc import Iterator
from itertools import islice

from talktrack.audio.files import Recording
from talktrack.audio.sources import Block, Notice
from talktrack.errors import InputError
from talktrack.types import Floats

_LONGEST_BLOCK = 32
"""In hops. A fast replay takes longer blocks, so that it wakes no more often than a live one."""
_BLOCKS_PER_READ = 32
_CATCH_UP_S = 1.0
"""A replay that is later than this goes on from where it is, and does not rush."""


class Replay:
    """Loses nothing: where computing is slow, the replay is.

    The stream's samples keep counting through a seek or a loop, as if the recording were spliced.
    The notice after a seek says so, and the first block after a loop.
    """

    def __init__(
        self, recording: Recording, speed: float = 1.0, loop: bool = False, paused: bool = False
    ) -> None:
        if recording.duration_s is None:
            raise InputError(f"{recording.path} is a pipe: give it on stdin, as -")
        if not recording.duration_s:
            raise InputError(f"{recording.path} holds no audio")
        self.recording, self.duration_s = recording, recording.duration_s
        self.name = recording.path.resolve().name
        self.sample_rate, self.channels = recording.sample_rate, recording.channels
        self.speed, self.loop = speed, loop
        self._changed = threading.Condition()
        self._paused, self._stopped, self._ended, self._news = paused, False, False, True
        self._sought: int | None = None

    def pause(self) -> None:
        with self._changed:
            self._paused = True
            self._announce()

    def play(self) -> None:
        """At the end, this plays from the start."""
        with self._changed:
            self._paused = False
            if self._ended and self._sought is None:
                self._sought = 0
            self._announce()

    def seek(self, position_s: float) -> None:
        with self._changed:
            self._sought = round(min(max(position_s, 0), self.duration_s) * self.sample_rate)
            self._announce()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._announce()

    def _announce(self) -> None:
        self._news = True
        self._changed.notify()

    def start(self, block_samples: int) -> Iterator[Block | Notice]:
        rate = self.sample_rate
        size = block_samples * min(math.ceil(self.speed), _LONGEST_BLOCK)
        blocks, count, position, due_s = self._blocks(0, size, 0), 0, 0, 0.0
        spliced = False
        while True:
            with self._changed:
                idle = self._paused or self._ended
                wait_s = None if idle else due_s + size / rate / self.speed - time.monotonic()
                news = self._changed.wait_for(lambda: self._news, wait_s)
                if self._stopped:
                    return
                if self._sought is not None:
                    spliced |= self._sought != position
                    position, self._sought, self._ended = self._sought, None, False
                    blocks = self._blocks(position, size, count)
                self._news = False
            if news:
                yield self._notice(position)._replace(spliced=spliced)
                due_s, spliced = time.monotonic(), False
            elif (samples := next(blocks, None)) is not None:
                due_s += len(samples) / rate / self.speed
                due_s = max(due_s, time.monotonic() - _CATCH_UP_S)
                yield Block(samples, count, min(due_s, time.monotonic()), position / rate, spliced)
                count, position, spliced = count + len(samples), position + len(samples), False
            elif self.loop and position:
                blocks, position, spliced = self._blocks(0, size, count), 0, True
            else:
                self._ended = True
                yield self._notice(position)

    def _blocks(self, position: int, size: int, count: int) -> Iterator[Floats]:
        """Read many at a time, since each read of a FLAC file costs a seek."""
        self.recording.seek(position)
        if count % size:  # blocks end where frames do, after a splice too
            yield from islice(self.recording.blocks(-count % size / self.sample_rate), 1)
        for piece in self.recording.blocks(_BLOCKS_PER_READ * size / self.sample_rate):
            for first in range(0, len(piece), size):
                yield piece[first : first + size]

    def _notice(self, position: int) -> Notice:
        position_s = position / self.sample_rate
        if self._ended:
            return Notice("ended", "the recording has ended", position_s)
        return Notice("paused" if self._paused else "running", "", position_s)
