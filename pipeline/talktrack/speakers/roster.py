"""The people heard so far, and which of them each live segment is."""

import math
from dataclasses import dataclass, field
from typing import Any

from talktrack.results import Correction
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.places import (
    HANDOVER_S,
    SAME_SEAT,
    Bearing,
    Habit,
    log_likelihood_ratios,
    nearness,
    overlap_log_odds,
)
from talktrack.speakers.segment import Segment
from talktrack.speakers.voices import Voice, VoiceModel

_CLEAR_LOG_ODDS = 2.0
_SURE_LOG_ODDS, _SURE_GROWTH = 6.0, 2.5
"""A label with such a lead is left alone until the segment has so many times the speech."""
_LEAST_WAIT_S = 0.2
"""A briefer track makes no speaker."""
_MEMORY_S = 120.0
"""The speech that is remembered of a speaker. Older speech fades, so that the voice may drift."""
_DISPLACED_MOVE_CHANCE = 0.5
_SPLICED_MOVE_CHANCE = 0.5
"""That someone is elsewhere after a splice, which may stand for any length of time."""
_SETTLED_RETURNS = 3
"""Once the known people have spoken again so often, a newcomer is half as likely."""


@dataclass
class Speaker:
    """A person whom the roster knows."""

    voice: Voice
    last: Bearing
    habit: Habit = field(default_factory=Habit)
    displaced: bool = False
    """Whether another has since spoken from their seat."""
    rivals: set[int] = field(default_factory=set)
    """Those who spoke at the same time."""


