"""The minimum-variance distortionless beam, at all bins at once.

Vectors are as in `vectors`. A Hermitian matrix is (microphones, microphones, bins), with the
imaginary part above the diagonal.
"""

import numpy as np

from talktrack.jit import kernel
from talktrack.types import Flags, Floats

LEAST_POWER = np.float32(1e-18)


@kernel
def learn(covariance: Floats, x: Floats, shares: Floats, memory: float) -> None:
    """Move it toward `shares` of x·xᴴ over the amplitude, so that loud moments hide nothing."""
    _, count, bins = x.shape
    scale, kept = np.full(bins, LEAST_POWER), np.float32(1 - memory)
    for m in range(count):
        for k in range(bins):
            scale[k] += x[0, m, k] ** 2 + x[1, m, k] ** 2
    for k in range(bins):
        scale[k] = np.float32(memory) * shares[k] / np.sqrt(scale[k])
    for m in range(count):
        for n in range(m + 1):
            for k in range(bins):  # LEAST_POWER keeps silence from decaying into denormals
                real = x[0, m, k] * x[0, n, k] + x[1, m, k] * x[1, n, k]
                covariance[m, n, k] = kept * covariance[m, n, k] + scale[k] * real + LEAST_POWER
        for n in range(m):
            for k in range(bins):
                imag = x[1, m, k] * x[0, n, k] - x[0, m, k] * x[1, n, k]
                covariance[n, m, k] = kept * covariance[n, m, k] + scale[k] * imag + LEAST_POWER


@kernel
def load(covariance: Floats, floor: Floats, in_use: Flags, noise: Floats) -> None:
    """`noise` is the covariance at unit power, and the floor. Unused microphones stand alone."""
    count, _, bins = covariance.shape
    scale = np.full(bins, np.float32(1e6) * LEAST_POWER)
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
def solve(noise: Floats, wave: Floats) -> None:
    """Turn `wave` into w = R⁻¹a / aᴴR⁻¹a, by Gaussian elimination that uses up `noise`."""
    _, count, bins = wave.shape
    gain, real, imag = np.zeros((3, bins), np.float32)
    for j in range(count):
        for k in range(bins):
            noise[j, j, k] = np.float32(1) / noise[j, j, k]
            gain[k] += noise[j, j, k] * (wave[0, j, k] ** 2 + wave[1, j, k] ** 2)
        for m in range(j + 1, count):
            for k in range(bins):
                real[k], imag[k] = noise[m, j, k] * noise[j, j, k], noise[j, m, k] * noise[j, j, k]
            for k in range(bins):
                wave[0, m, k] -= real[k] * wave[0, j, k] - imag[k] * wave[1, j, k]
                wave[1, m, k] -= real[k] * wave[1, j, k] + imag[k] * wave[0, j, k]
            for n in range(j + 1, m + 1):
                for k in range(bins):
                    noise[m, n, k] -= real[k] * noise[n, j, k] + imag[k] * noise[j, n, k]
            for n in range(j + 1, m):
                for k in range(bins):
                    noise[n, m, k] -= imag[k] * noise[n, j, k] - real[k] * noise[j, n, k]
    for j in range(count - 1, -1, -1):
        for k in range(bins):
            real[k], imag[k] = wave[0, j, k] / gain[k], wave[1, j, k] / gain[k]
        for m in range(j + 1, count):
            for k in range(bins):
                real[k] -= noise[m, j, k] * wave[0, m, k] + noise[j, m, k] * wave[1, m, k]
                imag[k] -= noise[m, j, k] * wave[1, m, k] - noise[j, m, k] * wave[0, m, k]
        for k in range(bins):
            wave[0, j, k], wave[1, j, k] = real[k] * noise[j, j, k], imag[k] * noise[j, j, k]
