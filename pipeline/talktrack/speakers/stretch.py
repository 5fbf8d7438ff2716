"""A stretch of one track's talk, which is given to one speaker."""

import math
from collections import defaultdict

from talktrack.speakers.places import Sighting
from talktrack.speakers.voice import Statistics, Voice

_SPEED_S = 1.5
"""The time constant of a talker's speed."""
_ECHO_S = 0.9
_SETTLING_S = 0.3
"""For this long a new track's angle still replaces the first one."""


class Stretch:
    def __init__(self, track_id: int, sighting: Sighting) -> None:
        self.track_id, self.start_s = track_id, sighting.time_s
        self.first = self.last = sighting
        self.active_s = 0.0
        self.speaker_id: int | None = None
        self.newcomer_id: int | None = None
        """The id that it has whenever it is taken for a new speaker."""
        self.statistics: Statistics | None = None
        self.voice: Voice | None = None
        """Of `statistics`, once it was needed."""
        self.log_odds: dict[int | None, float] = {None: 0.0}
        """Of each speaker when it was last judged, and of a newcomer as None."""
        self.settled_until_s = 0.0
        """The speech that it must have before it is judged again."""
        self.overlaps_s: defaultdict[Stretch, float] = defaultdict(float)
        """For how long each other stretch was active beside this one."""

    @property
    def speech_s(self) -> float:
        return self.statistics.duration_s if self.statistics else 0.0

    @property
    def may_be_echo(self) -> bool:
        """Whether it is brief, and mostly beside another, as a reflection's track is."""
        is_beside = sum(self.overlaps_s.values()) > self.active_s / 2
        return self.active_s < _ECHO_S and is_beside

    def hear(self, statistics: Statistics) -> None:
        self.statistics = self.statistics + statistics if self.statistics else statistics
        self.voice = None

    def see(self, time_s: float, azimuth_deg: float, std_deg: float) -> None:
        gap_s, speed = time_s - self.last.time_s, self.last.speed_deg_s
        if time_s - self.start_s < _SETTLING_S:
            self.first = Sighting(self.start_s, azimuth_deg, std_deg)
        elif gap_s > 0:
            moved_deg = math.remainder(azimuth_deg - self.last.azimuth_deg, 360)
            speed += -math.expm1(-gap_s / _SPEED_S) * (moved_deg / gap_s - speed)
        self.last = Sighting(time_s, azimuth_deg, std_deg, speed)
