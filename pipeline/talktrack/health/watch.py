"""Watch a stream for faults, and choose the microphones that the tracker hears."""

import logging

import numpy as np

from talktrack.results import Fault
from talktrack.tdoa.setup import Setup
from talktrack.tdoa.spectrum import Analyzer
from talktrack.types import Complexes, Flags


class Watch:
    def __init__(self, setup: Setup, analyzer: Analyzer, logs: bool) -> None:
        self._array, self._analyzer, self._logs = setup.array, analyzer, logs
        self._chosen = np.ones(len(setup.array.microphones), bool)
        self.channels = np.array(self._array.channel_map(self._array.channel_count))
        self.faults: tuple[Fault, ...] = ()
        self.hears_azimuth = True

    def choose(self, chosen: Flags) -> None:
        """The microphones that the user wants heard."""
        self._chosen = chosen
        self._leave_out()

    def interrupt(self) -> None:
        """Audio was lost."""

    def listen(self, time_s: float, transform: Complexes) -> None:
        """Call it after the analyzer has seen `transform`."""
        if self._analyzer.health_changed:
            self._leave_out()
            self._report(time_s)

    def _leave_out(self) -> None:
        working = self._chosen & self._analyzer.alive
        self.hears_azimuth = self._array.hears_azimuth(working)
        self._analyzer.in_use[:] = working if self.hears_azimuth else self._chosen

    def _report(self, time_s: float) -> None:
        dead = tuple(self.channels[~self._analyzer.alive].tolist())
        named, self.faults = ", ".join(map(str, dead)), ()
        if self._analyzer.copied:
            text = "every channel is the same, as when one is copied to all, so no direction shows"
            self.faults = (Fault("copied", tuple(self.channels.tolist()), True, text),)
        elif dead:
            result = "is left out" if self.hears_azimuth else "the rest cannot tell the azimuth"
            self.faults = (
                Fault("dead", dead, True, f"channel {named} hears nothing, and {result}"),
            )
        state = self.faults[0].message if self.faults else "all channels work"
        if self._logs:
            logging.getLogger("talktrack").warning("At %.1f s, %s.", time_s, state)
