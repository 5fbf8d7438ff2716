"""The roster and the clustering alone, with a voice model whose answers are known."""

from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talktrack import Settings
from talktrack.results import Correction
from talktrack.speakers.clustering import cluster, reassign
from talktrack.speakers.places import Bearing
from talktrack.speakers.roster import Roster
from talktrack.speakers.segment import Segment


class Pitch(NamedTuple):
    hz: float
    duration_s: float


class PitchModel:
    """Two voices are one person's if their mean pitches lie within 10 Hz."""

    def merge(self, a, b, weight=1.0, longest_s=float("inf")):
        total_s = a.duration_s + weight * b.duration_s
        hz = (a.hz * a.duration_s + weight * b.hz * b.duration_s) / total_s
        return Pitch(hz, min(total_s, longest_s))

    def log_odds(self, a, b):
        return max(20 - 2 * abs(a.hz - b.hz), -20)


def make_roster(*changes):
    return Roster(PitchModel(), Settings().changed(*changes).speakers)


def begin(roster, track_id, azimuth_deg):
    """Each track starts ten seconds after the one before."""
    roster.open(segment := Segment(track_id, Bearing(10.0 * track_id, azimuth_deg, 1.0)))
    return segment


def speak(roster, segment, hz, duration_s=3.0):
    segment.voice, segment.active_s = Pitch(hz, duration_s), duration_s
    return roster.judge(segment)


def take_turns(roster, *turns):
    """Each is an azimuth and a pitch. Returns their speakers."""
    ids = []
    for track_id, (azimuth_deg, hz) in enumerate(turns, 1):
        speak(roster, segment := begin(roster, track_id, azimuth_deg), hz)
        roster.close(segment)
        ids.append(segment.speaker_id)
    return ids


def test_a_seat_names_its_owner_at_once_and_the_voice_corrects_that():
    roster = make_roster()
    assert take_turns(roster, (0, 100), (120, 200)) == [1, 2]
    segment = begin(roster, 3, 0)
    assert segment.speaker_id == 1
    assert speak(roster, segment, 200) == [Correction(3, 30.0, 1, 2)]


def test_a_brief_sound_makes_no_speaker():
    segment = begin(roster := make_roster(), 1, 0)
    assert speak(roster, segment, 100, duration_s=0.1) == roster.close(segment) == []
    assert (segment.speaker_id, roster.speakers) == (None, {})


def test_like_voices_that_overlap_are_two_people_and_are_never_merged():
    roster = make_roster()
    speak(roster, first := begin(roster, 1, 0), 100)
    second = begin(roster, 2, 120)
    first.overlaps_s[second] = second.overlaps_s[first] = 3.0
    speak(roster, second, 106)
    assert roster.close(first) + roster.close(second) == []
    assert (first.speaker_id, second.speaker_id, list(roster.speakers)) == (1, 2, [1, 2])


def test_speakers_whose_voices_turn_out_alike_are_merged():
    roster = make_roster()
    assert take_turns(roster, (0, 100), (120, 116)) == [1, 2]
    speak(roster, segment := begin(roster, 3, 120), 108)
    segment.voice = Pitch(101, 60.0)
    assert (segment.speaker_id, roster.close(segment)) == (2, [Correction(None, 0.0, 2, 1)])
    assert roster.speakers[1].voice.duration_s == pytest.approx(66)


def test_whoever_spoke_longest_ago_is_forgotten_and_returns_with_a_new_id():
    roster = make_roster("speakers.most_speakers=2")
    assert take_turns(roster, (0, 100), (90, 150), (180, 200), (0, 100)) == [1, 2, 3, 4]
    assert list(roster.speakers) == [3, 4]


@given(st.lists(st.sampled_from([100, 150, 200]), min_size=1, max_size=70))
def test_clustering_needs_only_the_interface(pitches_hz):
    voices, model = [Pitch(hz, 2.0) for hz in pitches_hz], PitchModel()
    groups = reassign(voices, cluster(voices, model, 0.0), model, lambda *_: 0.0)
    expected = ([n for n, own in enumerate(pitches_hz) if own == hz] for hz in set(pitches_hz))
    assert groups == sorted(expected)
