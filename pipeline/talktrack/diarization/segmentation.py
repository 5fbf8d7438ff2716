"""Where one channel has speech, and where its speaker may change."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from talktrack.speakers.channel import PEAK_RADIUS_S, Channel
from talktrack.speakers.features import CEPSTRA, HOP_S, RANGE, Features, frames
from talktrack.types import Flags, Floats, Integers

_VOWEL_VOICING, _VOWEL_S, _VOWEL_GLIDE = 0.18, 0.05, 2
"""A vowel has so clear a pitch for so long, and it moves by so many steps a frame at most."""
_DECAY_DB_S = 30.0
"""A room's echo dies at least this fast: a reverberation time of 2 s."""
_CONTEXT_S = 30
"""The talk's level is that of the loudest vowel in this time, bursts aside."""
_BURST_RATIO, _LOUD_S = 10**1.5, 3
"""A burst is 15 dB over the level that vowels reach in this many seconds of the context."""
_VOWEL_RANGE, _SPEECH_RANGE = 10**2.5, 10**4.0
"""Vowels 25 dB under that level are faint, and so is any sound 40 dB under it: a murmur, a creak,
or a quiet person."""
_CLEAR_VOICING, _TALK_S, _TALK_SHARE = 0.35, 2.0, 0.2
"""Faint sound counts where clear vowels fill this share of this time, as in 19 turns of 20."""
_LEAST_VOWELS_S = 1.0
"""And where the context holds this much of such vowels: a sentence, and no mere murmur."""
_ACCENT_RATIO = 10.0
"""An accent is up to 10 dB louder than the vowels around it. What is louder is another sound."""
_VOWEL_RADIUS_S = 0.55
_PAUSE_S = 0.3
_WINDOW_S = 1.1
_SHORTEST_S = 1.2
"""Between two changes, unless a pause parts them."""


def find_speech(channel: Channel) -> Flags:
    """The audible frames near a vowel, which a knock, a rustle or a breath has not.

    Each is judged against the talk that it is part of, so that no louder sound hides it.
    """
    vowels = _find_vowels(channel)
    level = _talk_level(channel.power * vowels)
    loud = vowels & (channel.power > level / _VOWEL_RANGE)
    quiet_talk = _quiet_talk(vowels & (channel.features.voicing > _CLEAR_VOICING), loud)
    vowels &= loud | quiet_talk
    near = ndimage.maximum_filter1d(vowels, frames(2 * _VOWEL_RADIUS_S))
    peak, own_peak = channel.peak, _ACCENT_RATIO * _quieter_side(channel.power * vowels)
    is_outshouted = quiet_talk | (peak > _ACCENT_RATIO * level)
    peak = np.where(is_outshouted, np.minimum(peak, own_peak), peak)
    least_power = np.maximum(peak / RANGE, np.where(quiet_talk, 0, level / _SPEECH_RANGE))
    speech: Flags = near & channel.audible & (channel.power > least_power)
    return speech


def find_voiced(features: Features, among: Flags | bool = True) -> Flags:
    """The frames `among` these that have a clear and steady pitch for as long as a vowel does."""
    steady = np.abs(np.diff(features.pitch, prepend=0)) <= _VOWEL_GLIDE
    voiced = among & steady & (features.voicing > _VOWEL_VOICING)
    vowels: Flags = ndimage.binary_opening(voiced, np.ones(frames(_VOWEL_S)))
    return vowels


def _find_vowels(channel: Channel) -> Flags:
    is_no_echo = channel.power > _decaying_peak(channel.power * channel.audible) / RANGE
    return find_voiced(channel.features, channel.audible & is_no_echo)


def _talk_level(vowel_power: Floats) -> Floats:
    """The power of the loud vowels around each frame. One shout or buzz does not set it."""
    each_second = np.maximum.reduceat(vowel_power, np.arange(0, len(vowel_power), frames(1)))
    usual = ndimage.rank_filter(each_second, -_LOUD_S, _CONTEXT_S, mode="constant")
    limit = np.repeat(np.where(usual > 0, _BURST_RATIO * usual, np.inf), frames(1))
    is_talk = vowel_power < limit[: len(vowel_power)]
    level: Floats = ndimage.maximum_filter1d(vowel_power * is_talk, frames(_CONTEXT_S))
    return level


def _quiet_talk(clear_vowels: Flags, loud_vowels: Flags) -> Flags:
    """Where vowels follow one another as in talk, away from the loud ones."""
    apart = clear_vowels & ~ndimage.maximum_filter1d(loud_vowels, frames(_VOWEL_RADIUS_S))
    share = ndimage.uniform_filter1d(apart, frames(_TALK_S), output=np.float32)
    around: Flags = ndimage.maximum_filter1d(share > _TALK_SHARE, frames(_TALK_S))
    lately = ndimage.uniform_filter1d(
        apart & around, frames(_CONTEXT_S), output=np.float32, mode="constant"
    )
    around &= lately * _CONTEXT_S > _LEAST_VOWELS_S
    return around


def _decaying_peak(power: Floats) -> Floats:
    """The most that a room may still ring with, at each frame."""
    decay_db = _DECAY_DB_S * HOP_S * np.arange(len(power))
    level_db = 10 * np.log10(power + np.finfo(np.float32).tiny)
    peak: Floats = 10 ** ((np.maximum.accumulate(level_db + decay_db) - decay_db) / 10)
    return peak


def _quieter_side(vowel_power: Floats) -> Floats:
    """The loudest vowel before each frame or the loudest after it, whichever is quieter.

    A side with no vowel does not count.
    """
    half = frames(PEAK_RADIUS_S / 2)
    sides = np.array(
        [ndimage.maximum_filter1d(vowel_power, 2 * half + 1, origin=at) for at in (half, -half)]
    )
    quieter: Floats = np.where(sides > 0, sides, np.inf).min(axis=0)
    return quieter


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
