"""Raw PCM: samples with no header."""

from typing import TYPE_CHECKING, NamedTuple

from talktrack.formats.samples import MAX_CHANNELS, SampleFormat

if TYPE_CHECKING:
    from talktrack.types import Floats

__all__ = ["MAX_CHANNELS", "RAW_ENDINGS", "Decoder", "RawFormat", "SampleFormat"]
RAW_ENDINGS = (".raw", ".pcm")


class RawFormat(NamedTuple):
    """What a header would say of headerless PCM."""

    sample_format: SampleFormat
    sample_rate: int
    channels: int
    is_implied: bool = False
    """Whether it is only what an array file says of its device, so that other audio is read too."""


class Decoder:
    """Turns bytes, cut anywhere, into (samples, channels) at a full scale of 1."""

    def __init__(self, sample_format: SampleFormat, channels: int) -> None:
        self._encoding = sample_format.encoding
        self._channels = channels
        self.stride = sample_format.width * channels
        """The bytes of one sample of every channel."""
        self.pending = b""
        """The start of a sample whose rest has not come."""

    def decode(self, data: bytes) -> "Floats":
        data = self.pending + data
        whole = len(data) - len(data) % self.stride
        data, self.pending = data[:whole], data[whole:]
        return self._encoding.decode(data, self._channels)
