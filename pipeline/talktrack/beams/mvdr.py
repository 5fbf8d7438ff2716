"""The minimum-variance distortionless beam, at all bins at once.

Complex values are split, so that loops vectorize: a vector is (microphones, 2, bins), and a
Hermitian matrix is (microphones, microphones, bins), with the imaginary part above the diagonal.

numba's cache does not see a change here from the kernels of other files: run `make clean`.
"""

import math

import numpy as np

from talktrack.directions import axes, delay_of
from talktrack.jit import kernel
from talktrack.types import Complexes, Flags, Floats

TINY = np.float32(1e-18)


@kernel
def learn(covariance: Floats, x: Floats, shares: Floats, memory: float) -> None:
    """Move it toward `shares` of x·xᴴ over the amplitude, so that loud moments hide nothing."""
    count, _, bins = x.shape
    scale, kept = np.full(bins, TINY), np.float32(1 - memory)
    for m in range(count):
        for k in range(bins):
            scale[k] += x[m, 0, k] ** 2 + x[m, 1, k] ** 2
    for k in range(bins):
        scale[k] = np.float32(memory) * shares[k] / np.sqrt(scale[k])
    for m in range(count):
        for n in range(m + 1):
            for k in range(bins):  # TINY keeps silence from decaying into denormals
                real = x[m, 0, k] * x[n, 0, k] + x[m, 1, k] * x[n, 1, k]
                covariance[m, n, k] = kept * covariance[m, n, k] + scale[k] * real + TINY
        for n in range(m):
            for k in range(bins):
                imag = x[m, 1, k] * x[n, 0, k] - x[m, 0, k] * x[n, 1, k]
                covariance[n, m, k] = kept * covariance[n, m, k] + scale[k] * imag + TINY


@kernel
def load(covariance: Floats, floor: Floats, in_use: Flags, noise: Floats) -> None:
    """`noise` is the covariance at unit power, and the floor. Unused microphones stand alone."""
    count, _, bins = covariance.shape
    scale = np.full(bins, np.float32(1e6) * TINY)
    for m in range(count):
        for k in range(bins):
            scale[k] += covariance[m, m, k]
    for k in range(bins):
        scale[k] = np.float32(count) / scale[k]
    for m in range(count):
        for n in range(count):
            kept = np.float32(m == n or (in_use[m] and in_use[n]))
            for k in range(bins):
                noise[m, n, k] = kept * (scale[k] * covariance[m, n, k] + floor[m, n, k])


@kernel
def steer(azimuth: float, elevation: float, slopes: Floats, in_use: Flags, wave: Floats) -> None:
    """A plane wave, whose phase gains slopes·direction per bin. Each pass doubles the bins."""
    toward, bins = axes(azimuth, elevation)[0], wave.shape[2]
    for m in range(len(slopes)):
        real, imag, known, phase = wave[m, 0], wave[m, 1], 1, delay_of(slopes, m, toward)
        real[0], imag[0] = in_use[m], 0
        turn = complex(math.cos(phase), math.sin(phase))
        while known < bins:
            cos, sin = np.float32(turn.real), np.float32(turn.imag)
            next_real, next_imag = real[known:], imag[known:]
            for k in range(min(known, bins - known)):
                next_real[k] = cos * real[k] - sin * imag[k]
                next_imag[k] = sin * real[k] + cos * imag[k]
            known, turn = 2 * known, turn * turn


@kernel
def solve(noise: Floats, wave: Floats) -> None:
    """Turn `wave` into w = R⁻¹a / aᴴR⁻¹a, by Gaussian elimination that uses up `noise`."""
    count, _, bins = wave.shape
    gain, real, imag = np.zeros((3, bins), np.float32)
    for j in range(count):
        for k in range(bins):
            noise[j, j, k] = np.float32(1) / noise[j, j, k]
            gain[k] += noise[j, j, k] * (wave[j, 0, k] ** 2 + wave[j, 1, k] ** 2)
        for m in range(j + 1, count):
            for k in range(bins):
                real[k], imag[k] = noise[m, j, k] * noise[j, j, k], noise[j, m, k] * noise[j, j, k]
            for k in range(bins):
                wave[m, 0, k] -= real[k] * wave[j, 0, k] - imag[k] * wave[j, 1, k]
                wave[m, 1, k] -= real[k] * wave[j, 1, k] + imag[k] * wave[j, 0, k]
            for n in range(j + 1, m + 1):
                for k in range(bins):
                    noise[m, n, k] -= real[k] * noise[n, j, k] + imag[k] * noise[j, n, k]
            for n in range(j + 1, m):
                for k in range(bins):
                    noise[n, m, k] -= imag[k] * noise[n, j, k] - real[k] * noise[j, n, k]
    for j in range(count - 1, -1, -1):
        for k in range(bins):
            real[k], imag[k] = wave[j, 0, k] / gain[k], wave[j, 1, k] / gain[k]
        for m in range(j + 1, count):
            for k in range(bins):
                real[k] -= noise[m, j, k] * wave[m, 0, k] + noise[j, m, k] * wave[m, 1, k]
                imag[k] -= noise[m, j, k] * wave[m, 1, k] - noise[j, m, k] * wave[m, 0, k]
        for k in range(bins):
            wave[j, 0, k], wave[j, 1, k] = real[k] * noise[j, j, k], imag[k] * noise[j, j, k]


@kernel
def apply(weights: Floats, x: Floats, beam: Complexes) -> None:
    """wᴴx."""
    real, imag = np.zeros((2, len(beam)), np.float32)
    for m in range(len(x)):
        for k in range(len(beam)):
            real[k] += weights[m, 0, k] * x[m, 0, k] + weights[m, 1, k] * x[m, 1, k]
            imag[k] += weights[m, 0, k] * x[m, 1, k] - weights[m, 1, k] * x[m, 0, k]
    for k in range(len(beam)):
        beam[k] = complex(real[k], imag[k])
