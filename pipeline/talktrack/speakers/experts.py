"""An expert for each kind of voice and pair of durations, and their mixture (V.C)."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from talktrack.types import Floats, Integers

DURATIONS_S = np.array([0.6, 1.0, 1.8, 3.0, 5.1, 8.7, 14.7, 25.6])
"""The paper's five classes, and three shorter ones."""
DURATION_STD = 0.18
"""Of each class's logarithms."""
DURATION_PAIRS = np.transpose(np.triu_indices(len(DURATIONS_S)))
"""(pairs, 2) of classes, the shorter first."""
KINDS = 4
_PAIR_MEANS = np.log(DURATIONS_S[DURATION_PAIRS])
_NEGLIGIBLE = 0.01


class Experts(NamedTuple):
    """Each is (kinds, duration pairs, features), and unused features have no weight."""

    distances: Integers
    """Which distance a feature looks at."""
    thresholds: Floats
    weights: Floats

    def log_odds(self, distances: Floats, kinds: Floats, durations_s: Floats) -> float:
        """Of the same speaker against different ones, by (22)."""
        shares = np.outer(kinds, duration_posterior(durations_s))
        asked = shares > _NEGLIGIBLE
        above = distances[self.distances[asked]] > self.thresholds[asked]
        opinions = np.where(above, self.weights[asked], -self.weights[asked]).sum(axis=1)
        same, different = expit([-opinions, opinions]) @ shares[asked]
        # No expert has heard chunks shorter than the first class, and they tell less.
        return float(np.log(same / different) * min(durations_s.min() / DURATIONS_S[0], 1))


def duration_posterior(durations_s: Floats) -> Floats:
    """(23, 24), over `DURATION_PAIRS`."""
    misfit = (((np.log(np.sort(durations_s)) - _PAIR_MEANS) / DURATION_STD) ** 2).sum(axis=1)
    likelihood = np.exp((misfit.min() - misfit) / 2)
    posterior: Floats = likelihood / likelihood.sum()
    return posterior
