"""A segment of one track's talk, which is given to one speaker."""

import math
from collections import defaultdict

from talktrack.speakers.places import Bearing
from talktrack.speakers.voices import Voice

_SPEED_S = 1.5
"""The time constant of a talker's speed."""
_ECHO_S = 0.9
_SETTLING_S = 0.3
"""For this long a new track's angle still replaces the first one."""


class Segment:
    """Some seconds of one track: where it was, how it sounds, and whose it is taken to be."""

    def __init__(self, track_id: int, bearing: Bearing) -> None:
        self.track_id, self.start_s = track_id, bearing.time_s
        self.first = self.last = bearing
        self.active_s = 0.0
        self.speaker_id: int | None = None
        self.newcomer_id: int | None = None
        """The id that it has whenever it is taken for a new speaker."""
        self.voice: Voice | None = None
        """The voice model's description of its speech so far."""
        self.log_odds: dict[int | None, float] = {None: 0.0}
        """Each speaker's log odds when it was last judged, and a newcomer's under None."""
        self.settled_until_s = 0.0
        """The speech that it must have before it is judged again."""
        self.overlaps_s: defaultdict[Segment, float] = defaultdict(float)
        """For how long each other segment was active beside this one."""

    @property
    def speech_s(self) -> float:
        return self.voice.duration_s if self.voice else 0.0

    @property
    def may_be_echo(self) -> bool:
        """Whether it is brief, and mostly beside another, as a reflection's track is."""
        is_beside = sum(self.overlaps_s.values()) > self.active_s / 2
        return self.active_s < _ECHO_S and is_beside

    def move_to(self, time_s: float, azimuth_deg: float, std_deg: float) -> None:
        gap_s, speed = time_s - self.last.time_s, self.last.speed_deg_s
        if time_s - self.start_s < _SETTLING_S:
            self.first = Bearing(self.start_s, azimuth_deg, std_deg)
        elif gap_s > 0:
            moved_deg = math.remainder(azimuth_deg - self.last.azimuth_deg, 360)
            speed += -math.expm1(-gap_s / _SPEED_S) * (moved_deg / gap_s - speed)
        self.last = Bearing(time_s, azimuth_deg, std_deg, speed)
