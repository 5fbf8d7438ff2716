"""The location feature (6.6.1, Algorithm 7): where speakers and noise were found lately."""

import math

import numpy as np

from talktrack.arrays.directions import wrap
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.types import Floats, Integers, Records, record_type

CLUSTER = record_type(weight="f8", azimuth="f8", variance="f8")
_HISTORY = 300  # N_loc
_PERIOD_S = 1.0  # T_loc
_MOST_CLUSTERS = 4
_EM_ROUNDS = 8
_LEAST_VAR = math.radians(4) ** 2
_ANYWHERE = 0.3
"""The uniform share of each model, without which no newcomer could be a speaker."""


class LocationModel:
    """A wrapped Gaussian mixture over azimuth for each class: noise, then speaker."""

    def __init__(self, setup: Setup) -> None:
        self._period = max(round(_PERIOD_S / setup.search_period_s), 2)
        self._history, self._counts = np.zeros((2, _HISTORY)), np.zeros(2, np.int64)
        self._clusters = np.zeros((2, _MOST_CLUSTERS), CLUSTER)
        self._searches = 0

    def add_evidence(self, candidates: Records) -> None:
        """Add this feature's log likelihood ratio to `log_odds`, and learn from the decisions."""
        _add_evidence(candidates, self._clusters, self._history, self._counts)
        self._searches += 1
        label = self._searches % self._period  # the two classes are refitted at different frames
        if label < 2 and self._counts[label] >= 3 * _MOST_CLUSTERS:
            fit_by_bic(self._history[label, : self._counts[label]], self._clusters[label])


@kernel
def _densities(clusters: Records, azimuth: float, out: Floats) -> float:
    for k, cluster in enumerate(clusters):
        var = max(cluster.variance, _LEAST_VAR)
        bell = math.exp(-0.5 * wrap(azimuth - cluster.azimuth) ** 2 / var)
        out[k] = cluster.weight * bell / math.sqrt(2 * math.pi * var) + 1e-30
    return float(out[: len(clusters)].sum())


@kernel
def _add_evidence(
    candidates: Records, clusters: Records, history: Floats, counts: Integers
) -> None:
    scratch, uniform = np.empty(_MOST_CLUSTERS), _ANYWHERE / (2 * math.pi)
    for candidate in candidates:
        if counts.min() >= _HISTORY // 10:
            noise = uniform + (1 - _ANYWHERE) * _densities(clusters[0], candidate.azimuth, scratch)
            speaker = uniform + (1 - _ANYWHERE) * _densities(
                clusters[1], candidate.azimuth, scratch
            )
            candidate.log_odds += math.log(speaker / noise)
        label = int(candidate.log_odds >= 0)
        history[label, counts[label] % _HISTORY] = candidate.azimuth
        counts[label] += 1


@kernel
def fit_by_bic(azimuths: Floats, best: Records) -> None:
    """Grow a mixture by EM, each new cluster where it fits worst, and keep the best by BIC."""
    clusters, lowest = best.copy(), math.inf
    shares, fits = np.empty(len(best)), np.zeros(len(azimuths))
    for cluster in clusters:
        cluster.weight = 0
    for size in range(1, len(best) + 1):
        newest = clusters[size - 1]
        newest.weight, newest.azimuth, newest.variance = 1 / size, azimuths[fits.argmin()], 0.1
        for _ in range(_EM_ROUNDS):
            moments = np.full((size, 3), 1e-12)
            for i, azimuth in enumerate(azimuths):
                fits[i] = _densities(clusters[:size], azimuth, shares)
                for k in range(size):
                    share, gap = shares[k] / fits[i], wrap(azimuth - clusters[k].azimuth)
                    moments[k, 0] += share
                    moments[k, 1] += share * gap
                    moments[k, 2] += share * gap**2
            for k, cluster in enumerate(clusters[:size]):
                shift = moments[k, 1] / moments[k, 0]
                cluster.weight = moments[k, 0] / len(azimuths)
                cluster.azimuth = wrap(cluster.azimuth + shift)
                cluster.variance = moments[k, 2] / moments[k, 0] - shift**2
        bic = (3 * size - 1) * math.log(len(azimuths)) - 2 * np.log(fits).sum()
        if bic < lowest:
            lowest = bic
            for k in range(len(best)):
                best[k] = clusters[k]
