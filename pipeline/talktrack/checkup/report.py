"""What a check says."""

from enum import StrEnum
from typing import NamedTuple

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.types import Floats, Integers

_DECIMALS = 6


class Level(StrEnum):
    """How grave a remark is."""

    OK = "ok"
    NOTE = "note"
    """Nothing is known to be wrong."""
    UNSURE = "unsure"
    """The sound was not enough to tell."""
    FAULT = "fault"


class Remark(NamedTuple):
    """One line of the report."""

    level: Level
    topic: str
    text: str


class Report:
    """What `check` has found so far, and the array as it has repaired it."""

    def __init__(self, array: MicrophoneArray) -> None:
        self.remarks: list[Remark] = []
        self.array = array
        """With the repairs so far."""
        self.is_repaired = False

    def say(self, level: Level, topic: str, text: str) -> None:
        self.remarks.append(Remark(level, topic, text))

    def repair(self, array: MicrophoneArray) -> None:
        self.array, self.is_repaired = array, True

    @property
    def passed(self) -> bool:
        return all(remark.level in (Level.OK, Level.NOTE) for remark in self.remarks)


def changed(
    array: MicrophoneArray, positions_m: Floats | None = None, channels: Integers | None = None
) -> MicrophoneArray:
    """Raises InputError if that is beyond the limits of an array."""
    values = array.model_dump(exclude={"name"})
    if positions_m is not None:
        values["microphones"] = (positions_m.round(_DECIMALS) + 0).tolist()
    if channels is not None:
        values["channels"] = channels.tolist()
    return MicrophoneArray.parse(values, "the corrected array")
