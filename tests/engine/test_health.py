"""The live watch, on the bundled scene and on analytic waves."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from signals import RATE, active, gap_deg, plane_wave, talk, unit, voice

from talktrack import MicrophoneArray, Settings, Tracker, load_array
from talktrack.checkup.analysis import analyze
from talktrack.checkup.clips import Clip
from talktrack.health.fit import Fit

VOICE = voice(3)
UPMIX = np.array([[1, 0], [0, 1], [0.7, 0], [0, 0.7], [0.5, 0.5], [0.5, 0.5], [1, 0], [0, 1]])


def with_channel(audio, channel, samples):
    return np.c_[audio[:, :channel], samples, audio[:, channel + 1 :]]


def hiss(audio):
    return np.random.default_rng(0).normal(0, audio.std() / 2, len(audio))


def named(faults):
    return {fault.kind: fault.channels for fault in faults}


@pytest.mark.parametrize("rate", [8000, 44100])
def test_the_leads_are_those_of_the_wave(circle, rate):
    hearing = analyze(Clip(talk(circle, 70, 30, 2.5, rate=rate), rate), circle)
    assert hearing.is_enough
    assert np.abs(hearing.arrivals.lead_m - circle.positions_m @ unit(70, 30)).max() < 0.003


def test_a_sound_array_has_no_faults(circle, meeting, caplog):
    assert not any(frame.faults for frame in Tracker(circle, RATE).process(meeting))
    assert "At " not in caplog.text


@pytest.mark.parametrize(
    ("spoil", "expected", "in_use"),
    [
        (lambda a: with_channel(a, 2, hiss(a)), {"unrelated": (2,)}, 7),
        (lambda a: with_channel(a, 0, np.roll(a.mean(axis=1), 160)), {"unrelated": (0,)}, 7),
        (lambda a: a * [1, -1, 1, 1, -1, 1, 1, 1], {"inverted": (1, 4)}, 6),
        (lambda a: with_channel(a, 6, 0.5 * a[:, 3]), {"copied": (3, 6)}, 6),
        (lambda a: with_channel(a, 7, np.clip(50 * a[:, 7], -0.3, 0.3)), {"clipped": (7,)}, 8),
        (lambda a: a[:, [0, 4, 1, 5, 2, 6, 3, 7]], {"geometry": ()}, 8),
        (lambda a: np.c_[a[:, :5], np.roll(a[:, 5:], 32, 0)], {"unsynchronized": (5, 6, 7)}, 5),
        (lambda a: np.c_[np.roll(a[:, :2], 800, 0), a[:, 2:]], {"unsynchronized": (0, 1)}, 6),
        (lambda a: a * [1, 0, 0, 1, 0, 1, 0, 0], {"dead": (1, 2, 4, 6, 7)}, 3),
    ],
    ids=[
        "noise",
        "processed",
        "inverted",
        "copied",
        "clipped",
        "order",
        "2 ms late",
        "50 ms late",
        "most are dead",
    ],
)
def test_a_fault_is_reported_and_logged_once(circle, meeting, caplog, spoil, expected, in_use):
    tracker = Tracker(circle, RATE)
    frames = tracker.process(spoil(meeting[: 12 * RATE]))
    assert named(tracker.faults) == named(frames[-1].faults) == expected
    assert sum(tracker.in_use) == in_use
    assert caplog.text.count(tracker.faults[0].message) == 1


def test_the_first_of_two_devices_goes_on_tracking(circle):
    audio = talk(circle, 40, duration_s=6)
    audio[:, 4:] = np.roll(audio[:, 4:], 32, axis=0)
    tracks = active(Tracker(circle, RATE).process(audio), after_s=4)
    assert len(tracks) > 120
    assert gap_deg([track.azimuth_deg for track in tracks], 40).max() < 5


def test_nothing_but_zeros_is_a_fault_until_sound_comes(circle):
    tracker, zeros = Tracker(circle, RATE), np.zeros((3 * RATE, 8))
    assert not any(frame.faults for frame in tracker.process(zeros))
    assert named(tracker.process(zeros)[-1].faults) == {"silent": ()}
    frames = tracker.process(np.r_[talk(circle, 40), zeros, zeros])
    assert not any(frame.faults for frame in frames[5:])


@given(st.integers(0, 10**6))
def test_a_near_talker_s_leads_fit_exactly(seed):
    rng = np.random.default_rng(seed)
    positions_m = rng.uniform(-0.3, 0.3, (10, 3)) * [1, rng.integers(2), 0]
    mouth_m = rng.uniform(0.5, 3) * unit(rng.uniform(-180, 180), rng.uniform(0, 40))
    distances_m = np.linalg.norm(positions_m - positions_m.mean(axis=0) - mouth_m, axis=1)
    fit = Fit(positions_m, (distances_m.mean() - distances_m)[None])
    assert np.abs(fit.error_m).max() < 1e-3


def test_a_hiss_whose_delays_are_a_period_off_does_not_refute_the_array():
    array, rng = load_array("uca:4:0.032"), np.random.default_rng(0)
    band = scipy.signal.butter(8, [5200, 6400], "bandpass", fs=RATE, output="sos")
    bursts = np.tile(np.r_[np.hanning(RATE // 8), np.zeros(RATE // 2)], 14)
    hiss = 0.1 * bursts * scipy.signal.sosfilt(band, rng.standard_normal(len(bursts)))
    hisses = plane_wave(hiss, array.microphones, -45)
    hisses[:, 2] = np.roll(hisses[:, 2], 2)  # as a housing may bend the treble
    audio = talk(array, 180, duration_s=9)[: len(hisses)] + hisses
    hearing = analyze(Clip(audio, RATE), array)
    assert (hearing.findings, hearing.is_enough) == ({}, True)
    assert not any(frame.faults for frame in Tracker(array, RATE).process(audio))
    assert analyze(Clip(audio[:, [1, 0, 2, 3]], RATE), array).findings == {"geometry": ()}


@pytest.mark.parametrize(("gain", "expected"), [(0.1, set()), (0.4, set()), (60, {"clipped"})])
def test_eight_bit_audio_is_clipped_only_when_it_is(circle, meeting, gain, expected):
    audio = np.round(128 * np.clip(gain * meeting[: 10 * RATE], -1, 1)) / 128
    assert analyze(Clip(audio, RATE), circle).findings.keys() == expected


def test_an_array_that_is_larger_than_stated_is_reported(meeting):
    tracker = Tracker(load_array("uca:8:0.05"), RATE)
    tracker.process(meeting[: 8 * RATE])
    assert named(tracker.faults) == {"geometry": ()}


@pytest.mark.parametrize("mix", [UPMIX, np.eye(8, 2)], ids=["upmixed", "padded with zeros"])
def test_two_channels_made_into_eight_give_no_tracks(circle, meeting, mix):
    audio = np.round(meeting[: 8 * RATE, :2] @ mix.T * 2**15).astype(np.int16)
    frames = Tracker(circle, RATE).process(audio)
    assert all(frame.faults and not frame.tracks for frame in frames if frame.time_s > 5)


def test_copies_on_a_line_are_reported_but_tracked(meeting):
    frames = Tracker(load_array("uca:2:0.05"), RATE).process(meeting[: 5 * RATE, [0, 0]])
    assert [(fault.kind, fault.left_out) for fault in frames[-1].faults] == [("copied", False)]
    assert active(frames, 4)


@pytest.mark.parametrize("azimuth_deg", [0, 22.5])
def test_a_noiseless_wave_along_an_axis_is_no_copy(circle, azimuth_deg):
    frames = Tracker(circle, RATE).process(talk(circle, azimuth_deg, duration_s=5, noise=0))
    assert not any(frame.faults for frame in frames)
    assert gap_deg(active(frames)[-1].azimuth_deg, azimuth_deg) < 2


def test_faults_name_channels_and_spare_those_that_are_not_chosen(circle, meeting):
    array = MicrophoneArray(microphones=circle.microphones, channels=range(1, 9))
    tracker = Tracker(array, RATE)
    tracker.process(np.c_[meeting[:, 0], meeting * [1, 1, -1, 1, 1, 1, 1, 1]][: 6 * RATE])
    assert named(tracker.faults) == {"inverted": (3,)}
    tracker.in_use = np.arange(8) != 2
    assert tracker.faults == ()


def test_a_microphone_that_turns_to_noise_is_left_out_and_taken_back(circle, meeting):
    audio = np.concatenate([meeting, meeting])
    audio[3 * RATE : 18 * RATE, 5] = hiss(audio)[3 * RATE : 18 * RATE]
    tracker = Tracker(circle, RATE)
    frames = tracker.process(audio)
    assert named(frames[round(17 / tracker.hop_s)].faults) == {"unrelated": (5,)}
    assert tracker.faults == ()
    assert all(tracker.in_use)


def test_faults_depend_neither_on_blocks_nor_on_what_follows(circle, meeting):
    audio = meeting[: 7 * RATE, [0, 4, 1, 5, 2, 6, 3, 7]] * [1, 1, 1, 1, 1, 1, 1, -1]
    whole = Tracker(circle, RATE).process(np.r_[audio, meeting[:RATE]])
    tracker, cuts = Tracker(circle, RATE), np.sort(np.random.default_rng(0).choice(len(audio), 300))
    pieces = [frame for block in np.split(audio, cuts) for frame in tracker.process(block)]
    assert pieces[-1].faults
    assert pieces == whole[: len(pieces)]


@given(
    st.sampled_from(["uca:2:0.002", "uca:3:0.4", "ps-eye", "matrix-voice"]),
    st.lists(st.sampled_from([0, 1e-30, 1e-6, -1, 1, 1, 1e12, np.nan]), min_size=8, max_size=8),
    st.sampled_from([0, 1e-3]),
)
@pytest.mark.filterwarnings("error")
def test_no_gains_upset_the_watch(name, gains, noise):
    array = load_array(name)
    audio = plane_wave(VOICE, array.microphones, 40) * gains[: len(array.microphones)]
    audio += noise * np.random.default_rng(0).standard_normal(audio.shape)
    frames = Tracker(array, RATE).process(audio)
    assert np.isfinite([track.azimuth_deg for track in active(frames)]).all()
    assert all(set(fault.channels) <= set(range(8)) for fault in frames[-1].faults)


@pytest.mark.parametrize("profile", ["default", "all-sounds", "thesis"])
def test_the_microphones_own_noise_is_no_fault_under_any_profile(profile):
    array = load_array("uca:4:0.1")
    audio = 1e-3 * np.random.default_rng(0).standard_normal((10 * RATE, 4))
    frames = Tracker(array, RATE, Settings(profile=profile)).process(audio)
    assert {frame.faults for frame in frames} == {()}
