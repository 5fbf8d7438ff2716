"""A scene file: the room, the array, and what sounds in it.

Levels are dB SPL: a source's at 1 m without the room, and the noise's at the array.
"""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S, MicrophoneArray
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
LN_MILLION = 6 * np.log(10)  # 60 dB, as a ratio of energies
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

    @property
    def reflections_per_s(self) -> float:
        return SPEED_OF_SOUND_M_S * sum(1 / side_m for side_m in self.size_m) / 2

    @property
    def kept(self) -> float:
        """The share of its energy that a sound keeps at a reflection, by Eyring's formula."""
        return self.rt60_s and float(np.exp(-LN_MILLION / (self.rt60_s * self.reflections_per_s)))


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
    ripple_db: float = Field(default=0.0, ge=0, le=20)
    """The same of each one's gain from one kilohertz to the next."""
    phase_error_deg: float = Field(default=0.0, ge=0, le=180)
    """The same of their phases at 6 kHz, as a housing bends them. It is less at low frequencies."""
    body_radius_m: float = Field(default=0.0, ge=0, le=0.25)
    """A rigid sphere about the array's centre, such as a robot's head."""
    table_radius_m: float = Field(default=0.0, ge=0, le=10)
    """A round table under the array, which mirrors sound from above and hides the floor."""
    table_gap_m: float = Field(default=0.02, ge=0.001, le=1)
    """From the table's top to the lowest microphone."""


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


def _name_a_file(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("is not the name of a file")
    return path


File = Annotated[Path, AfterValidator(_name_a_file)]
"""Relative to the scene file."""


class Turn(Document):
    """A stretch of an audio file."""

    file: File
    start_s: Moment = 0.0
    """When it starts in the scene."""
    skip_s: Moment = 0.0
    """How much of the file's start to leave out."""
    length_s: float | None = Field(default=None, ge=TICK_S)
    loop: bool = False
    """Whether the stretch is repeated until the scene ends."""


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


class Sound(Place):
    """A recorded sound that is no talker, such as a radio's music or a machine."""

    turns: tuple[Turn, ...] = Field(min_length=1)
    level_db: Level = 55.0
    facing_deg: float | None = None


class Crowd(Document):
    """People who talk all the time, far off. They are noise, and not in the truth."""

    files: tuple[File, ...] = Field(min_length=1)
    """Speech, which the people take in turn, each from a random moment on."""
    people: int = Field(default=12, ge=1, le=100)
    level_db: Level = 50.0
    """Each one's."""
    nearest_m: float = Field(default=2.0, ge=0.2)
    """They stand at random places at least this far from the array."""
    diffuse: bool = False
    """Or they come from all directions at once, and `level_db` is each one's at the array."""


class MicrophoneFault(Document):
    """One microphone that is out of order."""

    microphone: NonNegativeInt
    kind: Literal["roar", "crackle", "dead"]
    level_db: Level = 70.0
    tilt_db_per_octave: float = Field(default=0.0, ge=-12, le=6)
    start_s: Moment = 0.0
    length_s: float | None = Field(default=None, ge=TICK_S, le=LONGEST_S)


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
    sounds: tuple[Sound, ...] = ()
    crowds: tuple[Crowd, ...] = ()
    noise: Noise = Noise()
    faults: tuple[MicrophoneFault, ...] = ()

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

    @property
    def files(self) -> set[Path]:
        """The audio files that it plays."""
        sources: tuple[Talker | Sound, ...] = (*self.talkers, *self.sounds)
        crowds = {file for crowd in self.crowds for file in crowd.files}
        return crowds | {turn.file for source in sources for turn in source.turns}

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
