"""Some seconds of every channel, from a recording or a device."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.shift import aligner_for
from talktrack.audio.capture import Device
from talktrack.audio.files import Recording, implied_raw_format
from talktrack.audio.opening import open_sound
from talktrack.audio.pcm import RawFormat
from talktrack.audio.sources import Block
from talktrack.errors import InputError, reading
from talktrack.types import Floats

_BLOCK_S = 0.016
_MOST_SAMPLES = 100_000_000
"""The samples that a clip may hold, over all of its channels: 400 MB."""


class Clip(NamedTuple):
    """The audio that is checked."""

    samples: Floats
    """(samples, channels)."""
    sample_rate: int
    lost_s: float = 0.0

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sample_rate

    @property
    def channels(self) -> int:
        return int(self.samples.shape[1])


class Turn(NamedTuple):
    """A stretch of time at a device, and what the user is told at its start."""

    prompt: str
    duration_s: float
    is_kept: bool = True


def read_clip(
    path: Path, array: MicrophoneArray, duration_s: float, raw: RawFormat | None = None
) -> Clip:
    """The start of a recording. A file may have any number of channels."""
    with reading(path):
        is_folder = path.is_dir()
    if is_folder:
        with Recording(path, array) as recording:
            rate, channels = recording.sample_rate, recording.channels
            blocks = recording.blocks(_affordable(duration_s, rate, channels) / rate)
            return Clip(next(blocks, np.zeros((0, channels))), rate)
    with closing(open_sound(path, raw or implied_raw_format(array))) as sound:
        sound.check_channels()
        samples = sound.read(_affordable(duration_s, sound.sample_rate, sound.channels))
        return Clip(samples, sound.sample_rate)


def aligned(clip: Clip, array: MicrophoneArray) -> Clip:
    """With its channels as the tracker would take them, if the device shifts them."""
    aligner = aligner_for(array, clip.sample_rate, clip.channels)
    return clip._replace(samples=aligner.align(clip.samples)) if aligner else clip


def open_device(
    name: str, array: MicrophoneArray, channels: int | None, rate: int | None
) -> Device:
    """It may have more channels than the array accounts for: the check finds the microphones."""
    if array.channels is None and channels and channels > array.least_channels:
        array = array.model_copy(update={"channels": tuple(range(array.least_channels))})
    return Device(name, array, channels, rate)


def record_clip(device: Device, turns: Sequence[Turn], say: Callable[[str], None]) -> Clip:
    rate, kept, silence = device.sample_rate, [], ""
    total_s = sum(turn.duration_s for turn in turns)
    if _affordable(total_s, rate, device.channels) < round(total_s * rate):
        raise InputError(f"{total_s:g} s of this device is too much to hold: lower --seconds")
    items, end, lost = device.start(round(_BLOCK_S * rate)), 0, 0
    try:
        for turn in turns:
            say(turn.prompt)
            turn_end = end + turn.duration_s * rate
            while end < turn_end:
                item = next(items)
                if isinstance(item, Block):
                    lost, end = lost + item.first - end, item.end
                    kept += [item.samples] * turn.is_kept
                elif item.state == "disconnected":
                    raise InputError(f"{device.name} stopped giving audio: plug it in again")
                elif item.state == "silent":  # as a noise gate also is, until someone speaks
                    silence = item.detail
    finally:
        device.stop()
        list(items)  # closes the device
    samples = np.concatenate(kept)
    if silence and not samples.any():
        raise InputError(silence)
    return Clip(samples, rate, lost / rate)


def _affordable(duration_s: float, sample_rate: int, channels: int) -> int:
    """In samples."""
    return min(round(duration_s * sample_rate), _MOST_SAMPLES // channels)
