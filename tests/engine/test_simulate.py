"""`talktrack simulate`, against acoustics and pyroomacoustics' own measures."""

import tracemalloc

import numpy as np
import pyroomacoustics
import pytest
import scipy.signal
import soundfile
from signals import RATE, unit, voice

from talktrack import demo, load_array
from talktrack.evaluation.truth import read_truth_csv
from talktrack.simulation.acoustics import _PIECE, Acoustics, _add_convolved
from talktrack.simulation.images import ImageSources, scattering
from talktrack.simulation.scene import Placement, Room, Scene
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
        ("[[talkers]]", "body_radius_m = 0.1\n[[talkers]]", "body_radius_m can be 0.05 at most"),
        ("[[fans]]", "[[faults]]\nmicrophone = 6\nkind = 'roar'\n[[fans]]", "the array has 6"),
        ("[[fans]]", "[[crowds]]\nfiles = ['speech.wav']\nnearest_m = 9\n[[fans]]", "no place"),
        ("[[fans]]", "[[crowds]]\nfiles = ['lost.wav']\n[[fans]]", "lost.wav: No such file"),
    ],
)
def test_a_faulty_scene_is_explained(refused, scene_file, tmp_path, old, new, cause):
    scene_file.write_text(SCENE.replace(old, new))
    assert cause in refused("simulate", scene_file, "--out", tmp_path)


@pytest.mark.parametrize("rt60_s", [0.3, 0.8])
def test_a_response_has_the_rooms_decay_and_energy(rt60_s):
    room = Room(rt60_s=rt60_s, treble_rt60_s=rt60_s)
    acoustics = Acoustics(room, Placement(), np.array([[2.7, 2.2, 0.9], [2.8, 2.2, 0.9]]), RATE)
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


@pytest.mark.parametrize("seed", range(4))
def test_the_early_response_is_pyroomacoustics(seed):
    rng = np.random.default_rng(seed)
    size_m, facing_deg = rng.uniform(3, 7, 3), rng.uniform(-180, 180)
    walls = ["west", "east", "south", "north", "floor", "ceiling"]
    room = Room(size_m=size_m, hard_walls=rng.choice(walls, 2).tolist())
    source_m, centre_m = rng.uniform(0.1, 0.9, (2, 3)) * size_m
    microphones_m = centre_m + rng.normal(0, 0.02, (2, 3))
    ours = ImageSources(room, Placement(), microphones_m, RATE).respond(source_m, facing_deg)
    pyroomacoustics.constants.set("rir_hpf_enable", False)
    absorption = dict.fromkeys(walls, 1 - room.kept) | dict.fromkeys(room.hard_walls, 0.03)
    materials = pyroomacoustics.make_materials(**absorption)
    peer = pyroomacoustics.ShoeBox(size_m, RATE, materials=materials, max_order=6)
    peer.set_sound_speed(343)
    peer.add_microphone_array(microphones_m.T)
    gain = (0.66**2 + 0.34**2 / 3) ** -0.5
    mouth = pyroomacoustics.directivities.CardioidFamily(unit(facing_deg, 0), 0.66, gain)
    peer.add_source(source_m, directivity=mouth)
    peer.compute_rir()
    for response, (expected,) in zip(ours.T, peer.rir, strict=False):
        gap = response[:1500] - expected[:1500]
        assert np.linalg.norm(gap) < 0.01 * np.linalg.norm(expected)


def test_a_rigid_sphere_is_as_in_the_textbooks():
    """Rayleigh's: 1.5 times the delay at low frequencies, 6 dB in front at high ones, and a bright
    spot behind."""
    front, *sides, back = scattering(np.array([0.5, 10, 200]), 0.1, 0.1)
    assert np.angle([front[0], back[0]]) == pytest.approx([0.025, -0.025], rel=0.01)
    assert abs(front[1:]) == pytest.approx([1.42, 2], rel=0.02)
    assert abs(back[2]) > 0.8 > 0.5 > abs(sides[-20][2])


