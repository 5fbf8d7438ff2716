"""Who may connect. The tracks tell who speaks in someone's room, and when."""

import re
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlsplit

from fastapi.security.utils import get_authorization_scheme_param
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from talktrack.errors import InputError
from talktrack_server.hosts import address_of, is_loopback

_TOKEN = re.compile(r"[!-~]{8,256}")
_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_KEY_PREFIX = re.compile(r"/key/([\w-]+)(?=/)")


@dataclass(frozen=True)
class Access:
    """Who may connect, and the links that let them."""

    host: str
    """The address that the server binds to."""
    token: str | None
    origins: tuple[str, ...]
    """Pages, other than the server's own, that may connect."""
    audio_key: str | None = None
    """Without a token, the secret that guards a replay's sound, and nothing else.

    Links have it as the path /key/SECRET/, so that a program may append v1/tracks to one.
    """
    tickets: set[str] = field(default_factory=set)
    """Each leads one browser to the view, with the secret."""

    @classmethod
    def choose(cls, host: str, token: str | None, origins: Iterable[str]) -> "Access":
        """Beyond loopback there is always a token."""
        if not host:  # as from an unset variable; to a socket it would mean every address
            raise InputError("--host is empty: give an address, such as 127.0.0.1")
        if token is not None and not _TOKEN.fullmatch(token):
            raise InputError("a token is 8 to 256 ASCII characters, with no space")
        if token is None and not is_loopback(host):
            token = secrets.token_urlsafe(16)
        return cls(host, token, tuple(map(_origin, origins)))

    def guarding_audio(self) -> "Access":
        """With a secret for a replay's sound, unless the token guards that already."""
        return self if self.token else replace(self, audio_key=secrets.token_urlsafe(16))

    @property
    def view_path(self) -> str:
        if self.audio_key:
            return f"/key/{self.audio_key}/"
        return f"/?token={quote(self.token, safe='')}" if self.token else "/"

    def link(self, port: int, local: bool = False) -> str:
        """The address of the view, for a person to open elsewhere or on this machine."""
        return self._root(port, local) + self.view_path

    def invite(self, port: int) -> str:
        """A link for a browser's command line, which other users can read: it works only once."""
        if not (self.token or self.audio_key):
            return self.link(port, local=True)
        self.tickets.add(ticket := secrets.token_urlsafe(16))
        return f"{self._root(port, local=True)}/open/{ticket}"

    def _root(self, port: int, local: bool) -> str:
        address = address_of(self.host)
        host = f"[{self.host}]" if ":" in self.host else self.host
        if address and address.is_unspecified:
            host = "localhost" if local else _own_names()[-1]
        return f"http://{host}:{port}"


class Gate:
    """ASGI middleware, for requests and websockets alike: CORS does not cover a websocket."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        listed = (urlsplit(origin).hostname for origin in access.origins)
        self._names = {access.host.lower(), *_own_names(), *listed}
        self._headers = {
            "content-security-policy": (
                "default-src 'self'; base-uri 'none'; form-action 'none'; "
                f"frame-ancestors 'self' {' '.join(access.origins)}"
            ).strip(),
            # Another page can embed the replay's audio with no Origin header.
            "cross-origin-resource-policy": "same-origin",
            "referrer-policy": "no-referrer",
            "x-content-type-options": "nosniff",
            "cache-control": "no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        # Any key leads to the tracks, so that clients follow a server that restarts with another.
        prefix = _KEY_PREFIX.match(scope["path"])
        if prefix:
            scope = {**scope, "root_path": prefix[0]}
        app = self._refusal(HTTPConnection(scope), prefix[1] if prefix else "") or self._app
        await app(scope, receive, send_with_headers if scope["type"] == "http" else send)

    def _refusal(self, request: HTTPConnection, key: str) -> PlainTextResponse | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name = re.sub(r":\d+$", "", host).strip("[]").removesuffix(".")
        token = self._access.token
        if token is None:
            # A foreign name here is DNS rebinding, or a proxy that opens loopback to the world.
            if not is_loopback(name) or any(key in request.headers for key in _PROXY_HEADERS):
                return _refuse(403, "Without --token, only this machine may connect, as localhost.")
        elif not (is_loopback(name) or address_of(name) or name in self._names):
            return _refuse(403, "This Host is unknown: list its URL with --allow-origin.")
        if origin not in (None, f"http://{host}", f"https://{host}", *self._access.origins):
            return _refuse(403, "This Origin may not connect: list it with --allow-origin.")
        if request.scope.get("method") == "OPTIONS":
            return None  # a browser's preflight has no token, and its answer no data
        path = request.scope["path"].removeprefix(request.scope["root_path"])
        if token and path.startswith("/v1/"):
            _, bearer = get_authorization_scheme_param(request.headers.get("authorization"))
            given = request.query_params.get("token", bearer)
            if not secrets.compare_digest(given.encode(), token.encode()):
                return _refuse(
                    401, "The token is missing or wrong: use the link that serve printed."
                )
        needed_key = self._access.audio_key if path.startswith("/v1/audio") else None
        if needed_key and not secrets.compare_digest(key.encode(), needed_key.encode()):
            return _refuse(
                403, "To listen, use the link that serve printed, or give serve --allow-audio."
            )
        return None


def _refuse(status: int, reason: str) -> PlainTextResponse:
    headers = {"www-authenticate": "Bearer"} if status == 401 else None
    return PlainTextResponse(reason + "\n", status, headers)


def _own_names() -> tuple[str, str, str]:
    """The last is the one that mDNS gives out."""
    full = socket.gethostname().lower()
    short = full.partition(".")[0]
    return full, short, f"{short}.local"


def _origin(text: str) -> str:
    """As a browser writes it."""
    if not (match := _ORIGIN.fullmatch(text.lower())):
        raise InputError(
            f"--allow-origin {text}: give one page's scheme, host and port, as in "
            "http://localhost:5173. Serve a local file over HTTP: any site can pose as one"
        )
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}")
