"""`talktrack track`: inputs, outputs and users' mistakes."""

import csv
import io
import json
import os
import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest
import soundfile
from signals import RATE, active, gap_deg, talk

from talktrack import Tracker, demo, load_array

COLUMNS = "time_s,track_id,azimuth_deg,elevation_deg,azimuth_std_deg,active,speaker_id"
UCA = ("--array", "uca:8:0.1")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def median_azimuth(result):
    assert result.returncode == 0, result.stderr
    return np.median([float(row["azimuth_deg"]) for row in rows(result.stdout)])


@pytest.fixture
def wav(tmp_path, circle):
    soundfile.write(path := tmp_path / "café talk.wav", talk(circle, 40), RATE)
    return path


@pytest.fixture
def sequence(tmp_path):
    """As AV16.3 comes: a talker at 40° for array 1, and at -100° for array 2."""
    (folder := tmp_path / "seq99-1p-0000").mkdir()
    for name, azimuth_deg in (("array1", 40), ("array2", -100)):
        for number, channel in enumerate(talk(load_array("av163"), azimuth_deg).T, 1):
            soundfile.write(folder / f"{folder.name}_{name}_mic{number}.wav", channel, RATE)
    soundfile.write(folder / f"{folder.name}_lapel1.wav", channel, RATE)
    return folder


def test_the_csv_holds_the_trackers_frames(run, wav, circle):
    result = run("track", wav, *UCA)
    frames = Tracker(circle, RATE).process(soundfile.read(wav)[0])
    assert result.stdout.startswith(COLUMNS)
    assert [
        (float(r["time_s"]), float(r["azimuth_deg"]), r["active"], r["speaker_id"])
        for r in rows(result.stdout)
    ] == [
        (frame.time_s, track.azimuth_deg, str(int(track.active)), str(track.speaker_id or ""))
        for frame in frames
        for track in frame.tracks
    ]
    assert active(frames)


def test_json_lines_hold_the_same_rows(run, wav, tmp_path):
    run("track", wav, *UCA, "--out", tmp_path / "t.jsonl")
    objects = [json.loads(line) for line in (tmp_path / "t.jsonl").read_text().splitlines()]
    texts = [
        {
            k: "" if v is None else str(int(v) if v is True or v is False else v)
            for k, v in o.items()
        }
        for o in objects
    ]
    assert texts == rows(run("track", wav, *UCA).stdout)
    assert objects[0]["active"] is True


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_cut_short_file_gives_a_prefix(run, tmp_path, circle, rate):
    audio = talk(circle, 40, rate=rate)
    soundfile.write(tmp_path / "whole.wav", audio, rate)
    soundfile.write(tmp_path / "cut.wav", audio[: rate + 77], rate)
    whole, cut = (run("track", tmp_path / f"{name}.wav", *UCA).stdout for name in ("whole", "cut"))
    assert whole.startswith(cut)
    assert 10 < len(rows(cut)) < len(rows(whole))


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        ("WAV", "PCM_U8"),
        ("WAVEX", "PCM_24"),
        ("RF64", "PCM_32"),
        ("WAV", "FLOAT"),
        ("W64", "DOUBLE"),
        ("FLAC", "PCM_24"),
    ],
)
def test_formats_and_bit_depths(run, tmp_path, circle, kind, subtype):
    soundfile.write(
        tmp_path / "sound", 3 * talk(circle, -20, noise=2e-3), RATE, subtype, format=kind
    )
    assert gap_deg(median_azimuth(run("track", tmp_path / "sound", *UCA)), -20) < 0.5


def test_av163_folders(run, sequence):
    assert gap_deg(median_azimuth(run("track", sequence, "--array", "av163")), 40) < 0.5
    (sequence / "16kHz").mkdir()
    for path in sequence.glob("*.wav"):
        path.rename(sequence / "16kHz" / path.name)
    assert gap_deg(median_azimuth(run("track", sequence, "--array", "av163-array2")), -100) < 0.5


def test_mic10_follows_mic9(run, tmp_path):
    for number, channel in enumerate(talk(load_array("uca:12:0.1"), 75).T, 1):
        soundfile.write(tmp_path / f"mic{number}.flac", channel, RATE)
    assert gap_deg(median_azimuth(run("track", tmp_path, "--array", "uca:12:0.1")), 75) < 0.5


@pytest.mark.parametrize("number", [1, 5, 8])
def test_a_missing_microphone_file_is_named(refused, sequence, number):
    name = f"{sequence.name}_array1_mic{number}.wav"
    (sequence / name).unlink()
    assert f"lacks the microphone file {name}" in refused("track", sequence, "--array", "av163")


def test_folders_that_are_ambiguous_or_uneven(refused, sequence):
    assert "several sets of files" in refused("track", sequence, *UCA)
    third = sequence / f"{sequence.name}_array1_mic3.wav"
    soundfile.write(third, np.zeros(8000), RATE)
    assert "cut the files to one length" in refused("track", sequence, "--array", "av163")
    soundfile.write(third, np.zeros(8000), 8000)
    assert "8000 Hz" in refused("track", sequence, "--array", "av163")


