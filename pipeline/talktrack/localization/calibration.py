"""What noise gives on the geometry at hand, so that detectors need no tuning per array."""

from collections.abc import Callable

import numpy as np

from talktrack.arrays.diffuse import diffuse_noise
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import spectra
from talktrack.messages import Correlation
from talktrack.tdoa.gcc import Correlator
from talktrack.types import Records

_FRAMES = 64
_FRAMES_PER_BURST = 12


def noise_candidates(setup: Setup, locate: Callable[[Correlation | None], Records]) -> Records:
    """What `locate` finds in bursts of diffuse sound, as reverberant syllables are."""
    framing, positions_m = setup.framing, setup.array.positions_m
    samples = _FRAMES * framing.hop + framing.length
    noise = diffuse_noise(positions_m, samples, framing.sample_rate, np.random.default_rng(0))
    noise *= np.sin(np.pi * np.arange(samples) / (_FRAMES_PER_BURST * framing.hop))[:, None] ** 2
    channels, correlator = np.zeros((samples, setup.array.least_channels)), Correlator(setup)
    channels[:, setup.array.microphone_channels] = noise
    return np.concatenate(
        [locate(correlator.correlate(s)).copy() for s in spectra(setup, [channels])]
    )
