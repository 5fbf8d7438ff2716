"""The minutes of one run: who spoke when, for how long in all, and under what name."""

from collections import defaultdict
from dataclasses import dataclass, field

from talktrack.errors import InputError
from talktrack.output.rotation import rotate_azimuth
from talktrack.results import Frame, Turn
from talktrack.speakers.turns import TurnLog
from talktrack_server import limits, protocol

_Turns = dict[tuple[int | None, float], tuple[Turn, bool]]
"""By track and start: the turn, and whether it is ongoing."""


@dataclass
class _Person:
    name: str = ""
    earlier_talk_s: float = 0.0
    """In turns too old for the log."""
    heard_s: float = 0.0
    merged_ids: list[int] = field(default_factory=list)


class Minutes:
    def __init__(self) -> None:
        self._log, self._time_s = TurnLog(limits.TURNS), 0.0
        self._speaking: dict[int, int | None] = {}
        """The speaker of each active track."""
        self._told: _Turns = {}
        self._people: defaultdict[int, _Person] = defaultdict(_Person)

    def add(self, frame: Frame, rotate_deg: float) -> list[protocol.Event]:
        """Nothing, unless a turn begins, ends or is corrected at this frame."""
        self._log.add(frame)
        before, self._time_s = self._speaking, frame.time_s
        self._speaking = {t.track_id: t.speaker_id for t in frame.tracks if t.active}
        if self._speaking == before and not frame.corrections:
            return []
        told, self._told = self._told, self._turns()
        for key in told.keys() - self._told.keys():
            turn, _ = told[key]
            if turn.speaker_id and turn.speaker_id in self._people:
                self._people[turn.speaker_id].earlier_talk_s += turn.end_s - turn.start_s
        for correction in frame.corrections:
            if correction.track_id is None and correction.old_speaker_id:
                self._merge(correction.old_speaker_id, correction.speaker_id)
        changed = [entry for key, entry in self._told.items() if told.get(key) != entry]
        for turn, _ in changed:
            if turn.speaker_id:
                person = self._people[turn.speaker_id]
                person.heard_s = max(person.heard_s, turn.end_s)
        self._forget()
        turns = [_describe(*entry, rotate_deg) for entry in changed]
        return [protocol.Turns(time_s=frame.time_s, turns=turns), self.speakers()]

    def turns(self, since_s: float, rotate_deg: float) -> list[protocol.Turn]:
        entries = self._turns().values()
        return [_describe(*entry, rotate_deg) for entry in entries if entry[0].end_s >= since_s]

    def speakers(self) -> protocol.Speakers:
        """An id that a correction has left with no turn is left out, unless it has a name."""
        talk_s = {id_: p.earlier_talk_s for id_, p in self._people.items() if p.earlier_talk_s}
        for turn in self._log.turns:
            if turn.speaker_id:
                talk_s[turn.speaker_id] = talk_s.get(turn.speaker_id, 0) + turn.end_s - turn.start_s
        speakers = [
            protocol.Speaker(
                speaker_id=id_,
                name=person.name,
                talk_s=round(talk_s.get(id_, 0), 3),
                merged_ids=person.merged_ids,
            )
            for id_, person in sorted(self._people.items())
            if id_ in talk_s or person.name
        ]
        return protocol.Speakers(time_s=self._time_s, speakers=speakers)

    def name(self, request: protocol.Name) -> protocol.Speakers:
        speaker_id = self.current_id(request.speaker_id)
        if speaker_id not in self._people:
            raise InputError(f"there is no speaker {speaker_id}: name one that has spoken")
        self._people[speaker_id].name = request.name
        return self.speakers()

    def current_id(self, speaker_id: int) -> int:
        """A client may not yet know of a merge."""
        heirs = (id_ for id_, person in self._people.items() if speaker_id in person.merged_ids)
        return next(heirs, speaker_id)

    def _turns(self) -> _Turns:
        return {
            (turn.track_id, turn.start_s): (
                turn,
                turn.end_s == self._time_s and turn.track_id in self._speaking,
            )
            for turn in self._log.turns
        }

    def _merge(self, gone_id: int, kept_id: int) -> None:
        gone, kept = self._people.pop(gone_id, _Person()), self._people[kept_id]
        kept.name = kept.name or gone.name
        kept.earlier_talk_s += gone.earlier_talk_s
        kept.merged_ids = [*kept.merged_ids, *gone.merged_ids, gone_id][-limits.MERGED_IDS :]

    def _forget(self) -> None:
        """Whoever has no name and spoke longest ago goes first, and never one who speaks now."""

        def claim(speaker_id: int) -> tuple[bool, bool, float]:
            person = self._people[speaker_id]
            return speaker_id in self._speaking.values(), bool(person.name), person.heard_s

        while len(self._people) > limits.SPEAKERS:
            del self._people[min(self._people, key=claim)]


def _describe(turn: Turn, ongoing: bool, rotate_deg: float) -> protocol.Turn:
    azimuth_deg = rotate_azimuth(turn.azimuth_deg or 0, rotate_deg)
    values = turn._asdict() | {"ongoing": ongoing, "azimuth_deg": azimuth_deg}
    return protocol.Turn.model_validate(values)
