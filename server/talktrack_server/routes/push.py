"""/v1/push: a client sends its own audio, and gets its own frames.

The next message is read only once the last one's frames have left, so a fast sender is slowed by
TCP itself, and nothing is dropped.
"""

import asyncio

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.presets import PRESETS, load_array
from talktrack.audio.pcm import Decoder
from talktrack.errors import InputError
from talktrack.tracker import Tracker
from talktrack_server import limits, protocol
from talktrack_server.delivery.broadcaster import Broadcaster
from talktrack_server.delivery.link import Hangup, Link
from talktrack_server.plan import Plan
from talktrack_server.service import Service

_PIECE_S = 0.25
"""A long message is tracked in pieces, so that its frames do not hold up the event loop."""


async def push(link: Link, service: Service) -> None:
    if service.push_clients >= limits.PUSH_CLIENTS:
        raise Hangup(protocol.Close.FULL, f"{limits.PUSH_CLIENTS} clients are pushing already")
    service.push_clients += 1
    try:
        start = await _receive(link)
        if not isinstance(start, protocol.Start):
            raise InputError('first send {"type": "start"} with format, sample_rate_hz, channels')
        stream = await asyncio.to_thread(_Stream, start, service.plan)
        await _send(link, [stream.hello.model_dump_json()])
        while isinstance(message := await _receive(link), bytes):
            for begin in range(0, len(message), stream.piece_bytes):
                piece = message[begin : begin + stream.piece_bytes]
                await _send(link, await asyncio.to_thread(stream.track, piece))
        if not isinstance(message, protocol.End):
            raise InputError('after the start, send only binary audio and {"type": "end"}')
        await _send(link, stream.finish())
    finally:
        service.push_clients -= 1


class _Stream:
    """One client's session, of which it is the only subscriber."""

    def __init__(self, start: protocol.Start, plan: Plan) -> None:
        plan = _plan_for(start, plan)
        plan.array.channel_map(start.channels)
        # Its faults go to the client: in the log they would pass for the server's own.
        tracker = Tracker(plan.array, start.sample_rate_hz, plan.settings, log_faults=False)
        source = protocol.SourceInfo(
            kind="push", sample_rate_hz=start.sample_rate_hz, channels=start.channels
        )
        self._broadcaster = broadcaster = Broadcaster[_Stream](tracker, source, plan)
        broadcaster.encoder.change_status(state="running")
        self.hello = broadcaster.encoder.hello()
        broadcaster.subscribe(self, start)
        tracker.details, tracker.audio = broadcaster.wants_details, broadcaster.wants_audio
        self._session, self._decoder = broadcaster.session, Decoder(start.format, start.channels)
        self.piece_bytes = round(_PIECE_S * start.sample_rate_hz) * self._decoder.stride
        self._texts: list[str] = []

    def put_event(self, text: str) -> None:
        self._texts.append(text)

    put_frame = put_event

    def track(self, data: bytes) -> list[str]:
        self._texts = []
        self._session.process(self._decoder.decode(data))
        return self._texts

    def finish(self) -> list[str]:
        self._texts, broadcaster = [], self._broadcaster
        self._session.end_tracks(self._session.tracker.flush())
        cut = "the audio ended inside a sample: check its format and channels"
        warning = cut if self._decoder.pending else ""
        broadcaster.announce(broadcaster.encoder.change_status(state="ended", warning=warning))
        return self._texts


def _plan_for(start: protocol.Start, plan: Plan) -> Plan:
    """The server's plan, with what the client asks for instead."""
    changes: dict[str, object] = {"sensitivity": start.sensitivity or plan.settings.sensitivity}
    if start.array is not None:  # the server's angles mean nothing on another array
        changes["ignore_sectors_deg"] = ()
        plan = plan._replace(array=_load_array(start.array), rotate_deg=0)
    rotate_deg = plan.rotate_deg if start.rotate_deg is None else start.rotate_deg
    settings = plan.settings.model_copy(update=changes)
    return plan._replace(settings=settings, rotate_deg=rotate_deg, check_command="")


def _load_array(asked: MicrophoneArray | str) -> MicrophoneArray:
    if not isinstance(asked, str):
        return asked
    if asked in PRESETS or asked.startswith("uca:"):  # never a path on the server
        return load_array(asked)
    raise InputError("array: give a preset's name, uca:COUNT:RADIUS_M, or an array file's content")


async def _receive(link: Link) -> protocol.ClientMessage | bytes:
    try:
        async with asyncio.timeout(limits.PUSH_IDLE_S):
            message = await link.receive()
    except TimeoutError:
        raise Hangup(
            protocol.Close.TOO_SLOW, f"nothing came for {limits.PUSH_IDLE_S:g} s"
        ) from None
    return message if isinstance(message, bytes) else protocol.parse_request(message)


async def _send(link: Link, texts: list[str]) -> None:
    try:
        async with asyncio.timeout(limits.PUSH_IDLE_S):
            for text in texts:
                await link.send(text)
    except TimeoutError:
        raise Hangup(protocol.Close.TOO_SLOW, "read the frames while sending") from None
