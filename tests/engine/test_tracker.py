"""The Tracker, as a program sees it."""

import asyncio
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import RATE, active, gap_deg, plane_wave, talk, voice

from talktrack import InputError, MicrophoneArray, Settings, Tracker, load_array

TETRAHEDRON = [[0.05, 0.05, 0.05], [0.05, -0.05, -0.05], [-0.05, 0.05, -0.05], [-0.05, -0.05, 0.05]]
UPRIGHT = [[x, 0, z] for x in (-0.06, 0, 0.06) for z in (-0.04, 0.04)]
ARRAYS = {
    "three": load_array("uca:3:0.05"),
    "small": load_array("uca:4:0.032"),
    "tiny": load_array("uca:4:0.015"),
    "sixteen": load_array("uca:16:0.15"),
    "solid": MicrophoneArray(microphones=TETRAHEDRON),
    "off-centre": MicrophoneArray(
        microphones=[[2, 1, 1], [2.13, 1, 1], [2, 1.07, 1], [2.1, 1.1, 1]]
    ),
}


def azimuths(frames, after_s=0.8):
    found = [track.azimuth_deg for track in active(frames, after_s)]
    assert len(found) >= 0.9 * sum(frame.time_s >= after_s for frame in frames)
    return np.array(found)


@pytest.mark.parametrize("azimuth_deg", [0, 37, 90, 143, 179.8, 180, -179.8, -121, -90, -12])
def test_a_plane_wave_is_placed_within_half_a_degree(circle, azimuth_deg):
    frames = Tracker(circle, RATE).process(talk(circle, azimuth_deg))
    found = azimuths(frames)
    assert gap_deg(found, azimuth_deg).max() < 0.5
    assert ((found > -180) & (found <= 180)).all()
    assert {track.track_id for track in active(frames)} == {1}
    assert abs(frames[-1].tracks[0].elevation_deg - 20) < 2


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize("azimuth_deg", [-160, 65])
def test_any_geometry(name, azimuth_deg):
    frames = Tracker(ARRAYS[name], RATE).process(talk(ARRAYS[name], azimuth_deg))
    assert np.median(gap_deg(azimuths(frames), azimuth_deg)) < 0.5
    assert {track.track_id for track in active(frames)} == {1}


def test_a_solid_array_hears_below_its_plane():
    frames = Tracker(ARRAYS["solid"], RATE).process(talk(ARRAYS["solid"], 100, -30))
    assert abs(frames[-1].tracks[0].elevation_deg + 30) < 1


@pytest.mark.parametrize(
    ("microphones", "spoken_deg", "reported_deg"),
    [
        ([[-0.04, 0, 0], [0.04, 0, 0]], 60, 60),
        ([[x, 0, 0] for x in (-0.06, -0.02, 0.02, 0.06)], -130, 130),
        ([[0, y, 0] for y in (-0.03, 0.01, -0.01, 0.03)], 150, 30),
        (UPRIGHT, -70, 70),
    ],
)
def test_a_line_or_an_upright_plane_reports_one_side(microphones, spoken_deg, reported_deg):
    array = MicrophoneArray(microphones=microphones)
    frames = Tracker(array, RATE).process(talk(array, spoken_deg, 0))
    assert gap_deg(azimuths(frames), reported_deg).max() < 2
    assert {track.track_id for track in active(frames)} == {1}
    assert (frames[-1].tracks[0].elevation_deg is None) == (microphones is not UPRIGHT)
    assert (frames[-1].tracks[0].elevation_std_deg is None) == (microphones is not UPRIGHT)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000, 96000])
def test_any_sample_rate(circle, rate):
    frames = Tracker(circle, rate).process(talk(circle, -45, rate=rate))
    assert gap_deg(azimuths(frames), -45).max() < 0.5
    assert frames[0].time_s == pytest.approx(0.032, abs=1e-4)