def test_a_table_mirrors_sound_from_above_and_shades_it_from_below():
    microphones_m, table = np.array([[3, 2.5, 1], [3.1, 2.5, 1]]), {"table_gap_m": 0.1}
    free, over = (
        ImageSources(
            Room(rt60_s=0), Placement(table_radius_m=radius_m, **table), microphones_m, RATE
        )
        for radius_m in (0, 0.5)
    )
    above, mirrored, grazing = np.array([[4, 2.5, 1.7], [4, 2.5, 0.1], [5.9, 2.5, 1.1]])
    expected = 0.9 * free.respond(mirrored, None)[:, 0]
    direct = free.respond(above, None)[:, 0]
    expected[: len(direct)] += direct
    np.testing.assert_allclose(over.respond(above, None)[:, 0], expected, atol=1e-6)
    np.testing.assert_allclose(
        over.respond(mirrored, None), 0.3 * free.respond(mirrored, None), 1e-4
    )
    np.testing.assert_array_equal(over.respond(grazing, None), free.respond(grazing, None))


QUIET = {"level_db": -20, "microphone_db": -20}
TALKER = {"name": "A", "path": [{"azimuth_deg": 50}], "turns": [{"file": "speech.wav"}]}


def test_the_direct_path_is_all_that_a_free_field_gives(scene_file, tmp_path):
    array = {"gain_error_db": 3, "ripple_db": 3, "phase_error_deg": 40, "body_radius_m": 0.1}
    scene = Scene(duration_s=2, room={"rt60_s": 0}, array=array, talkers=[TALKER], noise=QUIET)
    rendering = render(scene, tmp_path, direct=True)
    np.testing.assert_allclose(rendering.direct[:, 0], rendering.audio[:, 0], atol=1e-3)


def test_a_looped_sound_and_a_crowd_last_and_are_no_talkers(scene_file, tmp_path):
    sound = {"azimuth_deg": 0, "turns": [{"file": "speech.wav", "start_s": 1, "loop": True}]}
    crowds = [{"files": ["speech.wav"], "diffuse": diffuse} for diffuse in (False, True)]
    for more in ({"sounds": [sound]}, *({"crowds": [crowd]} for crowd in crowds)):
        rendering = render(Scene(duration_s=7, noise=QUIET, **more), tmp_path)
        levels = rendering.audio[RATE:].reshape(3, -1).std(axis=1)
        assert levels.min() > 0.7 * levels.max()
        assert not rendering.truth.speaking.any()
    hz, coherence = scipy.signal.coherence(*rendering.audio.T[[0, 4]], RATE)
    assert coherence[hz < 200].mean() > 0.6 > 0.25 > coherence[(hz > 900) & (hz < 4000)].mean()


@pytest.mark.parametrize(("kind", "kurtosis"), [("roar", (2.8, 3.2)), ("crackle", (30, 3000))])
def test_a_fault_has_its_microphone_its_time_and_its_level(kind, kurtosis):
    fault = {"microphone": 2, "kind": kind, "level_db": 60, "start_s": 1, "length_s": 2}
    noise = {"level_db": -20, "microphone_db": 30}
    audio = render(Scene(duration_s=4, noise=noise, faults=[fault])).audio
    during, usual = audio[RATE : 3 * RATE, 2], audio[:, 0].std()
    assert 20 * np.log10(during.std() / usual) == pytest.approx(30, abs=0.2)
    assert kurtosis[0] < (during**4).mean() / during.var() ** 2 < kurtosis[1]
    assert np.r_[audio[:RATE, 2], audio[3 * RATE :, 2]].std() == pytest.approx(usual, rel=0.05)


def test_a_long_sound_is_convolved_without_a_seam():
    rng = np.random.default_rng(0)
    signal, response = rng.standard_normal(2 * _PIECE + 9), rng.standard_normal((50, 2))
    _add_convolved(heard := np.zeros((len(signal), 2)), -20, signal, response)
    expected = np.convolve(signal, response[:, 1])[20:][: len(signal)]
    np.testing.assert_allclose(heard[:, 1], expected, atol=1e-9)


def test_a_long_scene_takes_little_more_memory_than_its_audio(scene_file, tmp_path):
    tracemalloc.start()
    rendering = render(Scene(duration_s=180, talkers=[TALKER]), tmp_path)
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
