"""Learned weights for the bins: how far each holds the direct path of someone's speech.

One small network serves every bin. It sees how the bin's power has moved, and how far the
microphones agree in it, as they do for one plane wave and do not for reverberation or hiss.
"""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.detection.layers import affine_per_bin, log2, sigmoid
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import Spectrum
from talktrack.types import Floats


class BinFeatures(NamedTuple):
    """Each is (bins,). Ratios are logarithms to base 2, so nothing depends on the gain."""

    snr: Floats
    onset: Floats
    """The power over its mean of the last 50 ms."""
    rise: Floats
    """Over the frame before's."""
    prominence: Floats
    """Over its mean of the last 0.4 s."""
    last_onset: Floats
    onset_beside: Floats
    """The mean of the two neighbouring bins'."""
    peakiness: Floats
    """The power over that two bins away, as a harmonic's is."""
    loudness: Floats
    """Over the whole frame's recent peak."""
    weight_around: Floats
    """The fixed rule's weight, over 16 bins."""
    frame_weight: Floats
    change: Floats
    """How much the microphones' pattern differs from the frame before's."""
    roughness: Floats
    """How much it differs from the next bin's."""
    unevenness: Floats
    """The variance of the microphones' powers."""
    steadiness: Floats
    """From -1 to 1: how far the phase turned as it did in the frame before."""
    constancy: Floats
    """How far it turned as it has for 0.1 s: a note's does, and a voice's does not."""
    frequency: Floats
    resolution: Floats
    """The array's aperture in wavelengths."""
    fewness: Floats
    """One over the number of microphones."""
    onset_around: Floats
    roughness_around: Floats
    rule_weight: Floats
    lateness: Floats
    """The sine of the sound's time in the frame, from the phase between neighbouring bins."""
    centredness: Floats
    """Its cosine."""
    last_roughness: Floats


BIN_FEATURE_COUNT = len(BinFeatures._fields)

# The network was trained with these values: train it again after a change.
_RECENT_S, _LASTING_S, _TURN_S, _PEAK_S = 0.05, 0.4, 0.1, 2.0
_AROUND = 16
_MOST_TRUST = np.float32(2.5)
"""So that on average the trust is about the fixed rule's weight."""
_RANGE = np.float32(14)
"""Logarithms of power ratios are cut to this size, 42 dB."""
_LEAST = np.float32(1e-3)
"""The microphones' differences count down to this."""
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_TINY = np.float32(1e-20)


class _Memory(NamedTuple):
    """What the features keep from frame to frame."""

    recent_rate: float
    lasting_rate: float
    turn_rate: float
    peak_kept: float
    band_bins: int
    recent: Floats
    lasting: Floats
    last_level: Floats
    last_frame: Floats
    """(real and imaginary, microphones, bins)."""
    last_turn: Floats
    """(real and imaginary, bins): the correlation of the last two frames."""
    mean_turn: Floats
    peak: Floats


class BinWeigher:
    """Gives each spectrum its learned weights."""

    def __init__(self, setup: Setup, hidden: Floats, output: Floats) -> None:
        """`hidden` is (units, features + 1) and `output` (2, units + 1), with the biases last."""
        framing, bins = setup.framing, setup.framing.bins
        self.table = zeros(BIN_FEATURE_COUNT, bins)
        self.features = BinFeatures(*self.table)
        self.features.frequency[:] = np.log2(framing.frequencies_hz / 1000)
        wavelengths = setup.array.aperture_m * framing.frequencies_hz / SPEED_OF_SOUND_M_S
        self.features.resolution[:] = np.log2(wavelengths)
        self._memory = _Memory(
            framing.forgetting(_RECENT_S),
            framing.forgetting(_LASTING_S),
            framing.forgetting(_TURN_S),
            1 - framing.forgetting(_PEAK_S),
            framing.band_bins,
            recent=zeros(bins),
            lasting=zeros(bins),
            last_level=zeros(bins),
            last_frame=zeros(2, len(setup.array.microphones), bins),
            last_turn=zeros(2, bins),
            mean_turn=zeros(2, bins),
            peak=np.zeros(1),
        )
        self._layers, self._results = (aligned(hidden), aligned(output)), zeros(2, bins)
        self._weight, self._trust = self._results
        self._weigh = Direct(_weigh)

    def weigh(self, spectrum: Spectrum) -> Spectrum:
        self._weigh.run(spectrum, self._memory, self.table, *self._layers, self._results)
        real, imag, power, noise, _, in_use, _ = spectrum
        return Spectrum(real, imag, power, noise, self._weight, in_use, self._trust)

    def forget_levels(self) -> None:
        self._memory.peak[0] = self._memory.lasting[:] = 0


@kernel
def _weigh(
    spectrum: Spectrum,
    memory: _Memory,
    table: Floats,
    hidden: Floats,
    output: Floats,
    results: Floats,
) -> None:
    features, weight, trust = name_rows(table), results[0], results[1]
    _describe_power(spectrum, memory, features)
    _describe_pattern(spectrum, memory, features)
    _average_around(spectrum.weight, features.weight_around)
    _average_around(features.onset, features.onset_around)
    _average_around(features.roughness, features.roughness_around)
    if not features.frame_weight[0]:  # digital silence
        results[:] = 0
        return
    units = np.empty((len(hidden), len(weight)), np.float32)
    affine_per_bin(table, hidden, units)
    for unit in range(len(units)):
        for k in range(len(weight)):
            units[unit, k] = max(units[unit, k], _ZERO)
    affine_per_bin(units, output, results)
    for k in range(len(weight)):
        weight[k] = max(sigmoid(weight[k]), _ZERO)
    for k in range(len(trust)):
        trust[k] = _MOST_TRUST * max(sigmoid(trust[k]), _ZERO)
    results[:, memory.band_bins :] = 0


