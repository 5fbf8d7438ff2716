"""Uncompressed samples, in a file or a pipe: headerless, or as WAV, RF64 or W64."""

from talktrack.audio import signatures
from talktrack.audio.byte_stream import ByteStream
from talktrack.audio.pcm import RawFormat
from talktrack.audio.riff import LOOK_BYTES, Header
from talktrack.audio.sound import Sound
from talktrack.errors import InputError, reading
from talktrack.formats.samples import Encoding
from talktrack.types import Floats

_METADATA_BYTES = 2**20
"""How far past the end of the samples the header of another file is looked for."""


class _Pcm(Sound):
    """Interleaved samples, from the stream's position to its end."""

    def __init__(
        self, stream: ByteStream, encoding: Encoding, sample_rate: int, channels: int
    ) -> None:
        super().__init__(stream)
        self.sample_rate, self.channels, self._encoding = sample_rate, channels, encoding
        self._may_be_float, self._stride = encoding.is_float, channels * encoding.width
        self._start = 0 if self.is_stream else stream.tell()
        self._data_bytes = 0 if self.is_stream else stream.size - self._start
        self._position = 0

    @property
    def length(self) -> int:
        return self._data_bytes // self._stride

    def _read(self, samples: int) -> Floats:
        if not self.is_stream:
            samples = min(samples, self.length - self._position)
        with reading(self.name):
            data = self._read_bytes(samples * self._stride)
        block = self._encoding.decode(data[: len(data) - len(data) % self._stride], self.channels)
        self._position += len(block)
        return block

    def _read_bytes(self, size: int) -> bytes:
        return self._stream.read(size)

    def _seek(self, sample: int) -> None:
        self._position = sample
        self._stream.seek(self._start + sample * self._stride)


class RawSound(_Pcm):
    """Headerless PCM. It opens at once, without waiting for a live writer's first bytes."""

    def __init__(self, stream: ByteStream, raw: RawFormat) -> None:
        super().__init__(stream, raw.sample_format.encoding, raw.sample_rate, raw.channels)

    def _read_bytes(self, size: int) -> bytes:
        # Read as samples, a header would shift every channel onto another microphone.
        if not self._position and signatures.has_header(self._stream.peek(signatures.START_BYTES)):
            raise InputError(f"{self.name} has a WAV header or the like: drop --format")
        return super()._read_bytes(size)


class _Wav(_Pcm):
    """Samples after a header of WAV's family."""

    def __init__(self, stream: ByteStream, header: Header) -> None:
        super().__init__(stream, header.encoding, header.sample_rate, header.channels)
        self._header = header
        self._stated = header.data_bytes // self._stride if header.states_length else None

    def _ends_here(self, *most_bytes: int) -> bool:
        """At the end that the header states: whether no more audio follows."""
        after = self._stream.peek(LOOK_BYTES)
        if len(after) < self._header.layout.alignment:
            return True
        is_metadata = self._header.is_metadata(after, *most_bytes)
        if not (is_metadata or signatures.has_header(after)):
            return False
        if not is_metadata or signatures.RIFF.search(self._stream.peek(_METADATA_BYTES)):
            raise InputError(
                f"{self.name} is several files, one after the other: give them singly, "
                "or join them with  sox A.wav B.wav BOTH.wav"
            )
        return True


class WavFile(_Wav):
    """A WAV file, whose header may state too much or too little."""

    def __init__(self, stream: ByteStream, header: Header) -> None:
        super().__init__(stream, header)
        if header.trailer_bytes:
            stream.seek(stream.size - header.trailer_bytes)
            if signatures.RIFF.match(stream.read(signatures.START_BYTES)):
                self._data_bytes = max(self._data_bytes - header.trailer_bytes, 0)
                self._seek(0)
                return
        if (spare_bytes := self._data_bytes - header.data_bytes) > 0:
            stream.seek(self._start + header.data_bytes)
            if self._ends_here(spare_bytes):
                self._data_bytes = header.data_bytes
        self.is_cut = self.length != header.data_bytes // self._stride
        if self.is_cut:
            self._warn_of_length(self._stated, self.length)
        self._seek(0)


class WavStream(_Wav):
    """WAV in a pipe. It ends when the pipe does, since a live writer can only guess the length."""

    _has_ended = False

    def _read_bytes(self, size: int) -> bytes:
        if self._has_ended:
            return b""
        header, given_bytes = self._header, self._position * self._stride
        left_bytes = header.data_bytes - given_bytes
        if header.trailer_bytes:
            data = self._read_before_trailer(size)
        elif header.data_bytes and 0 <= left_bytes < size:
            data = self._stream.read(left_bytes)
            data += b"" if self._ends_here() else self._stream.read(size - left_bytes)
        else:
            data = self._stream.read(size)
        self._has_ended, found = len(data) < size, (given_bytes + len(data)) // self._stride
        if self._has_ended and self._stated not in (None, found):
            self._warn_of_length(self._stated, found)
        return data

    def _read_before_trailer(self, size: int) -> bytes:
        trailer_bytes = self._header.trailer_bytes
        data = self._stream.read(size + trailer_bytes)
        if signatures.RIFF.match(data[-trailer_bytes:]):
            size = min(size, len(data) - trailer_bytes)
        self._stream.unread(data[size:])
        return data[:size]
