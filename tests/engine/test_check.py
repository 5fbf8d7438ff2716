"""`talktrack check`, as a user runs it."""

import json
import re

import numpy as np
import pytest
import soundfile
from signals import RATE, active, gap_deg, plane_wave, talk, voice

from talktrack import MicrophoneArray, Tracker, demo, load_array
from talktrack.checkup.pace import judge_pace
from talktrack.checkup.report import Report

LONG_LINE_M = np.outer([-49, -30, -18, -10, -5, 0, 5, 10, 18, 30, 49], [0.01, 0, 0])


@pytest.fixture
def meeting(meeting):
    """Its first half, in which three people speak."""
    return meeting[: 11 * RATE]


@pytest.fixture
def check(run, tmp_path):
    """The result has `array`, the corrected one, if that was written."""

    def check(audio, array, *options):
        soundfile.write(tmp_path / "talk.wav", audio, RATE, "FLOAT")
        if not isinstance(array, str):
            np.savetxt(tmp_path / "array.txt", array)
            array = tmp_path / "array.txt"
        out = tmp_path / "fixed.json"
        result = run("check", tmp_path / "talk.wav", "--array", array, "--out", out, *options)
        result.array = load_array(out) if out.exists() else None
        return result

    return check


def walk(array, *azimuths_deg):
    turns = [talk(array, azimuth, duration_s=2, seed=n) for n, azimuth in enumerate(azimuths_deg)]
    return np.concatenate(turns)


