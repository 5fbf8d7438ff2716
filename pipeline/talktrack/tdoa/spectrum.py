"""Weigh each bin of a frame against the noise floor and reverberation."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from talktrack.jit import Direct, kernel, zeros
from talktrack.messages import Spectrum
from talktrack.tdoa.common_noise import CommonNoise, are_copies
from talktrack.tdoa.floor import SPANS, follow_floor, make_minima
from talktrack.tdoa.frames import Framer
from talktrack.tdoa.levels import HEALTH_S, MICROPHONE, check_health, learn_levels
from talktrack.tdoa.setup import Setup
from talktrack.types import Complexes, Flags, Floats, Records

TINY = np.float32(1e-30)
"""Far below any recording's power: it keeps digital silence from 0/0 and from denormals."""

_PROGRESS = np.dtype([("frames", "i8"), ("partial", "i8"), ("copied", "?")], align=True)
"""The frames learned from, how many more overlap digital silence, and whether the channels of
the latest sound were copies of one."""


class _Rates(NamedTuple):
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
        self.in_use = np.ones(len(array.microphones), bool)
        """Which microphones the spectra have. It may change at any frame."""
        real, imag = zeros(2, len(self.in_use), framing.bins)
        power, noise, weight, self._recent = zeros(4, framing.bins)
        self.spectrum = Spectrum(real, imag, power, noise, weight, self.in_use)
        """Of the latest frame."""
        self._minima = make_minima(framing.bins)
        self._progress = np.zeros(1, _PROGRESS)
        self._microphones = np.array([(1, 0, True)] * len(self.in_use), MICROPHONE)
        self.levels: Floats = self._microphones["level"]
        """Each microphone's power against the others', which is evened out."""
        self._analyze = Direct(_analyze)
        self.common_noise = CommonNoise(setup)
        self.health_changed = False
        """Whether `alive` or `copied` changed at the latest frame."""
        self.sound = 0.0
        """The latest frame's mean weight: near 1 at a sharp onset, and near 0 in steady noise."""

    @property
    def alive(self) -> Flags:
        """Which microphones hear the sound that the others do."""
        return self._microphones["alive"]

    @property
    def copied(self) -> bool:
        """Whether every channel is the very same.

        Such frames count as silence, unless they may hold a talker straight ahead of the array.
        """
        return bool(self._progress["copied"][0])

    @property
    def has_heard(self) -> bool:
        """Whether any frame so far was more than digital silence."""
        return bool(self._progress["frames"][0]) or self.copied

    def analyze(self, transform: Complexes) -> Spectrum:
        """`transform` is (microphones, FFT bins)."""
        self.health_changed, self.sound = self._analyze.run(
            self.common_noise.remove(transform, self.in_use),
            self._rates,
            self._progress,
            self._recent,
            self._minima,
            self._microphones,
            self.spectrum,
        )
        return self.spectrum


def spectra(
    setup: Setup, blocks: Iterable[Floats], channel_count: int | None = None
) -> Iterator[Spectrum]:
    """Of a whole recording with `channel_count` channels, or else with one per microphone."""
    count = len(setup.array.microphones)
    channels = np.array(setup.array.channel_map(channel_count) if channel_count else range(count))
    framer, analyzer = Framer(setup.framing, count), Analyzer(setup)
    for block in blocks:
        for _, transform in framer.transform(block, channels):
            yield analyzer.analyze(transform)


@kernel
def _analyze(
    transform: Complexes,
    rates: _Rates,
    state: Records,
    recent: Floats,
    minima: Floats,
    microphones: Records,
    spectrum: Spectrum,
) -> tuple[bool, float]:
    real, imag, power, noise, weight, in_use = spectrum
    progress, changed, sound = state[0], False, 0.0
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
        sound = learn_levels(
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
    return changed, sound


@kernel
def _normalize(
    transform: Complexes, rates: _Rates, microphones: Records, spectrum: Spectrum
) -> bool:
    """Says whether there is any sound."""
    real, imag, power, _, _, in_use = spectrum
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
    _, _, power, noise, weight, _ = spectrum
    smoothing = np.float32(max(rates.smoothing, 1 / (frame + 1)))
    for k in range(len(power)):
        weight[k] = np.float32(rates.reverberation_margin) * recent[k]  # the echo, for now
        recent[k] += smoothing * (power[k] - recent[k])
    follow_floor(frame, rates.span_frames, recent, minima, noise)
    for k in range(len(power)):
        unwanted = np.float32(rates.noise_margin) * noise[k] + weight[k] + TINY
        weight[k] = max(np.float32(1) - unwanted / power[k], np.float32(0))
