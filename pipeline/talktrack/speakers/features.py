"""What each frame says of a voice (IV.A): MFCC, line spectrum pairs and pitch.

All come from the frame's power spectrum, and none depends on its level.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.fft

from talktrack.jit import aligned, kernel
from talktrack.types import Flags, Floats, Integers

SAMPLE_RATE = 16000
FRAME = 512
HOP = 256
HOP_S = HOP / SAMPLE_RATE
FREQUENCIES_HZ = scipy.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE)
MEL_BANDS = 40
CEPSTRA = 24
MOVING_CEPSTRA = 13
"""So many of them also have derivatives."""
ORDER = 18
PITCHES_HZ = np.geomspace(65, 420, 64)
CONTEXT = 4
"""A frame's derivatives take this many frames on each side."""
RANGE = 10**2.8
"""A frame 28 dB under the peaks around it is their echo, or a breath."""

_BAND_HZ = (80, 7400)
_EMPHASIS = 0.97
_FLOOR = 1e-4
"""A share of a frame's mean power. What lies below it is the recorder's, not the voice's."""
_TREBLE = FREQUENCIES_HZ > 4400
_PITCH_BINS = 64
_VOICING_FITS = (0.13, 0.33)
"""How well a comb fits noise, and how well a clear vowel."""
_LSP_GRID = np.linspace(0, np.pi, 384)


class Features(NamedTuple):
    """Each is (frames, ...)."""

    mfcc: Floats
    """Coefficients 1 to 24; then the first and the second derivatives of 1 to 13."""
    lsp: Floats
    """18 frequencies in radians; then their first and their second derivatives."""
    ripple: Floats
    """The cepstral coefficients from 25 on, which hold the spectrum's finer detail."""
    pitch: Integers
    """The index of the best of `PITCHES_HZ`."""
    voicing: Floats
    """From 0 to 1: how clearly the frame has that pitch."""
    treble: Floats
    """The logarithm of the power above the telephone band, against the frame's mean."""

    def take(self, which: slice | Flags | Integers) -> "Features":
        return Features._make(values[which] for values in self)

    @classmethod
    def join(cls, parts: Iterable["Features"]) -> "Features":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def frames(duration_s: float) -> int:
    return round(duration_s / HOP_S)


def _mel_filters() -> Floats:
    mels = np.log1p(FREQUENCIES_HZ / 700)[:, None]
    edges = np.linspace(np.log1p(_BAND_HZ[0] / 700), np.log1p(_BAND_HZ[1] / 700), MEL_BANDS + 2)
    triangles = np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0)
    return np.asarray(triangles / triangles.sum(axis=0), np.float32)


def _harmonic_combs() -> Floats:
    """As in SWIPE (Camacho, 2007): a peak at each harmonic, and a valley between two."""
    harmonic = FREQUENCIES_HZ[:_PITCH_BINS, None] / PITCHES_HZ
    combs = np.cos(2 * np.pi * harmonic) * (harmonic > 0.25) / np.sqrt(np.maximum(harmonic, 1))
    combs -= np.abs(combs) * combs.sum(axis=0) / np.abs(combs).sum(axis=0)
    normalized: Floats = combs / np.linalg.norm(combs, axis=0)
    return normalized.astype(np.float32)


_OMEGA = 2 * np.pi * FREQUENCIES_HZ / SAMPLE_RATE
_IN_BAND = (_BAND_HZ[0] <= FREQUENCIES_HZ) & (_BAND_HZ[1] >= FREQUENCIES_HZ)
TILT = (_IN_BAND * np.abs(1 - _EMPHASIS * np.exp(1j * _OMEGA)) ** 2).astype(np.float32)
"""The pre-emphasis, as a gain in power. It is zero outside the band."""
_MEL = _mel_filters()
_DCT = scipy.fft.dct(np.eye(MEL_BANDS, dtype=np.float32), norm="ortho")[:, 1:]
_LAGS = np.cos(np.outer(_OMEGA, np.arange(ORDER + 1)))
_LAGS[[0, -1]] /= 2
_COMBS = _harmonic_combs()
_TERMS = ORDER // 2 + 1
"""The coefficients i and ORDER + 1 - i share a wave."""
_PHASES = np.outer((ORDER + 1) / 2 - np.arange(_TERMS), _LSP_GRID)
_WAVES = aligned([np.cos(_PHASES), np.sin(_PHASES)])


