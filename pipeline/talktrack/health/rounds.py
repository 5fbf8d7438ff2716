"""Diagnose a stream in short rounds, and rest between them, so that watching costs little."""

from talktrack.frontend.setup import Setup
from talktrack.health.diagnosis import PROOF, Findings, Kind, diagnose
from talktrack.health.evidence import Evidence, Examiner, joined
from talktrack.health.onsets import Onset
from talktrack.types import Flags

_ROUND = 6
"""The onsets that are examined at once: two or three seconds of talk."""
_MOST_ROUNDS = 4
_SUSPICION = 2
"""The onsets that must show a change for the next round to follow at once."""
_FIRST_REST_S, _LONGEST_REST_S = 3.0, 40.0
"""A rest doubles each time that all is well."""


class Rounds:
    """Gathers onsets, and revises the findings after each round of them."""

    def __init__(self, setup: Setup) -> None:
        self._examiner, self._positions_m = Examiner(setup), setup.array.positions_m
        self.findings: Findings = {}
        self.restart()

    def restart(self) -> None:
        """Drop the evidence, and begin at once: the channels may not be what they were."""
        self._onsets: list[Onset] = []
        self._evidence: list[Evidence] = []
        self.wake()

    def wake(self) -> None:
        self._rest_s = _FIRST_REST_S
        self.resume_s = 0.0
        """No onset is wanted before this time."""

    def acquit(self, microphones: Flags) -> None:
        """Their noise has ended, and that was what made them unrelated to the others."""
        unrelated = self.findings.pop(Kind.UNRELATED, ())
        if rest := tuple(m for m in unrelated if not microphones[m]):
            self.findings[Kind.UNRELATED] = rest

    def add(self, onset: Onset, among: Flags, noisy: Flags) -> None:
        self._onsets.append(onset)
        if len(self._onsets) < _ROUND:
            return
        self._evidence.append(self._examiner.examine(self._onsets))
        self._onsets = []
        last = len(self._evidence) == _MOST_ROUNDS
        if self._decide(joined(self._evidence), among, noisy, last):
            self._evidence, self.resume_s = [], onset.time_s + self._rest_s
            self._rest_s = (
                _FIRST_REST_S if self.findings else min(2 * self._rest_s, _LONGEST_REST_S)
            )

    def _decide(self, evidence: Evidence, among: Flags, noisy: Flags, last: bool) -> bool:
        """Bring the findings up to date. Says whether they are settled."""
        suspected, _, arrivals = diagnose(evidence, self._positions_m, among, noisy, _SUSPICION)
        if suspected == self.findings:
            return last or len(arrivals.time_s) >= _SUSPICION
        proven, _, arrivals = diagnose(evidence, self._positions_m, among, noisy, PROOF)
        # A fault may hide for a while, so it takes a last round of clear sounds to take one back.
        if not last or len(arrivals.time_s) < PROOF:
            proven = self.findings | proven
        if not last and proven != suspected:
            return False
        if proven != self.findings:
            self.findings, self._rest_s = proven, _FIRST_REST_S
        return True
