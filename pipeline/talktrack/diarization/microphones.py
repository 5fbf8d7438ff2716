"""Who spoke when, where each person has a microphone: by the channels' levels."""

import numpy as np
from scipy import ndimage

from talktrack.diarization.frames import distances_s, turns_of
from talktrack.diarization.result import Diarization
from talktrack.speakers.features import HOP_S, frames
from talktrack.types import Flags, Floats, Integers

_MOST_CHANNELS = 16
"""To bound the memory."""
_SMOOTHING_S = 0.15
_FLOOR_S, _LEAST_SNR = 10.0, 6.0
"""A channel's noise is its least power in this time, and sound has this many times that."""
_LOUD_PERCENT = 98
"""The channels' gains are evened out by this percentile of their power during the talk."""
_RANGE = 10**3.0
"""What is 30 dB under that is a breath or a rustle."""
_LEAD = 10**0.6
"""A channel leads where it is 6 dB over all others, as no microphone of an array is."""
_LEAST_LEAD_S = 1.0
_LED_SHARE = 0.6
"""A channel leads in this share of each voice's talk at least. Else someone has no microphone."""
_CROSSTALK_MARGIN, _ECHO_S = 10**0.9, 0.3
"""A second person speaks if 9 dB over the usual crosstalk of the others' last moments."""
_WORD_S, _GAP_S = 0.2, 0.35
"""Less is no talk, and a shorter gap is a weak syllable under the crosstalk."""
_PAUSE_S = 0.5
"""A shorter one is part of the turn."""
_HOME_SHARE = 0.8
"""A voice belongs to the channel that has this share of it."""
_BUILT_IN_SHARE, _EMBEDDED_SHARE = 0.25, 0.05
"""A further voice is a person if it has this share of its channel. The built-in model finds a
smaller second voice in many a monologue."""


class Levels:
    """The power of each channel in each frame, gathered from a recording's blocks."""

    def __init__(self) -> None:
        self._parts: list[tuple[Integers, Floats]] = []
        self._samples = 0

    def add(self, block: Floats, sample_rate: int) -> None:
        if 1 < block.shape[1] <= _MOST_CHANNELS:
            times_s = (self._samples + np.arange(len(block))) / sample_rate
            numbers = np.rint(times_s / HOP_S).astype(int)
            starts = np.flatnonzero(np.diff(numbers, prepend=-1))
            sums = np.add.reduceat((block - block.mean(axis=0)) ** 2, starts)
            self._parts.append((numbers[starts], sums))
        self._samples += len(block)

    def power(self) -> Floats:
        """(frames, channels), which is empty for one channel, or too many."""
        if not self._parts:
            return np.zeros((0, 1))
        numbers, sums = map(np.concatenate, zip(*self._parts, strict=True))
        power = np.zeros((numbers[-1] + 1, sums.shape[1]))
        np.add.at(power, numbers, sums)
        return power


def by_microphone(
    by_voice: Diarization, power: Floats, is_embedded: bool, speakers: int | None
) -> Diarization:
    """The talk of `by_voice`, given out by the channels, or as it is if they are not personal.

    Voices may share a channel, the more readily if they were told apart by an embedding.
    """
    voices = np.zeros((len(power), len(by_voice.speakers)), bool)
    for start_s, end_s, speaker, *_ in by_voice.turns:
        voices[frames(start_s) : frames(end_s), (speaker or 1) - 1] = True
    talk: Flags = voices.sum(axis=1) > 0
    if not talk.any():
        return by_voice
    sound = _sound(power, talk)
    is_speech = talk[:, None] & (sound > 1 / _RANGE)
    leads = is_speech & (sound > _LEAD * np.sort(sound, axis=1)[:, -2:-1])
    is_personal = leads.sum(axis=0) >= frames(_LEAST_LEAD_S)
    alone = voices & (is_speech.any(axis=1) & (voices.sum(axis=1) == 1))[:, None]
    sound, leads = sound[:, is_personal], leads[:, is_personal]
    led = leads.T.astype(int) @ alone
    if is_personal.sum() < 2 or (led.sum(axis=0) < _LED_SHARE * alone.sum(axis=0)).any():
        return by_voice
    least_share = _EMBEDDED_SHARE if is_embedded else _BUILT_IN_SHARE
    is_theirs = (led > _HOME_SHARE * led.sum(axis=0)) & (
        led > least_share * led.sum(1, keepdims=True)
    )
    is_theirs &= speakers != len(led)
    people = [
        _shared_out(active, alone[:, theirs] & lead[:, None])
        for active, lead, theirs in zip(
            _active(sound, leads, talk).T, leads.T, is_theirs, strict=True
        )
    ]
    found = Diarization.of(turns_of(np.hstack(people)), by_voice.duration_s, _PAUSE_S)
    return found if speakers in (None, len(found.speakers)) else by_voice


def _sound(power: Floats, talk: Flags) -> Floats:
    """The power above the noise, against each channel's loud talk."""
    power = ndimage.convolve1d(power, np.ones(frames(_SMOOTHING_S)), axis=0)
    floor = ndimage.minimum_filter1d(power, frames(_FLOOR_S), axis=0)
    loud = np.percentile(power[talk], _LOUD_PERCENT, axis=0)
    sound: Floats = np.maximum(power - _LEAST_SNR * floor, 0) / np.where(loud > 0, loud, np.inf)
    return sound


def _active(sound: Floats, leads: Flags, talk: Flags) -> Flags:
    """(frames, channels): whose microphones are spoken into. In `talk`, at least one is."""
    leaks = np.empty((sound.shape[1],) * 2)
    for channel, lead in enumerate(leads.T):  # from loud frames, whose crosstalk is above the noise
        own = sound[lead & (sound[:, channel] >= np.median(sound[lead, channel]))]
        leaks[channel] = np.median(own / own[:, channel, None], axis=0)
    np.fill_diagonal(leaks, 0)
    half = frames(_ECHO_S / 2)
    crosstalk = ndimage.maximum_filter1d(sound, 2 * half + 1, axis=0, origin=half) @ leaks
    active = talk[:, None] & (leads | (sound > _CROSSTALK_MARGIN * crosstalk + 1 / _RANGE))
    active = ndimage.binary_opening(active, np.ones((frames(_WORD_S), 1)))
    active = ndimage.grey_closing(active, (frames(_GAP_S), 1))
    either: Flags = active | _shared_out(talk & ~active.any(axis=1), active)
    return either


def _shared_out(wanted: Flags, known: Flags) -> Flags:
    """(frames, people): each `wanted` frame is theirs who is nearest to it in `known`."""
    numbers = np.flatnonzero(wanted)
    gaps_s = [distances_s(numbers, np.flatnonzero(own)) for own in known.T]
    active = np.zeros((len(wanted), max(len(gaps_s), 1)), bool)
    active[numbers, np.argmin(gaps_s, axis=0) if gaps_s else 0] = True
    return active
