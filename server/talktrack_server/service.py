"""One source's tracks, for every client.

Capture, computing and the clients each have a thread, and a bounded queue lies between each two.
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import NamedTuple

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.capture import Device
from talktrack.audio.recorder import Recorder
from talktrack.audio.replay import Replay
from talktrack.audio.sources import Block, Notice, Source, gather
from talktrack.beams.synthesis import Synthesizer
from talktrack.errors import InputError
from talktrack.results import Frame, Speech
from talktrack.settings import Settings
from talktrack.tracker import Tracker
from talktrack_server import protocol
from talktrack_server.delivery.audience import Audience
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.narration.narrator import Narrator, is_due
from talktrack_server.narration.speech import held_back

_log = logging.getLogger("talktrack")
_UNPUBLISHED_BLOCKS = 32
"""How far computing may run ahead of the event loop, as in a very fast replay."""
_LONGEST_WAIT_S = 0.06
"""Audio whose frames no client wants waits about this long for more, and so may an event."""
_STOPPED = ("disconnected", "ended", "failed")
"""The states that end every track."""
_LOAD_PERIOD_S = 1.0
_DRAIN_STEP_S = 0.02
_FAREWELL_S = 5.0
"""How long a stop waits for the source to close, and for the clients' last messages to leave."""


class Plan(NamedTuple):
    """What the command line asks of the service."""

    array: MicrophoneArray
    settings: Settings
    rotate_deg: float = 0.0
    record: Path | None = None
    overwrite: bool = False
    allow_audio: bool = False
    """Whether clients may get the speakers' audio."""


