"""Beams that are best against a diffuse field, whose coherence is Γ, at all bins at once."""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.diffuse import diffuse_whitening
from talktrack.arrays.directions import Vector, axes, delay_of
from talktrack.beams.vectors import apply, phase_slopes, steer
from talktrack.frontend.setup import Setup
from talktrack.jit import aligned, kernel
from talktrack.types import Flags, Floats

_SMALL = np.float32(1e-6)
"""Keeps 0/0 from the bins beyond the band."""


class Design(NamedTuple):
    """What every superdirective beam on these microphones shares."""

    slopes: Floats
    first_bin: int
    in_use: Flags
    whitening: Floats
    """(microphones, microphones, bins): the inverse of the loaded coherence, Γ⁻¹."""


def make_design(setup: Setup, in_use: Flags) -> Design:
    framing, positions_m = setup.framing, setup.array.positions_m
    loading = setup.settings.beams.loading
    whitening = diffuse_whitening(positions_m, framing.frequencies_hz, in_use, loading)
    slopes = phase_slopes(positions_m, framing)
    return Design(slopes, framing.first_bin, in_use.copy(), aligned(whitening.transpose(1, 2, 0)))


@kernel
def point(toward: Vector, design: Design, wave: Floats, weights: Floats) -> Floats:
    """Make the plane wave a, scaled so that aᴴΓ⁻¹a = 1, and Γ⁻¹a. Returns each bin's scale."""
    _, microphones, bins = wave.shape
    steer(toward, design.slopes, design.first_bin, design.in_use, wave)
    _whiten(design.whitening, wave, weights)
    product, scale = np.empty((2, bins), np.float32), np.empty(bins, np.float32)
    apply(weights, wave[0], wave[1], product)
    for k in range(bins):
        scale[k] = np.float32(1) / np.sqrt(product[0, k] + _SMALL)
    for part in range(2):
        for m in range(microphones):
            for k in range(bins):
                wave[part, m, k] *= scale[k]
                weights[part, m, k] *= scale[k]
    return scale


@kernel
def aim(
    azimuth: float, elevation: float, design: Design, weights: Floats, curvature: Floats
) -> None:
    """Make three vectors of `weights`: a beam toward the direction, and two with a null there.

    Those are Γ⁻¹d, where d is the wave's derivative by azimuth or by elevation, less its part along
    the wave. `curvature` gets dᴴΓ⁻¹d′: azimuth's with itself and with elevation's, and elevation's
    with itself.
    """
    _, _, microphones, bins = weights.shape
    slopes, first_bin, _, whitening = design
    waves, product = np.empty(weights.shape, np.float32), np.empty((2, bins), np.float32)
    wave, beam, directions = waves[0], weights[0], axes(azimuth, elevation)
    point(directions[0], design, wave, beam)
    for angle in range(2):
        change = waves[1 + angle]
        for m in range(microphones):
            slope = np.float32(delay_of(slopes, m, directions[1 + angle]))
            for k in range(bins):
                rate = slope * np.float32(np.int32(first_bin + k))
                change[0, m, k], change[1, m, k] = -rate * wave[1, m, k], rate * wave[0, m, k]
        apply(beam, change[0], change[1], product)
        for m in range(microphones):
            for k in range(bins):
                change[0, m, k] -= product[0, k] * wave[0, m, k] - product[1, k] * wave[1, m, k]
                change[1, m, k] -= product[0, k] * wave[1, m, k] + product[1, k] * wave[0, m, k]
        _whiten(whitening, change, weights[1 + angle])
    for row, (one, other) in enumerate(((1, 1), (1, 2), (2, 2))):
        apply(weights[one], waves[other, 0], waves[other, 1], product)
        for k in range(bins):
            curvature[row, k] = product[0, k]


@kernel
def energy(whitening: Floats, real: Floats, imag: Floats) -> Floats:
    """xᴴΓ⁻¹x: the most power that any beam can have."""
    microphones, bins = real.shape
    total = np.full(bins, _SMALL)
    for m in range(microphones):
        for n in range(m + 1):
            times = np.float32(1 if m == n else 2)
            for k in range(bins):
                product = real[m, k] * real[n, k] + imag[m, k] * imag[n, k]
                total[k] += times * whitening[m, n, k] * product
    return total


@kernel
def _whiten(whitening: Floats, vector: Floats, white: Floats) -> None:
    _, microphones, bins = vector.shape
    for m in range(microphones):
        for k in range(bins):
            white[0, m, k] = white[1, m, k] = 0
        for n in range(microphones):
            for k in range(bins):
                white[0, m, k] += whitening[m, n, k] * vector[0, n, k]
                white[1, m, k] += whitening[m, n, k] * vector[1, n, k]
