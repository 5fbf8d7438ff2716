"""Files that libsndfile reads: FLAC, and big-endian WAV, whose bytes FFmpeg does not swap."""

import os
from contextlib import suppress

import soundfile

from talktrack.audio.byte_stream import ByteStream
from talktrack.audio.sound import Sound
from talktrack.errors import InputError
from talktrack.types import Floats

_UNKNOWN_LENGTH = 2**63 - 1
"""libsndfile's count of samples where the header has none."""
_COUNTING_BLOCK = 65536


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    """libsndfile's reader, which seeks only when it is told to."""

    def seekable(self) -> bool:
        """Or soundfile would seek after every read, which is slow, and an error at a cut."""
        return False


class SndFile(Sound):
    """A file in libsndfile's hands. It may be cut off or unfinished."""

    def __init__(self, stream: ByteStream) -> None:
        super().__init__(stream)
        with self._open() as decoder:
            self.sample_rate, self.channels = decoder.samplerate, decoder.channels
            self._length: int = decoder.frames
            self._may_be_float = decoder.format != "FLAC"
            self.is_cut = not _reaches_end(decoder)
        if self.is_cut:
            stated, self._length = self._length, self._count_samples()
            self._warn_of_length(None if stated == _UNKNOWN_LENGTH else stated, self._length)
        self._decoder, self._position = self._open(), 0

    @property
    def length(self) -> int:
        return self._length

    def close(self) -> None:
        self._decoder.close()
        super().close()

    def _read(self, samples: int) -> Floats:
        try:
            count = min(samples, self._length - self._position)
            block: Floats = self._decoder.read(count, "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise self._damaged() from error
        self._position += len(block)
        return block

    def _seek(self, sample: int) -> None:
        self._position = sample
        try:
            if sample < self._length:
                self._decoder.seek(sample)
        except soundfile.LibsndfileError as error:
            raise self._damaged() from error

    def _open(self) -> _Decoder:
        self._stream.seek(0)
        try:
            # libsndfile closes the descriptor of a file that it refuses, so it gets its own.
            return _Decoder(os.dup(self._stream.file.fileno()))
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self.name} is damaged, or ends, inside its header") from error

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
