"""Where one channel has speech, and where its speaker may change."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from talktrack.speakers.features import CEPSTRA, Features, frames
from talktrack.speakers.listening import Heard
from talktrack.types import Flags, Floats, Integers

_VOWEL_VOICING, _VOWEL_S, _VOWEL_GLIDE = 0.18, 0.05, 2
"""A vowel has so clear a pitch for so long, and it moves by so many steps a frame at most."""
_LOUDEST_S = 30.0
_VOWEL_RANGE, _SPEECH_RANGE = 10**2.5, 10**4.0
"""A vowel is within 25 dB of the loudest one in that time, and any speech within 40 dB."""
_VOWEL_REACH_S = 0.55
_PAUSE_S = 0.3
_WINDOW_S = 1.1
_SHORTEST_S = 1.2
"""Between two changes, unless a pause parts them."""


def find_speech(heard: Heard) -> Flags:
    """The sounding frames near a vowel, which a knock, a rustle or a breath has not."""
    steady = np.abs(np.diff(heard.features.pitch, prepend=0)) <= _VOWEL_GLIDE
    voiced = heard.sounding & steady & (heard.features.voicing > _VOWEL_VOICING)
    vowels = ndimage.binary_opening(voiced, np.ones(frames(_VOWEL_S)))
    loudest = ndimage.maximum_filter1d(heard.power * vowels, frames(_LOUDEST_S))
    vowels &= heard.power > loudest / _VOWEL_RANGE
    near = ndimage.maximum_filter1d(vowels, frames(2 * _VOWEL_REACH_S))
    speech: Flags = near & heard.sounding & (heard.power > loudest / _SPEECH_RANGE)
    return speech


def find_changes(features: Features, numbers: Integers) -> list[int]:
    """Cut the frames of speech, which have these `numbers`, at pauses and at likely changes.

    A change is a peak of the likelihood ratio (2) between the windows before and after it.
    It is better to cut too often: clustering joins the pieces again.
    """
    pauses, cuts = np.flatnonzero(np.diff(numbers) > frames(_PAUSE_S)) + 1, [0]
    for start, stop in pairwise([0, *pauses, len(numbers)]):
        ratios = _likelihood_ratios(features.mfcc[numbers[start:stop], :CEPSTRA], frames(_WINDOW_S))
        highest = ndimage.maximum_filter1d(ratios, frames(_SHORTEST_S))
        cuts += [*(start + np.flatnonzero((ratios == highest) & (ratios > 1))), stop]
    return cuts


def _likelihood_ratios(values: Floats, width: int) -> Floats:
    """With diagonal Gaussians, which a second can estimate. Zero near the ends."""
    sums = np.zeros((len(values) + 1, 2, values.shape[1]))
    np.cumsum(np.stack([values, values**2], axis=1), axis=0, dtype=float, out=sums[1:])

    def misfit(starts: Integers, stops: Integers) -> Floats:
        means = (sums[stops] - sums[starts]) / (stops - starts)[:, None, None]
        logs: Floats = np.log(np.maximum(means[:, 1] - means[:, 0] ** 2, 1e-6)).sum(axis=1)
        return (stops - starts) * logs / 2

    at, ratios = np.arange(width // 2, len(values) - width // 2), np.zeros(len(values))
    before, after = np.maximum(at - width, 0), np.minimum(at + width, len(values))
    ratios[at] = misfit(before, after) - misfit(before, at) - misfit(at, after)
    return ratios
