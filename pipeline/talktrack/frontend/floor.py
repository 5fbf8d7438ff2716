"""A noise floor by minimum statistics: each bin's least power in a window that moves in steps."""

import numpy as np

from talktrack.jit import aligned, kernel
from talktrack.types import Floats

SPANS = 8
"""The window moves in this many steps, each keeping its own minimum."""


def make_minima(bins: int) -> Floats:
    return aligned(np.full((SPANS, bins), np.inf))


@kernel
def follow_floor(step: int, span_steps: int, power: Floats, minima: Floats, floor: Floats) -> None:
    """Bring `floor` up to date with `power`. `step` counts the calls, from 0."""
    span = minima[step // span_steps % len(minima)]
    if step % span_steps == 0:
        for k in range(len(power)):
            span[k] = floor[k] = np.inf
        for older in minima:
            for k in range(len(power)):
                floor[k] = min(floor[k], older[k])
    for k in range(len(power)):
        span[k], floor[k] = min(span[k], power[k]), min(floor[k], power[k])
