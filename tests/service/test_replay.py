import io
import json
import signal
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed

from talktrack import demo
from talktrack.output.tables import COLUMNS
from talktrack_server import protocol

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/protocol.schema.json").read_text())
DETAILS = "details=power_map,candidates,levels_dbfs"


def test_the_published_schema_is_current_and_a_track_has_the_csv_columns(bare_server):
    hint = "run  python -m talktrack_server.protocol > docs/protocol.schema.json"
    assert json.loads(bare_server.get("/v1/schema")[2]) == SCHEMA, hint
    assert tuple(protocol.Track.model_fields) == COLUMNS


def test_the_schema_loads_in_ajvs_strict_mode_and_tells_good_messages_from_bad(
    bare_server, program, require
):
    ajv = Path(sys.prefix, "node_modules/ajv/dist/2020.js")
    require(ajv.exists(), f"Ajv is not installed: npm install --no-save --prefix {sys.prefix} ajv")
    script = """
        const [schema, ...messages] = JSON.parse(require("fs").readFileSync(0));
        const ajv = new (require(process.argv[1]))({ strict: true }).addSchema(schema, "v1");
        const checks = [ajv.getSchema("v1"), ajv.getSchema("v1#/$defs/ClientMessage")];
        console.log(JSON.stringify(messages.map((message) => checks.map((is) => is(message)))));
    """
    given = json.dumps([SCHEMA, bare_server.state(), {"type": "play"}, {"type": "frame"}])
    printed = subprocess.check_output([program("node"), "-e", script, ajv], input=given, text=True)
    assert json.loads(printed) == [[True, False], [False, True], [False, False]]


