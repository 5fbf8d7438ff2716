"""`talktrack evaluate`: the measures on known cases, the yardstick's scores, and AV16.3's files."""

import importlib.util
import json
import shutil
import sys

import matplotlib.image
import numpy as np
import pytest
import scipy.io
import soundfile
from signals import RATE, talk, unit, voice

from talktrack import MicrophoneArray, demo, load_array
from talktrack.evaluation.comparison import method_settings
from talktrack.evaluation.corpus import find_items
from talktrack.evaluation.measures import fit_speaker_gaussian
from talktrack.evaluation.truth import Truth
from talktrack.simulation.scene import Scene
from talktrack.simulation.simulator import render

TIMES_S = np.arange(500) * 0.02
HEADER = "time_s,track_id,azimuth_deg,elevation_deg,active\n"
NAMED_HEADER = HEADER.replace("\n", ",speaker_id\n")


def write_truth(path, azimuth_deg, speaking):
    truth = Truth(tuple("ABCD")[: speaking.shape[1]], azimuth_deg, 0 * azimuth_deg + 10, speaking)
    with path.open("w") as file:
        truth.write_csv(file)
    return path


@pytest.fixture
def score(run):
    def score(*arguments):
        result = run("evaluate", *arguments, "--json")
        assert result.returncode == 0, result.stderr
        [method] = json.loads(result.stdout)["methods"].values()
        return method["all"]

    return score


@pytest.fixture
def case(tmp_path):
    """A speaks throughout at 179°, and is claimed 3° off, by two tracks in turn. B speaks from 5 s
    at 0°, under a track that stays inactive. A third track claims 90° for one second."""
    speaking = np.c_[TIMES_S >= 0, TIMES_S >= 5]
    truth = write_truth(tmp_path / "case.truth.csv", np.tile([179.0, 0.0], (500, 1)), speaking)
    rows = [f"{t:.2f},{1 + (t >= 3)},-178,14,1\n{t:.2f},7,1,10,0\n" for t in TIMES_S]
    rows += [f"{t:.2f},9,90,10,1\n" for t in TIMES_S[50:100]]
    (tracks := tmp_path / "case.csv").write_text(HEADER + "".join(rows))
    return truth, tracks


