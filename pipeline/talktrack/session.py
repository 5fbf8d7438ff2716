"""A session: blocks of samples in, typed events out."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from numpy.typing import ArrayLike

from talktrack.results import Correction, Fault, Frame, Speech, Track
from talktrack.speakers.meeting import MeetingLog, TurnsChanged
from talktrack.tracker import Tracker


class TrackEvent(NamedTuple):
    """A track has started, or has ended."""

    time_s: float
    has_ended: bool
    track: Track
    frame: Frame
    """The first frame that has the track, or the last."""


class Corrected(NamedTuple):
    """Earlier talk turns out to be another speaker's."""

    time_s: float
    correction: Correction


class FaultsChanged(NamedTuple):
    """All that is wrong with the set-up from now on."""

    time_s: float
    faults: tuple[Fault, ...]


class SpeechReady(NamedTuple):
    """Pieces of the tracks' own sound, and the corrections that apply to earlier pieces."""

    time_s: float
    pieces: tuple[Speech, ...]
    corrections: tuple[Correction, ...] = ()


Event = SpeechReady | FaultsChanged | TrackEvent | Corrected | TurnsChanged | Frame
"""A frame's events come in an order in which a correction covers all before it and nothing after.
The frame itself is the last."""
Subscriber = Callable[[list[Event]], None]


class Session:
    """Tells its subscribers what one tracker finds. With a `meeting`, that includes the turns."""

    def __init__(
        self, tracker: Tracker, *subscribers: Subscriber, meeting: MeetingLog | None = None
    ) -> None:
        self.tracker, self.subscribers, self.meeting = tracker, list(subscribers), meeting
        self.frame = Frame(0.0, ())
        """The latest that was published."""
        self._track_ids: list[int] = []

    def process(self, block: ArrayLike) -> None:
        self.publish(self.tracker.process(block))

    def publish(self, frames: Iterable[Frame]) -> None:
        """The light half of `process`, for whoever runs the tracker on another thread."""
        events: list[Event] = []
        for frame in frames:
            self._advance(frame, events)
            events.append(frame)
        self._send(events)

    def end_tracks(self, last_speech: tuple[Speech, ...]) -> None:
        """For when the audio stops or jumps. `last_speech` is from `Tracker.flush`."""
        events: list[Event] = []
        empty = Frame(self.frame.time_s, (), faults=self.frame.faults, speech=last_speech)
        self._advance(empty, events)
        self._send(events)

    def _advance(self, frame: Frame, events: list[Event]) -> None:
        before, self.frame, time_s = self.frame, frame, frame.time_s
        if frame.speech or frame.corrections:
            events.append(SpeechReady(time_s, frame.speech, frame.corrections))
        if frame.faults != before.faults:
            events.append(FaultsChanged(time_s, frame.faults))
        old_ids, ids = self._track_ids, [track.track_id for track in frame.tracks]
        if ids != old_ids or frame.corrections:
            self._track_ids = ids
            ended = [track for track in before.tracks if track.track_id not in ids]
            started = [track for track in frame.tracks if track.track_id not in old_ids]
            events += (TrackEvent(time_s, True, track, before) for track in ended)
            events += (Corrected(time_s, correction) for correction in frame.corrections)
            events += (TrackEvent(time_s, False, track, frame) for track in started)
        if self.meeting and (change := self.meeting.add(frame)):
            events.append(change)

    def _send(self, events: list[Event]) -> None:
        for subscriber in self.subscribers:
            subscriber(events)


def frames_of(events: Iterable[Event]) -> list[Frame]:
    return [event for event in events if isinstance(event, Frame)]
