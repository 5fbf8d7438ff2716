"""What the segmentation network's overlapping windows say together.

A local speaker is one of the three people of one window. Windows number them as they like.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy import ndimage

from talktrack.neural.segmenter import CLASSES, WINDOW
from talktrack.speakers.features import HOP, frames
from talktrack.types import Floats, Integers

LENGTH = WINDOW // HOP
STEP = frames(2.56)
"""Between two windows, in frames. So four windows hear each moment."""
_TAPER = np.hanning(LENGTH + 2)[1:-1].astype(np.float32) + 0.05
"""A window is surest in its middle."""
_PEOPLE = CLASSES.shape[1]
_COUNTS = np.eye(3, dtype=np.float32)[CLASSES.sum(axis=1).astype(int)]
"""(classes, 3): whether nobody, one or two speak in each."""
_CHANGE_S = 0.25
"""A change is judged by so much speech on each side."""
_CHANGE_CHANCE = 0.3
"""It is better to cut too often: clustering joins the pieces again."""
_LINK_S = 0.5
"""With this much of a chunk in it, a window's opinion of the chunk counts about half."""
_LINK_LOG_ODDS = 2.5
"""The most that the windows can say for or against two chunks being one person's."""
_LINK_DOUBT = 0.5
"""The weight of windows that must agree to say half of that."""
_LINKED = 32
"""Of a group's chunks, only so many are looked up, to bound the cost."""


class LocalSpeakers:
    """`chances` is (windows, LENGTH, CLASSES), for a recording of `count` frames."""

    def __init__(self, chances: Floats, count: int) -> None:
        self._chances, self._count = chances, count

    def counts(self) -> Floats:
        """(frames, 3): the chances that nobody, one and two speak."""
        sums = np.zeros((len(self._chances) * STEP + LENGTH, 3), np.float32)
        for window, chances in enumerate(self._chances):
            sums[window * STEP :][:LENGTH] += _TAPER[:, None] * (chances @ _COUNTS)
        means: Floats = sums[: self._count] / sums[: self._count].sum(axis=1, keepdims=True)
        return means

    def changes(self, numbers: Integers) -> Integers:
        """The places among the frames with these `numbers` at which another person begins."""
        sums, weights = np.zeros(len(numbers)), np.full(len(numbers), 1e-9)
        width = frames(_CHANGE_S)
        for part, taper, shares in self._shares(numbers):
            so_far = np.cumsum(np.pad(shares, ((1, 0), (0, 0))), axis=0)
            at = np.arange(1, len(shares))
            starts, stops = np.maximum(at - width, 0), np.minimum(at + width, len(shares))
            before, after = so_far[at] - so_far[starts], so_far[stops] - so_far[at]
            moved = np.abs(before / (at - starts)[:, None] - after / (stops - at)[:, None])
            sums[part][1:] += taper[1:] * moved.sum(axis=1) / 2
            weights[part][1:] += taper[1:]
        chances = sums / weights
        is_peak = chances == ndimage.maximum_filter1d(chances, 2 * width + 1)
        return np.flatnonzero(is_peak & (chances > _CHANGE_CHANCE))

    def links(self, numbers: Integers, cuts: list[int]) -> "Links":
        """Between the chunks into which `cuts` part the frames with these `numbers`."""
        chunks = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        heard: defaultdict[int, dict[int, Floats]] = defaultdict(dict)
        for part, taper, shares in self._shares(numbers):
            present, starts = np.unique(chunks[part], return_index=True)
            sums = np.add.reduceat(taper[:, None] * shares, starts)
            sizes = sums.sum(axis=1, keepdims=True)
            opinions = sums / (sizes + frames(_LINK_S))
            same, weights = opinions @ opinions.T, np.outer(*[opinions.sum(axis=1)] * 2)
            said = np.stack([same, weights - same], axis=-1)
            for (i, one), (j, other) in permutations(enumerate(present.tolist()), 2):
                heard[one][other] = heard[one].get(other, 0) + said[i, j]
        return Links(heard)

    def activity(self, numbers: Integers, labels: Integers, wanted: Integers) -> Floats:
        """(wanted, labels): how strongly each person is heard in the frames `wanted`.

        A local speaker is taken for those who have the `labels` of the frames `numbers` in it.
        """
        people = np.eye(labels.max() + 1, dtype=np.float32)
        heard = np.zeros((len(wanted), len(people)), np.float32)
        for window, chances in enumerate(self._chances):
            active = _TAPER[:, None] * (chances @ CLASSES)
            (known, at), (asked, there) = _within(numbers, window), _within(wanted, window)
            together = (chances[at, 1 : 1 + _PEOPLE]).astype(np.float32).T @ people[labels[known]]
            whose = together / (together.sum(axis=1, keepdims=True) + frames(_LINK_S))
            heard[asked] += active[there] @ whose
        return heard

    def _shares(self, numbers: Integers) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each window: its part of `numbers`, their weights, and whose each is likely to be."""
        for window, chances in enumerate(self._chances):
            part, at = _within(numbers, window)
            if len(at):
                active = chances[at] @ CLASSES + 1e-6
                yield part, _TAPER[at], active / active.sum(axis=1, keepdims=True)


class Links:
    """The `Evidence` of the windows that heard two chunks as one local speaker, or as two."""

    def __init__(self, heard: dict[int, dict[int, Floats]]) -> None:
        self._heard = {
            one: [(other, *map(float, said)) for other, said in others.items()]
            for one, others in heard.items()
        }

    def __call__(self, one: list[int], other: list[int]) -> float:
        fewer, more = sorted((one, other), key=len)
        same = different = 0.0
        for chunk in fewer[-_LINKED:]:
            for neighbour, as_one, as_two in self._heard.get(chunk, ()):
                if more[bisect(more, neighbour) - 1] == neighbour:
                    same, different = same + as_one, different + as_two
        return _LINK_LOG_ODDS * (same - different) / (same + different + _LINK_DOUBT)


def _within(numbers: Integers, window: int) -> tuple[slice, Integers]:
    """The part of the sorted frames `numbers` that a window holds, and their places in it."""
    part = slice(*np.searchsorted(numbers, [window * STEP, window * STEP + LENGTH]))
    return part, numbers[part] - window * STEP
