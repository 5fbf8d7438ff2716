"""A speaker embedding: a vector for some seconds of speech, which is alike for one voice."""

import numpy as np

from talktrack.neural.filterbank import BANDS
from talktrack.neural.network import Network
from talktrack.types import Floats

_LEAST_FRAMES = 50
"""Shorter speech is repeated to this length: the network takes a spread over time."""
_RANGE = np.log(1e9)
"""Bands more than 90 dB under the loudest hold rounding errors, or digital silence."""


def embed(network: Network, bands: Floats) -> Floats:
    """A unit vector, from the (frames, BANDS) of `filterbank.log_mel`. The level does not count."""
    bands = np.resize(bands, (max(len(bands), _LEAST_FRAMES), BANDS)).astype(np.float32)
    bands = np.maximum(bands, bands.max() - _RANGE)
    vector = network.run(bands - bands.mean(axis=0))
    unit: Floats = vector / np.linalg.norm(vector)
    return unit


def fingerprint(network: Network) -> Floats:
    """Its answer to a fixed pattern of gliding ripples.

    That is the same for any export of one model, and unrelated between two models, even of one
    architecture. It is empty for a network that takes no filterbank.
    """
    time, band = np.ogrid[:260, :BANDS]
    ripples = 2 * np.sin(band * (0.9 + 0.2 * np.sin(time / 13))) + np.sin(time / 7 + band / 9)
    return network.try_out(ripples * np.sin(time / 5))