def test_a_whole_replay(serve, demo_rows, demo_pcm, tmp_path):
    server = serve(demo.AUDIO, "--paused", "--speed", 20, "--record", tmp_path / "kept.wav")
    with (
        server.client() as plain,
        server.client(f"/v1/tracks?max_lag_s=60&rate_hz=100&{DETAILS}") as sparse,
    ):
        hello = plain.next()
        sparse.next()
        plain.send("play")
        plain.until("status", state="ended")
        sparse.until("status", state="ended")

    assert hello["type"] == "hello"
    assert hello["frame_rate_hz"] == 62.5
    assert hello["source"]["duration_s"] == len(demo_pcm) / 16000
    positions = np.array(json.loads(demo.ARRAY.read_text())["microphones"])
    assert np.allclose(hello["array"]["microphones_m"], positions - positions.mean(0), atol=1e-6)

    frames = plain.all("frame")
    assert plain.rows == demo_rows
    assert [frame["number"] for frame in frames] == list(range(len(demo_pcm) // 256 - 1))
    assert set(frames[0]) == {"type", "number", "time_s", "position_s", "tracks", "talker_count"}

    alive = set()
    for message in plain.seen:
        if message["type"] == "track_start":
            assert message["track"]["track_id"] not in alive
            alive.add(message["track"]["track_id"])
        elif message["type"] == "track_end":
            alive.remove(message["track"]["track_id"])
        elif message["type"] == "frame":
            assert {track["track_id"] for track in message["tracks"]} == alive
    assert not alive

    # 100 a second, at 20 times the speed, is one in each 0.2 s of audio. Events are not thinned.
    few = sparse.all("frame")
    assert [int(round(frame["time_s"] * 5, 4)) for frame in few] == list(range(len(few)))
    assert all(frame["tracks"] == frames[frame["number"]]["tracks"] for frame in few)
    assert sparse.all("track_start") == plain.all("track_start")
    assert sparse.all("track_end") == plain.all("track_end")
    for frame in few[1:]:
        end = round(frame["time_s"] * 16000)
        windowed = demo_pcm[end - 512 : end] / 32768 * np.hanning(512)[:, None]
        levels_dbfs = 10 * np.log10(np.mean(windowed**2, axis=0) / (3 / 8))
        assert np.allclose(frame["levels_dbfs"], levels_dbfs, atol=1)

    validator = jsonschema.Draft202012Validator(SCHEMA)
    for message in sparse.seen:
        validator.validate(message)
    for frame in few:  # frames are written without their model
        assert protocol.Frame(**frame).model_dump(exclude_unset=True) == frame
    assert not validator.is_valid({"type": "frame", "time_s": 1})

    assert server.get("/healthz")[0] == 200
    assert server.finish(signal.SIGINT)[0] == 0
    assert np.array_equal(soundfile.read(tmp_path / "kept.wav")[0] * 32768, demo_pcm)


def test_rotation_turns_tracks_details_and_geometry_alike(serve, track, demo_rows):
    server = serve(demo.AUDIO, "--paused", "--speed", 30, "--rotate", 100)
    with server.client(f"/v1/tracks?max_lag_s=60&{DETAILS}") as client:
        hello = client.next()
        client.send("play")
        client.until("status", state="ended")
        client.send("tune", rotate_deg=0, sensitivity=3)
        tuning = client.until("tuning")

    def apart(a, b):
        return np.abs((np.subtract(a, b) + 180) % 360 - 180)

    assert client.rows == track(demo.AUDIO, "--rotate", 100)
    turned, plain = ([row["azimuth_deg"] for row in rows] for rows in (client.rows, demo_rows))
    assert apart(np.add(turned, 100), plain).max() < 1e-6
    assert all(-180 < azimuth <= 180 for azimuth in turned)
    for message, expected_deg in ((hello, -100), (tuning, 0)):
        x, y, _ = message["array"]["microphones_m"][0]
        assert apart(np.degrees(np.arctan2(y, x)), expected_deg) < 0.01
    peaks, found = [], []
    for frame in client.all("frame"):
        if len(frame["tracks"]) == 1 and (alone := frame["tracks"][0])["active"]:
            peak_deg = np.argmax(frame["power_map"]) * 360 / len(frame["power_map"])
            peaks.append(apart(peak_deg, alone["azimuth_deg"]))
            speakers = [c["azimuth_deg"] for c in frame["candidates"] if c["is_speaker"]]
            found += apart(speakers, alone["azimuth_deg"]).tolist()
    assert np.median(peaks) < 4
    assert np.median(found) < 4
    assert server.state()["sensitivity"] == 3


def test_the_sensitivity_reaches_the_tracker(serve, demo_rows):
    server = serve(demo.AUDIO, "--paused", "--speed", 50)
    with server.client() as client:
        client.send("tune", sensitivity=0.001)
        client.send("play")
        client.until("status", state="ended")
    assert sum(row["active"] for row in client.rows) < sum(row["active"] for row in demo_rows)


def test_the_demo_loops_seeks_and_pauses_while_time_only_grows(serve, demo_pcm):
    before_unix_s, duration_s = time.time(), len(demo_pcm) / 16000
    server = serve("--no-open", name="demo")
    with server.client() as client:
        hello = client.next()
        assert before_unix_s < hello["time_zero_unix_s"] < time.time()
        client.send("seek", position_s=duration_s - 0.3)
        client.until("frame", lambda frame: frame["position_s"] > duration_s - 0.3)
        client.until("frame", lambda frame: frame["position_s"] < 0.3)
        client.send("seek", position_s=7)
        client.until("frame", lambda frame: frame["tracks"] and frame["position_s"] > 7)
        client.send("pause")
        paused = client.until("status", state="paused")
        client.until("load")
        client.until("load")
        last = client.all("frame")[-1]
        assert last["time_s"] == paused["time_s"]
        with server.client() as late:
            assert late.next()["tracks"] == last["tracks"]
        assert server.state()["run_id"] == hello["run_id"]

        # A replay cannot run ahead of the clock, however loaded the machine.
        assert last["time_s"] < time.time() - before_unix_s
        steps = [b["time_s"] - a["time_s"] for a, b in pairwise(client.all("frame"))]
        assert np.allclose(steps, 0.016)

        sound, rate = soundfile.read(io.BytesIO(server.get(f"{server.prefix}/v1/audio")[2]))
        assert rate == 16000
        assert np.corrcoef(sound, demo_pcm[:, 0])[0, 1] > 0.9999

        status, errors = server.finish(signal.SIGTERM)
        with pytest.raises(ConnectionClosed) as closed:
            client.until("nothing")
    assert (status, closed.value.rcvd.code) == (0, 1012)
    assert "Traceback" not in errors


def test_tracks_end_at_every_seek_and_loop_and_a_pause_has_its_details(serve, demo_pcm, tmp_path):
    soundfile.write(tmp_path / "a.wav", demo_pcm[: 7 * 16000], 16000)  # it ends in mid-sentence
    server = serve(tmp_path / "a.wav", "--paused", "--loop", "--speed", 2)
    with server.client() as client:
        client.send("play")
        client.until("frame", lambda frame: any(track["active"] for track in frame["tracks"]))
        client.send("pause")
        paused = client.until("status", state="paused")
        last = client.all("frame")[-1]
        with server.client(f"/v1/tracks?{DETAILS}") as late:  # nobody wanted details until now
            snapshot = late.until("snapshot")
            assert (snapshot["number"], snapshot["tracks"]) == (last["number"], last["tracks"])
            end = round(last["position_s"] * 16000)
            windowed = demo_pcm[end - 512 : end] / 32768 * np.hanning(512)[:, None]
            levels_dbfs = 10 * np.log10(np.mean(windowed**2, axis=0) / (3 / 8))
            assert np.allclose(snapshot["levels_dbfs"], levels_dbfs, atol=1)

            client.send("seek", position_s=5.5)
            assert late.until("splice", position_s=5.5)["time_s"] == paused["time_s"]
            late.until("load")
            assert len(late.all("snapshot")) == 1
        assert server.state()["tracks"] == []
        client.send("play")
        client.until("splice", position_s=0)
        client.until("frame", lambda frame: frame["position_s"] > 1)
    assert client.all("snapshot") == []
    alive, ended, lives_at_loop = set(), set(), False
    for message in client.seen:
        if message["type"] == "track_start":
            assert message["track"]["track_id"] not in ended
            alive.add(message["track"]["track_id"])
        elif message["type"] == "track_end":
            alive.remove(message["track"]["track_id"])
            ended.add(message["track"]["track_id"])
        elif message["type"] == "splice":
            assert not alive
        elif message["type"] == "frame" and message["position_s"] > 6.9:
            lives_at_loop = bool(alive)
    assert lives_at_loop


def test_a_damaged_recording_is_named(serve, tmp_path):
    path = tmp_path / "cut.flac"
    content = demo.AUDIO.read_bytes()
    path.write_bytes(content[:300_000] + content[301_000:])
    server = serve(path, "--paused", "--speed", 5)
    with server.client() as client:
        client.send("play")
        assert "cut.flac is damaged" in client.until("status", state="failed")["detail"]
    status, errors = server.finish()
    assert status == 2
    assert "cut.flac is damaged" in errors
    assert "Traceback" not in errors
