"""Directions on the unit sphere, in radians, for use inside kernels."""

import math

from talktrack.jit import kernel
from talktrack.types import Floats

Vector = tuple[float, float, float]

_DAMPING = 0.01
"""A share of the information about both angles. It holds one that the array cannot resolve."""
_NO_INFORMATION = 1e-60
"""Keeps a fit with no weights from 0/0."""
_LINEAR_RANGE = 0.3
"""Over such a step, delays are about linear in the angle."""


@kernel
def wrap(angle: float) -> float:
    """The same angle in (-π, π]."""
    return angle - 2 * math.pi * math.ceil((angle - math.pi) / (2 * math.pi))


@kernel
def dot(a: Vector | Floats, b: Vector | Floats) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def delay_of(slopes: Floats, row: int, toward: Vector) -> float:
    """A pair's or a microphone's delay (4.3), in the unit of `slopes`."""
    return dot((slopes[row, 0], slopes[row, 1], slopes[row, 2]), toward)


@kernel
def axes(azimuth: float, elevation: float) -> tuple[Vector, Vector, Vector]:
    """The unit vector toward a direction, and its derivatives by azimuth and by elevation."""
    cos_a, sin_a = math.cos(azimuth), math.sin(azimuth)
    cos_e, sin_e = math.cos(elevation), math.sin(elevation)
    return (
        (cos_e * cos_a, cos_e * sin_a, sin_e),
        (-cos_e * sin_a, cos_e * cos_a, 0.0),
        (-sin_e * cos_a, -sin_e * sin_a, cos_e),
    )


@kernel
def fold(azimuth: float, elevation: float, front: Floats) -> tuple[float, float]:
    """The direction, or its mirror image where it lies behind the plane with normal `front`."""
    toward = axes(azimuth, elevation)[0]
    depth = 2 * min(dot(toward, front), 0.0)
    if not depth and abs(elevation) < math.pi / 2:
        return wrap(azimuth), elevation
    x, y, z = (
        toward[0] - depth * front[0],
        toward[1] - depth * front[1],
        toward[2] - depth * front[2],
    )
    return wrap(math.atan2(y, x)), math.atan2(z, math.hypot(x, y))


@kernel
def fit_step(
    slopes: Floats, residuals: Floats, weights: Floats, by_azimuth: Vector, by_elevation: Vector
) -> tuple[float, float, float, float]:
    """The change of direction that best explains the `residuals` of the delays `slopes`·direction.

    One step of weighted least squares (5.29). Returns the steps in azimuth and elevation, and the
    information about each.
    """
    aa = ae = ee = pull_a = pull_e = 0.0
    for row in range(len(residuals)):
        a, e = delay_of(slopes, row, by_azimuth), delay_of(slopes, row, by_elevation)
        aa += weights[row] * a * a
        ae += weights[row] * a * e
        ee += weights[row] * e * e
        pull_a += weights[row] * a * residuals[row]
        pull_e += weights[row] * e * residuals[row]
    return solve_step(aa, ae, ee, pull_a, pull_e)


@kernel
def solve_step(
    aa: float, ae: float, ee: float, pull_a: float, pull_e: float
) -> tuple[float, float, float, float]:
    """The same from the normal equations, whose matrix is [[aa, ae], [ae, ee]]."""
    damping = _DAMPING * (aa + ee) + _NO_INFORMATION
    aa, ee = aa + damping, ee + damping
    determinant = aa * ee - ae * ae
    step_a = (ee * pull_a - ae * pull_e) / determinant
    step_e = (aa * pull_e - ae * pull_a) / determinant
    return step_a, step_e, determinant / ee, determinant / aa


@kernel
def limit_step(step: float) -> float:
    """Cut a step of `fit_step` to the range in which it holds."""
    return min(max(step, -_LINEAR_RANGE), _LINEAR_RANGE)
