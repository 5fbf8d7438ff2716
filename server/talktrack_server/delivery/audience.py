"""The clients of one tracker: what they want between them, and what each one is sent."""

import math
from collections.abc import Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

from talktrack.errors import InputError
from talktrack.results import Frame, Speech
from talktrack_server import limits, protocol
from talktrack_server.narration.narrator import Narrator
from talktrack_server.narration.speech import Listener

_ROUNDING = 1e-6
"""Of a period: a frame at its very end must not count as just before it."""


class Recipient(Protocol):
    """Takes JSON text, and never waits."""

    def put_frame(self, text: str) -> None: ...

    def put_event(self, text: str) -> None: ...


Client = TypeVar("Client", bound=Recipient)


class _Wish(NamedTuple):
    rate_hz: float | None
    """Per second of audio, which a fast replay makes shorter than the client's."""
    details: frozenset[protocol.Detail]


class Audience(Generic[Client]):
    """One thread changes it. Another may read `wants_details`, `wants_audio` and `due_rates`."""

    def __init__(self, narrator: Narrator) -> None:
        self._narrator = narrator
        self.clients: dict[Client, _Wish] = {}
        self.listeners: dict[Client, Listener] = {}
        self._tally_wishes()

    def subscribe(self, client: Client, selection: protocol.Selection) -> None:
        """Add a client, or change what it gets. A refusal changes nothing."""
        if selection.speech:
            self._listen(client, selection.speech)
        else:
            self.listeners.pop(client, None)
        rate_hz = selection.rate_hz and selection.rate_hz / self._narrator.source.speed
        self.clients[client] = _Wish(rate_hz, selection.details)
        self._tally_wishes()
        self.send_snapshot([client])

    def remove(self, client: Client) -> None:
        del self.clients[client]
        self.listeners.pop(client, None)
        self._tally_wishes()

    def due_rates(self, before_s: float, time_s: float) -> list[float | None]:
        """Those at which a client wants a frame from after `before_s` up to `time_s`."""
        return [
            hz
            for hz in self._rates_hz
            if hz is None
            or not before_s
            or math.floor(before_s * hz + _ROUNDING) != math.floor(time_s * hz + _ROUNDING)
        ]

    def tell(self, frame: Frame, position_s: float | None = None) -> None:
        """The tracker's next frame: its speech, its events, and itself to those who are due one."""
        due = self.due_rates(self._narrator.time_s, frame.time_s)
        self._send_speech(frame)
        self.announce(*self._narrator.advance(frame))
        texts: dict[frozenset[protocol.Detail], str] = {}
        for client, (rate_hz, details) in self.clients.items() if due else ():
            if rate_hz in due:
                if details not in texts:
                    texts[details] = self._narrator.frame_json(details, position_s)
                client.put_frame(texts[details])

    def send_snapshot(self, clients: Iterable[Client]) -> None:
        """In a pause no frame comes, so those who want details get the last one again."""
        narrator = self._narrator
        for client in clients if narrator.has_snapshot else ():
            if details := self.clients[client].details:
                client.put_event(
                    narrator.frame_json(details, narrator.status.position_s, "snapshot")
                )

    def end_tracks(self, last_speech: tuple[Speech, ...]) -> None:
        """For when the audio stops or jumps."""
        self._send_speech(Frame(self._narrator.time_s, (), speech=last_speech))
        self.announce(*self._narrator.end_tracks())

    def announce(self, *events: protocol.Event) -> None:
        for event in events:
            text = event.model_dump_json()
            for client in self.clients:
                client.put_event(text)

    def _send_speech(self, frame: Frame) -> None:
        """As events, so that none is dropped."""
        for client, listener in self.listeners.items():
            for piece in listener.hear(frame):
                client.put_event(piece.model_dump_json())

    def _listen(self, client: Client, wanted: protocol.Voices) -> None:
        if not self._narrator.audio_allowed:
            raise InputError(
                "speech: this server sends no audio, unless started with --allow-audio"
            )
        if wanted != "all" and self._narrator.minutes:
            wanted = self._narrator.minutes.current_id(wanted)
        listener = self.listeners.get(client)
        if not listener and len(self.listeners) >= limits.LISTENERS:
            raise InputError(f"speech: {limits.LISTENERS} clients are listening already")
        if not listener or listener.wanted != wanted:
            self.listeners[client] = Listener(wanted)

    def _tally_wishes(self) -> None:
        self.wants_details = any(wish.details for wish in self.clients.values())
        self.wants_audio = bool(self.listeners)
        self._rates_hz = frozenset(wish.rate_hz for wish in self.clients.values())
