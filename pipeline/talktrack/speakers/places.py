"""Direction as evidence of who speaks: further terms in the model's log odds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from talktrack.settings.speakers import SpeakerSettings

SAME_SEAT = 3.0
"""The `nearness` above which two bearings are of one seat."""
HANDOVER_S = 0.3
"""One person's old track may stay active for this long beside their new one."""
_MOST_OVERLAP_S = 1.5
_MOVING_S = 1.0
"""Nobody changes places much faster."""
_USUAL_TURNS = 2.0
"""The usual chance of moving counts as this many of a person's own turns."""


class Bearing(NamedTuple):
    """Where a track was at one time, in degrees."""

    time_s: float
    azimuth_deg: float
    std_deg: float
    speed_deg_s: float = 0.0


@dataclass
class Habit:
    """How often a person came back after a pause, and how often from another place."""

    returns: int = 0
    moves: int = 0

    def observe(self, nearness: float, gap_s: float) -> None:
        if gap_s > _MOVING_S:
            self.returns += 1
            self.moves += nearness < SAME_SEAT

    def move_chance(self, gap_s: float, usual: float) -> float:
        own = (self.moves + _USUAL_TURNS * usual) / (self.returns + _USUAL_TURNS)
        return max(own, usual) * -math.expm1(-max(gap_s / _MOVING_S, 0.1))


def nearness(before: Bearing, after: Bearing, settings: SpeakerSettings) -> float:
    """How much likelier `after` is for someone who stayed or walked on, than for just anyone."""
    walked_deg = before.speed_deg_s * min(abs(after.time_s - before.time_s), settings.walk_s)
    gap_deg = math.remainder(after.azimuth_deg - before.azimuth_deg - walked_deg / 2, 360)
    std_deg = math.hypot(settings.seat_std_deg, before.std_deg, after.std_deg, walked_deg)
    # Student's t with 4 degrees of freedom: people lean, and a track's first angles are rough.
    density = 3 / 8 / std_deg * math.pow(1 + (gap_deg / std_deg) ** 2 / 4, -5 / 2)
    return 360 * density


def log_likelihood_ratios(
    nearnesses: Sequence[float], move_chances: Sequence[float], settings: SpeakerSettings
) -> list[float]:
    """How likely one direction is, for each known person against a newcomer.

    Whoever moves or arrives may take another's seat, so for them too a known seat is no surprise.
    """
    seated = sum(nearnesses) / max(len(nearnesses), 1)
    elsewhere = 1 - settings.seat_share + settings.seat_share * seated
    return [
        math.log(moved + (1 - moved) * near / elsewhere)
        for near, moved in zip(nearnesses, move_chances, strict=True)
    ]


def overlap_log_odds(overlap_s: float, settings: SpeakerSettings) -> float:
    """The log odds that two tracks are one person's, if they were active together so long."""
    return -settings.overlap_log_odds_per_s * min(max(overlap_s - HANDOVER_S, 0), _MOST_OVERLAP_S)
