"""One audio file or stream, read as far as it goes."""

import io
import logging
import os
import stat
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from talktrack.audio.folders import STDIN
from talktrack.audio.riff import LOOK_BYTES, Header, read_header
from talktrack.errors import InputError, reading
from talktrack.types import Floats

SAMPLE_RATES = range(8000, 384_001)
MOST_CHANNELS = 128
_LONGEST_HEADER_BYTES = 16384
_UNKNOWN_LENGTH = 2**63 - 1
"""libsndfile's count of samples where the header has none."""
_COUNTING_BLOCK = 65536


class Sound(ABC):
    name: str
    sample_rate: int
    channels: int
    length: int
    """In samples; 0 for a stream."""
    is_stream: bool
    is_cut: bool
    """Whether its header is known to be at odds with its length."""
    _has_warned = False

    def read(self, samples: int) -> Floats:
        """(samples, channels) at a full scale of 1, all finite. Fewer only at the end."""
        block = self._read(samples)
        if not (finite := np.isfinite(block)).all():
            block[~finite] = 0
            if not self._has_warned:
                self._has_warned = True
                logging.getLogger("talktrack").warning(
                    "%s has samples that are NaN or infinite: they count as zero.", self.name
                )
        return block

    @abstractmethod
    def _read(self, samples: int) -> Floats: ...

    @abstractmethod
    def seek(self, sample: int) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def open_sound(path: Path) -> Sound:
    """An audio file, or a WAV stream from a named pipe or, as `-`, from stdin."""
    name = "stdin" if path == STDIN else str(path)
    with reading(name), ExitStack() as stack:
        file = stack.enter_context(open_stdin() if path == STDIN else io.FileIO(path))
        status = os.fstat(file.fileno())
        is_file = stat.S_ISREG(status.st_mode)
        header = read_header(partial(read_fully, file))
        sound: Sound
        if header:
            sound = (_WavFile if is_file else _WavStream)(name, file, header)
        elif not is_file:
            raise InputError(f"{name} is not audio that can be read: a pipe takes uncompressed WAV")
        elif not status.st_size:
            raise InputError(f"{name} is not audio: the file is empty")
        else:
            sound = _Coded(name, file)
        stack.callback(sound.close)
        _check_limits(sound)
        stack.pop_all()
    return sound


def _check_limits(sound: Sound) -> None:
    if sound.channels > MOST_CHANNELS:
        raise InputError(
            f"{sound.name} has {sound.channels} channels, and the limit is {MOST_CHANNELS}: "
            "copy the array's channels to a file of their own"
        )
    if sound.sample_rate not in SAMPLE_RATES:
        raise InputError(
            f"{sound.name} is at {sound.sample_rate} Hz: "
            f"resample it to between {SAMPLE_RATES[0]} and {SAMPLE_RATES[-1]} Hz"
        )


def open_stdin() -> io.FileIO:
    """Unbuffered: a thread that waits in a buffered read holds a lock that exit needs."""
    if sys.stdin is None:
        raise InputError("stdin is closed: pipe audio into it, or give a file")
    return io.FileIO(sys.stdin.fileno(), closefd=False)


