"""Put recorded speech in random rooms, so that only the voice tells who speaks.

A person's recordings usually share a microphone and a room, which tell them apart better than the
voice does. So the tone of each person's recordings is evened out, everyone in a room shares its
noise, microphone and places, and one person is heard from several places.
"""

from collections.abc import Iterator

import numpy as np
import scipy.fft
import scipy.signal

from talktrack.speakers.channel import analyze_channel, power_spectra
from talktrack.speakers.features import FREQUENCIES_HZ, SAMPLE_RATE, Features
from talktrack.speakers.training.people import Person
from talktrack.types import Floats, Integers

PLACES = 4
_RT60_S = (0.15, 0.8)
_DIRECT_DB = (-6.0, 12.0)
"""The direct sound over the reverberation: from across a room, to a beam's output."""
_SNR_DB = (10.0, 35.0)
_NOISE_SLOPE = (-1.0, 0.0)
"""The exponent of the noise's amplitude over frequency: from brown to white."""
_SPREAD_DB = 2.0
"""The spread of the direct sound's level, and of a talker's, within one room."""
_MICROPHONE_DB, _PLACE_DB = 2.0, 1.0
"""The broadest ripple in the response of a room's microphone, and from each place."""
_DENSE_S = 0.05
"""Reflections come singly until this time, and densely after it."""
_NOISE_SAMPLES = 2**18
_TELEPHONE = np.interp(FREQUENCIES_HZ, [100, 300, 3400, 3900], [1e-2, 1, 1, 1e-9])
_EDGE_HZ, _EDGE_CHANCE = (4800, 7200), 0.2
"""Some recordings end between the two bands, as at 11 kHz or from a codec."""
_MELS = np.log1p(FREQUENCIES_HZ / 700)
_RIPPLES = np.cos(np.pi * np.outer(_MELS / _MELS[-1], np.arange(9)))
_TONE = _RIPPLES[:, :6] @ np.linalg.pinv(_RIPPLES[:, :6])
"""Keeps the part of a log spectrum that is smooth enough to be a microphone's."""


class Room:
    """A random room, with one microphone, one noise and a few places."""

    def __init__(self, usual_spectrum: Floats, narrow: bool, rng: np.random.Generator) -> None:
        self._usual_spectrum, self._rng = usual_spectrum, rng
        rt60_s, direct_db = rng.uniform(*_RT60_S), rng.uniform(*_DIRECT_DB)
        self._responses = [self._response(rt60_s, direct_db) for _ in range(PLACES)]
        microphone = self._colour(_MICROPHONE_DB) * (_TELEPHONE if narrow else self._passband())
        self._colours = [microphone * self._colour(_PLACE_DB) for _ in range(PLACES)]
        frequencies_hz = np.maximum(scipy.fft.rfftfreq(_NOISE_SAMPLES, 1 / SAMPLE_RATE), 150)
        white = scipy.fft.rfft(rng.standard_normal(_NOISE_SAMPLES, np.float32))
        noise = scipy.fft.irfft(white * frequencies_hz ** rng.uniform(*_NOISE_SLOPE))
        self._noise = (noise / noise.std() / _amplitude(rng.uniform(*_SNR_DB))).astype(np.float32)

    def play(self, person: Person, places: list[int]) -> list[tuple[Features, Integers]]:
        """From each place: the features of the frames of speech, and those frames' numbers."""
        results: list[tuple[Features, Integers]] = []
        for sound, colour in self.sounds(person, places):
            played = analyze_channel(power * colour for power in power_spectra([sound]))
            numbers = np.flatnonzero(played.sounding)
            results.append((played.features.take(numbers), numbers))
        return results

    def sounds(self, person: Person, places: list[int]) -> Iterator[tuple[Floats, Floats]]:
        """From each place: the samples, and a gain in power that is still to be applied to them."""
        rng, speech = self._rng, person.speech
        evened = np.exp(rng.random() * _TONE @ (self._usual_spectrum - person.spectrum))
        for place in places:
            sound = scipy.signal.oaconvolve(speech, self._responses[place])[: len(speech)]
            sound *= _amplitude(rng.normal(0, _SPREAD_DB)) / sound.std()
            sound += np.resize(np.roll(self._noise, rng.integers(_NOISE_SAMPLES)), len(sound))
            yield sound, (evened * self._colours[place]).astype(np.float32)

    def _response(self, rt60_s: float, direct_db: float) -> Floats:
        rng, time_s = self._rng, np.arange(round(rt60_s * SAMPLE_RATE)) / SAMPLE_RATE
        density = np.minimum((time_s / _DENSE_S) ** 2 + 0.004, 1)
        echoes = rng.standard_normal(len(time_s)) * (rng.random(len(time_s)) < density)
        echoes *= _amplitude(-60) ** (time_s / rt60_s) / np.sqrt(density)
        echoes /= np.linalg.norm(echoes) * _amplitude(rng.normal(direct_db, _SPREAD_DB))
        return np.concatenate([[1], np.zeros(SAMPLE_RATE // 1000), echoes], dtype=np.float32)

    def _passband(self) -> Floats:
        edge_hz = self._rng.uniform(*_EDGE_HZ) if self._rng.random() < _EDGE_CHANCE else SAMPLE_RATE
        gain: Floats = np.interp(FREQUENCIES_HZ, [0.92 * edge_hz, edge_hz], [1, 1e-9])
        return gain

    def _colour(self, ripple_db: float) -> Floats:
        """A gain in power at each frequency."""
        ripples_db = self._rng.normal(0, ripple_db, 8) / np.arange(1, 9) ** 0.7
        gain: Floats = 10 ** (_RIPPLES[:, 1:] @ ripples_db / 10)
        return gain


def _amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))
