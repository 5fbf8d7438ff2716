"""The clients of /v1/tracks: what they want between them, and what each one is sent."""

from talktrack.errors import InputError
from talktrack.results import Frame
from talktrack_server import limits, protocol
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.narration.narrator import Narrator, encode
from talktrack_server.narration.speech import Listener, check_allowed


class Audience:
    """The event loop changes it. The tracker's thread reads only the wishes."""

    def __init__(self, narrator: Narrator) -> None:
        self._narrator = narrator
        self.outboxes: set[Outbox] = set()
        self.listeners: dict[Outbox, Listener] = {}
        self._tally_wishes()

    def subscribe(self, outbox: Outbox, subscription: protocol.Subscribe) -> None:
        """Add a client, or change what it gets. A refusal changes nothing."""
        if subscription.speech:
            self._listen(outbox, subscription.speech)
        else:
            self.listeners.pop(outbox, None)
        outbox.subscribe(subscription)
        self.outboxes.add(outbox)
        self._tally_wishes()

    def remove(self, outbox: Outbox) -> None:
        self.outboxes.remove(outbox)
        self.listeners.pop(outbox, None)
        self._tally_wishes()

    def announce(self, *events: protocol.Event) -> None:
        for event in events:
            text = event.model_dump_json()
            for outbox in self.outboxes:
                outbox.put_event(text)

    def send_frame(self, frame: protocol.Frame, rates_hz: set[float | None]) -> None:
        texts: dict[frozenset[protocol.Detail], str] = {}
        for outbox in self.outboxes:
            if outbox.rate_hz in rates_hz:
                details = outbox.subscription.details
                if details not in texts:
                    texts[details] = encode(frame, details)
                outbox.put_frame(texts[details])

    def send_speech(self, frame: Frame) -> None:
        """As events, so that none is dropped."""
        for outbox, listener in self.listeners.items():
            for piece in listener.hear(frame):
                outbox.put_event(piece.model_dump_json())

    def _listen(self, outbox: Outbox, wanted: protocol.Voices) -> None:
        check_allowed(self._narrator.audio_allowed)
        if wanted != "all" and self._narrator.minutes:
            wanted = self._narrator.minutes.current_id(wanted)
        listener = self.listeners.get(outbox)
        if not listener and len(self.listeners) >= limits.LISTENERS:
            raise InputError(f"speech: {limits.LISTENERS} clients are listening already")
        if not listener or listener.wanted != wanted:
            self.listeners[outbox] = Listener(wanted)

    def _tally_wishes(self) -> None:
        self.wants_details = any(outbox.subscription.details for outbox in self.outboxes)
        self.wants_audio = bool(self.listeners)
        self.rates_hz = frozenset(outbox.rate_hz for outbox in self.outboxes)
