"""What a tracker reports."""

from typing import NamedTuple

from talktrack.types import Floats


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
    """The person, where known."""
    level_db: float
    """The talker's recent power, above the noise floor."""
    confidence: float
    """From 0 to 1: how sure it is that someone is speaking there."""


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
    """dead, unrelated, inverted, copied, clipped, geometry or no_azimuth."""
    channels: tuple[int, ...]
    """The audio channels at fault. Empty where it is the array as a whole."""
    left_out: bool
    """Whether the tracker does without those channels meanwhile."""
    message: str
    """The cause and the fix, for a person."""


class Frame(NamedTuple):
    time_s: float
    """Of the newest sample used, from the start of the stream."""
    tracks: tuple[Track, ...]
    talker_count: float = 0.0
    """The number of active tracks, smoothed over time."""
    details: Details | None = None
    """Only while `Tracker.details` is set."""
    faults: tuple[Fault, ...] = ()
    """What is wrong with the set-up at this time."""
