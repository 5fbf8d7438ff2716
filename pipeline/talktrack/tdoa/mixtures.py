"""Each GCC as a Gaussian mixture, with a component for each peak (4.2.3) or by weighted EM (4.2.2).

Delays are in lags. By default the weights are not normalized per pair, so a pair that hears
little says little.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel
from talktrack.messages import Correlation
from talktrack.types import Floats, Integers, Records, record_type

COMPONENT = record_type(
    delay="f4",  # the mean
    width="f4",  # the standard deviation
    weight="f4",
    boost="f4",  # the factor by which K-SRP changes the weight
    first="i4",  # the interval of dominance, as indices of lags
    stop="i4",
)
LEAST_STD = 0.5
_EM_ROUNDS = 20


class Mixtures(NamedTuple):
    """Every pair's GCC as a Gaussian mixture over its delay."""

    components: Records
    """(pairs, most components) of COMPONENT."""
    counts: Integers
    """(pairs,): how many components each pair has."""
    dominant: Integers
    """(pairs, lags): the component in whose interval each lag lies, or -1."""


class MixtureFitter:
    """Fits the mixtures to each search's GCCs."""

    def __init__(self, setup: Setup) -> None:
        lags, self._settings = setup.lags, setup.settings.tdoa
        self._max_lags, self._fit = lags.max_lags, Direct(_fit)
        pairs = len(lags.max_lags)
        self._mixtures = Mixtures(
            np.zeros((pairs, lags.zero + 1), COMPONENT),
            np.zeros(pairs, np.int64),
            np.full((pairs, 2 * lags.zero + 1), -1, np.int32),
        )

    def fit(self, correlation: Correlation) -> Mixtures:
        self._fit.run(correlation.values, self._max_lags, *self._mixtures)
        if self._settings.mixtures == "em":
            _refit_by_em(correlation.values, self._max_lags, *self._mixtures)
        if self._settings.normalize:
            _normalize(self._mixtures.components, self._mixtures.counts)
        return self._mixtures


@kernel
def _fit(
    gcc: Floats, max_lags: Integers, components: Records, counts: Integers, dominant: Integers
) -> None:
    zero = gcc.shape[1] // 2
    for pair in range(len(gcc)):
        lag, end, count = zero - max_lags[pair], zero + max_lags[pair] + 1, 0
        while lag < end:
            first = lag
            while lag + 1 < end and gcc[pair, lag + 1] >= gcc[pair, lag]:
                lag += 1
            peak = lag
            while lag + 1 < end and gcc[pair, lag + 1] < gcc[pair, lag]:
                lag += 1
            lag += 1
            if gcc[pair, peak] <= 0 or not zero - max_lags[pair] < peak < end - 1:
                for i in range(first, lag):
                    dominant[pair, i] = -1
                continue
            # A parabola through three lags places the peak between them.
            left, top, right = gcc[pair, peak - 1], gcc[pair, peak], gcc[pair, peak + 1]
            mean = peak + 0.5 * (left - right) / (left - 2 * top + right)  # The peak (4.17)
            mass = spread = 0.0
            for i in range(first, lag):
                height, dominant[pair, i] = max(gcc[pair, i], 0.0), count
                mass += height
                spread += height * (i - mean) ** 2
            component = components[pair, count]
            component.delay = mean - zero
            component.width = max(np.sqrt(spread / mass), LEAST_STD)  # Its spread (4.18)
            component.weight, component.boost = mass, 1.0  # Its area (4.19)
            component.first, component.stop = first, lag
            count += 1
        counts[pair] = count


@kernel
def _refit_by_em(
    gcc: Floats, max_lags: Integers, components: Records, counts: Integers, dominant: Integers
) -> None:
    """Weighted EM (4.11-4.16), from the peaks' components."""
    zero = gcc.shape[1] // 2
    for pair in np.flatnonzero(counts):
        mixture = components[pair, : counts[pair]]
        shares, moments = np.empty(len(mixture)), np.empty((len(mixture), 3))
        for _ in range(_EM_ROUNDS):
            moments.fill(1e-12)
            for delay in range(-max_lags[pair], max_lags[pair] + 1):
                if gcc[pair, zero + delay] > 0:
                    total = _weigh(mixture, delay, shares)
                    for k in range(len(mixture)):
                        weight = gcc[pair, zero + delay] * shares[k] / total
                        moments[k, 0] += weight
                        moments[k, 1] += weight * delay
                        moments[k, 2] += weight * delay**2
            for k, component in enumerate(mixture):
                mass, mean = moments[k, 0], moments[k, 1] / moments[k, 0]
                component.weight, component.delay = mass, mean
                component.width = math.sqrt(max(moments[k, 2] / mass - mean**2, LEAST_STD**2))
        for component in mixture:
            component.first, component.stop = gcc.shape[1], 0
        for lag in range(zero - max_lags[pair], zero + max_lags[pair] + 1):
            _weigh(mixture, lag - zero, shares)
            dominant[pair, lag] = k = int(shares.argmax())
            mixture[k].first, mixture[k].stop = min(mixture[k].first, lag), lag + 1


@kernel
def _weigh(mixture: Records, delay: float, shares: Floats) -> float:
    """Each component's weighted density at `delay`, less a constant factor. Returns their sum."""
    total = 0.0
    for k, component in enumerate(mixture):
        z = (delay - component.delay) / component.width
        shares[k] = component.weight / component.width * math.exp(-0.5 * z * z) + 1e-300
        total += shares[k]
    return total


@kernel
def _normalize(components: Records, counts: Integers) -> None:
    for pair, count in enumerate(counts):
        total = 0.0
        for component in components[pair, :count]:
            total += component.weight
        for component in components[pair, :count]:
            component.weight /= total
