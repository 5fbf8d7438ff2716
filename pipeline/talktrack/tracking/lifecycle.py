"""A filter's life cycle (7.2.2.3): in birth, active, inactive or dead."""

import math
from typing import NamedTuple

from talktrack.arrays.directions import wrap
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.messages import ACTIVE, BIRTH, DEAD, INACTIVE
from talktrack.types import Flags, Floats, Records

_LOST_STD = math.radians(30)
"""A filter that is this unsure of its azimuth has lost its talker."""
_SILENT_PACE = 0.2
"""How fast a silent talker may move, against one who speaks."""


class Rules(NamedTuple):
    """The life cycle's settings, with angles in radians."""

    hop_s: float
    search_period_s: float
    nearest: float
    birth_grace_s: float
    start_confidence: float
    stop_confidence: float
    lifetime_s: float
    crossing_s: float
    leap: float
    fastest: float
    birth_s: float
    survival_s: float
    hangover_s: float


def make_rules(setup: Setup) -> Rules:
    values, hop_s = setup.settings.lifecycle.model_dump(), setup.framing.hop_s
    del values["activity_window_s"]
    values["leap"] = math.radians(values.pop("leap_deg")) * max(setup.array.coarseness, 1) ** 0.5
    values["fastest"] = math.radians(values.pop("fastest_deg_s"))
    # A candidate stands for every frame until the next search.
    values["hangover_s"] = max(values["hangover_s"], setup.search_period_s - hop_s / 2)
    return Rules(
        hop_s, setup.search_period_s, math.radians(setup.settings.bank.separation_deg / 2), **values
    )


@kernel
def follow_speech(filters: Records, speech: Floats, rules: Rules) -> None:
    """Set each state by the activity model's probability of speech, with hysteresis."""
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        f.confidence = speech[slot]
        if f.confidence > (rules.stop_confidence if f.state == ACTIVE else rules.start_confidence):
            f.state = ACTIVE
        elif f.state == ACTIVE:
            f.state = INACTIVE


@kernel
def follow_candidates(filters: Records, lives: Records, had_candidate: Flags, rules: Rules) -> None:
    """Set each state by the thesis's activity (7.16-7.23), with its window cut to the filter's age.

    `had_candidate` is (slots, frames), a ring of the latest frames.
    """
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        life, window = lives[slot], had_candidate.shape[1]
        frame = round(life.age_s / rules.hop_s) - 1
        had_candidate[slot, frame % window] = life.idle_s < rules.search_period_s - rules.hop_s / 2
        balance = 0
        for past in range(min(frame + 1, window)):
            balance += 1 if had_candidate[slot, past] else -1
        activity_s = max(balance, 0) * rules.hop_s  # The time of activity (7.18)
        f.confidence = -math.expm1(-activity_s / rules.birth_s)
        survives = -math.expm1(-activity_s / rules.survival_s) >= 0.5
        if f.state != BIRTH:
            f.state = ACTIVE if life.idle_s < rules.hangover_s else INACTIVE if survives else DEAD
        elif f.confidence >= rules.start_confidence:
            f.state = ACTIVE
        elif life.age_s > rules.birth_grace_s and not survives:
            f.state = DEAD


@kernel
def settle(filters: Records, lives: Records, rules: Rules, last_id: int) -> int:
    """Number the new tracks, and end the filters that waited too long or lie under another.

    Returns the last id given.
    """
    for slot, f in enumerate(filters):
        life = lives[slot]
        step = rules.fastest * rules.hop_s * (1 if f.state == ACTIVE else _SILENT_PACE)
        life.feasible_azimuth += min(max(wrap(f.azimuth - life.feasible_azimuth), -step), step)
        if f.state == ACTIVE:
            life.silent_s = 0
            if not f.track_id or abs(wrap(f.azimuth - life.feasible_azimuth)) > rules.leap:
                f.track_id = last_id = last_id + 1
                life.feasible_azimuth = f.azimuth
        elif f.state != DEAD:
            life.silent_s += rules.hop_s
            expired = life.silent_s > rules.lifetime_s
            if f.state == BIRTH:
                expired = life.idle_s > rules.birth_grace_s
            if expired or f.azimuth_var > _LOST_STD**2 or _is_covered(slot, filters, lives, rules):
                f.state = DEAD
    return last_id


@kernel
def _is_covered(slot: int, filters: Records, lives: Records, rules: Rules) -> bool:
    """Whether an active or an older filter lies at nearly the same azimuth."""
    f, life = filters[slot], lives[slot]
    # One that came faster than a silent person walks was drawn there by the other's sound.
    has_walked = abs(wrap(f.azimuth - life.feasible_azimuth)) < rules.nearest
    if f.state == INACTIVE and life.silent_s < rules.crossing_s and has_walked:
        return False
    for index, other in enumerate(filters):
        is_older = other.state != DEAD and lives[index].age_s > life.age_s
        is_near = abs(wrap(other.azimuth - f.azimuth)) < rules.nearest
        if is_near and (other.state == ACTIVE or is_older):
            return True
    return False
