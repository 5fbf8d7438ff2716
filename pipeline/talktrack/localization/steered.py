"""Localizers that steer the GCCs themselves: SRP-PHAT (5.1), C-SRP (5.5) and MCCC.

Each refines its coarse grid point on ever finer local grids, down to under half a degree, and
zeroes that event's intervals of dominance before it looks for the next (Algorithm 4).
"""

import math

import numpy as np

from talktrack.arrays.directions import axes, delay_of, fold
from talktrack.jit import kernel
from talktrack.localization import search
from talktrack.localization.search import GridLocalizer, Space
from talktrack.messages import Correlation
from talktrack.tdoa.mixtures import Mixtures
from talktrack.types import Floats, Record, Records

_SRP, _CSRP, _MCCC = range(3)
_STEPS = tuple(math.radians(8 / 2**halvings) for halvings in range(6))
_MCCC_LOADING = 1.5
"""On the diagonal, so that a few alike microphones cannot make the determinant vanish."""


class Srp(GridLocalizer):
    """The steered response power with the phase transform."""

    _method = _SRP

    def _search(self, correlation: Correlation, mixtures: Mixtures) -> int:
        return _search(correlation, mixtures, self._space, self._method, self._candidates)


class Csrp(Srp):
    """The cumulative steered response power."""

    _method = _CSRP


class Mccc(Srp):
    """The multichannel cross-correlation coefficient."""

    _method = _MCCC


@kernel
def _search(
    correlation: Correlation, mixtures: Mixtures, space: Space, method: int, candidates: Records
) -> int:
    components, counts, dominant = mixtures
    gcc = correlation.values.copy()
    table = np.empty_like(gcc)
    # MCCC's matrix has a row for each microphone; SRP needs none.
    size = len(correlation.in_use) if method == _MCCC else 0
    matrix, diagonal = np.empty((size, size)), _MCCC_LOADING * correlation.full_scale
    for found, candidate in enumerate(candidates):
        for pair in range(len(counts)):
            for lag in range(gcc.shape[1]):
                k = dominant[pair, lag]
                boost = components[pair, k].boost if k >= 0 else 1.0
                # C-SRP scores a region by the whole mass of its intervals (5.34).
                mass = components[pair, k].weight if k >= 0 else 0.0
                table[pair, lag] = boost * (mass if method == _CSRP else gcc[pair, lag])
        point = search.best_point(table, space.cells, np.full(len(space.cells), np.float32(np.inf)))
        if point < 0:
            return found
        if method == _MCCC:
            powers = np.array(
                [_power(a, e, table, space.slopes, matrix, diagonal) for a, e in space.grid]
            )
            point = int(powers.argmax())
        candidate.azimuth, candidate.elevation = space.grid[point, 0], space.grid[point, 1]
        _refine(candidate, gcc, space, matrix, diagonal)
        search.describe(candidate, components, dominant, space.slopes, correlation.pairs_in_use)
        search.discard(candidate, components, dominant, gcc, space.slopes, math.inf)
    return len(candidates)


@kernel
def _refine(candidate: Record, gcc: Floats, space: Space, matrix: Floats, diagonal: float) -> None:
    azimuth, elevation = candidate.azimuth, candidate.elevation
    best = _power(azimuth, elevation, gcc, space.slopes, matrix, diagonal)
    ups = (0, -1, 1) if space.grid[:, 1].any() else (0, 0, 0)  # a line hears no elevation
    for step in _STEPS:
        centre = azimuth, elevation
        for across in (0, -1, 1):
            for up in ups:
                a, e = centre[0] + across * step, centre[1] + up * step
                power = _power(a, e, gcc, space.slopes, matrix, diagonal)
                if power > best:
                    best, azimuth, elevation = power, a, e
    candidate.azimuth, candidate.elevation = fold(azimuth, elevation, space.front)


@kernel
def _power(
    azimuth: float, elevation: float, gcc: Floats, slopes: Floats, matrix: Floats, diagonal: float
) -> float:
    """SRP (5.9); or, given a `matrix` to work in, -log det of the steered correlation matrix."""
    toward, total = axes(azimuth, elevation)[0], 0.0
    if not len(matrix):
        for pair in range(len(slopes)):
            total += _interpolate(gcc, pair, delay_of(slopes, pair, toward))
        return total
    pair = 0
    for i in range(len(matrix)):
        matrix[i, i] = 1
        for k in range(i + 1, len(matrix)):
            # A determinant cannot tell a trough from a peak.
            matrix[i, k] = (
                max(_interpolate(gcc, pair, delay_of(slopes, pair, toward)), 0.0) / diagonal
            )
            pair += 1
    determinant = 1.0
    for i in range(len(matrix)):  # Gaussian elimination on the upper triangle
        pivot = max(matrix[i, i], 1e-3)
        determinant *= pivot
        for k in range(i + 1, len(matrix)):
            for column in range(k, len(matrix)):
                matrix[k, column] -= matrix[i, k] * matrix[i, column] / pivot
    return -math.log(determinant)


@kernel
def _interpolate(gcc: Floats, pair: int, delay: float) -> float:
    """The cubic through the four nearest lags."""
    position = delay + gcc.shape[1] // 2
    lag = int(position)
    t = position - lag
    return float(
        gcc[pair, lag - 1] * -t * (t - 1) * (t - 2) / 6
        + gcc[pair, lag] * (t + 1) * (t - 1) * (t - 2) / 2
        + gcc[pair, lag + 1] * -(t + 1) * t * (t - 2) / 2
        + gcc[pair, lag + 2] * (t + 1) * t * (t - 1) / 6
    )