class Roster:
    """The live labeller. Each method returns the corrections that it makes to earlier labels."""

    def __init__(self, model: VoiceModel[Any], settings: SpeakerSettings) -> None:
        self._model, self._settings = model, settings
        self.speakers: dict[int, Speaker] = {}
        self._open: list[Segment] = []
        self._last_id = 0
        self._spliced_s = -math.inf

    def open(self, segment: Segment) -> list[Correction]:
        self._open.append(segment)
        return self.judge(segment)

    def splice(self, time_s: float) -> None:
        self._spliced_s = time_s

    def judge(self, segment: Segment) -> list[Correction]:
        if segment.speech_s < segment.settled_until_s:
            return []
        old, segment.log_odds = segment.speaker_id, self._log_odds(segment)
        scores = self._contested(segment)
        if old in scores:
            scores[old] += self._settings.switch_log_odds
        elif old is not None:  # it is a newcomer so far
            scores[None] += self._settings.switch_log_odds
        best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
        lead = scores[best] - scores[others[0]] if others else math.inf
        if best is None:
            is_clear = lead > _CLEAR_LOG_ODDS
            wait_s = _LEAST_WAIT_S if is_clear else self._settings.newcomer_s
            if segment.active_s < wait_s or segment.may_be_echo:
                return []
            if segment.newcomer_id is None or segment.newcomer_id in scores:
                segment.newcomer_id = self._last_id = self._last_id + 1
            best = segment.newcomer_id
        segment.speaker_id = best
        if lead > _SURE_LOG_ODDS:
            segment.settled_until_s = min(_SURE_GROWTH * segment.speech_s, self._settings.stretch_s)
        for other in segment.overlaps_s:
            other.settled_until_s *= other.speaker_id != best
        is_corrected = best != old and segment.active_s
        return [Correction(segment.track_id, segment.start_s, old, best)] if is_corrected else []

    def close(self, segment: Segment) -> list[Correction]:
        """Its label is final: add it to what is known of that speaker."""
        self._open.remove(segment)
        rivals = {o.speaker_id for o, s in segment.overlaps_s.items() if s > 2 * HANDOVER_S}
        segment.overlaps_s.clear()  # or every segment would keep those before it alive
        if segment.speaker_id is None or not segment.voice:
            return []
        for speaker_id, speaker in self.speakers.items():
            if self._is_across_splice(speaker, segment.start_s):
                continue  # the jump shows nothing of how people move
            near = nearness(speaker.last, segment.first, self._settings)
            gap_s = segment.start_s - speaker.last.time_s
            if speaker_id == segment.speaker_id:
                speaker.habit.observe(near, gap_s)
            speaker.displaced |= near > SAME_SEAT and gap_s > 0
        speaker = self._learn(segment.speaker_id, segment.voice, segment.last)
        speaker.rivals.update(filter(None, rivals))
        corrections = self._merge(segment.speaker_id)
        if len(self.speakers) > self._settings.most_speakers:
            self._forget(segment.last.time_s)
        return corrections

    def _log_odds(self, segment: Segment) -> dict[int | None, float]:
        """The log odds of each known speaker, and of a newcomer as None, but for a constant."""
        settings, known = self._settings, self._known(segment)
        by_place = log_likelihood_ratios(
            [nearness(speaker.last, segment.first, settings) for speaker in known.values()],
            [self._move_chance(speaker, segment.start_s) for speaker in known.values()],
            settings,
        )
        scores: dict[int | None, float] = dict(zip(known, by_place, strict=True))
        for speaker_id, speaker in known.items() if segment.voice else ():
            by_voice = self._model.log_odds(segment.voice, speaker.voice)
            scores[speaker_id] += settings.voice_weight * by_voice
        returns = sum(min(s.habit.returns, _SETTLED_RETURNS) for s in known.values())
        return scores | {None: math.log(settings.newcomer_odds / (1 + returns / _SETTLED_RETURNS))}

    def _contested(self, segment: Segment) -> dict[int | None, float]:
        """Its log odds, less what it costs to take a speaker from a segment that overlaps it.

        An open one can make do with its next best, as after two tracks have crossed and swapped.
        """
        scores = dict(segment.log_odds)
        for other, overlap_s in segment.overlaps_s.items():
            if other.speaker_id is None or other.speaker_id not in scores:
                continue
            cost, theirs = -overlap_log_odds(overlap_s, self._settings), dict(other.log_odds)
            held = theirs.pop(other.speaker_id if other.speaker_id in theirs else None)
            if theirs and other in self._open:
                cost = min(cost, max(held - max(theirs.values()), 0) + _CLEAR_LOG_ODDS)
            scores[other.speaker_id] -= cost
        return scores

    def _known(self, segment: Segment) -> dict[int, Speaker]:
        """The speakers, and the newcomers of earlier segments that are still open."""
        known = dict(self.speakers)
        for other in self._open[: self._open.index(segment)]:
            if other.speaker_id and other.speaker_id not in known and other.voice:
                known[other.speaker_id] = Speaker(other.voice, other.last)
        return known

    def _is_across_splice(self, speaker: Speaker, time_s: float) -> bool:
        return speaker.last.time_s <= self._spliced_s < time_s

    def _move_chance(self, speaker: Speaker, time_s: float) -> float:
        if self._is_across_splice(speaker, time_s):
            return speaker.habit.move_chance(math.inf, _SPLICED_MOVE_CHANCE)
        usual = _DISPLACED_MOVE_CHANCE if speaker.displaced else self._settings.move_chance
        return speaker.habit.move_chance(time_s - speaker.last.time_s, usual)

    def _learn(self, speaker_id: int, voice: Voice, last: Bearing) -> Speaker:
        if not (speaker := self.speakers.get(speaker_id)):
            return self.speakers.setdefault(speaker_id, Speaker(voice, last))
        speaker.voice = self._model.merge(speaker.voice, voice, longest_s=_MEMORY_S)
        speaker.last, speaker.displaced = max(speaker.last, last), False
        return speaker

    def _merge(self, speaker_id: int) -> list[Correction]:
        """With more speech, someone who was taken for a newcomer may turn out to be known.

        Each time that both came back to their own places counts against that.
        """
        speaker, margin = self.speakers[speaker_id], self._settings.merge_log_odds
        log_odds = {
            other_id: self._model.log_odds(speaker.voice, other.voice)
            - margin * min(speaker.habit.returns, other.habit.returns)
            for other_id, other in self.speakers.items()
            if other_id not in {speaker_id, *speaker.rivals} and speaker_id not in other.rivals
        }
        if max(log_odds.values(), default=-math.inf) < margin:
            return []
        kept, gone = sorted([speaker_id, max(log_odds, key=log_odds.__getitem__)])
        merged = self.speakers.pop(gone)
        speaker = self._learn(kept, merged.voice, merged.last)
        speaker.rivals |= merged.rivals | {n for n, s in self.speakers.items() if gone in s.rivals}
        speaker.habit.returns += merged.habit.returns + 1
        speaker.habit.moves += merged.habit.moves + 1
        for segment in (s for opened in self._open for s in (opened, *opened.overlaps_s)):
            segment.speaker_id = kept if segment.speaker_id == gone else segment.speaker_id
            segment.newcomer_id = None if segment.newcomer_id == gone else segment.newcomer_id
        return [Correction(None, 0.0, gone, kept)]

    def _forget(self, time_s: float) -> None:
        def silence_per_speech(speaker_id: int) -> float:
            speaker = self.speakers[speaker_id]
            return (time_s - speaker.last.time_s) / speaker.voice.duration_s

        del self.speakers[max(self.speakers, key=silence_per_speech)]
        remembered = self.speakers.keys() | {segment.speaker_id for segment in self._open}
        for speaker in self.speakers.values():
            speaker.rivals &= remembered
