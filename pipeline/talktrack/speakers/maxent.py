"""One expert (V.A, V.B): thresholds on the distances, and the maximum-entropy model over them.

A binary feature f(x, b) is 1 where its threshold predicts the class b, and so (12) comes to
log q(different)/q(same) = Σ λ·vote, with a vote of +1 above the threshold and -1 below it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from talktrack.types import Flags, Floats

THRESHOLDS = 9
_THETAS = np.linspace(1, 5, THRESHOLDS)
_NEWTON_STEPS = 3
_LONGEST_STEP = 1.0
"""Newton's method overshoots where the likelihood is flat."""
_ROUGH, _EXACT = 1e-3, 1e-5
"""How nearly the constraints (15) must hold: while features are chosen, and in the end."""
_MOST_ITERATIONS = 20_000


def choose_thresholds(distances: Floats, different: Flags, is_bic: Flags) -> Floats:
    """(distances, 9) from (pairs, distances): from one class's mean to the other's (Fig. 2)."""
    logs = np.log(np.maximum(distances, np.finfo(np.float32).tiny))
    same, other = logs[~different], logs[different]
    between = np.linspace(same.mean(axis=0), other.mean(axis=0), 201)

    def log_density(members: Floats) -> Floats:
        std = members.std(axis=0) + 1e-12
        density: Floats = -(((between - members.mean(axis=0)) / std) ** 2) / 2 - np.log(std)
        return density

    crossing = np.abs(log_density(same) - log_density(other)).argmin(axis=0)
    middle, half = between[crossing, np.arange(len(crossing))], THRESHOLDS // 2 + 1
    steps = [np.linspace(between[0], middle, half), np.linspace(middle, between[-1], half)[1:]]
    return np.where(is_bic[:, None], _THETAS, np.exp(np.vstack(steps).T))


def votes(distances: Floats, thresholds: Floats) -> Floats:
    """(pairs, features) of ±1, by (10)."""
    above = distances[:, :, None] > thresholds
    return np.where(above, np.float32(1), np.float32(-1)).reshape(len(distances), -1)


class Trials(NamedTuple):
    """The pairs that an expert learns from."""

    votes: Floats
    """(pairs, features)."""
    different: Floats
    """Each pair's label, from 0 to 1."""
    shares: Floats
    """Each pair's weight: the empirical distribution (14). They sum to 1."""

    def of(self, features: list[int]) -> "Trials":
        return self._replace(votes=self.votes[:, features].astype(float))


def induce(trials: Trials, most: int, least_gain: float) -> Floats:
    """Each feature's λ: add the one that gains most (16), refit all, and repeat.

    `least_gain` is in nats per pair.
    """
    weights = np.zeros(trials.votes.shape[1])
    active: list[int] = []
    for _ in range(most):
        steps, gains = best_steps(trials, trials.votes @ weights.astype(np.float32))
        gains[active] = 0
        if gains[best := int(gains.argmax())] < least_gain:
            break
        active.append(best)
        weights[best] = steps[best]
        weights[active] = scale_iteratively(trials.of(active), weights[active], _ROUGH)
    if active:
        weights[active] = scale_iteratively(trials.of(active), weights[active], _EXACT)
    return weights


def best_steps(trials: Trials, log_odds: Floats) -> tuple[Floats, Floats]:
    """For each feature alone, the best α of (17) by Newton's method, and its gain (16)."""
    votes, different, shares = (np.asarray(part, np.float32) for part in trials)
    steps, observed = np.zeros(votes.shape[1], np.float32), (shares * different) @ votes
    odds = np.exp(log_odds)[:, None]

    def partitions() -> Floats:
        """1 + odds·exp(α·vote), with one exponential for each feature."""
        sums: Floats = 1 + odds * (np.cosh(steps) + votes * np.sinh(steps))
        return sums

    for _ in range(_NEWTON_STEPS):
        q = 1 - 1 / partitions()
        slope, curvature = observed - shares @ (q * votes), shares @ (q * (1 - q)) + 1e-9
        steps += np.clip(slope / curvature, -_LONGEST_STEP, _LONGEST_STEP)
    return steps, steps * observed - shares @ np.log(partitions() / (1 + odds))


def scale_iteratively(trials: Trials, start: Floats, tolerance: float) -> Floats:
    """Generalized iterative scaling (20, 21). Momentum carries it through long, flat valleys."""
    votes, different, shares = trials

    def expected(q: Floats) -> Floats:
        """The expectation of each f(x, b), where b is "different" with probability q."""
        return 0.5 + (shares * (q - 0.5)) @ votes

    empirical, weights, ahead, run = expected(different), start, start, 0
    for _ in range(_MOST_ITERATIONS):
        step = np.log(empirical / expected(expit(votes @ ahead)))
        if np.abs(step).max() < tolerance:
            break
        before, weights = weights, ahead + step / len(start)
        run = run + 1 if step @ (weights - before) > 0 else 0
        ahead = weights + run / (run + 3) * (weights - before)
    return ahead
