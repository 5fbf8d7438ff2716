"""The people heard so far, and which of them each live stretch is."""

import math
from dataclasses import dataclass, field

from talktrack.results import Correction
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.model import SpeakerModel
from talktrack.speakers.places import (
    HANDOVER_S,
    SAME_SEAT,
    Habit,
    Sighting,
    log_likelihood_ratios,
    nearness,
    overlap_log_odds,
)
from talktrack.speakers.stretch import Stretch
from talktrack.speakers.voice import Statistics, Voice

_CLEAR_LOG_ODDS = 2.0
_SURE_LOG_ODDS, _SURE_GROWTH = 6.0, 2.5
"""A label with such a lead is left alone until the stretch has so many times the speech."""
_LEAST_WAIT_S = 0.2
"""A briefer track makes no speaker."""
_MEMORY_S = 120.0
"""Of a speaker's speech. Older speech fades, so that the voice may drift."""
_DISPLACED_MOVE_CHANCE = 0.5
_SPLICED_MOVE_CHANCE = 0.5
"""That someone is elsewhere after a splice, which may stand for any length of time."""
_SETTLED_RETURNS = 3
"""Once the known people have spoken again so often, a newcomer is half as likely."""


@dataclass
class Speaker:
    statistics: Statistics
    voice: Voice
    last: Sighting
    habit: Habit = field(default_factory=Habit)
    displaced: bool = False
    """Whether another has since spoken from their seat."""
    rivals: set[int] = field(default_factory=set)
    """Those who spoke at the same time."""


