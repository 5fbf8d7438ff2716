"""What a tracker reports."""

from functools import partial
from typing import NamedTuple

from talktrack.types import Floats

SPEECH_RATE = 16000
"""The sample rate of a speaker's audio, whatever the array's."""


class Track(NamedTuple):
    """One stretch of talk from one place, at one moment. The fields are the CSV's columns."""

    track_id: int
    """Counted from 1, and never used again."""
    azimuth_deg: float
    """Counter-clockwise from +x, in (-180, 180]."""
    elevation_deg: float | None
    """Above the x-y plane. None with a linear array."""
    azimuth_std_deg: float
    active: bool
    """Whether the talker is speaking, pauses under about 0.3 s included."""
    speaker_id: int | None
    """The person, counted from 1 and never used again. None until there is enough to go by."""
    level_db: float
    """The talker's recent power, above the noise floor."""
    confidence: float
    """From 0 to 1: how sure it is that someone is speaking there."""
    elevation_std_deg: float | None = None
    """None where the elevation is."""

    def spoken_by(self, speaker_id: int | None) -> "Track":
        """As `_replace`, in a third of the time."""
        values: list[object] = list(self)
        values[_SPEAKER_COLUMN] = speaker_id
        return make_track(values)


_SPEAKER_COLUMN = Track._fields.index("speaker_id")
make_track = partial(tuple.__new__, Track)
"""As `Track._make`, in a third of the time."""


class Candidate(NamedTuple):
    """A direction that the search found, as the classifier judged it."""

    azimuth_deg: float
    elevation_deg: float
    is_speaker: bool


class Details(NamedTuple):
    """What lies behind a frame's tracks, for display."""

    candidates: tuple[Candidate, ...]
    """Empty at frames with no search."""
    power_map: Floats
    """The steered power, from 0 to about 1, at equal steps of azimuth counter-clockwise from 0°."""
    levels_dbfs: Floats
    """Each microphone's level; a full-scale sine is at -3."""


class Fault(NamedTuple):
    """Something wrong with the microphones, or with the array's description."""

    kind: str
    """Such as dead, copied, unsynchronized or geometry: docs/check.md lists them."""
    channels: tuple[int, ...]
    """The audio channels at fault. Empty where it is the array as a whole."""
    left_out: bool
    """Whether the tracker does without those channels meanwhile."""
    message: str
    """The cause and the fix, for a person."""


class Turn(NamedTuple):
    """A time for which one person speaks."""

    start_s: float
    end_s: float
    speaker_id: int | None
    track_id: int | None = None
    """None where there is no array."""
    azimuth_deg: float | None = None
    """The azimuth at the turn's end."""


class Correction(NamedTuple):
    """What was given to `old_speaker_id` from `since_s` on is `speaker_id`'s."""

    track_id: int | None
    """The track in question. None means every track: the two speakers are one."""
    since_s: float
    old_speaker_id: int | None
    speaker_id: int

    def covers(self, turn: Turn) -> bool:
        return (
            self.track_id in (None, turn.track_id)
            and turn.speaker_id == self.old_speaker_id
            and turn.start_s >= self.since_s
        )


class Speech(NamedTuple):
    """A piece of one track's own sound. A track's pieces follow one another without a gap."""

    track_id: int
    speaker_id: int | None
    start_s: float
    """The time of the first sample."""
    samples: Floats
    """One channel at `SPEECH_RATE`, on the input's scale."""


class Frame(NamedTuple):
    """All that is known at one moment."""

    time_s: float
    """The time of the newest sample used, from the start of the stream."""
    tracks: tuple[Track, ...]
    talker_count: float = 0.0
    """The number of active tracks, smoothed over time."""
    details: Details | None = None
    """Only while `Tracker.details` is set."""
    faults: tuple[Fault, ...] = ()
    """What is wrong with the set-up at this time."""
    corrections: tuple[Correction, ...] = ()
    """Corrections to the speakers of earlier frames."""
    speech: tuple[Speech, ...] = ()
    """Only while `Tracker.audio` is set."""


make_frame = partial(tuple.__new__, Frame)
"""As `Frame._make`, in a third of the time."""
