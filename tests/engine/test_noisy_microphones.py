"""A microphone with noise of its own is left out, and one that is merely loud is not."""

import numpy as np
import pytest
import scipy.signal
import soundfile
from signals import RATE, active, gap_deg, talk, voice

from talktrack import MicrophoneArray, Settings, Tracker, load_array
from talktrack.frontend.frames import Framer
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import FrontEnd
from talktrack.health.excess import ExcessMeter

KINDS = ("white", "brown", "buzz", "hum", "crackle", "contact")


def with_noise(audio, channels, kind, level_db, start_s=0, stop_s=None):
    """The level is over the audio's. A buzz or a hum is the same in each of the channels."""
    rng, spoiled, steps = np.random.default_rng(0), audio.copy(), np.arange(len(audio))
    span = slice(round(start_s * RATE), stop_s and round(stop_s * RATE))
    for channel in channels:
        white = rng.standard_normal(len(audio))
        noise = {
            "white": white,
            "brown": scipy.signal.lfilter([1], [1, -0.95], white),
            "buzz": steps * 60 / RATE % 1 - 0.5,
            "hum": np.sin(2 * np.pi * 300 * steps / RATE),
            "crackle": white * (rng.random(len(audio)) < 30 / RATE),
            "contact": white * (steps // 700 % 3 == 0),
        }[kind]
        spoiled[span, channel] += (10 ** (level_db / 20) * audio.std() / noise.std() * noise)[span]
    return spoiled


def changes(array, audio):
    """The times at which the channels that are left out change, and those channels."""
    found, before = [], ()
    for frame in Tracker(array, RATE).process(audio):
        out = tuple(sorted(c for fault in frame.faults if fault.left_out for c in fault.channels))
        if out != before:
            found.append((frame.time_s, before := out))
    return found


def test_the_ratios_are_those_of_each_band_to_the_third_loudest(circle, meeting):
    setup = Setup(circle, RATE, Settings())
    audio = with_noise(meeting[RATE : 2 * RATE], [2], "brown", 20)
    frames = [transform for _, transform in Framer(setup.framing, 8).transform(audio, np.arange(8))]
    meter, trusted = ExcessMeter(setup), np.arange(8) != 5
    for period in frames[:6], frames[6:12]:
        assert meter.measure(period, trusted)
        power = np.add.reduceat((np.abs(period) ** 2).sum(axis=0), meter.edges, axis=1)[:, :-1]
        reference = np.sort(power[trusted], axis=0)[-3]
        twin = power / np.maximum(reference, 1e-4 * reference.sum())
        np.testing.assert_allclose(meter.levels.ratio, twin, rtol=1e-4)
        assert np.flatnonzero(meter.levels.in_excess.any(axis=1)).tolist() == [2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("level_db", "start_s"), [(10, 0), (10, 2), (40, 0), (40, 2)])
def test_it_is_left_out_within_a_second_and_taken_back(meeting, kind, level_db, start_s):
    audio = with_noise(meeting[: 10 * RATE, ::2], [1], kind, level_db, start_s, 4)
    (out_s, out), (back_s, back) = changes(load_array("uca:4:0.1"), audio)
    assert (out, back) == ((1,), ())
    assert 0 < out_s - start_s < 1
    assert 4 < back_s - 4 < 5.5


@pytest.mark.parametrize("count", [5, 16])
@pytest.mark.parametrize("kind", ["white", "buzz", "crackle"])
def test_two_at_once_are_left_out_before_anyone_speaks(count, kind):
    array = load_array(f"uca:{count}:0.1")
    quiet = 3e-4 * np.random.default_rng(1).standard_normal((RATE, count))
    audio = with_noise(np.r_[quiet, talk(array, 40)], [0, 3], kind, 20)
    frames = Tracker(array, RATE).process(audio)
    assert frames[60].faults[0].kind == "noisy"
    assert {tuple(f[1:3] for f in frame.faults) for frame in frames[60:]} == {(((0, 3), True),)}
    assert gap_deg([track.azimuth_deg for track in active(frames, 2)], 40).max() < 5


def test_a_hiss_just_over_the_room_s_is_found_once_talk_has_shown_the_gains(circle):
    quiet = 3e-4 * np.random.default_rng(1).standard_normal((RATE, 8))
    audio = np.r_[talk(circle, 40, duration_s=2.7), quiet]
    audio[:, 4] += 4 * 3e-4 * np.random.default_rng(2).standard_normal(len(audio))
    assert [out for _, out in changes(circle, audio)] == [(4,)]


def test_a_fault_that_keeps_returning_is_held_for_longer(meeting):
    audio = np.tile(meeting[: 8 * RATE, ::2], (4, 1))
    for start_s in range(0, 32, 8):
        audio[start_s * RATE :][:RATE] = with_noise(
            audio[start_s * RATE :][:RATE], [2], "white", 20
        )
    assert [out for _, out in changes(load_array("uca:4:0.1"), audio)] == [(2,), (), (2,)]


def test_a_roar_that_drowned_all_sound_is_taken_back_in_silence(circle, meeting):
    quiet = 1e-4 * np.random.default_rng(1).standard_normal((6 * RATE, 8))
    tracker = Tracker(circle, RATE)
    tracker.process(with_noise(meeting, [6], "white", 40))
    assert [(fault.kind, fault.channels) for fault in tracker.faults] == [("unrelated", (6,))]
    tracker.process(quiet)
    assert tracker.faults == ()


@pytest.mark.parametrize("kind", ["white", "crackle"])
@pytest.mark.parametrize("start_s", [0, 3])
def test_the_floor_and_the_gains_recover_at_once(meeting, kind, start_s):
    audio, mask = meeting[: round((start_s + 0.7) * RATE), ::2], np.arange(4) != 1
    last = []
    for mask_s, sound in (0, audio), (start_s + 0.6, with_noise(audio, [1], kind, 40, start_s)):
        front_end = FrontEnd(Setup(load_array("uca:4:0.1"), RATE, Settings()))
        for time_s, transform in front_end.cut(sound):
            frame = front_end.process(time_s, transform, mask | (time_s < mask_s))
        last.append(frame)
    clean, healed = last
    np.testing.assert_allclose(healed.levels, clean.levels, rtol=0.3)
    assert abs(np.median(10 * np.log10(healed.spectrum.noise / clean.spectrum.noise))) < 6


def test_one_of_three_is_named_but_kept(caplog):
    array = load_array("uca:3:0.05")
    tracker = Tracker(array, RATE)
    frames = tracker.process(with_noise(talk(array, 40, duration_s=2), [2], "white", -10))
    assert [fault[:3] for fault in tracker.faults] == [("noisy", (2,), False)]
    assert all(tracker.in_use)
    assert gap_deg(active(frames, 1.5)[-1].azimuth_deg, 40) < 5
    assert caplog.text.count("channel 2 roars, hums or crackles, unlike the others: look") == 1


def test_the_verdict_does_not_depend_on_blocks(circle, meeting):
    audio = with_noise(meeting[: 8 * RATE], [3], "crackle", 10, 1, 2.5)
    tracker, cuts = Tracker(circle, RATE), np.sort(np.random.default_rng(0).choice(len(audio), 300))
    pieces = [frame for block in np.split(audio, cuts) for frame in tracker.process(block)]
    assert any(frame.faults for frame in pieces)
    assert pieces == Tracker(circle, RATE).process(audio)


@pytest.mark.parametrize("loud", range(4))
def test_unequal_gains_and_taps_are_no_fault(meeting, loud):
    is_loud, rng = np.arange(4) == loud, np.random.default_rng(loud)
    audio = meeting[:, ::2] * np.where(is_loud, 2, 0.5)
    ring = np.exp(-np.arange(RATE // 4) / (0.02 * RATE))[:, None] * np.where(is_loud, 1, 0.03)
    for start_s in 1, 6:
        audio[start_s * RATE :][: len(ring)] += ring * rng.standard_normal(ring.shape)
    assert changes(load_array("uca:4:0.1"), audio) == []


def test_a_talker_at_one_microphone_of_a_wide_array_is_no_noise():
    array, rng = load_array("uca:4:0.45"), np.random.default_rng(0)
    distances_m = np.linalg.norm(array.positions_m - [0.48, 0, 0.02], axis=1)
    responses = 0.05 * np.exp(-np.arange(RATE // 2) / 1000)[:, None] * rng.normal(size=(8000, 4))
    responses[np.round(distances_m / 343 * RATE).astype(int), range(4)] += 1 / distances_m
    audio = scipy.signal.fftconvolve(0.1 * voice(6)[:, None], responses, axes=0)
    assert audio[:, 0].std() > 10 * audio[:, 1:].std()
    frames = Tracker(array, RATE).process(audio + 1e-4 * rng.standard_normal(audio.shape))
    assert "noisy" not in {fault.kind for frame in frames for fault in frame.faults}


def test_two_microphones_among_empty_inputs_are_not_the_faulty_ones(circle, meeting):
    audio = 1e-6 * np.random.default_rng(0).standard_normal(meeting.shape)
    audio[:, :2] = meeting[:, :2]
    tracker = Tracker(circle, RATE)
    tracker.process(audio)
    assert tracker.faults[0][:2] == ("dead", (2, 3, 4, 5, 6, 7))


@pytest.mark.parametrize(
    ("channels", "kind", "sequel"),
    [
        ([0, 2, 4, 6], "crackle", "tracking works with channels 0, 2 and 3"),
        ([0, 3, 5], "crackle", "tracking goes on with the noise"),
        ([0, 4], "white", "did not pass"),
    ],
)
def test_check_names_it(run, circle, meeting, tmp_path, channels, kind, sequel):
    array = MicrophoneArray(microphones=[circle.microphones[c] for c in channels])
    (tmp_path / "a.json").write_text(array.model_dump_json(include={"microphones"}))
    audio = with_noise(meeting[:, channels], [1], kind, 20, 4, 8)
    soundfile.write(tmp_path / "a.wav", audio, RATE, "FLOAT")
    said = " ".join(run("check", tmp_path / "a.wav", "--array", tmp_path / "a.json").stdout.split())
    assert "Channel 1 roars, hums or crackles" in said
    assert sequel in said
