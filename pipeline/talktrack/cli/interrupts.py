"""Ctrl-C as the end of a live pipe, which has no other."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from talktrack.audio.byte_stream import end_pipes

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def ending_pipes_at_interrupt() -> Iterator[list[int]]:
    """The first signal ends the input, so that what has come is kept. A second stops the work.

    Gives the list of the signals that came.
    """
    received: list[int] = []

    def handle(number: int, _: FrameType | None) -> None:
        received.append(number)
        if len(received) > 1 or not end_pipes():
            raise KeyboardInterrupt

    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    earlier = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
