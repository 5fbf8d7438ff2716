"""Headerless PCM, as ODAS and arecord write it, in every command."""

import numpy as np
import pytest
import soundfile
from signals import RATE
from test_audio_files import encoded, on_stdin

from talktrack import demo

RAW = ("--format", "s32le", "--rate", RATE, "--channels", 10)
COMMANDS = ["track", "diarize", "check"]


@pytest.fixture(scope="module")
def take(tmp_path_factory, meeting, circle):
    """Ten channels, of which the first eight are microphones, and ODAS's file for them."""
    folder = tmp_path_factory.mktemp("raw")
    audio = np.pad(meeting[: 5 * RATE], ((0, 0), (0, 2)))
    soundfile.write(folder / "take.wav", audio, RATE, "PCM_32")
    (folder / "take.raw").write_bytes(encoded(audio, "RAW", "PCM_32"))
    microphones = ", ".join(f"{{ mu = ({x:f}, {y:f}, {z:f}); }}" for x, y, z in circle.microphones)
    mapping = (
        f"mapping: {{ map: (1, 2, 3, 4, 5, 6, 7, 8); }}\ngeneral: {{ mics = ({microphones}); }}"
    )
    (folder / "bare.cfg").write_text(mapping)
    (folder / "odas.cfg").write_text(
        f"raw: {{ fS = {RATE}; nBits = 32; nChannels = 10; }}{mapping}"
    )
    return folder


def result(run, *arguments):
    """Without what differs from run to run."""
    lines = run(*arguments).stdout.replace("stdin", "take").splitlines()
    return [line for line in lines if "real time" not in line]


@pytest.mark.parametrize("command", COMMANDS)
def test_it_gives_what_wav_gives(run, take, command):
    odas, bare = (("--array", take / f"{name}.cfg") for name in ("odas", "bare"))
    expected = result(run, command, take / "take.wav", *odas)
    assert expected
    assert result(run, command, take / "take.raw", *odas) == expected
    assert result(run, command, take / "take.raw", *bare, *RAW) == expected
    with on_stdin((take / "take.raw").read_bytes()) as stdin:
        assert result(run, command, stdin, *odas) == expected


def test_one_channel_diarize_takes_it(run, take):
    expected = result(run, "diarize", take / "take.wav")
    assert result(run, "diarize", take / "take.raw", *RAW) == expected != []


def test_track_takes_a_format_of_each_kind(run, refused, take):
    command = "track", take / "take.raw", "--array", take / "bare.cfg", *RAW, "--format"
    assert run(*command, "jsonl").stdout.startswith('{"time_s"')
    assert "--format takes one of" in refused(*command, "s16le")
    assert "--format takes one of" in refused(*command, "xml")


@pytest.mark.parametrize("command", COMMANDS)
def test_what_is_missing_or_at_odds_is_named(refused, take, command):
    raw = command, take / "take.raw", "--array", "respeaker-usb"
    assert "give its --format and --rate" in refused(*raw)
    assert "with its rate" in refused(*raw, "--format", "s16le")
    flac = command, demo.AUDIO, "--array", "av163", "--format", "s16le", "--rate", RATE
    assert "drop --format" in refused(*flac)
