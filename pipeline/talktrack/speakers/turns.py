"""Who spoke when, gathered from a tracker's frames."""

from collections import deque
from itertools import takewhile

from talktrack.results import Correction, Frame, Turn


class TurnLog:
    """The latest `most` turns, with every correction applied."""

    def __init__(self, most: int | None = None) -> None:
        self._ended: deque[Turn] = deque(maxlen=most)
        self._live: dict[int, Turn] = {}

    @property
    def turns(self) -> list[Turn]:
        """By their start. Those that go on end at the latest frame."""
        return sorted([*self._ended, *self._live.values()], key=lambda turn: turn.start_s)

    def since(self, time_s: float) -> list[Turn]:
        """Those that reach this time or a later one, by their start. Older ones cost nothing."""
        ended = list(takewhile(lambda turn: turn.end_s >= time_s, reversed(self._ended)))
        live = [turn for turn in self._live.values() if turn.end_s >= time_s]
        return sorted([*reversed(ended), *live], key=lambda turn: turn.start_s)

    def trim(self, most: int) -> None:
        """Forget all but the latest `most` of the turns that have ended."""
        while len(self._ended) > most:
            self._ended.popleft()

    def add(self, frame: Frame) -> list[Turn]:
        """Returns the turns that are over at this frame."""
        for correction in frame.corrections:
            self._correct(correction)
        before, self._live, ended = self._live, {}, []
        for track in frame.tracks:
            if track.active:
                turn = before.pop(track.track_id, None)
                if turn and turn.speaker_id != track.speaker_id:
                    ended.append(turn)
                    turn = None
                start_s = turn.start_s if turn else frame.time_s
                self._live[track.track_id] = Turn(
                    start_s, frame.time_s, track.speaker_id, track.track_id, track.azimuth_deg
                )
        ended += before.values()
        self._ended += ended
        return ended

    def _correct(self, correction: Correction) -> None:
        touched = []
        while self._ended and self._ended[-1].end_s >= correction.since_s:
            touched += _corrected(self._ended.pop(), correction)
        for track_id, turn in self._live.items():
            *before, self._live[track_id] = _corrected(turn, correction)
            touched += before
        self._ended += sorted(touched, key=lambda turn: turn.end_s)


def _corrected(turn: Turn, correction: Correction) -> list[Turn]:
    """In two parts, if the correction begins within it."""
    rest = turn._replace(start_s=max(turn.start_s, correction.since_s))
    if rest.start_s > rest.end_s or not correction.covers(rest):
        return [turn]
    before = [turn._replace(end_s=rest.start_s)] if turn.start_s < rest.start_s else []
    return [*before, rest._replace(speaker_id=correction.speaker_id)]
