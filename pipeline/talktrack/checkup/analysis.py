"""Diagnose a whole clip, as the live watch diagnoses a round."""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.checkup.clips import Clip
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import FrontEnd
from talktrack.health.diagnosis import PROOF, Diagnosis, Findings, Kind, diagnose, with_noisy
from talktrack.health.evidence import Examiner, joined
from talktrack.health.fit import Arrivals, Fit
from talktrack.health.noise import NoiseWatch
from talktrack.health.onsets import OnsetPicker
from talktrack.settings import Settings
from talktrack.types import Floats, Integers

_COPIED_SHARE = 0.9
"""Channels that are the same for more of the sound than this are no microphones at all."""


class Analysis(NamedTuple):
    """What a clip shows of one array's channels and geometry."""

    array: MicrophoneArray
    findings: Findings
    working: Integers
    """The microphones with no fault that rules them out."""
    arrivals: Arrivals
    """The clear sounds' arrivals at the working microphones."""
    copied_s: float = 0.0
    """For how long every channel was the same to the last bit."""

    @property
    def channels(self) -> Integers:
        """Each microphone's channel."""
        return np.array(self.array.microphone_channels)

    @property
    def positions_m(self) -> Floats:
        """The working microphones' positions."""
        return self.array.positions_m[self.working]

    @property
    def fit(self) -> Fit:
        return Fit(self.positions_m, self.arrivals.lead_m)

    @property
    def is_enough(self) -> bool:
        """Whether enough sounds were clear to judge the geometry."""
        return len(self.arrivals.time_s) >= PROOF


def analyze(clip: Clip, array: MicrophoneArray) -> Analysis:
    setup, count = Setup(array, clip.sample_rate, Settings()), len(array.microphones)
    picker, examiner, everyone = OnsetPicker(setup.framing), Examiner(setup), np.arange(count)
    parts, sounding, copied, has_common_noise = [], 0, 0, False
    front_end, noise, noisy = FrontEnd(setup), NoiseWatch(setup), np.zeros(count, bool)
    in_use = ~noisy
    for time_s, transform in front_end.cut(clip.samples):
        frame = front_end.process(time_s, transform, in_use)
        if noise.observe(time_s, frame.recorded):  # noise hides the onsets until it is left out
            noisy |= noise.noisy
            in_use = ~noise.noisy
        has_common_noise = frame.has_common_noise
        if frame.recorded.any():
            sounding, copied = sounding + 1, copied + frame.are_copies
        if (onset := picker.pick(frame)) and not frame.are_copies:
            parts.append(examiner.examine([onset]))
    if copied > _COPIED_SHARE * sounding:
        return Analysis(array, {Kind.COPIED: tuple(range(count))}, everyone[:0], Arrivals.empty(0))
    found = Diagnosis({}, everyone[~noisy], Arrivals.empty(count - noisy.sum()))
    if parts:
        found = diagnose(joined(parts), array.positions_m, np.ones(count, bool), noisy)
    found = found._replace(findings=with_noisy(found.findings, noisy))
    if has_common_noise and Kind.COPIED not in found.findings:  # it hides the delays
        found = Diagnosis({Kind.COMMON_NOISE: ()}, everyone, Arrivals.empty(count))
    return Analysis(array, *found, copied * setup.framing.hop_s)
