"""The Kalman filter bank (7.2.2).

A filter is updated by its beam at every frame, and by at most one candidate at a search.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.directions import fold, wrap
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel
from talktrack.messages import (
    ACTIVE,
    BEAM,
    BIRTH,
    CANDIDATE,
    DEAD,
    FILTER,
    LIFE,
    Activity,
    Beams,
    Prediction,
)
from talktrack.tracking import lifecycle, motion
from talktrack.types import Flags, Floats, Record, Records

_ELEVATION_VAR_RATIO = 9.0
"""A candidate's error is three times as large in elevation as in azimuth."""
_LEVEL_S = 0.15
"""The time constant of a track's level: about a syllable."""
_STALE_SEARCHES = 1.5
"""A candidate's log odds hold until the next search has passed without one."""
_LEAST_TRUE_SHARE = 1e-3
"""The least share of true candidates in a gate, so that the clutter's density stays finite."""
_NO_BEAMS = np.zeros(0, BEAM)


class _Model(NamedTuple):
    """The settings in radians, as variances, and per frame."""

    hop_s: float
    search_period_s: float
    has_elevation: bool
    candidate_var: float
    candidate_delay_s: float
    clutter: float
    candidate_var_scale: float
    beam_var_scale: float
    beam_var: float
    most_beam_steps: float
    crossing_var_scale: float
    crossing_width: float
    gate: float
    separation: float
    level_rate: float
    motion_change: float
    azimuth_drift_var: float
    elevation_drift_var: float


