"""A small client of the service. It loads no part of the tracker.

async for message in listen("http://localhost:8000", rate_hz=10):
    if isinstance(message, protocol.Frame):
        print([track.azimuth_deg for track in message.tracks])
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from http import HTTPStatus
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus, InvalidURI
from websockets.uri import parse_uri

from talktrack.errors import InputError
from talktrack_server import limits, protocol
from talktrack_server.hosts import is_loopback

_log = logging.getLogger("talktrack")
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 4.0
_SILENCE_S = 10.0
"""The server speaks every second, so a connection that is quiet for this long is dead."""
_QUEUED_MESSAGES = 4
"""Few, so that a slow reader's frames are fresh."""


async def listen(
    link: str,
    rate_hz: float | None = None,
    details: Iterable[protocol.Detail] = (),
    max_lag_s: float = limits.LAG_S,
    *,
    speech: protocol.Voices | None = None,
    turns_since_s: float | None = None,
) -> AsyncGenerator[protocol.ServerMessage]:
    """The messages of /v1/tracks, for ever. Each new connection begins with a Hello.

    `link` is what `talktrack serve` printed, token included. A refusal raises InputError.
    With `turns_since_s`, each Hello has the turns from then on. `speech` is a speaker's id or
    "all", for their audio; a Gap then follows each later Hello, for what was missed in between.
    """
    query: dict[str, object] = {
        "rate_hz": rate_hz,
        "details": ",".join(details),
        "max_lag_s": max_lag_s,
        "speech": speech,
        "turns_since_s": turns_since_s,
    }
    run_id, heard_s = "", 0.0
    async with aclosing(_reconnecting(_endpoint(link, "tracks", query))) as messages:
        async for message in messages:
            if not isinstance(message, protocol.Hello):
                heard_s = max(heard_s, getattr(message, "time_s", 0))
                yield message
                continue
            is_same_run = message.run_id == run_id
            if run_id and not is_same_run and isinstance(speech, int):
                raise InputError(f"the server has restarted: speaker {speech} may be someone else")
            yield message
            if speech and is_same_run and message.time_s > heard_s:
                yield protocol.Gap(time_s=heard_s, duration_s=round(message.time_s - heard_s, 6))
            run_id, heard_s = message.run_id, message.time_s


async def name_speaker(link: str, speaker_id: int, name: str) -> None:
    """Name a speaker for every client. An empty name takes it away. A refusal raises InputError."""
    request = protocol.Name.parse({"speaker_id": speaker_id, "name": name, "request_id": 1}, "")
    async with _connection(_endpoint(link, "tracks", {"rate_hz": 1})) as websocket:
        await websocket.send(request.model_dump_json())
        while not isinstance(_parse(await websocket.recv()), protocol.Ack):
            pass


async def _reconnecting(url: str) -> AsyncGenerator[protocol.ServerMessage]:
    retry_s = _FIRST_RETRY_S
    while True:
        try:
            async with _connection(url) as websocket:
                while True:
                    async with asyncio.timeout(_SILENCE_S):
                        text = await websocket.recv()
                    retry_s = _FIRST_RETRY_S
                    if message := _parse(text):
                        yield message
        except (OSError, ConnectionClosed, InvalidHandshake) as error:
            if retry_s == _FIRST_RETRY_S:
                _log.warning("No connection to talktrack (%s): trying again.", error)
        await asyncio.sleep(retry_s)
        retry_s = min(2 * retry_s, _LAST_RETRY_S)


async def push(
    link: str, start: protocol.Start, audio: AsyncIterable[bytes] | Iterable[bytes]
) -> AsyncGenerator[protocol.ServerMessage]:
    """Send `audio` to /v1/push, and yield the messages about it, to the last.

    It does not reconnect, since the server's tracker ends with the connection.
    """
    async with _connection(_endpoint(link, "push", {})) as websocket:
        sending = asyncio.create_task(_send_audio(websocket, start, audio))
        try:
            async for text in websocket:
                if message := _parse(text):
                    yield message
            await sending
        finally:
            sending.cancel()


async def _send_audio(
    websocket: ClientConnection,
    start: protocol.Start,
    audio: AsyncIterable[bytes] | Iterable[bytes],
) -> None:
    async def send(chunk: bytes) -> None:
        data = memoryview(chunk).tobytes()  # an array's length is not in bytes
        for begin in range(0, len(data), limits.MESSAGE_BYTES):
            await websocket.send(data[begin : begin + limits.MESSAGE_BYTES])

    try:
        await websocket.send(start.model_dump_json(exclude_none=True))
        if isinstance(audio, AsyncIterable):
            async for data in audio:
                await send(data)
        else:
            chunks = iter(audio)  # in a thread, as it may wait for a microphone
            while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
                await send(chunk)
        await websocket.send(protocol.End().model_dump_json())
    except ConnectionClosed:
        pass  # the reader learns why
    except Exception:
        await websocket.close()  # so that the reader stops, and raises this
        raise


def _endpoint(link: str, name: str, query: dict[str, object]) -> str:
    try:
        parts = urlsplit(link if "//" in link else f"//{link}")
        parse_uri(f"ws://{parts.netloc}")
    except (ValueError, InvalidURI) as error:
        raise InputError("give the link that serve printed, as http://localhost:8000") from error
    scheme = "wss" if parts.scheme in ("https", "wss") else "ws"
    root = parts.path.partition("/v1/")[0].rstrip("/")
    given = {key: value for key, value in query.items() if value is not None}
    full_query = urlencode(parse_qs(parts.query) | given, doseq=True)
    return f"{scheme}://{parts.netloc}{root}/v1/{name}?{full_query}"


@asynccontextmanager
async def _connection(url: str) -> AsyncIterator[ClientConnection]:
    is_local = is_loopback(parse_uri(url).host)
    try:
        websocket = await connect(
            url,
            proxy=None if is_local else True,  # it would see the token, and reach its own machine
            max_queue=_QUEUED_MESSAGES,
            ping_interval=None,  # a ping would wait behind pushed audio
        )
    except InvalidStatus as error:
        if error.response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise  # a proxy, while the server restarts
        raise InputError(error.response.body.decode(errors="replace").strip()) from error
    try:
        yield websocket
    finally:
        # A closing handshake would wait behind unread messages, or on a dead connection.
        websocket.transport.abort()
        await websocket.wait_closed()


def _parse(text: str | bytes) -> protocol.ServerMessage | None:
    """None for a type that this version does not know."""
    try:
        message = protocol.SERVER_MESSAGE.validate_json(text)
    except ValidationError as error:
        if error.errors()[0]["type"] == "union_tag_invalid":
            return None
        raise
    if isinstance(message, protocol.Error):
        raise InputError(message.detail)
    return message
