"""Sets of frames as times."""

import numpy as np

from talktrack.results import Turn
from talktrack.speakers.features import HOP_S
from talktrack.types import Flags, Floats, Integers


def turns_of(active: Flags) -> list[Turn]:
    """The runs of (frames, speakers)."""
    return [
        Turn((start - 0.5) * HOP_S, (stop - 0.5) * HOP_S, speaker)
        for speaker, own in enumerate(active.T)
        for start, stop in np.flatnonzero(np.diff(own, prepend=0, append=0)).reshape(-1, 2).tolist()
    ]


def distances_s(numbers: Integers, others: Integers) -> Floats:
    """From each of the frames `numbers` to the nearest of the sorted `others`, if there is one."""
    bounds = np.r_[-np.inf, others, np.inf]
    after = np.searchsorted(bounds, numbers)
    gaps: Floats = np.minimum(bounds[after] - numbers, numbers - bounds[after - 1])
    return gaps * HOP_S
