"""Who spoke when around an array: track the whole recording, and then cluster its segments."""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.files import Recording
from talktrack.diarization.audio import SpeakerAudio
from talktrack.diarization.result import Diarization, speaker_numbers
from talktrack.errors import InputError
from talktrack.results import Correction, Frame, Turn
from talktrack.session import Event, Session, SpeechReady
from talktrack.settings import Settings
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.clustering import cluster, reassign
from talktrack.speakers.places import Habit, log_likelihood_ratios, nearness, overlap_log_odds
from talktrack.speakers.segment import Segment
from talktrack.speakers.turns import TurnLog
from talktrack.speakers.voices import VoiceModel
from talktrack.tracker import Tracker

_START_LAG_S, _END_LAG_S = 0.1, 0.2
"""How long after its talker a track becomes active, and inactive."""
_PAUSE_S = 0.3 + _END_LAG_S - _START_LAG_S
"""Between turns without their lag, where the track was inactive for 0.3 s."""
_JOINING_LOG_ODDS = 3.0
"""A segment is more often a known person's than a new one's."""
_RECENT = 16
"""Of a group's segments, only so many are weighed for direction, to bound the cost."""


class _Collector:
    """A labeller that takes every segment for a new speaker. Clustering then merges them."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []

    def open(self, segment: Segment) -> list[Correction]:
        self.segments.append(segment)
        segment.speaker_id = len(self.segments)
        return []

    def judge(self, segment: Segment) -> list[Correction]:
        return []

    close = judge

    def splice(self, time_s: float) -> None:
        pass


def diarize_tracks(
    recording: Recording,
    array: MicrophoneArray,
    settings: Settings,
    speakers: int | None,
    audio: SpeakerAudio | None,
    advance: Callable[[float], None],
    voices: VoiceModel[Any],
) -> Diarization:
    log, collector, duration_s = TurnLog(), _Collector(), 0.0

    def keep(events: list[Event]) -> None:
        for event in events:
            if isinstance(event, Frame):
                log.add(event)
            elif isinstance(event, SpeechReady) and audio:
                audio.keep(event.pieces)

    with recording:
        tracker = Tracker(array, recording.sample_rate, settings, voices=voices, labeller=collector)
        if not tracker.speakers:
            raise InputError("diarize needs speakers.enabled, and a tracker other than none")
        session, tracker.audio = Session(tracker, keep), audio is not None
        for block in recording.blocks():
            duration_s += (block_s := len(block) / recording.sample_rate)
            advance(block_s / (recording.duration_s or float("inf")))
            session.process(block)
    session.end_tracks(tracker.flush())
    tracker.warn_if_mute()
    groups = group_segments(collector.segments, voices, settings.speakers, None)
    people = [
        group for group in groups if not all(segment.may_be_echo for segment in group)
    ] or groups
    groups = groups if len(people) < (speakers or 0) else people
    if speakers and speakers != len(groups):
        segments = sorted(chain(*groups), key=lambda segment: segment.start_s)
        groups = group_segments(segments, voices, settings.speakers, speakers)
    merged = {segment.speaker_id: n for n, group in enumerate(groups, 1) for segment in group}
    turns = [
        _without_lag(turn, duration_s)._replace(speaker_id=merged[turn.speaker_id])
        for turn in log.turns
        if turn.speaker_id in merged
    ]
    if audio:
        numbers = speaker_numbers(turns)
        audio.assign({old: numbers.get(new, 0) for old, new in merged.items()})
    return Diarization.of(turns, duration_s, _PAUSE_S)


def _without_lag(turn: Turn, duration_s: float) -> Turn:
    is_cut_off = turn.end_s > duration_s - _START_LAG_S
    end_s = duration_s if is_cut_off else max(turn.end_s - _END_LAG_S, turn.start_s)
    return turn._replace(start_s=turn.start_s - _START_LAG_S, end_s=end_s)


def group_segments(
    segments: list[Segment],
    voices: VoiceModel[Any],
    settings: SpeakerSettings,
    speakers: int | None,
) -> list[list[Segment]]:
    """By speaker, as they first speak. A segment with no voice in it is nobody's."""
    segments = [segment for segment in segments if segment.voice]

    def path_log_odds(members: list[int]) -> float:
        """That one person was heard from these directions, against a new person each time."""
        total, habit = 0.0, Habit()
        for before, after in pairwise(segments[member] for member in members):
            near = nearness(before.last, after.first, settings)
            gap_s = after.start_s - before.last.time_s
            moved = habit.move_chance(gap_s, settings.move_chance)
            total += log_likelihood_ratios([near], [moved], settings)[0]
            habit.observe(near, gap_s)
        return total

    def evidence(one: list[int], other: list[int]) -> float:
        one, other = one[-_RECENT:], other[-_RECENT:]
        by_place = path_log_odds(sorted(one + other)) - path_log_odds(one) - path_log_odds(other)
        theirs = {segments[member] for member in other}
        by_overlap = sum(
            overlap_log_odds(overlap_s, settings)
            for member in one
            for segment, overlap_s in segments[member].overlaps_s.items()
            if segment in theirs
        )
        return (by_place + by_overlap + _JOINING_LOG_ODDS) / settings.voice_weight

    chunks: list[Any] = [segment.voice for segment in segments]
    groups = cluster(chunks, voices, settings.cluster_log_odds, speakers, evidence)
    groups = reassign(chunks, groups, voices, evidence)
    return [[segments[member] for member in group] for group in groups]
