"""The acoustic event joint distribution (5.6): Algorithm 5, in logarithms."""

import math

import numpy as np

from talktrack.arrays.directions import axes, delay_of, dot, fit_step, fold, limit_step
from talktrack.jit import kernel
from talktrack.localization import search
from talktrack.localization.search import GridLocalizer, Space
from talktrack.messages import Correlation
from talktrack.tdoa.mixtures import Mixtures
from talktrack.types import Floats, Integers, Record, Records

_SOLVES = 4
_LEAST_WEIGHT = 0.01
"""What a pair with no peak counts for, so that one pair cannot veto a direction."""
_SAME_REGION = math.cos(math.radians(15))


class Aejd(GridLocalizer):
    """The localizer that takes the region with the highest joint weight."""

    def _search(self, correlation: Correlation, mixtures: Mixtures) -> int:
        return _search(mixtures, self._space, correlation.pairs_in_use, self._candidates)


@kernel
def _search(mixtures: Mixtures, space: Space, pairs_in_use: int, candidates: Records) -> int:
    components, counts, dominant = mixtures.components, mixtures.counts, mixtures.dominant
    regions = dominant.reshape(-1)[space.cells.reshape(-1)].reshape(space.cells.shape)
    log_weights = np.zeros(components.shape)
    for pair in range(len(counts)):
        for k in range(counts[pair]):
            component = components[pair, k]
            log_weights[pair, k] = math.log1p(component.boost * component.weight / _LEAST_WEIGHT)
    mass = np.zeros(len(regions))  # Each region's joint weight (5.43)
    for point in range(len(regions)):
        for pair, k in enumerate(regions[point]):
            mass[point] += log_weights[pair, k] if k >= 0 else 0
    for found, candidate in enumerate(candidates):
        best = mass.argmax()
        if mass[best] <= 0:
            return found
        candidate.azimuth, candidate.elevation = space.grid[best, 0], space.grid[best, 1]
        _minimize_error(candidate, components, regions[best], space.slopes, space.front)
        search.describe(candidate, components, dominant, space.slopes, pairs_in_use)
        candidate.dcp = _joint_weight(components, regions[best], pairs_in_use)
        # Remove the regions that hold this event, or most of its components. The components
        # stay, for other talkers to share.
        shared = np.where(regions[best] >= 0, regions[best], search.DISCARDED)
        toward = axes(candidate.azimuth, candidate.elevation)[0]
        for point, (azimuth, elevation) in enumerate(space.grid):
            near = dot(axes(azimuth, elevation)[0], toward) > _SAME_REGION
            if mass[point] > 0 and (near or 2 * (regions[point] == shared).sum() > pairs_in_use):
                mass[point] = 0
    return len(candidates)


@kernel
def _joint_weight(components: Records, region: Integers, pairs_in_use: int) -> float:
    """The DCP of (6.2), as a geometric mean."""
    total = 0.0
    for pair, k in enumerate(region):
        total += math.log1p(components[pair, k].weight / _LEAST_WEIGHT) if k >= 0 else 0
    return _LEAST_WEIGHT * math.expm1(total / pairs_in_use)


@kernel
def _minimize_error(
    candidate: Record, components: Records, region: Integers, slopes: Floats, front: Floats
) -> None:
    """Minimize the maximum likelihood error (5.44), with the components of the region."""
    residuals, weights = np.zeros(len(slopes)), np.zeros(len(slopes))
    azimuth, elevation = candidate.azimuth, candidate.elevation
    for _ in range(_SOLVES):
        toward, by_azimuth, by_elevation = axes(azimuth, elevation)
        for pair, k in enumerate(region):
            if k >= 0:
                residuals[pair] = components[pair, k].delay - delay_of(slopes, pair, toward)
                weights[pair] = 1 / components[pair, k].width ** 2
        across, up, _, _ = fit_step(slopes, residuals, weights, by_azimuth, by_elevation)
        azimuth, elevation = azimuth + limit_step(across), elevation + limit_step(up)
    candidate.azimuth, candidate.elevation = fold(azimuth, elevation, front)
