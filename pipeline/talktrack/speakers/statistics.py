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
_MIDDLE_PITCH_HZ, _PITCH_SPREAD = 160.0, 0.05
"""Between most men and most women, and its spread as a ratio."""
_MIDDLE_TREBLE, _TREBLE_SPREAD = -7.5, 0.4
"""Between a telephone and a dull microphone, likewise."""
_SUMS = ("moments", "sums", "pitches", "treble")


@dataclass
class Statistics:
    """The maximum-entropy model's description of speech: sums over frames, so that two add."""

    moments: Floats
    """The sum of x·xᵀ, where x is 1, the MFCC and the LSP."""
    sums: Floats
    """(components, traits) of the background model."""
    pitches: Floats
    """The voicing at each of `PITCHES_HZ`."""
    treble: float
    fitted: "Fitted | None" = None
    """What the model made of these, once it compared them."""

    @property
    def duration_s(self) -> float:
        return float(self.moments[0, 0] * HOP_S)

    def plus(self, other: "Statistics", weight: float = 1.0) -> "Statistics":
        return Statistics(*(getattr(self, key) + weight * getattr(other, key) for key in _SUMS))

    def times(self, weight: float) -> "Statistics":
        return Statistics(*(getattr(self, key) * weight for key in _SUMS))

    def at_most(self, longest_s: float) -> "Statistics":
        return self.times(longest_s / self.duration_s) if self.duration_s > longest_s else self


class Fitted(NamedTuple):
    """The models of one chunk of speech, between which distances are taken."""

    duration_s: float
    kinds: Floats
    """The probabilities of a low and a high voice in wide band, and then in telephone band."""
    gaussians: Gaussians
    pitches: Floats
    """The pitch's cumulative distribution."""
    supervector: Floats
    """The background model's adapted means, at unit length."""


def gather(features: Features, background: Background) -> Statistics:
    columns = np.column_stack([np.ones(len(features.mfcc)), features.mfcc, features.lsp])
    return Statistics(
        columns.T @ columns,
        background.occupy(features).T @ traits(features),
        np.bincount(features.pitch, features.voicing + 1e-3, len(PITCHES_HZ)).astype(float),
        float(features.treble.sum()),
    )


def fit_statistics(statistics: Statistics, background: Background, common: Floats) -> Fitted:
    """`common` is the covariance of the MFCC and LSP within a chunk of anyone's."""
    statistics = statistics.at_most(LONGEST_S)
    frames, total = statistics.moments[0, 0], statistics.moments[0, 1:]
    scatter = statistics.moments[1:, 1:] - total[:, None] * (total / frames)
    covariance = (scatter + _PRIOR_FRAMES * common) / (frames + _PRIOR_FRAMES)
    pitches = np.cumsum(statistics.pitches) / statistics.pitches.sum()
    median_hz = np.interp(0.5, pitches, PITCHES_HZ)
    high = expit(np.log(median_hz / _MIDDLE_PITCH_HZ) / _PITCH_SPREAD)
    wide = expit((statistics.treble / frames - _MIDDLE_TREBLE) / _TREBLE_SPREAD)
    supervector = background.supervector(statistics.sums)
    return Fitted(
        statistics.duration_s,
        np.array([band * pitch for band in (wide, 1 - wide) for pitch in (1 - high, high)]),
        fit_gaussians(frames, total / frames, covariance),
        pitches,
        supervector / np.sqrt(supervector @ supervector),
    )


def distances(a: Fitted, b: Fitted) -> Floats:
    """The value of each of `DISTANCES`."""
    further = np.abs(a.pitches - b.pitches).sum(), 1 - a.supervector @ b.supervector
    return np.concatenate([gaussian_distances(a.gaussians, b.gaussians), further])
