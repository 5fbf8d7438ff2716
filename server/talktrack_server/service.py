"""One source's tracks, for every client: it joins the feed and the broadcaster."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from talktrack.audio.capture import Device
from talktrack.audio.replay import Replay
from talktrack.audio.sources import Block, Notice, Source
from talktrack.beams.synthesis import check_overlap
from talktrack.errors import InputError
from talktrack.results import Details, Frame, Speech
from talktrack.tracker import Tracker
from talktrack_server import limits, protocol
from talktrack_server.delivery.broadcaster import Broadcaster
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.feed import STOPPED, Feed
from talktrack_server.plan import Plan

_log = logging.getLogger("talktrack")
_LOAD_PERIOD_S = 1.0
_DRAIN_STEP_S = 0.02


class Service:
    """Runs the server's own source, and announces what happens to it."""

    def __init__(self, source: Source | None, plan: Plan) -> None:
        """With no source it serves only clients that push their own audio."""
        self.plan, self._source = plan, source
        self.replay = source if isinstance(source, Replay) else None
        self._tracker = (
            Tracker(plan.array, source.sample_rate, plan.settings)
            if source
            else Tracker(plan.array, settings=plan.settings)
        )
        if plan.allow_audio:
            _check_audio(self._tracker)
        self.broadcaster = Broadcaster[Outbox](self._tracker, _describe(source), plan)
        self.session, self.encoder = self.broadcaster.session, self.broadcaster.encoder
        self.push_clients = 0
        self.finished = asyncio.Event()
        """Set when the source can give no more, unlike a replay that waits at its end."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises InputError if the source or the recording cannot start."""
        feed = self._source and Feed(self._source, self._tracker, self.plan, self)
        if feed:
            self.encoder.change_status(recording=bool(self.plan.record))
        else:
            detail = "no INPUT or --device was given, so only /v1/push gives tracks"
            self.encoder.change_status(state="idle", detail=detail)
            _log.info("There is no source: %s.", detail)
        reporting = asyncio.create_task(self._report_load())
        try:
            yield
        finally:
            reporting.cancel()
            if feed:
                await asyncio.to_thread(feed.stop)

    async def drain(self) -> None:
        """Let the clients read what waits for them."""
        for _ in range(round(limits.FAREWELL_S / _DRAIN_STEP_S)):
            await asyncio.sleep(_DRAIN_STEP_S)
            if all(outbox.empty for outbox in self.broadcaster.clients):
                return

    def publish(self, block: Block, lost_samples: int, frames: list[Frame]) -> None:
        rate = self._tracker.sample_rate
        if lost_s := lost_samples / rate:
            self.encoder.load.lost_s += lost_s
            self.broadcaster.announce(
                protocol.Gap(time_s=(block.first - lost_samples) / rate, duration_s=lost_s)
            )
            _log.warning("%.2f s of audio were lost.", lost_s)
        if block.position_s is not None:
            self.broadcaster.position_offset_s = block.position_s - block.first / rate
        self.session.publish(frames)
        self.encoder.load.note(block, rate)

    def publish_splice(self, position_s: float, last_speech: tuple[Speech, ...]) -> None:
        self.session.end_tracks(last_speech)
        self.encoder.candidates.clear()
        self.broadcaster.announce(
            protocol.Splice(time_s=self.encoder.time_s, position_s=position_s)
        )

    def publish_notice(
        self, notice: Notice, last_speech: tuple[Speech, ...], details: Details | None
    ) -> None:
        if notice.state in ("disconnected", "silent"):
            _log.warning("%s.", notice.detail)
        elif notice.state == "running" and self.encoder.status.detail and not self.replay:
            _log.info("Audio is coming again.")
        if notice.state in STOPPED:
            self.session.end_tracks(last_speech)
        self.broadcaster.announce(
            self.encoder.change_status(
                state=notice.state, detail=notice.detail, position_s=notice.position_s
            )
        )
        self.encoder.snapshot = details and self.session.frame._replace(
            details=self.session.frame.details or details
        )
        self.broadcaster.send_snapshot(self.broadcaster.clients)

    def recording_failed(self, cause: str) -> None:
        _log.warning("%s.", cause)
        self.broadcaster.announce(self.encoder.change_status(recording=False, warning=cause))

    async def _report_load(self) -> None:
        broadcaster = self.broadcaster
        while True:
            await asyncio.sleep(_LOAD_PERIOD_S)
            counts = len(broadcaster.clients), len(broadcaster.listeners), self.push_clients
            broadcaster.announce(self.encoder.load.read(*counts))


def _check_audio(tracker: Tracker) -> None:
    """Now, and not when the first client listens."""
    if not tracker.speakers:
        raise InputError("--allow-audio needs speakers: drop --no-speakers or --tracker none")
    check_overlap(tracker.setup.framing)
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
