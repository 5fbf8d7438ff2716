"""Faults of single channels. Each test flags microphones, and rests on `least` onsets or more."""

import numpy as np

from talktrack.frontend.levels import DEAD_RATIO
from talktrack.health.evidence import CLIPPED_SAMPLES, Evidence
from talktrack.types import Flags

_COPY_LIKENESS, _COPY_SHARE = 0.9998, 0.25
"""Two microphones have noise of their own, and stay below this. Copies exceed it in this share of
the onsets: in the quiet ones, rounding parts them."""
_STRONG_PEAK, _CHANCE_PEAK = 5.0, 2.9
"""Multiples of chance: a pair that surely hears one sound, and the most that noise averages."""
_UNRELATED_SHARE = 0.55
"""An unrelated channel's best pair has less than this share of the array's best."""
_MANY, _NO_PEAK = 3, 2.55
"""To say that no two channels hear the same takes this many times more onsets, and a lower bar."""
_FAINT_SHARE, _INVERTED_SHARE = 0.3, 0.8
"""Without the faintest onsets, this share of the rest must point down."""
_LINK_PEAK = 3.0
"""A pair is in step at an onset if its GCC has this multiple of chance, at a possible delay."""
_MEMBER_SHARE, _WITHIN_SHARE, _ACROSS_SHARE = 0.4, 0.7, 0.15
"""Shares of the onsets: at which a group's member is in step with its hub, at which every
channel is with its best partner, and at most at which the pairs across groups are."""
_CLIPPED_SHARE = 0.2
"""A channel clips if it does in this share of the onsets."""


def dead(evidence: Evidence, least: int) -> Flags:
    """Far weaker than half of the array, or than the loudest and unrelated to all."""
    power = evidence.power.mean(axis=0)
    alone = evidence.peak.mean(axis=0).max(axis=1) < _CHANCE_PEAK * evidence.chance.mean()
    others = np.where(alone, power.max(), np.sort(power)[len(power) // 2])
    flags: Flags = (DEAD_RATIO * power < others) & (len(evidence.power) >= least)
    return flags


def copied(evidence: Evidence, least: int) -> Flags:
    """The same as another, but for the gain. Sound cannot tell which is the original."""
    alike = (np.abs(evidence.likeness) > _COPY_LIKENESS).sum(axis=0)
    flags: Flags = (alike >= max(least, _COPY_SHARE * len(evidence.likeness))).any(axis=1)
    return flags


def unrelated(evidence: Evidence, least: int) -> Flags:
    """Not hearing what the others do: noise, a loudspeaker's signal, or sound that comes late."""
    height = np.maximum(evidence.peak, evidence.trough) / evidence.chance[:, None, None]
    strong = height.max(axis=(1, 2)) > _STRONG_PEAK
    if strong.sum() < least:
        none_agree = len(height) >= _MANY * least and height.mean(axis=0).max() < _NO_PEAK
        return np.full(height.shape[1], none_agree)
    best = height[strong].mean(axis=0).max(axis=1)
    flags: Flags = best < min(_CHANCE_PEAK, _UNRELATED_SHARE * best.max())
    return flags


def unsynchronized(evidence: Evidence, possible_lead_m: float, least: int) -> Flags:
    """In step with one another, but not with the largest such group: as on a second device."""
    height = evidence.peak / evidence.chance[:, None, None]
    strong, none = height.max(axis=(1, 2)) > _STRONG_PEAK, np.zeros(height.shape[1], bool)
    if strong.sum() < least:
        return none
    in_step = (height > _LINK_PEAK) & (np.abs(evidence.lead_m) < possible_lead_m)
    share = in_step[strong].mean(axis=0)
    members = (share > _MEMBER_SHARE) | np.eye(len(share), dtype=bool)
    group = members[members.sum(axis=1).argmax()]
    flags: Flags = ~group
    if not flags.any() or share[np.ix_(group, flags)].mean() > _ACROSS_SHARE:
        return none
    return flags if share.max(axis=1).min() > _WITHIN_SHARE else none


def inverted(evidence: Evidence, least: int) -> Flags:
    """The smaller of two groups between which the GCCs point down."""
    polarity = evidence.peak - evidence.trough
    side = np.linalg.eigh(polarity.mean(axis=0))[1][:, -1] > 0
    flags: Flags = side != (side[0] if 2 * side.sum() == len(side) else 2 * side.sum() > len(side))
    if not flags.any():
        return flags
    across = np.s_[:, flags[:, None] & ~flags]
    height = np.maximum(evidence.peak, evidence.trough)[across].mean(axis=1) / evidence.chance
    down = (
        polarity[across].mean(axis=1)[height > max(_CHANCE_PEAK, np.quantile(height, _FAINT_SHARE))]
        < 0
    )
    return flags & bool(down.sum() >= max(least, _INVERTED_SHARE * len(down)))


def clipped(evidence: Evidence, least: int) -> Flags:
    cut_off = (evidence.at_ceiling > CLIPPED_SAMPLES).sum(axis=0)
    flags: Flags = cut_off >= max(least, _CLIPPED_SHARE * len(evidence.at_ceiling))
    return flags
