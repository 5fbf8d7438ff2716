"""What decides whether a filter follows someone who is speaking."""

from typing import Protocol, runtime_checkable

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


@runtime_checkable
class Weigher(Protocol):
    """An activity model with this method replaces the bins' weights, for the whole chain."""

    def weigh(self, spectrum: Spectrum) -> Spectrum:
        """The same frame with other weights. It must not write in the one that it is given."""


def fixed_activity(setup: Setup) -> Activity:
    """Every beam is trusted alike, and the candidates tell who speaks."""
    settings, slots = setup.settings.beams, np.ones(setup.settings.bank.max_filters)
    return Activity(
        slots[:0], settings.gain * slots, np.radians(settings.phase_std_deg) ** 2 * slots
    )
