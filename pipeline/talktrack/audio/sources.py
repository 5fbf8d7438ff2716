"""What live sources of audio have in common: a device, a pipe and a replayed recording."""

import queue
import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, Protocol

import numpy as np

from talktrack.types import Floats

BACKLOG_S = 5.0
"""How far computing may fall behind capture before audio is dropped."""

State = Literal["starting", "running", "silent", "disconnected", "paused", "ended", "failed"]


class Block(NamedTuple):
    """Samples from a live source, with their place in its stream."""

    samples: Floats
    """(samples, channels), at a full scale of 1."""
    first: int
    """The number of its first sample in the stream. A jump from the last block is lost audio."""
    arrived_s: float
    """When its last sample came, by `time.monotonic`."""
    position_s: float | None = None
    """In a replay, where its first sample lies in the recording."""
    spliced: bool = False
    """Whether it does not go on from the last block in the recording, as where a replay loops."""

    @property
    def end(self) -> int:
        return self.first + len(self.samples)


class Notice(NamedTuple):
    """The source's state has changed."""

    state: State
    detail: str = ""
    """The cause and the fix, for a person."""
    position_s: float | None = None
    spliced: bool = False
    """Whether a replay has just jumped to `position_s`."""


class Source(Protocol):
    """A device, a pipe or a replay: audio that comes at its own pace."""

    name: str
    sample_rate: int
    channels: int

    def start(self, block_samples: int) -> Iterator[Block | Notice]:
        """Begin at once, or raise InputError. The iterator waits for audio: give it a thread."""

    def stop(self) -> None:
        """End the iterator soon. Any thread may call this."""


class Backlog:
    """Blocks on their way from capture to computing. `offer` never waits."""

    def __init__(self, sample_rate: int, block_samples: int) -> None:
        self._items: queue.SimpleQueue[Block | Notice] = queue.SimpleQueue()
        self._most = max(round(BACKLOG_S * sample_rate / block_samples), 1)
        self._dropped: Block | None = None

    def offer(self, samples: Floats, first: int) -> None:
        """Once full, it drops blocks until half is free, which makes one gap and not hundreds."""
        block = Block(samples, first, time.monotonic())
        full = self._items.qsize() >= (self._most / 2 if self._dropped else self._most)
        self._dropped = block if full else None
        if not full:
            self._items.put(block)

    def end(self, notice: Notice) -> None:
        if self._dropped:  # a loss shows only by the block after it
            self._items.put(self._dropped)
        self._items.put(notice)

    def take(self, timeout_s: float | None = None) -> Block | Notice | None:
        """None if nothing came in time."""
        try:
            return self._items.get(timeout=timeout_s)
        except queue.Empty:
            return None


def gather(
    items: Iterator[Block | Notice], enough: Callable[[int, int], bool]
) -> Iterator[Block | Notice]:
    """Join blocks that follow one another, until `enough(first sample, end)`."""
    held: list[Block] = []
    for item in items:
        if held and not (isinstance(item, Block) and _follows(held[-1], item)):
            yield _join(held)
        if isinstance(item, Notice):
            yield item
            continue
        held.append(item)
        if enough(held[0].first, item.end):
            yield _join(held)
    if held:
        yield _join(held)


def _follows(before: Block, block: Block) -> bool:
    """Not after lost audio, or where a replay loops."""
    return block.first == before.end and not block.spliced


def _join(blocks: list[Block]) -> Block:
    """Empties the list."""
    joined = blocks[0]
    if len(blocks) > 1:
        samples = np.concatenate([block.samples for block in blocks])
        joined = joined._replace(samples=samples, arrived_s=blocks[-1].arrived_s)
    blocks.clear()
    return joined
