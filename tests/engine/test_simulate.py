"""`talktrack simulate`, against acoustics and pyroomacoustics' own measures."""

import tracemalloc

import numpy as np
import pyroomacoustics
import pytest
import scipy.signal
import soundfile
from signals import RATE, voice

from talktrack import demo, load_array
from talktrack.evaluation.truth import read_truth_csv
from talktrack.simulation.acoustics import _PIECE, Acoustics, _add_convolved
from talktrack.simulation.scene import Room, Scene
from talktrack.simulation.simulator import render

SCENE = """
duration_s = 4
[array]
geometry = "uca:6:0.05"
[[talkers]]
name = "Ann"
path = [{ azimuth_deg = 160, height_m = 1.5 }, { time_s = 4, azimuth_deg = 200, height_m = 1.5 }]
turns = [{ file = "speech.wav", start_s = 1 }]
[[fans]]
azimuth_deg = 0
level_db = 40
[[knocks]]
azimuth_deg = 90
times_s = [0.5]
"""


@pytest.fixture
def scene_file(tmp_path):
    soundfile.write(tmp_path / "speech.wav", voice(2, rate=22050), 22050)
    (path := tmp_path / "walk.toml").write_text(SCENE)
    return path


def test_a_scene_is_rendered_with_its_truth_and_can_be_tracked(run, scene_file, tmp_path):
    assert run("simulate", scene_file, "--out", tmp_path / "out").returncode == 0
    info, truth = (
        soundfile.info(tmp_path / "out/walk.flac"),
        read_truth_csv(tmp_path / "out/walk.truth.csv"),
    )
    assert (info.channels, info.duration) == (6, 4)
    assert (
        load_array(tmp_path / "out/walk.array.json").microphones
        == load_array("uca:6:0.05").microphones
    )
    assert truth.times_s[truth.speaking[:, 0]][[0, -1]] == pytest.approx([1, 3], abs=0.06)
    assert (truth.azimuth_deg[150, 0], truth.elevation_deg[150, 0]) == pytest.approx((-170, 26.57))
    assert '"error_pct": 0.0' in run("evaluate", tmp_path / "out", "--json").stdout


def test_another_array_can_be_tried_and_nothing_is_overwritten(run, refused, scene_file, tmp_path):
    run("simulate", scene_file, "--array", "uca:12:0.1", "--out", tmp_path)
    first = (tmp_path / "walk.wav").read_bytes()
    assert "--overwrite" in refused("simulate", scene_file, "--out", tmp_path)
    run("simulate", scene_file, "--array", "uca:12:0.1", "--out", tmp_path, "--overwrite")
    assert (tmp_path / "walk.wav").read_bytes() == first
    same_name = scene_file.rename(tmp_path / "speech.toml")
    assert "speech files" in refused(
        "simulate", same_name, "--array", "uca:12:0.1", "--out", tmp_path, "--overwrite"
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("azimuth_deg = 0", "azimuth_deg = 0\ndistance_m = 9", "a fan is outside the room"),
        ("speech.wav", "other.wav", "other.wav: No such file"),
        ("start_s = 1", "start_s = 9", "after the scene's duration_s"),
        ("start_s = 1", "skip_s = 9", "is silent"),
        ("time_s = 4", "time_s = 0", "must increase"),
        ("duration_s = 4", "duration = 4", "did you mean duration_s"),
    ],
)
def test_a_faulty_scene_is_explained(refused, scene_file, tmp_path, old, new, cause):
    scene_file.write_text(SCENE.replace(old, new))
    assert cause in refused("simulate", scene_file, "--out", tmp_path)


@pytest.mark.parametrize("rt60_s", [0.3, 0.8])
def test_a_response_has_the_rooms_decay_and_energy(rt60_s):
    room = Room(rt60_s=rt60_s, treble_rt60_s=rt60_s)
    acoustics = Acoustics(room, np.array([[2.7, 2.2, 0.9], [2.8, 2.2, 0.9]]), RATE)
    click, places = scipy.signal.unit_impulse(RATE, 100), np.tile([4.2, 3.0, 1.5], (70, 1))
    acoustics.propagate(click, places, None, np.random.default_rng(0), heard := np.zeros((RATE, 2)))
    response = heard[:, 0]
    distance_m = np.linalg.norm([1.5, 0.8, 0.6])
    arrival = round(100 + distance_m / 343 * RATE)
    assert abs(response[: arrival + 30]).argmax() == arrival
    assert pyroomacoustics.experimental.measure_rt60(response, RATE, 30) == pytest.approx(
        rt60_s, rel=0.1
    )
    direct, late = ((part**2).sum() for part in np.split(response, [arrival + 20]))
    critical_m = 0.057 * np.sqrt(np.prod(room.size_m) / rt60_s)
    assert 10 * np.log10(direct / late) == pytest.approx(
        20 * np.log10(critical_m / distance_m), abs=2
    )


def test_a_long_sound_is_convolved_without_a_seam():
    rng = np.random.default_rng(0)
    signal, response = rng.standard_normal(2 * _PIECE + 9), rng.standard_normal((50, 2))
    _add_convolved(heard := np.zeros((len(signal), 2)), -20, signal, response)
    expected = np.convolve(signal, response[:, 1])[20:][: len(signal)]
    np.testing.assert_allclose(heard[:, 1], expected, atol=1e-9)


def test_a_long_scene_takes_little_more_memory_than_its_audio(scene_file, tmp_path):
    talker = {"name": "A", "path": [{"azimuth_deg": 0}], "turns": [{"file": "speech.wav"}]}
    tracemalloc.start()
    rendering = render(Scene(duration_s=180, talkers=[talker]), tmp_path)
    rendering.save(tmp_path / "long")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 3 * np.float32().nbytes * rendering.audio.size


def test_nan_in_the_speech_is_named_and_spoils_nothing(scene_file, tmp_path, caplog):
    speech = voice(2)
    speech[RATE] = np.nan
    soundfile.write(tmp_path / "speech.wav", speech, RATE, "FLOAT")
    assert np.isfinite(render(Scene.load(scene_file), tmp_path).audio).all()
    assert "speech.wav has samples that are NaN" in caplog.text


def test_room_noise_has_the_diffuse_coherence():
    audio = render(Scene(duration_s=20, noise={"microphone_db": -20})).audio
    hz, cross = scipy.signal.csd(audio[:, 0], audio[:, 4], RATE)
    coherence = cross.real / scipy.signal.welch(audio[:, 0], RATE)[1]
    np.testing.assert_allclose(coherence[3:-1], np.sinc(2 * hz[3:-1] * 0.2 / 343), atol=0.08)


def test_the_bundled_scene_is_small():
    assert sum(path.stat().st_size for path in (demo.AUDIO, demo.ARRAY, demo.TRUTH)) < 3_000_000
