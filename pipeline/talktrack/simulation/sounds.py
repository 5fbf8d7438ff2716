"""The dry signals of a scene's sources. An amplitude of 1 is 0 dB SPL."""

from contextlib import closing
from pathlib import Path

import numpy as np
import scipy.fft
import soxr

from talktrack.audio.opening import open_sound
from talktrack.errors import InputError
from talktrack.evaluation.truth import TICK_S, bridge_pauses
from talktrack.simulation.scene import Fan, Knocks, Sound, Talker, Turn
from talktrack.types import Flags, Floats

SPEECH_RANGE_DB = 30.0
"""A tick counts as speech within this much of its file's loud ticks."""
_FLAT_BELOW_HZ = 150.0
_FADE_S = 0.01
_LOUD_PERCENTILE = 95
_BLADE_HZ, _BLADE_HARMONICS, _LOUDEST_BLADE = (60, 400), 5, 0.5
"""A fan's tones: the lowest one's range, their number, and its most amplitude against the hiss."""
_RING_CONSTANTS = 8
"""An impact lasts so many time constants, in which it falls by 70 dB."""
_OVERTONE_RATIOS, _OVERTONES, _HIGHEST_MODE = (1.3, 6), 5, 0.45
"""A struck thing's further modes, against its pitch. None lies above that share of the rate."""
_MOST_RINGING, _BURST_DB_PER_OCTAVE, _STRENGTHS = 0.8, (-3, 0), (0.6, 1)
"""What varies between impacts: the modes' amplitude against the burst, its tilt, and the force."""


def amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def tilt(signal: Floats, db_per_octave: float, sample_rate: int) -> None:
    """Slope the spectrum of `signal` along axis 0, and scale it to unit power, in place."""
    size = scipy.fft.next_fast_len(len(signal), real=True)
    octaves = np.log2(np.maximum(scipy.fft.rfftfreq(size, 1 / sample_rate), _FLAT_BELOW_HZ))
    gains = (10 ** (db_per_octave * octaves / 20)).astype(signal.dtype)
    channels = np.atleast_2d(signal.T)
    for channel in channels:
        channel[:] = scipy.fft.irfft(scipy.fft.rfft(channel, size) * gains, size)[: len(signal)]
    # The variance within the channels and between them: `std` would copy them all.
    within = np.mean([channel.var() for channel in channels])
    signal /= np.sqrt(within + channels.mean(axis=1).var())


def play_turns(
    source: Talker | Sound, name: str, folder: Path, samples: int, sample_rate: int
) -> tuple[Floats, Flags]:
    """The source's signal, and whether it sounds at each tick, short pauses included."""
    signal = np.zeros(samples)
    for turn in source.turns:
        start = round(turn.start_s * sample_rate)
        if start >= samples:
            raise InputError(f"a turn of {name} starts after the scene's duration_s")
        sound = _read_turn(turn, folder, samples - start, sample_rate)
        sound = np.resize(sound, samples - start) if turn.loop else sound
        signal[start : start + len(sound)] += sound
    sounding = bridge_pauses(_tick_powers(signal, sample_rate) > amplitude(-SPEECH_RANGE_DB) ** 2)
    return signal * amplitude(source.level_db - _active_level_db(signal, sample_rate)), sounding


def chatter(
    file: Path, level_db: float, samples: int, sample_rate: int, rng: np.random.Generator
) -> Floats:
    """The speech of one person in a crowd: the file over and over, from a random moment on."""
    sound = _read_turn(Turn(file=file), Path(), 2 * samples, sample_rate)
    sound *= amplitude(level_db - _active_level_db(sound, sample_rate))
    return np.resize(np.roll(sound, rng.integers(len(sound))), samples)


def _read_turn(turn: Turn, folder: Path, limit: int, sample_rate: int) -> Floats:
    """At most `limit` samples of the turn, scaled so that its loud ticks have unit power."""
    with closing(open_sound(folder / turn.file)) as file:
        file.seek(round(min(turn.skip_s * file.sample_rate, file.length)))
        length_s = min(turn.length_s or np.inf, limit / sample_rate)
        sound = file.read(round(length_s * file.sample_rate)).mean(axis=1, dtype=float)
        sound = soxr.resample(sound, file.sample_rate, sample_rate)[:limit]
    powers = _tick_powers(sound, sample_rate) if len(sound) else [0]
    loud_power = np.percentile(powers, _LOUD_PERCENTILE) or max(powers)  # a click has few ticks
    if not loud_power > 0:
        raise InputError(f"{turn.file} is silent from skip_s = {turn.skip_s:g} on")
    fade = np.arange(0, 1, 1 / (_FADE_S * sample_rate))[: len(sound)]
    sound[: len(fade)] *= fade
    sound[-len(fade) :] *= fade[::-1]
    scaled: Floats = sound / np.sqrt(loud_power)
    return scaled


def _tick_powers(signal: Floats, sample_rate: int) -> Floats:
    starts = np.arange(0, len(signal) - 0.5, TICK_S * sample_rate).round().astype(int)
    return np.add.reduceat(signal**2, starts) / (TICK_S * sample_rate)


def _active_level_db(signal: Floats, sample_rate: int) -> float:
    powers = _tick_powers(signal, sample_rate)
    return float(10 * np.log10(powers[powers > amplitude(-SPEECH_RANGE_DB) ** 2].mean()))


def whir(fan: Fan, samples: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    time_s = np.arange(samples) / sample_rate
    tilt(sound := rng.standard_normal(samples), fan.tilt_db_per_octave, sample_rate)
    blade_hz = rng.uniform(*_BLADE_HZ)
    for harmonic in range(1, _BLADE_HARMONICS + 1):
        size = rng.uniform(0, _LOUDEST_BLADE) / harmonic
        sound += size * np.sin(2 * np.pi * harmonic * blade_hz * time_s)
    return np.where(time_s >= fan.start_s, sound * amplitude(fan.level_db) / sound.std(), 0)


def impacts(knocks: Knocks, samples: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    """Each is a decaying burst of noise, and the modes of the thing that was struck."""
    time_s = np.arange(round(_RING_CONSTANTS * knocks.ring_s * sample_rate)) / sample_rate
    ratios = np.r_[1, rng.uniform(*_OVERTONE_RATIOS, _OVERTONES)]
    modes_hz = np.minimum(knocks.pitch_hz * ratios, _HIGHEST_MODE * sample_rate)
    ringing = rng.uniform(0, _MOST_RINGING)
    signal = np.zeros(samples + len(time_s))
    for start in (round(knock_s * sample_rate) for knock_s in knocks.times_s):
        modes = np.sin(2 * np.pi * time_s[:, None] * modes_hz) @ rng.random(len(modes_hz))
        burst = rng.standard_normal(len(time_s))
        tilt(burst, rng.uniform(*_BURST_DB_PER_OCTAVE), sample_rate)
        impact = (burst + ringing * modes) * np.exp(-time_s / knocks.ring_s)
        if start < samples:
            signal[start : start + len(time_s)] += impact * rng.uniform(*_STRENGTHS)
    return signal[:samples] * amplitude(knocks.level_db)
