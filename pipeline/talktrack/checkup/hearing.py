"""Diagnose a whole clip, as the live watch diagnoses a round."""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.checkup.clips import Clip
from talktrack.health.diagnosis import PROOF, Diagnosis, Findings, Kind, diagnose
from talktrack.health.evidence import Examiner, joined
from talktrack.health.fit import Arrivals, Fit
from talktrack.health.onsets import OnsetPicker
from talktrack.settings import Settings
from talktrack.tdoa.frames import Framer
from talktrack.tdoa.setup import Setup
from talktrack.tdoa.spectrum import Analyzer
from talktrack.types import Floats, Integers

_COPIED_SHARE = 0.9
"""Channels that are the same for more of the sound than this are no microphones at all."""


class Hearing(NamedTuple):
    array: MicrophoneArray
    findings: Findings
    working: Integers
    """The microphones with no fault that rules them out."""
    arrivals: Arrivals
    """At those."""
    copied_s: float = 0.0
    """For how long every channel was the same to the last bit."""

    @property
    def channels(self) -> Integers:
        """Of every microphone."""
        return np.array(self.array.channel_map(self.array.channel_count))

    @property
    def positions_m(self) -> Floats:
        """Of the working microphones."""
        return self.array.positions_m[self.working]

    @property
    def fit(self) -> Fit:
        return Fit(self.positions_m, self.arrivals.lead_m)

    @property
    def is_enough(self) -> bool:
        """Whether enough sounds were clear to judge the geometry."""
        return len(self.arrivals.time_s) >= PROOF


def hear(clip: Clip, array: MicrophoneArray) -> Hearing:
    setup, count = Setup(array, clip.sample_rate, Settings()), len(array.microphones)
    framer, analyzer, examiner = Framer(setup.framing, count), Analyzer(setup), Examiner(setup)
    picker, parts, everyone = OnsetPicker(setup.framing, analyzer), [], np.arange(count)
    channels = np.array(array.channel_map(clip.channels))
    sounding = copied = 0
    for time_s, transform in framer.transform(clip.samples, channels):
        analyzer.analyze(transform)
        if transform.any():
            sounding, copied = sounding + 1, copied + analyzer.copied
        if (onset := picker.pick(time_s, transform)) and not analyzer.copied:
            parts.append(examiner.examine([onset]))
    if copied > _COPIED_SHARE * sounding:
        return Hearing(array, {Kind.COPIED: tuple(range(count))}, everyone[:0], Arrivals.empty(0))
    heard = Diagnosis({}, everyone, Arrivals.empty(count))
    if parts:
        heard = diagnose(joined(parts), array.positions_m, np.ones(count, bool))
    if analyzer.common_noise.lasts and Kind.COPIED not in heard.findings:  # it hides the delays
        heard = Diagnosis({Kind.COMMON_NOISE: ()}, everyone, Arrivals.empty(count))
    return Hearing(array, *heard, copied * setup.framing.hop_s)
