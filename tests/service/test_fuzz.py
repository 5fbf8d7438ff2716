"""Random requests and random audio, sent to a server of the test's own."""

import json
import signal
from contextlib import suppress
from urllib.parse import urlencode

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from talktrack import demo
from talktrack.arrays.presets import PRESETS
from talktrack_server import protocol

SCHEMA = jsonschema.Draft202012Validator(protocol.schema())
EDGES = [0, -0.0, -1, 5e-324, 1e-9, 0.01, 60, 360, -360, 1000, 2**31, 2**63, 10**400, 1e308]
numbers = st.sampled_from(EDGES) | st.floats() | st.floats(0, 30) | st.integers()
words = st.text(max_size=8) | st.sampled_from(["\ud800", "\0", "é" * 200, "1", "nan", "power_map"])
junk = st.recursive(
    st.none() | st.booleans() | numbers | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)
details = st.lists(st.sampled_from(["power_map", "candidates", "levels_dbfs"]))
voices = st.sampled_from(["all", 1, 2, None])
coordinates = st.floats(-0.3, 0.3) | st.sampled_from([0, 0.002, 0.1])
arrays = (
    st.sampled_from([*PRESETS, "uca:2:0.001", "uca:2:0.5", "uca:3:0.002", "uca:16:0.49", "uca:٨:1"])
    | st.sampled_from(["uca:8:" + "9" * 400, "uca:4:0.032", "uca:8:0.1"])
    | st.builds("uca:{}:{}".format, st.integers(0, 17), numbers)
    | st.fixed_dictionaries(
        {"microphones": st.lists(st.tuples(*[coordinates] * 3), min_size=2, max_size=5)},
        optional={"channels": st.lists(numbers, max_size=5), "name": words},
    )
    | st.fixed_dictionaries({"microphones": st.lists(st.tuples(*[numbers] * 3), max_size=3)})
)


def message(type, **keys):
    return st.fixed_dictionaries({"type": st.just(type)}, optional=keys)


def spoiled(messages):
    """As JSON: whole, with a key replaced or added, or cut short."""

    @st.composite
    def spoil(draw):
        values = draw(messages)
        return json.dumps(values | {draw(st.sampled_from([*values]) | words): draw(junk)})

    whole = messages.map(json.dumps)
    return whole | spoil() | st.builds(lambda text, end: text[:end], whole, st.integers(0, 40))


requests = (
    spoiled(
        message("subscribe", rate_hz=numbers, max_lag_s=numbers, details=details)
        | message("subscribe", speech=voices | numbers | words)
        | st.builds(dict, type=st.just("name"), speaker_id=st.just(1) | numbers, name=words)
        | message("tune", sensitivity=numbers, rotate_deg=numbers)
        | message("seek", position_s=numbers)
        | st.sampled_from([{"type": type} for type in ("play", "pause", "end", "start")])
    )
    | junk.map(json.dumps)
    | st.binary(max_size=9)
    | st.sampled_from(["[" * 16000, "9" * 16000, " " * 20000])
)
queries = st.fixed_dictionaries(
    {}, optional={"speech": voices | numbers | words, "turns_since_s": numbers | words}
)


@st.composite
def streams(draw):
    """A start that is often valid, and bytes for it."""
    array = draw(arrays)
    count = draw(st.integers(1, 65))
    with suppress(ValueError, KeyError, TypeError):
        count = PRESETS[array].least_channels if array in PRESETS else int(array.split(":")[1])
    start = {
        "type": "start",
        "format": draw(st.sampled_from(["s16le", "s24le", "s32le", "f32le"])),
        "sample_rate_hz": draw(st.sampled_from([8000, 8001, 11025, 16000, 44100, 384_000])),
        "channels": len(array["microphones"]) if isinstance(array, dict) else count,
        "array": array,
        "details": draw(details),
        "speech": draw(voices),
    }
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    shape = 4000, max(start["channels"], 1)
    sizes = st.sampled_from([0, 1e-44, 1e-20, 1e-3, 1, 9e11, 3e38, np.inf, np.nan])
    pieces = (
        st.binary(max_size=9)
        | st.just(rng.bytes(100_000))
        | sizes.map(lambda size: np.full(shape, size, "<f4").tobytes())
        | sizes.map(lambda size: (size * rng.uniform(-1, 1, shape)).astype("<f4").tobytes())
    )
    text = draw(st.just(json.dumps(start)) | st.just(json.dumps(start)) | spoiled(st.just(start)))
    return [text, *draw(st.lists(pieces, max_size=5))]


def assert_unharmed(server):
    assert server.get("/healthz")[0] == 200
    status, log = server.finish(signal.SIGTERM)
    assert status == 0
    assert "Traceback" not in log, log
    assert "Warning" not in log, log


def assert_well_formed(messages):
    for type in {message["type"] for message in messages}:
        SCHEMA.validate([message for message in messages if message["type"] == type][-1])
    for message in messages:
        protocol.SERVER_MESSAGE.validate_python(message)  # NaN is sent as null, which fails here


def test_no_request_ends_the_connection_or_the_replay(serve):
    server = serve(demo.AUDIO, "--loop", "--allow-audio")
    with server.client() as client:
        client.until("speakers", lambda message: message["speakers"])

    @settings(max_examples=25)
    @given(st.lists(requests, min_size=1, max_size=4), queries)
    def ask(texts, query):
        with server.client(f"/v1/tracks?{urlencode(query, errors='replace')}") as asking:
            assert asking.next()["type"] in ("hello", "error")
        with server.client("/v1/tracks?turns_since_s=0") as client:
            for text in texts:
                client.websocket.send(text)
            client.send("the last")
            client.until("error", lambda error: "the last" in error["detail"])
        assert_well_formed(asking.seen + client.seen)

    ask()
    with server.client() as client:
        client.send("play")
        client.until("frame")
    assert_unharmed(server)


def test_any_pushed_stream_is_tracked_or_refused_with_its_cause(serve):
    server, endings = serve("--allow-audio"), []

    @settings(max_examples=40)
    @given(streams())
    def push(messages):
        with server.client("/v1/push") as client:
            with suppress(ConnectionClosed):
                for message in messages:
                    client.websocket.send(message)
                client.send("end")
            with pytest.raises(ConnectionClosed) as closed:
                client.until("nothing")
        assert_well_formed(client.seen)
        endings.append((closed.value.rcvd.code, client.seen[-1]["type"]))
        assert endings[-1] in {(1000, "status"), (1008, "error")}

    push()
    assert len(set(endings)) == 2
    assert_unharmed(server)