def test_every_measure_on_a_case_worked_by_hand(score, case):
    expected = {
        "miss_pct": 100 * 250 / 750,
        "false_pct": 100 * 50 / 750,
        "error_pct": 40,
        "switches": 1,
        "rmse_deg": 3,
        "overlap_pct": 0,
        "d_r_pct": 50,
        "t_r_pct": 100,
        "o_r1_pct": 100,
        "o_r2_pct": 0,
        "precision_pct": 100 * 500 / 550,
        "recall_pct": 100 * 500 / 750,
        "f_pct": 100 * 1000 / 1300,
        "p_s_pct": 100 * 500 / 550,
        "bias_deg": 3,
        "anomaly_pct": 100 * 50 / 550,
        "azimuth_rmse_deg": np.sqrt((500 * 3**2 + 50 * 89**2) / 550),
        "elevation_rmse_deg": np.sqrt(500 * 4**2 / 550),
        "elevation_bias_deg": 4,
        "ospa_deg": (200 * 3 + 300 * (3 + 20) / 2) / 500,
    }
    right, wrong = (np.degrees(np.arccos(unit(179, 10) @ unit(*a))) for a in ((-178, 14), (90, 10)))
    expected["doa_rmse_deg"] = np.sqrt((500 * right**2 + 50 * wrong**2) / 550)
    measured = score(*case, "--collar", 0)
    assert {name: measured[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_the_elevation_s_bias_and_coverage(score, case):
    """The claims are 3° low for 6 s and then 20° high. Those of the first second state no σ."""
    truth, tracks = case
    assert score(truth, tracks)["elevation_within_2_std_pct"] is None
    rows = [f"{t:.2f},1,179,{7 if t < 6 else 30},1,{'2' * int(t >= 1)}\n" for t in TIMES_S]
    tracks.write_text(HEADER.replace("\n", ",elevation_std_deg\n") + "".join(rows))
    measured = score(truth, tracks, "--collar", 0)
    assert measured["elevation_bias_deg"] == -3
    assert measured["elevation_within_2_std_pct"] == pytest.approx(100 * 250 / 450, abs=0.01)


def test_only_a_flat_array_folds_a_talker_below_it_upward(circle):
    azimuth_deg, elevation_deg = np.array([[[40.0, -100, 7]], [[-20, 30, np.nan]]])
    truth = Truth(("A", "B", "C"), azimuth_deg, elevation_deg, np.ones((1, 3), bool))
    heard = truth.folded_for(circle)
    np.testing.assert_allclose(heard.azimuth_deg, azimuth_deg)
    np.testing.assert_allclose(heard.elevation_deg, [[20, 30, np.nan]])
    solid = MicrophoneArray(microphones=[*circle.microphones, (0, 0, 0.1)])
    assert truth.folded_for(solid) is truth


def test_confusion_in_hindsight_and_live(score, case):
    """A's first track is named late, and the second wrongly at first. B's is never named."""
    truth, tracks = case
    rows = [f"{t:.2f},1,179,10,1,{'ann' * int(t >= 1)}\n" for t in TIMES_S[:150]]
    rows += [f"{t:.2f},2,179,10,1,{'bo' if t < 4 else 'ann'}\n" for t in TIMES_S[150:400]]
    rows += [f"{t:.2f},3,179,10,1,cy\n" for t in TIMES_S[400:]]
    rows += [f"{t:.2f},4,0,10,1,\n" for t in TIMES_S[250:]]
    tracks.write_text(NAMED_HEADER + "".join(rows))
    measured = score(truth, tracks, "--collar", 0)
    assert measured["confusion_pct"] == pytest.approx(100 * 100 / 750)
    assert measured["live_confusion_pct"] == pytest.approx(100 * (50 + 50 + 100 + 250) / 750)


def test_the_gate_and_the_offset(score, case):
    assert score(*case, "--gate", 2)["miss_pct"] == 100
    assert score(*case, "--collar", 0, "--offset", 1)["miss_pct"] == pytest.approx(100 * 300 / 750)


def test_tables_as_spreadsheets_save_them(score, case):
    clean = score(*case)
    for path in case:
        text = path.read_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        path.write_bytes(b"\xef\xbb\xbf" + f"Results\r\n\r\n{text.upper()};;;;\r\n".encode())
    assert score(*case) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,track_id,active\n", "lacks the column azimuth_deg"),
        (HEADER + "0,1,left,0,1\n", "line 2: azimuth_deg is 'left'"),
        (HEADER + "0,1,5,0,1\n0,2,,0,1\n", "line 3: an active track needs an azimuth"),
        (HEADER + "0,1,5,0,yes\n", "write 0 or 1"),
        (HEADER + "0,1,5,0,1\n0,1,6,0,1\n", "another row at this time"),
        (HEADER + "0,02,1,5,5,0,1\n", "more values than columns"),
        ("", "no header"),
    ],
)
def test_faulty_tracks_are_explained(refused, case, text, cause):
    case[1].write_text(text)
    assert cause in refused("evaluate", *case)


