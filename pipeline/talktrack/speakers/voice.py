"""A chunk of one person's speech: its sufficient statistics, and its distances from another."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from talktrack.speakers.background import Background, traits
from talktrack.speakers.features import HOP_S, PITCHES_HZ, Features
from talktrack.speakers.gaussians import TRIPLETS, Gaussians, fit_gaussians, gaussian_distances
from talktrack.types import Floats

DISTANCES = (*(" ".join(triplet) for triplet in TRIPLETS), "pitch", "supervector")
"""The paper's 39, and two more."""
LONGEST_S = 30.0
"""A longer chunk counts as this long: more speech does not average out a change of mood or seat."""

_PRIOR_FRAMES = 8.0
"""The weight of the common covariance: a second of speech has too few frames for 54 dimensions."""
_MIDDLE_PITCH_HZ, _PITCH_DOUBT = 160.0, 0.05
"""Between most men and most women, and the doubt about it as a ratio."""
_MIDDLE_TREBLE, _TREBLE_DOUBT = -7.5, 0.4
"""Between a telephone and a dull microphone, likewise."""


@dataclass(frozen=True)
class Statistics:
    """Sums over frames, so that those of two chunks add."""

    moments: Floats
    """Of x·xᵀ, where x is 1, the MFCC and the LSP."""
    sums: Floats
    """(components, traits) of the background model."""
    pitches: Floats
    """The voicing at each of `PITCHES_HZ`."""
    treble: float

    @property
    def duration_s(self) -> float:
        return float(self.moments[0, 0] * HOP_S)

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*(getattr(self, key) + value for key, value in vars(other).items()))

    def __mul__(self, weight: float) -> "Statistics":
        return Statistics(*(value * weight for value in vars(self).values()))


class Voice(NamedTuple):
    duration_s: float
    kinds: Floats
    """The probabilities of a low and a high voice in wide band, and then in telephone band."""
    gaussians: Gaussians
    pitches: Floats
    """The pitch's cumulative distribution."""
    supervector: Floats
    """Of unit length."""


def gather(features: Features, background: Background) -> Statistics:
    columns = np.column_stack([np.ones(len(features.mfcc)), features.mfcc, features.lsp])
    return Statistics(
        columns.T @ columns,
        background.occupy(features).T @ traits(features),
        np.bincount(features.pitch, features.voicing + 1e-3, len(PITCHES_HZ)).astype(float),
        float(features.treble.sum()),
    )


def make_voice(statistics: Statistics, background: Background, common: Floats) -> Voice:
    """`common` is the covariance of the MFCC and LSP within a chunk of anyone's."""
    if statistics.duration_s > LONGEST_S:
        statistics *= LONGEST_S / statistics.duration_s
    frames, total = statistics.moments[0, 0], statistics.moments[0, 1:]
    scatter = statistics.moments[1:, 1:] - total[:, None] * (total / frames)
    covariance = (scatter + _PRIOR_FRAMES * common) / (frames + _PRIOR_FRAMES)
    pitches = np.cumsum(statistics.pitches) / statistics.pitches.sum()
    median_hz = np.interp(0.5, pitches, PITCHES_HZ)
    high = expit(np.log(median_hz / _MIDDLE_PITCH_HZ) / _PITCH_DOUBT)
    wide = expit((statistics.treble / frames - _MIDDLE_TREBLE) / _TREBLE_DOUBT)
    supervector = background.supervector(statistics.sums)
    return Voice(
        statistics.duration_s,
        np.array([band * pitch for band in (wide, 1 - wide) for pitch in (1 - high, high)]),
        fit_gaussians(frames, total / frames, covariance),
        pitches,
        supervector / np.sqrt(supervector @ supervector),
    )


def distances(a: Voice, b: Voice) -> Floats:
    """The value of each of `DISTANCES`."""
    further = np.abs(a.pitches - b.pitches).sum(), 1 - a.supervector @ b.supervector
    return np.concatenate([gaussian_distances(a.gaussians, b.gaussians), further])
