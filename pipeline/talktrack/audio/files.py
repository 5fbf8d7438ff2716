"""Recordings on disk or on stdin, read in blocks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.folders import microphone_files
from talktrack.audio.opening import open_sound
from talktrack.audio.pcm import RawFormat
from talktrack.audio.sound import Sound
from talktrack.errors import InputError, reading
from talktrack.types import Floats

FLAC_CHANNELS = 8
LENGTH_TOLERANCE_S = 0.1
"""Microphone files may differ in length by this much; the shortest ends the recording."""


class Recording:
    """A multichannel file, a folder of one file per microphone, or `-` for stdin."""

    def __init__(
        self, path: str | Path, array: MicrophoneArray, raw: RawFormat | None = None
    ) -> None:
        """`raw` describes headerless PCM, if the array does not."""
        raw = raw or implied_raw_format(array)
        self.path, self.raw = Path(path), raw
        self.paths = [self.path]
        """The files that are read."""
        with reading(path):
            if self.path.is_dir():
                self.paths = microphone_files(self.path, array.least_channels, array.files)
        with ExitStack() as stack:
            self._sounds = [stack.enter_context(closing(open_sound(p, raw))) for p in self.paths]
            self._sounds[0].check_channels()
            if len(self._sounds) > 1:
                _require_alike(self._sounds)
            self.sample_rate = self._sounds[0].sample_rate
            self.channels = sum(sound.channels for sound in self._sounds)
            try:
                array.channel_map(self.channels)
            except InputError as error:
                name = path if len(self._sounds) > 1 else self._sounds[0].name
                raise InputError(f"{name}: {error}") from error
            self._stack = stack.pop_all()

    @property
    def duration_s(self) -> float | None:
        """None for a stream."""
        if self._sounds[0].is_stream:
            return None
        return min(sound.length for sound in self._sounds) / self.sample_rate

    def blocks(self, block_s: float = 0.5) -> Iterator[Floats]:
        """(samples, channels) at a full scale of 1, from the current position to the end."""
        size = max(round(block_s * self.sample_rate), 1)
        while True:
            parts = [sound.read(size) for sound in self._sounds]
            length = min(map(len, parts))
            if not length:
                return
            yield parts[0] if len(parts) == 1 else np.hstack([part[:length] for part in parts])

    def seek(self, sample: int) -> None:
        """Go to a sample, counted from the start. A stream cannot."""
        for sound in self._sounds:
            sound.seek(sample)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def implied_raw_format(array: MicrophoneArray) -> RawFormat | None:
    """The format of headerless PCM that the array's file states, as one of ODAS's does."""
    if not (array.sample_format and array.sample_rate):
        return None
    return RawFormat(array.sample_format, array.sample_rate, array.device_channels, True)


def _require_alike(sounds: Sequence[Sound]) -> None:
    shortest, *_, longest = sorted(sounds, key=lambda sound: sound.length)
    rate = longest.sample_rate
    for sound in sounds:
        if sound.channels > 1:
            raise InputError(
                f"{sound.name} has {sound.channels} channels, but a folder is one recording with "
                "a file per microphone: give several recordings as FOLDER/*.wav"
            )
        if sound.sample_rate != rate:
            raise InputError(
                f"{sound.name} is at {sound.sample_rate} Hz, but {longest.name} is at "
                f"{rate} Hz: the microphone files must share one rate"
            )
    # A killed recorder leaves its files uneven, and each has been reported.
    if longest.length - shortest.length > LENGTH_TOLERANCE_S * rate and not shortest.is_cut:
        raise InputError(
            f"{shortest.name} lasts {shortest.length / rate:.2f} s, but {longest.name} "
            f"lasts {longest.length / rate:.2f} s: cut the files to one length"
        )
