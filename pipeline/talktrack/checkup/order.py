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
_UNEXPLAINED_SHARE = 0.2
"""A repair may leave this share of the onsets unexplained."""
_RIVAL_RATIO, _RIVAL_SLACK = 1.5, 0.2
"""Another order fits as well if its error is within this ratio and this share of the slack."""
_CONGRUENT = 0.03
"""Two orders only turn or mirror the array if no distance changes by this share of the largest."""


class Order(NamedTuple):
    sources: Integers
    """For each position, the microphone whose channel belongs there."""
    is_sure: bool
    """Whether every order that fits as well is this one turned or mirrored."""


def explains(misfits: Flags) -> bool:
    return bool(misfits.mean() <= _UNEXPLAINED_SHARE)


def find_order(positions_m: Floats, lead_m: Floats) -> Order | None:
    """Of the orders that fit best, the one that moves the fewest channels."""
    count, shapes = len(positions_m), Fit(positions_m, lead_m).shapes
    directions = lead_m / (np.linalg.norm(lead_m, axis=1, keepdims=True) + 1e-9)
    scatter, projection = directions.T @ directions, shapes @ shapes.T
    orders = (
        np.array(list(permutations(range(count))))
        if count <= _EXHAUSTIVE
        else _local_optima(scatter, projection)
    )
    orders = orders[np.argsort(-_explained(orders, scatter, projection))[:_SHORTLIST]]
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
    best = rivals[(rivals != np.arange(count)).sum(axis=1).argmin()]
    distance_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)
    layouts_m = _reordered(distance_m, np.argsort([best, *rivals], axis=1))
    return Order(best, bool(np.abs(layouts_m - layouts_m[0]).max() < _CONGRUENT * distance_m.max()))


def _reordered(square: Floats, orders: Integers) -> Floats:
    return square[orders[:, :, None], orders[:, None, :]]


def _explained(orders: Integers, scatter: Floats, projection: Floats) -> Floats:
    """For each order, how much of the leads lies among those that plane waves give."""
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
