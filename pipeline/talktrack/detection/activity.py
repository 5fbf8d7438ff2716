"""What decides whether a filter follows someone who is speaking."""

from typing import Protocol

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.messages import Activity, Beams, Prediction, Spectrum


class ActivityModel(Protocol):
    """Judges every live filter at every frame. It is built as `ActivityModel(setup)`."""

    def judge(
        self, spectrum: Spectrum, beams: Beams, prediction: Prediction, loss_ratio: float
    ) -> Activity:
        """The odds of speech are to be multiplied by the loss ratio (6.14)."""

    def start(self, slot: int) -> None:
        """A new filter was born in this slot: forget the one before it."""


def fixed_activity(setup: Setup) -> Activity:
    """For a chain with no model: every beam is trusted alike, and candidates tell who speaks."""
    settings, slots = setup.settings.beams, np.ones(setup.settings.bank.max_filters)
    return Activity(
        slots[:0], settings.gain * slots, np.radians(settings.phase_std_deg) ** 2 * slots
    )