class Service:
    def __init__(self, source: Source | None, plan: Plan) -> None:
        """With no source it serves only clients that push their own audio."""
        self.plan, self._source = plan, source
        self.replay = source if isinstance(source, Replay) else None
        self._tracker = Tracker(plan.array, source.sample_rate if source else 16000, plan.settings)
        if plan.allow_audio:
            _check_audio(self._tracker)
        self.narrator = Narrator(
            self._tracker, _describe(source), plan.rotate_deg, plan.allow_audio
        )
        self.audience = Audience(self.narrator)
        self.load = protocol.Load(time_zero_unix_s=self.narrator.time_zero_unix_s)
        self.push_clients = 0
        self.finished = asyncio.Event()
        """Set when the source can give no more, unlike a replay that waits at its end."""
        self._credit = threading.Semaphore(_UNPUBLISHED_BLOCKS)
        self._lost_s, self._delay_s, self._zero_unix_s = 0.0, -1.0, math.inf

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises InputError if the source or the recording cannot start."""
        self._loop = asyncio.get_running_loop()
        computing = self._start(self._source) if self._source else None
        if not computing:
            detail = "no INPUT or --device was given, so only /v1/push gives tracks"
            self.narrator.change_status(state="idle", detail=detail)
            _log.info("There is no source: %s.", detail)
        reporting = asyncio.create_task(self._report_load())
        try:
            yield
        finally:
            reporting.cancel()
            if self._source and computing:
                self._source.stop()
                await asyncio.to_thread(computing.join, _FAREWELL_S)
                if self._recorder:
                    await asyncio.to_thread(self._recorder.close)

    async def drain(self) -> None:
        """Let the clients read what waits for them."""
        for _ in range(round(_FAREWELL_S / _DRAIN_STEP_S)):
            await asyncio.sleep(_DRAIN_STEP_S)
            if all(outbox.empty for outbox in self.audience.outboxes):
                return

    @contextmanager
    def client(self, query: protocol.Query) -> Iterator[Outbox]:
        """An outbox that holds the hello, and gets all that follows from that state."""
        outbox = Outbox(query, self.narrator.source.speed)
        outbox.put_event(self.narrator.hello(query.turns_since_s).model_dump_json())
        self.audience.subscribe(outbox, query)
        try:
            yield outbox
        finally:
            self.audience.remove(outbox)

    def obey(self, request: protocol.ClientMessage, outbox: Outbox) -> None:
        match request:
            case protocol.Subscribe():
                self.audience.subscribe(outbox, request)
            case protocol.Name() if self.narrator.minutes:
                self.audience.announce(self.narrator.minutes.name(request))
            case protocol.Name():
                raise InputError("there is nobody to name: this server has speakers turned off")
            case protocol.Tune():
                self.audience.announce(self.narrator.tune(request))
                if request.rotate_deg is not None:
                    _log.info("0° has moved: --rotate %g keeps it.", self.narrator.rotate_deg)
            case protocol.Transport(type="pause") if self.replay:
                self.replay.pause()
            case protocol.Transport() if self.replay:
                self.replay.play()
            case protocol.Seek() if self.replay:
                self.replay.seek(request.position_s)
            case protocol.Transport() | protocol.Seek():
                raise InputError(f"{request.type} works only in the replay of a recording")
            case _:
                raise InputError(f"{request.type} belongs on /v1/push")

    def _start(self, source: Source) -> threading.Thread:
        items = source.start(self._tracker.hop_samples)
        try:  # after the source, so that a busy device does not cost an earlier recording
            self._recorder = self.plan.record and Recorder(
                self.plan.record,
                source.sample_rate,
                source.channels,
                lambda cause: self._post(self._recording_failed, cause),
                self.plan.overwrite,
            )
        except InputError:
            source.stop()
            list(items)  # closes the device
            raise
        self.narrator.change_status(recording=bool(self._recorder))
        thread = threading.Thread(target=self._compute, args=[items], name="tracker", daemon=True)
        thread.start()
        return thread

    def _compute(self, items: Iterator[Block | Notice]) -> None:
        """The tracker's thread."""
        tracker, expected = self._tracker, 0
        try:
            for item in gather(items, self._is_awaited):
                if isinstance(item, Notice):
                    speech = held_back(tracker) if item.state in _STOPPED else ()
                    self._post(self._publish_notice, item, speech)
                    continue
                if self._recorder:
                    self._recorder.write(item)
                if tracker.sensitivity != self.narrator.sensitivity:
                    tracker.sensitivity = self.narrator.sensitivity
                tracker.details = self.audience.wants_details
                tracker.audio = self.audience.wants_audio
                lost, expected = item.first - expected, item.end
                tracker.skip(lost)
                self._post(self._publish, item, lost, tracker.process(item.samples))
        except Exception as error:
            if not isinstance(error, InputError):
                _log.exception("The tracker failed.")
            self._post(self._publish_notice, Notice("failed", str(error)))
        self._post(self.finished.set)

    def _is_awaited(self, first: int, end: int) -> bool:
        """Whether to track these samples now. Several hops at once cost much less than singly."""
        before_s, time_s = first / self._tracker.sample_rate, end / self._tracker.sample_rate
        return time_s - before_s >= _LONGEST_WAIT_S or any(
            is_due(rate_hz, before_s, time_s) for rate_hz in self.audience.rates_hz
        )

    def _post(self, function: Callable[..., None], *arguments: object) -> None:
        """Hand work to the event loop."""

        def run() -> None:
            self._credit.release()
            function(*arguments)

        self._credit.acquire()
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(run)

    def _publish(self, block: Block, lost: int, frames: list[Frame]) -> None:
        rate = self._tracker.sample_rate
        if lost:
            self._lost_s += lost / rate
            self.audience.announce(
                protocol.Gap(time_s=(block.first - lost) / rate, duration_s=lost / rate)
            )
            _log.warning("%.2f s of audio were lost.", lost / rate)
        for frame in frames:
            before_s = self.narrator.time_s
            self.audience.send_speech(frame)
            self.audience.announce(*self.narrator.advance(frame))
            if due := {hz for hz in self.audience.rates_hz if is_due(hz, before_s, frame.time_s)}:
                position_s = block.position_s
                if position_s is not None:
                    position_s = round(position_s + frame.time_s - block.first / rate, 6)
                self.audience.send_frame(self.narrator.frame(position_s), due)
        delay_s = time.monotonic() - block.arrived_s
        self._delay_s = max(self._delay_s, delay_s)
        zero_unix_s = time.time() - delay_s - block.end / rate
        self._zero_unix_s = min(self._zero_unix_s, zero_unix_s)
        if not block.first:
            self.narrator.time_zero_unix_s = round(zero_unix_s, 3)

    def _publish_notice(self, notice: Notice, speech: tuple[Speech, ...] = ()) -> None:
        if notice.state in ("disconnected", "silent"):
            _log.warning("%s.", notice.detail)
        elif notice.state == "running" and self.narrator.status.detail and not self.replay:
            _log.info("Audio is coming again.")
        if notice.state in _STOPPED:
            self.audience.send_speech(Frame(self.narrator.time_s, (), speech=speech))
            self.audience.announce(*self.narrator.end_tracks())
        self.audience.announce(self.narrator.change_status(**notice._asdict()))

    def _recording_failed(self, cause: str) -> None:
        _log.warning("%s.", cause)
        self.audience.announce(self.narrator.change_status(recording=False, warning=cause))

    async def _report_load(self) -> None:
        while True:
            began_s, cpu_s = time.monotonic(), time.process_time()
            await asyncio.sleep(_LOAD_PERIOD_S)
            if self._zero_unix_s < math.inf:
                self.narrator.time_zero_unix_s = round(self._zero_unix_s, 3)
            self.load = protocol.Load(
                cpu_share=round((time.process_time() - cpu_s) / (time.monotonic() - began_s), 4),
                delay_ms=round(1000 * self._delay_s, 1) if self._delay_s >= 0 else None,
                lost_s=round(self._lost_s, 3),
                clients=len(self.audience.outboxes),
                listeners=len(self.audience.listeners),
                push_clients=self.push_clients,
                time_zero_unix_s=self.narrator.time_zero_unix_s,
            )
            self._delay_s, self._zero_unix_s = -1.0, math.inf
            self.audience.announce(self.load)


def _check_audio(tracker: Tracker) -> None:
    """Now, and not when the first client listens."""
    if not tracker.speakers:
        raise InputError("--allow-audio needs speakers: drop --no-speakers or --tracker none")
    Synthesizer(tracker.setup.framing)
    _log.warning("Any client that can connect may listen to the speakers.")


def _describe(source: Source | None) -> protocol.SourceInfo:
    if source is None:
        return protocol.SourceInfo(kind="none")
    info = protocol.SourceInfo(
        kind="device" if isinstance(source, Device) else "stdin",
        name=source.name.encode(errors="replace").decode(),  # a file's name need not be UTF-8
        sample_rate_hz=source.sample_rate,
        channels=source.channels,
    )
    if isinstance(source, Replay):
        info.kind, info.duration_s = "replay", source.duration_s
        info.speed, info.loop = source.speed, source.loop
    return info