def read_fully(file: io.FileIO, size: int) -> bytes:
    """Fewer bytes only at the end."""
    parts = []
    while size > 0 and (part := file.read(size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _warn_of_length(sound: Sound, stated: int | None, found: int) -> None:
    """`stated` and `found` are in samples."""
    rate = sound.sample_rate
    fault = "has a header that was never finished, as a killed recorder leaves it"
    if stated and stated > found:
        fault = f"is cut off, short of the {stated / rate:.2f} s that its header states"
    logging.getLogger("talktrack").warning(
        "%s %s: the %.2f s that are there are used.", sound.name, fault, found / rate
    )


class _Wav(Sound):
    def __init__(self, name: str, file: io.FileIO, header: Header) -> None:
        self.name, self._file, self._header = name, file, header
        self.sample_rate, self.channels = header.sample_rate, header.channels
        self._stated = header.data_bytes // header.stride if header.states_length else None

    def close(self) -> None:
        self._file.close()

    def _decode(self, data: bytes) -> Floats:
        whole = len(data) - len(data) % self._header.stride
        return self._header.encoding.decode(data[:whole], self.channels)


class _WavFile(_Wav):
    is_stream = False

    def __init__(self, name: str, file: io.FileIO, header: Header) -> None:
        super().__init__(name, file, header)
        self._start = file.tell()
        data_bytes = file.seek(0, os.SEEK_END) - self._start
        if (spare_bytes := data_bytes - header.data_bytes) > 0:
            file.seek(self._start + header.data_bytes)
            is_padding = spare_bytes < header.layout.alignment
            if is_padding or header.is_metadata(file.read(LOOK_BYTES), spare_bytes):
                data_bytes = header.data_bytes
        self.length = data_bytes // header.stride
        self.is_cut = self.length != header.data_bytes // header.stride
        if self.is_cut:
            _warn_of_length(self, self._stated, self.length)
        self.seek(0)

    def _read(self, samples: int) -> Floats:
        samples = min(samples, self.length - self._position)
        with reading(self.name):
            block = self._decode(read_fully(self._file, samples * self._header.stride))
        self._position += len(block)
        return block

    def seek(self, sample: int) -> None:
        self._position = min(sample, self.length)
        self._file.seek(self._start + self._position * self._header.stride)


class _WavStream(_Wav):
    """It ends when the pipe does, since a live writer's header can only guess at the length."""

    length, is_stream, is_cut = 0, True, False

    def __init__(self, name: str, file: io.FileIO, header: Header) -> None:
        super().__init__(name, file, header)
        self._given_bytes, self._ahead, self._ended = 0, b"", False

    def _read(self, samples: int) -> Floats:
        if self._ended:
            return self._decode(b"")
        header, wanted = self._header, samples * self._header.stride
        with reading(self.name):
            data = self._ahead + read_fully(self._file, wanted - len(self._ahead))
            end = header.data_bytes - self._given_bytes
            if header.data_bytes and 0 <= end < min(len(data), wanted):
                data += read_fully(self._file, end + LOOK_BYTES - len(data))
                if len(data) - end < header.layout.alignment or header.is_metadata(data[end:]):
                    data = data[:end]
        data, self._ahead = data[:wanted], data[wanted:]
        self._given_bytes += len(data)
        self._ended, found = len(data) < wanted, self._given_bytes // header.stride
        if self._ended and self._stated not in (None, found):
            _warn_of_length(self, self._stated, found)
        return self._decode(data)

    def seek(self, sample: int) -> None:
        raise InputError(f"{self.name} is a pipe, which can be read only once: give a file")


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or soundfile would seek after every read: slow in FLAC, and an error at a cut."""
        return False


class _Coded(Sound):
    """FLAC, and whatever else libsndfile reads."""

    is_stream = False

    def __init__(self, name: str, file: io.FileIO) -> None:
        self.name, self._file = name, file
        with self._open() as decoder:
            self.sample_rate: int = decoder.samplerate
            self.channels: int = decoder.channels
            self.length: int = decoder.frames
            self.is_cut = decoder.format == "FLAC" and not _reaches_end(decoder)
        if self.is_cut:
            stated, self.length = self.length, self._count_samples()
            _warn_of_length(self, None if stated == _UNKNOWN_LENGTH else stated, self.length)
        elif not self.length and os.fstat(file.fileno()).st_size > _LONGEST_HEADER_BYTES:
            raise InputError(
                f"{name} has a header that counts no audio, as a killed recorder leaves it: "
                "mend it with  sox --ignore-length IN OUT.wav"
            )
        self._decoder, self._position = self._open(), 0

    def _read(self, samples: int) -> Floats:
        try:
            count = min(samples, self.length - self._position)
            block: Floats = self._decoder.read(count, "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise self._damaged() from error
        self._position += len(block)
        return block

    def seek(self, sample: int) -> None:
        self._position = min(sample, self.length)
        try:
            if self._position < self.length:
                self._decoder.seek(self._position)
        except soundfile.LibsndfileError as error:
            raise self._damaged() from error

    def close(self) -> None:
        self._decoder.close()
        self._file.close()

    def _open(self) -> _Decoder:
        self._file.seek(0)
        try:
            # libsndfile closes the descriptor of a file that it refuses, so it gets its own.
            return _Decoder(os.dup(self._file.fileno()))
        except soundfile.LibsndfileError as error:
            cause = "is not audio that can be read, or ends inside its header"
            raise InputError(f"{self.name} {cause}: give WAV or FLAC") from error

    def _count_samples(self) -> int:
        with self._open() as decoder:
            with suppress(soundfile.LibsndfileError):
                while len(decoder.read(_COUNTING_BLOCK, "int16")):
                    pass
            return int(decoder.tell())

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.name} is damaged after {self._position / self.sample_rate:.1f} s: copy it "
            "again, or decode what can be saved with  flac --decode-through-errors -d"
        )


def _reaches_end(decoder: _Decoder) -> bool:
    try:
        decoder.seek(decoder.frames - 1)
        return len(decoder.read(1)) == 1
    except soundfile.LibsndfileError:
        return False
