"""Pair claims with talkers, one to one, at each tick."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.optimize import linear_sum_assignment

from talktrack.evaluation.truth import TICK_S, Truth
from talktrack.output.rotation import wrap_deg
from talktrack.types import Flags, Integers, Records

_HANGOVER_COLLARS = 1.5
_OPTIONAL_COST_DEG, _BARRED_COST_DEG = 100.0, 1e6
"""In a pairing: more than the widest gate, and more than all other costs together."""
_NO_TRACK = -2
"""Not even an empty place has this id."""


@dataclass(frozen=True)
class Rules:
    """How near a track must be to its talker, and which times are not scored."""

    gate_deg: float = 10.0
    """A claim this near a talker is right."""
    collar_s: float = 0.24
    """This near a start or stop, and half as long again after a stop, a talker is optional."""


class Matching:
    """`claims` is (ticks, places); attributes are (ticks, talkers) unless they say otherwise."""

    def __init__(self, truth: Truth, claims: Records, rules: Rules) -> None:
        self.truth, self.claims, self.rules = truth, claims, rules
        collar = round(rules.collar_s / TICK_S)
        speaking = truth.speaking & np.isfinite(truth.azimuth_deg)
        self.required: Flags = minimum_filter1d(speaking, 2 * collar + 1, axis=0, mode="constant")
        self.allowed: Flags = maximum_filter1d(speaking, 2 * collar + 1, axis=0, mode="constant")
        hangover = min(round(_HANGOVER_COLLARS * collar), len(speaking))
        self.allowed[hangover:] |= speaking[: len(speaking) - hangover]
        self.errors_deg = wrap_deg(claims["azimuth_deg"][:, None] - truth.azimuth_deg[..., None])
        """(ticks, talkers, places)."""
        self.stretch = np.cumsum(np.diff(speaking, axis=0, prepend=False), axis=0)
        """Grows at every start and stop of the talker."""
        self.place = self._pair(claims["active"])
        """The place of the talker's claim, or -1."""
        self.found = self.place >= 0

    def found_by_any_track(self) -> Flags:
        """Like `found`, but inactive tracks count too."""
        return self._pair(self.claims["track_id"] >= 0) >= 0

    def _pair(self, claiming: Flags) -> Integers:
        gaps = np.abs(self.errors_deg)
        near = (gaps <= self.rules.gate_deg) & self.allowed[..., None] & claiming[:, None]
        place = np.where(near.any(axis=2), near.argmax(axis=2), -1)
        contested = (near.sum(axis=1) > 1).any(axis=1) | (near.sum(axis=2) > 1).any(axis=1)
        for tick in np.flatnonzero(contested).tolist():
            # A talker who must be found goes first, and keeps the track that they had.
            had = [self._last_track(place, tick, talker) for talker in range(place.shape[1])]
            same = self.claims["track_id"][tick] == np.array(had)[:, None]
            cost = gaps[tick] + _OPTIONAL_COST_DEG * ~self.required[tick, :, None]
            cost -= self.rules.gate_deg * same
            talkers, places = linear_sum_assignment(np.where(near[tick], cost, _BARRED_COST_DEG))
            place[tick] = -1
            place[tick, talkers] = np.where(near[tick, talkers, places], places, -1)
        return place

    def _last_track(self, place: Integers, tick: int, talker: int) -> int:
        for before in range(tick - 1, -1, -1):
            if self.stretch[before, talker] != self.stretch[tick, talker]:
                break
            if self.required[before, talker] and place[before, talker] >= 0:
                return int(self.claims["track_id"][before, place[before, talker]])
        return _NO_TRACK
