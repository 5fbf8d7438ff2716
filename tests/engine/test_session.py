"""A session's events, and the table that is written from them."""

import csv
import io

import pytest
from signals import RATE

from talktrack import Frame, Tracker
from talktrack.output.tables import CSV_HEADER, csv_lines, row
from talktrack.session import Corrected, FaultsChanged, Session, TrackEvent, frames_of
from talktrack.speakers.meeting import MeetingLog, TurnsChanged
from talktrack.speakers.turns import TurnLog


@pytest.fixture(scope="module")
def audio(meeting):
    """A microphone dies after 10 s."""
    audio = meeting.copy()
    audio[10 * RATE :, 3] = 0
    return audio


@pytest.fixture(scope="module")
def events(circle, audio):
    events = []
    session = Session(Tracker(circle), events.extend, meeting=MeetingLog(100, 10, 10))
    for start in range(0, len(audio), 5000):
        session.process(audio[start : start + 5000])
    session.end_tracks(session.tracker.flush())
    return events


def test_its_frames_are_the_trackers(circle, audio, events):
    assert frames_of(events) == Tracker(circle).process(audio)


def test_the_events_before_a_frame_give_its_tracks_faults_and_corrections(events):
    live, faults, corrections = set(), (), []
    for event in events:
        match event:
            case TrackEvent(has_ended=has_ended, track=track):
                assert (track.track_id in live) == has_ended
                live ^= {track.track_id}
            case FaultsChanged():
                faults = event.faults
            case Corrected():
                corrections.append(event.correction)
            case Frame():
                assert live == {track.track_id for track in event.tracks}
                assert (faults, tuple(corrections)) == (event.faults, event.corrections)
                corrections.clear()
    assert (live, [fault.channels for fault in faults]) == (set(), [(3,)])


def test_the_changes_of_turns_add_up_to_the_turns(events):
    log, told = TurnLog(), {}
    for event in events:
        if isinstance(event, TurnsChanged):
            told |= {(turn.track_id, turn.start_s): turn for turn, _ in event.turns}
        elif isinstance(event, Frame):
            log.add(event)
    assert sorted(told.values()) == sorted(log.turns) != []


def test_the_columns_of_0_2_0_keep_their_places(events):
    assert CSV_HEADER == (
        "time_s,track_id,azimuth_deg,elevation_deg,azimuth_std_deg,active,speaker_id,level_db,"
        "confidence,talker_count,elevation_std_deg\n"
    )
    frame = frames_of(events)[100]
    values = row(frame, track := frame.tracks[0])
    assert values == track._asdict() | {"time_s": frame.time_s, "talker_count": frame.talker_count}
    assert 0 < track.elevation_std_deg < 45


def test_the_table_is_what_the_csv_module_writes(events):
    frames = frames_of(events)
    frames.append(
        Frame(30.0, (frames[100].tracks[0]._replace(elevation_deg=None, speaker_id=None),))
    )
    rows = [row(frame, t._replace(active=int(t.active))) for frame in frames for t in frame.tracks]
    writer = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    assert CSV_HEADER + csv_lines(frames) == text.getvalue()
