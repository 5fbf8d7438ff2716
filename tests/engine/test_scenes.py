"""Short scenes in reverberant rooms, which guard what the default chain is chosen for."""

import numpy as np
import pytest
import soundfile
from signals import RATE, active, gap_deg, tune

from talktrack import Settings, Tracker, demo
from talktrack.evaluation.claims import frame_rows, in_force
from talktrack.evaluation.corpus import find_items
from talktrack.evaluation.matching import Matching, Rules
from talktrack.evaluation.measures import figures, tally
from talktrack.evaluation.report import Report
from talktrack.simulation.scene import Scene
from talktrack.simulation.simulator import render

WOMAN, MAN = {"skip_s": 0.6, "length_s": 3.6}, {"skip_s": 5.0, "length_s": 3.3}
"""Where the bundled scene has one voice alone."""
FAN = {"azimuth_deg": 100, "level_db": 50}
RADIO = {"azimuth_deg": -100, "turns": [{"file": "tune.wav", "loop": True}]}
KNOCKS = {"azimuth_deg": -40, "times_s": [2.5, 2.7, 2.9], "level_db": 72}
TYPING = {
    "azimuth_deg": -140,
    "times_s": np.arange(3.5, 6, 0.13),
    "pitch_hz": 2000,
    "ring_s": 0.005,
}


@pytest.fixture
def simulate(tmp_path, meeting):
    soundfile.write(tmp_path / "voices.wav", meeting[:, 0], RATE)
    soundfile.write(tmp_path / "tune.wav", tune(8), RATE)

    def simulate(settings=None, **values):
        scene = render(Scene(**{"duration_s": 4.5} | values), tmp_path)
        frames = Tracker(scene.array, RATE, settings).process(scene.audio)
        claims = in_force(frame_rows(frames), scene.truth.times_s)
        return frames, figures(
            tally(Matching(scene.truth.folded_for(scene.array), claims, Rules()))
        )

    return simulate


def talker(voice, start_deg, end_deg=None, height_m=1.3, **more):
    ends = [(0, start_deg), (4.5, start_deg if end_deg is None else end_deg)]
    path = [{"time_s": t, "azimuth_deg": a, "height_m": height_m} for t, a in ends]
    turns = [{"file": "voices.wav", "start_s": 0.5} | voice]
    return {"name": f"at {start_deg}", "path": path, "turns": turns} | more


def scored(path):
    report = Report()
    for item in find_items(path):
        report.run_method(item, "default", Settings())
    return report.figures("default")


def test_the_bundled_scene():
    measured = scored(demo.TRUTH)
    assert measured["error_pct"] < 6
    assert measured["rmse_deg"] < 1.2


@pytest.mark.parametrize(
    ("kind", "error_pct", "overlap_pct"), [("simulated", 6, 85), ("real", 9.5, 75)]
)
def test_the_shared_scenes(shared, kind, error_pct, overlap_pct):
    measured = scored(shared / "scenes" / kind)
    assert measured["error_pct"] <= error_pct
    assert measured["overlap_pct"] >= overlap_pct
    assert measured["onset_ms"] <= 120


def test_the_shared_lived_in_scenes(shared):
    measured = scored(shared / "scenes/lived-in")
    assert measured["error_pct"] < 16
    assert measured["false_pct"] < 5


@pytest.mark.parametrize(
    "second", [talker(MAN, 120, level_db=51), talker(MAN, 30)], ids=["quiet", "near"]
)
def test_a_second_talker_9_db_down_or_20_degrees_away(simulate, second):
    assert simulate(talkers=[talker(WOMAN, 10), second])[1]["overlap_pct"] > 75


def test_two_who_cross_keep_their_tracks(simulate):
    frames, measured = simulate(
        talkers=[talker(WOMAN, -40, 40), talker(MAN, 40, -40, height_m=1.7)]
    )
    assert measured["switches"] == 0
    assert len({track.track_id for track in active(frames)}) == 2


