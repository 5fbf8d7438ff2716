"""Find the microphones that have loud noise of their own: a roar, a hum or a crackle.

Such a microphone is far louder than the others, again and again, with sound that none of them
hears. A high gain or a talker close by makes it as loud, but then it is coherent with another.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.frontend.spectrum import TINY
from talktrack.health.excess import ExcessMeter
from talktrack.types import Complexes, Flags, Floats

_PROOF_PERIODS, _PROOF_S = 6, 4.0
"""It takes so many periods in excess within this time. A tap on the housing fills two or three."""
_FIRST_HOLD_S, _LONGEST_HOLD_S = 5.0, 40.0
"""A microphone is taken back after this time without excess. It doubles at each relapse."""
_REST_S = 3.0
"""The test of coherence is slow, so a fault that stands is not tested again for this long."""
_RELAPSE_S = 60.0
"""A fault that returns within this time of the last excess is a relapse."""
_COHERENT = 0.2
"""The squared coherence of phases that shows one sound at two microphones. Noise that is 9 dB
over the sound leaves less than half of this."""
_COHERENT_TONE, _DEEPEST_NODE = 0.6, 10**-2.5
"""A tone fills only a bin or two, so it needs more coherence, weighted by power. Its standing wave
and the gains may leave another microphone 25 dB less of it."""
_LEAST_FRAMES = 12
"""Fewer frames of a band may be coherent by chance."""
_CROSSTALK = 1e-4
"""A channel that has the same sound 40 dB lower has it through the wiring."""
_UNSTEADY, _QUIET_AND_LOUD = 10.0, (0.2, 0.8)
"""Talk's power differs by this factor between these quantiles of its frames. A hum's does not."""


class _Excess(NamedTuple):
    """A period in which one microphone was too loud."""

    time_s: float
    transforms: list[Complexes]
    in_excess: Flags
    """(microphones, bands)."""
    ratio: Floats
    """(bands,): its power over the reference's."""


@dataclass
class _Case:
    """What speaks against one microphone."""

    excesses: deque[_Excess] = field(default_factory=deque)
    """Those that are not yet judged."""
    proven_s: float = -math.inf
    latest_s: float = -math.inf
    """The time of the last proof, or of a later excess that has not turned out to be real sound."""
    hold_s: float = _FIRST_HOLD_S

    def holds_at(self, time_s: float) -> bool:
        return time_s < self.latest_s + self.hold_s

    def prove(self, time_s: float) -> None:
        if not self.holds_at(time_s):
            is_relapse = time_s < self.latest_s + _RELAPSE_S
            self.hold_s = min(2 * self.hold_s, _LONGEST_HOLD_S) if is_relapse else _FIRST_HOLD_S
        self.proven_s = self.latest_s = time_s


class NoiseWatch:
    """Flags a noisy microphone after about 0.6 s. It takes three microphones to tell which."""

    def __init__(self, setup: Setup) -> None:
        self._meter, count = ExcessMeter(setup), len(setup.array.microphones)
        self._period_frames = self._meter.period_frames
        self._transforms: list[Complexes] = []
        self._cases, self._was_real = [_Case() for _ in range(count)], np.zeros(count, bool)
        self.noisy = np.zeros(count, bool)
        """It is replaced when it changes, and never written in."""
        self.choose(np.ones(count, bool))

    def choose(self, chosen: Flags) -> None:
        """The microphones that are compared. The others are never noisy."""
        self._chosen = chosen
        self._flag(self.noisy & chosen)

    def observe(self, time_s: float, transform: Complexes) -> bool:
        """Take a frame as it was recorded. Says whether `noisy` has changed."""
        transforms = self._transforms
        transforms.append(transform)
        if len(transforms) < self._period_frames:
            return False
        self._transforms = []
        if not (self._meter.measure(transforms, self._trusted) or self._any_noisy):
            return False
        suspects = self._meter.levels.in_excess.any(axis=1) & self._chosen
        for microphone in np.flatnonzero(suspects).tolist():
            self._examine(microphone, time_s, transforms)
        noisy = self._chosen & [case.holds_at(time_s) for case in self._cases]
        if has_changed := not np.array_equal(noisy, self.noisy):
            self._flag(noisy)
        return has_changed

    def _flag(self, noisy: Flags) -> None:
        self.noisy, self._trusted, self._any_noisy = noisy, self._chosen & ~noisy, bool(noisy.any())

    def _examine(self, microphone: int, time_s: float, transforms: list[Complexes]) -> None:
        """Add a period in excess. Once there are enough, decide whether they were real sound."""
        levels, case = self._meter.levels, self._cases[microphone]
        if self.noisy[microphone]:
            case.latest_s = time_s
            if time_s < case.proven_s + _REST_S:
                return
        ratio, excesses = levels.ratio[microphone].copy(), case.excesses
        excesses.append(_Excess(time_s, transforms, levels.in_excess.copy(), ratio))
        while excesses[0].time_s < time_s - _PROOF_S:
            excesses.popleft()
        if len(excesses) < _PROOF_PERIODS:
            return
        if gain := self._real_gain(microphone, excesses):
            self._meter.allow(microphone, gain)
            case.latest_s, self._was_real[microphone] = case.proven_s, True
        else:
            case.prove(time_s)
        excesses.clear()

    def _real_gain(self, microphone: int, excesses: deque[_Excess]) -> float:
        """The greatest ratio in a band whose excess another microphone hears too, or else 0."""
        _, transforms, in_excess, ratio = map(np.array, zip(*excesses, strict=True))
        edges, gain = self._meter.edges, 0.0
        for band in np.flatnonzero(in_excess[:, microphone].any(axis=0)):
            periods = in_excess[:, microphone, band]
            frames = np.concatenate(transforms[periods, ..., edges[band] : edges[band + 1]])
            suspects = np.logical_or.reduce(in_excess[periods, :, band]) & ~self._was_real
            if _is_heard_by_another(frames, microphone, suspects):
                gain = max(gain, float(np.median(ratio[periods, band])))
        return gain


def _is_heard_by_another(frames: Complexes, microphone: int, suspects: Flags) -> bool:
    """Whether the loud ones among one band's (frames, microphones, bins) are coherent sound.

    Another microphone that is in excess itself may have the same hum, so it counts only for talk.
    """
    size = np.abs(frames)
    power = np.vecdot(size, size)
    own = power[:, microphone]
    # Between its clicks, a microphone is as coherent as any. So only those frames count that have
    # at least half of the whole excess, in decibels.
    usual = np.median(power, axis=1) + TINY
    loud = own > np.sqrt(own.sum(dtype=float) / usual.sum(dtype=float)) * usual
    if (count := loud.sum()) < _LEAST_FRAMES:
        return False
    phases = frames[loud] / (size[loud] + TINY)
    sums = (phases * phases[:, [microphone]].conj()).sum(axis=0)
    coherence = (np.abs(sums) ** 2 - count) / (count * (count - 1))  # unbiased, for each bin
    share, by_bin = power.sum(axis=0) / own.sum(), (size[loud, microphone] ** 2).sum(axis=0)
    by_power = coherence @ by_bin / by_bin.sum()  # talk between a hum's lines must not excuse it
    hears = (np.minimum(coherence.mean(axis=1), by_power) > _COHERENT) & (share > _CROSSTALK)
    hears |= (by_power > _COHERENT_TONE) & (share > _DEEPEST_NODE)
    quiet_power, loud_power = np.quantile(own, _QUIET_AND_LOUD)
    witnesses = ~suspects | (loud_power > _UNSTEADY * quiet_power)
    witnesses[microphone] = False
    return bool(hears[witnesses].any())
