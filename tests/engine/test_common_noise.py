"""Noise that is the same on every channel is taken out and named, and nothing else is."""

import numpy as np
import pytest
import soundfile
from signals import RATE, active, gap_deg, talk

from talktrack import MicrophoneArray, Settings, Tracker
from talktrack.frontend.setup import Setup
from talktrack.frontend.steps import FrontEnd

LINE = MicrophoneArray(microphones=[(x, 0, 0) for x in (0, 0.05, 0.1, 0.15)])


def with_hiss(audio, level):
    return audio + level * np.random.default_rng(1).standard_normal((len(audio), 1))


def cleaned(array, audio, in_use):
    """The transforms before and after, in the band."""
    setup = Setup(array, RATE, Settings())
    framing, front_end = setup.framing, FrontEnd(setup)
    frames = [front_end.process(*piece, in_use) for piece in front_end.cut(audio)]
    pairs = np.array([(frame.recorded, frame.transform) for frame in frames])
    return pairs[..., framing.first_bin : framing.first_bin + framing.band_bins].swapaxes(0, 1)


def test_the_mean_of_the_microphones_in_use_is_taken_from_each(circle):
    in_use = np.arange(8) != 2
    audio = with_hiss(1e-4 * np.random.default_rng(0).standard_normal((RATE, 8)), 0.1)
    before, after = cleaned(circle, audio, in_use)[:, 12:]
    expected = before - in_use[:, None] * before[:, in_use].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(after, expected, atol=1e-8)


@pytest.mark.parametrize("microphones", [range(8), (0, 2, 4, 6), (0, 3, 5), (0, 4)])
def test_a_room_is_left_as_it_is(circle, meeting, microphones):
    array = MicrophoneArray(microphones=[circle.microphones[m] for m in microphones])
    audio = meeting[: 8 * RATE, list(microphones)]
    np.testing.assert_array_equal(*cleaned(array, audio, np.ones(len(microphones), bool)))


@pytest.mark.parametrize("own_noise", [3e-4, 0])
def test_a_talker_as_loud_as_the_noise_is_placed(circle, caplog, own_noise):
    audio = with_hiss(talk(circle, 40, duration_s=4, noise=own_noise), 0.03)
    tracks = active(Tracker(circle, RATE).process(audio), after_s=1)
    assert 190 < len(tracks) <= 207  # one track, at nearly every frame
    errors_deg = gap_deg([track.azimuth_deg for track in tracks], 40)
    assert (np.median(errors_deg) < 1.5, errors_deg.max() < 5) == (True, True)
    assert caplog.text.count("the same noise is on every channel") == 1


def test_a_line_only_names_it_and_keeps_the_talker_in_front(caplog):
    audio = talk(LINE, 80, 0, duration_s=4)
    assert len(active(Tracker(LINE, RATE).process(audio))) > 200
    assert "same noise" not in caplog.text
    assert len(active(Tracker(LINE, RATE).process(with_hiss(audio, 0.003)))) > 200
    assert "same noise" in caplog.text


def test_check_names_it_and_does_not_blame_the_geometry(run, meeting, tmp_path):
    audio = meeting[: 10 * RATE]
    soundfile.write(tmp_path / "hiss.wav", with_hiss(audio, 0.3 * audio.std()), RATE)
    result = run("check", tmp_path / "hiss.wav", "--array", "uca:8:0.1")
    assert result.returncode
    assert "same noise is on every channel" in result.stdout
    assert "across" not in result.stdout


@pytest.mark.parametrize("start_s", [0, 5])
def test_seconds_of_identical_channels_are_copies_and_no_noise(
    run, circle, meeting, tmp_path, start_s
):
    audio = meeting[: 11 * RATE].copy()
    audio[start_s * RATE :][: 3 * RATE] = audio[start_s * RATE :][: 3 * RATE, :1]
    frames = Tracker(circle, RATE).process(audio)
    assert {fault.kind for frame in frames for fault in frame.faults} == {"copied"}
    soundfile.write(tmp_path / "a.wav", audio, RATE)
    said = run("check", tmp_path / "a.wav", "--array", "uca:8:0.1").stdout
    assert "For 3.0 s, every channel is the same" in said
    assert "ground loop" not in said


@pytest.mark.parametrize("name", ["uca:4:0.05", "ps-eye"])
@pytest.mark.parametrize("duration_s", [1, 3, 5])
def test_identical_hiss_is_copies_on_any_array(run, tmp_path, name, duration_s):
    soundfile.write(tmp_path / "a.wav", with_hiss(np.zeros((duration_s * RATE, 4)), 0.03), RATE)
    for command in ("check", "track"):
        result = run(command, tmp_path / "a.wav", "--array", name)
        assert "very channel is the same" in result.stdout + result.stderr
        assert "ground loop" not in result.stdout + result.stderr


@pytest.mark.parametrize("start_s", [0, 3])
def test_a_loud_click_on_every_channel_is_no_steady_noise(circle, meeting, start_s):
    audio = meeting[: 10 * RATE] * 0.003 / meeting.std()
    click = audio[start_s * RATE :][: RATE // 4]
    click[:] = with_hiss(click, 0.25)
    assert not any(frame.faults for frame in Tracker(circle, RATE).process(audio))


@pytest.mark.parametrize("rate", [16000, 44100])
def test_channels_that_stand_still_are_silence_and_no_copies(circle, caplog, rate):
    audio = np.r_[np.zeros((rate, 8)), talk(circle, 40, rate=rate)]
    plain, offset = (active(Tracker(circle, rate).process(audio + dc)) for dc in (0, 0.2))
    assert len(offset) == pytest.approx(len(plain), abs=2)
    assert "the same" not in caplog.text
