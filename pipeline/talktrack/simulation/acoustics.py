"""How sound gets from a moving source to the microphones.

Image sources give the direct path and the early reflections, anew as the source moves. Later
reflections are too many to follow, so they are a diffuse tail with the room's decay and energy.
"""

from itertools import pairwise

import numpy as np
import scipy.fft
import scipy.signal

from talktrack.arrays.diffuse import diffuse_noise
from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.simulation.images import IMAGE_ORDER, ImageSources
from talktrack.simulation.scene import LN_MILLION, Placement, Room
from talktrack.types import Floats

STEP_S = 0.016
"""A source's position is taken this often, and the responses are cross-faded."""
_SAME_PLACE_M = 0.005
_TREBLE_HZ, _TREBLE_SHARE = 6000.0, 0.75
"""Air and walls take more of the treble: by default it lasts this share of the room's time."""
_TAIL_RATE_HZ, _SHORTEST_TAIL_S = 250, 0.1
"""The tail's decay is applied so often, to frames that overlap by half."""
_HANDOVER = (0.8, 1.4)
"""The tail rises over these multiples of the time that `IMAGE_ORDER` reflections take."""
_SCATTER_S = 0.02
_PIECE = 2**16
"""Samples convolved at a time, which bounds the memory."""


class Acoustics:
    """How a room carries sound to the microphones."""

    def __init__(
        self, room: Room, array: Placement, microphones_m: Floats, sample_rate: int
    ) -> None:
        self._room, self._microphones_m, self._sample_rate = room, microphones_m, sample_rate
        self._images = ImageSources(room, array, microphones_m, sample_rate)

    def propagate(
        self,
        signal: Floats,
        positions_m: Floats,
        facing_deg: float | None,
        rng: np.random.Generator,
        received: Floats,
        direct: Floats | None = None,
    ) -> None:
        """Add a source to `received`, (samples, microphones). At i·STEP_S it is at point i.

        `direct`, (samples, 1), gets what reaches the first microphone by the direct path.
        """
        step, signal = STEP_S * self._sample_rate, signal.astype(received.dtype)
        places = _SAME_PLACE_M * np.round(positions_m / _SAME_PLACE_M)
        moves = np.flatnonzero(np.diff(places, axis=0).any(axis=1)) + 1
        for first, stop in pairwise([0, *moves, len(places)]):
            start = max(int((first - 1) * step), 0)
            if (sound := signal[start : int(stop * step)]).any():
                knots = step * np.array([first - 1, first, stop - 1, stop]) - start
                fade = np.interp(np.arange(len(sound), dtype=float), knots, [0, 1, 1, 0])
                sound, at = sound * fade.astype(sound.dtype), start - self._images.lead
                response = self._images.respond(positions_m[first], facing_deg)
                _add_convolved(received, at, sound, response[:, :-1])
                if direct is not None:
                    _add_convolved(direct, at, sound, response[:, -1:])
        if self._room.rt60_s:
            _add_convolved(received, 0, signal, self._tail(rng).astype(signal.dtype))

    def scatter(self, signal: Floats, rng: np.random.Generator, received: Floats) -> None:
        """Add a sound that comes from all directions at once, at its own level."""
        taps = round(_SCATTER_S * self._sample_rate)
        response = diffuse_noise(self._microphones_m, taps, self._sample_rate, rng) / taps**0.5
        _add_convolved(received, 0, signal, response)

    def _tail(self, rng: np.random.Generator) -> Floats:
        rate, rt60_s = self._sample_rate, self._room.rt60_s
        samples = max(round(rt60_s * rate), int(_SHORTEST_TAIL_S * rate))
        noise = diffuse_noise(self._microphones_m, samples, rate, rng)
        frame = 2 * rate // _TAIL_RATE_HZ
        transform = scipy.signal.ShortTimeFFT.from_window("hann", rate, frame, frame // 2)
        time_s = np.maximum(transform.t(len(noise)), 0)
        treble_rt60_s = self._room.treble_rt60_s or _TREBLE_SHARE * rt60_s
        decay_per_s = np.interp(transform.f, [0, _TREBLE_HZ], [1 / rt60_s, 1 / treble_rt60_s])
        # Image sources of amplitude 1/r, one per room volume, bring 4πc/V of energy a second.
        energy = 4 * np.pi * SPEED_OF_SOUND_M_S / (np.prod(self._room.size_m) * rate)
        energy = energy * np.exp(-LN_MILLION * np.outer(decay_per_s, time_s))
        beyond_images = np.interp(
            time_s * self._room.reflections_per_s / IMAGE_ORDER, _HANDOVER, [0, 1]
        )
        shaped = transform.stft(noise.T) * np.sqrt(energy * beyond_images)
        tail: Floats = transform.istft(shaped, k1=len(noise)).T
        return tail


def _add_convolved(received: Floats, start: int, signal: Floats, response: Floats) -> None:
    """From the sample `start` on. What falls outside `received` is dropped."""
    taps = len(response)
    size = scipy.fft.next_fast_len(min(len(signal), _PIECE) + taps - 1, real=True)
    gains = scipy.fft.rfft(response.T, size)
    for offset in range(0, len(signal), _PIECE):
        sound, at = signal[offset : offset + _PIECE], start + offset
        piece = scipy.fft.irfft(gains * scipy.fft.rfft(sound, size), size).T[
            : len(sound) + taps - 1
        ]
        piece, at = piece[max(-at, 0) :], max(at, 0)
        received[at : at + len(piece)] += piece[: len(received) - at]
