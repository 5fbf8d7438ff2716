"""Where the talkers were and when they spoke, at every tick."""

import csv
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TextIO

import numpy as np
import scipy

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.errors import InputError
from talktrack.evaluation.tables import Table
from talktrack.localization.grid import unit_vectors
from talktrack.output.rotation import angles_deg
from talktrack.types import Flags, Floats, Integers

TICK_S = 0.02
SAME_TIME_S = 1e-6
"""Times this near are one: decimals in a file are not exact as floats."""
LONGEST_PAUSE_S = 0.3
LONGEST_S = 86_400
MOST_TALKERS = 64
_COLUMNS = ("time_s", "talker", "azimuth_deg", "elevation_deg", "speaking")


@dataclass(frozen=True)
class Truth:
    """Arrays are (ticks, talkers), from time 0. An angle that is not known is NaN."""

    talkers: tuple[str, ...]
    azimuth_deg: Floats
    elevation_deg: Floats
    speaking: Flags
    note: str = ""
    """What a reader of the scores must know about this truth."""

    @property
    def times_s(self) -> Floats:
        return np.arange(len(self.speaking)) * TICK_S

    @property
    def duration_s(self) -> float:
        return len(self.speaking) * TICK_S

    def folded_for(self, array: MicrophoneArray) -> "Truth":
        """A line hears only the angle from its axis, and a plane only its front or upper side."""
        angles = np.radians([self.azimuth_deg.ravel(), np.nan_to_num(self.elevation_deg.ravel())])
        toward = unit_vectors(angles.T).reshape(*self.speaking.shape, 3)
        depth, elevation_deg = np.minimum(toward @ array.front, 0), self.elevation_deg
        if not (array.faces_talkers or (depth < 0).any()):
            return self
        if array.dimensions == 1:
            axis = np.cross(array.front, [0, 0, 1])
            along = (toward @ axis)[..., None]
            toward = along * axis + np.sqrt(np.maximum(1 - along**2, 0)) * array.front
        else:
            toward -= 2 * depth[..., None] * array.front
            elevation_deg = np.where(np.isnan(elevation_deg), np.nan, angles_deg(toward)[1])
        note = "the array cannot tell its sides apart, so the truth is folded to what it can hear"
        return replace(
            self,
            azimuth_deg=angles_deg(toward)[0],
            elevation_deg=elevation_deg,
            note=f"{self.note}; {note}".strip("; "),
        )

    def write_csv(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_COLUMNS)
        for (tick, talker), speaking in np.ndenumerate(self.speaking):
            angles = (f"{a[tick, talker]:.2f}" for a in (self.azimuth_deg, self.elevation_deg))
            writer.writerow((f"{tick * TICK_S:.2f}", self.talkers[talker], *angles, int(speaking)))


def bridge_pauses(loud: Flags) -> Flags:
    """The ticks of speech, with its short pauses."""
    margin = round(LONGEST_PAUSE_S / TICK_S)
    speaking: Flags = scipy.ndimage.binary_closing(np.pad(loud, margin), np.ones(margin, bool))[
        margin:-margin
    ]
    return speaking


def to_ticks(times_s: Floats, origin: Path) -> Integers:
    if not (len(times_s) and 0 <= times_s.min() <= times_s.max() <= LONGEST_S):
        raise InputError(f"{origin} needs rows with times from 0 to {LONGEST_S} seconds")
    ticks: Integers = np.rint(times_s / TICK_S).astype(int)
    return ticks


def read_truth_csv(path: Path) -> Truth:
    """A row per talker per tick, as `simulate` writes. A talker with no row at a tick is silent."""
    table = Table(path, ("time_s", "talker", "azimuth_deg", "speaking"))
    ticks = to_ticks(table.numbers("time_s"), path)
    talkers, columns = table.labels("talker")
    if len(talkers) > MOST_TALKERS:
        raise InputError(f"{path} has {len(talkers)} talkers, and the limit is {MOST_TALKERS}")
    for first, second in combinations(talkers, 2):
        if first.casefold() == second.casefold():
            raise InputError(f"{path} has the talkers {first} and {second}: spell each one way")
    _, counts = np.unique(ticks * len(talkers) + columns, return_counts=True)
    steps = np.diff(np.unique(ticks))
    if counts.max() > 1 or (len(steps) and np.median(steps) > 1):
        raise InputError(f"{path} needs one row per talker every {TICK_S} s")
    shape = ticks.max() + 1, len(talkers)
    azimuth_deg, elevation_deg = np.full(shape, np.nan), np.full(shape, np.nan)
    speaking = np.zeros(shape, bool)
    azimuth_deg[ticks, columns] = table.numbers("azimuth_deg", optional=True)
    elevation_deg[ticks, columns] = table.numbers("elevation_deg", optional=True)
    speaking[ticks, columns] = table.flags("speaking")
    # Blank while silent is no gap in the truth: such a talker is where they last were.
    latest = np.maximum.accumulate(
        np.where(np.isnan(azimuth_deg) & ~speaking, 0, np.arange(shape[0])[:, None])
    )
    azimuth_deg = np.take_along_axis(azimuth_deg, latest, axis=0)
    azimuth_deg[np.isnan(azimuth_deg) & ~speaking] = 0
    return Truth(tuple(talkers), azimuth_deg, elevation_deg, speaking)
