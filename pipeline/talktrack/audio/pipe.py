"""Audio that another program writes to stdin."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.files import Recording
from talktrack.audio.folders import STDIN
from talktrack.audio.pcm import Decoder, SampleFormat
from talktrack.audio.sound import open_stdin, read_fully
from talktrack.audio.sources import Backlog, Block, Notice
from talktrack.errors import InputError
from talktrack.types import Floats

_HEAD_START_S = 2.0
"""A live writer has about this much waiting when reading begins, and it must not become delay."""
_FASTEST_PACE = 1.01
"""Faster than any sound card's clock, and slow enough that a piped file plays in real time."""


class Pipe:
    name = "stdin"

    def __init__(
        self, sample_rate: int, channels: int, read: Callable[[int], Iterable[Floats]]
    ) -> None:
        """`read` takes a block's length in samples."""
        self.sample_rate, self.channels, self._read = sample_rate, channels, read

    @classmethod
    def wav(cls, array: MicrophoneArray) -> Self:
        try:
            recording = Recording(STDIN, array)
        except InputError as error:
            raise InputError(f"{error}. For raw PCM, give its --format and --rate") from error
        rate = recording.sample_rate
        return cls(rate, recording.channels, lambda samples: recording.blocks(samples / rate))

    @classmethod
    def raw(cls, sample_format: SampleFormat, sample_rate: int, channels: int) -> Self:
        def read(samples: int) -> Iterator[Floats]:
            decoder = Decoder(sample_format, channels)
            stdin, size = open_stdin(), samples * decoder.stride
            data = read_fully(stdin, size)
            # Read as samples, a header would shift every channel onto another microphone.
            if data[:4] in (b"RIFF", b"RF64") and data[8:12] == b"WAVE":
                raise InputError("stdin has a WAV header: drop --format, or give arecord -t raw")
            while data:
                yield decoder.decode(data)
                data = read_fully(stdin, size)

        return cls(sample_rate, channels, read)

    def start(self, block_samples: int) -> Iterator[Block | Notice]:
        self._backlog = Backlog(self.sample_rate, block_samples)
        blocks = self._read(block_samples)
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
