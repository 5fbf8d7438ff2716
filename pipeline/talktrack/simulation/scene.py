"""A scene file: the room, the array, and what sounds in it.

Levels are dB SPL: a source's at 1 m without the room, and the noise's at the array.
"""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.presets import load_array
from talktrack.errors import reading
from talktrack.evaluation.truth import LONGEST_S, TICK_S
from talktrack.formats.documents import Document
from talktrack.types import Floats

Level = Annotated[float, Field(ge=-20, le=130)]
Side = Annotated[float, Field(ge=1, le=100)]
Moment = Annotated[float, Field(ge=0, le=LONGEST_S)]
Decay = Annotated[float, Field(ge=0, le=3)]
Wall = Literal["west", "east", "south", "north", "floor", "ceiling"]
_TABLE_SHARES, _TABLE_HEIGHT_M = (0.48, 0.47), 0.75
"""Where the table stands, as shares of the room: off the middle, where echoes coincide."""


class Room(Document):
    """A shoebox, with a corner at the origin."""

    size_m: tuple[Side, Side, Side] = (6.0, 5.0, 2.8)
    rt60_s: Decay = 0.4
    """The reverberation time; 0 gives a free field."""
    treble_rt60_s: Decay | None = None
    """The late reverberation's time at 6 kHz; by default, three quarters of `rt60_s`."""
    hard_walls: tuple[Wall, ...] = ()
    """Surfaces such as glass, whose early reflections are strong. West is x = 0, south y = 0."""


class Placement(Document):
    """The array, with its axes along the room's."""

    geometry: str = "uca:8:0.1"
    """As for `--array`."""
    position_m: tuple[float, float, float] | None = None
    """By default on a table 0.75 m high, near the middle of the room."""
    position_error_m: float = Field(default=0.0, ge=0, le=0.05)
    """The standard deviation of each microphone's place from the stated one."""
    gain_error_db: float = Field(default=0.0, ge=0, le=20)
    """The standard deviation of the microphones' gains."""


class Place(Document):
    """A point, as the array sees it."""

    azimuth_deg: float
    distance_m: float = Field(default=1.5, ge=0.2)
    """Horizontal, from the array's centre."""
    height_m: PositiveFloat = 1.2
    """Above the floor."""


class Waypoint(Place):
    """Where a talker is at one time."""

    time_s: Moment = 0.0


class Turn(Document):
    """A stretch of a speech file."""

    file: Path
    """Relative to the scene file."""
    start_s: Moment = 0.0
    """When it starts in the scene."""
    skip_s: Moment = 0.0
    """How much of the file's start to leave out."""
    length_s: float | None = Field(default=None, ge=TICK_S)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "\0" in str(self.file):
            raise ValueError("file is not the name of a file")
        return self


class Talker(Document):
    """One person of a scene."""

    name: str = Field(pattern=r"^\w[\w .-]*$")
    path: tuple[Waypoint, ...] = Field(min_length=1)
    """Azimuth, distance and height each move linearly between waypoints."""
    turns: tuple[Turn, ...] = Field(min_length=1)
    level_db: Level = 60.0
    facing_deg: float | None = None
    """The azimuth toward which the talker speaks, 10 dB louder than backward; else all round."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(a.time_s >= b.time_s for a, b in pairwise(self.path)):
            raise ValueError("the times of a path must increase")
        return self


class Fan(Place):
    """A steady source: a hiss and the tones of its blades."""

    level_db: Level = 45.0
    tilt_db_per_octave: float = Field(default=-3.0, ge=-12, le=6)
    start_s: Moment = 0.0


class Knocks(Place):
    """Impacts. Many of them, high and short, are typing."""

    times_s: tuple[Moment, ...]
    level_db: Level = 65.0
    pitch_hz: float = Field(default=400.0, ge=50, le=10_000)
    ring_s: float = Field(default=0.015, ge=0.0005, le=1)
    """The time constant of the decay."""


class Noise(Document):
    """The steady noise of the room and of the microphones."""

    level_db: Level = 35.0
    """Diffuse room noise."""
    tilt_db_per_octave: float = Field(default=-3.0, ge=-12, le=6)
    microphone_db: Level = 20.0
    """Each microphone's own white noise."""


class Scene(Document):
    """A scene file: a room, an array, and what sounds there."""

    duration_s: float = Field(ge=0.1, le=600)
    sample_rate: int = Field(default=16000, ge=8000, le=96000)
    seed: NonNegativeInt = 0
    peak_dbfs: float = Field(default=-6.0, ge=-60, le=0)
    """The recording is scaled to this peak."""
    room: Room = Room()
    array: Placement = Placement()
    talkers: tuple[Talker, ...] = ()
    fans: tuple[Fan, ...] = ()
    knocks: tuple[Knocks, ...] = ()
    noise: Noise = Noise()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({talker.name for talker in self.talkers}) < len(self.talkers):
            raise ValueError("two talkers have the same name")
        return self

    @property
    def centre_m(self) -> Floats:
        """The array's centre in the room."""
        on_table_m = *np.multiply(_TABLE_SHARES, self.room.size_m[:2]), _TABLE_HEIGHT_M
        return np.array(self.array.position_m or on_table_m)

    def load_array(self, folder: Path) -> MicrophoneArray:
        """An array file is named from `folder`, the scene file's."""
        file = folder / self.array.geometry
        with reading(file):
            return load_array(file if file.is_file() else self.array.geometry)

    def positions_m(self, path: tuple[Place, ...], times_s: Floats) -> Floats:
        """(times, 3): where in the room a source on `path` is."""
        knots_s = [point.time_s if isinstance(point, Waypoint) else 0.0 for point in path]
        azimuth = np.radians(np.interp(times_s, knots_s, [point.azimuth_deg for point in path]))
        distance = np.interp(times_s, knots_s, [point.distance_m for point in path])
        height = np.interp(times_s, knots_s, [point.height_m for point in path])
        x, y, _ = self.centre_m
        return np.stack([x + distance * np.cos(azimuth), y + distance * np.sin(azimuth), height], 1)
