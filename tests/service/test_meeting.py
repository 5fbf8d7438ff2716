"""A meeting's log and a listener, through corrections that a short recording does not bring."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talktrack import Tracker, load_array
from talktrack.errors import InputError
from talktrack.results import Correction, Frame, Speech, Track
from talktrack.session import SpeechReady
from talktrack.speakers.meeting import MeetingLog
from talktrack.speakers.turns import TurnLog
from talktrack_server import limits, protocol
from talktrack_server.delivery.broadcaster import Broadcaster
from talktrack_server.delivery.speech import SpeechSelector
from talktrack_server.plan import Plan


def frame(time_s, speakers, *corrections):
    """`speakers` is by track, and each track has a piece of speech."""
    tracks = tuple(Track(t, 10.0, 0.0, 1.0, True, s, 20.0, 1.0) for t, s in speakers.items())
    speech = tuple(Speech(t, s, time_s - 1, np.float32([2, -2])) for t, s in speakers.items())
    return Frame(time_s, tracks, corrections=corrections, speech=speech)


def make_log(most_turns=limits.TURNS):
    return MeetingLog(most_turns, limits.SPEAKERS, limits.MERGED_IDS)


def take_turns(meeting, speaker_ids, first_track=1):
    """A second each."""
    for track_id, speaker_id in enumerate(speaker_ids, first_track):
        for step, speakers in enumerate([{track_id: speaker_id}] * 2 + [{}]):
            meeting.add(frame(3 * track_id + step, speakers))


def listed(meeting):
    return [(s.speaker_id, s.name, s.talk_s) for s in meeting.speakers()]


def name(meeting, speaker_id, name):
    meeting.name(speaker_id, name)


def test_talk_time_outlasts_the_turns_and_follows_merges_with_the_name():
    meeting = make_log(4)
    take_turns(meeting, [1, 2, 3] * 5)
    name(meeting, 2, "Bo")
    name(meeting, 3, "Cy")
    assert len(meeting.turns(0)) == 4
    assert listed(meeting) == [(1, "", 5), (2, "Bo", 5), (3, "Cy", 5)]

    change = meeting.add(frame(60, {}, Correction(None, 0, 3, 2), Correction(None, 0, 2, 1)))
    assert [turn.speaker_id for turn, _ in change.turns] == [1, 1, 1]
    assert listed(meeting) == [(1, "Bo", 15)]
    assert meeting.speakers()[0].other_names == ["Cy"]
    name(meeting, 3, "Late")
    assert listed(meeting) == [(1, "Late", 15)]
    assert meeting.speakers()[0].other_names == ["Bo"]
    name(meeting, 1, "Al")
    assert meeting.speakers()[0].other_names == []


@pytest.mark.parametrize("is_late", [False, True])
def test_a_provisional_speakers_name_follows_their_turn_there_and_back(is_late):
    """A user names the person who is heard. Left on the empty id, it made a second person."""
    meeting = make_log()
    take_turns(meeting, [1])
    meeting.add(frame(10, {2: 2}))
    if not is_late:
        name(meeting, 2, "Bo")
    meeting.add(frame(11, {2: 1}, Correction(2, 10, 2, 1)))
    if is_late:
        name(meeting, 2, "Bo")
    assert listed(meeting) == [(1, "Bo", 2)]
    assert meeting.current_id(2) == 2  # a listener to 2 must not get all of 1's audio
    meeting.add(frame(12, {2: 2}, Correction(2, 10, 1, 2)))
    assert listed(meeting) == [(1, "", 1), (2, "Bo", 2)]
    assert meeting.speakers()[0].provisional_ids == []


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 4), st.integers(0, 3)), max_size=60))
def test_the_running_totals_and_the_turns_sent_equal_the_whole_logs(steps):
    """At each step a track falls silent or has a speaker, who may reach some frames back."""
    meeting, log, speaking, told = make_log(), TurnLog(), {}, {}
    for time_s, (track_id, speaker_id, reach) in enumerate(steps, 1):
        old = speaking.pop(track_id, None)
        speaking |= {track_id: speaker_id} if speaker_id else {}
        is_corrected = old and speaker_id not in (0, old) and reach
        corrections = [Correction(track_id, time_s - reach, old, speaker_id)] * bool(is_corrected)
        log.add(frame(time_s, speaking, *corrections))
        if change := meeting.add(frame(time_s, speaking, *corrections)):
            told |= {(turn.track_id, turn.start_s): turn.speaker_id for turn, _ in change.turns}
        talk_s = Counter()
        for turn in log.turns:
            talk_s[turn.speaker_id] += turn.end_s - turn.start_s
        assert {id_: seconds for id_, _, seconds in listed(meeting)} == talk_s
        assert told == {(turn.track_id, turn.start_s): turn.speaker_id for turn in log.turns}


def make_broadcaster(rotate_deg):
    tracker = Tracker(load_array("av163"))
    plan = Plan(tracker.array, tracker.settings, rotate_deg)
    return Broadcaster(tracker, protocol.SourceInfo(kind="none"), plan)


def test_a_working_days_turns_are_kept_and_come_in_messages_that_any_library_accepts():
    broadcaster = make_broadcaster(0.01)
    take_turns(
        broadcaster.session.meeting, [11, 12, 13] * 5000, first_track=10_000
    )  # over 12 hours
    hello, *rest = greeting = broadcaster.encoder.greet(0)
    assert max(len(message.model_dump_json()) for message in greeting) < 1 << 20
    turns = [turn for message in (*rest, hello) for turn in message.turns]
    assert [turn.track_id for turn in turns] == list(range(10_000, 25_000))


@pytest.mark.parametrize(
    ("pasted", "cleaned"),
    [
        ("Ann\tLee\r\n", "Ann Lee"),
        ("\u202aAnn \u200e Lee\u202c", "Ann Lee"),
        ("\u2067שרה\u2069\u200f", "שרה"),
        ("\x1b[2J", "[2J"),
        ("علی\u200cرضا", "علی\u200cرضا"),  # noqa: RUF001 (this mark is part of the spelling)
        ("\u200e" + "x" * 40, "x" * 40),
    ],
)
def test_a_pasted_name_is_cleaned(pasted, cleaned):
    assert protocol.Name(speaker_id=1, name=pasted).name == cleaned


def test_a_correction_cuts_a_long_turn_where_it_begins():
    broadcaster = make_broadcaster(30)
    meeting = broadcaster.session.meeting
    for time_s in range(1, 10):
        meeting.add(frame(time_s, {1: 1}))
    turns, _ = broadcaster.encoder.encode(meeting.add(frame(10, {1: 2}, Correction(1, 7, 1, 2))))
    assert [(t.start_s, t.end_s, t.speaker_id, t.ongoing, t.azimuth_deg) for t in turns.turns] == [
        (1, 7, 1, False, -20),
        (7, 10, 2, True, -20),
    ]


def test_speakers_are_bounded_and_the_named_and_the_talkative_stay():
    meeting = make_log()
    take_turns(meeting, [1, 2, 2, 3])
    name(meeting, 1, "Al")
    take_turns(meeting, range(4, limits.SPEAKERS + 2), first_track=5)
    assert [id_ for id_, *_ in listed(meeting)] == [1, 2, *range(4, limits.SPEAKERS + 2)]
    with pytest.raises(InputError, match="no speaker 3"):
        name(meeting, 3, "Bo")


def test_a_listener_gets_each_piece_once_however_the_label_wavers_and_follows_a_merge():
    listener = SpeechSelector(2)
    frames = [
        frame(1, {1: None, 2: 3}),
        frame(2, {1: 2}, Correction(1, 1, None, 2)),
        frame(3, {1: 1}, Correction(1, 1, 2, 1)),
        frame(4, {1: 2}, Correction(1, 1, 1, 2)),
        frame(5, {1: 1}, Correction(None, 0, 2, 1)),
        frame(6 + limits.HELD_SPEECH_S, {}, Correction(None, 0, 3, 1)),
    ]
    heard = [
        listener.select(SpeechReady(each.time_s, each.speech, each.corrections)) for each in frames
    ]
    assert [[(piece.time_s, piece.speaker_id) for piece in pieces] for pieces in heard] == [
        [],
        [(1, 2), (2, 2)],
        [],
        [(3, 2), (4, 2)],
        [(5, 1)],
        [],
    ]
    assert heard[1][0].samples.tolist() == [1 - 2**-15, -1]  # clipped, and not wrapped