def test_two_gaussians_part_the_speaker_from_biased_noise():
    rng = np.random.default_rng(0)
    bias, std, shares = fit_speaker_gaussian(
        np.r_[rng.normal(0.7, 1.8, 7000), rng.normal(60, 40, 3000)]
    )
    assert (bias, std, shares.mean()) == pytest.approx((0.7, 1.8, 0.7), abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_yardstick(score, shared, tmp_path, seed):
    spec = importlib.util.spec_from_file_location("yardstick", shared / "bench/score.py")
    yardstick = sys.modules["yardstick"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(yardstick)
    rng, naming = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    azimuth_deg = 175 + np.cumsum(rng.normal(0, 0.7, (500, 3)), axis=0)
    speaking = np.cumsum(rng.random((500, 3)) < 0.01, axis=0) % 2 == 0
    truth = write_truth(tmp_path / "t.truth.csv", azimuth_deg, speaking)
    rows = [
        f"{t:.3f},{track + 10 * int(t // 3)},"
        f"{azimuth_deg[int(t / 0.02), track % 3] + rng.normal(0, 6)},,{rng.random() < 0.8:d},"
        f"{naming.choice(['', 'ann', '0', track % 3, track % 3]) if track else ''}\n"
        for t in np.arange(0.03, 9.9, 0.016 * (1 + seed))
        for track in range(4 * (not 4 < t < 5))
    ]
    (tracks := tmp_path / "t.csv").write_text(NAMED_HEADER + "".join(rows))
    theirs, ours = yardstick.score_files(truth, tracks).figures(), score(truth, tracks)
    for name in ("error%", "miss%", "false%", "overlap%", "switches", "rmse_deg", "onset_ms"):
        assert ours[name.replace("%", "_pct")] == pytest.approx(theirs[name], abs=1e-4), name
    assert (ours["confusion_pct"], ours["live_confusion_pct"]) == pytest.approx(
        (theirs["confusion%"], theirs["live_conf%"]), abs=1e-4
    )


def write_sequence(folder, channels):
    folder.mkdir(exist_ok=True)
    for array, audio in channels.items():
        for number, channel in enumerate(audio.T, 1):
            soundfile.write(folder / f"{folder.name}_{array}_mic{number}.wav", channel, RATE)


@pytest.fixture
def sequence(tmp_path):
    """A mouth at (1, 0.4, 0.3) m: at 0° from array 1, and 38.7° from array 2, for 3.3 s."""
    folder, array = tmp_path / "seq98-1p-0100", load_array("av163")
    write_sequence(
        folder, {"array1": talk(array, 0, 16.7, 3), "array2": talk(array, 38.7, 13.2, 3)}
    )
    rows = [(t, 1, 1.0, 0.4, 0.3) for t in np.arange(10, 13.3, 0.04) if not 11 < t < 11.5]
    np.savetxt(folder / f"{folder.name}-person1-interpolated.3dmouthgt", rows)
    return folder


@pytest.mark.parametrize("array", ["av163", "av163-array2"])
def test_mouths_are_seen_from_each_arrays_centre(run, score, sequence, array):
    measured = score(sequence, "--array", array)
    assert (measured["error_pct"], measured["doa_rmse_deg"]) == pytest.approx((0, 0), abs=1)
    assert "speech was detected" in run("evaluate", sequence).stdout


def test_what_has_no_truth_is_named(run, sequence, tmp_path):
    write_sequence(tmp_path / "seq96", {"array1": np.zeros((RATE, 8))})
    shutil.copy(demo.ARRAY, tmp_path)
    (tmp_path / "tracks").mkdir()
    result = run("evaluate", tmp_path)
    assert result.returncode == 0
    assert [line for line in result.stderr.splitlines() if "left out" in line] == [
        f"{name} is left out: it has no truth." for name in ("meeting", "seq96")
    ]


def test_a_sequence_may_be_flac(score, sequence):
    for path in list(sequence.glob("*.wav")):
        soundfile.write(path.with_suffix(".flac"), *soundfile.read(path))
        path.unlink()
    assert score(sequence)["error_pct"] < 1


def test_fewer_microphones_hear_the_same_file(tmp_path):
    for ending in ("truth.csv", "wav", "flac"):  # the last is of an earlier scene
        (tmp_path / f"a.{ending}").touch()
    [item] = find_items(tmp_path, load_array("uca:12:0.1"))
    assert item.with_microphones([0, 3, 6]).audio == item.audio == tmp_path / "a.wav"


def test_the_truth_is_folded_at_a_leaning_plane():
    leaning = [(x, -y, y) for x in (0, 0.1) for y in (0, 0.1)]  # it faces +y, and 45° up
    behind = Truth(("A",), np.array([[-90.0]]), np.array([[-20.0]]), np.array([[True]]))
    heard = behind.folded_for(MicrophoneArray(microphones=leaning))
    assert heard.azimuth_deg[0, 0] == pytest.approx(90)


def test_segments_say_who_speaks(refused, sequence, tmp_path):
    (rttm := tmp_path / "s.rttm").write_text("SPEAKER s 1 0.5 2.0 <NA> <NA> person1 <NA> <NA>\n")
    (table := tmp_path / "s.csv").write_text("talker,start_s,end_s\n1,0.5,2.5\n")
    for segments in (rttm, table):
        truth = find_items(sequence, segments=segments)[0].read_truth()
        edges = np.flatnonzero(np.diff(truth.speaking[:, 0])) + 1
        assert truth.times_s[edges] == pytest.approx(
            [0.5, 1.0, 1.52, 2.5], abs=0.021
        )  # unseen from 1 s
    table.write_text("talker,start_s,end_s\nAnn,0.5,2.5\n")
    assert "use person1" in refused("evaluate", sequence, "--segments", table)
    for path in sequence.glob("*.wav"):
        path.unlink()
    assert "say nothing of silence" in refused("evaluate", sequence)


def test_static_talkers(score, tmp_path):
    folder, array = tmp_path / "seq97-1p-0000", load_array("av163")
    write_sequence(
        folder, {"array1": np.r_[talk(array, 90, 0), np.zeros((RATE, 8)), talk(array, 180, 45)]}
    )
    places = np.transpose([[-1, 0.4, 1, 1], [0, 1.4, 0, 1]])
    static = {"p3d": places, "sp_seg": [[0.3, 3.1], [1.8, 4.6]], "pos_ind": [2, 1]}
    scipy.io.savemat(folder / f"{folder.name}_gt.mat", {"static_gt": static})
    assert score(tmp_path)["error_pct"] < 5


def test_sequence_24s_real_paths_simulated(score, shared, tmp_path):
    folder = shutil.copytree(shared / "av163/seq24-2p-0111", tmp_path / "seq24-2p-0111")
    folder.chmod(0o755)
    talkers, duration_s = [], 25
    for number, path in enumerate(sorted(folder.glob("*.3dmouthgt")), 1):
        timecode_s, _, x, y, z = np.loadtxt(path).T
        azimuths_deg = np.degrees(np.unwrap(np.arctan2(y - 0.4, x)))
        waypoints = zip(timecode_s - 10, azimuths_deg, np.hypot(x, y - 0.4), z + 0.75, strict=True)
        keys = "time_s", "azimuth_deg", "distance_m", "height_m"
        soundfile.write(
            tmp_path / f"{number}.wav", voice(duration_s, number, 70 + 60 * number), RATE
        )
        path = [dict(zip(keys, waypoint, strict=True)) for waypoint in waypoints]
        talkers.append({"name": str(number), "path": path, "turns": [{"file": f"{number}.wav"}]})
    room = {"size_m": (10, 10, 3), "rt60_s": 0}
    scene = Scene(duration_s=duration_s, room=room, array={"geometry": "av163"}, talkers=talkers)
    write_sequence(folder, {"array1": render(scene, tmp_path).audio})
    measured = score(folder)
    assert measured["recall_pct"] > 85
    assert measured["sigma_deg"] < 1.5
    assert abs(measured["bias_deg"]) < 0.3


def test_methods_are_compared_with_their_version_and_settings(run, refused, tmp_path):
    result = run(
        "evaluate",
        demo.TRUTH,
        "-m",
        "default",
        "-m",
        "ukf+single_talker.gating=false",
        "--plot",
        tmp_path / "p.png",
    )
    assert result.stdout.startswith("talktrack 0.")
    assert '"single_talker": {"gating": false}' in result.stdout
    errors = [
        float(line.split()[1]) for line in result.stdout.split("Errors\n")[1].splitlines()[1:3]
    ]
    assert errors[0] < 0.3 * errors[1]
    assert (
        np.abs(matplotlib.image.imread(tmp_path / "p.png")[..., :3] - 0xD8 / 255).max(axis=2) < 0.01
    ).mean() > 0.01
    assert "unknown method 'kalman'" in refused("evaluate", demo.TRUTH, "-m", "kalman")


def test_fewer_microphones_and_the_offline_classifier(score):
    assert score(demo.TRUTH, "-m", "offline")["error_pct"] < 15
    assert score(demo.TRUTH, "--microphones", "0,2,4,6")["rmse_deg"] > score(demo.TRUTH)["rmse_deg"]


def test_truth_may_be_blank_while_silent_and_stray_times_are_pointed_out(run, score, case):
    truth, tracks = case
    whole = score(truth, tracks)
    truth.write_text(truth.read_text().replace("B,0.00,10.00,0", "B,,,0"))
    assert score(truth, tracks)["false_s"] == whole["false_s"] == 1
    assert "rows lie outside the truth's 10 s" in run("evaluate", *case, "--offset", 100).stdout


def test_a_method_is_laid_over_the_config(tmp_path):
    (config := tmp_path / "c.toml").write_text("sensitivity = 3\nlocalization.candidates = 3")
    (method := tmp_path / "m.toml").write_text("tracker = 'kfb'")
    assert method_settings("thesis", config).localization.candidates == 3
    assert method_settings(str(method), config).differences() == {
        "profile": "default",
        "sensitivity": 3,
        "tracker": "kfb",
    }
