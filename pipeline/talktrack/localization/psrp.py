"""P-SRP (5.4): Algorithm 2, returning every candidate for the classifier to judge."""

import numpy as np

from talktrack.directions import axes, delay_of, fit_step, fold, limit_step
from talktrack.jit import Direct, kernel
from talktrack.localization import search
from talktrack.localization.search import GridLocalizer, Space
from talktrack.messages import Correlation
from talktrack.tdoa.mixtures import Mixtures
from talktrack.tdoa.setup import Setup
from talktrack.types import Floats, Integers, Record, Records

_SOLVES = 4


class Psrp(GridLocalizer):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._find = Direct(_search)

    def _search(self, correlation: Correlation, mixtures: Mixtures) -> int:
        return self._find.run(*mixtures, self._space, correlation.pairs_in_use, self._candidates)


@kernel
def _search(
    components: Records,
    counts: Integers,
    dominant: Integers,
    space: Space,
    pairs_in_use: int,
    candidates: Records,
) -> int:
    density = _tabulate(components, counts, dominant.shape[1])
    slopes, front, grid, cells, stds = space
    for found, candidate in enumerate(candidates):
        point = search.best_point(density, cells)
        if point < 0:
            return found
        candidate.azimuth, candidate.elevation = grid[point, 0], grid[point, 1]
        _climb(candidate, components, dominant, slopes, front, stds)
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
            top, centre = component.boost * search.height(component), component.mean + lags // 2
            precision = 1 / component.std**2
            for lag in range(component.first, component.stop):
                density[pair, lag] = top * search.bell(precision * (lag - centre) ** 2)
    return density


@kernel
def _climb(
    candidate: Record,
    components: Records,
    dominant: Integers,
    slopes: Floats,
    front: Floats,
    stds: float,
) -> None:
    """Maximize (5.24) by reweighted least squares, on the components that pass (5.27)."""
    residuals, weights = np.zeros(len(slopes)), np.zeros(len(slopes))
    azimuth, elevation = candidate.azimuth, candidate.elevation
    for _ in range(_SOLVES):
        toward, by_azimuth, by_elevation = axes(azimuth, elevation)
        for pair in range(len(slopes)):
            delay = delay_of(slopes, pair, toward)
            k = search.dominant_at(dominant, pair, delay)
            weights[pair] = 0
            if k >= 0:
                component = components[pair, k]
                residuals[pair], precision = component.mean - delay, 1 / component.std**2
                z_squared = precision * residuals[pair] ** 2
                if z_squared <= stds**2:
                    weights[pair] = (
                        component.boost
                        * search.height(component)
                        * search.bell(z_squared)
                        * precision
                    )
        across, up, _, _ = fit_step(slopes, residuals, weights, by_azimuth, by_elevation)
        azimuth, elevation = azimuth + limit_step(across), elevation + limit_step(up)
    candidate.azimuth, candidate.elevation = fold(azimuth, elevation, front)
