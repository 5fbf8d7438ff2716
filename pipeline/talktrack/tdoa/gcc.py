"""GCC-PHAT (4.6, 4.7) for every pair, smoothed over time.

The GCC of the pair i < k peaks at Tᵢ - Tₖ = direction·(mₖ - mᵢ)/c.
"""

import math

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.frontend.spectrum import TINY
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import Correlation, Spectrum
from talktrack.types import Floats, Integers

_LAGS_AT_ONCE = 4


class LagTransform:
    """The inverse Fourier transform of cross-spectra, at a few delays around zero."""

    def __init__(self, frequencies_hz: Floats, step_s: float, longest_lag: int) -> None:
        delays_s = step_s * np.arange(longest_lag + _LAGS_AT_ONCE)
        phase = 2 * math.pi * np.outer(delays_s, frequencies_hz)
        self._waves, self._transform = aligned([np.cos(phase), np.sin(phase)]), Direct(_transform)

    def apply(self, cross: Floats, max_lags: Integers, scale: float, values: Floats) -> None:
        """From `cross`, (real and imaginary, pairs, bins), fill `values`, (pairs, lags).

        Each pair has lag zero in the middle, and `max_lags` on each side. With -1 it is left out.
        """
        self._transform.run(cross, self._waves, max_lags, scale, values)


class Correlator:
    """Follows each pair's cross-spectrum, and gives the GCCs at every search."""

    def __init__(self, setup: Setup, has_learned_weights: bool = False) -> None:
        framing, lags, settings = setup.framing, setup.lags, setup.settings.tdoa
        gain = settings.learned_weight_gain if has_learned_weights else 1
        self._quiet_weight, self._offset = (
            settings.quiet_weight / gain,
            settings.weight_offset / gain,
        )
        self._settings, self._band_bins, self._lags = settings, framing.band_bins, lags
        self._rate, self._period = framing.forgetting(settings.smoothing_s), setup.search_frames
        self._pairs = setup.array.pairs
        self._untracked = zeros(framing.bins)
        self._transform = LagTransform(framing.frequencies_hz, lags.step_s, lags.zero)
        self._phat = zeros(2, len(setup.array.microphones), framing.bins)
        self._cross = zeros(2, len(self._pairs), framing.bins)
        self._values = np.zeros((len(self._pairs), 2 * lags.zero + 1), np.float32)
        self._accumulate, self._in_use = Direct(_accumulate), b""
        self._mean_weight, self._frame = 0.0, 0

    def correlate(self, spectrum: Spectrum, tracked: Floats | None = None) -> Correlation | None:
        """The GCCs, or None between searches and while nothing stands above the noise.

        `tracked` is (bins,): the probability that a track owns each bin.
        """
        settings, tracked = self._settings, self._untracked if tracked is None else tracked
        in_use, discount = spectrum.in_use, settings.tracked_bin_discount
        total = self._accumulate.run(
            spectrum, tracked, discount, self._rate, self._phat, self._cross
        )
        self._mean_weight += self._rate * (total / self._band_bins - self._mean_weight)
        self._frame += 1
        if self._frame % self._period or self._mean_weight <= self._quiet_weight:
            return None
        scale = 1 / (self._band_bins * (self._mean_weight + self._offset))
        if in_use.tobytes() != self._in_use:
            self._in_use, used = in_use.tobytes(), in_use[self._pairs].all(axis=1)
            self._pairs_in_use, self._values[:] = int(used.sum()), 0
            self._max_lags = np.where(used, self._lags.max_lags, -1)
        self._transform.apply(self._cross, self._max_lags, scale, self._values)
        full_scale = scale * self._band_bins * self._mean_weight
        return Correlation(self._values, in_use, self._pairs_in_use, full_scale)


@kernel
def _accumulate(
    spectrum: Spectrum, tracked: Floats, discount: float, rate: float, phat: Floats, cross: Floats
) -> float:
    """Add the frame to the running means of the weighted PHAT cross-spectra. Returns Σ weight."""
    real, imag, weight = spectrum.real, spectrum.imag, spectrum.trust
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
    cross: Floats, waves: Floats, max_lags: Integers, scale: float, values: Floats
) -> None:
    """τ and -τ share their two sums."""
    even, odd = _project(cross[0], waves[0], max_lags), _project(cross[1], waves[1], max_lags)
    zero = values.shape[1] // 2
    for pair in range(len(values)):
        for lag in range(max_lags[pair] + 1):
            values[pair, zero + lag] = scale * (even[pair, lag] - odd[pair, lag])
            values[pair, zero - lag] = scale * (even[pair, lag] + odd[pair, lag])


@kernel
def _project(spectra: Floats, waves: Floats, max_lags: Integers) -> Floats:
    """spectra·wavesᵀ, up to each pair's longest lag. Four lags share each read of a spectrum."""
    sums = np.empty((len(spectra), len(waves)), np.float32)
    for pair in range(len(spectra)):
        for lag in range(0, max_lags[pair] + 1, _LAGS_AT_ONCE):
            first = second = third = fourth = np.float32(0)
            for k in range(spectra.shape[1]):
                first += spectra[pair, k] * waves[lag, k]
                second += spectra[pair, k] * waves[lag + 1, k]
                third += spectra[pair, k] * waves[lag + 2, k]
                fourth += spectra[pair, k] * waves[lag + 3, k]
            for i, total in enumerate((first, second, third, fourth)):
                sums[pair, lag + i] = total
    return sums
