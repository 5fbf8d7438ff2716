"""One audio file or stream, whatever its format, read as far as it goes."""

import logging
from abc import ABC, abstractmethod

import numpy as np

from talktrack.audio.byte_stream import ByteStream
from talktrack.errors import InputError
from talktrack.formats.samples import MAX_CHANNELS
from talktrack.types import Floats

SAMPLE_RATES = range(8000, 384_001)


class Sound(ABC):
    """An open file or pipe of audio."""

    sample_rate: int
    channels: int
    is_cut = False
    """Whether its header is known to be at odds with its length."""
    _may_be_float = True

    def __init__(self, stream: ByteStream) -> None:
        self.name, self.is_stream, self._stream = stream.name, stream.is_pipe, stream
        self._warned: set[str] = set()

    @property
    @abstractmethod
    def length(self) -> int:
        """In samples; 0 for a stream."""

    def read(self, samples: int) -> Floats:
        """(samples, channels) at a full scale of 1, all finite. Fewer only at the end."""
        block = self._read(samples)
        if self._may_be_float and not (finite := np.isfinite(block)).all():
            block[~finite] = 0
            self._warn("has samples that are NaN or infinite: they count as zero")
        return block

    def seek(self, sample: int) -> None:
        if self.is_stream:
            raise InputError(f"{self.name} is a pipe, which can be read only once: give a file")
        self._seek(min(sample, self.length))

    def close(self) -> None:
        self._stream.close()

    def check_limits(self) -> None:
        if self.channels > MAX_CHANNELS:
            raise InputError(
                f"{self.name} has {self.channels} channels, and the limit is {MAX_CHANNELS}: "
                "copy the array's channels to a file of their own"
            )
        if self.sample_rate not in SAMPLE_RATES:
            raise InputError(
                f"{self.name} is at {self.sample_rate} Hz: "
                f"resample it to between {SAMPLE_RATES[0]} and {SAMPLE_RATES[-1]} Hz"
            )

    def check_channels(self) -> None:  # noqa: B027
        """For an array's audio: says what the format did to the channels, or raises InputError."""

    @abstractmethod
    def _read(self, samples: int) -> Floats: ...

    @abstractmethod
    def _seek(self, sample: int) -> None: ...

    def _warn(self, fault: str, *values: object) -> None:
        """Once for each kind of fault, which is a format for the values."""
        if fault not in self._warned:
            self._warned.add(fault)
            logging.getLogger("talktrack").warning(f"%s {fault}.", self.name, *values)

    def _warn_of_length(self, stated: int | None, found: int) -> None:
        """`stated` and `found` are in samples."""
        fault = "has a header that was never finished, as a killed recorder leaves it"
        if stated and stated > found:
            stated_s = stated / self.sample_rate
            fault = f"is cut off, short of the {stated_s:.2f} s that its header states"
        self._warn("%s: the %.2f s that are there are used", fault, found / self.sample_rate)
