"""GCC-PHAT (4.6, 4.7) for every pair, smoothed over time.

The GCC of the pair i < k peaks at Tᵢ - Tₖ = direction·(mₖ - mᵢ)/c.
"""

import math

import numpy as np

from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import Correlation, Spectrum
from talktrack.tdoa.setup import Setup
from talktrack.tdoa.spectrum import TINY
from talktrack.types import Flags, Floats, Integers

_LAGS_AT_ONCE = 4


class Correlator:
    def __init__(self, setup: Setup) -> None:
        framing, lags, settings = setup.framing, setup.lags, setup.settings.tdoa
        self._settings, self._band_bins, self._reach = settings, framing.band_bins, lags.reach
        self._rate, self._period = framing.forgetting(settings.smoothing_s), setup.search_frames
        self._pairs = setup.array.pairs
        self._untracked = zeros(framing.bins)
        delays_s = lags.step_s * np.arange(lags.zero + _LAGS_AT_ONCE)
        phase = 2 * math.pi * np.outer(delays_s, framing.frequencies_hz)
        self._waves = aligned([np.cos(phase), np.sin(phase)])
        self._phat = zeros(2, len(setup.array.microphones), framing.bins)
        self._cross = zeros(2, len(self._pairs), framing.bins)
        self._values = np.zeros((len(self._pairs), 2 * lags.zero + 1), np.float32)
        self._accumulate, self._transform = Direct(_accumulate), Direct(_transform)
        self._mean_weight, self._frame = 0.0, 0

    def correlate(self, spectrum: Spectrum, tracked: Floats | None = None) -> Correlation | None:
        """The GCCs, or None between searches and while nothing stands above the noise.

        `tracked` is (bins,): the probability that a track owns each bin.
        """
        settings, tracked = self._settings, self._untracked if tracked is None else tracked
        real, imag, _, _, weight, in_use = spectrum
        discount = settings.tracked_bin_discount
        total = self._accumulate.run(
            real, imag, weight, tracked, discount, self._rate, self._phat, self._cross
        )
        self._mean_weight += self._rate * (total / self._band_bins - self._mean_weight)
        self._frame += 1
        if self._frame % self._period or self._mean_weight <= settings.quiet_weight:
            return None
        scale = 1 / (self._band_bins * (self._mean_weight + settings.weight_offset))
        pairs_in_use = self._transform.run(
            self._cross, self._waves, self._reach, self._pairs, in_use, scale, self._values
        )
        return Correlation(
            self._values, in_use, pairs_in_use, scale * self._band_bins * self._mean_weight
        )


@kernel
def _accumulate(
    real: Floats,
    imag: Floats,
    weight: Floats,
    tracked: Floats,
    discount: float,
    rate: float,
    phat: Floats,
    cross: Floats,
) -> float:
    """Add the frame to the running means of the weighted PHAT cross-spectra. Returns Σ weight."""
    microphones, bins = real.shape
    share, total = np.empty(bins, np.float32), np.float32(0)
    for k in range(bins):
        share[k] = weight[k] * (np.float32(1) - np.float32(discount) * tracked[k])
        total += share[k]
    x, y = phat[0], phat[1]
    for m in range(microphones):
        for k in range(bins):
            scale = np.sqrt(
                np.float32(rate) * share[k] / (real[m, k] ** 2 + imag[m, k] ** 2 + TINY)
            )
            x[m, k], y[m, k] = scale * real[m, k], scale * imag[m, k]
    keep, pair = np.float32(1 - rate), 0
    for i in range(microphones):
        for j in range(i + 1, microphones):
            even, odd = cross[0, pair], cross[1, pair]
            for k in range(bins):
                even[k] = keep * even[k] + x[i, k] * x[j, k] + y[i, k] * y[j, k] + TINY
                odd[k] = keep * odd[k] + y[i, k] * x[j, k] - x[i, k] * y[j, k] + TINY
            pair += 1
    return float(total)


@kernel
def _transform(
    cross: Floats,
    waves: Floats,
    reach: Integers,
    pairs: Integers,
    in_use: Flags,
    scale: float,
    values: Floats,
) -> int:
    """The inverse transform at the lags in reach; τ and -τ share their two sums."""
    even, odd = _project(cross[0], waves[0], reach), _project(cross[1], waves[1], reach)
    zero, pairs_in_use = values.shape[1] // 2, 0
    for pair in range(len(values)):
        used = in_use[pairs[pair, 0]] and in_use[pairs[pair, 1]]
        pairs_in_use += used
        for lag in range(reach[pair] + 1):
            values[pair, zero + lag] = used * scale * (even[pair, lag] - odd[pair, lag])
            values[pair, zero - lag] = used * scale * (even[pair, lag] + odd[pair, lag])
    return pairs_in_use


@kernel
def _project(spectra: Floats, waves: Floats, reach: Integers) -> Floats:
    """spectra·wavesᵀ, as far as each pair's reach. Four lags share each read of a spectrum."""
    sums = np.empty((len(spectra), len(waves)), np.float32)
    for pair in range(len(spectra)):
        for lag in range(0, reach[pair] + 1, _LAGS_AT_ONCE):
            first = second = third = fourth = np.float32(0)
            for k in range(spectra.shape[1]):
                first += spectra[pair, k] * waves[lag, k]
                second += spectra[pair, k] * waves[lag + 1, k]
                third += spectra[pair, k] * waves[lag + 2, k]
                fourth += spectra[pair, k] * waves[lag + 3, k]
            for i, total in enumerate((first, second, third, fourth)):
                sums[pair, lag + i] = total
    return sums
