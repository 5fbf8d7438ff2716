"""The dry signals of a scene's sources. An amplitude of 1 is 0 dB SPL."""

from contextlib import closing
from pathlib import Path

import numpy as np
import scipy.fft
import soxr

from talktrack.audio.sound import open_sound
from talktrack.errors import InputError
from talktrack.evaluation.scene import Fan, Knocks, Talker, Turn
from talktrack.evaluation.truth import TICK_S, bridge_pauses
from talktrack.types import Flags, Floats

SPEECH_RANGE_DB = 30.0
"""A tick counts as speech within this much of its file's loud ticks."""
_FLAT_BELOW_HZ = 150.0
_FADE_S = 0.01


def amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def tilt(signal: Floats, db_per_octave: float, sample_rate: int) -> Floats:
    """`signal` with its spectrum sloped along axis 0, scaled to unit power."""
    size = scipy.fft.next_fast_len(len(signal), real=True)
    octaves = np.log2(np.maximum(scipy.fft.rfftfreq(size, 1 / sample_rate), _FLAT_BELOW_HZ))
    spectrum = scipy.fft.rfft(signal.T, size) * 10 ** (db_per_octave * octaves / 20)
    sloped: Floats = scipy.fft.irfft(spectrum, size).T[: len(signal)]
    return sloped / float(sloped.std())


def speech(talker: Talker, folder: Path, samples: int, sample_rate: int) -> tuple[Floats, Flags]:
    """The talker's signal, and whether they speak at each tick, short pauses included."""
    signal = np.zeros(samples)
    for turn in talker.turns:
        start = round(turn.start_s * sample_rate)
        if start >= samples:
            raise InputError(f"a turn of {talker.name} starts after the scene's duration_s")
        sound = _read_turn(turn, folder, samples - start, sample_rate)
        signal[start : start + len(sound)] += sound
    speaking = bridge_pauses(_tick_powers(signal, sample_rate) > amplitude(-SPEECH_RANGE_DB) ** 2)
    return signal * amplitude(talker.level_db - _active_level_db(signal, sample_rate)), speaking


def _read_turn(turn: Turn, folder: Path, limit: int, sample_rate: int) -> Floats:
    """At most `limit` samples of the turn, scaled so that its loud ticks have unit power."""
    with closing(open_sound(folder / turn.file)) as file:
        file.seek(round(min(turn.skip_s * file.sample_rate, file.length)))
        length_s = min(turn.length_s or np.inf, limit / sample_rate)
        sound = file.read(round(length_s * file.sample_rate)).mean(axis=1, dtype=float)
        sound = soxr.resample(sound, file.sample_rate, sample_rate)[:limit]
    loud_power = np.percentile(_tick_powers(sound, sample_rate), 95) if len(sound) else 0
    if not loud_power > 0:
        raise InputError(f"{turn.file} is silent from skip_s = {turn.skip_s:g} on")
    from_edge = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1])
    faded: Floats = sound * np.minimum(from_edge / (_FADE_S * sample_rate), 1)
    return faded / float(np.sqrt(loud_power))


def _tick_powers(signal: Floats, sample_rate: int) -> Floats:
    starts = np.arange(0, len(signal) - 0.5, TICK_S * sample_rate).round().astype(int)
    return np.add.reduceat(signal**2, starts) / (TICK_S * sample_rate)


def _active_level_db(signal: Floats, sample_rate: int) -> float:
    powers = _tick_powers(signal, sample_rate)
    return float(10 * np.log10(powers[powers > amplitude(-SPEECH_RANGE_DB) ** 2].mean()))


def whir(fan: Fan, samples: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    time_s = np.arange(samples) / sample_rate
    sound = tilt(rng.standard_normal(samples), fan.tilt_db_per_octave, sample_rate)
    blade_hz = rng.uniform(60, 400)
    for harmonic in range(1, 6):
        sound += rng.uniform(0, 0.5) / harmonic * np.sin(2 * np.pi * harmonic * blade_hz * time_s)
    return np.where(time_s >= fan.start_s, sound * amplitude(fan.level_db) / sound.std(), 0)


def impacts(knocks: Knocks, samples: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    """Each is a decaying burst of noise, and the modes of the thing that was struck."""
    time_s = np.arange(round(8 * knocks.ring_s * sample_rate)) / sample_rate
    modes_hz = np.minimum(knocks.pitch_hz * np.r_[1, rng.uniform(1.3, 6, 5)], 0.45 * sample_rate)
    ringing = rng.uniform(0, 0.8)
    signal = np.zeros(samples + len(time_s))
    for start in (round(knock_s * sample_rate) for knock_s in knocks.times_s):
        modes = np.sin(2 * np.pi * time_s[:, None] * modes_hz) @ rng.random(len(modes_hz))
        burst = tilt(rng.standard_normal(len(time_s)), rng.uniform(-3, 0), sample_rate)
        impact = (burst + ringing * modes) * np.exp(-time_s / knocks.ring_s)
        if start < samples:
            signal[start : start + len(time_s)] += impact * rng.uniform(0.6, 1)
    return signal[:samples] * amplitude(knocks.level_db)
