"""Analytic signals, made without any of the package's code."""

import numpy as np
import scipy.signal

RATE = 16000


def voice(duration_s, seed=0, pitch_hz=130.0, rate=RATE):
    """Syllables: a gliding pulse train and breath, through moving formants."""
    rng = np.random.default_rng(seed)
    parts = []
    while sum(map(len, parts)) < duration_s * RATE:
        length = int(rng.uniform(0.14, 0.26) * RATE)
        glide_hz = pitch_hz * np.linspace(*rng.uniform(0.85, 1.2, 2), length)
        phase = 2 * np.pi * np.cumsum(glide_hz) / RATE
        source = sum(np.cos(k * phase) for k in range(1, int(7500 / glide_hz.max())))
        source = source + rng.standard_normal(length)
        formants_hz = rng.uniform([350, 1000, 2300, 3400], [800, 2000, 2900, 5000])
        sound = 0.02 * source + sum(
            scipy.signal.lfilter(*scipy.signal.iirpeak(hz, hz / 120, RATE), source) / (1 + n)
            for n, hz in enumerate(formants_hz)
        )
        parts += [sound * np.hanning(length) ** 0.7, np.zeros(int(rng.uniform(0, 0.05) * RATE))]
    sound = np.concatenate(parts)[: int(duration_s * RATE)]
    return scipy.signal.resample_poly(0.03 * sound / sound.std(), rate, RATE)


def tune(duration_s, seed=0):
    """Plucked notes over a slower bass, each with a few steady partials."""
    rng, sound = np.random.default_rng(seed), np.zeros(int((duration_s + 1) * RATE))
    time_s = np.arange(RATE) / RATE
    for beat_s, lowest_hz in ((0.25, 260), (1.0, 98)):
        for start in (np.arange(0, duration_s, beat_s) * RATE).astype(int):
            pitch_hz = lowest_hz * 2 ** (rng.choice([0, 2, 4, 7, 9, 12]) / 12)
            partials = np.arange(1, 13)[:, None]
            decays = np.exp(-time_s * (5 + partials)) * (1 - np.exp(-time_s / 0.004)) / partials
            sound[start : start + RATE] += (
                decays * np.sin(2 * np.pi * pitch_hz * partials * time_s)
            ).sum(0)
    return 0.03 * sound[: int(duration_s * RATE)] / sound.std()


def unit(azimuth_deg, elevation_deg):
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


def plane_wave(signal, microphones, azimuth_deg, elevation_deg=20.0, rate=RATE):
    """(samples, microphones): a microphone nearer the source hears it earlier."""
    leads_s = np.array(microphones) @ unit(azimuth_deg, elevation_deg) / 343.0
    frequencies_hz = np.fft.rfftfreq(len(signal), 1 / rate)
    shifts = np.exp(2j * np.pi * np.outer(frequencies_hz, leads_s))
    return np.fft.irfft(np.fft.rfft(signal)[:, None] * shifts, len(signal), axis=0)


def talk(array, azimuth_deg, elevation_deg=20.0, duration_s=1.5, seed=0, rate=RATE, noise=3e-4):
    """0.3 s of quiet, then a talker in a free field."""
    signal = np.r_[np.zeros(int(0.3 * rate)), voice(duration_s, seed, 130 + 35 * (seed % 3), rate)]
    audio = plane_wave(signal, array.microphones, azimuth_deg, elevation_deg, rate)
    return audio + noise * np.random.default_rng(seed).standard_normal(audio.shape)


def gap_deg(a, b):
    return np.abs((np.asarray(a) - b + 180) % 360 - 180)


def active(frames, after_s=0.0):
    return [t for frame in frames if frame.time_s >= after_s for t in frame.tracks if t.active]