def test_inputs_that_cannot_be_tracked(refused, wav, tmp_path):
    assert "8 channels, but the array has 4 microphones" in refused(
        "track", wav, "--array", "uca:4:0.1"
    )
    assert "No such file" in refused("track", tmp_path / "absent.wav", *UCA)
    for name, content in (
        ("notes.wav", b"not audio at all"),
        ("empty.flac", b""),
        ("dump.raw", bytes(999)),
    ):
        (tmp_path / name).write_bytes(content)
        assert f"{name} is not audio" in refused("track", tmp_path / name, *UCA)
    soundfile.write(wav, np.zeros((100, 8)), 4000)
    assert "4000 Hz" in refused("track", wav, *UCA)


def test_audio_shorter_than_a_frame_gives_the_header(run, wav, tmp_path):
    soundfile.write(wav, np.zeros((0, 8)), RATE)
    result = run("track", wav, *UCA, "--plot", tmp_path / "empty.png")
    assert (result.returncode, result.stdout.count("\n")) == (0, 1)


def test_several_inputs_go_to_a_folder(run, refused, wav, sequence, tmp_path):
    assert (
        run("track", wav, sequence, "--array", "av163", "--out", tmp_path / "out").returncode == 0
    )
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [
        ".talktrack",
        "café talk.csv",
        "seq99-1p-0000.csv",
    ]
    assert "need a folder" in refused("track", wav, sequence, "--array", "av163")
    assert "several inputs are named" in refused("track", wav, wav, *UCA, "--out", tmp_path)


def test_a_failed_run_leaves_the_earlier_output(refused, wav, tmp_path):
    (out := tmp_path / "tracks.csv").write_text("earlier")
    content = demo.AUDIO.read_bytes()
    (holed := tmp_path / "holed.flac").write_bytes(content[:300_000] + content[301_000:])
    assert "holed.flac is damaged after" in refused("track", holed, *UCA, "--out", out)
    assert out.read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))
    assert "must end in .csv" in refused("track", wav, *UCA, "--out", wav)
    assert "also an input" in refused("track", wav.rename(out), *UCA, "--out", out)


def test_the_plot_has_the_track_where_it_belongs(run, wav, tmp_path):
    run("track", wav, *UCA, "--plot", tmp_path / "p.png")
    pixels = matplotlib.image.imread(tmp_path / "p.png")
    coloured_rows, _ = np.nonzero(pixels[..., 2] - pixels[..., 0] > 0.5)
    assert 0.33 < np.median(coloured_rows) / len(pixels) < 0.42  # 40°, a little above the middle


def test_a_folder_gets_a_plot_for_each_input(run, refused, wav, tmp_path):
    (other := tmp_path / "other.wav").write_bytes(wav.read_bytes())
    command = "track", wav, other, *UCA, "--out", tmp_path, "--plot"
    assert run(*command, tmp_path / "plots").returncode == 0
    assert {path.name for path in tmp_path.glob("plots/*.png")} == {"café talk.png", "other.png"}
    assert "give --plot DIR" in refused(*command, tmp_path / "p.png")
    assert "not stdout" in refused(*command, "-")


def test_a_missing_extra_is_named(refused, wav, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert ' "matplotlib>=' in refused("track", wav, *UCA, "--plot", tmp_path / "p.png")


def test_settings_come_from_the_file_and_the_command_line(run, refused, wav, tmp_path):
    (config := tmp_path / "c.toml").write_bytes(
        b'\xef\xbb\xbftracker = "ukf"\r\n[spectrum]\r\nhop_s = 0.02\r\n'
    )
    by_file = run("track", wav, *UCA, "--config", config).stdout
    assert (
        by_file
        == run("track", wav, *UCA, "--tracker", "ukf", "--set", "spectrum.hop_s=0.02").stdout
    )
    assert by_file != run("track", wav, *UCA, "--config", config, "--tracker", "kfb").stdout
    config.write_text("[spectrum]\nhops_s = 0.02")
    assert "spectrum: unknown key 'hops_s': did you mean hop_s?" in refused(
        "track", wav, *UCA, "--config", config
    )
    assert "sensitivity" in refused("track", wav, *UCA, "--sensitivity", "-1")
    assert "cannot stream" in refused("track", wav, *UCA, "--detector", "offline")


def test_stdin_and_a_closed_pipe(program, run, wav):
    piped = subprocess.run(
        [program, "track", "-", *UCA], input=wav.read_bytes(), capture_output=True, check=True
    )
    assert piped.stdout.decode() == run("track", wav, *UCA).stdout
    with subprocess.Popen(
        [program, "track", demo.AUDIO, *UCA], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(program, wav, tmp_path):
    screen, terminal = os.openpty()
    command = [program, "track", wav, *UCA, "--out", tmp_path / "t.csv"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert "100%" in os.read(screen, 100_000).decode()


def test_sequence_11_goes_from_minus_67_to_128_degrees(run, shared):
    result = run("track", shared / "av163/seq11-1p-0100", "--array", "av163")
    path = np.array(
        [(r["time_s"], r["azimuth_deg"]) for r in rows(result.stdout) if r["active"] == "1"], float
    )
    assert path[0] == pytest.approx([5.7, -67], abs=4)
    assert path[-1] == pytest.approx([30.5, 128], abs=4)


def test_sectors_are_in_the_rotated_angles(run, refused, wav):
    assert (
        gap_deg(median_azimuth(run("track", wav, *UCA, "--rotate", 30, "--ignore", "30:50")), 10)
        < 0.5
    )
    assert not rows(run("track", wav, *UCA, "--rotate", 30, "--ignore", "-5:20").stdout)
    assert "two azimuths" in refused("track", wav, *UCA, "--ignore", "30")
