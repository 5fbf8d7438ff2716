"""Which pieces of the speakers' audio a client gets."""

from collections import deque
from collections.abc import Sequence

from talktrack.results import Correction, Frame, Speech, Turn
from talktrack.tracker import Tracker
from talktrack_server import limits, protocol


class Listener:
    """Gives each piece once, as soon as it counts as the wanted speaker's.

    The others are held, since a track's first words come before it has its speaker.
    """

    def __init__(self, wanted: protocol.Voices) -> None:
        self.wanted = wanted
        self._held: deque[tuple[Speech, float]] = deque()

    def hear(self, frame: Frame) -> list[protocol.Speech]:
        while self._held and self._held[0][1] < frame.time_s - limits.HELD_SPEECH_S:
            self._held.popleft()
        pieces = [(piece, frame.time_s) for piece in frame.speech]
        if frame.corrections:
            pieces = [(_corrected(*p, frame.corrections), p[1]) for p in (*self._held, *pieces)]
            self._held.clear()
        for correction in frame.corrections:
            if correction.track_id is None and correction.old_speaker_id == self.wanted:
                self.wanted = correction.speaker_id
        heard = []
        for piece, time_s in pieces:
            if self.wanted in ("all", piece.speaker_id):
                heard.append(protocol.Speech.of(piece, time_s))
            else:
                self._held.append((piece, time_s))
        return heard


def held_back(tracker: Tracker) -> tuple[Speech, ...]:
    """The audio that no frame will now complete, for when the stream stops."""
    return tuple(tracker.speakers.flush()) if tracker.speakers else ()


def _corrected(piece: Speech, time_s: float, corrections: Sequence[Correction]) -> Speech:
    for correction in corrections:
        if correction.covers(Turn(time_s, time_s, piece.speaker_id, piece.track_id)):
            piece = piece._replace(speaker_id=correction.speaker_id)
    return piece
