"""The Kalman filter bank (7.2.2).

A filter is updated by its beam at every frame, and by at most one candidate at a search.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.directions import fold, wrap
from talktrack.jit import Direct, kernel
from talktrack.messages import ACTIVE, BEAM, BIRTH, CANDIDATE, DEAD, FILTER, Beams
from talktrack.tdoa.setup import Setup
from talktrack.tracking import lifecycle, motion
from talktrack.types import Flags, Floats, Record, Records

_ELEVATION_VAR_RATIO = 9.0
"""A candidate's error is three times as large in elevation as in azimuth."""
_LEVEL_S = 0.15
"""The time constant of a track's level: about a syllable."""
_STALE_SEARCHES = 1.5
"""A candidate's log odds hold until the next search has passed without one."""
_LEAST_TRUE_SHARE = 1e-3
"""Of the candidates in a gate, so that the clutter's density stays finite."""
_NO_BEAMS, _NO_SPEECH = np.zeros(0, BEAM), np.zeros(0)


class _Model(NamedTuple):
    """The settings in radians, as variances, and per frame."""

    hop_s: float
    search_period_s: float
    hears_elevation: bool
    candidate_var: float
    candidate_delay_s: float
    clutter: float
    candidate_doubt: float
    beam_doubt: float
    beam_var: float
    beam_reach: float
    gate: float
    separation: float
    level_rate: float


class FilterBank:
    def __init__(self, setup: Setup) -> None:
        settings, framing = setup.settings.bank, setup.framing
        candidate_std = math.radians(settings.candidate_std_deg) * setup.array.coarseness
        gate_width = 2 * settings.gate_std * candidate_std
        self._model = _Model(
            framing.hop_s,
            setup.search_period_s,
            setup.array.dimensions > 1,
            candidate_std**2,
            framing.hop_s * (1 / framing.forgetting(setup.settings.tdoa.smoothing_s) - 1),
            settings.clutter_share
            / (max(1 - settings.clutter_share, _LEAST_TRUE_SHARE) * gate_width),
            (settings.candidate_doubt * setup.array.coarseness) ** 2,
            settings.beam_doubt**2,
            math.radians(settings.beam_std_deg) ** 2,
            settings.beam_reach,
            settings.gate_std**2,
            math.radians(settings.separation_deg),
            framing.forgetting(_LEVEL_S),
        )
        self._front = setup.array.front
        self._change = framing.forgetting(settings.motion_change_s)
        self._azimuth_drift_var = math.radians(settings.azimuth_drift_deg) ** 2 * framing.hop_s
        elevation_drift_deg = settings.elevation_drift_deg * self._model.hears_elevation
        self._elevation_drift_var = math.radians(elevation_drift_deg) ** 2 * framing.hop_s
        self._rules, self._last_id = lifecycle.make_rules(setup), 0
        window = max(round(setup.settings.lifecycle.activity_window_s / framing.hop_s), 1)
        self._heard = np.zeros((settings.max_filters, window), bool)
        self._modes = motion.make_modes(settings, framing.hop_s)
        self._predict, self._update = Direct(_predict), Direct(_update)
        self.filters = np.zeros(settings.max_filters, FILTER)

    def predict(self) -> Records:
        """Move every filter on by one hop."""
        self._predict.run(
            self.filters,
            self._modes,
            self._model.hop_s,
            self._change,
            self._azimuth_drift_var,
            self._elevation_drift_var,
        )
        return self.filters

    def coast(self) -> None:
        """Let one hop of lost audio pass."""
        self.predict()["silent_s"] += self._model.hop_s

    def update(self, candidates: Records, beams: Beams | None, speech: Floats | None) -> Records:
        """`speech` is the cue's probability for each filter."""
        self._last_id = self._update.run(
            self.filters,
            self._modes,
            np.ascontiguousarray(candidates, CANDIDATE),  # a stage of your own may give a view
            beams.summary if beams else _NO_BEAMS,
            _NO_SPEECH if speech is None else speech,
            self._heard,
            self._front,
            self._model,
            self._rules,
            self._last_id,
        )
        return self.filters


@kernel
def _predict(
    filters: Records,
    modes: Records,
    hop_s: float,
    change: float,
    azimuth_var: float,
    elevation_var: float,
) -> None:
    for slot, f in enumerate(filters):
        if f.state != DEAD:
            motion.predict(f, modes[slot], hop_s, change, azimuth_var)
            f.elevation_var += elevation_var


