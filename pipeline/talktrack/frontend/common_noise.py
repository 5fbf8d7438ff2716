"""Take out steady noise that is the same on every channel, as a supply or a ground loop adds it.

It would pull every delay toward zero. In the bins that it fills, the microphones' mean is taken
from each of them, which leaves most of a talker. Audio without such noise is not touched.
"""

import numpy as np

from talktrack.arrays.diffuse import diffuse_coherence
from talktrack.frontend.floor import SPANS, follow_floor, make_minima
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import AudioFrame
from talktrack.types import Complexes, Flags, Floats

_PERIOD_S = 0.064
"""The time between looks at the noise."""
_SMOOTHING_S = 0.15
_WINDOW_S = 3.0
"""The floors are the least powers in this time."""
_FIRST_LOOKS = 2
"""Until these have been averaged, the power is too rough to be a floor."""
_MARGIN = 3.0
"""In a filled bin, the mean's floor over the rest's is this many times a diffuse field's."""
_STEADY_FREEDOM = 6
"""With fewer microphones than this besides the mean, the rest's floor dips low by chance."""
_LEAST_SHARE = 0.25
"""The share of bins that the noise must fill. Fewer are filled by chance, or by a mere hum."""
_HYSTERESIS = 3.0
"""Once the noise is found, both thresholds fall by this factor."""
_CLICK_RATIO = np.float32(100)
"""The mean counts as 20 dB over its floor and the rest at most. A loud click on every channel
would otherwise ring in the smoothing for seconds, and pass for steady."""


class CommonNoise:
    """The front end's step that finds common noise, and takes it out."""

    def __init__(self, setup: Setup) -> None:
        array, framing = setup.array, setup.framing
        self._first_bin, bins = framing.first_bin, framing.band_bins
        share = diffuse_coherence(array.positions_m, framing.frequencies_hz[:bins]).mean((1, 2))
        caution = max(_STEADY_FREEDOM / (len(array.microphones) - 1), 1)
        self._thresholds = aligned(caution * np.maximum(_MARGIN * share / (1 - share), 1))
        # In front of a line or an upright plane, a talker would be taken out with the noise.
        self._removes = not array.faces_talkers
        self._period = max(round(_PERIOD_S / framing.hop_s), 1)
        self._rate = framing.forgetting(_SMOOTHING_S / self._period)
        self._span = max(round(_WINDOW_S / SPANS / framing.hop_s / self._period), 1)
        self._window_looks = SPANS * self._span
        self._recent, self._floors = zeros(2 * bins), aligned(np.full(2 * bins, np.inf))
        """The powers of the microphones' mean, and then of the rest."""
        self._minima, self._filled = make_minima(2 * bins), np.zeros(bins, bool)
        self._smooth, self._find = Direct(_smooth_powers), Direct(_find_filled)
        self._frames = self._looks = self._found_looks = 0

    def process(self, frame: AudioFrame) -> AudioFrame:
        transform, in_use = frame.transform, frame.in_use
        if self._frames % self._period == 0:
            self._look(transform, in_use)
        self._frames += 1
        # At the first frame no bin is filled, but the kernel compiles before it is urgent.
        if self._removes and (self._found_looks or self._frames == 1):
            frame.transform = _subtract_mean(transform, in_use, self._first_bin, self._filled)
        # It has outlasted the window, as a talker at the stream's start would not.
        frame.has_common_noise = self._found_looks > self._window_looks
        return frame

    def _look(self, transform: Complexes, in_use: Flags) -> None:
        rate = max(self._rate, 1 / (self._looks + 1))
        if not self._smooth.run(
            transform, in_use, self._first_bin, rate, self._floors, self._recent
        ):
            return
        step, self._looks = self._looks, self._looks + 1
        if step >= _FIRST_LOOKS:
            ease = _HYSTERESIS if self._found_looks else 1.0
            floor = step, self._span, self._recent, self._minima, self._floors
            share = self._find.run(*floor, self._thresholds, ease, self._filled)
            self._found_looks = self._found_looks + 1 if share * ease > _LEAST_SHARE else 0


@kernel
def are_copies(transform: Complexes, first_bin: int) -> bool:
    """Whether every channel is the same to the last bit, which no noise makes them."""
    for m in range(1, len(transform)):
        for k in range(first_bin, transform.shape[1]):
            if transform[m, k] != transform[0, k]:
                return False
    return True


@kernel
def _mean(transform: Complexes, in_use: Flags, first_bin: int, bins: int) -> Complexes:
    mean, part = np.zeros(bins, np.complex64), np.float32(1 / in_use.sum())
    for m in range(len(in_use)):
        row = transform[m, first_bin:]
        for k in range(bins * in_use[m]):
            mean[k] += part * row[k]
    return mean


@kernel
def _smooth_powers(
    transform: Complexes, in_use: Flags, first_bin: int, rate: float, floors: Floats, recent: Floats
) -> bool:
    """Follow the power of the microphones' mean, and of the rest. False for silence or copies."""
    bins, part = len(recent) // 2, np.float32(1 / in_use.sum())
    mean, rest = _mean(transform, in_use, first_bin, bins), np.zeros(bins, np.float32)
    if not mean.any() or are_copies(transform, first_bin):
        return False
    for m in range(len(in_use)):
        row = transform[m, first_bin:]
        for k in range(bins * in_use[m]):
            gap = row[k] - mean[k]
            rest[k] += part * (gap.real**2 + gap.imag**2)
    of_mean, of_rest, newest = recent[:bins], recent[bins:], np.float32(rate)
    power = mean.real**2 + mean.imag**2
    # A click at the stream's start meets no floor that would limit it, so it is dropped at its end.
    if of_mean.sum() > _CLICK_RATIO * power.sum() and floors[:bins].sum() > power.sum():
        newest = np.float32(1)
    for k in range(bins):
        of_rest[k] += newest * (rest[k] - of_rest[k])
        most = _CLICK_RATIO * max(floors[k], of_rest[k])
        of_mean[k] += newest * (min(power[k], most) - of_mean[k])
    return True


@kernel
def _find_filled(
    step: int,
    span_steps: int,
    recent: Floats,
    minima: Floats,
    floors: Floats,
    thresholds: Floats,
    ease: float,
    filled: Flags,
) -> float:
    """Follow both floors, and compare them. Returns the share of bins."""
    follow_floor(step, span_steps, recent, minima, floors)
    of_rest, count = floors[len(filled) :], 0
    for k in range(len(filled)):
        filled[k] = floors[k] * np.float32(ease if filled[k] else 1) > thresholds[k] * of_rest[k]
        count += filled[k]
    return count / len(filled)


@kernel
def _subtract_mean(transform: Complexes, in_use: Flags, first_bin: int, filled: Flags) -> Complexes:
    """Channels that are exact copies stay so, for the analyzer to report."""
    mean, cleaned = _mean(transform, in_use, first_bin, len(filled)), transform.copy()
    differs = False
    for m in range(len(in_use)):
        row, first = cleaned[m, first_bin:], transform[0, first_bin:]
        for k in range(len(filled) * in_use[m]):
            differs |= row[k] != first[k]
            row[k] -= mean[k] if filled[k] else np.complex64(0)
    return cleaned if differs else transform
