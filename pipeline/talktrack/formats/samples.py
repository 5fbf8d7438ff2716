"""How uncompressed samples are stored: interleaved, and little-endian."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from talktrack.types import Floats

MAX_CHANNELS = 128
"""The most channels that any audio may have. An array uses some of them."""


class Encoding(NamedTuple):
    """How one sample is stored."""

    width: int
    """Bytes per sample."""
    is_float: bool = False
    spare_bits: int = 0
    """The unused high bits, as when ALSA puts 24 bits into four bytes."""

    def decode(self, data: bytes, channels: int) -> "Floats":
        """(samples, channels) at a full scale of 1."""
        import numpy as np

        width, raw = self.width, np.frombuffer(data, np.uint8)
        if self.is_float:
            with np.errstate(all="ignore"):  # a double that is too large becomes infinite
                return raw.view(f"<f{width}").astype(np.float32).reshape(-1, channels)
        if width == 1:  # unsigned, as WAV has it
            raw = (raw ^ 0x80).astype(np.uint8)
        if width == 3:  # a zero low byte makes each a 32-bit sample
            raw, width = np.pad(raw.reshape(-1, 3), ((0, 0), (1, 0))), 4
        integers = raw.view(f"<i{width}").reshape(-1, channels)
        if self.spare_bits:
            integers = integers << self.spare_bits
        samples: Floats = integers.astype(np.float32)
        samples *= 0.5 ** (8 * width - 1)
        return samples


class SampleFormat(StrEnum):
    """As ffmpeg and PulseAudio name them. The command line imports this, so numpy comes late."""

    S16LE = "s16le"
    S24LE = "s24le"
    S24_32LE = "s24-32le"
    """24 bits in the low three of four bytes, which ALSA calls S24_LE."""
    S32LE = "s32le"
    F32LE = "f32le"

    @property
    def width(self) -> int:
        """Bytes per sample."""
        return int(self[-4:-2]) // 8

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.width, self == SampleFormat.F32LE, 8 * self.width - int(self[1:3]))
