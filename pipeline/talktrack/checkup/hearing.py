"""Diagnose a whole clip, as the live watch diagnoses a round."""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.checkup.clips import Clip
from talktrack.health.diagnosis import PROOF, Findings, Kind, diagnose
from talktrack.health.evidence import Examiner, joined
from talktrack.health.fit import Arrivals, Fit
from talktrack.health.onsets import OnsetPicker
from talktrack.settings import Settings
from talktrack.tdoa.frames import Framer
from talktrack.tdoa.setup import Setup
from talktrack.tdoa.spectrum import Analyzer
from talktrack.types import Floats, Integers


class Hearing(NamedTuple):
    array: MicrophoneArray
    findings: Findings
    working: Integers
    """The microphones with no fault that rules them out."""
    arrivals: Arrivals
    """At those."""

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
    for time_s, transform in framer.transform(clip.samples, channels):
        analyzer.analyze(transform)
        if onset := picker.pick(time_s, transform):
            parts.append(examiner.examine([onset]))
    no_arrivals = Arrivals(np.zeros(0), np.zeros((0, count)))
    if parts:
        heard = Hearing(array, *diagnose(joined(parts), array.positions_m, np.ones(count, bool)))
        if analyzer.common_noise.lasts and Kind.COPIED not in heard.findings:
            return Hearing(array, {Kind.COMMON_NOISE: ()}, everyone, no_arrivals)  # it hides delays
        return heard
    if analyzer.copied:  # it takes such frames for silence, so they have no onsets
        nothing = Arrivals(np.zeros(0), np.zeros((0, 0)))
        return Hearing(array, {Kind.COPIED: tuple(range(count))}, everyone[:0], nothing)
    return Hearing(array, {}, everyone, no_arrivals)
