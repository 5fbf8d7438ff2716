"""The offline classifier (6.3), which must see a whole recording before it judges any of it."""

from collections.abc import Iterable

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.chains.stages import make_chain
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import spectra
from talktrack.messages import NO_CANDIDATES
from talktrack.settings import Settings
from talktrack.tracker import Tracker
from talktrack.types import Floats


def offline_tracker(
    array: MicrophoneArray,
    sample_rate: int,
    blocks: Iterable[Floats],
    settings: Settings | None = None,
) -> Tracker:
    """A tracker whose classifier is fitted to a list of blocks. Give it the same audio again."""
    settings = settings or Settings()
    setup = Setup(array, sample_rate, settings.changed("detector=online"))
    chain, found, blocks = make_chain(setup), bytearray(), list(blocks)
    for spectrum in spectra(setup, blocks):
        found += chain.step(spectrum, settings.sensitivity).candidates.tobytes()
    candidates = np.frombuffer(found, NO_CANDIDATES.dtype)
    return Tracker(
        array, sample_rate, settings.changed("detector=offline"), first_pass_candidates=candidates
    )
