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
_REASON_BYTES = 123
"""What a close frame can hold (RFC 6455, 5.5)."""


class Hangup(Exception):
    """Ends a connection, with a code and a reason."""

    def __init__(self, code: Close, reason: str) -> None:
        self.code, self.reason = code, reason


class Wire(WebSocketsSansIOProtocol):
    """Give this to uvicorn as its `ws`."""

    def handle_connect(self, event: Request) -> None:
        self.confirmed, self.receipt = 0, asyncio.Event()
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

    def ask_receipt(self, sent: int) -> None:
        if self.is_open:
            self.conn.send_ping(sent.to_bytes(8))
            self.transport.write(b"".join(self.conn.data_to_send()))

    def handle_pong(self, event: Frame) -> None:
        if len(event.data) == 8:
            self.confirmed = max(self.confirmed, int.from_bytes(event.data))
            self.receipt.set()


class Link:
    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket
        self._wire: Wire = websocket.scope["extensions"][_EXTENSION]["wire"]
        self._sent = 0

    async def receive(self) -> str | bytes:
        message = await self._websocket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content: str | bytes = message["text"] if "text" in message else message["bytes"]
        return content

    async def send(self, text: str) -> None:
        if not self._wire.is_open:
            raise WebSocketDisconnect
        await self._websocket.send_text(text)

    async def send_counted(self, text: str) -> None:
        """Send, and now and then ask for a receipt, on which `caught_up` waits."""
        await self.send(text)
        self._sent += 1
        if self._sent % (limits.UNCONFIRMED_MESSAGES // 2) == 0:
            self._wire.ask_receipt(self._sent)

    async def caught_up(self) -> None:
        """Wait until the client has read nearly all that was sent."""
        while self._sent - self._wire.confirmed >= limits.UNCONFIRMED_MESSAGES:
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
