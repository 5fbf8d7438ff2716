"""One websocket, with the means to tell how far its client has read.

A send returns once the bytes are in a buffer, and the buffers on the way to a stalled client hold
minutes of frames. So what is sent is counted against the receipts that `Wire` asks for.
"""

import asyncio
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect

from talktrack_server import limits
from talktrack_server.protocol import Close
from talktrack_server.uvicorn_parts import EXTENSION, Wire

_REASON_BYTES = 123
"""What a close frame can hold (RFC 6455, 5.5)."""


class Hangup(Exception):
    """Ends a connection, with a code and a reason."""

    def __init__(self, code: Close, reason: str) -> None:
        self.code, self.reason = code, reason


class Link:
    """The server's end of one websocket."""

    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket
        self._wire: Wire = websocket.scope["extensions"][EXTENSION]["wire"]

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
