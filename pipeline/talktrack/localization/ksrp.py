"""K-SRP (7.2.3): raise the mixture components that lie where the tracks expect them."""

import math

import numpy as np

from talktrack.arrays.directions import axes, delay_of
from talktrack.jit import kernel
from talktrack.messages import ACTIVE, INACTIVE
from talktrack.types import Floats, Integers, Record, Records

_SPREAD = math.sqrt(2.5)  # √(d + κ) of (7.24): with κ = 1/2, the five points weigh the same
SIGMA_POINTS = ((0.0, 0.0), (_SPREAD, 0.0), (-_SPREAD, 0.0), (0.0, _SPREAD), (0.0, -_SPREAD))
PEAK_VAR = 1.0
"""In lags², added to a prediction's variance: it is compared with a peak, which has a width."""


@kernel
def predict_delays(track: Record, slopes: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each pair's delay, by the unscented transform (7.24-7.26)."""
    mean, var = np.zeros(len(slopes)), np.zeros(len(slopes))
    for across, up in SIGMA_POINTS:
        azimuth = track.azimuth + across * math.sqrt(track.azimuth_var)
        toward = axes(azimuth, track.elevation + up * math.sqrt(track.elevation_var))[0]
        for pair in range(len(slopes)):
            delay = delay_of(slopes, pair, toward)
            mean[pair] += delay / len(SIGMA_POINTS)
            var[pair] += delay**2 / len(SIGMA_POINTS)
    for pair in range(len(slopes)):
        var[pair] -= mean[pair] ** 2
    return mean, var


@kernel
def similarity(gap: float, predicted_var: float, var: float, bhattacharyya: bool) -> float:
    """How alike two Gaussians `gap` apart are, by Bhattacharyya (7.10) or by divergence (7.9)."""
    if bhattacharyya:
        total = predicted_var + var
        return math.sqrt(2 * math.sqrt(predicted_var * var) / total) * math.exp(
            -(gap**2) / (4 * total)
        )
    ratio = predicted_var / var
    return 1 / (1 + 0.5 * (ratio + gap**2 / var - 1 - math.log(ratio)))


@kernel
def boost(
    components: Records,
    counts: Integers,
    filters: Records,
    slopes: Floats,
    trust: float,
    bhattacharyya: bool,
) -> None:
    """Set each component's `boost` (7.27, 7.29). The total weight stays; with no track, all do."""
    scores = np.zeros(components.shape)
    for track in filters:
        if track.state in (ACTIVE, INACTIVE):
            mean, var = predict_delays(track, slopes)
            for pair in range(len(counts)):
                for k in range(counts[pair]):
                    component = components[pair, k]
                    gap, width = component.delay - mean[pair], component.width**2
                    scores[pair, k] += similarity(gap, var[pair] + PEAK_VAR, width, bhattacharyya)
    mass = boosted_mass = 0.0
    for pair in range(len(counts)):
        for k in range(counts[pair]):
            mass += components[pair, k].weight
            boosted_mass += components[pair, k].weight * scores[pair, k]
    if boosted_mass > 0:
        for pair in range(len(counts)):
            for k in range(counts[pair]):
                components[pair, k].boost = (
                    1 - trust + trust * scores[pair, k] * mass / boosted_mass
                )
