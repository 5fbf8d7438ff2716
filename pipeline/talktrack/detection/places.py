"""What each direction has lately sounded like. It outlasts the filters that come and go there."""

import math

import numpy as np

from talktrack.detection.beam_features import log_ratio
from talktrack.jit import kernel
from talktrack.types import Record, Records, record_type

# The cue was trained with these values: train it again after a change.
MEMORY_S = 6.0
_SECTORS, _REACH = 72, 3
"""Directions are remembered in so many sectors, and a sound counts less out to this many."""
_LEAST_HEARD = 3e-4
_FLOOR = np.float32(1e-9)
"""Memories fade to this, and not to denormal numbers, which are slow."""


def make_sectors() -> Records:
    """Running means of the share of the bins that filters have had in each sector."""
    return np.zeros(_SECTORS, record_type(speech="f4", other_sound="f4"))


@kernel
def fade(sectors: Records, rate: float) -> None:
    for sector in sectors:
        sector.speech = max(np.float32(1 - rate) * sector.speech, _FLOOR)
        sector.other_sound = max(np.float32(1 - rate) * sector.other_sound, _FLOOR)


@kernel
def visit(sectors: Records, azimuth: float, amount: float, speech: float, row: Record) -> None:
    """Describe a filter's direction, and then add its sound, which is `speech` so surely."""
    middle, all_speech, all_other = round(azimuth * _SECTORS / (2 * math.pi)), 0.0, 0.0
    for sector in sectors:
        all_speech += sector.speech
        all_other += sector.other_sound
    here = sectors[middle % _SECTORS]
    row.speech_here, row.other_sound_here = _heard(here.speech), _heard(here.other_sound)
    row.speech_anywhere, row.other_sound_anywhere = _heard(all_speech), _heard(all_other)
    for offset in range(1 - _REACH, _REACH):
        sector, part = sectors[(middle + offset) % _SECTORS], amount * (1 - abs(offset) / _REACH)
        sector.speech += part * speech
        sector.other_sound += part * (1 - speech)


@kernel
def _heard(amount: float) -> np.float32:
    return log_ratio(amount + _LEAST_HEARD, _LEAST_HEARD)
