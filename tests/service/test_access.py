import asyncio
import json
import os
import signal
import socket
import urllib.request
from contextlib import aclosing
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from talktrack import demo
from talktrack.errors import InputError
from talktrack_server import limits, protocol
from talktrack_server.client import listen
from talktrack_server.routes.gate import Access


def handshake(server, path="/v1/tracks", host=None, **options):
    """The HTTP status. Whatever `host` says, the socket goes to the server on loopback."""
    with socket.create_connection(("127.0.0.1", server.port)) as own:
        try:
            with connect(f"ws://{host or server.address}{path}", sock=own, **options):
                return 101
        except InvalidStatus as error:
            return error.response.status_code


@pytest.mark.parametrize(
    "origin",
    ["https://other.example", "null", "http://localhost:5174", "http://localhost:5173.example", ""],
)
def test_no_other_page_can_listen_in(bare_server, origin):
    assert handshake(bare_server, origin=origin) == 403
    assert handshake(bare_server, "/v1/push", origin=origin) == 403
    assert bare_server.get("/v1/state", Origin=origin)[0] == 403


def test_the_own_page_a_listed_page_and_programs_can(bare_server):
    assert bare_server.link.startswith("http://127.0.0.1:")
    for origin in (None, f"http://{bare_server.address}", "http://localhost:5173"):
        assert handshake(bare_server, origin=origin) == 101
    status, headers, _ = bare_server.get("/v1/state", Origin="http://localhost:5173")
    assert (status, headers["access-control-allow-origin"]) == (200, "http://localhost:5173")
    assert headers["cross-origin-resource-policy"] == "same-origin"
    assert handshake(bare_server, "/elsewhere") == 404
    assert bare_server.get("/v1/audio")[0] == 404


@pytest.mark.parametrize("name", ["rebound.example", "localhost.example", "127.0.0.1.example"])
def test_a_rebound_name_is_refused_though_its_origin_matches(bare_server, name):
    host = f"{name}:{bare_server.port}"
    assert handshake(bare_server, host=host, origin=f"http://{host}") == 403
    assert bare_server.get("/v1/state", Host=host)[0] == 403


def test_a_proxy_cannot_open_a_server_that_has_no_token(bare_server):
    assert bare_server.get("/v1/state", **{"X-Forwarded-For": "192.0.2.1"})[0] == 403


def test_a_token_guards_all_data(serve):
    server = serve("--token", "s3cret&more", "--allow-origin", "https://talk.example:443/")
    query = "?" + server.link.partition("?")[2]
    for wrong in ("", "?token=", "?token=s3cret", "?token=%C3%A9"):
        for path in ("/v1/tracks", "/v1/push"):
            assert handshake(server, path + wrong) == 401
        for path in ("/v1/state", "/v1/audio", "/key/any/v1/state", "/key/any/v1/audio"):
            assert server.get(path + wrong)[0] == 401
    assert handshake(server, "/v1/tracks" + query) == 101
    for scheme in ("Bearer", "bearer"):
        header = {"Authorization": f"{scheme} s3cret&more"}
        assert handshake(server, additional_headers=header) == 101
    assert server.get("/healthz")[0] == server.get("/")[0] == 200

    path, own_name = "/v1/tracks" + query, f"{socket.gethostname().split('.')[0]}.local"
    assert handshake(server, path, own_name, origin=f"http://{own_name.lower()}") == 101
    assert handshake(server, path, "talk.example", origin="https://talk.example") == 101
    assert handshake(server, path, "rebound.example") == 403
    assert handshake(server, path, origin="https://other.example") == 403
    server.process.terminate()
    assert "s3cret" not in server.finish()[1]


def test_the_demo_takes_its_token_from_the_environment_too(serve):
    server = serve("--no-open", name="demo", env=os.environ | {"TALKTRACK_TOKEN": "from-compose"})
    assert (handshake(server), handshake(server, "/v1/tracks?token=from-compose")) == (401, 101)


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGKILL])
def test_a_replays_sound_needs_the_printed_link_and_leaves_no_copy(serve, tmp_path, stop):
    server = serve(demo.AUDIO, "--paused", env=os.environ | {"TMPDIR": str(tmp_path)})
    for path in ("/v1/audio", "/key/guessed/v1/audio", "/v1/audio?token=", "/v1/audio/"):
        status, _, reason = server.get(path)
        assert (status, b"link that serve printed" in reason) == (403, True)
    status, _, whole = server.get(f"{server.prefix}/v1/audio")
    assert (status, whole[:4]) == (200, b"RIFF")
    assert server.prefix.split("/")[2] not in json.dumps(server.state())
    # The tracks need no key, or an old one. A path may be appended to the link.
    for prefix in ("", "/key/stale", server.prefix):
        assert handshake(server, f"{prefix}/v1/tracks") == 101
        assert server.get(f"{prefix}/v1/state")[0] == server.get(f"{prefix}/main.js")[0] == 200
    assert server.link == f"http://{server.address}{server.prefix}/"
    assert not list(tmp_path.iterdir())
    server.finish(stop)
    assert not list(tmp_path.iterdir())


