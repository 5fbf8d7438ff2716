"""Recordings as real rigs make them, and machines as users have them."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from signals import RATE, active, gap_deg, talk

from talktrack import Tracker, demo
from talktrack.evaluation.claims import in_force, read_rows
from talktrack.evaluation.matching import Matching, Rules
from talktrack.evaluation.measures import figures, tally
from talktrack.evaluation.truth import read_truth_csv
from talktrack.output.atomic import text_output

UCA = ("--array", "uca:8:0.1")
LENGTH_S = 12
pytestmark = pytest.mark.usefixtures("compiled")


def hum(audio, mains_hz, harmonics):
    phase = 2 * np.pi * mains_hz * np.arange(len(audio))[:, None] / RATE
    wave = sum(np.sin(k * phase + k**2) / k for k in range(1, harmonics + 1))
    return audio + wave * audio.std() / wave.std()


def with_nan(audio):
    audio = audio.copy()
    audio[RATE : RATE + 800], audio[5000::30_000, 3] = np.nan, np.inf
    return audio


@pytest.fixture
def scored(run, tmp_path):
    """The error in percent of `track` on audio of the bundled scene, and what it said."""

    def scored(audio, rate=RATE, subtype="PCM_16", offset_s=0.0):
        soundfile.write(tmp_path / "take.wav", audio, rate, subtype)
        result = run("track", tmp_path / "take.wav", *UCA, "--out", tmp_path / "take.csv")
        assert result.returncode == 0
        truth = read_truth_csv(demo.TRUTH)
        ticks = round(LENGTH_S / truth.times_s[1])
        truth = type(truth)(
            truth.talkers,
            truth.azimuth_deg[:ticks],
            truth.elevation_deg[:ticks],
            truth.speaking[:ticks],
        )
        claims = in_force(read_rows(tmp_path / "take.csv", offset_s), truth.times_s)
        return figures(tally(Matching(truth, claims, Rules()), False))["error_pct"], result.stderr

    return scored


@pytest.fixture
def scene(meeting):
    audio = meeting[: LENGTH_S * RATE]
    return 0.5 * audio / np.abs(audio).max()


@pytest.mark.parametrize(
    ("rate", "subtype"),
    [(8000, "PCM_16"), (44100, "PCM_24"), (48000, "PCM_32"), (96000, "FLOAT")],
)
def test_rates_and_depths(scored, scene, rate, subtype):
    error, said = scored(soxr.resample(scene, RATE, rate), rate, subtype)
    assert (error < 5, said) == (True, "")


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda audio: audio / 100, id="40 dB too low"),
        pytest.param(lambda audio: audio / 4 + np.linspace(-0.5, 0.5, 8), id="DC"),
        pytest.param(lambda audio: hum(audio, 50, 1), id="50 Hz"),
        pytest.param(lambda audio: hum(audio, 60, 12), id="60 Hz and harmonics"),
    ],
)
def test_faults_that_do_no_harm(scored, scene, spoil):
    error, said = scored(spoil(scene))
    assert (error < 5, said) == (True, "")


def test_clipping_does_little_harm_and_is_named(scored, scene):
    error, said = scored(np.clip(16 * scene, -1, 1))
    assert error < 5
    assert "clip: lower the gain" in said


def test_digital_silence_before_the_sound(scored, scene):
    error, said = scored(np.r_[np.zeros((3 * RATE, 8)), scene], offset_s=-3)
    assert (error < 5, said) == (True, "")


def test_nan_is_named_once_and_spoils_nothing(scored, scene):
    error, said = scored(with_nan(scene), subtype="FLOAT")
    assert error < 5
    assert said.count("take.wav has samples that are NaN") == said.count("\n") == 1


def test_a_sound_that_reaches_every_channel_at_once_has_no_azimuth(circle):
    assert not active(Tracker(circle, RATE).process(talk(circle, 40, 90)))
    steep = active(Tracker(circle, RATE).process(talk(circle, 40, 72)))
    assert len(steep) > 60
    assert gap_deg([track.azimuth_deg for track in steep], 40).max() < 2


@pytest.mark.parametrize("samples", [0, 511])
def test_less_than_a_frame_is_named(run, tmp_path, samples):
    soundfile.write(tmp_path / "blip.wav", np.zeros((samples, 8)), RATE)
    result = run("track", tmp_path / "blip.wav", *UCA)
    assert (result.returncode, result.stdout.count("\n")) == (0, 1)
    assert "blip.wav: It holds less than one frame" in result.stderr


def test_a_second_of_zeros_is_named(run, tmp_path):
    soundfile.write(tmp_path / "mute.wav", np.zeros((RATE, 8)), RATE)
    assert "holds only zeros" in run("track", tmp_path / "mute.wav", *UCA).stderr


@pytest.fixture
def wav(tmp_path, circle):
    soundfile.write(path := tmp_path / "talk.wav", talk(circle, 40), RATE)
    return path


def test_spaces_and_accents_in_every_path(run, wav, tmp_path, circle):
    (folder := tmp_path / "réunion 会议 [1]").mkdir()
    for number, channel in enumerate(soundfile.read(wav, dtype="int16")[0].T):
        soundfile.write(folder / f"micró {number}.flac", channel, RATE)
    (array := folder / "ma géométrie.json").write_text(circle.model_dump_json())
    run("track", folder, "--array", array, "--out", tmp_path / "à voir")
    table = tmp_path / "à voir" / f"{folder.name}.csv"
    assert table.read_text() == run("track", wav, *UCA).stdout


def test_no_output_replaces_what_is_read(refused, wav, tmp_path, circle):
    before = wav.read_bytes()
    (tmp_path / "link.csv").hardlink_to(wav)
    assert "also an input" in refused("track", wav, *UCA, "--out", tmp_path / "link.csv")
    (other := tmp_path / "link.wav").write_bytes(before)
    assert "also an input" in refused("track", other, wav, *UCA, "--out", tmp_path)
    (array := tmp_path / "talk.csv").write_text(circle.model_dump_json())
    assert "also an input" in refused("track", wav, "--array", array, "--out", tmp_path)
    assert wav.read_bytes() == before


@pytest.mark.parametrize("command", ["track", "simulate"])
def test_a_full_disk_is_named_and_leaves_the_earlier_output(run, wav, tmp_path, command):
    resource = pytest.importorskip("resource")
    (scene := tmp_path / "talk.toml").write_text("duration_s = 0.2")
    given = (wav, *UCA, "--force") if command == "track" else (scene, "--overwrite")
    out = tmp_path / "out"
    assert run(command, *given, "--out", out).returncode == 0
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))  # writes fail as on a full disk
    try:
        result = run(command, *given, "--out", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.returncode == 2
    assert f"cannot write {out / 'talk'}." in result.stderr
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command", [("track", demo.AUDIO, *UCA), ("settings",), ("arrays", "av163", "--json")]
)
def test_a_full_disk_behind_stdout(program, command):
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([program, *command], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert result.stderr.endswith(b"cannot write to stdout: No space left on device\n")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_an_output_that_is_a_pipe_stays_one(run, wav, tmp_path):
    os.mkfifo(pipe := tmp_path / "live.csv")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run("track", wav, *UCA, "--out", pipe)
        assert reader.read() == run("track", wav, *UCA).stdout


def test_a_closed_pipe_on_windows_is_no_fault(monkeypatch, tmp_path):
    with (tmp_path / "stdout").open("w") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(BrokenPipeError) as raised, text_output(None):
            raise OSError(errno.EINVAL, "Invalid argument")
    assert raised.value.errno == errno.EPIPE


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_private_output_stays_private(run, wav, tmp_path):
    (out := tmp_path / "talk.csv").touch(0o600)
    run("track", wav, *UCA, "--out", out)
    assert (out.stat().st_mode & 0o777, out.stat().st_size > 0) == (0o600, True)


def test_a_path_that_the_system_refuses_is_named(refused, wav, tmp_path):
    path = tmp_path / ("x" * 300)
    assert str(path) in refused("track", wav, *UCA, "--out", path)
    assert str(path) in refused("diarize", path)
    assert str(path) in refused("evaluate", demo.TRUTH, path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file name that is not Unicode")
def test_a_name_in_an_old_code_page_is_diarized(program, wav, tmp_path):
    name, out = os.fsdecode(b"caf\xe9"), tmp_path / "out"
    source = wav.rename(tmp_path / f"{name}.wav")
    options = "--out", out, "--plot", out, "--audio-dir", out
    subprocess.run([program, "diarize", source, *UCA, *options], check=True)
    assert (out / f"{name}.rttm").read_text().startswith("SPEAKER caf_ 1")
    assert (out / f"{name}.speakers.txt").read_bytes() == b"caf\xe9.speaker1.wav\n"


def test_a_disk_that_fills_with_a_speakers_audio_is_named_alone(program, circle, tmp_path):
    resource = pytest.importorskip("resource")
    audio = np.r_[talk(circle, 40), np.zeros((40 * RATE, 8))]
    soundfile.write(path := tmp_path / "talk.wav", audio, RATE)
    result = subprocess.run(
        [program, "diarize", path, *UCA, "--audio-dir", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "talk.speaker1.wav: File too large" in result.stderr


def test_a_programs_own_generated_kernels_compile_beside_ours():
    program = "import numba, talktrack.jit\nprint(numba.njit(eval('lambda x: x + 1', {}))(1))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"2"


def test_a_kernel_follows_a_change_to_its_callee_and_leaves_no_old_files(tmp_path):
    package, ignored = tmp_path / "talktrack", shutil.ignore_patterns("__pycache__", "demo")
    shutil.copytree(Path(demo.__file__).parents[1], package, ignore=ignored)
    kernel = "from talktrack.jit import kernel\n@kernel\ndef {}():\n    return {}\n"
    (package / "caller.py").write_text(
        "from talktrack.callee import callee\n" + kernel.format("caller", "callee()")
    )
    command = [sys.executable, "-c", "from talktrack.caller import caller; print(caller())"]
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    for value, compiles in [("1", True), ("1", False), ("22", True)]:
        (package / "callee.py").write_text(kernel.format("callee", value))
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (result.stdout.strip(), "Compiling" in result.stderr) == (value, compiles)
        assert len(list(package.rglob("*.nbi"))) == 2


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A file in each cache folder's place stops even root from making it."""
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "installed.py").write_text(
        "from talktrack.jit import kernel\nprint(kernel(lambda x: x + 1)(1))"
    )
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    command = [sys.executable, tmp_path / "installed.py"]
    assert subprocess.check_output(command, env=os.environ | homes).strip() == b"2"
    assert not list(tmp_path.rglob("*.nbi"))
