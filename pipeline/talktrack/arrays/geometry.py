"""Where the microphones are, and what follows from that alone."""

from itertools import combinations
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from talktrack.errors import InputError
from talktrack.formats.documents import Document
from talktrack.formats.samples import MAX_CHANNELS, SampleFormat
from talktrack.types import Flags, Floats, Integers

SPEED_OF_SOUND_M_S = 343.0
MAX_MICROPHONES = 16
MAX_APERTURE_M = 1.0
MIN_SPACING_M = 0.002
_FURTHEST_M = 1e7
_TUNED_APERTURE_M = 0.2
UNITS_M = {"mm": 0.001, "cm": 0.01, "in": 0.0254, "m": 1.0}
FLATNESS = 0.05
"""An axis along which the array spreads less than this share of its longest one tells nothing."""


class MicrophoneArray(Document):
    """A rigid array of microphones."""

    microphones: tuple[tuple[float, float, float], ...]
    """x, y and z of each microphone, in metres, from any origin."""
    channels: tuple[NonNegativeInt, ...] | None = None
    """The audio channel of each microphone. Without it, channel i is microphone i."""
    name: str = ""
    files: str = ""
    """In a folder of one file per microphone, the text that this array's file names contain."""
    loopback: tuple[NonNegativeInt, ...] = ()
    """The channels that carry what the device itself plays."""
    channel_count: int | None = Field(None, le=MAX_CHANNELS)
    """How many channels the device gives, microphones and others."""
    sample_rate: PositiveInt | None = None
    """The rate at which the device is opened, and of its headerless PCM."""
    sample_format: SampleFormat | None = None
    """The kind of samples in its headerless PCM."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.microphones)
        if not 2 <= count <= MAX_MICROPHONES:
            raise ValueError(f"an array has 2 to {MAX_MICROPHONES} microphones, not {count}")
        if self.channels is not None and not len(self.channels) == len({*self.channels}) == count:
            raise ValueError(f"channels must name {count} different channels, one per microphone")
        if {*self.loopback} & {*self.microphone_channels}:
            raise ValueError("a loopback channel cannot also be a microphone's")
        if self.channel_count is not None and self.channel_count < self.least_channels:
            raise ValueError(f"the array needs {self.least_channels} channels, but counts fewer")
        if np.abs(self.microphones).max() > _FURTHEST_M:
            raise ValueError(f"a position is over {_FURTHEST_M:g} m from the origin: give metres")
        spacing_m = np.linalg.norm(self.baselines_m, axis=1)
        if spacing_m.max() > MAX_APERTURE_M:
            raise ValueError(
                f"the array is {spacing_m.max():.4g} m across, and the limit is "
                f"{MAX_APERTURE_M:g} m: give positions in metres, not centimetres or millimetres, "
                "or name the unit in a table's header, as in x (mm)"
            )
        if spacing_m.min() < MIN_SPACING_M:
            first, second = self.pairs[spacing_m.argmin()]
            raise ValueError(
                f"microphones {first} and {second} are at the same place "
                f"(under {MIN_SPACING_M * 1000:g} mm apart), counted from 0: check their positions"
            )
        if np.linalg.norm(self.baselines_m[:, :2], axis=1).max() < FLATNESS * spacing_m.max():
            raise ValueError("a vertical line of microphones hears no azimuth: z points up")
        return self

    @property
    def positions_m(self) -> Floats:
        """(microphones, 3), from the array's centre."""
        positions = np.array(self.microphones)
        centred: Floats = positions - positions.mean(axis=0)
        return centred

    @property
    def pairs(self) -> Integers:
        """(pairs, 2): every two microphones i < k."""
        return np.array(list(combinations(range(len(self.microphones)), 2)))

    @property
    def baselines_m(self) -> Floats:
        """(pairs, 3): mₖ - mᵢ. Sound from direction d reaches i later than k by d·(mₖ - mᵢ)/c."""
        first, second = self.pairs.T
        baselines: Floats = self.positions_m[second] - self.positions_m[first]
        return baselines

    @property
    def aperture_m(self) -> float:
        return float(np.linalg.norm(self.baselines_m, axis=1).max())

    @property
    def coarseness(self) -> float:
        """About how many times larger an error of angle is than with an array 20 cm across."""
        return float(np.sqrt(_TUNED_APERTURE_M / self.aperture_m))

    @property
    def dimensions(self) -> int:
        """1 for a line, 2 for a plane and 3 for a solid."""
        return _dimensions(self.positions_m)

    def resolves_azimuth(self, in_use: Flags) -> bool:
        """Whether these microphones leave no more mirror images in azimuth than all of them do."""
        seen_from_above = self.positions_m * [1, 1, 0]
        return _dimensions(seen_from_above[in_use]) == _dimensions(seen_from_above)

    @property
    def front(self) -> Floats:
        """The unit normal toward the side on which talkers are taken to be; zero for a solid.

        A plane or a line hears both of its sides alike. The side is up for a horizontal plane,
        and otherwise toward +y, or toward +x for an array that lies along y.
        """
        if self.dimensions == 3:
            return np.zeros(3)
        axes = np.linalg.svd(self.positions_m)[2]
        normal = axes[2] if self.dimensions == 2 else np.cross(axes[0], [0.0, 0.0, 1.0])
        normal /= np.linalg.norm(normal)
        leading = next(part for part in normal[::-1] if abs(part) > 0.5)
        front: Floats = normal * np.sign(leading)
        return front

    @property
    def faces_talkers(self) -> bool:
        """Whether a talker can reach every microphone at once: a line, or an upright plane."""
        return bool(np.hypot(*self.front[:2]) >= 0.5)

    @property
    def microphone_channels(self) -> list[int]:
        return list(self.channels or range(len(self.microphones)))

    @property
    def least_channels(self) -> int:
        """The fewest channels that this array's audio can have."""
        return max(*self.microphone_channels, *self.loopback) + 1

    @property
    def device_channels(self) -> int:
        """How many channels its device gives, as far as is known."""
        return self.channel_count or self.least_channels

    def channel_map(self, channel_count: int) -> list[int]:
        """Each microphone's channel. Raises InputError unless audio of so many channels fits."""
        count, least = len(self.microphones), self.least_channels
        have = f"the audio has {channel_count} channel{'s' * (channel_count != 1)}"
        if self.channels is None and channel_count not in (least, self.channel_count):
            fix = ', or list its "channels" in an array file' * (channel_count > count)
            raise InputError(
                f"{have}, but the array has {count} microphones"
                f"{' and a loopback' * bool(self.loopback)}: choose the array that recorded it{fix}"
            )
        if channel_count < least:
            raise InputError(f"{have}, but the array uses channel {least - 1}, counted from 0")
        return self.microphone_channels


def _dimensions(positions_m: Floats) -> int:
    if len(positions_m) < 2:
        return 0
    spread = np.linalg.svd(positions_m - positions_m.mean(axis=0), compute_uv=False)
    return int((spread > FLATNESS * spread[0]).sum())


def circle(count: int, radius_m: float, first_deg: float = 0.0) -> list[list[float]]:
    """Positions on a horizontal circle, counter-clockwise from the azimuth `first_deg`."""
    angle = np.radians(first_deg + np.arange(count) * 360 / count)
    positions = radius_m * np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
    return list((positions.round(9) + 0.0).tolist())
