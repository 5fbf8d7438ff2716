"""Recordings on disk or on stdin, read in blocks."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.folders import STDIN, microphone_files
from talktrack.errors import InputError
from talktrack.types import Floats

FLAC_CHANNELS = 8
_LONGEST_HEADER_BYTES = 16384
LENGTH_TOLERANCE_S = 0.1
"""Microphone files may differ in length by this much; the shortest ends the recording."""


def open_sound(path: Path) -> soundfile.SoundFile:
    """Open an audio file, or `-` for a WAV stream on stdin."""
    try:
        if path == STDIN:
            return soundfile.SoundFile(sys.stdin.fileno(), closefd=False)
        path.open("rb").close()  # libsndfile says only "System error" where this names the cause
        file = soundfile.SoundFile(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a headerless .raw
        name = "stdin" if path == STDIN else path
        raise InputError(f"{name} is not audio that can be read: give WAV or FLAC") from error
    if not file.frames and path.stat().st_size > _LONGEST_HEADER_BYTES:
        file.close()
        raise InputError(
            f"{path} has a header that counts no audio, as a killed recorder leaves it: "
            "mend it with  sox --ignore-length IN.wav OUT.wav"
        )
    return file


class Recording:
    """A multichannel file, a folder of one file per microphone, or `-` for WAV on stdin."""

    def __init__(self, path: str | Path, array: MicrophoneArray) -> None:
        self.path = Path(path)
        self.paths = [self.path]
        """The files that are read."""
        if self.path.is_dir():
            self.paths = microphone_files(self.path, array.channel_count, array.files)
        with ExitStack() as stack:
            self._files = [stack.enter_context(open_sound(path)) for path in self.paths]
            _require_alike(self._files)
            self.sample_rate: int = self._files[0].samplerate
            self.channels: int = sum(file.channels for file in self._files)
            try:
                array.channel_map(self.channels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            self._stack = stack.pop_all()

    @property
    def duration_s(self) -> float | None:
        """None for a stream."""
        if not self._files[0].seekable():
            return None
        return float(min(file.frames for file in self._files) / self.sample_rate)

    def blocks(self, block_s: float = 0.5) -> Iterator[Floats]:
        """(samples, channels) at a full scale of 1, from the current position to the end."""
        size = max(round(block_s * self.sample_rate), 1)
        while True:
            parts = [read_block(file, size) for file in self._files]
            length = min(map(len, parts))
            if not length:
                return
            yield parts[0] if len(parts) == 1 else np.hstack([part[:length] for part in parts])

    def seek(self, sample: int) -> None:
        """Go to a sample, counted from the start. A stream cannot."""
        for file in self._files:
            try:
                file.seek(min(sample, file.frames))
            except soundfile.LibsndfileError as error:
                raise _damaged(file, error) from error

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_block(file: soundfile.SoundFile, size: int) -> Floats:
    try:
        block: Floats = file.read(size, "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise _damaged(file, error) from error
    return block


def _damaged(file: soundfile.SoundFile, error: soundfile.LibsndfileError) -> InputError:
    return InputError(f"{file.name} is damaged or cut off: {error.error_string}")


def _require_alike(files: Sequence[soundfile.SoundFile]) -> None:
    first = files[0]
    for file in files[1:]:
        if file.samplerate != first.samplerate:
            raise InputError(
                f"{file.name} is at {file.samplerate} Hz, but {first.name} is at "
                f"{first.samplerate} Hz: the microphone files must share one rate"
            )
        if abs(file.frames - first.frames) > LENGTH_TOLERANCE_S * first.samplerate:
            raise InputError(
                f"{file.name} lasts {file.frames / file.samplerate:.2f} s, but {first.name} "
                f"lasts {first.frames / first.samplerate:.2f} s: cut the files to one length"
            )
