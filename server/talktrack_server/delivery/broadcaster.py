"""The clients of one session: what they want between them, and what each one is sent."""

import math
from collections.abc import Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

from talktrack.errors import InputError
from talktrack.results import Frame
from talktrack.session import Event, Session, SpeechReady
from talktrack.speakers.meeting import MeetingLog
from talktrack.tracker import Tracker
from talktrack_server import limits, protocol
from talktrack_server.delivery.speech import SpeechSelector
from talktrack_server.encoding.encoder import Encoder
from talktrack_server.plan import Plan

_ROUNDING = 1e-6
"""A share of a period, so that a frame at its very end does not count as just before it."""


class Recipient(Protocol):
    """A client's end of things. It takes JSON text, and never waits."""

    def put_frame(self, text: str) -> None: ...

    def put_event(self, text: str) -> None: ...


Client = TypeVar("Client", bound=Recipient)


class Subscription(NamedTuple):
    """Which frames a client gets, and with what details."""

    rate_hz: float | None
    """Per second of audio, which a fast replay makes shorter than the client's."""
    details: frozenset[protocol.Detail]


class Broadcaster(Generic[Client]):
    """Makes a session of a tracker, and sends its events to clients as the protocol's messages.

    One thread changes it. Another may read `wants_details`, `wants_audio` and `due_rates`.
    """

    def __init__(self, tracker: Tracker, source: protocol.SourceInfo, plan: Plan) -> None:
        meeting = MeetingLog(limits.TURNS, limits.SPEAKERS, limits.MERGED_IDS)
        self.session = Session(tracker, self._send, meeting=meeting if tracker.speakers else None)
        self.encoder = Encoder(self.session, source, plan)
        self.clients: dict[Client, Subscription] = {}
        self.listeners: dict[Client, SpeechSelector] = {}
        self.position_offset_s: float | None = None
        """In a replay: what to add to the next frames' times for their place in the recording."""
        self._sent_s = 0.0
        self._tally()

    def subscribe(self, client: Client, selection: protocol.Selection) -> None:
        """Add a client, or change what it gets. A refusal changes nothing."""
        if selection.speech:
            self._select_speech(client, selection.speech)
        else:
            self.listeners.pop(client, None)
        rate_hz = selection.rate_hz and selection.rate_hz / self.encoder.source.speed
        self.clients[client] = Subscription(rate_hz, selection.details)
        self._tally()
        self.send_snapshot([client])

    def remove(self, client: Client) -> None:
        del self.clients[client]
        self.listeners.pop(client, None)
        self._tally()

    def due_rates(self, before_s: float, time_s: float) -> list[float | None]:
        """Those at which a client wants a frame from after `before_s` up to `time_s`."""
        return [
            hz
            for hz in self._rates_hz
            if hz is None
            or not before_s
            or math.floor(before_s * hz + _ROUNDING) != math.floor(time_s * hz + _ROUNDING)
        ]

    def send_snapshot(self, clients: Iterable[Client]) -> None:
        """In a pause no frame comes, so those who want details get the last one again."""
        encoder = self.encoder
        for client in clients:
            if encoder.snapshot and (details := self.clients[client].details):
                position_s = encoder.status.position_s
                client.put_event(
                    encoder.frame_json(encoder.snapshot, details, position_s, "snapshot")
                )

    def announce(self, *messages: protocol.Event) -> None:
        for message in messages:
            text = message.model_dump_json()
            for client in self.clients:
                client.put_event(text)

    def _send(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, Frame):
                self._send_frame(event)
            elif isinstance(event, SpeechReady):
                for client, selector in self.listeners.items():
                    for piece in selector.select(event):  # as events, so that none is dropped
                        client.put_event(piece.model_dump_json())
            else:
                self.announce(*self.encoder.encode(event))

    def _send_frame(self, frame: Frame) -> None:
        due, self._sent_s = self.due_rates(self._sent_s, frame.time_s), frame.time_s
        self.encoder.count(frame)
        offset_s, texts = self.position_offset_s, dict[frozenset[protocol.Detail], str]()
        for client, (rate_hz, details) in self.clients.items() if due else ():
            if rate_hz in due:
                if details not in texts:
                    position_s = None if offset_s is None else round(offset_s + frame.time_s, 6)
                    texts[details] = self.encoder.frame_json(frame, details, position_s)
                client.put_frame(texts[details])

    def _select_speech(self, client: Client, wanted: protocol.Voices) -> None:
        if not self.encoder.plan.allow_audio:
            raise InputError(
                "speech: this server sends no audio, unless started with --allow-audio"
            )
        if wanted != "all" and self.session.meeting:
            wanted = self.session.meeting.current_id(wanted)
        selector = self.listeners.get(client)
        if not selector and len(self.listeners) >= limits.LISTENERS:
            raise InputError(f"speech: {limits.LISTENERS} clients are listening already")
        if not selector or selector.wanted != wanted:
            self.listeners[client] = SpeechSelector(wanted)

    def _tally(self) -> None:
        self.wants_details = any(each.details for each in self.clients.values())
        self.wants_audio = bool(self.listeners)
        self._rates_hz = frozenset(each.rate_hz for each in self.clients.values())
