"""Run the service under uvicorn until Ctrl-C, SIGTERM or the end of stdin."""

import asyncio
import errno
import gc
import logging
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from talktrack.audio.sources import Source
from talktrack.errors import InputError
from talktrack.tracker import compile_kernels
from talktrack_server import limits
from talktrack_server.plan import Plan
from talktrack_server.routes.app import create_app
from talktrack_server.routes.gate import Access
from talktrack_server.service import Service
from talktrack_server.uvicorn_parts import SleepingServer, Wire

_log = logging.getLogger("talktrack")
_LAST_REQUESTS_S = 2
"""How long a stop waits for requests under way, such as the download of a replay's sound."""
_BROWSER_START_S = 60


def run(source: Source | None, plan: Plan, access: Access, port: int, open_view: bool) -> None:
    _log.addHandler(logging.StreamHandler(sys.stderr))
    _log.setLevel(logging.INFO)
    # uvicorn handles both signals while it serves, and then raises them again.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _bind(access.host, port) as server_socket:
        compile_kernels(plan.array, plan.settings)
        service = Service(source, plan)
        if service.replay and not plan.allow_audio:
            access = access.guarding_audio()
        asyncio.run(_serve(service, access, server_socket, open_view))
        if service.encoder.status.state == "failed":
            raise InputError(service.encoder.status.detail)


async def _serve(
    service: Service, access: Access, server_socket: socket.socket, open_view: bool
) -> None:
    config = uvicorn.Config(
        create_app(service, access),
        ws=Wire,
        ws_max_size=limits.MESSAGE_BYTES,
        ws_ping_interval=None,  # the links send their own
        ws_per_message_deflate=False,  # it would compress each frame once per client
        lifespan="off",
        log_level="error",
        access_log=False,  # a URL may hold the token
        proxy_headers=False,
        date_header=False,  # uvicorn's own main loop would keep it current
        timeout_graceful_shutdown=_LAST_REQUESTS_S,
    )
    config.load()
    server = SleepingServer(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    # A full collection would walk all of numba's objects, and hold frames back meanwhile.
    gc.freeze()

    async def stop_with_the_source() -> None:
        await service.finished.wait()
        await service.drain()
        server.stopping.set()

    async with service.running():
        port = server_socket.getsockname()[1]
        link, local_link = access.link(port), access.link(port, local=True)
        print(link, flush=True)
        if local_link != link:
            _log.info("On this machine: %s", local_link)
        _log.info("Open that link to watch. Ctrl-C stops talktrack.")
        if open_view:
            invitation = access.invite(port)
            threading.Thread(target=webbrowser.open, args=[invitation], daemon=True).start()
            asyncio.get_running_loop().call_later(_BROWSER_START_S, access.tickets.clear)
        stopping = asyncio.create_task(stop_with_the_source())
        await server.serve([server_socket])
        stopping.cancel()


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"port {port} is in use: choose another with --port") from error
        raise InputError(
            f"cannot listen on {host} port {port}: {error}. "
            "--host takes an address of this machine, or 0.0.0.0 for all of them"
        ) from error