class FilterBank:
    """A fixed number of slots, each of which may hold a Kalman filter."""

    def __init__(self, setup: Setup) -> None:
        settings, framing = setup.settings.bank, setup.framing
        candidate_std = math.radians(settings.candidate_std_deg) * setup.array.coarseness
        gate_width = 2 * settings.gate_std * candidate_std
        has_elevation = setup.array.dimensions > 1
        self._model = _Model(
            framing.hop_s,
            setup.search_period_s,
            has_elevation,
            candidate_std**2,
            framing.hop_s * (1 / framing.forgetting(setup.settings.tdoa.smoothing_s) - 1),
            settings.clutter_share
            / (max(1 - settings.clutter_share, _LEAST_TRUE_SHARE) * gate_width),
            (settings.candidate_doubt * setup.array.coarseness) ** 2,
            settings.beam_doubt**2,
            math.radians(settings.beam_std_deg) ** 2,
            settings.beam_reach,
            settings.crossing_doubt**2,
            math.radians(settings.crossing_deg),
            settings.gate_std**2,
            math.radians(settings.separation_deg),
            framing.forgetting(_LEVEL_S),
            framing.forgetting(settings.motion_change_s),
            math.radians(settings.azimuth_drift_deg) ** 2 * framing.hop_s,
            math.radians(settings.elevation_drift_deg * has_elevation) ** 2 * framing.hop_s,
        )
        self._front = setup.array.front
        self._rules, self._last_id = lifecycle.make_rules(setup), 0
        window = max(round(setup.settings.lifecycle.activity_window_s / framing.hop_s), 1)
        self._had_candidate = np.zeros((settings.max_filters, window), bool)
        self._modes = motion.make_modes(settings, framing.hop_s)
        self._predict, self._update = Direct(_predict), Direct(_update)
        self.filters = np.zeros(settings.max_filters, FILTER)
        self._slots = Prediction(self.filters, np.zeros(settings.max_filters, LIFE))

    def predict(self) -> Prediction:
        """Move every filter on by one hop."""
        self._predict.run(self.filters, self._modes, self._model)
        return self._slots

    def coast(self) -> None:
        """Let one hop of lost audio pass."""
        self.predict().lives["silent_s"] += self._model.hop_s

    def update(
        self, candidates: Records, beams: Beams | None, activity: Activity
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Returns the slots in which a filter was born, and those in which one died."""
        self._last_id, born, died = self._update.run(
            self._slots,
            self._modes,
            np.ascontiguousarray(candidates, CANDIDATE),  # a stage of your own may give a view
            beams.summary if beams else _NO_BEAMS,
            activity,
            self._had_candidate,
            self._front,
            self._model,
            self._rules,
            self._last_id,
        )
        return (_slots_of(born), _slots_of(died)) if born or died else ((), ())


def _slots_of(bits: int) -> tuple[int, ...]:
    return tuple(slot for slot in range(bits.bit_length()) if bits >> slot & 1)


@kernel
def _predict(filters: Records, modes: Records, model: _Model) -> None:
    for slot, f in enumerate(filters):
        if f.state != DEAD:
            motion.predict(
                f, modes[slot], model.hop_s, model.motion_change, model.azimuth_drift_var
            )
            f.elevation_var += model.elevation_drift_var


@kernel
def _update(
    slots: Prediction,
    modes: Records,
    candidates: Records,
    beams: Records,
    activity: Activity,
    had_candidate: Flags,
    front: Floats,
    model: _Model,
    rules: lifecycle.Rules,
    last_id: int,
) -> tuple[int, int, int]:
    """Returns the last id given, and the slots of births and of deaths, as bits."""
    filters, lives, born, died = slots.filters, slots.lives, 0, 0
    for slot, f in enumerate(filters):
        if f.state != DEAD:
            if len(beams):
                gain, phase_var = activity.gain[slot], activity.phase_var[slot]
                phase_var *= _crowding(filters, slot, model)
                _follow_beam(f, modes[slot], beams[slot], gain, phase_var, model)
            if len(activity.corrections):
                f.correction = activity.corrections[slot]
            lives[slot].age_s += model.hop_s
            lives[slot].idle_s += model.hop_s
            if lives[slot].idle_s > _STALE_SEARCHES * model.search_period_s:
                lives[slot].candidate_log_odds = 0
    free = np.empty(len(candidates), np.bool_)
    for index, candidate in enumerate(candidates):
        free[index] = candidate.log_odds >= 0
    _associate(filters, lives, modes, candidates, free, model)
    for f in filters:
        if f.state != DEAD:
            f.azimuth, f.elevation = fold(f.azimuth, f.elevation, front)
    if len(activity.speech):
        lifecycle.follow_speech(filters, activity.speech, rules)
    else:
        lifecycle.follow_candidates(filters, lives, had_candidate, rules)
    last_id = lifecycle.settle(filters, lives, rules, last_id)
    for index, candidate in enumerate(candidates):
        slot = _find_slot(filters, lives, candidate.azimuth, model) if free[index] else -1
        if slot >= 0:
            _give_birth(filters[slot], lives[slot], modes[slot], candidate, model)
            born |= 1 << slot
    for slot, life in enumerate(lives):
        if life.is_live and (filters[slot].state == DEAD or born & (1 << slot)):
            died |= 1 << slot
        life.is_live = filters[slot].state != DEAD
    return last_id, born, died


@kernel
def _crowding(filters: Records, slot: int, model: _Model) -> float:
    """By how much the talkers nearby multiply a beam's variance: it has their bins too."""
    nearness = 0.0
    for index, other in enumerate(filters):
        if index != slot and other.state == ACTIVE:
            gap = wrap(other.azimuth - filters[slot].azimuth)
            nearness = max(nearness, math.exp(-((gap / model.crossing_width) ** 2)))
    return 1 + (model.crossing_var_scale - 1) * nearness


@kernel
def _follow_beam(
    f: Record, modes: Records, beam: Record, gain: float, phase_var: float, model: _Model
) -> None:
    phase_var = model.beam_var_scale * phase_var / gain**2
    across_var, up_var = phase_var / beam.azimuth_info, phase_var / beam.elevation_info
    # If the beam shows the whole error after all, a longer move would set the filter swinging.
    steady_var = f.azimuth_var * (1 / (model.most_beam_steps * gain) - 1)
    var = max(across_var + model.beam_var, steady_var)
    motion.correct_azimuth(f, modes, beam.azimuth_step / gain, var, 0.0)
    # The gain is known for azimuth only, and too low a gain would make elevation overshoot.
    motion.correct_elevation(f, beam.elevation_step, up_var + model.beam_var)
    f.level += model.level_rate * (beam.level - f.level)


@kernel
def _associate(
    filters: Records,
    lives: Records,
    modes: Records,
    candidates: Records,
    free: Flags,
    model: _Model,
) -> None:
    """Pair the free candidates with filters, nearest first and one to one, and update those."""
    while True:
        nearest, best_slot, best_index, best_gap = model.gate, -1, -1, 0.0
        for slot, f in enumerate(filters):
            for index, candidate in enumerate(candidates):
                if f.state == DEAD or lives[slot].idle_s == 0 or not free[index]:
                    continue
                # The GCCs are smoothed, so a candidate tells where the talker was a moment ago.
                gap = wrap(candidate.azimuth + f.rate * model.candidate_delay_s - f.azimuth)
                distance = motion.distance(modes[slot], gap, model.candidate_var)
                if distance < nearest:  # The Mahalanobis gate (7.15)
                    nearest, best_slot, best_index, best_gap = distance, slot, index, gap
        if best_slot < 0:
            return
        f, candidate = filters[best_slot], candidates[best_index]
        motion.correct_azimuth(
            f,
            modes[best_slot],
            best_gap,
            model.candidate_var_scale * model.candidate_var,
            model.clutter,
        )
        up_var = _ELEVATION_VAR_RATIO * model.candidate_var
        motion.correct_elevation(f, candidate.elevation - f.elevation, up_var)
        life, free[best_index] = lives[best_slot], False
        life.idle_s, life.candidate_log_odds = 0, candidate.log_odds


@kernel
def _give_birth(f: Record, life: Record, modes: Records, candidate: Record, model: _Model) -> None:
    motion.start(f, modes, candidate.azimuth, model.candidate_var)
    f.elevation = candidate.elevation
    f.elevation_var = _ELEVATION_VAR_RATIO * model.candidate_var * model.has_elevation
    f.state, f.track_id, f.confidence, f.level = BIRTH, 0, 0, 0
    life.age_s, life.idle_s, life.silent_s, life.candidate_log_odds = 0, 0, 0, candidate.log_odds


@kernel
def _find_slot(filters: Records, lives: Records, azimuth: float, model: _Model) -> int:
    """A dead filter's slot, or the longest idle one's that is not active; -1 too near a filter."""
    found, longest_s = -1, model.search_period_s
    for slot, f in enumerate(filters):
        if f.state != DEAD and abs(wrap(f.azimuth - azimuth)) < model.separation:
            return -1
        idle_s = math.inf if f.state == DEAD else lives[slot].idle_s
        if f.state != ACTIVE and idle_s > longest_s:
            found, longest_s = slot, idle_s
    return found
