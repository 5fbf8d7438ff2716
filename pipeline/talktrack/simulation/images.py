"""The direct path and the early reflections in a shoebox, by image sources (Allen and Berkley).

Each image's sound reaches a microphone through a short filter, which holds the fraction of its
delay and what a rigid body does to a wave from that side.
"""

import math
from itertools import product
from typing import get_args

import numpy as np
import scipy.special

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.jit import kernel
from talktrack.simulation.scene import Placement, Room, Wall
from talktrack.types import Floats

IMAGE_ORDER = 6
_HARD_ABSORPTION = 0.03
_OMNI_SHARE = 0.66  # a subcardioid, 10 dB weaker backward
_FRONT_GAIN = (_OMNI_SHARE**2 + (1 - _OMNI_SHARE) ** 2 / 3) ** -0.5  # keeps the total power
_TABLE_REFLECTION, _TABLE_SHADOW = 0.9, 0.3
"""The amplitudes that a table reflects from above, and that bend round it from below."""
_FILTER_S = 0.005
_FRACTIONS = 16
"""Filters are made for this many delays within a sample, and interpolated."""
_SIDES = 91
"""With a body, they are made for this many angles between a microphone and the wave."""


class ImageSources:
    """A room's early responses, from any place to the microphones."""

    def __init__(
        self, room: Room, array: Placement, microphones_m: Floats, sample_rate: int
    ) -> None:
        self._array, self._microphones_m, self._sample_rate = array, microphones_m, sample_rate
        self._size_m, self._centre_m = np.array(room.size_m), microphones_m.mean(axis=0)
        order = IMAGE_ORDER if room.rt60_s else 0
        cells = np.array(list(product(range(-order, order + 1), repeat=3)))
        cells = cells[np.argsort(np.abs(cells).sum(axis=1), kind="stable")]  # the direct one first
        self._cells = cells = cells[np.abs(cells).sum(axis=1) <= order]
        self._flips = 1 - 2 * (cells % 2)
        kept = [1 - _HARD_ABSORPTION if w in room.hard_walls else room.kept for w in get_args(Wall)]
        hits = np.abs(np.stack([cells // 2, (cells + 1) // 2], axis=2)).reshape(-1, 6)
        self._gains = np.sqrt(np.prod(np.power(kept, hits), axis=1))
        self.lead = round(_FILTER_S * sample_rate / 2)
        """The samples by which the filters make a response late."""
        self._filters = self._make_filters()

    def respond(self, position_m: Floats, facing_deg: float | None) -> Floats:
        """(samples, microphones + 1). The last is the first one's direct path alone."""
        images_m = (self._cells + self._cells % 2) * self._size_m + self._flips * position_m
        gains = self._gains
        if facing_deg is not None:
            heading = [math.cos(math.radians(facing_deg)), math.sin(math.radians(facing_deg)), 0]
            rays_m = self._flips * (self._centre_m - images_m)
            cosines = rays_m @ heading / np.linalg.norm(rays_m, axis=1)
            gains = gains * _FRONT_GAIN * (_OMNI_SHARE + (1 - _OMNI_SHARE) * cosines)
        if self._array.table_radius_m:
            images_m, gains = self._on_table(images_m, gains)
        per_m = self._sample_rate / SPEED_OF_SOUND_M_S
        return _sum_images(images_m, gains, self._microphones_m, self._filters, per_m)

    def _on_table(self, images_m: Floats, gains: Floats) -> tuple[Floats, Floats]:
        """The top hides the images below it, and mirrors those above."""
        top_m = self._microphones_m[:, 2].min() - self._array.table_gap_m
        above = images_m[:, 2] > top_m
        lower_m = np.c_[images_m[:, :2], top_m - np.abs(images_m[:, 2] - top_m)]
        rays_m = lower_m - self._centre_m
        reach_m = np.hypot(*rays_m[:, :2].T) * (top_m - self._centre_m[2]) / rays_m[:, 2]
        crosses = reach_m < self._array.table_radius_m
        shaded = np.where(crosses & ~above, _TABLE_SHADOW * gains, gains)
        mirrored = crosses & above
        return np.r_[images_m, lower_m[mirrored]], np.r_[
            shaded, _TABLE_REFLECTION * gains[mirrored]
        ]

    def _make_filters(self) -> Floats:
        """(microphones, sides, fractions, taps): windowed delays, with the body's response."""
        taps, body_m = np.arange(2 * self.lead + 1), self._array.body_radius_m
        cycles = np.fft.rfftfreq(size := 4 * len(taps))
        delays = self.lead + np.linspace(0, 1, _FRACTIONS + 1)[:, None]
        window = np.cos(np.pi * (taps - delays) / (len(taps) + 1)) ** 2
        wavenumbers = 2 * np.pi * cycles * self._sample_rate / SPEED_OF_SOUND_M_S
        filters = []
        for distance_m in np.linalg.norm(self._microphones_m - self._centre_m, axis=1):
            body = scattering(wavenumbers, body_m, max(distance_m, body_m)) if body_m else [[1]]
            spectra = np.array(body)[:, None] * np.exp(-2j * np.pi * cycles * delays)
            filters.append(np.fft.irfft(spectra, size)[..., : len(taps)] * window)
        return np.array(filters, np.float32)


def scattering(wavenumbers: Floats, radius_m: float, distance_m: float) -> Floats:
    """(sides, wavenumbers): a plane wave beside a rigid sphere, over the same wave without it.

    The sides go evenly in angle, from the one that faces the source to the one behind.
    """
    wavenumbers = np.maximum(wavenumbers, 1e-3)
    orders = np.arange(int(wavenumbers[-1] * radius_m) + 12)[:, None]
    at_surface, outside = wavenumbers * radius_m, wavenumbers * distance_m
    bessel, neumann = scipy.special.spherical_jn, scipy.special.spherical_yn
    slope = bessel(orders, at_surface, True)
    with np.errstate(all="ignore"):  # high orders overflow at low frequencies, and add nothing
        outgoing = (bessel(orders, outside) - 1j * neumann(orders, outside)) / (
            slope - 1j * neumann(orders, at_surface, True)
        )
        terms = np.nan_to_num(-(2 * orders + 1) * 1j**orders * slope * outgoing)
    cosines = np.cos(np.linspace(0, np.pi, _SIDES))
    scattered = scipy.special.eval_legendre(orders, cosines).T @ terms
    ratio: Floats = 1 + scattered * np.exp(-1j * np.outer(cosines, outside))
    return ratio


@kernel
def _sum_images(
    images_m: Floats, gains: Floats, microphones_m: Floats, filters: Floats, samples_per_m: float
) -> Floats:
    count, sides, _, taps = filters.shape
    centre_m = microphones_m.sum(axis=0) / count
    distances_m, cosines = np.empty((2, count, len(images_m)))
    for m in range(count):
        for image in range(len(images_m)):
            squares = along = 0.0
            for axis in range(3):
                ray_m = images_m[image, axis] - microphones_m[m, axis]
                squares += ray_m**2
                along += ray_m * (microphones_m[m, axis] - centre_m[axis])
            distances_m[m, image], cosines[m, image] = (
                math.sqrt(squares),
                along / math.sqrt(squares),
            )
        cosines[m] /= math.sqrt(((microphones_m[m] - centre_m) ** 2).sum()) + 1e-9
    response = np.zeros((count + 1, int(distances_m.max() * samples_per_m) + taps), np.float32)
    for row in range(count + 1):
        m = row % count
        for image in range(len(images_m) if row < count else 1):
            delay, gain = (
                distances_m[m, image] * samples_per_m,
                gains[image] / distances_m[m, image],
            )
            side = round(math.acos(cosines[m, image]) / math.pi * (sides - 1)) if sides > 1 else 0
            fraction = delay % 1 * _FRACTIONS
            earlier, later = filters[m, side, int(fraction)], filters[m, side, int(fraction) + 1]
            target, share = response[row, int(delay) :], np.float32(fraction % 1)
            for tap in range(taps):
                target[tap] += np.float32(gain) * (
                    earlier[tap] + share * (later[tap] - earlier[tap])
                )
    return response.T
