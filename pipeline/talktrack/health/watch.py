"""Watch a stream for faults, and choose the microphones that the tracker hears."""

import logging

import numpy as np

from talktrack.health.diagnosis import UNUSABLE, Findings, Kind
from talktrack.health.onsets import OnsetPicker
from talktrack.health.rounds import Rounds
from talktrack.health.wording import ALL_COPIES, describe
from talktrack.results import Fault
from talktrack.tdoa.setup import Setup
from talktrack.tdoa.spectrum import Analyzer
from talktrack.types import Complexes, Flags

_SILENCE_S = 4.0
"""A stream that has held no sound at all for this long is reported. A shorter lead-in is
common, and once there was sound, zeros are a pause."""


class Watch:
    """The analyzer sees a dead microphone within a second. Other faults take some talk to show."""

    def __init__(self, setup: Setup, analyzer: Analyzer, logs: bool) -> None:
        self._array, self._analyzer, self._logs = setup.array, analyzer, logs
        self._channels = self._array.channel_map(self._array.channel_count)
        self._picker, self._rounds = OnsetPicker(setup.framing, analyzer), Rounds(setup)
        self._chosen = np.ones(len(self._channels), bool)
        self._time_s, self._has_common_noise = 0.0, False
        self._awaits_sound, self._is_silent = True, False
        self.faults: tuple[Fault, ...] = ()
        self.hears_azimuth = True

    def choose(self, chosen: Flags) -> None:
        """The microphones that the user wants heard. The others have no faults."""
        self._chosen = chosen
        self._rounds.restart()
        self._act()

    def interrupt(self) -> None:
        """Audio was lost, and a device that comes back may have its channels in another order."""
        self._rounds.wake()

    def listen(self, time_s: float, transform: Complexes) -> None:
        """Call it after the analyzer has seen `transform`."""
        rounds, self._time_s = self._rounds, time_s
        if self._analyzer.health_changed:
            before = self.faults
            self._act()
            if self.faults != before:
                rounds.restart()
        if self._analyzer.common_noise.lasts != self._has_common_noise:
            self._has_common_noise = not self._has_common_noise
            self._act()
        if time_s < rounds.resume_s:
            return
        if self._awaits_sound:
            self._await_sound()
        if onset := self._picker.pick(time_s, transform):
            found = rounds.findings
            rounds.add(onset, self._chosen & ~self._newly_dead())
            if rounds.findings != found:
                self._act()

    def _await_sound(self) -> None:
        self._awaits_sound = not self._analyzer.has_heard
        if (is_silent := self._awaits_sound and self._time_s >= _SILENCE_S) != self._is_silent:
            self._is_silent = is_silent
            self._act()

    def _newly_dead(self) -> Flags:
        """Those that only the analyzer rules out. A loopback is dead to it in every pause."""
        dead = ~self._analyzer.alive
        for kind in UNUSABLE & self._rounds.findings.keys():
            dead[list(self._rounds.findings[kind])] = False
        return dead

    def _findings(self) -> Findings:
        findings = dict(self._rounds.findings)
        dead = *np.flatnonzero(self._newly_dead()).tolist(), *findings.get(Kind.DEAD, ())
        findings[Kind.DEAD] = dead
        return {
            kind: chosen
            for kind, microphones in findings.items()
            if (chosen := tuple(m for m in microphones if self._chosen[m])) or kind == Kind.GEOMETRY
        }

    def _act(self) -> None:
        findings, working = self._findings(), self._chosen.copy()
        all_copies = len(findings.get(Kind.COPIED, ())) == working.sum()
        if not (all_copies and self._array.faces_talkers):  # there it may be a talker in front
            for kind in UNUSABLE & findings.keys():
                working[list(findings[kind])] = False
        self.hears_azimuth = self._array.hears_azimuth(working)
        self._analyzer.in_use[:] = working if self.hears_azimuth else self._chosen
        if all_copies or self._analyzer.copied:
            channels, left_out = tuple(sorted(self._channels)), not self._array.faces_talkers
            self._announce([Fault(Kind.COPIED.value, channels, left_out, ALL_COPIES)])
            return
        if self._is_silent:
            findings[Kind.SILENT] = ()
        if self._has_common_noise:
            findings[Kind.COMMON_NOISE] = ()
        if not self.hears_azimuth:
            findings[Kind.NO_AZIMUTH] = ()
        self._announce([self._fault(kind, findings[kind]) for kind in Kind if kind in findings])

    def _fault(self, kind: Kind, microphones: tuple[int, ...]) -> Fault:
        channels, left_out = tuple(sorted(self._channels[m] for m in microphones)), kind in UNUSABLE
        return Fault(kind.value, channels, left_out, describe(kind, channels, left_out))

    def _announce(self, faults: list[Fault]) -> None:
        news = [fault.message for fault in faults if fault not in self.faults]
        if self.faults and not faults:
            news = ["all channels work"]
        self.faults = tuple(faults)
        for text in news if self._logs else ():
            logging.getLogger("talktrack").warning("At %.1f s, %s.", self._time_s, text)
