"""Each track's own sound: an MVDR beam, and a mask for what the beam lets through.

The beam cancels the bins that were not the track's, as `ownership` shared them out. That takes the
other talkers' direct sound, but little of their reverberation: the mask takes that.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.diffuse import diffuse_coherence
from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.directions import axes, dot
from talktrack.jit import kernel
from talktrack.messages import ACTIVE, INACTIVE
from talktrack.tdoa.setup import Setup
from talktrack.types import Complexes, Floats, Integers, Packed, Records

HIGH_HZ = 8000
KEPT_FRAMES = 32
"""Frame n is kept at n % KEPT_FRAMES."""
LEAD_FRAMES = 12
"""A new track's beam is also formed for so many earlier frames: it starts after its talker does."""
_LEARNING_FRAMES, _SOLVING_FRAMES = 2, 4
"""The covariances are updated, and the beams solved, once in so many frames."""
_MASK_MEMORY_S = 0.02
_TINY = np.float32(1e-18)


class Separated(NamedTuple):
    """Each is (filters, KEPT_FRAMES, bins)."""

    beam: Complexes
    share: Floats
    """From 0 to 1: the beam's power against the other active tracks' beams."""
    mask: Floats
    """The gain that makes the track's audio of the beam."""


class _State(NamedTuple):
    """Complex values are split. A Hermitian matrix has its imaginary part above the diagonal."""

    inputs: Floats
    """(KEPT_FRAMES, microphones, 2, bins)."""
    covariances: Floats
    """(filters + 1, microphones, microphones, bins): of each track's bins, and then of all."""
    weights: Floats
    """(filters, microphones, 2, bins): the beam is wᴴx."""
    recent: Floats
    """(filters, 2, bins): the beam's power, and the ownership."""
    track_ids: Integers


class _Design(NamedTuple):
    slopes: Floats
    """(microphones, 3): the phase that a direction gains from one bin to the next."""
    floor: Floats
    """(microphones, microphones, bins): the noise that every beam allows for."""
    first_bin: int
    band_bins: int
    memory: float
    mask_memory: float
    least_gain: float


