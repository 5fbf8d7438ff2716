"""Particle filters (7.1.2.5): SIR on one delay per pair, and an auxiliary one on several."""

import math

import numpy as np

from talktrack.arrays.directions import axes, delay_of, wrap
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.tdoa.mixtures import Mixtures
from talktrack.tracking.single.observations import estimate_delays, resample
from talktrack.types import Floats, Integers, Record, Records

_PEAKS = 3
"""The hypotheses of each pair."""
_NO_PEAK_DENSITY = 0.02
"""Against a peak's height of 1: the chance that none of them is the talker's."""


class SirPf:
    """The sequential importance resampling particle filter."""

    def __init__(self, setup: Setup) -> None:
        self._settings, self._slopes = setup.settings.single_talker, setup.lags.slopes
        self._delay_var = (self._settings.delay_std_s / setup.lags.step_s) ** 2
        self._rng = np.random.default_rng(0)
        self._angles = np.zeros((self._settings.particles, 2))
        self._log_weights: Floats = np.zeros(len(self._angles))

    def start(self, track: Record) -> None:
        self._angles[:], self._log_weights[:] = (track.azimuth, track.elevation), 0
        self._drift(track.azimuth_var, track.elevation_var)

    def update(self, mixtures: Mixtures, drift_vars: tuple[float, float], track: Record) -> None:
        """Add the drift since the last update, observe, and write the estimate into `track`."""
        delays = estimate_delays(
            mixtures.components, mixtures.counts, self._settings.estimate == "mean"
        )
        self._resample(self._log_weights)
        self._drift(*drift_vars)
        self._log_weights = _gaussian_fit(self._angles, delays, self._slopes, self._delay_var)
        _summarize(self._angles, self._log_weights, track)

    def _resample(self, log_weights: Floats) -> Integers:
        parents = resample(np.exp(log_weights - log_weights.max()), len(log_weights), self._rng)
        self._angles = self._angles[parents]
        return parents

    def _drift(self, azimuth_var: float, elevation_var: float) -> None:
        self._angles += self._rng.normal(
            0, np.sqrt([azimuth_var, elevation_var]), self._angles.shape
        )


class MhPf(SirPf):
    """The multiple hypothesis auxiliary particle filter."""

    def update(self, mixtures: Mixtures, drift_vars: tuple[float, float], track: Record) -> None:
        weighted = self._settings.similarity != "none"
        peaks = _choose_peaks(mixtures.components, mixtures.counts, weighted)
        # The auxiliary step: parents are chosen by how well they fit this frame already.
        promise = _mixture_fit(self._angles, *peaks, self._slopes, self._delay_var)
        parents = self._resample(self._log_weights + promise)
        self._drift(*drift_vars)
        self._log_weights = (
            _mixture_fit(self._angles, *peaks, self._slopes, self._delay_var) - promise[parents]
        )
        _summarize(self._angles, self._log_weights, track)


@kernel
def _gaussian_fit(angles: Floats, delays: Floats, slopes: Floats, delay_var: float) -> Floats:
    """Each particle's log likelihood by (7.2)."""
    fits = np.zeros(len(angles))
    for particle, (azimuth, elevation) in enumerate(angles):
        toward = axes(azimuth, elevation)[0]
        for pair, delay in enumerate(delays):
            if not math.isnan(delay):
                fits[particle] -= 0.5 * (delay - delay_of(slopes, pair, toward)) ** 2 / delay_var
    return fits


@kernel
def _choose_peaks(components: Records, counts: Integers, weighted: bool) -> tuple[Floats, Floats]:
    """The delays and shares, each (pairs, _PEAKS), of the top peaks: equal unless `weighted`."""
    delays, shares = np.zeros((len(counts), _PEAKS)), np.zeros((len(counts), _PEAKS))
    for pair in range(len(counts)):
        mixture = components[pair, : counts[pair]]
        weights = np.array([component.boost * component.weight for component in mixture])
        for rank in range(min(_PEAKS, int(np.count_nonzero(weights)))):
            k = weights.argmax()
            delays[pair, rank], shares[pair, rank] = mixture[k].delay, weights[k] if weighted else 1
            weights[k] = 0
        shares[pair] /= shares[pair].sum() + 1e-30
    return delays, shares


@kernel
def _mixture_fit(
    angles: Floats, delays: Floats, shares: Floats, slopes: Floats, delay_var: float
) -> Floats:
    """Each particle's log likelihood, when any one of a pair's peaks, or none, is the talker's."""
    fits = np.zeros(len(angles))
    for particle, (azimuth, elevation) in enumerate(angles):
        toward = axes(azimuth, elevation)[0]
        for pair in range(len(slopes)):
            expected, density = delay_of(slopes, pair, toward), _NO_PEAK_DENSITY
            for rank in range(_PEAKS):
                z_squared = (delays[pair, rank] - expected) ** 2 / delay_var
                density += shares[pair, rank] * math.exp(-0.5 * z_squared) if z_squared < 25 else 0
            fits[particle] += math.log(density)
    return fits


@kernel
def _summarize(angles: Floats, log_weights: Floats, track: Record) -> None:
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    centre = angles[weights.argmax(), 0]
    across, up = np.array([wrap(azimuth - centre) for azimuth in angles[:, 0]]), angles[:, 1]
    shift, track.elevation = (weights * across).sum(), (weights * up).sum()
    track.azimuth, track.azimuth_var = wrap(centre + shift), (weights * (across - shift) ** 2).sum()
    track.elevation_var = (weights * (up - track.elevation) ** 2).sum()
