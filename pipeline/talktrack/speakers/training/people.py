"""The recordings to learn from: a folder per person."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from talktrack.audio.mono import read_mono
from talktrack.errors import InputError
from talktrack.speakers.channel import power_spectra
from talktrack.speakers.features import SAMPLE_RATE
from talktrack.types import Floats

PEOPLE = range(16, 1001)
SHORTEST_S = 8.0
_LONGEST_S = 120.0
_TOTAL_S = 4 * 3600.0
"""The speech that is read of all people together, to bound the memory."""
_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".aif", ".w64", ".rf64", ".sph"}
_SUFFIXES |= {".m4a", ".aac", ".mp4", ".mov", ".mkv", ".webm"}
_SPEEDS = (0.85, 1.18)
_GATE = 0.02
"""A share of the loud parts' amplitude. Under it lies the recording's own, telltale noise."""
_POWER_SAMPLES = SAMPLE_RATE // 40
_BURST_RATIO, _LOUD_S = 100.0, 2.0
"""A burst is 20 dB over the power that the recordings exceed for this long."""


class Person(NamedTuple):
    """One speaker of the training set."""

    speech: Floats
    """Their speech, at 16 kHz."""
    spectrum: Floats
    """The logarithm of the long-term power spectrum: the voice and the microphone together."""

    def as_another(self, rng: np.random.Generator) -> "Person":
        """Played faster or slower, a person stands for one with a smaller or a larger throat."""
        return self._replace(speech=soxr.resample(self.speech, rng.uniform(*_SPEEDS), 1))


def find_people(folders: Sequence[Path]) -> list[list[Path]]:
    """Each person's audio files. A single folder is taken to hold a folder per person."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is no folder: give one that holds a folder per speaker")
    if len(folders) == 1:
        folders = sorted(path for path in folders[0].glob("[!.]*") if path.is_dir())
    people = [
        sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in _SUFFIXES)
        for folder in folders
    ]
    people = [files for files in people if files]
    if len(people) not in PEOPLE:
        raise InputError(
            f"found {len(people)} speakers with audio files: give a folder for each of "
            f"{PEOPLE[0]} to {PEOPLE[-1]}"
        )
    return people


def read_person(files: Sequence[Path], people: int) -> Person:
    most = round(SAMPLE_RATE * min(_LONGEST_S, _TOTAL_S / people))
    speech = np.zeros(0, np.float32)
    for block in (block for file in files for block in read_mono(file, SAMPLE_RATE)):
        speech = np.concatenate([speech, block])[:most]
        if len(speech) == most:
            break
    speech = _without_bursts(speech)
    power = _power(speech)
    quiet = _GATE**2 * np.percentile(power, 95) if len(power) else 0
    if not quiet or (power > quiet).sum() < SAMPLE_RATE * SHORTEST_S / 2:
        raise InputError(
            f"{files[0].parent} holds too little speech: give {SHORTEST_S:g} s of each speaker"
        )
    speech = (speech * power / (power + quiet)).astype(np.float32)
    spectrum = np.concatenate(list(power_spectra([speech]))).mean(axis=0)
    return Person(speech, np.log(spectrum / spectrum.mean() + 1e-6))


def _power(speech: Floats) -> Floats:
    power: Floats = np.maximum(uniform_filter1d(speech**2, _POWER_SAMPLES), 0)
    return power


def _without_bursts(speech: Floats) -> Floats:
    """Mute any beep or bang, which would set the person's gate, level and spectrum."""
    power, loud_samples = _power(speech), round(_LOUD_S * SAMPLE_RATE)
    if len(power) <= loud_samples:
        return speech
    loud = np.partition(power, -loud_samples)[-loud_samples]
    is_burst = maximum_filter1d(power > _BURST_RATIO * loud, 2 * _POWER_SAMPLES)
    return np.where(is_burst, np.float32(0), speech)


def usual_spectrum(people: Sequence[Person]) -> Floats:
    mean: Floats = np.mean([person.spectrum for person in people], axis=0)
    return mean
