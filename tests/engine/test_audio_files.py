"""Audio files as recorders leave them, against what libsndfile reads from the sound ones."""

import io
import os
import struct
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from signals import RATE, talk

from talktrack import InputError, Recording, load_array
from talktrack.audio.folders import STDIN, microphone_files
from talktrack.audio.opening import open_sound

UCA = ("--array", "uca:8:0.1")
RIFFS = ["WAV", "WAVEX", "RF64", "W64"]
NOISE = np.random.default_rng(0).uniform(-1, 1, (1001, 3))
fuzzing = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


def encoded(audio, kind="WAV", subtype="PCM_16", rate=RATE, killed=False):
    """With `killed`, the bytes as they were before the file was closed."""
    with soundfile.SoundFile(
        memory := io.BytesIO(), "w", rate, audio.shape[1], subtype, format=kind
    ) as file:
        file.write(audio)
        unclosed = memory.getvalue()
    return unclosed if killed else memory.getvalue()


def decoded(content):
    return soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)[0]


@contextmanager
def on_stdin(content):
    def feed():
        with suppress(BrokenPipeError), os.fdopen(writer, "wb") as pipe:
            pipe.write(content)

    reader, writer = os.pipe()
    threading.Thread(target=feed).start()
    with os.fdopen(reader, "rb") as pipe, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", pipe)
        yield STDIN


def read_all(path, size=100):
    with closing(open_sound(path)) as sound:
        blocks = [sound.read(size)]
        while len(blocks[-1]):
            blocks.append(sound.read(size))
    return np.concatenate(blocks)


@pytest.fixture(params=["file", "pipe"])
def read(request, tmp_path):
    def read(content, size=100):
        if request.param == "pipe":
            with on_stdin(content) as path:
                return read_all(path, size)
        (tmp_path / "sound").write_bytes(content)
        return read_all(tmp_path / "sound", size)

    return read


@pytest.mark.parametrize("kind", RIFFS)
def test_every_depth_is_read_as_libsndfile_reads_it(read, kind, caplog):
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"):
        content = encoded(NOISE, kind, subtype)
        np.testing.assert_array_equal(read(content), decoded(content), subtype)
    assert not caplog.messages


@pytest.mark.parametrize("size", [1, 7, 1001])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_metadata_after_the_audio_is_not_audio(read, subtype, size, caplog):
    content = encoded(NOISE, "WAV", subtype)
    for tail in (b"LIST\x20\0\0\0INFO" + b"x" * 28, b"ID3\4" + bytes(60), b"TAG" + b" " * 125):
        np.testing.assert_array_equal(read(content + tail, size), decoded(content))
    assert not caplog.messages


@pytest.mark.parametrize("kind", RIFFS)
def test_a_cut_file_is_read_to_its_last_whole_sample(read, kind, caplog):
    content = encoded(NOISE, kind)
    np.testing.assert_array_equal(read(content[:-3001]), decoded(content)[:500])
    assert "is cut off, short of the 0.06 s that its header states: the 0.03 s" in caplog.text


@pytest.mark.parametrize("kind", RIFFS)
def test_an_unclosed_file_is_read_whole(read, kind):
    np.testing.assert_array_equal(
        read(encoded(NOISE, kind, killed=True)), decoded(encoded(NOISE, kind))
    )


