"""One websocket, with the means to tell how far its client has read.

A send returns once the bytes are in a buffer, and the buffers on the way to a stalled client hold
minutes of frames. A client answers a ping only after reading what came before it, so pongs serve
as receipts. ASGI has no pings, which is why uvicorn's protocol is extended.
"""

import asyncio
import socket
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State

from talktrack_server import limits
from talktrack_server.protocol import Close

_EXTENSION = "talktrack.wire"
_RECEIPT_BYTES = 8
_REASON_BYTES = 123
"""What a close frame can hold (RFC 6455, 5.5)."""


class Hangup(Exception):
    """Ends a connection, with a code and a reason."""

    def __init__(self, code: Close, reason: str) -> None:
        self.code, self.reason = code, reason


class Wire(WebSocketsSansIOProtocol):
    """Give this to uvicorn as its `ws`."""

    def handle_connect(self, event: Request) -> None:
        self.sent, self.confirmed, self.receipt = 0, 0, asyncio.Event()
        # asyncio leaves Nagle's algorithm on for the sockets of socket.create_server.
        self.transport.get_extra_info("socket").setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, True
        )
        super().handle_connect(event)
        if self.response.status_code == 101:
            self.scope["extensions"][_EXTENSION] = {"wire": self}

    @property
    def is_open(self) -> bool:
        """The client may have gone, or uvicorn have closed it for an oversized message."""
        return self.conn.state is State.OPEN and not self.transport.is_closing()

    def write(self, text: str) -> None:
        """Send at once, however full the buffer is, and now and then ask for a receipt."""
        self.conn.send_text(text.encode())
        self.sent += 1
        if self.sent % (limits.UNCONFIRMED_MESSAGES // 2) == 0:
            self.conn.send_ping(self.sent.to_bytes(_RECEIPT_BYTES))
        self.transport.write(b"".join(self.conn.data_to_send()))

    def handle_pong(self, event: Frame) -> None:
        """A client may also send pongs of its own, as a heartbeat."""
        count = int.from_bytes(event.data)
        if len(event.data) == _RECEIPT_BYTES and self.confirmed < count <= self.sent:
            self.confirmed = count
            self.receipt.set()


class Link:
    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket
        self._wire: Wire = websocket.scope["extensions"][_EXTENSION]["wire"]

    async def receive(self) -> str | bytes:
        message = await self._websocket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content: str | bytes = message["text"] if "text" in message else message["bytes"]
        return content

    async def send(self, text: str) -> None:
        """Waits while the buffers are full."""
        if not self._wire.is_open:
            raise WebSocketDisconnect
        await self._websocket.send_text(text)

    def send_counted(self, text: str) -> None:
        """Never waits: await `caught_up` first."""
        if not self._wire.is_open:
            raise WebSocketDisconnect
        self._wire.write(text)

    async def caught_up(self) -> None:
        """Wait until the client has read nearly all that was sent."""
        while self._wire.sent - self._wire.confirmed >= limits.UNCONFIRMED_MESSAGES:
            self._wire.receipt.clear()
            try:
                async with asyncio.timeout(limits.STALL_S):
                    await self._wire.receipt.wait()
            except TimeoutError:
                reason = f"too slow: nothing was read for {limits.STALL_S:g} s"
                raise Hangup(Close.TOO_SLOW, reason) from None

    async def close(self, code: Close, reason: str) -> None:
        if not self._wire.writable.is_set():  # a close frame would wait behind the rest, for ever
            self._wire.transport.abort()
        elif self._wire.is_open:
            with suppress(WebSocketDisconnect):
                short = reason.encode()[:_REASON_BYTES].decode(errors="ignore")
                await self._websocket.close(code, short)
