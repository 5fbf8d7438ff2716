"""P-SRP (5.4): Algorithm 2, returning every candidate for the classifier to judge."""

import math

import numpy as np

from talktrack.arrays.directions import axes, delay_of, fit_step, fold, limit_step
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel
from talktrack.localization import search
from talktrack.localization.search import GridLocalizer, Space
from talktrack.messages import Correlation
from talktrack.tdoa.mixtures import Mixtures
from talktrack.types import Floats, Integers, Record, Records

_MOST_SOLVES = 4
_SETTLED = math.radians(0.1)
"""A step this short ends the climb: a candidate's error is many times as large."""


class Psrp(GridLocalizer):
    """The probabilistic steered response power."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._find = Direct(_search)

    def _search(self, correlation: Correlation, mixtures: Mixtures) -> int:
        return self._find.run(mixtures, self._space, correlation.pairs_in_use, self._candidates)


@kernel
def _search(mixtures: Mixtures, space: Space, pairs_in_use: int, candidates: Records) -> int:
    components, counts, dominant = mixtures.components, mixtures.counts, mixtures.dominant
    density = _tabulate(components, counts, dominant.shape[1])
    slopes, grid, cells, stds = space.slopes, space.grid, space.cells, space.confidence_stds
    bounds = np.full(len(cells), np.float32(np.inf))  # discarding only lowers the density
    for found, candidate in enumerate(candidates):
        point = search.best_point(density, cells, bounds)
        if point < 0:
            return found
        candidate.azimuth, candidate.elevation = grid[point, 0], grid[point, 1]
        _climb(candidate, components, dominant, space)
        search.describe(candidate, components, dominant, slopes, pairs_in_use)
        search.discard(candidate, components, dominant, density, slopes, stds)
    return len(candidates)


@kernel
def _tabulate(components: Records, counts: Integers, lags: int) -> Floats:
    """(pairs, lags): each boosted component on its own interval of dominance (5.23)."""
    density = np.zeros((len(counts), lags), np.float32)
    for pair in range(len(counts)):
        for k in range(counts[pair]):
            component = components[pair, k]
            top, centre = component.boost * search.height(component), component.delay + lags // 2
            precision = 1 / component.width**2
            for lag in range(component.first, component.stop):
                density[pair, lag] = top * search.bell(precision * (lag - centre) ** 2)
    return density


@kernel
def _climb(candidate: Record, components: Records, dominant: Integers, space: Space) -> None:
    """Maximize (5.24) by reweighted least squares, on the components that pass (5.27)."""
    slopes, stds = space.slopes, space.confidence_stds
    residuals, weights = np.zeros(len(slopes)), np.zeros(len(slopes))
    azimuth, elevation = candidate.azimuth, candidate.elevation
    for _ in range(_MOST_SOLVES):
        toward, by_azimuth, by_elevation = axes(azimuth, elevation)
        for pair in range(len(slopes)):
            delay = delay_of(slopes, pair, toward)
            k = search.dominant_at(dominant, pair, delay)
            weights[pair] = 0
            if k >= 0:
                component = components[pair, k]
                residuals[pair], precision = component.delay - delay, 1 / component.width**2
                z_squared = precision * residuals[pair] ** 2
                if z_squared <= stds**2:
                    density = component.boost * search.height(component) * search.bell(z_squared)
                    weights[pair] = density * precision
        across, up, _, _ = fit_step(slopes, residuals, weights, by_azimuth, by_elevation)
        azimuth, elevation = azimuth + limit_step(across), elevation + limit_step(up)
        if math.hypot(across, up) < _SETTLED:
            break
    candidate.azimuth, candidate.elevation = fold(azimuth, elevation, space.front)
