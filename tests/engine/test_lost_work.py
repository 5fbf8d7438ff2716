"""Outputs that must not be replaced, and live input that must not be thrown away."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
import soundfile
from signals import RATE, talk
from test_audio_files import encoded, on_stdin
from test_batch import wait_until

UCA = ("--array", "uca:8:0.1")


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch, meeting):
    monkeypatch.chdir(tmp_path)
    for day, start in (("day1", 0), ("day2", 4 * RATE)):
        Path(day).mkdir()
        soundfile.write(f"{day}/take.wav", meeting[start:][: 3 * RATE], RATE)


OUTPUTS = [
    ("track", "--out", "take.csv"),
    ("track", "--plot", "take.png"),
    ("diarize", "--out", "take.rttm"),
    ("diarize", "--summary", "take.summary.csv"),
    ("diarize", "--audio-dir", "take.speaker1.wav"),
]


@pytest.mark.parametrize(("command", "option", "name"), OUTPUTS)
def test_a_folder_keeps_what_is_not_this_inputs_own_output(run, refused, command, option, name):
    first, second = ((command, f"{day}/take.wav", *UCA, option, "out") for day in ("day1", "day2"))
    (output := Path("out", name)).parent.mkdir()
    output.write_text("a reference")
    assert f"{output} exists" in refused(*first)
    assert [*Path("out").iterdir()] == [output]
    assert output.read_text() == "a reference"

    assert run(*first, "--force").returncode == 0
    assert run(*first, "--set", "sensitivity=2").returncode == 0
    written = output.read_bytes()
    assert "was written from" in refused(*second)
    assert output.read_bytes() == written

    output.write_bytes(written + b"a note")
    assert f"{output} was changed" in refused(*first)
    assert output.read_bytes() == written + b"a note"


def test_a_moved_input_is_still_the_same(run):
    run("track", "day1/take.wav", *UCA, "--out", "out")
    Path("day1").rename("monday")
    assert "Skipped" in run("track", "monday/take.wav", *UCA, "--out", "out").stderr
    assert run("track", "monday/take.wav", *UCA, "--out", "out", "--rotate", 5).returncode == 0


def test_one_live_run_does_not_replace_another(run, refused):
    for expect in (run, refused):
        with on_stdin(Path("day1/take.wav").read_bytes()) as stdin:
            expect("track", stdin, *UCA, "--out", "out")
    assert Path("out/stdin.csv").read_text() == run("track", "day1/take.wav", *UCA).stdout


def test_a_pipe_that_gives_no_audio_leaves_the_earlier_output(refused):
    Path("live.csv").write_text("yesterday")
    with on_stdin(b"") as stdin:
        refused("track", stdin, *UCA, "--out", "live.csv")
    for content in (b"", Path("day1/take.wav").read_bytes()):  # no audio, and a header
        with on_stdin(content) as stdin:
            refused("track", stdin, *UCA, "--format", "s16le", "--rate", 16000, "--out", "live.csv")
    assert Path("live.csv").read_text() == "yesterday"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("command", "name", "ending"),
    [
        ("track", "live.csv", "SIGINT"),
        ("track", "live.csv", "SIGKILL"),
        ("diarize", "live.rttm", "SIGINT"),
        ("diarize", "live.rttm", "SIGHUP"),
    ],
)
def test_a_live_pipe_that_is_stopped_keeps_its_results(run, program, circle, command, name, ending):
    import fcntl
    import termios

    content = encoded(talk(circle, 40)[: 3 * RATE // 2], killed=True)
    with on_stdin(content) as stdin:
        expected = run(command, stdin, *UCA).stdout
    line = [program, command, "-", *UCA, "--out", name]
    with subprocess.Popen(line, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(content)  # the pipe stays open, as a recorder's would
        wait_until(lambda: fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4)) == bytes(4))
        if ending == "SIGKILL":
            wait_until(lambda: Path(name).read_text() == expected)
        process.send_signal(getattr(signal, ending))
        assert process.wait(60) == (-9 if ending == "SIGKILL" else 0)
    assert Path(name).read_text() == expected != ""
