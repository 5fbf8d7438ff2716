"""The tracker's thread: it takes a source's audio, and hands its frames to the event loop.

Capture, computing and the clients each have a thread, and none may run far ahead of the next.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from talktrack.audio.recorder import Recorder
from talktrack.audio.replay import Replay
from talktrack.audio.sources import Block, Notice, Source, gather
from talktrack.errors import InputError
from talktrack.results import Details, Frame, Speech
from talktrack.tracker import Tracker
from talktrack_server import limits
from talktrack_server.delivery.broadcaster import Broadcaster
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.plan import Plan

_log = logging.getLogger("talktrack")
_UNPUBLISHED_BLOCKS = 32
"""How far computing may run ahead of the event loop, as in a very fast replay."""
_LONGEST_WAIT_S = 0.06
"""Audio whose frames no client wants waits about this long for more, and so may an event."""
STOPPED = ("disconnected", "ended", "failed")
"""The states that end every track."""


class Publisher(Protocol):
    """Whoever takes the feed's results. Its methods are called on the event loop."""

    broadcaster: Broadcaster[Outbox]
    finished: asyncio.Event

    def publish(self, block: Block, lost_samples: int, frames: list[Frame]) -> None: ...

    def publish_notice(
        self, notice: Notice, last_speech: tuple[Speech, ...], details: Details | None
    ) -> None: ...

    def publish_splice(self, position_s: float, last_speech: tuple[Speech, ...]) -> None: ...

    def recording_failed(self, cause: str) -> None: ...


class Feed:
    """Runs a tracker on a source, in a thread."""

    def __init__(self, source: Source, tracker: Tracker, plan: Plan, publisher: Publisher) -> None:
        """Starts at once. Raises InputError if the source or the recording cannot."""
        self._source, self._tracker, self._publisher = source, tracker, publisher
        self._loop = asyncio.get_running_loop()
        self._credit = threading.Semaphore(_UNPUBLISHED_BLOCKS)
        items = source.start(tracker.hop_samples)
        try:  # after the source, so that a busy device does not cost an earlier recording
            self._recorder = plan.record and Recorder(
                plan.record,
                source.sample_rate,
                source.channels,
                lambda cause: self._post(publisher.recording_failed, cause),
                plan.overwrite,
            )
        except InputError:
            source.stop()
            list(items)  # closes the device
            raise
        self._thread = threading.Thread(target=self._run, args=[items], name="tracker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Waits for the thread, which needs the event loop: call it from another."""
        self._source.stop()
        self._thread.join(limits.FAREWELL_S)
        if self._recorder:
            self._recorder.close()

    def _run(self, items: Iterator[Block | Notice]) -> None:
        publisher, tracker, expected = self._publisher, self._tracker, 0
        try:
            for item in gather(items, self._is_awaited):
                if item.spliced:
                    self._post(publisher.publish_splice, item.position_s, tracker.flush())
                    tracker.splice()
                if isinstance(item, Notice):
                    speech = tracker.flush() if item.state in STOPPED else ()
                    details = tracker.latest_details() if item.state == "paused" else None
                    self._post(publisher.publish_notice, item, speech, details)
                else:
                    lost, expected = item.first - expected, item.end
                    self._post(publisher.publish, item, lost, self._track(item, lost))
                    self._rest(item)
        except Exception as error:
            if not isinstance(error, InputError):
                _log.exception("The tracker failed.")
            self._post(publisher.publish_notice, Notice("failed", str(error)), (), None)
        tracker.warn_if_mute()
        self._post(publisher.finished.set)

    def _track(self, block: Block, lost_samples: int) -> list[Frame]:
        tracker, broadcaster = self._tracker, self._publisher.broadcaster
        if self._recorder:
            self._recorder.write(block)
        if tracker.sensitivity != (sensitivity := broadcaster.encoder.sensitivity):
            tracker.sensitivity = sensitivity
        tracker.details, tracker.audio = broadcaster.wants_details, broadcaster.wants_audio
        tracker.skip(lost_samples)
        return tracker.process(block.samples)

    def _is_awaited(self, first: int, end: int) -> bool:
        """Whether to track these samples now. Several hops at once cost much less than singly."""
        before_s, time_s = first / self._tracker.sample_rate, end / self._tracker.sample_rate
        if time_s - before_s >= _LONGEST_WAIT_S:
            return True
        return bool(self._publisher.broadcaster.due_rates(before_s, time_s))

    def _rest(self, block: Block) -> None:
        """Sleep through a replay's hops that nobody awaits: a wake-up costs as much as a hop.

        A live source's blocks can come in bursts, so there a rest could delay a frame.
        """
        if isinstance(self._source, Replay) and self._source.speed >= 1:
            end = block.end + self._tracker.hop_samples
            while not self._is_awaited(block.end, end):
                end += self._tracker.hop_samples
            span_s = (end - block.end) / self._source.sample_rate / self._source.speed
            if (rest_s := block.arrived_s + span_s - time.monotonic()) > 0:
                time.sleep(rest_s)

    def _post(self, function: Callable[..., None], *arguments: object) -> None:
        """Hand work to the event loop."""

        def run() -> None:
            self._credit.release()
            function(*arguments)

        self._credit.acquire()
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(run)