def test_allow_audio_opens_the_sound_to_all_in_any_range_of_bytes(serve, demo_pcm, tmp_path):
    demo_pcm.tofile(tmp_path / "a.raw")
    raw = tmp_path / "a.raw", "--format", "s16le", "--rate", 16000
    server = serve(*raw, "--paused", "--allow-audio")
    assert server.link == f"http://{server.address}/"
    whole = server.get("/v1/audio")[2]
    size = len(whole)
    assert size == 44 + 2 * len(demo_pcm)
    ranges = {"0-1": (0, 2), "100-299999": (100, 300_000), "7-": (7, size), "-5": (size - 5, size)}
    for asked, (start, stop) in (ranges | {f"9-{2 * size}": (9, size)}).items():
        status, headers, part = server.get("/v1/audio", Range=f"bytes={asked}")
        assert (status, part) == (206, whole[start:stop])
        assert headers["content-range"] == f"bytes {start}-{stop - 1}/{size}"
    assert server.get("/v1/audio", Range=f"bytes={size}-")[0] == 416
    assert server.get("/v1/audio", Range="bytes=0-1,5-6")[::2] == (200, whole)


@pytest.mark.parametrize("arguments", [("--token", "s3cret&more"), (demo.AUDIO, "--paused")])
def test_the_browsers_command_line_has_no_secret_and_its_link_works_once(serve, arguments):
    server = serve("--open", *arguments, env=os.environ | {"BROWSER": "echo %s"})
    link = server.process.stdout.readline().decode().strip()
    assert "s3cret" not in link
    assert "/key/" not in link
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link) as page:
        assert page.url == server.link
    assert server.get(urlsplit(link).path)[0] == server.get("/open/guessed")[0] == 403


def test_the_python_client_asks_no_proxy_for_this_machine(bare_server, monkeypatch):
    async def hello():
        async with asyncio.timeout(20), aclosing(listen(bare_server.link)) as messages:
            return await anext(messages)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert asyncio.run(hello()).type == "hello"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "pi.local"])
def test_beyond_loopback_a_token_is_made_and_is_in_the_link(host):
    first, second = Access.choose(host, None, ()), Access.choose(host, None, ())
    assert len(first.token) >= 20
    assert first.token != second.token
    name = host if "." in host and host != "0.0.0.0" else ".local"
    assert first.link(8000).endswith(f"{name}:8000/?token={first.token}")


@pytest.mark.parametrize("origin", ["*", "null", "file:///a.html", "a.example", "http://a/b"])
def test_an_origin_that_would_let_anyone_in_or_match_nothing_is_refused(origin):
    with pytest.raises(InputError, match="scheme, host and port"):
        Access.choose("127.0.0.1", None, [origin])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("not json", "Invalid JSON"),
        ("[" * 10_000, "Invalid JSON"),
        ('{"type": "dance"}', "subscribe"),
        ('{"type": "tune", "sensitivity": NaN}', "sensitivity"),
        ('{"type": "subscribe", "rate_hz": 0}', "rate_hz"),
        ('{"type": "subscribe", "details": ["audio"]}', "power_map"),
        ('{"type": "pause"}', "only in the replay"),
        ('{"type": "end"}', "/v1/push"),
        (b"\0\1", "/v1/push"),
        (" " * (limits.TEXT_CHARACTERS + 1), "at most"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_malformed_request_is_answered_and_the_connection_goes_on(bare_server, message, cause):
    with bare_server.client() as client:
        client.websocket.send(message)
        assert cause in client.until("error")["detail"]
        client.send("tune")
        assert client.until("tuning")["sensitivity"] == 1


def test_a_bad_query_is_explained(bare_server):
    with bare_server.client("/v1/tracks?rate=5") as client:
        assert "did you mean rate_hz" in client.next()["detail"]


@pytest.mark.parametrize("path", ["/v1/tracks", "/v1/push"])
def test_an_oversized_message_closes_only_its_connection(bare_server, path):
    with bare_server.client(path) as client:
        # Only the header of a binary frame, so that no unread data turns the close into a reset.
        client.websocket.socket.sendall(b"\x82\xff" + (limits.MESSAGE_BYTES + 1).to_bytes(8))
        with pytest.raises(ConnectionClosed) as closed:
            client.until("nothing")
    assert closed.value.rcvd.code == 1009
    assert bare_server.get("/healthz")[0] == 200


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"microphones": inner}),
)
KEYS = sorted({key for model in protocol.ClientMessage.__args__ for key in model.model_fields})


@given(
    st.sampled_from(["subscribe", "tune", "seek", "start", "pause"]),
    st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4),
)
def test_any_request_survives_a_round_trip_or_is_refused_in_words(type, values):
    try:
        request = protocol.parse_request(json.dumps({"type": type, **values}))
    except InputError as error:
        outcome = ": " in str(error)
    else:
        outcome = protocol.parse_request(request.model_dump_json()) == request
    assert outcome