def test_a_fan_knocks_and_typing_make_no_track_unless_asked(simulate):
    noises = {"duration_s": 6, "fans": [FAN], "knocks": [KNOCKS, TYPING]}
    assert not active(simulate(**noises)[0])
    heard = [
        track.azimuth_deg for track in active(simulate(Settings(profile="all-sounds"), **noises)[0])
    ]
    assert all(
        (gap_deg(heard, noise["azimuth_deg"]) < 5).sum() > 15 for noise in (FAN, KNOCKS, TYPING)
    )


@pytest.mark.parametrize("geometry", ["uca:8:0.1", "uca:4:0.032"])
def test_music_makes_no_track_unless_asked_and_hides_no_talker(simulate, geometry):
    radio = {"array": {"geometry": geometry}, "sounds": [RADIO]}
    assert not active(simulate(duration_s=8, **radio)[0])
    assert simulate(talkers=[talker(WOMAN, 40)], **radio)[1]["error_pct"] < 10
    tracks = active(simulate(Settings(profile="all-sounds"), **radio)[0])
    assert (gap_deg([track.azimuth_deg for track in tracks], -100) < 10).sum() * 0.016 > 3.5


def test_a_crowd_does_not_keep_a_silent_talker_active(simulate):
    crowd = {"files": ["voices.wav"], "level_db": 42, "diffuse": True}
    _, measured = simulate(duration_s=9, talkers=[talker(WOMAN, 40)], crowds=[crowd])
    assert measured["miss_pct"] < 10
    assert measured["false_s"] < 0.3


@pytest.mark.parametrize(("geometry", "most_bias_deg"), [("uca:8:0.1", 3), ("uca:4:0.032", 5)])
def test_reverberation_does_not_raise_a_talker(simulate, geometry, most_bias_deg):
    rooms = [
        simulate(
            array={"geometry": geometry}, talkers=[talker(voice, azimuth_deg, height_m=height_m)]
        )[1]
        for voice, azimuth_deg, height_m in [(WOMAN, 20, 1.1), (MAN, 140, 1.2), (WOMAN, -100, 1.7)]
    ]
    assert abs(np.median([room["elevation_bias_deg"] for room in rooms])) < most_bias_deg
    assert np.mean([room["elevation_within_2_std_pct"] for room in rooms]) > 85


def test_a_glass_wall_makes_no_track(simulate):
    room, array = {"hard_walls": ["west"]}, {"position_m": (0.8, 2.5, 0.75)}
    assert simulate(room=room, array=array, talkers=[talker(WOMAN, 60)])[1]["false_s"] == 0


def test_short_turns_are_caught(simulate):
    skips_s = (0.75, 1.2, 2.75, 3.5, 5.15, 5.8, 6.6, 7.3, 18.45, 19.1)
    turns = [
        {"file": "voices.wav", "start_s": 1 + 2 * n, "skip_s": s, "length_s": 0.3}
        for n, s in enumerate(skips_s)
    ]
    assert (
        simulate(duration_s=21, talkers=[talker({}, 70, turns=turns)])[1]["short_turns_pct"] >= 90
    )


@pytest.mark.parametrize(
    ("geometry", "rt60_s"),
    [
        ("uca:3:0.03", 0.4),
        ("uca:3:0.015", 0.4),
        ("uca:4:0.015", 0.3),
        ("uca:16:0.15", 1.0),
        ("uca:6:0.046", 1.0),
    ],
)
def test_any_array_in_any_room(simulate, geometry, rt60_s):
    _, measured = simulate(
        array={"geometry": geometry}, room={"rt60_s": rt60_s}, talkers=[talker(WOMAN, -115)]
    )
    assert measured["error_pct"] < 15


@pytest.mark.parametrize(("geometry", "front_deg"), [("uca:2:0.05", 113), ("ps-eye", -58)])
def test_a_small_line_gives_one_track_on_its_front_side(simulate, geometry, front_deg):
    frames, _ = simulate(array={"geometry": geometry}, talkers=[talker(WOMAN, -115)])
    tracks = active(frames)
    assert {track.track_id for track in tracks} == {1}
    assert len(tracks) * 0.016 > 0.9 * WOMAN["length_s"]
    # Reverberation pulls it toward the broadside, as docs/arrays.md says.
    assert np.median(gap_deg([track.azimuth_deg for track in tracks], front_deg)) < 6
