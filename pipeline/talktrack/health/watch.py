"""Watch a stream for faults, and choose the microphones that the tracker uses."""

import logging
from typing import NamedTuple

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.health.diagnosis import UNUSABLE, Findings, Kind, with_noisy
from talktrack.health.noise import NoiseWatch
from talktrack.health.onsets import OnsetPicker
from talktrack.health.rounds import Rounds
from talktrack.health.wording import ALL_COPIES, describe
from talktrack.messages import AudioFrame
from talktrack.results import Fault
from talktrack.types import Flags

_SILENCE_S = 4.0
"""A stream that has held no sound at all for this long is reported. A shorter lead-in is
common, and once there was sound, zeros are a pause."""


class Health(NamedTuple):
    """The watch's verdict on the set-up."""

    in_use: Flags
    """The mask of microphones for the next frames."""
    resolves_azimuth: bool = True
    """Whether enough microphones work for there to be tracks."""
    faults: tuple[Fault, ...] = ()


class Watch:
    """A dead or a noisy microphone shows within a second. Other faults take some talk."""

    def __init__(self, setup: Setup, logs: bool) -> None:
        self._array, self._logs = setup.array, logs
        self._channels = self._array.microphone_channels
        self._picker, self._rounds = OnsetPicker(setup.framing), Rounds(setup)
        self._noise = NoiseWatch(setup)
        self._chosen = self._alive = np.ones(len(self._channels), bool)
        self._are_copies = self._has_common_noise = self._is_silent = False
        self._time_s, self.health = 0.0, Health(self._chosen)

    def choose(self, chosen: Flags) -> None:
        """The microphones that the user wants used. The others have no faults."""
        self._chosen = chosen
        self._noise.choose(chosen)
        self._rounds.restart()
        self._judge()

    def interrupt(self) -> None:
        """Audio was lost, and a device that comes back may have its channels in another order."""
        self._rounds.wake()

    def observe(self, frame: AudioFrame) -> Health:
        rounds, faults, self._time_s = self._rounds, self.health.faults, frame.time_s
        if frame.health_changed:
            self._alive, self._are_copies = frame.alive.copy(), frame.are_copies
            self._judge()
            if self.health.faults != faults:
                rounds.restart()
        was_noisy = self._noise.noisy
        if self._noise.observe(frame.time_s, frame.recorded):
            rounds.acquit(was_noisy & ~self._noise.noisy & self._alive)
            rounds.restart()
            self._judge()
        is_silent = not frame.has_had_sound and frame.time_s >= _SILENCE_S
        if frame.has_common_noise != self._has_common_noise or is_silent != self._is_silent:
            self._has_common_noise, self._is_silent = frame.has_common_noise, is_silent
            self._judge()
        if frame.time_s >= rounds.resume_s and (onset := self._picker.pick(frame)):
            found = rounds.findings
            rounds.add(onset, self._chosen & ~self._newly_dead(), self._noise.noisy)
            if rounds.findings != found:
                self._judge()
        return self.health

    def _newly_dead(self) -> Flags:
        """Those that only the front end rules out. A loopback is dead to it in every pause."""
        dead = ~self._alive
        for kind in UNUSABLE & self._rounds.findings.keys():
            dead[list(self._rounds.findings[kind])] = False
        return dead

    def _findings(self) -> Findings:
        findings = self._rounds.findings
        dead = *np.flatnonzero(self._newly_dead()).tolist(), *findings.get(Kind.DEAD, ())
        findings = with_noisy(findings | {Kind.DEAD: dead}, self._noise.noisy)
        return {
            kind: chosen
            for kind, microphones in findings.items()
            if (chosen := tuple(m for m in microphones if self._chosen[m])) or kind == Kind.GEOMETRY
        }

    def _judge(self) -> None:
        findings, working = self._findings(), self._chosen.copy()
        all_copies = len(findings.get(Kind.COPIED, ())) == working.sum()
        if not (all_copies and self._array.faces_talkers):  # there it may be a talker in front
            for kind in UNUSABLE & findings.keys():
                working[list(findings[kind])] = False
        left_out = UNUSABLE
        if Kind.NOISY in findings and not self._array.resolves_azimuth(working):
            # Tracks may still come through the noise, and without that microphone there are none.
            working[list(findings[Kind.NOISY])], left_out = True, UNUSABLE - {Kind.NOISY}
        resolves_azimuth = self._array.resolves_azimuth(working)
        of_the_array = {
            Kind.SILENT: self._is_silent,
            Kind.COMMON_NOISE: self._has_common_noise,
            Kind.NO_AZIMUTH: not resolves_azimuth,
        }
        findings |= {kind: () for kind, holds in of_the_array.items() if holds}
        faults = [self._fault(k, findings[k], k in left_out) for k in Kind if k in findings]
        if all_copies or self._are_copies:
            channels = tuple(sorted(self._channels))
            faults = [Fault(Kind.COPIED.value, channels, not self._array.faces_talkers, ALL_COPIES)]
        self._announce(faults)
        in_use = working if resolves_azimuth else self._chosen
        self.health = Health(in_use, resolves_azimuth, tuple(faults))

    def _fault(self, kind: Kind, microphones: tuple[int, ...], left_out: bool) -> Fault:
        channels = tuple(sorted(self._channels[m] for m in microphones))
        return Fault(kind.value, channels, left_out, describe(kind, channels, left_out))

    def _announce(self, faults: list[Fault]) -> None:
        news = [fault.message for fault in faults if fault not in self.health.faults]
        if self.health.faults and not faults:
            news = ["all channels work"]
        for text in news if self._logs else ():
            logging.getLogger("talktrack").warning("At %.1f s, %s.", self._time_s, text)
