"""The front end: a block is cut into frames, and each frame passes through a list of steps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from talktrack.arrays.shift import aligner_for
from talktrack.errors import InputError
from talktrack.formats.samples import MAX_CHANNELS
from talktrack.frontend.common_noise import CommonNoise
from talktrack.frontend.frames import Framer
from talktrack.frontend.setup import Setup
from talktrack.frontend.spectrum import Analyzer
from talktrack.messages import AudioFrame, Spectrum
from talktrack.types import Complexes, Flags, Floats


class FrontEndStep(Protocol):
    """Takes a frame, and returns it changed. It is built as `FrontEndStep(setup)`."""

    def process(self, frame: AudioFrame) -> AudioFrame: ...


Cleaners = Sequence[Callable[[Setup], FrontEndStep]]
"""What builds the steps that clean the sound, in their order."""
CLEANERS: Cleaners = (CommonNoise,)
_NO_LOOPBACK: Complexes = np.zeros((0, 0), np.complex64)


class FrontEnd:
    """Makes frames of one stream. The cleaners come first, and the analyzer last."""

    def __init__(self, setup: Setup, cleaners: Cleaners = CLEANERS) -> None:
        self._array, self._sample_rate = setup.array, setup.framing.sample_rate
        self._steps = [build(setup).process for build in (*cleaners, Analyzer)]
        self._microphones, self._channel_count = len(setup.array.microphones), -1
        self._framer = Framer(setup.framing, self._microphones + len(setup.array.loopback))
        self.skip = self._framer.skip
        self.heading_deg = 0.0
        """The array's turn in the room, which each frame carries."""

    def cut(self, block: np.ndarray) -> Iterator[tuple[float, Complexes]]:
        """The time and the transform of each frame that `block` completes."""
        samples = self._accept(block)
        return self._framer.transform(samples, self._channels)

    def process(self, time_s: float, transform: Complexes, in_use: Flags) -> AudioFrame:
        """One of those frames, after every step. `in_use` is the mask of microphones."""
        recorded, loopback = transform, _NO_LOOPBACK
        if self._array.loopback:
            recorded, loopback = transform[: self._microphones], transform[self._microphones :]
        frame = AudioFrame(time_s, recorded, recorded, loopback, self.heading_deg, in_use)
        for step in self._steps:
            frame = step(frame)
        return frame

    def frames(self, block: np.ndarray) -> Iterator[AudioFrame]:
        """`cut` and `process`, with every microphone in use."""
        everyone = np.ones(self._microphones, bool)
        return (self.process(*piece, everyone) for piece in self.cut(block))

    def _accept(self, block: np.ndarray) -> Floats:
        if block.ndim != 2 or block.dtype.kind not in "fi":
            raise InputError(
                "a block is (samples, channels) of floats or signed integers, "
                f"not {block.shape} of {block.dtype}"
            )
        if (count := block.shape[1]) != self._channel_count:
            if count > MAX_CHANNELS:
                raise InputError(f"a block is (samples, channels), not {block.shape}: transpose it")
            self._channels = np.array([*self._array.channel_map(count), *self._array.loopback])
            self._channel_count = count
            self._aligner = aligner_for(self._array, self._sample_rate, count)
        if block.dtype.kind == "i":
            block = np.divide(block, -np.iinfo(block.dtype).min, dtype=np.float32)
        return self._aligner.align(block) if self._aligner else block


def spectra(setup: Setup, blocks: Iterable[Floats]) -> Iterator[Spectrum]:
    """The spectra of a whole recording, with every microphone in use."""
    front_end = FrontEnd(setup)
    return (frame.spectrum for block in blocks for frame in front_end.frames(block))
