"""Any audio file as one channel at one rate."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import soxr

from talktrack.audio.opening import open_sound
from talktrack.audio.pcm import RawFormat
from talktrack.errors import InputError
from talktrack.types import Floats

_BLOCK_S = 20
_LARGEST_SAMPLE = 1e10
"""A larger one counts as silence: its power would overflow."""
_INVERTED = -0.5
"""A channel with a lower correlation with the loudest one is wired the other way round."""


def read_mono(
    path: Path,
    sample_rate: int,
    longest_s: float = np.inf,
    raw: RawFormat | None = None,
    watch: Callable[[Floats, int], None] = lambda *_: None,
) -> Iterator[Floats]:
    """Blocks of the channels' mean. `watch` is given each as it was recorded, and its rate."""
    with closing(open_sound(path, raw)) as sound:
        resampler = soxr.ResampleStream(sound.sample_rate, sample_rate, 1)
        samples = 0
        while len(block := sound.read(_BLOCK_S * sound.sample_rate)):
            samples += len(block)
            if max(samples, sound.length) > longest_s * sound.sample_rate:
                raise InputError(
                    f"{sound.name} is longer than the limit of {longest_s / 3600:g} hours: split it"
                )
            block = np.where(np.abs(block) < _LARGEST_SAMPLE, block, np.float32(0))
            watch(block, sound.sample_rate)
            yield resampler.resample_chunk(_mix(block))
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _mix(block: Floats) -> Floats:
    if block.shape[1] == 1:
        return block[:, 0]
    covariance = np.cov(block.T, bias=True)
    stds = np.sqrt(covariance.diagonal())
    inverted = covariance[stds.argmax()] < _INVERTED * stds * stds.max()
    mixed: Floats = block @ (np.where(inverted, -1, 1) / len(stds)).astype(np.float32)
    return mixed
