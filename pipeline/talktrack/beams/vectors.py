"""Plane waves and beams, at all bins at once.

Complex values are split, so that loops vectorize: a vector is (2, microphones, bins), of its real
and imaginary parts.
"""

import math

import numpy as np

from talktrack.arrays.directions import Vector, delay_of
from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.frontend.frames import Framing
from talktrack.jit import kernel
from talktrack.types import Flags, Floats


def phase_slopes(positions_m: Floats, framing: Framing) -> Floats:
    """(microphones, 3): from one bin to the next, a plane wave's phase gains slopes·direction."""
    centred_m = positions_m - positions_m.mean(axis=0)
    slopes: Floats = 2 * np.pi * framing.spacing_hz * centred_m / SPEED_OF_SOUND_M_S
    return slopes


@kernel
def steer(toward: Vector, slopes: Floats, first_bin: int, in_use: Flags, wave: Floats) -> None:
    """The plane wave from a direction. Each pass doubles the bins that are known."""
    for m in range(len(slopes)):
        real, imag, known, phase = wave[0, m], wave[1, m], 1, delay_of(slopes, m, toward)
        real[0] = in_use[m] * math.cos(first_bin * phase)
        imag[0] = in_use[m] * math.sin(first_bin * phase)
        turn = complex(math.cos(phase), math.sin(phase))
        while known < len(real):
            cos, sin = np.float32(turn.real), np.float32(turn.imag)
            next_real, next_imag = real[known:], imag[known:]
            for k in range(min(known, len(next_real))):
                next_real[k] = cos * real[k] - sin * imag[k]
                next_imag[k] = sin * real[k] + cos * imag[k]
            known, turn = 2 * known, turn * turn


@kernel
def apply(weights: Floats, real: Floats, imag: Floats, beam: Floats) -> None:
    """wᴴx, into (2, bins)."""
    microphones, bins = real.shape
    for k in range(bins):
        beam[0, k] = beam[1, k] = 0
    for m in range(microphones):
        for k in range(bins):
            a, b, x, y = weights[0, m, k], weights[1, m, k], real[m, k], imag[m, k]
            beam[0, k], beam[1, k] = beam[0, k] + a * x + b * y, beam[1, k] + a * y - b * x