def describe(power: Floats) -> Features:
    """The features of all but the first and last `CONTEXT` frames of (frames, FREQUENCIES_HZ)."""
    tiny = np.finfo(np.float32).tiny
    tilted = power * TILT
    tilted = tilted / (tilted.mean(axis=1, keepdims=True) + tiny) + np.float32(_FLOOR)
    cepstra, lsp = np.log(tilted @ _MEL) @ _DCT, _line_spectrum_pairs(tilted @ _LAGS, _WAVES)
    inner = slice(CONTEXT, -CONTEXT)
    loudness = np.sqrt(np.sqrt(power[inner, :_PITCH_BINS] * _IN_BAND[:_PITCH_BINS]))
    fits = loudness @ _COMBS / (np.linalg.norm(loudness, axis=1, keepdims=True) + tiny)
    return Features(
        np.hstack([cepstra[inner, :CEPSTRA], *_derivatives(cepstra[:, :MOVING_CEPSTRA])]),
        np.hstack([lsp[inner], *_derivatives(lsp)]),
        cepstra[inner, CEPSTRA:].copy(),
        fits.argmax(axis=1),
        np.interp(fits.max(axis=1), _VOICING_FITS, (0, 1)).astype(np.float32),
        np.log(tilted[inner, _TREBLE].mean(axis=1)),
    )


def _derivatives(values: Floats) -> tuple[Floats, Floats]:
    def slope(x: Floats) -> Floats:
        return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10

    first = slope(values)
    return first[2:-2], slope(first)


@kernel
def _line_spectrum_pairs(autocorrelations: Floats, waves: Floats) -> Floats:
    """Where A(z) ± z^-(p+1)·A(1/z) vanish: the zeros of the two parts of A(z)·z^((p+1)/2)."""
    count, points = len(autocorrelations), waves.shape[2]
    lsp, values = np.zeros((count, ORDER), np.float32), np.empty(points, np.float32)
    terms = np.ones(_TERMS, np.float32)
    for frame in range(count):
        predictor = _levinson(autocorrelations[frame])
        for part, sign in enumerate((1, -1)):
            for i in range(1, _TERMS):
                terms[i] = predictor[i] + sign * predictor[ORDER + 1 - i]
            for k in range(points):
                value = np.float32(0)
                for i in range(_TERMS):
                    value += terms[i] * waves[part, i, k]
                values[k] = value
            root = part  # the two parts' zeros take turns, and those at 0 and π are trivial
            for k in range(part, points - 2 + part):
                if (values[k] > 0) != (values[k + 1] > 0) and root < ORDER:
                    between = values[k] / (values[k] - values[k + 1])
                    lsp[frame, root] = np.pi * (k + between) / (points - 1)
                    root += 2
    return lsp


@kernel
def _levinson(autocorrelation: Floats) -> Floats:
    """The coefficients of the prediction error filter A(z)."""
    predictor, error = np.zeros(len(autocorrelation)), autocorrelation[0]
    predictor[0] = 1
    for order in range(1, len(predictor)):
        reflection = 0.0
        for i in range(order):
            reflection -= predictor[i] * autocorrelation[order - i] / error
        for i in range(order // 2 + 1):
            low, high = predictor[i], predictor[order - i]
            predictor[i], predictor[order - i] = low + reflection * high, high + reflection * low
        error *= 1 - reflection**2
    return predictor
