"""The log of one meeting: who spoke when, for how long in all, and under what name."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from talktrack.errors import InputError
from talktrack.results import Correction, Frame, Turn
from talktrack.speakers.turns import TurnLog

_Turns = dict[tuple[int | None, float], tuple[Turn, bool]]
"""By track and start: the turn, and whether it is ongoing."""


class Participant(NamedTuple):
    """A speaker of the meeting. docs/protocol.md describes the fields, under `speakers`."""

    speaker_id: int
    name: str
    talk_s: float
    merged_ids: list[int]
    provisional_ids: list[int]
    other_names: list[str]


class TurnsChanged(NamedTuple):
    """The turns that began, ended or were corrected, and the speakers as they now stand."""

    time_s: float
    turns: list[tuple[Turn, bool]]
    """Each with whether it is ongoing."""
    speakers: list[Participant]


@dataclass
class _Person:
    """What is known of one speaker."""

    names: dict[int, str] = field(default_factory=dict)
    """By the speaker id to which each was given. The first is the one in use."""
    ended_turns: int = 0
    ended_talk_s: float = 0.0
    """The length of the turns that have ended, including those that the log has forgotten."""
    last_spoke_s: float = 0.0
    merged_ids: list[int] = field(default_factory=list)
    provisional_ids: list[int] = field(default_factory=list)

    def inherit(self, other: "_Person", most_ids: int) -> None:
        """Take over the names, and the ids that lead to them."""
        self.names |= other.names
        self.merged_ids = [*self.merged_ids, *other.merged_ids][-most_ids:]
        self.provisional_ids = [*self.provisional_ids, *other.provisional_ids][-most_ids:]


class MeetingLog:
    """A meeting's turns and speakers. A frame costs the same however long the run has been."""

    def __init__(self, most_turns: int, most_speakers: int, most_ids: int) -> None:
        """It keeps so many turns and speakers, and so many earlier ids of each speaker."""
        self._most_turns, self._most_speakers, self._most_ids = most_turns, most_speakers, most_ids
        self._log, self._time_s = TurnLog(), 0.0
        self._speaking: dict[int, int | None] = {}
        """The speaker of each active track."""
        self._people: defaultdict[int, _Person] = defaultdict(_Person)

    def add(self, frame: Frame) -> TurnsChanged | None:
        """None, unless a turn begins, ends or is corrected at this frame."""
        speaking = {t.track_id: t.speaker_id for t in frame.tracks if t.active}
        is_news = speaking != self._speaking or bool(frame.corrections)
        since_s = min([self._time_s, *(correction.since_s for correction in frame.corrections)])
        before = self._turns(since_s) if is_news else {}
        self._log.add(frame)
        self._speaking, self._time_s = speaking, frame.time_s
        if not is_news:
            return None
        after = self._turns(since_s)
        changed = [entry for key, entry in after.items() if before.get(key) != entry]
        self._tally((entry for key, entry in before.items() if after.get(key) != entry), -1)
        self._tally(changed, 1)
        for correction in frame.corrections:
            self._follow(correction)
        self._reinstate()
        self._forget()
        return TurnsChanged(frame.time_s, changed, self.speakers())

    def turns(self, since_s: float) -> list[tuple[Turn, bool]]:
        """Each with whether it is ongoing."""
        return list(self._turns(since_s).values())

    def speakers(self) -> list[Participant]:
        ongoing = [turn for turn, goes_on in self.turns(self._time_s) if goes_on]
        speakers = []
        for id_, person in sorted(self._people.items()):
            name, *other_names = dict.fromkeys(person.names.values()) or [""]
            ongoing_s = sum(turn.end_s - turn.start_s for turn in ongoing if turn.speaker_id == id_)
            talk_s = round(max(person.ended_talk_s, 0) + ongoing_s, 3)
            ids = list(person.merged_ids), list(person.provisional_ids)
            speakers.append(Participant(id_, name, talk_s, *ids, other_names))
        return speakers

    def name(self, given_id: int, name: str) -> None:
        """Whoever uses an old id has not seen the speaker's present names, so those are kept."""
        owners = (
            (id_, person)
            for id_, person in self._people.items()
            if given_id in (id_, *person.merged_ids, *person.provisional_ids)
        )
        if not (owner := next(owners, None)):
            raise InputError(f"there is no speaker {given_id}: name one that has spoken")
        speaker_id, person = owner
        others = {id_: old for id_, old in person.names.items() if id_ != given_id}
        person.names = {given_id: name} if name else {}
        if name and given_id != speaker_id:
            person.names |= others

    def current_id(self, speaker_id: int) -> int:
        """A client may not yet know of a merge."""
        heirs = (id_ for id_, person in self._people.items() if speaker_id in person.merged_ids)
        return next(heirs, speaker_id)

    def _turns(self, since_s: float) -> _Turns:
        return {
            (turn.track_id, turn.start_s): (
                turn,
                turn.end_s == self._time_s and turn.track_id in self._speaking,
            )
            for turn in self._log.since(since_s)
        }

    def _tally(self, entries: Iterable[tuple[Turn, bool]], sign: int) -> None:
        """Add these turns to their speakers' totals, or with a sign of -1 take them off."""
        for turn, ongoing in entries:
            if turn.speaker_id:
                person = self._people[turn.speaker_id]
                person.last_spoke_s = max(person.last_spoke_s, turn.end_s)
                if not ongoing:
                    person.ended_turns += sign
                    person.ended_talk_s += sign * (turn.end_s - turn.start_s)

    def _has_turns(self, speaker_id: int) -> bool:
        return bool(self._people[speaker_id].ended_turns) or speaker_id in self._speaking.values()

    def _follow(self, correction: Correction) -> None:
        """A speaker who is merged, or left with no turn, passes all on to whoever got the turns."""
        old_id, is_merge = correction.old_speaker_id, correction.track_id is None
        if not old_id or (not is_merge and self._has_turns(old_id)):
            return
        gone, heir = self._people.pop(old_id, _Person()), self._people[correction.speaker_id]
        (gone.merged_ids if is_merge else gone.provisional_ids).append(old_id)
        heir.inherit(gone, self._most_ids)
        heir.ended_turns += gone.ended_turns
        heir.ended_talk_s += gone.ended_talk_s

    def _reinstate(self) -> None:
        """A provisional speaker who gets a turn back is listed again, and takes their name back."""
        for heir in self._people.values():
            for id_ in self._people.keys() & heir.provisional_ids:
                heir.provisional_ids.remove(id_)
                if name := heir.names.pop(id_, ""):
                    self._people[id_].names = {id_: name} | self._people[id_].names

    def _forget(self) -> None:
        """The unnamed go first, by how little and how long ago they spoke. Who speaks now stays."""

        def claim(speaker_id: int) -> tuple[bool, bool, float]:
            person = self._people[speaker_id]
            silence_per_talk = (self._time_s - person.last_spoke_s) / max(person.ended_talk_s, 1e-3)
            return speaker_id in self._speaking.values(), bool(person.names), -silence_per_talk

        self._log.trim(self._most_turns)
        while len(self._people) > self._most_speakers:
            del self._people[min(self._people, key=claim)]