def test_a_walker_keeps_one_track_across_180_degrees(circle):
    signal, path_deg = voice(3.0), np.linspace(150, 210, 61)
    nearness = np.linspace(0, 60, len(signal))[:, None] - np.arange(61)
    fades = np.clip(1 - np.abs(nearness), 0, 1).T
    audio = sum(
        plane_wave(signal * f, circle.microphones, a) for f, a in zip(fades, path_deg, strict=True)
    )
    audio += 3e-4 * np.random.default_rng(0).standard_normal(audio.shape)
    frames = [frame for frame in Tracker(circle, RATE).process(audio) if frame.time_s > 1]
    assert {track.track_id for track in active(frames)} == {1}
    assert max(gap_deg(f.tracks[0].azimuth_deg, 150 + 20 * f.time_s) for f in frames) < 2


def test_a_talker_9_db_down_and_20_degrees_away_is_found(circle):
    audio = talk(circle, 30, duration_s=3) + 10 ** (-9 / 20) * talk(
        circle, 50, duration_s=3, seed=2
    )
    frames = [frame for frame in Tracker(circle, RATE).process(audio) if frame.time_s > 1]
    pairs = [sorted(t.azimuth_deg for t in frame.tracks if t.active) for frame in frames]
    assert np.mean([len(pair) == 2 and gap_deg(pair, [30, 50]).max() < 3 for pair in pairs]) > 0.9
    assert frames[-1].talker_count == pytest.approx(2, abs=0.2)


@given(st.lists(st.integers(0, 3 * RATE), max_size=30))
def test_frames_do_not_depend_on_the_blocks(circle, meeting, cuts):
    audio, tracker = meeting[8 * RATE : 11 * RATE], Tracker(circle, RATE)
    pieces = [frame for block in np.split(audio, sorted(cuts)) for frame in tracker.process(block)]
    assert pieces == Tracker(circle, RATE).process(audio)
    assert active(pieces)


@pytest.mark.parametrize("size", [1, 255, 256, 257])
def test_even_for_single_samples(circle, size):
    audio, tracker = talk(circle, 10, duration_s=0.7), Tracker(circle, RATE)
    pieces = [
        f for at in range(0, len(audio), size) for f in tracker.process(audio[at : at + size])
    ]
    assert pieces == Tracker(circle, RATE).process(audio)


def test_a_frame_comes_with_its_newest_sample(circle):
    tracker = Tracker(circle, RATE)
    assert tracker.process(np.zeros((511, 8))) == []
    assert [frame.time_s for frame in tracker.process(np.zeros((1, 8)))] == [512 / RATE]


@pytest.mark.parametrize("gain", [1e-5, 0.013, 30000.0])
def test_gain_changes_nothing(circle, meeting, gain):
    plain, scaled = (active(Tracker(circle, RATE).process(meeting * g)) for g in (1, gain))
    assert [track.track_id for track in scaled] == [track.track_id for track in plain]
    assert gap_deg([t.azimuth_deg for t in scaled], [t.azimuth_deg for t in plain]).max() < 0.2


def test_integers_are_the_same_as_floats(circle, meeting):
    audio = meeting[: 3 * RATE]
    assert Tracker(circle, RATE).process((audio * 32768).astype("i2")) == Tracker(
        circle, RATE
    ).process(audio)


@pytest.mark.parametrize("profile", ["default", "all-sounds", "thesis"])
def test_digital_silence_gives_no_track_and_no_nan(circle, profile):
    tracker = Tracker(circle, RATE, Settings(profile=profile))
    tracker.details = True
    frames = tracker.process(np.zeros((3 * RATE, 8)))
    assert not any(frame.tracks for frame in frames)
    assert all(np.isfinite(np.r_[f.details.power_map, f.details.levels_dbfs]).all() for f in frames)
    assert (
        np.median(gap_deg([t.azimuth_deg for t in active(tracker.process(talk(circle, 70)))], 70))
        < 1
    )


def test_a_talker_is_found_at_once_after_a_long_quiet(circle):
    tracker, rng = Tracker(circle, RATE), np.random.default_rng(0)
    for _ in range(30):
        assert not active(tracker.process(3e-4 * rng.standard_normal((10 * RATE, 8), np.float32)))
    frames = tracker.process(talk(circle, 70))
    assert next(frame.time_s for frame in frames if frame.tracks) < 300.3 + 0.25


