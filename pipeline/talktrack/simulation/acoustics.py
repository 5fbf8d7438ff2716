"""How sound gets from a moving source to the microphones.

pyroomacoustics gives the direct path and the early reflections, anew as the source moves. Later
reflections are too many to follow, so they are a diffuse tail with the room's decay and energy.
"""

from itertools import pairwise
from typing import get_args

import numpy as np
import scipy.signal

from talktrack.arrays.diffuse import diffuse_noise
from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.errors import import_extra
from talktrack.simulation.scene import Room, Wall
from talktrack.types import Floats

STEP_S = 0.016
"""A source's position is taken this often, and the responses are cross-faded."""
_IMAGE_ORDER = 6
_SAME_PLACE_M = 0.005
_HARD_ABSORPTION = 0.03
_OMNI_SHARE = 0.66  # a subcardioid, 10 dB weaker backward
_FRONT_GAIN = (_OMNI_SHARE**2 + (1 - _OMNI_SHARE) ** 2 / 3) ** -0.5  # keeps the total power
_TREBLE_HZ, _TREBLE_SHARE = 6000.0, 0.75
"""Air and walls take more of the treble: by default it lasts this share of the room's time."""
_TAIL_RATE_HZ, _SHORTEST_TAIL_S = 250, 0.1
"""The tail's decay is applied so often, to frames that overlap by half."""
_HANDOVER = (0.8, 1.4)
"""The tail rises over these multiples of the time that `_IMAGE_ORDER` reflections take."""
_PIECE = 2**18
"""Samples convolved at a time, which bounds the memory."""
_LN_MILLION = 6 * np.log(10)  # 60 dB, as a ratio of energies


class Acoustics:
    """How a room carries sound to the microphones."""

    def __init__(self, room: Room, microphones_m: Floats, sample_rate: int) -> None:
        self._pra = import_extra("pyroomacoustics", "sim")
        self._pra.constants.set("num_threads", 1)
        self._pra.constants.set("rir_hpf_enable", False)  # would take most of the time
        self._room, self._microphones_m, self._sample_rate = room, microphones_m, sample_rate
        length, width, height = room.size_m
        self._volume_m3 = length * width * height
        surface_m2 = 2 * (length * width + length * height + width * height)
        self._reflections_per_s = SPEED_OF_SOUND_M_S * surface_m2 / (4 * self._volume_m3)

    def propagate(
        self,
        signal: Floats,
        positions_m: Floats,
        facing_deg: float | None,
        rng: np.random.Generator,
        received: Floats,
    ) -> None:
        """Add a source to `received`, (samples, microphones). At i·STEP_S it is at point i."""
        step = STEP_S * self._sample_rate
        places = _SAME_PLACE_M * np.round(positions_m / _SAME_PLACE_M)
        moves = np.flatnonzero(np.diff(places, axis=0).any(axis=1)) + 1
        for first, stop in pairwise([0, *moves, len(places)]):
            start = max(int((first - 1) * step), 0)
            if (sound := signal[start : int(stop * step)]).any():
                knots = step * np.array([first - 1, first, stop - 1, stop]) - start
                faded = sound * np.interp(np.arange(len(sound), dtype=float), knots, [0, 1, 1, 0])
                response, lead = self._early_response(positions_m[first], facing_deg)
                _add_convolved(received, start - lead, faded, response)
        if self._room.rt60_s:
            _add_convolved(received, 0, signal, self._tail(rng))

    def _early_response(self, position_m: Floats, facing_deg: float | None) -> tuple[Floats, int]:
        """(samples, microphones), and the samples by which the delay filters make it late."""
        rt60_s = self._room.rt60_s
        kept = np.exp(-_LN_MILLION / (rt60_s * self._reflections_per_s)) if rt60_s else 0  # Eyring
        absorption = dict.fromkeys(get_args(Wall), float(1 - kept))
        absorption |= dict.fromkeys(self._room.hard_walls, _HARD_ABSORPTION)
        room = self._pra.ShoeBox(
            self._room.size_m,
            fs=self._sample_rate,
            materials=self._pra.make_materials(**absorption),
            max_order=_IMAGE_ORDER if rt60_s else 0,
        )
        room.set_sound_speed(SPEED_OF_SOUND_M_S)
        room.add_microphone_array(self._microphones_m.T)
        directivity = None
        if facing_deg is not None:
            heading = np.array([np.cos(np.radians(facing_deg)), np.sin(np.radians(facing_deg)), 0])
            directivity = self._pra.directivities.CardioidFamily(heading, _OMNI_SHARE, _FRONT_GAIN)
        room.add_source(position_m, directivity=directivity)
        room.compute_rir()
        response = np.zeros((max(len(rir) for (rir,) in room.rir), len(room.rir)))
        for microphone, (rir,) in enumerate(room.rir):
            response[: len(rir), microphone] = rir
        return response, self._pra.constants.get("frac_delay_length") // 2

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
        energy = 4 * np.pi * SPEED_OF_SOUND_M_S / (self._volume_m3 * rate)
        energy = energy * np.exp(-_LN_MILLION * np.outer(decay_per_s, time_s))
        beyond_images = np.interp(
            time_s * self._reflections_per_s / _IMAGE_ORDER, _HANDOVER, [0, 1]
        )
        shaped = transform.stft(noise.T) * np.sqrt(energy * beyond_images)
        tail: Floats = transform.istft(shaped, k1=len(noise)).T
        return tail


def _add_convolved(received: Floats, start: int, signal: Floats, response: Floats) -> None:
    """From the sample `start` on. What falls outside `received` is dropped."""
    for offset in range(0, len(signal), _PIECE):
        piece = scipy.signal.oaconvolve(signal[offset : offset + _PIECE, None], response, axes=0)
        at = start + offset
        piece, at = piece[max(-at, 0) :], max(at, 0)
        received[at : at + len(piece)] += piece[: len(received) - at]
