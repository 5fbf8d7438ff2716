"""What waits to be sent to one client. Putting never waits, so no client delays another."""

import asyncio
import time
from collections import deque
from itertools import count
from typing import NamedTuple

from talktrack_server import limits
from talktrack_server.delivery.link import Hangup
from talktrack_server.protocol import Close


class _Letter(NamedTuple):
    """A message that waits to be sent."""

    order: int
    queued_s: float
    text: str


class Outbox:
    """Keeps the order of frames and events. Stale frames are dropped, and events never."""

    def __init__(self, max_lag_s: float) -> None:
        self.max_lag_s = max_lag_s
        self._frames: deque[_Letter] = deque(maxlen=limits.QUEUED_FRAMES)
        self._events: deque[_Letter] = deque()
        self._order = count()
        self._filled = asyncio.Event()
        self._overflowed = False

    @property
    def empty(self) -> bool:
        return not (self._frames or self._events)

    def put_frame(self, text: str) -> None:
        now_s = time.monotonic()
        if self._frames and now_s - self._frames[0].queued_s > self.max_lag_s:
            self._frames.clear()
        self._frames.append(_Letter(next(self._order), now_s, text))
        self._filled.set()

    def put_event(self, text: str) -> None:
        self._overflowed |= len(self._events) >= limits.QUEUED_EVENTS
        if not self._overflowed:
            self._events.append(_Letter(next(self._order), 0.0, text))
        self._filled.set()

    async def take(self) -> str:
        while self.empty:
            self._filled.clear()
            await self._filled.wait()
        if self._overflowed:
            raise Hangup(Close.TOO_SLOW, f"too slow: {limits.QUEUED_EVENTS} events were waiting")
        frame_first = self._frames and (not self._events or self._frames[0] < self._events[0])
        return (self._frames if frame_first else self._events).popleft().text