def test_samples_that_are_no_numbers_spoil_nothing(circle):
    audio = talk(circle, 70, duration_s=2.5)
    audio[8000:8100, 2], audio[9000], audio[9500, 1] = np.nan, np.inf, 1e30
    assert gap_deg(azimuths(Tracker(circle, RATE).process(audio), 1.5), 70).max() < 0.5


def test_a_microphone_can_be_left_out_at_any_frame(circle):
    audio, tracker = talk(circle, -100, duration_s=3), Tracker(circle, RATE)
    audio[RATE:, 3] = np.random.default_rng(1).standard_normal(len(audio) - RATE)
    frames = tracker.process(audio[:RATE])
    tracker.in_use = [microphone != 3 for microphone in range(8)]
    frames += tracker.process(audio[RATE:])
    assert gap_deg(azimuths(frames), -100).max() < 0.5
    with pytest.raises(InputError, match="at least two"):
        tracker.in_use = [True] + [False] * 7


def test_channels_pick_the_microphones(circle):
    audio = talk(circle, 25)
    array = MicrophoneArray(microphones=circle.microphones, channels=range(8, 0, -1))
    shuffled = np.c_[np.ones(len(audio)), audio[:, ::-1], np.ones(len(audio))]
    assert Tracker(array, RATE).process(shuffled) == Tracker(circle, RATE).process(audio)


@pytest.mark.parametrize(("lost_s", "ids"), [(0.1, {1}), (60, {1, 2})])
def test_time_stays_true_over_lost_audio(circle, lost_s, ids):
    audio, tracker = talk(circle, 25, duration_s=2.7), Tracker(circle, RATE)
    frames = tracker.process(audio[:24000])
    tracker.skip(round(lost_s * RATE))
    frames += tracker.process(audio[24000:])
    assert frames[-1].time_s == pytest.approx(3 + lost_s, abs=0.016)
    assert {track.track_id for track in active(frames)} == ids


@pytest.mark.parametrize("method", ["k-srp", "ukf"])
def test_no_track_outlasts_a_splice(circle, method):
    tracker = Tracker(circle, RATE, Settings(tracker=method))
    before = tracker.process(talk(circle, 25, duration_s=2.7)[:24000])
    assert active(before[-1:])
    tracker.splice()
    assert tracker.latest_details() is None
    after = tracker.process(talk(circle, 140, duration_s=2.7, seed=1)[16000:])
    assert max(gap_deg(t.azimuth_deg, 140) for frame in after for t in frame.tracks) < 15
    assert not {t.track_id for t in active(before)} & {t.track_id for t in active(after)}
    assert np.diff([frame.time_s for frame in before + after]) == pytest.approx(0.016)


def test_an_ignored_sector_has_no_track(circle):
    audio = talk(circle, 175, duration_s=2) + talk(circle, 40, duration_s=2, seed=1)
    frames = Tracker(circle, RATE, Settings(ignore_sectors_deg=[(160, -160)])).process(audio)
    assert gap_deg(azimuths(frames), 40).max() < 2


def test_sensitivity_trades_misses_for_false_tracks(circle, meeting):
    counts = [
        len(active(Tracker(circle, RATE, Settings(sensitivity=s)).process(meeting)))
        for s in (0.02, 1, 50)
    ]
    assert counts[0] < counts[1] < counts[2]


