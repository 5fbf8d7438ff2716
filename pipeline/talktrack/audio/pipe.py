"""Audio that another program writes to stdin."""

import threading
import time
from collections.abc import Iterable, Iterator

from talktrack.audio.files import Recording
from talktrack.audio.sources import Backlog, Block, Notice
from talktrack.errors import InputError
from talktrack.types import Floats

_HEAD_START_S = 2.0
"""A live writer has about this much waiting when reading begins, and it must not become delay."""
_FASTEST_PACE = 1.01
"""Faster than any sound card's clock, and slow enough that a piped file plays in real time."""


class Pipe:
    """A stream as a live source: it is read as it comes, whether or not the tracker keeps up."""

    name = "stdin"

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.sample_rate, self.channels = recording.sample_rate, recording.channels

    def start(self, block_samples: int) -> Iterator[Block | Notice]:
        self._backlog = Backlog(self.sample_rate, block_samples)
        blocks = self._recording.blocks(block_samples / self.sample_rate)
        threading.Thread(target=self._capture, args=[blocks], name="stdin", daemon=True).start()
        return self._deliver()

    def stop(self) -> None:
        self._backlog.end(Notice("ended"))

    def _deliver(self) -> Iterator[Block | Notice]:
        yield Notice("running")
        while isinstance(item := self._backlog.take(), Block):
            yield item
        if item:
            yield item

    def _capture(self, blocks: Iterable[Floats]) -> None:
        count, began_s = 0, 0.0
        try:
            for samples in blocks:
                began_s = began_s or time.monotonic()
                due_s = began_s + count / self.sample_rate / _FASTEST_PACE - _HEAD_START_S
                if (early_s := due_s - time.monotonic()) > 0:
                    time.sleep(early_s)
                self._backlog.offer(samples, count)
                count += len(samples)
        except (InputError, OSError) as error:
            self._backlog.end(Notice("failed", str(error)))
        else:
            self._backlog.end(Notice("ended", "stdin has ended"))
