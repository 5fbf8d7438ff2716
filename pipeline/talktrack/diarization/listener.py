"""What the networks need of one channel, gathered as its blocks pass, so that no sound is kept."""

from collections.abc import Iterable, Iterator

import numpy as np

from talktrack.diarization.local_speakers import LENGTH, STEP, LocalSpeakers
from talktrack.neural import filterbank
from talktrack.neural.segmenter import CLASSES, WINDOW, Segmenter
from talktrack.neural.windows import Windows
from talktrack.speakers.features import HOP
from talktrack.types import Floats, Integers


class Listener:
    """Segments the blocks that pass through `listen`, and keeps their filterbank if asked."""

    def __init__(self, segmenter: Segmenter, keeps_bands: bool) -> None:
        self._segmenter, self._keeps_bands = segmenter, keeps_bands
        self._chances, self._bands = bytearray(), bytearray()  # these grow in place

    def listen(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        windows, frames = Windows(WINDOW, STEP * HOP), Windows(filterbank.FRAME, filterbank.HOP)
        # So that each of the filterbank's frames is centred on its hop, to the very end.
        frames.push(margin := np.zeros(filterbank.FRAME // 2, np.float32))
        for block in blocks:
            for window in windows.push(block):
                self._segment(window)
            self._keep(frames.push(block))
            yield block
        self._segment(windows.held)
        self._keep(frames.push(margin))

    def local_speakers(self, count: int) -> LocalSpeakers:
        """Of the recording, which has `count` frames."""
        chances = np.frombuffer(self._chances, np.float16)
        return LocalSpeakers(chances.reshape(-1, LENGTH, len(CLASSES)), count)

    def bands(self, numbers: Integers) -> Floats:
        """The filterbank during the voice features' frames with these sorted `numbers`."""
        bands = np.frombuffer(self._bands, np.float16).reshape(-1, filterbank.BANDS)
        ratio = HOP / filterbank.HOP
        within = np.arange(int(numbers[0] * ratio), int(numbers[-1] * ratio) + 1)
        return bands[within[np.isin(np.rint(within / ratio), numbers)]]

    def _segment(self, samples: Floats) -> None:
        chances = self._segmenter.classify(samples, HOP * np.arange(LENGTH))
        self._chances += chances.astype(np.float16).tobytes()

    def _keep(self, frames: Floats) -> None:
        if self._keeps_bands:
            self._bands += filterbank.log_mel(frames).astype(np.float16).tobytes()
