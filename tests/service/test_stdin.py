import io
import signal

import numpy as np
import pytest
import soundfile

from talktrack import demo

RAW = ("-", "--format", "s16le", "--rate", 16000)
SECONDS = 2.5


def write(server, data):
    while data:
        data = data[server.process.stdin.write(data[:1001]) :]


def wav(pcm):
    file = io.BytesIO()
    soundfile.write(file, pcm, 16000, format="WAV")
    return file.getvalue()


@pytest.fixture(scope="module")
def pcm(demo_pcm):
    return demo_pcm[: round(SECONDS * 16000)]


def test_raw_pcm_gives_the_rows_of_track_and_its_end_stops_the_server(serve, pcm, demo_rows):
    server = serve(*RAW)
    with server.client() as client:
        client.next()
        write(server, pcm.tobytes())
        server.process.stdin.close()
        client.until("status", state="ended")
    assert client.rows == [row for row in demo_rows if row["time_s"] <= SECONDS] != []
    assert server.finish()[0] == 0


def test_a_wav_stream_is_recorded_and_a_kill_leaves_it_readable(serve, pcm, tmp_path, eventually):
    path, data = tmp_path / "new folder" / "kept é.wav", wav(pcm)
    server = serve("-", "--record", path, stdin=data[:4140])
    write(server, data[4140 : -16 * 4000])
    eventually(lambda: path.stat().st_size > 32 * 32000)
    server.finish(signal.SIGKILL)
    kept, rate = soundfile.read(path)
    assert rate == 16000
    assert len(kept) > 30000
    assert np.array_equal(kept * 32768, pcm[: len(kept)])


def test_a_full_disk_ends_the_recording_and_not_the_tracking(serve, pcm, tmp_path):
    server = serve(*RAW, "--record", tmp_path / "kept.wav")
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("a running process's files can be limited only on Linux")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_001, 100_001))
    with server.client() as client:
        assert client.next()["status"]["recording"]
        write(server, pcm[:16000].tobytes())
        assert "the recording stopped" in client.until("status", recording=False)["warning"]
        write(server, pcm[16000:].tobytes())
        client.until("frame", lambda frame: frame["time_s"] > 2)
    # stdin is still open: a thread that waits on it must not hold up the exit.
    assert server.finish(signal.SIGTERM)[0] == 0
    kept = soundfile.read(tmp_path / "kept.wav")[0]
    assert 2000 < len(kept) <= 100_001 // 32
    assert np.array_equal(kept * 32768, pcm[: len(kept)])


HELD_UP = """
import time
from talktrack.audio import sources
from talktrack.tracker import Tracker
sources.BACKLOG_S = 0.5
ends, end, skip = [], sources.Backlog.end, Tracker.skip
sources.Backlog.end = lambda *arguments: ends.append(end(*arguments))
def skip_once_stdin_has_ended(*arguments):
    while not ends:
        time.sleep(0.01)
    skip(*arguments)
Tracker.skip = skip_once_stdin_has_ended
"""


def test_capture_does_not_wait_for_a_tracker_that_is_held_up(serve, pcm):
    server = serve(*RAW, prelude=HELD_UP)
    with server.client() as client:
        client.next()
        write(server, pcm.tobytes())
        server.process.stdin.close()
        client.until("status", state="ended")
    [gap] = client.all("gap")
    assert gap["time_s"] == client.all("frame")[-1]["time_s"] < 0.7
    assert gap["time_s"] + gap["duration_s"] == pytest.approx(SECONDS, abs=0.016)


def test_a_wav_header_is_not_taken_for_samples(serve, pcm):
    status, errors = serve(*RAW, stdin=wav(pcm)[:8192]).finish()
    assert status == 2
    assert "WAV header" in errors


def test_an_existing_file_is_never_overwritten_unasked(talktrack, tmp_path, pcm):
    path = tmp_path / "precious.wav"
    path.write_bytes(wav(pcm))
    common = "serve", "--array", demo.ARRAY, "--port", 0, "--record", path
    for arguments, cause in [((demo.AUDIO,), "exists"), ((path, "--overwrite"), "also an input")]:
        result = talktrack(*common, *arguments)
        assert (result.returncode, cause in result.stderr) == (2, True)
    with path.open("rb") as stdin:
        assert "also an input" in talktrack(*common, "-", "--overwrite", stdin=stdin).stderr
    assert path.read_bytes() == wav(pcm)