@kernel
def _update(
    filters: Records,
    modes: Records,
    candidates: Records,
    beams: Records,
    speech: Floats,
    heard: Flags,
    front: Floats,
    model: _Model,
    rules: lifecycle.Rules,
    last_id: int,
) -> int:
    for slot, f in enumerate(filters):
        if f.state != DEAD:
            if len(beams):
                _follow_beam(f, modes[slot], beams[slot], model)
            f.age_s += model.hop_s
            f.idle_s += model.hop_s
            if f.idle_s > _STALE_SEARCHES * model.search_period_s:
                f.log_odds = 0
    free = np.empty(len(candidates), np.bool_)
    for index, candidate in enumerate(candidates):
        free[index] = candidate.log_odds >= 0
    _associate(filters, modes, candidates, free, model)
    for f in filters:
        if f.state != DEAD:
            f.azimuth, f.elevation = fold(f.azimuth, f.elevation, front)
    newest_id = lifecycle.advance(filters, speech, heard, rules, last_id)
    for index, candidate in enumerate(candidates):
        place = _find_place(filters, candidate.azimuth, model) if free[index] else -1
        if place >= 0:
            _give_birth(filters[place], modes[place], candidate, model)
    return newest_id


@kernel
def _follow_beam(f: Record, modes: Records, beam: Record, model: _Model) -> None:
    phase_var = model.beam_doubt * beam.phase_var / beam.gain**2
    across_var, up_var = phase_var / beam.azimuth_info, phase_var / beam.elevation_info
    # If the beam shows the whole error after all, a longer move would set the filter swinging.
    steady_var = f.azimuth_var * (1 / (model.beam_reach * beam.gain) - 1)
    var = max(across_var + model.beam_var, steady_var)
    motion.correct_azimuth(f, modes, beam.azimuth_step / beam.gain, var, 0.0)
    # The gain is known for azimuth only, and too low a gain would make elevation overshoot.
    motion.correct_elevation(f, beam.elevation_step, up_var + model.beam_var)
    f.level += model.level_rate * (beam.level - f.level)


@kernel
def _associate(
    filters: Records, modes: Records, candidates: Records, free: Flags, model: _Model
) -> None:
    """Pair the free candidates with filters, nearest first and one to one, and update those."""
    while True:
        nearest, best_slot, best_index, best_gap = model.gate, -1, -1, 0.0
        for slot, f in enumerate(filters):
            for index, candidate in enumerate(candidates):
                if f.state == DEAD or f.idle_s == 0 or not free[index]:
                    continue
                # The GCCs are smoothed, so a candidate tells where the talker was a moment ago.
                gap = wrap(candidate.azimuth + f.rate * model.candidate_delay_s - f.azimuth)
                distance = motion.distance(modes[slot], gap, model.candidate_var)  # (7.15)
                if distance < nearest:
                    nearest, best_slot, best_index, best_gap = distance, slot, index, gap
        if best_slot < 0:
            return
        f, candidate = filters[best_slot], candidates[best_index]
        motion.correct_azimuth(
            f,
            modes[best_slot],
            best_gap,
            model.candidate_doubt * model.candidate_var,
            model.clutter,
        )
        up_var = _ELEVATION_VAR_RATIO * model.candidate_var
        motion.correct_elevation(f, candidate.elevation - f.elevation, up_var)
        f.idle_s, f.log_odds, free[best_index] = 0, candidate.log_odds, False


@kernel
def _give_birth(f: Record, modes: Records, candidate: Record, model: _Model) -> None:
    motion.start(f, modes, candidate.azimuth, model.candidate_var)
    f.elevation = candidate.elevation
    f.elevation_var = _ELEVATION_VAR_RATIO * model.candidate_var * model.hears_elevation
    f.state, f.track_id, f.log_odds = BIRTH, 0, candidate.log_odds
    f.age_s = f.idle_s = f.silent_s = f.confidence = f.level = 0


@kernel
def _find_place(filters: Records, azimuth: float, model: _Model) -> int:
    """A dead filter's slot, or the longest idle one's that is not active; -1 too near a filter."""
    place, longest_s = -1, model.search_period_s
    for slot, f in enumerate(filters):
        if f.state != DEAD and abs(wrap(f.azimuth - azimuth)) < model.separation:
            return -1
        idle_s = math.inf if f.state == DEAD else f.idle_s
        if f.state != ACTIVE and idle_s > longest_s:
            place, longest_s = slot, idle_s
    return place