class Roster:
    def __init__(self, model: SpeakerModel, settings: SpeakerSettings) -> None:
        self._model, self._settings = model, settings
        self.speakers: dict[int, Speaker] = {}
        self._open: list[Stretch] = []
        self._last_id = 0
        self.corrections: list[Correction] = []
        """For the caller to take."""
        self.spliced_s = -math.inf
        """The time of the last frame before the latest splice."""

    def open(self, stretch: Stretch) -> None:
        self._open.append(stretch)
        self.judge(stretch)

    def judge(self, stretch: Stretch) -> None:
        """Label it with what is known now."""
        if stretch.speech_s < stretch.settled_until_s:
            return
        old, stretch.log_odds = stretch.speaker_id, self._log_odds(stretch)
        scores = self._contested(stretch)
        if old in scores:
            scores[old] += self._settings.switch_log_odds
        elif old is not None:  # it is a newcomer so far
            scores[None] += self._settings.switch_log_odds
        best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
        lead = scores[best] - scores[others[0]] if others else math.inf
        if best is None:
            is_clear = lead > _CLEAR_LOG_ODDS
            wait_s = _LEAST_WAIT_S if is_clear else self._settings.newcomer_s
            if stretch.active_s < wait_s or stretch.may_be_echo:
                return
            if stretch.newcomer_id is None or stretch.newcomer_id in scores:
                stretch.newcomer_id = self._last_id = self._last_id + 1
            best = stretch.newcomer_id
        stretch.speaker_id = best
        if lead > _SURE_LOG_ODDS:
            stretch.settled_until_s = min(_SURE_GROWTH * stretch.speech_s, self._settings.stretch_s)
        for other in stretch.overlaps_s:
            other.settled_until_s *= other.speaker_id != best
        if best != old and stretch.active_s:
            self.corrections.append(Correction(stretch.track_id, stretch.start_s, old, best))

    def close(self, stretch: Stretch) -> None:
        """Its label is final: add it to what is known of that speaker."""
        self._open.remove(stretch)
        rivals = {o.speaker_id for o, s in stretch.overlaps_s.items() if s > 2 * HANDOVER_S}
        stretch.overlaps_s.clear()  # or every stretch would keep those before it alive
        if stretch.speaker_id is None or not stretch.statistics:
            return
        for speaker_id, speaker in self.speakers.items():
            if self._is_across_splice(speaker, stretch.start_s):
                continue  # the jump shows nothing of how people move
            near = nearness(speaker.last, stretch.first, self._settings)
            gap_s = stretch.start_s - speaker.last.time_s
            if speaker_id == stretch.speaker_id:
                speaker.habit.observe(near, gap_s)
            speaker.displaced |= near > SAME_SEAT and gap_s > 0
        speaker = self._learn(stretch.speaker_id, stretch.statistics, stretch.last)
        speaker.rivals.update(filter(None, rivals))
        self._merge(stretch.speaker_id)
        if len(self.speakers) > self._settings.most_speakers:
            self._forget(stretch.last.time_s)

    def _log_odds(self, stretch: Stretch) -> dict[int | None, float]:
        """Of each known speaker, and of a newcomer as None, but for a constant."""
        settings, known = self._settings, self._known(stretch)
        by_place = log_likelihood_ratios(
            [nearness(speaker.last, stretch.first, settings) for speaker in known.values()],
            [self._move_chance(speaker, stretch.start_s) for speaker in known.values()],
            settings,
        )
        scores: dict[int | None, float] = dict(zip(known, by_place, strict=True))
        if stretch.statistics and known:
            voice = stretch.voice = self._model.voice(stretch.statistics)
            for speaker_id, speaker in known.items():
                by_voice = self._model.log_odds(voice, speaker.voice)
                scores[speaker_id] += settings.voice_weight * by_voice
        returns = sum(min(s.habit.returns, _SETTLED_RETURNS) for s in known.values())
        return scores | {None: math.log(settings.newcomer_odds / (1 + returns / _SETTLED_RETURNS))}

    def _contested(self, stretch: Stretch) -> dict[int | None, float]:
        """Its log odds, less what it costs to take a speaker from a stretch that overlaps it.

        An open one can make do with its next best, as after two tracks have crossed and swapped.
        """
        scores = dict(stretch.log_odds)
        for other, overlap_s in stretch.overlaps_s.items():
            if other.speaker_id is None or other.speaker_id not in scores:
                continue
            cost, theirs = -overlap_log_odds(overlap_s, self._settings), dict(other.log_odds)
            held = theirs.pop(other.speaker_id if other.speaker_id in theirs else None)
            if theirs and other in self._open:
                cost = min(cost, max(held - max(theirs.values()), 0) + _CLEAR_LOG_ODDS)
            scores[other.speaker_id] -= cost
        return scores

    def _known(self, stretch: Stretch) -> dict[int, Speaker]:
        """The speakers, and the newcomers of earlier stretches that are still open."""
        known = dict(self.speakers)
        for other in self._open[: self._open.index(stretch)]:
            if other.speaker_id and other.speaker_id not in known and other.statistics:
                other.voice = other.voice or self._model.voice(other.statistics)
                known[other.speaker_id] = Speaker(other.statistics, other.voice, other.last)
        return known

    def _is_across_splice(self, speaker: Speaker, time_s: float) -> bool:
        return speaker.last.time_s <= self.spliced_s < time_s

    def _move_chance(self, speaker: Speaker, time_s: float) -> float:
        if self._is_across_splice(speaker, time_s):
            return speaker.habit.move_chance(math.inf, _SPLICED_MOVE_CHANCE)
        usual = _DISPLACED_MOVE_CHANCE if speaker.displaced else self._settings.move_chance
        return speaker.habit.move_chance(time_s - speaker.last.time_s, usual)

    def _learn(self, speaker_id: int, statistics: Statistics, last: Sighting) -> Speaker:
        old = self.speakers.get(speaker_id)
        total = old.statistics + statistics if old else statistics
        total *= min(_MEMORY_S / total.duration_s, 1)
        new = self.speakers[speaker_id] = Speaker(total, self._model.voice(total), last)
        if old:
            new.last, new.habit, new.rivals = max(old.last, last), old.habit, old.rivals
        return new

    def _merge(self, speaker_id: int) -> None:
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
            return
        kept, gone = sorted([speaker_id, max(log_odds, key=log_odds.__getitem__)])
        merged = self.speakers.pop(gone)
        speaker = self._learn(kept, merged.statistics, merged.last)
        speaker.rivals |= merged.rivals | {n for n, s in self.speakers.items() if gone in s.rivals}
        speaker.habit.returns += merged.habit.returns + 1
        speaker.habit.moves += merged.habit.moves + 1
        for stretch in (s for opened in self._open for s in (opened, *opened.overlaps_s)):
            stretch.speaker_id = kept if stretch.speaker_id == gone else stretch.speaker_id
            stretch.newcomer_id = None if stretch.newcomer_id == gone else stretch.newcomer_id
        self.corrections.append(Correction(None, 0.0, gone, kept))

    def _forget(self, time_s: float) -> None:
        def silence_per_speech(speaker_id: int) -> float:
            speaker = self.speakers[speaker_id]
            return (time_s - speaker.last.time_s) / speaker.statistics.duration_s

        del self.speakers[max(self.speakers, key=silence_per_speech)]
        remembered = self.speakers.keys() | {stretch.speaker_id for stretch in self._open}
        for speaker in self.speakers.values():
            speaker.rivals &= remembered
