"""GCC-PHAT (4.6, 4.7) for every pair, smoothed over time.

The GCC of the pair i < k peaks at Tᵢ - Tₖ = direction·(mₖ - mᵢ)/c.
"""

import math

import numpy as np

from talktrack.jit import direct, kernel
from talktrack.messages import Correlation, Spectrum
from talktrack.tdoa.setup import Setup
from talktrack.tdoa.spectrum import TINY
from talktrack.types import Flags, Floats, Integers


class Correlator:
    def __init__(self, setup: Setup) -> None:
        framing, lags, settings = setup.framing, setup.lags, setup.settings.tdoa
        self._settings, self._band_bins, self._reach = settings, framing.band_bins, lags.reach
        self._rate, self._period = framing.forgetting(settings.smoothing_s), setup.search_frames
        self._pairs = setup.array.pairs
        self._untracked = np.zeros(framing.bins, np.float32)
        phase = (
            2 * math.pi * np.outer(np.arange(lags.zero + 1) * lags.step_s, framing.frequencies_hz)
        )
        self._waves = np.array([np.cos(phase), np.sin(phase)], np.float32)
        self._cross = np.zeros((2, len(self._pairs), framing.bins), np.float32)
        self._values = np.zeros((len(self._pairs), 2 * lags.zero + 1), np.float32)
        self._accumulate, self._mean_weight = direct(_accumulate), 0.0
        self._frame = 0

    def correlate(self, spectrum: Spectrum, tracked: Floats | None = None) -> Correlation | None:
        """The GCCs, or None between searches and while nothing stands above the noise.

        `tracked` is (bins,): the probability that a track owns each bin.
        """
        settings, tracked = self._settings, self._untracked if tracked is None else tracked
        real, imag, _, _, weight, in_use = spectrum
        total = self._accumulate(
            real, imag, weight, tracked, settings.tracked_bin_discount, self._rate, self._cross
        )
        self._mean_weight += self._rate * (total / self._band_bins - self._mean_weight)
        self._frame += 1
        if self._frame % self._period or self._mean_weight <= settings.quiet_weight:
            return None
        scale = 1 / (self._band_bins * (self._mean_weight + settings.weight_offset))
        pairs_in_use = _transform(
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
    cross: Floats,
) -> float:
    """Add the frame to the running means of the weighted PHAT cross-spectra. Returns Σ weight."""
    microphones, bins = real.shape
    share, total = np.empty(bins, np.float32), np.float32(0)
    for k in range(bins):
        share[k] = weight[k] * (np.float32(1) - np.float32(discount) * tracked[k])
        total += share[k]
    x, y = np.empty((microphones, bins), np.float32), np.empty((microphones, bins), np.float32)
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
    zero, pairs_in_use = values.shape[1] // 2, 0
    for pair in range(len(values)):
        used = in_use[pairs[pair, 0]] and in_use[pairs[pair, 1]]
        pairs_in_use += used
        for lag in range(0, reach[pair] + 1, 2):  # two at once, to read the spectrum half as often
            after = min(lag + 1, reach[pair])
            even = odd = next_even = next_odd = np.float32(0)
            for k in range(cross.shape[2]):
                even += cross[0, pair, k] * waves[0, lag, k]
                odd += cross[1, pair, k] * waves[1, lag, k]
                next_even += cross[0, pair, k] * waves[0, after, k]
                next_odd += cross[1, pair, k] * waves[1, after, k]
            for at, cos, sin in ((lag, even, odd), (after, next_even, next_odd)):
                values[pair, zero + at] = used * scale * (cos - sin)
                values[pair, zero - at] = used * scale * (cos + sin)
    return pairs_in_use
