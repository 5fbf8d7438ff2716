"""What the roster and the clustering ask of a model of voices."""

from typing import Protocol, TypeVar

from talktrack.types import Flags, Floats


class Voice(Protocol):
    """A model's description of some speech of one person. Only the model looks further inside."""

    @property
    def duration_s(self) -> float: ...


Description = TypeVar("Description", bound=Voice)


class VoiceModel(Protocol[Description]):
    """Describes speech, and tells whether two descriptions are of one person."""

    def describe(self, power: Floats, is_own: Flags, hop_s: float) -> Description:
        """A segment, from its power spectra, which are (frames, `features.FREQUENCIES_HZ`).

        The first and last `features.CONTEXT` frames are context. Of the others, `is_own` marks
        those that hold this person's voice.
        """

    def merge(
        self, a: Description, b: Description, weight: float = 1.0, longest_s: float = float("inf")
    ) -> Description:
        """Both as one. `b` counts `weight` times, so -1 takes it out again.

        Past `longest_s`, all of the speech fades alike.
        """

    def log_odds(self, a: Description, b: Description) -> float:
        """That they are one person's, if that was as likely as not."""
