"""The headers of WAV, RF64 and W64.

libsndfile trusts a header that a killed recorder never finished, says nothing of a file that is
cut off, and from a pipe reads RF64 with its channels shifted.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from talktrack.audio.byte_stream import ByteStream
from talktrack.formats.samples import Encoding

LOOK_BYTES = 36
"""Enough to tell a chunk or another header from audio, after some padding."""
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_FORMAT = struct.Struct("<HHIIHH")
_SUBFORMAT_AT = 24
_LARGEST_CHUNK_BYTES = 2**26
_PLACEHOLDER_BYTES = 0x7FFF0000
"""Writers that cannot know the length state none, or this much and more."""
_SEE_DS64 = 0xFFFFFFFF


class _Layout(NamedTuple):
    """How a member of WAV's family writes its chunks."""

    head: struct.Struct
    """A chunk's name and size."""
    counted: int
    """How much of the head the size includes."""
    alignment: int
    form_bytes: int


_RIFF = _Layout(struct.Struct("<4sI"), 0, 2, 4)
_W64 = _Layout(struct.Struct("<4s12xQ"), 24, 8, 16)
_LAYOUTS = {b"RIFF": _RIFF, b"RF64": _RIFF, b"BW64": _RIFF, b"riff": _W64}


class Header(NamedTuple):
    """What a WAV header says of its samples."""

    sample_rate: int
    channels: int
    encoding: Encoding
    data_bytes: int
    """As it states them, which may be wrong."""
    layout: _Layout
    trailer_bytes: int = 0
    """The size of a copy of the header that follows the audio."""

    @property
    def states_length(self) -> bool:
        return 0 < self.data_bytes < _PLACEHOLDER_BYTES

    def is_metadata(self, after_data: bytes, most_bytes: int = _LARGEST_CHUNK_BYTES) -> bool:
        """Whether what follows the stated data is a chunk or a tag, rather than more audio."""
        head = self.layout.head
        for start in {0, self.data_bytes % 2}:  # not every writer pads
            if after_data.startswith((b"ID3", b"TAG"), start):
                return True
            if len(after_data) >= start + head.size:
                name, size = head.unpack_from(after_data, start)
                named = self.layout is _W64 or (name.isascii() and name.decode().isprintable())
                if named and self.layout.counted <= size <= most_bytes:
                    return True
        return False


def read_header(stream: ByteStream) -> Header | None:
    """Reads up to the first sample. For other files and compressed WAV: None, with nothing read."""
    seen: list[bytes] = []

    def read(size: int) -> bytes:
        seen.append(stream.read(size))
        return seen[-1]

    header, content = _parse(read), b"".join(seen)
    if not header:
        stream.unread(content)
    elif header.layout is _W64 and stream.peek(_W64.form_bytes) == content[: _W64.form_bytes]:
        # libsndfile, which sox uses for W64, goes back to rewrite the header at the first sample
        # and at the last. In a pipe it cannot go back, and the copies land around the audio.
        stream.read(len(content))
        return header._replace(data_bytes=0, trailer_bytes=len(content))
    return header


def _parse(read: Callable[[int], bytes]) -> Header | None:
    layout = _LAYOUTS.get(read(4))
    if not layout or not read(layout.head.size - 4 + layout.form_bytes):
        return None
    chunks: dict[bytes, bytes] = {}
    try:
        while True:
            name, size = layout.head.unpack(read(layout.head.size))
            size = max(size - layout.counted, 0)
            if name == b"data":
                break
            if size > _LARGEST_CHUNK_BYTES:
                return None
            content = read(size + -size % layout.alignment)
            if name in (b"fmt ", b"ds64"):
                chunks[name] = content
        code, channels, sample_rate, _, stride, bits = _FORMAT.unpack_from(chunks[b"fmt "])
        if code == _EXTENSIBLE:
            [code] = struct.unpack_from("<H", chunks[b"fmt "], _SUBFORMAT_AT)
        if size == _SEE_DS64 and b"ds64" in chunks:
            _, size = struct.unpack_from("<QQ", chunks[b"ds64"])
    except (struct.error, KeyError):
        return None
    width, spare_bits = -(-bits // 8), 0
    if (code, bits, stride) == (_PCM, 24, 4 * channels):  # as  arecord -f S24_LE  writes it
        width, spare_bits = 4, 8
    known = {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8)}.get(code, ())
    if width not in known or stride != channels * width or not (channels and sample_rate):
        return None
    return Header(sample_rate, channels, Encoding(width, code == _FLOAT, spare_bits), size, layout)
