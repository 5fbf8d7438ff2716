"""The training text as batches. A batch depends on its step alone, so a run can resume anywhere."""

import math

import numpy as np
import torch
from torch import Tensor

from lmtrain.neural import parallel
from lmtrain.text.vocabulary import Tokens


def steps_per_epoch(tokens: int, streams: int, bptt: int, processes: int) -> int:
    return math.ceil(tokens / (math.ceil(streams / processes) * processes * bptt))


class Batches:
    """Streams spaced evenly around the text: a ring, read from a new start each epoch."""

    def __init__(self, tokens: Tokens, streams: int, bptt: int, seed: int) -> None:
        own_streams = math.ceil(streams / parallel.size())
        self.targets_per_step = own_streams * parallel.size() * bptt
        self.steps_per_epoch = steps_per_epoch(len(tokens), streams, bptt, parallel.size())
        spacing = len(tokens) / (own_streams * parallel.size())
        starts = (spacing * (parallel.rank() * own_streams + np.arange(own_streams))).astype(int)
        self._positions = np.arange(bptt + 1)[:, None] + starts
        self._tokens, self._bptt, self._seed = tokens, bptt, seed

    def __getitem__(self, step: int) -> Tensor:
        """`(bptt + 1, streams)`: each row is the target of the row before."""
        epoch, place = divmod(step, self.steps_per_epoch)
        start = np.random.default_rng([self._seed, epoch]).integers(len(self._tokens))
        positions = (self._positions + start + place * self._bptt) % len(self._tokens)
        return torch.from_numpy(np.asarray(self._tokens[positions], dtype=np.int64))
