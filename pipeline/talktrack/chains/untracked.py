"""No tracker: each search's speaker candidates, as the thesis's chapters 5 and 6 score them."""

import math

import numpy as np

from talktrack.chains.stages import make_localizer_and_detector
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.messages import ACTIVE, DEAD, FILTER, Spectrum, Step
from talktrack.tdoa.gcc import Correlator
from talktrack.types import Records


class UntrackedChain:
    """A track's id is its candidate's rank, and it holds until the next search."""

    std_scale = 1.0

    def __init__(self, setup: Setup) -> None:
        self.correlator = Correlator(setup)
        self.localizer, self.detector = make_localizer_and_detector(setup)
        self.filters = np.zeros(setup.settings.localization.candidates, FILTER)
        self.filters["track_id"] = 1 + np.arange(len(self.filters))
        self.filters["azimuth_var"] = math.radians(setup.settings.bank.candidate_std_deg) ** 2
        self._search_frames, self._frame = setup.search_frames, 0

    def step(self, spectrum: Spectrum, loss_ratio: float) -> Step:
        correlation = self.correlator.correlate(spectrum)
        candidates = self.detector.classify(
            self.localizer.locate(correlation), spectrum, loss_ratio
        )
        self._frame += 1
        if self._frame % self._search_frames == 0:
            _adopt(self.filters, candidates)
        return Step(self.filters, correlation, candidates)

    def coast(self) -> None:
        self.filters["state"] = DEAD


@kernel
def _adopt(filters: Records, candidates: Records) -> None:
    for rank, f in enumerate(filters):
        f.state = DEAD
        if rank < len(candidates) and candidates[rank].log_odds >= 0:
            candidate = candidates[rank]
            f.state, f.azimuth, f.elevation = ACTIVE, candidate.azimuth, candidate.elevation
            f.confidence = 1 / (1 + math.exp(-candidate.log_odds))