@pytest.mark.parametrize("stated", [0, 600, 601, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_the_sizes_that_recorders_leave(read, stated, caplog, request):
    """None, a stale one, and the guesses of sox, arecord and ffmpeg: no fault in a pipe."""
    content = bytearray(clean := encoded(NOISE))
    struct.pack_into("<I", content, 40, stated)
    np.testing.assert_array_equal(read(content), decoded(clean))
    is_guess = "pipe" in request.node.name and stated not in (600, 601)
    assert ("never finished" in caplog.text) != is_guess


def test_a_wav_past_4_gib_whose_size_has_wrapped(tmp_path):
    content = encoded(NOISE[:, :2])
    with (path := tmp_path / "long.wav").open("wb") as file:
        file.write(content[:44])
        file.seek(44 + 2**32)
        file.write(content[44:])
    with closing(open_sound(path)) as sound:
        sound.seek(2**30)
        np.testing.assert_array_equal(sound.read(2000), decoded(content))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("killed", [False, True], ids=["cut", "killed"])
@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "FLAC"])
def test_what_is_there_is_tracked_with_a_warning(run, tmp_path, circle, kind, killed):
    audio, path = talk(circle, 40), tmp_path / "take"
    path.write_bytes(whole := encoded(audio, kind))
    clean = run("track", path, *UCA)
    path.write_bytes(encoded(audio, kind, killed=True) if killed else whole[: len(whole) * 4 // 5])
    result = run("track", path, *UCA)
    assert (result.returncode, clean.stderr) == (0, "")
    assert result.stderr.startswith(
        f"talktrack: {path} {'has a header' if killed else 'is cut off'}"
    )
    assert clean.stdout.startswith(result.stdout)
    last_s = float(result.stdout.splitlines()[-1].split(",")[0])
    assert last_s > (1.75 if killed else 1.25)
    with Recording(path, circle) as recording:
        assert recording.duration_s == pytest.approx(last_s, abs=0.017)
        recording.seek(RATE)
        rest = np.concatenate(list(recording.blocks()))
    np.testing.assert_array_equal(rest, decoded(whole)[RATE : round(recording.duration_s * RATE)])


def test_the_uneven_files_of_a_killed_recorder(run, tmp_path, circle):
    for number, channel in enumerate(talk(circle, 40).T):
        content = encoded(channel[: RATE + 1000 * number, None], killed=True)
        (tmp_path / f"mic{number}.wav").write_bytes(content)
    result = run("track", tmp_path, *UCA)
    assert "mic0.wav has a header that was never finished" in result.stderr
    # As a number: the prefix "40." would take an error of 0.99° upward, and none downward.
    last_row = [float(cell) for cell in result.stdout.splitlines()[-1].split(",")[:3]]
    assert last_row == [0.992, 1, pytest.approx(40, abs=0.5)]


def test_compressed_wav_is_decoded(read):
    content = encoded(NOISE, subtype="ULAW")
    np.testing.assert_array_equal(read(content), decoded(content))


@pytest.mark.parametrize("size", [1, 100, 1000, 1001])
@pytest.mark.parametrize("kind", ["w64", "wav", "flac", "caf", "aiff", "au"])
def test_what_sox_writes_to_a_pipe(read, tool, kind, size, request):
    """For W64 and CAF that is three headers: two before the audio, and one after it."""
    command = [tool("sox"), "-t", "wav", "-", "-t", kind, "-"]
    content = subprocess.run(command, input=encoded(NOISE), capture_output=True, check=True).stdout
    if kind == "caf" and request.node.callspec.params["read"] == "pipe":
        with pytest.raises(InputError, match="send WAV"):
            read(content)
    else:
        np.testing.assert_array_equal(read(content, size), decoded(encoded(NOISE)))


def test_24_bits_in_four_bytes_as_arecord_writes_them(read, tool, tmp_path):
    """ALSA's file plug-in stands for a sound card, and its converter makes the samples."""
    (tmp_path / "card.raw").write_bytes(encoded(NOISE, "RAW", "PCM_32") + bytes(10**6))
    (tmp_path / "alsa.conf").write_text(
        f'pcm.card {{ type file; slave.pcm {{ type null }} file "/dev/null"; '
        f'infile "{tmp_path}/card.raw" }}\n'
        "pcm.plugged { type linear; slave { pcm card; format S32_LE } }\n"
    )
    options = f"-q -D plugged -f S24_LE -c 3 -r {RATE} -s {len(NOISE)}".split()
    env = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    content = subprocess.check_output([tool("arecord"), *options], env=env)
    np.testing.assert_allclose(read(content)[: len(NOISE)], NOISE, atol=2**-22)


@pytest.mark.parametrize("kind", RIFFS)
@pytest.mark.parametrize("between", [b"", b"LIST\4\0\0\0INFO"], ids=["bare", "tagged"])
def test_joined_wav_files_are_not_taken_for_the_first(read, kind, between):
    content = encoded(NOISE[:1000], kind)
    with pytest.raises(InputError, match="several files"):
        read(content + between * (kind != "W64") + content)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_named_pipe_is_read_once(run, tmp_path, circle):
    (tmp_path / "file.wav").write_bytes(content := encoded(talk(circle, 40)))
    os.mkfifo(pipe := tmp_path / "pipe.wav")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert run("track", pipe, tmp_path / "file.wav", *UCA, "--out", tmp_path).returncode == 0
    assert (tmp_path / "pipe.csv").read_text() == (tmp_path / "file.csv").read_text()


@pytest.mark.parametrize(
    ("channels", "rate", "cause"),
    [
        (129, RATE, "129 channels, and the limit is 128"),
        (8, 7999, "7999 Hz"),
        (8, 384_001, "384001 Hz"),
    ],
)
def test_audio_beyond_the_limits_is_refused(read, channels, rate, cause):
    with pytest.raises(InputError, match=cause):
        read(encoded(np.zeros((4, channels)), rate=rate))
    assert read(encoded(np.zeros((4, 128)), rate=384_000)).shape == (4, 128)


def test_a_folder_of_recordings_is_not_taken_for_one(refused, tmp_path):
    for number in range(8):
        (tmp_path / f"take{number}.wav").write_bytes(encoded(NOISE))
    assert "give several recordings as FOLDER/*.wav" in refused("track", tmp_path, *UCA)


@fuzzing
@given(
    st.sampled_from([*RIFFS, "FLAC"]),
    st.lists(st.tuples(st.integers(0, 140), st.integers(0, 255)), max_size=3),
    st.none() | st.integers(0, 200),
)
def test_a_mangled_header_is_read_or_refused_by_name(read, kind, changes, end):
    content = bytearray(encoded(NOISE[:50], kind, "PCM_24"))
    for place, value in changes:
        content[place] = value
    try:
        audio = read(bytes(content[:end]))
    except InputError as error:
        assert str(error).split()[0].endswith(("sound", "stdin"))  # noqa: PT017
    else:
        assert audio.size <= len(content)


STEMS = st.sampled_from(["mic", "a_array1_mic", "é ", "", "take1-", "."])
NUMBERS = st.integers(0, 5).map(str) | st.sampled_from(["01", "٣", "10", "9" * 30, "²"])


@fuzzing
@given(st.sets(st.tuples(STEMS, NUMBERS, st.sampled_from([".wav", ".FLAC", ".txt"])), max_size=12))
def test_any_folder_gives_one_unbroken_series_or_a_message(tmp_path_factory, names):
    folder, array = tmp_path_factory.mktemp("folder"), load_array("uca:2:0.1")
    parts = {"".join(name): name for name in names}
    for name in parts:
        (folder / name).touch()
    try:
        files = [parts[path.name] for path in microphone_files(folder, array.least_channels)]
    except InputError as error:
        assert str(folder) in str(error)  # noqa: PT017
    else:
        stems, numbers, _ = zip(*files, strict=True)
        assert len(set(stems)) == 1 < len(files)
        assert int(numbers[0]) < 2
        assert set(np.diff(list(map(int, numbers)))) == {1}
