"""Measure onsets without trusting the geometry: every pair's delay, and every channel's level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.frontend.setup import Setup
from talktrack.frontend.spectrum import TINY
from talktrack.health.onsets import Onset
from talktrack.tdoa.gcc import LagTransform
from talktrack.types import Complexes, Floats, Integers

_RANGE_APERTURES = 2.7
"""Delays are sought up to this many apertures: an array measured in inches is 2.54 times larger."""
_SHORTEST_RANGE_M = 0.25
_LAGS_PER_PERIOD = 3.5
"""Lags in one period at the top of the band."""
_CEILING = 1e-4
"""A sample within this share of a frame's range from either end of it is at the ceiling."""
_LEAST_RANGE = 2**-6
"""A frame that spans less has so few 16-bit values that many of its samples are alike anyway."""
_LEAST_LEVELS = 48
"""So has one of fewer bits, if its range is under this many of its steps."""
CLIPPED_SAMPLES = 0.015
"""A frame is clipped if this share of its samples is at the ceiling."""


class Evidence(NamedTuple):
    """A row per onset."""

    time_s: Floats
    lead_m: Floats
    """(onsets, microphones, microphones): how much nearer the second is to the sound."""
    peak: Floats
    """(onsets, microphones, microphones): the height of that peak of the GCC, 1 at most."""
    trough: Floats
    """The same for the depth of its lowest point."""
    likeness: Floats
    """(onsets, microphones, microphones): the GCC at no delay. Copies have 1 or -1."""
    chance: Floats
    """(onsets,): the standard deviation of the GCC of unrelated sounds."""
    wavelength_m: Floats
    """(onsets,): at the middle of their sound. It is about the width of a peak."""
    power: Floats
    """(onsets, microphones), in the bins of the onset."""
    at_ceiling: Floats
    """(onsets, microphones): the share of the samples at which the channel is cut off."""

    def among(self, microphones: Integers) -> "Evidence":
        """The evidence of these microphones alone."""
        if len(microphones) == self.power.shape[1]:
            return self
        onsets = np.arange(len(self.time_s))
        return Evidence(*(v[np.ix_(onsets, *[microphones] * (v.ndim - 1))] for v in self))


class Examiner:
    """Turns onsets into evidence."""

    def __init__(self, setup: Setup) -> None:
        self._framing = framing = setup.framing
        self._pairs = setup.array.pairs
        self._band = slice(framing.first_bin, framing.first_bin + framing.band_bins)
        self._step_m = SPEED_OF_SOUND_M_S / (_LAGS_PER_PERIOD * framing.high_hz)
        self._zero = int(longest_lead_m(setup.array.aperture_m) / self._step_m) + 1
        self._frequencies_hz = framing.frequencies_hz[: framing.band_bins]
        step_s = self._step_m / SPEED_OF_SOUND_M_S
        self._transform = LagTransform(self._frequencies_hz, step_s, self._zero)

    def examine(self, onsets: Sequence[Onset]) -> Evidence:
        time_s, _, transform, weight = map(np.array, zip(*onsets, strict=True))
        band, weight = transform[..., self._band], weight / weight.sum(axis=1, keepdims=True)
        size = np.abs(band)
        gcc = self._correlate(band * (np.sqrt(weight)[:, None] / (size + TINY)))
        lag, peak = _highest(gcc)
        return Evidence(
            time_s,
            lead_m=self._square((lag - self._zero) * self._step_m, sign=-1),
            peak=self._square(peak),
            trough=self._square(-gcc.min(axis=-1)),
            likeness=self._square(gcc[..., self._zero]),
            chance=np.sqrt((weight**2).sum(axis=1)),  # the window makes every two bins one
            wavelength_m=SPEED_OF_SOUND_M_S / (weight @ self._frequencies_hz),
            power=np.einsum("omk,ok->om", size**2, weight),
            at_ceiling=self._at_ceiling(transform),
        )

    def _correlate(self, phases: Complexes) -> Floats:
        """The GCCs, as (onsets, pairs, lags)."""
        first, second = self._pairs.T
        cross = (phases[:, first] * phases.conj()[:, second]).reshape(-1, phases.shape[-1])
        gcc = np.empty((len(cross), 2 * self._zero + 1), np.float32)
        parts = np.array([cross.real, cross.imag], np.float32)
        self._transform.apply(parts, np.full(len(cross), self._zero), 1.0, gcc)
        return gcc.reshape(len(phases), len(first), -1)

    def _square(self, of_pairs: Floats, sign: int = 1) -> Floats:
        """(onsets, microphones, microphones), with zeros on the diagonal."""
        first, second = self._pairs.T
        square = np.zeros((len(of_pairs), second[-1] + 1, second[-1] + 1), np.float32)
        square[:, first, second], square[:, second, first] = of_pairs, sign * of_pairs
        return square

    def _at_ceiling(self, transform: Complexes) -> Floats:
        """From the middle of each frame, where the window can be undone."""
        framing = self._framing
        middle = slice(framing.length // 8, -framing.length // 8)
        windowed = scipy.fft.irfft(transform, framing.fft_size)[..., : framing.length]
        samples = windowed[..., middle] / framing.window[middle]
        low, high = samples.min(axis=-1, keepdims=True), samples.max(axis=-1, keepdims=True)
        margin = np.where(high - low > _LEAST_RANGE, _CEILING * (high - low), 0)
        at_ends = (samples > high - margin) | (samples < low + margin)
        share: Floats = at_ends.mean(axis=-1)
        if share.max() > CLIPPED_SAMPLES:
            gaps = np.where(at_ends, np.inf, np.minimum(high - samples, samples - low))
            share *= _LEAST_LEVELS * gaps.min(axis=-1) < (high - low)[..., 0]
        return share


def longest_lead_m(aperture_m: float) -> float:
    """How far the delays of an array are sought."""
    return max(_RANGE_APERTURES * aperture_m, _SHORTEST_RANGE_M)


def joined(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def _highest(gcc: Floats) -> tuple[Floats, Floats]:
    """The lag and the height of each GCC's highest peak, by a parabola."""
    lag: Integers = gcc[..., 1:-1].argmax(axis=-1)[..., None] + 1
    before, top, after = np.moveaxis(np.take_along_axis(gcc, lag + np.arange(-1, 2), -1), -1, 0)
    shift = np.clip((after - before) / (2 * (2 * top - before - after) + TINY), -1, 1)
    return lag[..., 0] + shift, top + shift * (after - before) / 4