def close_up(positions_m, *mouths_m):
    """A talker at each place in turn, with the true curve of the wave."""
    turns = []
    for seed, mouth_m in enumerate(mouths_m):
        leads_m = -np.linalg.norm(positions_m - mouth_m, axis=1)
        signal = np.r_[np.zeros(RATE // 3), voice(3, seed)]
        turns.append(plane_wave(signal, np.outer(leads_m, [1, 0, 0]), 0, 0))
    audio = np.concatenate(turns)
    return audio + 3e-4 * np.random.default_rng(0).standard_normal(audio.shape)


def distances(positions):
    return np.linalg.norm(positions[:, None] - positions, axis=-1)


def test_a_sound_set_up_passes(check, meeting):
    result = check(meeting, "uca:8:0.1")
    assert (result.returncode, result.array) == (0, None)
    assert "All 8 microphones work" in result.stdout
    assert "fit the positions" in result.stdout
    assert "of real time" in result.stdout


def test_the_real_recordings_pass(run, shared):
    for path in sorted((shared / "scenes/real").glob("*.flac")):
        result = run("check", path, "--array", path.with_suffix(".array.json"))
        assert result.returncode == 0, result.stdout


def test_the_small_arrays_and_lines_have_no_fault(run, shared):
    for path in sorted(shared.glob("recordings/*/*.[fw]*")):
        said = run("check", path, "--array", path.with_name("array.json")).stdout
        assert "\nfault" not in said, path


@pytest.mark.parametrize("mouth_m", [(0, 0.5, 0), (0, 1, 0), (0.3, 0.6, 0.2)])
def test_a_talker_close_to_a_long_line_is_no_fault(check, mouth_m):
    audio = close_up(LONG_LINE_M, mouth_m)
    result = check(audio, LONG_LINE_M)
    assert (result.returncode, result.array) == (0, None)
    tracker = Tracker(MicrophoneArray(microphones=LONG_LINE_M.tolist()), RATE)
    assert not any(frame.faults for frame in tracker.process(audio))


def test_a_swap_is_undone_with_near_talkers(check):
    order = (0, 8, 2, 3, 4, 5, 6, 7, 1, 9, 10)
    audio = close_up(LONG_LINE_M, (-0.4, 0.6, 0), (0.5, 0.5, 0))[:, order]
    assert check(audio, LONG_LINE_M).array.channels == order


def test_no_new_order_is_written_from_one_place(check, circle):
    """Sorted by their delays, any channels fit some talker's place."""
    result = check(talk(circle, 10, duration_s=4)[:, [3, 0, 5, 1, 7, 2, 6, 4]], "uca:8:0.1")
    assert (result.returncode, result.array) == (1, None)
    assert "walk around" in result.stdout


@pytest.mark.parametrize("late_ms", [0.5, 2, 5, 1000])
@pytest.mark.parametrize("step", [1, 2])
def test_a_second_device_is_named_with_its_offset(check, meeting, step, late_ms):
    audio = np.c_[meeting[:, :4], np.roll(meeting[:, 4:], round(late_ms * 16), 0)][:, ::step]
    result = check(audio, f"uca:{8 // step}:0.1")
    assert "with one device" in result.stdout
    [said_ms] = re.findall(r"([\d.]+) ms later", result.stdout)
    assert float(said_ms) == pytest.approx(late_ms, abs=0.6)  # a sound's own delay adds to it
    assert result.array is None or result.array.channels == (0, 1, 2, 3)


def test_a_microphone_that_begins_to_roar_is_named(check, meeting):
    audio = meeting[:, ::2].copy()
    audio[3 * RATE :, 1] += np.random.default_rng(0).normal(0, 20 * audio.std(), 8 * RATE)
    said = check(audio, "uca:4:0.1").stdout
    assert "Channel 1 roars" in said
    assert "do not fit" not in said


def test_each_bad_channel_is_named_and_left_out(check, meeting):
    audio = meeting.copy()
    audio[:, 0] = np.roll(meeting.mean(axis=1), 320)
    audio[:, 2] = np.random.default_rng(0).normal(0, meeting.std() / 2, len(audio))
    audio[:, 4] = 0
    audio[:, 6] *= -1
    result = check(audio, "uca:8:0.1")
    assert result.returncode == 1
    for words in ("20 ms later", "2 holds only noise", "4 hears nothing", "6 is inverted"):
        assert words in result.stdout
    assert result.array.channels == (1, 3, 5, 7)
    assert result.array.microphones == pytest.approx(
        np.array(load_array("uca:8:0.1").microphones[1::2]), abs=1e-6
    )


@pytest.mark.parametrize(
    ("channel", "words"),
    [(lambda a: a[::-1, 0], "another sound"), (lambda a: np.roll(a[:, 0], -800), "ms earlier")],
)
def test_a_loopback_is_named(check, meeting, channel, words):
    assert words in check(np.c_[meeting[:, :7], channel(meeting)], "uca:8:0.1").stdout


@pytest.mark.parametrize("channels", [None, [0, 1, 2, 3]])
@pytest.mark.parametrize("delay", [0, 400])
def test_the_microphones_are_found_among_a_device_s_channels(
    check, meeting, tmp_path, channels, delay
):
    raw = meeting[:, ::2]
    device = np.c_[np.roll(meeting[:, 3], delay), raw, 0 * raw[:, 0]]
    values = {"microphones": load_array("uca:4:0.1").microphones, "channels": channels}
    (tmp_path / "mine.json").write_text(json.dumps(values))
    assert check(device, str(tmp_path / "mine.json")).array.channels == (1, 2, 3, 4)


@pytest.mark.parametrize("channels", [[0], [0, 1], [0] * 6, [0, 1] * 3])
def test_firmware_that_hides_the_microphones_is_suspected(check, meeting, channels):
    result = check(meeting[: 6 * RATE, channels], "respeaker-usb")
    assert (result.returncode, result.array) == (1, None)
    assert "firmware" in result.stdout


@pytest.mark.parametrize("name", ["uca:4:0.032", "matrix-voice", "minidsp-uma16"])
def test_a_shuffled_order_is_undone(check, name):
    array = load_array(name)
    order = np.random.default_rng(5).permutation(len(array.microphones))
    result = check(walk(array, 10, 115, -100)[:, order], name)
    assert "in another order" in result.stdout
    true_m = array.positions_m[order[list(result.array.channels)]]
    assert distances(true_m) == pytest.approx(distances(array.positions_m), abs=2e-3)


def test_a_swap_is_undone_by_the_fewest_changes(check, meeting):
    order = (0, 5, 2, 3, 4, 1, 6, 7)
    assert check(meeting[:, order], "uca:8:0.1").array.channels == order


def test_an_array_that_sounds_small_may_be_right_and_is_not_rewritten(check, circle, meeting):
    result = check(meeting, 2 * circle.positions_m)
    assert (result.returncode, result.array) == (0, None)
    assert "multiply by 0.5" in result.stdout


def test_without_talk_no_unit_is_guessed(check, circle):
    result = check(np.random.default_rng(0).normal(0, 0.01, (RATE, 8)), 100 * circle.positions_m)
    assert (result.returncode, result.array) == (1, None)


@pytest.mark.parametrize(
    ("factor", "words"), [(0.5, "radius"), (100, "centimetres"), (1000, "millimetres")]
)
def test_the_size_is_found(check, circle, meeting, factor, words):
    result = check(meeting, factor * circle.positions_m)
    assert result.returncode == 1
    assert words in result.stdout
    assert result.array.positions_m == pytest.approx(circle.positions_m, abs=1e-5)


def test_one_wrong_position_is_named(check, circle, meeting):
    positions_m = circle.positions_m
    positions_m[3, 1] = -0.04
    result = check(meeting, positions_m)
    assert "without channel 3" in result.stdout
    assert 3 not in result.array.channels


def test_the_wrong_array_has_no_repair(check, meeting):
    result = check(meeting, np.random.default_rng(0).uniform(-0.1, 0.1, (8, 2)))
    assert (result.returncode, result.array) == (1, None)
    assert "in any order or at any size" in result.stdout


@pytest.mark.parametrize(
    ("name", "order", "words"),
    [
        ("uca:6:0.05", [2, 3, 4, 5, 0, 1], "--rotate -120"),
        ("uca:6:0.05", [1, 0, 5, 4, 3, 2], "mirrored"),
        ("uca:6:0.05", [3, 0, 5, 1, 4, 2], "another order"),
        ("ps-eye", [3, 2, 1, 0], "mirrored"),
    ],
)
def test_with_two_places_the_corrected_array_gives_true_angles(check, name, order, words):
    audio = walk(load_array(name), -40, 30)[:, order]
    result = check(audio, name, "--talker-at", -40, "--talker-at", 30)
    assert words in result.stdout
    tracks = active(Tracker(result.array, RATE).process(audio))
    assert gap_deg([tracks[20].azimuth_deg, tracks[-1].azimuth_deg], [-40, 30]).max() < 5


def test_one_place_confirms_the_turn_but_not_the_mirror(check, circle):
    result = check(walk(circle, 179), "uca:8:0.1", "--talker-at", -178)
    assert (result.returncode, result.array) == (0, None)
    assert "cannot show a mirrored" in result.stdout


def test_a_talker_who_did_not_move_gives_no_verdict(check, circle):
    result = check(walk(circle, 0, 0), "uca:8:0.1", "--talker-at", 0, "--talker-at", 90)
    assert (result.returncode, result.array) == (1, None)
    assert "unsure" in result.stdout


@pytest.mark.parametrize(
    ("audio", "words"),
    [
        (np.zeros((RATE, 8)), "only zeros"),
        (np.zeros((0, 8)), "too few"),
        (np.random.default_rng(0).normal(0, 0.01, (2 * RATE, 8)), "too few"),
        (np.full((RATE, 8), 0.1), "only zeros"),
        (np.zeros((RATE, 9)), "only zeros"),
        (np.random.default_rng(0).normal(0, 0.01, (RATE, 9)), "9 channels for 8 microphones"),
    ],
    ids=range(6),
)
def test_without_talk_it_does_not_pass(check, audio, words):
    result = check(audio, "uca:8:0.1")
    assert result.returncode == 1
    assert words in result.stdout


def test_a_folder_of_microphone_files_is_checked(run, meeting, tmp_path):
    for channel in range(8):
        soundfile.write(tmp_path / f"mic{channel}.wav", meeting[:, channel] * (channel != 6), RATE)
    assert "Channel 6 hears nothing" in run("check", tmp_path, "--array", demo.ARRAY).stdout


def test_a_file_is_replaced_only_on_request(run, refused, tmp_path):
    (mine := tmp_path / "mine.json").write_text(run("arrays", "uca:8:0.05", "--json").stdout)
    arguments = "check", demo.AUDIO, "--array", mine, "--seconds", 6
    assert "add  --out" in run(*arguments).stdout
    assert "--overwrite" in refused(*arguments, "--out", mine)
    assert load_array(mine).aperture_m == pytest.approx(0.1)
    run(*arguments, "--out", mine, "--overwrite")
    assert load_array(mine).aperture_m == pytest.approx(0.2, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "an INPUT or --device"),
        (["absent.wav"], "absent.wav"),
        ([demo.AUDIO, "--rate", 8000], "go with --device"),
        ([demo.AUDIO, "--seconds", "nan"], "--seconds is from"),
        ([demo.AUDIO, "--out", "array.csv"], "must end in .json"),
        ([demo.AUDIO, "--talker-at", "nan"], "a number of degrees"),
        ([demo.AUDIO, "--talker-at", 0, "--talker-at", 180], "45° to 135° apart"),
        ([demo.AUDIO, "--array", "uca:8:0"], "at the same place"),
    ],
)
def test_a_mistake_is_explained(refused, options, cause):
    array = [] if "--array" in options else ["--array", "uca:8:0.1"]
    assert cause in refused("check", *array, *options)


@pytest.mark.parametrize(
    ("share", "lost_s", "passed"), [(0.02, 0, True), (0.7, 0, True), (1.2, 0, False), (0, 1, False)]
)
def test_a_machine_must_keep_up_and_lose_nothing(share, lost_s, passed):
    report = Report(MicrophoneArray(microphones=[[0, 0, 0], [0.1, 0, 0]]))
    judge_pace(report, share, lost_s)
    assert report.passed == passed
