"""Search for the order of the channels that explains the delays."""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from talktrack.health.fit import Fit
from talktrack.types import Flags, Floats, Integers

_EXHAUSTIVE = 8
"""With up to this many microphones every order is tried. With more, swaps descend to the best."""
_RESTARTS = 150
_SHORTLIST = 400
_LEAST_BOWL_M2 = 0.005
"""With less, as on a circle, a near talker bends the leads by a few millimetres at most."""
_UNEXPLAINED_SHARE = 0.2
"""A repair may leave this share of the onsets unexplained."""
_RIVAL_RATIO, _RIVAL_SLACK = 1.5, 0.2
"""Another order fits as well if its error is within this ratio and this share of the slack."""
_CONGRUENT = 0.03
"""Two orders only turn or mirror the array if no distance changes by this share of the largest."""


class Order(NamedTuple):
    """An order of the channels that fits the sound."""

    sources: Integers
    """For each position, the microphone whose channel belongs there."""
    is_sure: bool
    """Whether every order that fits as well is this one turned or mirrored."""
    is_lone_swap: bool
    """Whether it only swaps two channels, and every other such swap that fits as well is alike."""


def explains(misfits: Flags) -> bool:
    return bool(misfits.mean() <= _UNEXPLAINED_SHARE)


def find_order(positions_m: Floats, lead_m: Floats) -> Order | None:
    """Of the orders that fit best, the one that moves the fewest channels."""
    count = len(positions_m)
    directions = lead_m / (np.linalg.norm(lead_m, axis=1, keepdims=True) + 1e-9)
    scatter = directions.T @ directions
    shortlists = [_shortlist(scatter, shapes @ shapes.T) for shapes in _wave_shapes(positions_m)]
    orders = np.unique(np.concatenate(shortlists), axis=0)
    fits = [Fit(positions_m, lead_m[:, order]) for order in orders]
    # The size may be wrong too, but an order that needs no such excuse is better.
    kept = [n for n, fit in enumerate(fits) if explains(fit.misfits)] or [
        n for n, fit in enumerate(fits) if explains(fit.misshapen)
    ]
    if not kept:
        return None
    error_m = np.array([np.abs(fits[n].error_m).max(axis=1).mean() for n in kept])
    worst_m = _RIVAL_RATIO * error_m.min() + _RIVAL_SLACK * fits[0].slack_m.min()
    rivals = orders[kept][error_m <= worst_m]
    moves = (rivals != np.arange(count)).sum(axis=1)
    best = np.lexsort([error_m[error_m <= worst_m], moves])[0]
    distance_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)
    layouts_m = _reordered(distance_m, np.argsort(rivals, axis=1))
    alike = np.abs(layouts_m - layouts_m[best]).max(axis=(1, 2)) < _CONGRUENT * distance_m.max()
    return Order(rivals[best], bool(alike.all()), moves[best] == 2 and alike[moves == 2].all())


def _wave_shapes(positions_m: Floats) -> list[Floats]:
    """Orthonormal bases of the leads: of far talkers, and of near ones where those differ."""
    squares_m2 = ((positions_m - positions_m.mean(axis=0)) ** 2).sum(axis=1)
    far, bowl_m2 = Fit(positions_m, squares_m2[None]).shapes, squares_m2 - squares_m2.mean()
    bowl_m2 -= far @ far.T @ bowl_m2
    if (depth_m2 := np.linalg.norm(bowl_m2)) < _LEAST_BOWL_M2:
        return [far]
    return [far, np.c_[far, bowl_m2 / depth_m2]]


def _shortlist(scatter: Floats, projection: Floats) -> Integers:
    orders = (
        np.array(list(permutations(range(len(scatter)))))
        if len(scatter) <= _EXHAUSTIVE
        else _local_optima(scatter, projection)
    )
    return orders[np.argsort(-_explained(orders, scatter, projection))[:_SHORTLIST]]


def _reordered(square: Floats, orders: Integers) -> Floats:
    return square[orders[:, :, None], orders[:, None, :]]


def _explained(orders: Integers, scatter: Floats, projection: Floats) -> Floats:
    """For each order, how much of the leads lies among those that waves give."""
    explained: Floats = (_reordered(scatter, orders) * projection).sum(axis=(1, 2))
    return explained


def _local_optima(scatter: Floats, projection: Floats) -> Integers:
    count, rng = len(scatter), np.random.default_rng(0)
    swaps = np.tile(np.arange(count), (count * (count - 1) // 2 + 1, 1))  # the first swaps nothing
    for swap, (i, k) in zip(swaps[1:], combinations(range(count), 2), strict=True):
        swap[[i, k]] = k, i
    optima = []
    for order in (np.arange(count), *(rng.permutation(count) for _ in range(_RESTARTS))):
        while best := _explained(order[swaps], scatter, projection).argmax():
            order = order[swaps[best]]
        optima.append(order)
    return np.unique(optima, axis=0)
