"""From the mixtures to what a single-talker filter observes. Delays are in lags."""

import math

import numpy as np

from talktrack.arrays.directions import axes, delay_of
from talktrack.jit import kernel
from talktrack.localization.ksrp import PEAK_VAR, predict_delays, similarity
from talktrack.types import Floats, Integers, Record, Records


@kernel
def delays_at(azimuth: float, elevation: float, slopes: Floats) -> Floats:
    """The measurement model (7.2)."""
    toward = axes(azimuth, elevation)[0]
    return np.array([delay_of(slopes, pair, toward) for pair in range(len(slopes))])


@kernel
def focus(
    components: Records,
    counts: Integers,
    track: Record,
    slopes: Floats,
    delay_var: float,
    gate: float,
    by_similarity: bool,
    bhattacharyya: bool,
) -> None:
    """Set each component's `boost`: 0 outside the gate (7.8), else its similarity (7.11) or 1."""
    mean, var = predict_delays(track, slopes)
    for pair in range(len(counts)):
        for component in components[pair, : counts[pair]]:
            gap = component.delay - mean[pair]
            if gap**2 > gate * (var[pair] + delay_var):
                component.boost = 0
            elif by_similarity:
                component.boost = similarity(
                    gap, var[pair] + PEAK_VAR, component.width**2, bhattacharyya
                )


@kernel
def estimate_delays(components: Records, counts: Integers, by_mean: bool) -> Floats:
    """Each pair's mean (4.25) or maximum (4.24) estimate; NaN for a pair with no peak."""
    delays = np.full(len(counts), math.nan)
    for pair in range(len(counts)):
        mixture, mass, moment, highest = components[pair, : counts[pair]], 0.0, 0.0, 0.0
        for component in mixture:
            weight = component.boost * component.weight
            mass, moment = mass + weight, moment + weight * component.delay
            # Components barely overlap, so the mixture is highest at one of their means.
            if weight / component.width > highest:
                highest, delays[pair] = weight / component.width, component.delay
        if by_mean and mass > 0:
            delays[pair] = moment / mass
    return delays


@kernel
def draw_observations(
    components: Records,
    counts: Integers,
    expected: Floats,
    hypotheses: int,
    rng: np.random.Generator,
) -> Floats:
    """(hypotheses, pairs), drawn by weight, the nearest to `expected` together first (7.1.2.3)."""
    drawn = np.full((hypotheses, len(counts)), math.nan)
    for pair in range(len(counts)):
        mixture = components[pair, : counts[pair]]
        weights = np.array([component.boost * component.weight for component in mixture])
        if weights.sum() > 0:
            gaps = np.array([abs(component.delay - expected[pair]) for component in mixture])
            order = np.argsort(gaps, kind="mergesort")
            for row, k in enumerate(resample(weights[order], hypotheses, rng)):
                drawn[row, pair] = mixture[order[k]].delay
    return drawn


@kernel
def resample(weights: Floats, count: int, rng: np.random.Generator) -> Integers:
    """`count` indices in rising order, by systematic sampling."""
    edges = np.cumsum(weights)
    points = (np.arange(count) + rng.random()) * (edges[-1] / count)
    indices: Integers = np.minimum(np.searchsorted(edges, points, side="right"), len(weights) - 1)
    return indices
