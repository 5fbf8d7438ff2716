"""What all localizers share: the grid, the mixtures, and a candidate's features.

Each tabulates a score per pair and lag, takes the grid point with the best sum, refines it, and
removes that event before it looks for the next.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from talktrack.arrays.directions import axes, delay_of
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel
from talktrack.localization import ksrp
from talktrack.localization.grid import control_grid, unit_vectors
from talktrack.messages import CANDIDATE, NO_CANDIDATES, Correlation
from talktrack.tdoa.mixtures import MixtureFitter, Mixtures
from talktrack.types import Floats, Integers, Record, Records

DISCARDED = -2
"""In `Mixtures.dominant`: the component belongs to an earlier candidate."""
_WORST_ERROR = 9.0
"""A pair's share of the MLE is capped at three standard deviations, and is that with no peak."""


class Space(NamedTuple):
    """The directions that a search tries, and their delays."""

    slopes: Floats
    front: Floats
    grid: Floats
    """(points, 2) of azimuth and elevation."""
    cells: Integers
    """(points, pairs): each point's place in a flattened (pairs, lags)."""
    confidence_stds: float
    """The half-width of an interval of confidence (5.26)."""


def make_space(setup: Setup) -> Space:
    lags, threshold = setup.lags, setup.settings.localization.confidence_threshold
    grid = control_grid(setup.array, lags.slopes)
    cells = lags.cells(unit_vectors(grid))
    return Space(lags.slopes, setup.array.front, grid, cells, math.sqrt(-2 * math.log(threshold)))


class GridLocalizer(ABC):
    """A localizer that starts from the best point of the control grid."""

    def __init__(self, setup: Setup) -> None:
        settings = setup.settings.localization
        self._fitter, self._space = MixtureFitter(setup), make_space(setup)
        self._trust = settings.track_trust
        self._bhattacharyya = settings.similarity == "bhattacharyya"
        self._boost = Direct(ksrp.boost)
        self._candidates = np.zeros(settings.candidates, CANDIDATE)

    def locate(self, correlation: Correlation | None, expected: Records | None = None) -> Records:
        """Candidates, strongest first. With `expected`, the predicted filters, it is K-SRP."""
        if correlation is None:
            return NO_CANDIDATES
        mixtures = self._fitter.fit(correlation)
        if expected is not None:
            components, counts, _ = mixtures
            self._boost.run(
                components, counts, expected, self._space.slopes, self._trust, self._bhattacharyya
            )
        return self._candidates[: self._search(correlation, mixtures)]

    @abstractmethod
    def _search(self, correlation: Correlation, mixtures: Mixtures) -> int:
        """Fill `_candidates`, and say how many there are."""


@kernel
def bell(z_squared: float) -> float:
    """exp(-z²/2) to within 0.01, as (1 - z²/64)³²: five products in place of an exponential."""
    return max(1 - z_squared / 64, 0.0) ** 32


@kernel
def height(component: Record) -> float:
    return float(component.weight / (math.sqrt(2 * math.pi) * component.width))


@kernel
def dominant_at(dominant: Integers, pair: int, delay: float) -> int:
    """The component in whose interval of dominance `delay` lies (5.22); negative with none."""
    return int(dominant[pair, int(delay + dominant.shape[1] / 2)])


@kernel
def best_point(table: Floats, cells: Integers, bounds: Floats) -> int:
    """The grid point with the highest sum over the pairs, or -1 if none is positive.

    No point's sum exceeds its `bounds`, which become the sums that are taken.
    """
    flat, best, best_sum = table.reshape(-1), -1, np.float32(0)
    for point in range(len(cells)):
        if bounds[point] <= best_sum:
            continue
        total = np.float32(0)
        for pair in range(cells.shape[1]):
            total += flat[cells[point, pair]]
        bounds[point] = total
        if total > best_sum:
            best, best_sum = point, total
    return best


@kernel
def describe(
    candidate: Record, components: Records, dominant: Integers, slopes: Floats, pairs_in_use: int
) -> None:
    """The candidate's features, from the weights as they were before K-SRP."""
    toward = axes(candidate.azimuth, candidate.elevation)[0]
    dcp = p_srp = agreement = 0.0
    spent = 0
    for pair in range(len(slopes)):
        delay = delay_of(slopes, pair, toward)
        k = dominant_at(dominant, pair, delay)
        spent += k == DISCARDED
        if k >= 0:
            component = components[pair, k]
            z_squared = ((component.delay - delay) / component.width) ** 2
            dcp += component.weight
            p_srp += height(component) * bell(z_squared)
            agreement += max(_WORST_ERROR - z_squared, 0.0)
    candidate.dcp, candidate.p_srp = dcp / pairs_in_use, p_srp / pairs_in_use
    # Two talkers share the peaks of a few pairs, which then say nothing about the second.
    candidate.mle = _WORST_ERROR - agreement / max(pairs_in_use - spent, pairs_in_use / 2)


@kernel
def discard(
    candidate: Record,
    components: Records,
    dominant: Integers,
    table: Floats,
    slopes: Floats,
    stds: float,
) -> None:
    """Take out the components that lie within `stds` standard deviations of the candidate."""
    toward = axes(candidate.azimuth, candidate.elevation)[0]
    for pair in range(len(slopes)):
        delay = delay_of(slopes, pair, toward)
        k = dominant_at(dominant, pair, delay)
        component = components[pair, max(k, 0)]
        if k >= 0 and abs(component.delay - delay) <= stds * component.width:
            for lag in range(component.first, component.stop):
                table[pair, lag], dominant[pair, lag] = 0, DISCARDED
