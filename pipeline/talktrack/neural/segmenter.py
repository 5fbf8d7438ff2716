"""pyannote's segmentation 3.0: which of three people speak, at each moment of ten seconds."""

import numpy as np
from scipy.special import logsumexp

from talktrack.errors import InputError
from talktrack.neural.network import Network
from talktrack.types import Floats, Integers

WINDOW = 160_000
"""In samples at 16 kHz."""
CLASSES = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
"""(classes, people): who speaks in each of the network's classes. Two do at most."""
_FRAMES, _HOP, _FIRST_CENTRE = 589, 270, 495
_LEVEL = 0.05
"""The network evens out the level, but not that of a faint recording. So it is given this one."""


class Segmenter:
    """Tells up to three people apart within one window, and knows nobody again in the next."""

    def __init__(self, network: Network) -> None:
        logs = network.try_out(np.zeros((1, WINDOW)))
        is_fit = logs.shape == (_FRAMES, len(CLASSES))
        if not (is_fit and np.allclose(logsumexp(logs, axis=1), 0, atol=0.01)):
            raise InputError(f"{network.path} is not pyannote's segmentation 3.0")
        self.network = network

    def classify(self, samples: Floats, at: Integers) -> Floats:
        """(at, CLASSES) of probabilities, at those places among up to `WINDOW` samples."""
        window = np.zeros(WINDOW, np.float32)
        if len(samples) and (std := samples.std(dtype=float)):
            window[: len(samples)] = (samples - samples.mean(dtype=float)) * (_LEVEL / std)
        nearest = np.rint((at - _FIRST_CENTRE) / _HOP).astype(int)
        chances: Floats = np.exp(self.network.run(window[None]).take(nearest, 0, mode="clip"))
        return chances
