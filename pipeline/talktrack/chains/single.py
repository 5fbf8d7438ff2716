"""One talker, tracked from the pairs' delays (7.1) while the voice activity detector hears speech.

The thesis does not say how a filter starts. Here a track starts at P-SRP's strongest candidate.
"""

import math

import numpy as np

from talktrack.arrays.directions import fold, wrap
from talktrack.detection.thresholds import VoiceActivityDetector, snr
from talktrack.frontend.setup import Setup
from talktrack.localization.psrp import Psrp
from talktrack.messages import (
    ACTIVE,
    DEAD,
    FILTER,
    INACTIVE,
    NO_CANDIDATES,
    Correlation,
    Spectrum,
    Step,
)
from talktrack.tdoa.gcc import Correlator
from talktrack.tdoa.mixtures import MixtureFitter
from talktrack.tracking.single.gaussian import MhGmf, Ukf
from talktrack.tracking.single.observations import focus
from talktrack.tracking.single.particles import MhPf, SirPf
from talktrack.types import Records

_FILTERS: dict[str, type[Ukf | SirPf]] = {
    "ukf": Ukf,
    "mh-gmf": MhGmf,
    "sir-pf": SirPf,
    "mh-pf": MhPf,
}
_ELSEWHERE = math.radians(15)
_START_VAR = math.radians(10) ** 2


class SingleTalkerChain:
    """Tracks one talker, in one slot."""

    std_scale = 1.0

    def __init__(self, setup: Setup) -> None:
        self._setup, self._front = setup, setup.array.front
        self._correlator, self._fitter = Correlator(setup), MixtureFitter(setup)
        self._localizer, self._detector = Psrp(setup), VoiceActivityDetector(setup)
        self._filter = _FILTERS[setup.settings.tracker](setup)
        self._has_elevation = setup.array.dimensions > 1
        self.filters = np.zeros(1, FILTER)
        self._track, self._idle_s, self._lost_s = self.filters[0], 0.0, 0.0

    def step(self, spectrum: Spectrum, loss_ratio: float) -> Step:
        track, lifecycle = self._track, self._setup.settings.lifecycle
        self.coast()
        was_live, last_id = track.state != DEAD, track.track_id
        correlation = self._correlator.correlate(spectrum)
        log_odds = self._detector.log_odds(spectrum, loss_ratio)
        if correlation and log_odds >= 0:
            strongest = self._localizer.locate(correlation)[:1]
            if track.state == DEAD or self._is_lost(strongest):
                self._start(strongest)
            else:
                self._update(correlation)
            track.level = snr(spectrum.power, spectrum.noise)
        track.confidence = 0.5 + 0.5 * math.tanh(log_odds / 2)
        if track.state != DEAD:
            speaking = self._idle_s < max(lifecycle.hangover_s, self._setup.search_period_s - 1e-6)
            track.state = (
                ACTIVE if speaking else INACTIVE if self._idle_s < lifecycle.lifetime_s else DEAD
            )
        is_born = track.track_id != last_id
        has_died = was_live and (is_born or track.state == DEAD)
        born, died = (0,) if is_born else (), (0,) if has_died else ()
        return Step(self.filters, correlation, NO_CANDIDATES, born=born, died=died)

    def coast(self) -> None:
        hop_s = self._setup.framing.hop_s
        self._idle_s += hop_s
        azimuth_var, elevation_var = self._drift_vars(hop_s)
        self._track.azimuth_var += azimuth_var
        self._track.elevation_var += elevation_var

    def _drift_vars(self, duration_s: float) -> tuple[float, float]:
        """Of a random walk (7.1), in azimuth and in elevation."""
        var = math.radians(self._setup.settings.single_talker.drift_deg) ** 2 * duration_s
        return var, var * self._has_elevation

    def _is_lost(self, strongest: Records) -> bool:
        """A filter that gates, or weighs by its own prediction, cannot see a talker elsewhere."""
        gaps = (abs(wrap(azimuth - self._track.azimuth)) for azimuth in strongest["azimuth"])
        step_s = self._setup.search_period_s * sum(1 if gap > _ELSEWHERE else -1 for gap in gaps)
        self._lost_s = max(self._lost_s + step_s, 0)
        return self._lost_s > self._setup.settings.single_talker.restart_s

    def _start(self, strongest: Records) -> None:
        track, self._lost_s = self._track, 0.0
        for candidate in strongest:
            track.state, track.track_id, self._idle_s = ACTIVE, track.track_id + 1, 0
            track.azimuth, track.elevation = candidate.azimuth, candidate.elevation
            track.azimuth_var = _START_VAR
            track.elevation_var = _START_VAR * self._has_elevation
            self._filter.start(track)

    def _update(self, correlation: Correlation) -> None:
        track, lags, settings = self._track, self._setup.lags, self._setup.settings.single_talker
        mixtures = self._fitter.fit(correlation)
        focus(
            mixtures.components,
            mixtures.counts,
            track,
            lags.slopes,
            (settings.delay_std_s / lags.step_s) ** 2,
            settings.gate_std**2 if settings.gating else math.inf,
            settings.similarity != "none",
            settings.similarity == "bhattacharyya",
        )
        self._filter.update(mixtures, self._drift_vars(self._idle_s), track)
        track.azimuth, track.elevation = fold(track.azimuth, track.elevation, self._front)
        self._idle_s = 0
