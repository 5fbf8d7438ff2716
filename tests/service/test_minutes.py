"""The minutes and a listener, through corrections that a short recording does not bring."""

import numpy as np
import pytest

from talktrack.errors import InputError
from talktrack.results import Correction, Frame, Speech, Track
from talktrack_server import limits, protocol
from talktrack_server.narration.minutes import Minutes
from talktrack_server.narration.speech import Listener


def frame(time_s, speakers, *corrections):
    """`speakers` is by track, and each track has a piece of speech."""
    tracks = tuple(Track(t, 10.0, 0.0, 1.0, True, s, 20.0, 1.0) for t, s in speakers.items())
    speech = tuple(Speech(t, s, time_s - 1, np.float32([2, -2])) for t, s in speakers.items())
    return Frame(time_s, tracks, corrections=corrections, speech=speech)


def take_turns(minutes, speaker_ids, first_track=1):
    """A second each."""
    for track_id, speaker_id in enumerate(speaker_ids, first_track):
        for step, speakers in enumerate([{track_id: speaker_id}] * 2 + [{}]):
            minutes.add(frame(3 * track_id + step, speakers), 0)


def listed(minutes):
    return [(s.speaker_id, s.name, s.talk_s) for s in minutes.speakers().speakers]


def name(minutes, speaker_id, name):
    minutes.name(protocol.Name(speaker_id=speaker_id, name=name))


def test_talk_time_outlasts_the_turns_and_follows_merges_with_the_name(monkeypatch):
    monkeypatch.setattr(limits, "TURNS", 4)
    minutes = Minutes()
    take_turns(minutes, [1, 2, 3] * 5)
    name(minutes, 2, "Bo")
    name(minutes, 3, "Cy")
    assert len(minutes.turns(0, 0)) == 4
    assert listed(minutes) == [(1, "", 5), (2, "Bo", 5), (3, "Cy", 5)]

    turns, _ = minutes.add(frame(60, {}, Correction(None, 0, 3, 2), Correction(None, 0, 2, 1)), 0)
    assert [turn.speaker_id for turn in turns.turns] == [1, 1, 1]
    assert listed(minutes) == [(1, "Bo", 15)]
    name(minutes, 3, "Late")
    assert listed(minutes) == [(1, "Late", 15)]


def test_a_provisional_speaker_vanishes_unless_named_and_never_gives_the_name_away():
    minutes = Minutes()
    take_turns(minutes, [1])
    minutes.add(frame(10, {2: 2}), 0)
    minutes.add(frame(11, {2: 1}, Correction(2, 10, 2, 1)), 0)
    assert listed(minutes) == [(1, "", 2)]
    name(minutes, 2, "Bo")
    assert listed(minutes) == [(1, "", 2), (2, "Bo", 0)]


def test_a_correction_cuts_a_long_turn_where_it_begins():
    minutes = Minutes()
    for time_s in range(1, 10):
        minutes.add(frame(time_s, {1: 1}), 0)
    turns, _ = minutes.add(frame(10, {1: 2}, Correction(1, 7, 1, 2)), 30)
    assert [(t.start_s, t.end_s, t.speaker_id, t.ongoing, t.azimuth_deg) for t in turns.turns] == [
        (1, 7, 1, False, -20),
        (7, 10, 2, True, -20),
    ]


def test_speakers_are_bounded_and_the_named_stay():
    minutes = Minutes()
    take_turns(minutes, [1, 2])
    name(minutes, 1, "Al")
    take_turns(minutes, range(3, limits.SPEAKERS + 2), first_track=3)
    assert [id_ for id_, *_ in listed(minutes)] == [1, *range(3, limits.SPEAKERS + 2)]
    with pytest.raises(InputError, match="no speaker 2"):
        name(minutes, 2, "Bo")


def test_a_listener_gets_each_piece_once_however_the_label_wavers_and_follows_a_merge():
    listener = Listener(2)
    frames = [
        frame(1, {1: None, 2: 3}),
        frame(2, {1: 2}, Correction(1, 1, None, 2)),
        frame(3, {1: 1}, Correction(1, 1, 2, 1)),
        frame(4, {1: 2}, Correction(1, 1, 1, 2)),
        frame(5, {1: 1}, Correction(None, 0, 2, 1)),
        frame(6 + limits.HELD_SPEECH_S, {}, Correction(None, 0, 3, 1)),
    ]
    heard = [listener.hear(each) for each in frames]
    assert [[(piece.time_s, piece.speaker_id) for piece in pieces] for pieces in heard] == [
        [],
        [(1, 2), (2, 2)],
        [],
        [(3, 2), (4, 2)],
        [(5, 1)],
        [],
    ]
    assert heard[1][0].samples.tolist() == [1 - 2**-15, -1]  # clipped, and not wrapped