def test_details_show_the_talker_and_the_levels(circle):
    audio, tracker = talk(circle, 90), Tracker(circle, RATE)
    tracker.details = True
    details = [frame.details for frame in tracker.process(audio)]
    assert sum(d.power_map for d in details).argmax() * 360 / len(details[0].power_map) == 90
    assert np.median(
        [c.azimuth_deg for d in details for c in d.candidates[:1] if c.is_speaker]
    ) == pytest.approx(90, abs=1)
    sine = np.outer(np.sin(np.arange(2048) * 0.3), np.ones(8))
    assert tracker.process(sine)[-1].details.levels_dbfs == pytest.approx(-3.01, abs=0.05)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (np.zeros((100, 2)), "2 channels, but the array has 8"),
        (np.zeros(100), r"\(samples, channels\)"),
        (np.zeros((100, 8), complex), "complex"),
    ],
)
def test_a_wrong_block_is_named(circle, block, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(circle, RATE).process(block)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_stream_computes_off_the_event_loop(circle, asynchronous):
    audio, threads = talk(circle, 10), set()

    class Watched(Tracker):
        def process(self, block):
            threads.add(threading.current_thread())
            return super().process(block)

    async def arriving():
        for block in np.array_split(audio, 7):
            yield block

    async def collect():
        blocks = arriving() if asynchronous else np.array_split(audio, 7)
        return [frame async for frame in Watched(circle, RATE).stream(blocks)]

    assert asyncio.run(collect()) == Tracker(circle, RATE).process(audio)
    assert threading.current_thread() not in threads


def test_compile_kernels_leaves_nothing_to_compile_and_loads_nothing_heavy():
    script = """
import sys, numba, talktrack
from talktrack import demo, tracker
array = talktrack.load_array(demo.ARRAY)
tracker.compile_kernels(array)
modules = [module for name, module in sys.modules.items() if name.startswith("talktrack.")]
kernels = [k for m in modules for k in vars(m).values() if hasattr(k, "signatures")]
before = [len(k.signatures) for k in kernels]
live = talktrack.Tracker(array, 16000)
live.details, live.sensitivity = True, 2
for block in talktrack.Recording(demo.AUDIO, array).blocks():
    live.process(block)
live.skip(900)
assert sum(before) > 10 and before == [len(k.signatures) for k in kernels]
assert not {"torch", "sounddevice", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_dead_microphone_is_left_out_until_it_recovers(meeting, caplog):
    array, audio = load_array("uca:4:0.1"), meeting[: 10 * RATE, ::2].copy()
    healthy, tracker = Tracker(array, RATE).process(audio), Tracker(array, RATE)
    audio[RATE : 6 * RATE, 1] = 0
    frames = tracker.process(audio[: 6 * RATE])
    assert tracker.in_use == (True, False, True, True)
    frames += tracker.process(audio[6 * RATE :])
    assert tracker.in_use == (True,) * 4
    assert len(active(frames)) > 0.85 * len(active(healthy))
    assert [
        message.split(", ", 1)[1] for message in caplog.messages if message.startswith("At")
    ] == [
        "channel 1 hears nothing, and is left out: check the wiring and the mixer.",
        "all channels work.",
    ]


def test_no_track_comes_from_too_few_microphones_or_from_copies(circle, meeting, caplog):
    three = load_array("uca:3:0.05")
    assert not active(Tracker(three, RATE).process(talk(three, 30) * [1, 1, 0]), 1)
    assert "cannot tell the azimuth" in caplog.text
    assert not active(Tracker(circle, RATE).process(meeting[: 4 * RATE, [0] * 8]))
    assert "every channel is the same" in caplog.text
    with pytest.raises(InputError, match="must not be one"):
        Tracker(circle, RATE).in_use = [True, False, False, False] * 2


def test_digital_silence_does_not_lower_the_noise_floor(circle):
    fan = plane_wave(np.random.default_rng(0).normal(0, 0.01, 4 * RATE), circle.microphones, 50)
    fan[:1000] = fan[2 * RATE : 40_000] = 0
    assert not active(Tracker(circle, RATE).process(fan))
    levels_db = [
        t.level_db
        for t in active(Tracker(circle, RATE).process(np.r_[fan[:1000], talk(circle, 0)]))
    ]
    assert 20 < max(levels_db) < 60


def test_a_full_circle_can_be_ignored(circle):
    assert not active(
        Tracker(circle, RATE, Settings(ignore_sectors_deg=[(-180, 180)])).process(talk(circle, 9))
    )
