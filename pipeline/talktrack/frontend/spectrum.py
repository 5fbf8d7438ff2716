"""Weigh each bin of a frame against the noise floor and reverberation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talktrack.frontend.common_noise import are_copies
from talktrack.frontend.floor import SPANS, follow_floor, make_minima
from talktrack.frontend.levels import HEALTH_S, MICROPHONE, check_health, learn_levels
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel, zeros
from talktrack.messages import AudioFrame, Spectrum
from talktrack.types import Complexes, Floats, Records, record_type

TINY = np.float32(1e-30)
"""Far below any recording's power: it keeps digital silence from 0/0 and from denormals."""
_NEIGHBOURS = 2
"""With so many bins on each side, one frame's power is about as steady as the recent power."""

_PROGRESS = record_type(frames="i8", partial="i8", copied="?")
"""The frames learned from, how many more overlap digital silence, and whether the channels of
the latest sound were copies of one."""


class _Rates(NamedTuple):
    """The settings, in bins and frames."""

    first_bin: int
    band_bins: int
    smoothing: float
    gain_memory: float
    health_memory: float
    noise_margin: float
    reverberation_margin: float
    span_frames: int
    overlap_frames: int
    copies_are_silence: bool


class Analyzer:
    """The front end's last step: it makes the spectrum, and follows the microphones' levels."""

    def __init__(self, setup: Setup) -> None:
        array, framing, settings = setup.array, setup.framing, setup.settings.spectrum
        self._rates = _Rates(
            framing.first_bin,
            framing.band_bins,
            framing.forgetting(settings.smoothing_s),
            framing.forgetting(settings.gain_memory_s),
            framing.forgetting(HEALTH_S),
            settings.noise_margin,
            settings.reverberation_margin,
            max(round(settings.noise_window_s / framing.hop_s / SPANS), 1),
            math.ceil(framing.length / framing.hop),
            not array.faces_talkers,
        )
        self._mask = np.ones(count := len(array.microphones), bool)
        real, imag = zeros(2, count, framing.bins)
        power, noise, weight, self._recent = zeros(4, framing.bins)
        self._spectrum = Spectrum(real, imag, power, noise, weight, self._mask.copy(), weight)
        self._microphones = np.array([(1, 0, True)] * count, MICROPHONE)
        self._levels, self._alive = self._microphones["level"], self._microphones["alive"]
        self._minima, self._progress = make_minima(framing.bins), np.zeros(1, _PROGRESS)
        self._analyze = Direct(_analyze)

    def process(self, frame: AudioFrame) -> AudioFrame:
        if frame.in_use is not self._mask:
            if (self._spectrum.in_use & ~frame.in_use).any():
                self._forget_those_left_out(frame)
            self._spectrum.in_use[:] = self._mask = frame.in_use
        frame.spectrum, frame.levels, frame.alive = self._spectrum, self._levels, self._alive
        (frame.mean_bin_weight, frame.health_changed, frame.are_copies, frame.has_had_sound) = (
            self._analyze.run(
                frame.transform,
                self._rates,
                self._progress,
                self._recent,
                self._minima,
                self._microphones,
                self._spectrum,
            )
        )
        return frame

    def _forget_those_left_out(self, frame: AudioFrame) -> None:
        """A loud one has pushed the others' levels down and the recent power up.

        The floor is a minimum, so it follows the recent power down in the same frame.
        """
        in_use, levels, rates = frame.in_use, self._levels, self._rates
        levels[:] = np.where(in_use, levels / levels[in_use].mean(), 1)
        band = frame.transform[in_use, rates.first_bin :][:, : rates.band_bins]
        power = np.mean(np.abs(band) ** 2 / levels[in_use, None], axis=0)
        if power.any():
            padded = np.pad(power, _NEIGHBOURS, "edge")
            around = sliding_window_view(padded, 2 * _NEIGHBOURS + 1).mean(axis=1)
            recent = self._recent[: rates.band_bins]
            recent[:] = np.minimum(recent, around)


@kernel
def _analyze(
    transform: Complexes,
    rates: _Rates,
    state: Records,
    recent: Floats,
    minima: Floats,
    microphones: Records,
    spectrum: Spectrum,
) -> tuple[float, bool, bool, bool]:
    """Returns the frame's `mean_bin_weight`, `health_changed`, `are_copies` and `has_had_sound`."""
    real, imag, power, noise, weight, in_use, _ = spectrum
    progress, changed, mean_weight = state[0], False, 0.0
    silent = not _normalize(transform, rates, microphones, spectrum)
    if not silent:
        copied = are_copies(transform, rates.first_bin)
        changed, progress.copied = copied != progress.copied, copied
        silent = copied and rates.copies_are_silence
    # Digital silence, as from a mute, says nothing of the room's noise.
    progress.partial = rates.overlap_frames + 1 if silent else max(progress.partial - 1, 0)
    if progress.partial:
        for k in range(len(weight)):
            weight[k] = 0
            noise[k] = noise[k] if progress.frames else power[k]
    else:
        _weigh(progress.frames, rates, recent, minima, spectrum)
        mean_weight = learn_levels(
            progress.frames,
            rates.band_bins,
            rates.gain_memory,
            rates.health_memory,
            microphones,
            spectrum,
        )
        changed |= check_health(microphones)
        progress.frames += 1
    for m in range(len(in_use)):
        for k in range(0 if in_use[m] else len(weight)):
            real[m, k] = imag[m, k] = 0
    return mean_weight, changed, progress.copied, progress.frames > 0 or progress.copied


@kernel
def _normalize(
    transform: Complexes, rates: _Rates, microphones: Records, spectrum: Spectrum
) -> bool:
    """Says whether there is any sound."""
    real, imag, power, in_use = spectrum.real, spectrum.imag, spectrum.power, spectrum.in_use
    count, bins = real.shape
    used = 0
    for m in range(count):
        used += in_use[m]
    for k in range(bins):
        power[k] = TINY
    for m in range(count):
        gain, band = np.float32(1 / np.sqrt(microphones[m].level)), transform[m, rates.first_bin :]
        for k in range(rates.band_bins):
            real[m, k], imag[m, k] = gain * band[k].real, gain * band[k].imag
        part = np.float32(in_use[m] / used)
        for k in range(bins):
            power[k] += part * (real[m, k] ** 2 + imag[m, k] ** 2)
    scale, total = np.empty(bins, np.float32), np.float32(0)
    for k in range(bins):
        scale[k] = np.float32(1) / np.sqrt(power[k])
        total += power[k]
    for m in range(count):
        for k in range(bins):
            real[m, k] *= scale[k]
            imag[m, k] *= scale[k]
    return bool(total > 2 * bins * TINY)


@kernel
def _weigh(frame: int, rates: _Rates, recent: Floats, minima: Floats, spectrum: Spectrum) -> None:
    """Take the noise floor and the recent power off each bin."""
    power, noise, weight = spectrum.power, spectrum.noise, spectrum.weight
    smoothing = np.float32(max(rates.smoothing, 1 / (frame + 1)))
    for k in range(len(power)):
        weight[k] = np.float32(rates.reverberation_margin) * recent[k]  # the echo, for now
        recent[k] += smoothing * (power[k] - recent[k])
    follow_floor(frame, rates.span_frames, recent, minima, noise)
    for k in range(len(power)):
        unwanted = np.float32(rates.noise_margin) * noise[k] + weight[k] + TINY
        weight[k] = max(np.float32(1) - unwanted / power[k], np.float32(0))