@kernel
def name_rows(table: Floats) -> BinFeatures:
    a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q, r, s, t, u, v, w, x, y = table
    return BinFeatures(a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q, r, s, t, u, v, w, x, y)


@kernel
def _cut(log_ratio: np.float32) -> np.float32:
    return min(max(log_ratio, -_RANGE), _RANGE)


@kernel
def _describe_power(spectrum: Spectrum, memory: _Memory, features: BinFeatures) -> None:
    power, recent, lasting, level = spectrum.power, memory.recent, memory.lasting, memory.last_level
    bins, total, weights = len(power), _ZERO, _ZERO
    for k in range(bins):
        total += power[k]
        weights += spectrum.weight[k]
    memory.peak[0] = max(total, memory.peak_kept * memory.peak[0])
    peak_level = log2(np.float32(memory.peak[0] / bins))
    for k in range(bins):
        features.rise[k], features.last_onset[k] = level[k], features.onset[k]
    for k in range(bins):
        level[k] = log2(power[k])
    for k in range(bins):
        features.rise[k] = _cut(level[k] - features.rise[k])
        features.snr[k] = _cut(level[k] - log2(spectrum.noise[k]))
    for k in range(bins):
        features.onset[k] = _cut(level[k] - log2(recent[k]))
        recent[k] += np.float32(memory.recent_rate) * (power[k] - recent[k])
    for k in range(bins):
        features.prominence[k] = _cut(level[k] - log2(lasting[k]))
        lasting[k] += np.float32(memory.lasting_rate) * (power[k] - lasting[k])
    for k in range(bins):
        features.loudness[k] = max(level[k] - peak_level, np.float32(-2) * _RANGE)
        features.frame_weight[k] = weights / np.float32(memory.band_bins)
    beside, peakiness, onset = features.onset_beside[1:], features.peakiness[2:], features.onset
    for k in range(bins - 2):
        beside[k] = _HALF * (onset[k] + onset[k + 2])
    for k in range(bins - 4):
        peakiness[k] = _cut(level[k + 2] - _HALF * (level[k] + level[k + 4]))


@kernel
def _describe_pattern(spectrum: Spectrum, memory: _Memory, features: BinFeatures) -> None:
    """Each bin has unit power, so a mean product over the microphones is a correlation."""
    bins, used = len(spectrum.power), 0
    for flag in spectrum.in_use:
        used += flag
    sums, part = np.zeros((5, bins), np.float32), _ONE / np.float32(used)
    turn_real, turn_imag, next_real, next_imag, squares = (
        sums[0],
        sums[1],
        sums[2],
        sums[3],
        sums[4],
    )
    for m in range(len(spectrum.in_use)):
        x, y = spectrum.real[m], spectrum.imag[m]
        last_x, last_y = memory.last_frame[0, m], memory.last_frame[1, m]
        for k in range(bins):
            turn_real[k] += x[k] * last_x[k] + y[k] * last_y[k]
            turn_imag[k] += y[k] * last_x[k] - x[k] * last_y[k]
        for k in range(bins):
            squares[k] += (x[k] ** 2 + y[k] ** 2) ** 2
            last_x[k], last_y[k] = x[k], y[k]
        for k in range(bins - 1):
            next_real[k] += x[k] * x[k + 1] + y[k] * y[k + 1]
            next_imag[k] += y[k] * x[k + 1] - x[k] * y[k + 1]
    for k in range(bins):
        features.last_roughness[k], features.rule_weight[k] = (
            features.roughness[k],
            spectrum.weight[k],
        )
    for k in range(bins):
        features.lateness[k], features.centredness[k] = part * next_imag[k], part * next_real[k]
    for k in range(bins):
        features.change[k] = _log_gap(part**2 * (turn_real[k] ** 2 + turn_imag[k] ** 2))
        features.roughness[k] = _log_gap(part**2 * (next_real[k] ** 2 + next_imag[k] ** 2))
    for k in range(bins):
        features.unevenness[k] = log2(max(part * squares[k] - _ONE, _ZERO) + _LEAST)
        features.fewness[k] = part
    last, mean, rate = memory.last_turn, memory.mean_turn, np.float32(memory.turn_rate)
    for k in range(bins):
        x_turn, y_turn = part * turn_real[k], part * turn_imag[k]
        features.steadiness[k] = x_turn * last[0, k] + y_turn * last[1, k]
        features.constancy[k] = x_turn * mean[0, k] + y_turn * mean[1, k]
    for axis in range(2):
        for k in range(bins):
            last[axis, k] = part * sums[axis, k]
            mean[axis, k] += rate * (last[axis, k] - mean[axis, k]) + _TINY


@kernel
def _log_gap(coherence: np.float32) -> np.float32:
    return log2(max(_ONE - coherence, _ZERO) + _LEAST)


@kernel
def _average_around(values: Floats, means: Floats) -> None:
    for first in range(0, len(values), _AROUND):
        block, target, total = values[first:], means[first:], _ZERO
        for k in range(_AROUND):
            total += block[k]
        for k in range(_AROUND):
            target[k] = total / np.float32(_AROUND)