class Separator:
    def __init__(self, setup: Setup, filters: int) -> None:
        framing, settings = setup.framing, setup.settings.speakers
        self.spacing_hz = spacing_hz = framing.sample_rate / framing.fft_size
        bins = min(round(HIGH_HZ / spacing_hz), framing.fft_size // 2)
        positions_m = setup.array.positions_m - setup.array.positions_m.mean(axis=0)
        count = len(positions_m)
        diffuse = diffuse_coherence(positions_m, spacing_hz * np.arange(bins))
        floor = settings.diffuse_loading * np.tril(diffuse) + settings.loading * np.eye(count)
        self._design = _Design(
            2 * np.pi * spacing_hz * positions_m / SPEED_OF_SOUND_M_S,
            np.ascontiguousarray(floor.transpose(1, 2, 0), np.float32),
            framing.first_bin,
            framing.band_bins,
            framing.forgetting(settings.beam_memory_s / _LEARNING_FRAMES),
            framing.forgetting(_MASK_MEMORY_S),
            10 ** (-settings.suppression_db / 20),
        )
        self.state = _State(
            np.zeros((KEPT_FRAMES, count, 2, bins), np.float32),
            np.zeros((filters + 1, count, count, bins), np.float32),
            np.zeros((filters, count, 2, bins), np.float32),
            np.zeros((filters, 2, bins), np.float32),
            np.zeros(filters, np.int64),
        )
        shape = filters, KEPT_FRAMES, bins
        self.separated = Separated(np.zeros(shape, np.complex64), *np.zeros((2, *shape), "f4"))
        self.frame = -1
        """The number of the latest frame."""
        self._arguments = tuple(self._design), tuple(self.state), tuple(self.separated)

    def separate(
        self, transform: Complexes, gains: Floats, filters: Records, owned: Floats
    ) -> None:
        """`gains` even out the microphones, and are zero for those that are not in use."""
        self.frame += 1
        _separate(self.frame, transform, gains, filters, owned, *self._arguments)

    def slot(self, track_id: int) -> int:
        return int((self.state.track_ids == track_id).argmax())

    def recall(self, slot: int, start: int, stop: int) -> Separated:
        """One filter's (frames, bins), of the latest `KEPT_FRAMES` at most."""
        kept = np.arange(start, stop) % KEPT_FRAMES
        beam, share, mask = self.separated
        return Separated(beam[slot, kept], share[slot, kept], mask[slot, kept])


@kernel
def _separate(
    frame: int,
    transform: Complexes,
    gains: Floats,
    filters: Records,
    owned: Floats,
    packed_design: Packed,
    packed_state: Packed,
    packed_separated: Packed,
) -> None:
    design, state, out = (
        _Design(*packed_design),
        _State(*packed_state),
        Separated(*packed_separated),
    )
    now, bins = frame % KEPT_FRAMES, state.inputs.shape[-1]
    x, own = state.inputs[now], np.empty(bins, np.float32)
    for m in range(len(x)):
        gain = np.float32(gains[m])
        for k in range(bins):
            x[m, 0, k], x[m, 1, k] = gain * transform[m, k].real, gain * transform[m, k].imag
    learns = frame % _LEARNING_FRAMES == 0
    outer = _outer(x) if learns else state.covariances[-1]
    if learns:
        own.fill(1)
        _learn(state.covariances[-1], outer, own, design.memory)
    rivals = np.zeros(bins, np.float32)
    for slot, f in enumerate(filters):
        if f.state != ACTIVE and f.state != INACTIVE:
            state.track_ids[slot] = 0
            continue
        is_new, state.track_ids[slot] = state.track_ids[slot] != f.track_id, f.track_id
        for k in range(bins):  # outside the band, a bin goes with the nearest one in it
            own[k] = owned[slot, min(max(k - design.first_bin, 0), design.band_bins - 1)]
        if is_new:
            state.covariances[slot].fill(0)
        if learns:
            _learn(state.covariances[slot], outer, own, design.memory)
        if is_new or (frame + slot) % _SOLVING_FRAMES == 0:
            noise = _unwanted(state.covariances[-1], state.covariances[slot], design.floor, gains)
            _solve(
                noise,
                _steering(f.azimuth, f.elevation, design.slopes, gains, bins),
                state.weights[slot],
            )
        for past in range(frame - LEAD_FRAMES if is_new else frame, frame + 1):
            at = past % KEPT_FRAMES
            _apply(state.weights[slot], state.inputs[at], out.beam[slot, at])
            out.share[slot, at].fill(1)
            out.mask[slot, at].fill(1)
        rate, recent = np.float32(1 if is_new else design.mask_memory), state.recent[slot]
        beam, active = out.beam[slot, now], np.float32(f.state == ACTIVE)
        for k in range(bins):
            recent[0, k] += rate * (beam[k].real ** 2 + beam[k].imag ** 2 + _TINY - recent[0, k])
            recent[1, k] += rate * (own[k] + _TINY - recent[1, k])
            rivals[k] += active * recent[0, k]
    least = np.float32(design.least_gain)
    for slot, f in enumerate(filters):
        recent, active = state.recent[slot], np.float32(f.state == ACTIVE)
        for k in range(bins if state.track_ids[slot] else 0):
            others = max(rivals[k] / recent[0, k] - active, np.float32(0))
            out.share[slot, now, k] = share = np.float32(1) / (
                np.float32(1) + np.float32(2) * others**2
            )
            out.mask[slot, now, k] = max(share * np.sqrt(recent[1, k]), least)


@kernel
def _outer(x: Floats) -> Floats:
    """x·xᴴ over the bin's amplitude, so that loud moments do not hide the rest."""
    count, _, bins = x.shape
    outer, scale = np.empty((count, count, bins), np.float32), np.full(bins, _TINY)
    for m in range(count):
        for k in range(bins):
            scale[k] += x[m, 0, k] ** 2 + x[m, 1, k] ** 2
    for k in range(bins):
        scale[k] = np.float32(1) / np.sqrt(scale[k])
    for m in range(count):
        for n in range(m + 1):
            for k in range(bins):
                outer[n, m, k] = scale[k] * (x[m, 1, k] * x[n, 0, k] - x[m, 0, k] * x[n, 1, k])
            for k in range(bins):
                outer[m, n, k] = scale[k] * (x[m, 0, k] * x[n, 0, k] + x[m, 1, k] * x[n, 1, k])
    return outer


@kernel
def _learn(covariance: Floats, outer: Floats, shares: Floats, memory: float) -> None:
    rate = np.float32(memory)
    for m in range(len(outer)):
        for n in range(len(outer)):
            for k in range(len(shares)):  # _TINY keeps silence from decaying into denormals
                target = shares[k] * outer[m, n, k] + _TINY
                covariance[m, n, k] += rate * (target - covariance[m, n, k])


@kernel
def _unwanted(everything: Floats, own: Floats, floor: Floats, gains: Floats) -> Floats:
    """The covariance of all but the track's bins, at unit power, with the floor."""
    count, _, bins = own.shape
    noise, scale = np.empty_like(own), np.full(bins, _TINY)
    for m in range(count):
        for k in range(bins):
            scale[k] += everything[m, m, k] - np.float32(0.99) * own[m, m, k]
    for k in range(bins):
        scale[k] = np.float32(count) / scale[k]
    for m in range(count):
        for n in range(count):
            kept = np.float32(m == n or gains[m] * gains[n] > 0)
            for k in range(bins):
                rest = scale[k] * (everything[m, n, k] - own[m, n, k])
                noise[m, n, k] = kept * (rest + floor[m, n, k])
    return noise


@kernel
def _steering(azimuth: float, elevation: float, slopes: Floats, gains: Floats, bins: int) -> Floats:
    """(microphones, 2, bins) of a plane wave. Each pass doubles the bins that are known."""
    toward, wave = axes(azimuth, elevation)[0], np.empty((len(slopes), 2, bins), np.float32)
    for m in range(len(slopes)):
        real, imag, known, phase = wave[m, 0], wave[m, 1], 1, dot(slopes[m], toward)
        real[0], imag[0] = gains[m] > 0, 0
        turn = complex(math.cos(phase), math.sin(phase))
        while known < bins:
            cos, sin = np.float32(turn.real), np.float32(turn.imag)
            next_real, next_imag = real[known:], imag[known:]
            for k in range(min(known, bins - known)):
                next_real[k] = cos * real[k] - sin * imag[k]
                next_imag[k] = sin * real[k] + cos * imag[k]
            known, turn = 2 * known, turn * turn
    return wave


@kernel
def _solve(noise: Floats, wave: Floats, weights: Floats) -> None:
    """w = R⁻¹a / aᴴR⁻¹a at every bin, by Gaussian elimination. It uses up `noise` and `wave`."""
    count, _, bins = wave.shape
    gain, real, imag = np.zeros((3, bins), np.float32)
    for j in range(count):
        for k in range(bins):
            noise[j, j, k] = np.float32(1) / noise[j, j, k]
            gain[k] += noise[j, j, k] * (wave[j, 0, k] ** 2 + wave[j, 1, k] ** 2)
        for m in range(j + 1, count):
            for k in range(bins):
                real[k], imag[k] = noise[m, j, k] * noise[j, j, k], noise[j, m, k] * noise[j, j, k]
            _take(wave[m, 0], real, wave[j, 0], imag, wave[j, 1], -1)
            _take(wave[m, 1], real, wave[j, 1], imag, wave[j, 0], 1)
            for n in range(j + 1, m + 1):
                _take(noise[m, n], real, noise[n, j], imag, noise[j, n], 1)
                if n < m:
                    _take(noise[n, m], imag, noise[n, j], real, noise[j, n], -1)
    for j in range(count - 1, -1, -1):
        for m in range(j + 1, count):
            _take(wave[j, 0], noise[m, j], wave[m, 0], noise[j, m], wave[m, 1], 1)
            _take(wave[j, 1], noise[m, j], wave[m, 1], noise[j, m], wave[m, 0], -1)
        for part in range(2):
            for k in range(bins):
                wave[j, part, k] *= noise[j, j, k]
                weights[j, part, k] = wave[j, part, k] / gain[k]


@kernel
def _take(target: Floats, a: Floats, b: Floats, c: Floats, d: Floats, sign: int) -> None:
    """Subtract a·b ± c·d, which is one part of a complex product."""
    factor = np.float32(sign)
    for k in range(len(target)):
        target[k] -= a[k] * b[k] + factor * c[k] * d[k]


@kernel
def _apply(weights: Floats, x: Floats, beam: Complexes) -> None:
    real, imag = np.zeros((2, len(beam)), np.float32)
    for m in range(len(x)):
        for k in range(len(beam)):
            real[k] += weights[m, 0, k] * x[m, 0, k] + weights[m, 1, k] * x[m, 1, k]
            imag[k] += weights[m, 0, k] * x[m, 1, k] - weights[m, 1, k] * x[m, 0, k]
    for k in range(len(beam)):
        beam[k] = complex(real[k], imag[k])
