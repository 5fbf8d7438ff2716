"""Which pieces of the speakers' audio a client gets."""

from collections import deque
from collections.abc import Sequence

from talktrack.results import Correction, Speech, Turn
from talktrack.session import SpeechReady
from talktrack_server import limits, protocol


class SpeechSelector:
    """Gives each piece once, as soon as it counts as the wanted speaker's.

    The others are held, since a track's first words come before it has its speaker.
    """

    def __init__(self, wanted: protocol.Voices) -> None:
        self.wanted = wanted
        self._held: deque[tuple[Speech, float]] = deque()

    def select(self, ready: SpeechReady) -> list[protocol.Speech]:
        while self._held and self._held[0][1] < ready.time_s - limits.HELD_SPEECH_S:
            self._held.popleft()
        pieces = [(piece, ready.time_s) for piece in ready.pieces]
        if ready.corrections:
            pieces = [(_corrected(*p, ready.corrections), p[1]) for p in (*self._held, *pieces)]
            self._held.clear()
        for correction in ready.corrections:
            if correction.track_id is None and correction.old_speaker_id == self.wanted:
                self.wanted = correction.speaker_id
        selected = []
        for piece, time_s in pieces:
            if self.wanted in ("all", piece.speaker_id):
                selected.append(protocol.Speech.of(piece, time_s))
            else:
                self._held.append((piece, time_s))
        return selected


def _corrected(piece: Speech, time_s: float, corrections: Sequence[Correction]) -> Speech:
    for correction in corrections:
        if correction.covers(Turn(time_s, time_s, piece.speaker_id, piece.track_id)):
            piece = piece._replace(speaker_id=correction.speaker_id)
    return piece
