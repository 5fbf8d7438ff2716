"""The unscented Kalman filter, and the multiple hypothesis Gaussian mixture filter (7.1.2).

The UKF is the mixture filter with one observation.
"""

import math

import numpy as np

from talktrack.arrays.directions import wrap
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.localization.ksrp import SIGMA_POINTS
from talktrack.tdoa.mixtures import Mixtures
from talktrack.tracking.single.observations import delays_at, draw_observations, estimate_delays
from talktrack.types import Floats, Record, Records, record_type

GAUSSIAN = record_type(
    weight="f8",
    azimuth="f8",
    elevation="f8",
    azimuth_var="f8",
    cov="f8",
    elevation_var="f8",
)
_MOST_GAUSSIANS = 4
_NEGLIGIBLE = 1e-4
"""A hypothesis with less than this share of the best one's weight is dropped before merging."""


class Ukf:
    """The unscented Kalman filter, on one delay per pair."""

    def __init__(self, setup: Setup) -> None:
        self._settings, self._slopes = setup.settings.single_talker, setup.lags.slopes
        self._delay_var = (self._settings.delay_std_s / setup.lags.step_s) ** 2
        self._gaussians = np.zeros(1, GAUSSIAN)

    def start(self, track: Record) -> None:
        moments = track.azimuth, track.elevation, track.azimuth_var, 0, track.elevation_var
        self._gaussians = np.array([(1, *moments)], GAUSSIAN)

    def update(self, mixtures: Mixtures, drift_vars: tuple[float, float], track: Record) -> None:
        """Add the drift since the last update, observe, and write the estimate into `track`."""
        self._gaussians["azimuth_var"] += drift_vars[0]
        self._gaussians["elevation_var"] += drift_vars[1]
        observations = self._observe(mixtures, track)
        self._gaussians = reduce(
            split(self._gaussians, observations, self._slopes, self._delay_var)
        )
        _summarize(self._gaussians, track)

    def _observe(self, mixtures: Mixtures, track: Record) -> Floats:
        return estimate_delays(
            mixtures.components, mixtures.counts, self._settings.estimate == "mean"
        )[None]


class MhGmf(Ukf):
    """The multiple hypothesis Gaussian mixture filter."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._rng = np.random.default_rng(0)

    def _observe(self, mixtures: Mixtures, track: Record) -> Floats:
        expected = delays_at(track.azimuth, track.elevation, self._slopes)
        return draw_observations(
            mixtures.components, mixtures.counts, expected, self._settings.hypotheses, self._rng
        )


@kernel
def split(gaussians: Records, observations: Floats, slopes: Floats, delay_var: float) -> Records:
    """Each Gaussian updated by each observation (7.3), and weighted by its likelihood (7.4).

    With X and Y the sigma points' deviations in state and delays, the update is done among the
    five points: A = I + YᵀY/R, x ← x + X·A⁻¹·Yᵀν/R and Σ ← X·A⁻¹·Xᵀ, by Woodbury's identity.
    """
    points, observed = len(SIGMA_POINTS), np.isfinite(observations[0])
    posterior: Records = np.zeros(len(gaussians) * len(observations), GAUSSIAN)
    x, y = np.empty((points, 2)), np.empty((points, len(slopes)))
    for index, prior in enumerate(gaussians):
        std = math.sqrt(prior.azimuth_var)  # the Cholesky factor's columns
        lean = prior.cov / std
        rest = math.sqrt(max(prior.elevation_var - lean**2, 0.0))
        for i, (across, up) in enumerate(SIGMA_POINTS):
            x[i, 0], x[i, 1] = across * std, across * lean + up * rest
            y[i] = delays_at(prior.azimuth + x[i, 0], prior.elevation + x[i, 1], slopes)
        expected = y.sum(axis=0) / points
        x /= math.sqrt(points)
        y = (y - expected) * observed / math.sqrt(points * delay_var)
        inverse = np.linalg.inv(np.eye(points) + y @ y.T)
        covariance, log_scale = x.T @ inverse @ x, 0.5 * math.log(np.linalg.det(inverse))
        for row, observation in enumerate(observations):
            innovation = np.where(observed, observation - expected, 0) / math.sqrt(delay_var)
            pull = y @ innovation
            solved = inverse @ pull
            step, g = solved @ x, posterior[index * len(observations) + row]
            g.azimuth, g.elevation = wrap(prior.azimuth + step[0]), prior.elevation + step[1]
            g.azimuth_var, g.elevation_var = covariance[0, 0], covariance[1, 1]
            g.cov = covariance[0, 1]
            g.weight = (
                math.log(prior.weight) + log_scale - 0.5 * (innovation @ innovation - pull @ solved)
            )
    best = max([g.weight for g in posterior])
    for g in posterior:
        g.weight = math.exp(g.weight - best)
    return posterior


@kernel
def _merge(a: Record, b: Record) -> None:
    """Give `a` the moments of both."""
    share = b.weight / (a.weight + b.weight)
    across, up = wrap(b.azimuth - a.azimuth), b.elevation - a.elevation
    a.azimuth_var += share * (b.azimuth_var - a.azimuth_var + (1 - share) * across**2)
    a.cov += share * (b.cov - a.cov + (1 - share) * across * up)
    a.elevation_var += share * (b.elevation_var - a.elevation_var + (1 - share) * up**2)
    a.azimuth, a.elevation = wrap(a.azimuth + share * across), a.elevation + share * up
    a.weight += b.weight


@kernel
def reduce(gaussians: Records) -> Records:
    """Merge in pairs, each time the lightest into its nearest, until few are left."""
    kept = [index for index, g in enumerate(gaussians) if g.weight > _NEGLIGIBLE]
    while len(kept) > _MOST_GAUSSIANS:
        lost = gaussians[kept.pop(np.array([gaussians[i].weight for i in kept]).argmin())]
        gaps = np.empty(len(kept))
        for n, index in enumerate(kept):
            g = gaussians[index]
            gaps[n] = wrap(g.azimuth - lost.azimuth) ** 2 + (g.elevation - lost.elevation) ** 2
        _merge(gaussians[kept[gaps.argmin()]], lost)
    few: Records = gaussians[np.array(kept)]
    return few


@kernel
def _summarize(gaussians: Records, track: Record) -> None:
    merged = gaussians.copy()
    for other in merged[1:]:
        _merge(merged[0], other)
    track.azimuth, track.azimuth_var = merged[0].azimuth, merged[0].azimuth_var
    track.elevation, track.elevation_var = merged[0].elevation, merged[0].elevation_var
