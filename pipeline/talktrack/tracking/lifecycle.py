"""A filter's state (7.2.2.3): in birth, active, inactive or dead."""

import math
from typing import NamedTuple

from talktrack.directions import wrap
from talktrack.jit import kernel
from talktrack.messages import ACTIVE, BIRTH, DEAD, INACTIVE
from talktrack.tdoa.setup import Setup
from talktrack.types import Flags, Floats, Record, Records

_LOST_STD = math.radians(30)
_SILENT_PACE = 0.2


class Rules(NamedTuple):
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
def advance(filters: Records, speech: Floats, heard: Flags, rules: Rules, last_id: int) -> int:
    """By the speech cue's probabilities or, with none, by activity. Returns the last id given.

    `heard` is (filters, frames), a ring of the frames at which each filter had a candidate.
    """
    if len(speech):
        _by_speech(filters, speech, rules)
    else:
        _by_activity(filters, heard, rules)
    return _settle(filters, rules, last_id)


@kernel
def _by_speech(filters: Records, speech: Floats, rules: Rules) -> None:
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        f.confidence = speech[slot]
        if f.confidence > (rules.stop_confidence if f.state == ACTIVE else rules.start_confidence):
            f.state = ACTIVE
        elif f.state == ACTIVE:
            f.state = INACTIVE


@kernel
def _by_activity(filters: Records, heard: Flags, rules: Rules) -> None:
    """(7.16-7.23), with the window cut to the filter's age."""
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        frame, window = round(f.age_s / rules.hop_s) - 1, heard.shape[1]
        heard[slot, frame % window] = f.idle_s < rules.search_period_s - rules.hop_s / 2
        balance = 0
        for past in range(min(frame + 1, window)):
            balance += 1 if heard[slot, past] else -1
        activity_s = max(balance, 0) * rules.hop_s  # (7.18)
        f.confidence = -math.expm1(-activity_s / rules.birth_s)
        survives = -math.expm1(-activity_s / rules.survival_s) >= 0.5
        if f.state != BIRTH:
            f.state = ACTIVE if f.idle_s < rules.hangover_s else INACTIVE if survives else DEAD
        elif f.confidence >= rules.start_confidence:
            f.state = ACTIVE
        elif f.age_s > rules.birth_grace_s and not survives:
            f.state = DEAD


@kernel
def _settle(filters: Records, rules: Rules, last_id: int) -> int:
    """Number the new tracks, and end the filters that waited too long or lie under another."""
    for f in filters:
        step = rules.fastest * rules.hop_s * (1 if f.state == ACTIVE else _SILENT_PACE)
        f.reach += min(max(wrap(f.azimuth - f.reach), -step), step)
        if f.state == ACTIVE:
            f.silent_s = 0
            if not f.track_id or abs(wrap(f.azimuth - f.reach)) > rules.leap:
                f.track_id = last_id = last_id + 1
                f.reach = f.azimuth
        elif f.state != DEAD:
            f.silent_s += rules.hop_s
            expired = (
                f.idle_s > rules.birth_grace_s
                if f.state == BIRTH
                else f.silent_s > rules.lifetime_s
            )
            if expired or f.azimuth_var > _LOST_STD**2 or _is_covered(f, filters, rules):
                f.state = DEAD
    return last_id


@kernel
def _is_covered(f: Record, filters: Records, rules: Rules) -> bool:
    if f.state == INACTIVE and f.silent_s < rules.crossing_s:
        return False
    for other in filters:
        outranks = other.state == ACTIVE or (other.state != DEAD and other.age_s > f.age_s)
        if outranks and abs(wrap(other.azimuth - f.azimuth)) < rules.nearest:
            return True
    return False
