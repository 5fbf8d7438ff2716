"""/v1/push: a client sends its own audio, and gets its own frames.

The next message is read only once the last one's frames have left, so a fast sender is slowed by
TCP itself, and nothing is dropped.
"""

import asyncio

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.presets import PRESETS, load_array
from talktrack.audio.pcm import Decoder
from talktrack.errors import InputError
from talktrack.results import Frame
from talktrack.tracker import Tracker
from talktrack_server import limits, protocol
from talktrack_server.delivery.link import Hangup, Link
from talktrack_server.narration.narrator import Narrator, encode, is_due
from talktrack_server.narration.speech import Listener, check_allowed, held_back
from talktrack_server.service import Plan, Service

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
        await _send(link, [stream.narrator.hello().model_dump_json()])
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
    def __init__(self, start: protocol.Start, plan: Plan) -> None:
        if start.speech:
            check_allowed(plan.allow_audio)
        if start.array is not None:  # the server's angles mean nothing on another array
            settings = plan.settings.model_copy(update={"ignore_sectors_deg": ()})
            plan = plan._replace(array=_load_array(start.array), settings=settings, rotate_deg=0)
        array = plan.array
        array.channel_map(start.channels)
        # Its faults go to the client: in the log they would pass for the server's own.
        self._tracker = tracker = Tracker(
            array, start.sample_rate_hz, plan.settings, log_faults=False
        )
        tracker.details, tracker.audio = bool(start.details), bool(start.speech)
        self._listener = Listener(start.speech) if start.speech else None
        tracker.sensitivity = start.sensitivity or tracker.sensitivity
        rotate_deg = plan.rotate_deg if start.rotate_deg is None else start.rotate_deg
        source = protocol.SourceInfo(
            kind="push", sample_rate_hz=start.sample_rate_hz, channels=start.channels
        )
        self.narrator = Narrator(tracker, source, rotate_deg, plan.allow_audio)
        self.narrator.change_status(state="running")
        self._decoder = Decoder(start.format, start.channels)
        self._details, self._rate_hz = start.details, start.rate_hz
        self.piece_bytes = round(_PIECE_S * start.sample_rate_hz) * self._decoder.stride

    def track(self, data: bytes) -> list[str]:
        texts = []
        for frame in self._tracker.process(self._decoder.decode(data)):
            wanted = is_due(self._rate_hz, self.narrator.time_s, frame.time_s)
            events = *self._speech(frame), *self.narrator.advance(frame)
            texts += [event.model_dump_json() for event in events]
            if wanted:
                texts.append(encode(self.narrator.frame(), self._details))
        return texts

    def finish(self) -> list[str]:
        warning = "the audio ended inside a sample: check its format and channels"
        status = self.narrator.change_status(
            state="ended", warning=warning if self._decoder.pending else ""
        )
        speech = self._speech(Frame(self.narrator.time_s, (), speech=held_back(self._tracker)))
        return [event.model_dump_json() for event in (*speech, *self.narrator.end_tracks(), status)]

    def _speech(self, frame: Frame) -> list[protocol.Speech]:
        return self._listener.hear(frame) if self._listener else []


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
