"""An expert for each kind of voice and pair of durations, and their mixture (V.C)."""

import math
from typing import NamedTuple

import numpy as np

from talktrack.jit import kernel
from talktrack.types import Floats, Integers

DURATIONS_S = np.array([0.6, 1.0, 1.8, 3.0, 5.1, 8.7, 14.7, 25.6])
"""The paper's five classes, and three shorter ones."""
DURATION_STD = 0.18
"""The standard deviation of each class's log durations."""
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

    def log_odds(self, distances: Floats, kinds: Floats, one_s: float, other_s: float) -> float:
        """The log odds of one speaker against two. `kinds` weighs the kinds of voice."""
        shorter_s, longer_s = sorted((one_s, other_s))
        log_odds = _mix(*self, distances, kinds, math.log(shorter_s), math.log(longer_s))
        # No expert has heard chunks shorter than the first class, and they tell less.
        return log_odds * min(shorter_s / float(DURATIONS_S[0]), 1)


@kernel
def _mix(
    which: Integers,
    thresholds: Floats,
    weights: Floats,
    distances: Floats,
    kinds: Floats,
    log_shorter: float,
    log_longer: float,
) -> float:
    """(22-24). The posteriors' normalization cancels in the odds."""
    misfits, least, likeliest = np.empty(len(_PAIR_MEANS)), np.inf, 0.0
    for pair in range(len(misfits)):
        gaps = (log_shorter - _PAIR_MEANS[pair, 0]) ** 2 + (log_longer - _PAIR_MEANS[pair, 1]) ** 2
        misfits[pair] = gaps / (2 * DURATION_STD**2)
        least = min(least, misfits[pair])
    for share in kinds:
        likeliest = max(likeliest, share)
    same = different = 0.0
    for pair in range(len(misfits)):
        likelihood = math.exp(least - misfits[pair])
        for kind in range(len(kinds)):
            share = likelihood * kinds[kind] / likeliest
            if share > _NEGLIGIBLE:
                opinion = 0.0
                for i in range(weights.shape[2]):
                    above = distances[which[kind, pair, i]] > thresholds[kind, pair, i]
                    opinion += weights[kind, pair, i] * (1 if above else -1)
                same += share / (1 + math.exp(opinion))
                different += share / (1 + math.exp(-opinion))
    return math.log(same / different)
