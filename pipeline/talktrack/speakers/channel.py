"""One channel as voice features, with the frames at which something stands above the noise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from talktrack.speakers.features import (
    CONTEXT,
    FRAME,
    FREQUENCIES_HZ,
    HOP,
    HOP_S,
    RANGE,
    TILT,
    Features,
    describe,
    frames,
)
from talktrack.types import Flags, Floats

_WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)
_BAND_STARTS = np.searchsorted(FREQUENCIES_HZ, np.geomspace(180, 7200, 17))
_SMOOTHING_S = 0.13
_FLOOR_S = 6.0
"""The noise floor is each band's least power in this time, which must hold a pause."""
_LEAST_SNR = 5.0
"""Steady noise is about twice its own floor."""
PEAK_RADIUS_S = 1.0
_MAIN_LOBE = np.arange(-2, 3)
"""The bins over which the window spreads a sine."""
_TONE_SHARE, _BEEP_S = 0.99, 0.08
"""A beep has this share of the pre-emphasized power in one sine, for this long or longer."""


class Channel(NamedTuple):
    """Frame i is centred on sample i·HOP."""

    features: Features
    power: Floats
    audible: Flags
    """Whether the frame stands above the noise floor, and is no beep."""

    @property
    def duration_s(self) -> float:
        return (len(self.power) - 1) * HOP_S

    @property
    def peak(self) -> Floats:
        """The highest audible power within `PEAK_RADIUS_S` of each frame."""
        peak: Floats = ndimage.maximum_filter1d(
            self.power * self.audible, frames(2 * PEAK_RADIUS_S)
        )
        return peak

    @property
    def sounding(self) -> Flags:
        """The frames that hold a lone talker's voice, and not its echo or a breath."""
        return self.audible & (self.power > self.peak / RANGE)


def power_spectra(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """(frames, FREQUENCIES_HZ) of blocks at 16 kHz, each with `CONTEXT` more on both sides."""
    margin = np.zeros(CONTEXT * HOP + FRAME // 2, np.float32)
    held = margin
    for block in chain(blocks, [margin]):
        held = np.concatenate([held, block], dtype=np.float32)
        if len(held) >= FRAME + 2 * CONTEXT * HOP:
            windows = np.lib.stride_tricks.sliding_window_view(held, FRAME)[::HOP]
            transform = scipy.fft.rfft(windows * _WINDOW)
            yield transform.real**2 + transform.imag**2
            held = held[(len(windows) - 2 * CONTEXT) * HOP :]


def analyze_channel(spectra: Iterable[Floats]) -> Channel:
    """From `power_spectra`."""
    parts = ((*describe(power), _bands(power), _is_tone(power)) for power in spectra)
    *features, bands, is_tone = _joined(parts)
    beeps = ndimage.binary_opening(is_tone, np.ones(frames(_BEEP_S)))
    beeps = ndimage.maximum_filter1d(beeps, 1 + 2 * FRAME // HOP)  # with the frames that they cut
    return Channel(Features(*features), bands.sum(axis=1), _audible(bands) & ~beeps)


def _is_tone(power: Floats) -> Flags:
    """Whether each frame is one sine, as no vowel is."""
    power = power[CONTEXT:-CONTEXT] * TILT  # close to a mouth, the fundamental has nearly all of it
    lobe = np.clip(power.argmax(axis=1)[:, None] + _MAIN_LOBE, 0, power.shape[1] - 1)
    is_tone: Flags = np.take_along_axis(power, lobe, 1).sum(1) > _TONE_SHARE * power.sum(axis=1)
    return is_tone


def _bands(power: Floats) -> Floats:
    bands: Floats = np.add.reduceat(power[CONTEXT:-CONTEXT], _BAND_STARTS, axis=1)[:, :-1]
    return bands


def _joined(parts: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Each column of `parts`. Buffers grow in place, where `concatenate` would hold all twice."""
    buffers: defaultdict[int, bytearray] = defaultdict(bytearray)
    for part in parts:
        for column, values in enumerate(part):
            buffers[column] += values.tobytes()
    return [
        np.frombuffer(buffer, values.dtype).reshape(-1, *values.shape[1:])
        for buffer, values in zip(buffers.values(), part, strict=True)
    ]


def _audible(bands: Floats) -> Flags:
    power = bands.sum(axis=1)
    # Digital silence, as from a mute, says nothing of the room's noise.
    muted = ndimage.maximum_filter1d(power == 0, 2 * frames(_SMOOTHING_S))
    smooth = ndimage.convolve1d(bands, np.ones(frames(_SMOOTHING_S)) / frames(_SMOOTHING_S), axis=0)
    floor = ndimage.minimum_filter1d(np.where(muted[:, None], np.inf, smooth), frames(_FLOOR_S), 0)
    peak = ndimage.maximum_filter1d(power, frames(_SMOOTHING_S))
    # A band that the recording lacks holds only what leaks from the others.
    floor = np.maximum(floor, peak[:, None] / RANGE**2 + np.finfo(np.float32).tiny)
    audible: Flags = (bands / floor).mean(axis=1) > _LEAST_SNR
    return audible
