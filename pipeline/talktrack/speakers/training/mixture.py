"""Fit the background model."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import svds

from talktrack.speakers.background import Background, posteriors, sounds, traits
from talktrack.speakers.features import Features
from talktrack.types import Floats

_COMPONENTS = 64
_ITERATIONS = 15
_LEAST_VARIANCE = 0.02
"""A component's least variance, against all frames': voicing is often exactly 0 or 1."""
_NUISANCES = 128


def fit_mixture(features: Features, rng: np.random.Generator) -> Background:
    """By EM, with diagonal covariances. It has no nuisances yet."""
    frames = sounds(features)
    width = frames.shape[1] // 2
    overall = frames[:, :width].var(axis=0)
    means = rng.choice(frames[:, :width], _COMPONENTS, replace=False)
    variances, counts = np.tile(overall, (_COMPONENTS, 1)), np.ones((_COMPONENTS, 1))
    for _ in range(_ITERATIONS):
        offset = np.log(counts) - (np.log(variances) + means**2 / variances).sum(1)[:, None] / 2
        components = np.hstack([means / variances, -0.5 / variances, offset], dtype=np.float32).T
        sums = posteriors(frames @ components).T @ frames
        counts = sums[:, -1:] + 1e-6
        means = sums[:, :width] / counts
        variances = np.maximum(sums[:, width:-1] / counts - means**2, _LEAST_VARIANCE * overall)
    values = traits(features)[:, 1:]
    none = np.zeros((0, _COMPONENTS * values.shape[1]), np.float32)
    shares = Background(components, none, none, none).occupy(features)
    shares /= shares.sum(axis=0) + 1e-6
    means = shares.T @ values
    variances = np.maximum(shares.T @ values**2 - means**2, _LEAST_VARIANCE * values.var(axis=0))
    return Background(components, means, np.sqrt(variances), none)


def fit_nuisances(background: Background, supervectors: Sequence[Floats]) -> Background:
    """Whiten how one person's (chunks, supervector) differ, as far as the data shows it."""
    departures = np.vstack([own - own.mean(axis=0) for own in supervectors])
    count = min(_NUISANCES, len(departures) // 4)
    _, singular, directions = svds(departures, count, random_state=0)
    variances, floor = singular**2 / len(departures), (departures**2).mean()
    removed = 1 - np.sqrt((variances.min() + floor) / (variances + floor))
    return background._replace(nuisances=np.sqrt(removed)[:, None] * directions)
