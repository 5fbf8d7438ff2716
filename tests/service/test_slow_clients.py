import asyncio
import signal
import socket
import time
from contextlib import aclosing
from functools import partial
from itertools import pairwise

import pytest
from websockets.exceptions import ConnectionClosed

from talktrack import demo
from talktrack_server import client as python_client
from talktrack_server import limits
from talktrack_server.delivery.link import Hangup
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.protocol import Start

LIMITS = "from talktrack_server import limits\n"


def test_a_client_that_stalls_gets_fresh_frames_and_every_event(serve, demo_rows):
    server = serve(demo.AUDIO, "--paused", "--speed", 10, prelude=LIMITS + "limits.STALL_S = 1000")
    with (
        server.client("/v1/tracks?max_lag_s=0.1", max_queue=1) as stalled,
        server.client() as reader,
    ):
        reader.send("play")
        reader.until("status", state="ended")
        stalled.until("status", state="ended")
    assert reader.rows == demo_rows
    numbers = [frame["number"] for frame in stalled.all("frame")]
    assert numbers[-1] == reader.all("frame")[-1]["number"]
    assert all(a < b for a, b in pairwise(numbers))
    # The sockets could have held every frame. Only a few old ones were let in.
    assert sum(number < 600 for number in numbers) < 3 * limits.UNCONFIRMED_MESSAGES
    for event in ("track_start", "track_end"):
        assert stalled.all(event) == reader.all(event)


def test_a_client_that_never_reads_is_told_why_and_gives_up_its_place(serve, eventually):
    prelude = LIMITS + "limits.STALL_S = 1; limits.CLIENTS = 1"
    server = serve(demo.AUDIO, "--loop", "--paused", prelude=prelude)
    with server.client(max_queue=1) as stalled:
        stalled.next()
        with server.client() as extra, pytest.raises(ConnectionClosed) as full:
            extra.next()
        eventually(lambda: server.state()["load"]["clients"] == 1)
        stalled.send("play")
        eventually(lambda: server.state()["load"]["clients"] == 0)
        with pytest.raises(ConnectionClosed) as slow:
            stalled.until("nothing")
    assert (full.value.rcvd.code, slow.value.rcvd.code) == (1013, 4008)
    assert "too slow" in slow.value.rcvd.reason
    with server.client() as successor:
        assert successor.next()["type"] == "hello"


def test_a_heartbeat_pong_is_no_receipt(serve, eventually):
    server = serve(demo.AUDIO, "--loop", "--paused", prelude=LIMITS + "limits.STALL_S = 1")
    with server.client(max_queue=1) as stalled:
        stalled.websocket.pong(time.time_ns().to_bytes(8))
        eventually(lambda: server.state()["load"]["clients"] == 1)
        stalled.send("play")
        eventually(lambda: server.state()["load"]["clients"] == 0)
        with pytest.raises(ConnectionClosed, match="nothing was read"):
            stalled.until("nothing")


def test_a_client_that_is_behind_leaves_without_reading_on(serve, demo_pcm, monkeypatch):
    """A closing handshake would wait behind the unread messages: here, for ever."""
    monkeypatch.setattr(
        python_client, "connect", partial(python_client.connect, close_timeout=None)
    )
    server = serve(demo.AUDIO, "--loop", "--speed", 4)
    start = Start(format="s16le", sample_rate_hz=16000, channels=8)

    async def leave(stream):
        async with asyncio.timeout(120), aclosing(stream):
            await anext(stream)
            await asyncio.sleep(1)

    asyncio.run(leave(python_client.listen(server.link)))
    asyncio.run(leave(python_client.push(server.link, start, [demo_pcm])))


def test_clients_that_vanish_leave_no_trace(serve, demo_pcm):
    server = serve(demo.AUDIO, "--loop", "--speed", 10)
    for path in 4 * ["/v1/tracks", "/v1/push"]:
        with server.client(path) as client:
            if path == "/v1/push":
                client.send("start", format="s16le", sample_rate_hz=16000, channels=8)
                client.websocket.send(demo_pcm[:64000].tobytes())
            client.until("frame")
            client.websocket.socket.shutdown(socket.SHUT_RDWR)
    with server.client() as last:
        last.until("load", clients=1, push_clients=0)
    status, errors = server.finish(signal.SIGTERM)
    assert status == 0
    assert "Traceback" not in errors


def test_an_outbox_is_bounded_and_never_drops_an_event_in_silence():
    outbox = Outbox(max_lag_s=60)
    outbox.put_event("first")
    for number in range(limits.QUEUED_FRAMES + 5):
        outbox.put_frame(str(number))
    assert [asyncio.run(outbox.take()) for _ in range(2)] == ["first", "5"]
    for _ in range(limits.QUEUED_EVENTS + 1):
        outbox.put_event("event")
    with pytest.raises(Hangup):
        asyncio.run(outbox.take())
