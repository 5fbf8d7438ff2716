"""Compressed audio and video, from the encoders that people use."""

import csv
import re
import shlex
import socket
import subprocess
from contextlib import closing

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate
from signals import RATE, gap_deg, talk
from test_audio_files import on_stdin, read_all

from talktrack import InputError, Recording, load_array
from talktrack.audio.opening import open_sound
from talktrack.audio.pcm import RawFormat, SampleFormat

FFMPEG = "ffmpeg -y -v error"
VIDEO = "-f lavfi -i color=s=32x32:r=5:d=1"


@pytest.fixture
def shell(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def shell(line):
        """Its output, through a pipe."""
        name, *arguments = shlex.split(line)
        return subprocess.check_output([tool(name), *arguments], stderr=subprocess.DEVNULL)

    return shell


@pytest.fixture
def voice(meeting, tmp_path):
    """Six seconds, which are also in a.wav."""
    voice = meeting[RATE : 7 * RATE, 0]
    soundfile.write(tmp_path / "a.wav", voice := 0.5 * voice / abs(voice).max(), RATE)
    return voice


def mono(path):
    """At 16 kHz."""
    with closing(open_sound(path)) as sound:
        step = sound.sample_rate // RATE
    return read_all(path, 5000)[::step].mean(axis=1)


def place_s(audio, voice):
    """Where the voice is in the audio. It must be there."""
    lag = correlate(audio, voice, "full").argmax() - len(voice) + 1
    found = audio[max(lag, 0) :][: len(voice) - 1000]
    assert np.corrcoef(found, voice[max(-lag, 0) :][: len(found)])[0, 1] > 0.9
    return lag / RATE


@pytest.mark.parametrize("ending", ["mp3", "ogg", "opus", "m4a", "mp4", "mov", "mkv", "webm"])
def test_each_format_is_read_whole_and_in_time(shell, voice, tmp_path, ending, caplog):
    has_video = ending in ("mp4", "mov", "mkv", "webm")
    shell(f"{FFMPEG} -i a.wav {VIDEO * has_video} b.{ending}")
    audio = mono(path := tmp_path / f"b.{ending}")
    assert len(audio) / RATE == pytest.approx(6, abs=0.07)
    assert place_s(audio, voice) == pytest.approx(0, abs=0.01)
    with closing(open_sound(path)) as sound:
        rate, whole = sound.sample_rate, read_all(path, 5000)
        assert sound.length / rate == pytest.approx(6, abs=0.1)
        for start in (4 * rate, rate // 2):
            sound.seek(start)
            step = rate // RATE
            found = place_s(whole[::step, 0], sound.read(rate)[::step, 0])
            assert found == pytest.approx(start / rate, abs=0.02)  # Matroska's stamps are coarse
    assert not caplog.messages


def test_an_mp3_whose_header_guesses_its_length(shell, voice, tmp_path):
    """A pipe gets no index, and the bit rate of the loud start makes the rest seem short."""
    soundfile.write(tmp_path / "a.wav", np.r_[voice, np.zeros(20 * RATE), voice], RATE)
    (path := tmp_path / "b.mp3").write_bytes(shell(f"{FFMPEG} -i a.wav -q:a 4 -f mp3 -"))
    assert place_s(mono(path)[20 * RATE :], voice) == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize("second", ["", "-ar 48000 -ac 2"], ids=["alike", "unlike"])
@pytest.mark.parametrize("ending", ["mp3", "ogg", "opus", "flac", "m4a", "webm", "aiff", "au"])
def test_files_joined_by_cat_are_read_to_the_end(shell, voice, tmp_path, ending, second, caplog):
    shell(f"{FFMPEG} -i a.wav -t 2 1.{ending} {second} 2.{ending}")
    parts = [(tmp_path / f"{number}.{ending}").read_bytes() for number in (1, 2)]
    (path := tmp_path / "both").write_bytes(b"".join(parts))
    audio = mono(path)
    assert len(audio) / RATE == pytest.approx(8, abs=0.25)
    assert place_s(audio, voice) == pytest.approx(2, abs=0.25)
    assert not caplog.messages


@pytest.mark.parametrize("kind", ["mp3", "ogg", "flac", "webm"])
def test_a_pipe_takes_them_too(shell, voice, kind):
    with on_stdin(shell(f"{FFMPEG} -i a.wav -ar 48000 -f {kind} -")) as stdin:
        audio = read_all(stdin, 5000)[::3, 0]
    assert place_s(audio, voice) == pytest.approx(0, abs=0.03)


def test_sound_keeps_its_time_in_a_video(shell, voice, tmp_path, caplog):
    gap = "-af \"asetpts='PTS+gte(T,5)*2/TB'\""
    shell(f"{FFMPEG} {VIDEO} -itsoffset 2 -i a.wav {gap} -c:a flac b.mkv")
    audio = mono(tmp_path / "b.mkv")
    assert place_s(audio, voice[: 2 * RATE]) == pytest.approx(2, abs=0.01)
    assert place_s(audio, voice[4 * RATE :]) == pytest.approx(8, abs=0.01)
    assert "has gaps, the first at 5." in caplog.text


def test_a_cut_file_is_read_as_far_as_it_goes(shell, voice, tmp_path, caplog):
    shell(f"{FFMPEG} -i a.wav -movflags faststart b.m4a")
    content = (path := tmp_path / "b.m4a").read_bytes()
    path.write_bytes(content[: len(content) // 2])
    assert place_s(mono(path), voice[: 2 * RATE]) == 0
    assert "is cut off, short of the 6.00 s" in caplog.text


@pytest.mark.parametrize("options", ["b.mp3", "b.aiff", "b.au", "-c:a pcm_mulaw b.wav"])
@pytest.mark.usefixtures("voice")
def test_any_stated_length_shows_a_cut(shell, tmp_path, options, caplog):
    shell(f"{FFMPEG} -i a.wav {options}")
    mono(path := tmp_path / options.split()[-1])
    assert not caplog.messages
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(mono(path)) / RATE == pytest.approx(3, abs=0.1)
    assert "is cut off, short of the 6.00 s" in caplog.text


@pytest.mark.parametrize("first", ["ogg", "wav"])
@pytest.mark.usefixtures("voice")
def test_joined_files_of_unlike_formats_are_refused(shell, refused, tmp_path, first):
    shell(f"{FFMPEG} -i a.wav 1.{first} 1.aiff")
    (path := tmp_path / "both").write_bytes(
        (tmp_path / f"1.{first}").read_bytes() + (tmp_path / "1.aiff").read_bytes()
    )
    assert re.search("singly|cannot be read to its end", refused("diarize", path))


@pytest.mark.parametrize("options", ["b.wma", "-c:a pcm_mulaw b.wav"])
@pytest.mark.usefixtures("voice")
def test_joined_wma_and_compressed_wav_are_read_whole(shell, tmp_path, options):
    shell(f"{FFMPEG} -i a.wav {options}")
    (path := tmp_path / "both").write_bytes(2 * (tmp_path / options.split()[-1]).read_bytes())
    assert len(mono(path)) / RATE == pytest.approx(12, abs=0.25)


def test_big_endian_wav(shell, voice, tmp_path):
    shell("sox a.wav -B b.wav")
    np.testing.assert_allclose(mono(tmp_path / "b.wav"), voice, atol=1e-4)


@pytest.mark.parametrize("kind", ["au", "sph", "sox"])
def test_a_piped_header_outranks_the_format_of_an_array_file(shell, voice, kind):
    raw = RawFormat(SampleFormat.S16LE, 8000, 2, is_implied=True)
    with (
        on_stdin(shell(f"sox a.wav -t {kind} -")) as stdin,
        closing(open_sound(stdin, raw)) as sound,
    ):
        np.testing.assert_allclose(sound.read(10 * RATE)[:, 0], voice, atol=1e-4)


def tones(count):
    """Channel k has 30 + 10 k Hz, which even a channel for low frequencies keeps."""
    return 0.3 * np.sin(2 * np.pi * np.outer(np.arange(48000), 30 + 10 * np.arange(count)) / 48000)


@pytest.mark.parametrize("count", range(2, 9))
@pytest.mark.parametrize(
    ("encode", "doubted"),
    [
        (f"{FFMPEG} -i a.wav -c:a libvorbis b.ogg", ()),
        (f"{FFMPEG} -i a.wav -c:a libopus -mapping_family 255 b.ogg", ()),
        ("oggenc a.wav -o b.ogg", ()),
        ("opusenc a.wav b.ogg", ()),
        ("libsndfile", ()),
        ("sox a.wav b.ogg", (3, 5, 6, 7, 8)),
    ],
    ids=["ffmpeg", "ffmpeg-opus", "oggenc", "opusenc", "libsndfile", "sox"],
)
def test_channels_come_back_in_their_order_or_are_refused(shell, encode, doubted, count):
    soundfile.write("b.ogg" if encode == "libsndfile" else "a.wav", tones(count), 48000)
    if encode != "libsndfile":
        shell(encode)
    array = load_array(f"uca:{count}:0.05")
    if count in doubted:
        with pytest.raises(InputError, match="does not tell the order"):
            Recording("b.ogg", array)
        return
    with Recording("b.ogg", array) as recording:
        spectra = abs(np.fft.rfft(next(recording.blocks(1.0)), 48000, axis=0))
    assert spectra.argmax(axis=0).tolist() == list(range(30, 30 + 10 * count, 10))


@pytest.mark.parametrize(
    ("kind", "codec"), [("OGG", "OPUS"), ("CAF", "ALAC_16")], ids=["opus", "alac"]
)
def test_what_libsndfile_leaves_unmoved_and_unsigned_is_refused(tmp_path, kind, codec):
    soundfile.write(path := tmp_path / "b", tones(6), 48000, codec, format=kind)
    with pytest.raises(InputError, match="does not tell the order"):
        Recording(path, load_array("uca:6:0.05"))


@pytest.mark.parametrize("count", [5, 7])
def test_the_opus_that_ffmpeg_mixes_up_is_refused(shell, count):
    soundfile.write("a.wav", tones(count), 48000)
    shell(f"{FFMPEG} -i a.wav b.opus")
    with pytest.raises(InputError, match="does not tell the order"):
        Recording("b.opus", load_array(f"uca:{count}:0.05"))


@pytest.mark.parametrize(
    "options", ["-q:a 10 b.ogg", "-mapping_family 255 b.webm", "-c:a pcm_s24le b.mov"]
)
def test_three_microphones_are_tracked_and_checked(shell, run, options):
    soundfile.write("a.wav", talk(load_array("uca:3:0.05"), 40), RATE)
    shell(f"{FFMPEG} -i a.wav {options}")
    arguments = options.split()[-1], "--array", "uca:3:0.05"
    rows = csv.DictReader(run("track", *arguments).stdout.splitlines())
    azimuths_deg = [float(row["azimuth_deg"]) for row in rows if row["active"] == "1"]
    assert len(azimuths_deg) > 50
    assert np.median(gap_deg(azimuths_deg, 40)) < 3
    assert "of 3 channels at" in run("check", *arguments).stdout


@pytest.mark.parametrize("encode", [f"{FFMPEG} -i a.wav b.m4a", "opusenc a.wav b.opus"])
def test_a_microphone_that_became_a_subwoofer_is_named(shell, run, encode):
    soundfile.write("a.wav", talk(load_array("uca:6:0.05"), 40), RATE)
    shell(encode)
    said = run("track", encode.split()[-1], "--array", "uca:6:0.05").stderr
    assert "all but the bass of channel 3" in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [("-i a.wav -i a.wav -map 0 -map 1", "has 2 audio tracks"), (VIDEO, "has no audio")],
)
@pytest.mark.usefixtures("voice")
def test_a_video_needs_one_track_of_sound(shell, refused, options, cause):
    shell(f"{FFMPEG} {options} b.mkv")
    assert cause in refused("diarize", "b.mkv")


@pytest.mark.usefixtures("voice")
def test_a_playlist_opens_no_other_file_and_no_socket(refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list").write_text("ffconcat version 1.0\nfile a.wav\n")
    assert "is not audio" in refused("diarize", "list")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        text = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{link}\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.m3u8").write_text(text)
        assert "is not audio" in refused("diarize", "list.m3u8")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
