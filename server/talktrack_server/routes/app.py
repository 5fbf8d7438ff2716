"""The routes. The app needs uvicorn with `uvicorn_parts.Wire`, as `run.py` starts it."""

import mimetypes
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from talktrack.errors import InputError
from talktrack_server import protocol
from talktrack_server.delivery.link import Hangup, Link
from talktrack_server.routes.gate import Access, Gate
from talktrack_server.routes.preview import Preview
from talktrack_server.routes.push import push
from talktrack_server.routes.watch import watch
from talktrack_server.service import Service
from talktrack_web import STATIC

_UNHEALTHY = ("starting", "disconnected", "failed")

# Windows's registry may call it text/plain, and a browser refuses such a module.
mimetypes.add_type("text/javascript", ".js")


def create_app(service: Service, access: Access) -> Gate:
    app = FastAPI(openapi_url=None)
    app.add_middleware(
        CORSMiddleware, allow_origins=access.origins, allow_headers=["authorization"]
    )
    preview = service.replay and Preview(service.replay.recording, service.plan.array)

    @app.get("/healthz")
    async def health() -> JSONResponse:
        state = service.encoder.status.state
        return JSONResponse({"state": state}, 503 if state in _UNHEALTHY else 200)

    @app.get("/open/{ticket}")
    async def open_view(ticket: str) -> Response:
        if ticket not in access.tickets:
            return PlainTextResponse("This link is spent: open the one that was printed.\n", 403)
        access.tickets.remove(ticket)
        return RedirectResponse(access.view_path)

    @app.get("/v1/state")
    async def state() -> protocol.ServiceState:
        return protocol.ServiceState(
            **dict(service.encoder.hello()), load=service.encoder.load.newest
        )

    @app.get("/v1/schema")
    def schema() -> dict[str, Any]:
        return protocol.schema()

    @app.get("/v1/audio")
    def audio(request: Request) -> Response:
        if not preview:
            raise HTTPException(404, "only a replayed recording can be listened to")
        try:
            return preview.respond(request.headers.get("range", ""))
        except InputError as error:
            raise HTTPException(500, str(error)) from error

    @app.websocket("/v1/tracks")
    async def tracks(websocket: WebSocket) -> None:
        await _converse(websocket, lambda link: watch(link, websocket.query_params, service))

    @app.websocket("/v1/push")
    async def pushed(websocket: WebSocket) -> None:
        await _converse(websocket, lambda link: push(link, service))

    @app.websocket("/{_:path}")
    async def elsewhere(websocket: WebSocket) -> None:
        await websocket.send_denial_response(PlainTextResponse("use /v1/tracks or /v1/push", 404))

    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return Gate(app, access)


async def _converse(websocket: WebSocket, talk: Callable[[Link], Awaitable[None]]) -> None:
    """Whatever ends the talk, the client learns why."""
    link, ending = Link(websocket), Hangup(protocol.Close.DONE, "")
    try:
        await websocket.accept()
        await talk(link)
    except* WebSocketDisconnect:
        pass
    except* Hangup as group:
        ending = next(error for error in group.exceptions if isinstance(error, Hangup))
    except* InputError as group:
        ending = Hangup(protocol.Close.BAD_MESSAGE, str(group.exceptions[0]))
        with suppress(WebSocketDisconnect):  # a close frame holds only the start of a reason
            await link.send(protocol.Error(detail=ending.reason).model_dump_json())
    await link.close(ending.code, ending.reason)
