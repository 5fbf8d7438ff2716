"""All that extends uvicorn's undocumented parts. A test fails when those change."""

import asyncio
import socket
from types import FrameType

import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State

from talktrack_server import limits

EXTENSION = "talktrack.wire"
"""The key under which a websocket's ASGI scope holds its `Wire`."""
_RECEIPT_BYTES = 8


class SleepingServer(uvicorn.Server):
    """Sleeps until it is stopped. uvicorn's own wakes ten times a second to look.

    benchmarks/private_parts.py measures what that costs.
    """

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping, self._loop = asyncio.Event(), asyncio.get_running_loop()

    async def main_loop(self) -> None:
        await self.stopping.wait()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.stopping.set)


class Wire(WebSocketsSansIOProtocol):
    """A websocket that counts what its client has read. Give this to uvicorn as its `ws`.

    A client answers a ping only after reading what came before it, so pongs serve as receipts.
    ASGI has no pings.
    """

    def handle_connect(self, event: Request) -> None:
        self.sent, self.confirmed, self.receipt = 0, 0, asyncio.Event()
        # asyncio leaves Nagle's algorithm on for the sockets of socket.create_server.
        self.transport.get_extra_info("socket").setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, True
        )
        super().handle_connect(event)
        if self.response.status_code == 101:
            self.scope["extensions"][EXTENSION] = {"wire": self}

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
