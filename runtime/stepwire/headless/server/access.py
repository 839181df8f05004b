"""What stands before every path, known or not: the origin, the operator's token, and the headers of each response.

No cookie is ever set. Each request brings its credential in a header, so another site cannot make a browser act for
someone, and no address that is logged or passed on holds a secret.
"""

from __future__ import annotations

import hmac
import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stepwire.errors import UsageError
from stepwire.headless.server.web import error_response
from stepwire.values import brief

_OPEN_PATHS = ("/", "/health", "/operator")
_OPEN_FOLDERS = ("/static/", "/g/", "/hooks/")
"""The last two ask for a credential of their own: a visitor's pass, or a signature."""
_ORIGIN = re.compile(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_UNLESS_SET = {
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cache-control": b"no-store",
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'; sandbox",
}


def listed_origins(given: Iterable[str]) -> list[str]:
    """As browsers spell them."""
    origins = [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", one.lower().rstrip("/")) for one in given]
    for origin in origins:
        if not _ORIGIN.fullmatch(origin):
            raise UsageError(f"--allow-origin takes one site, such as https://app.example.com, not {brief(origin)}.")
    return origins


def bearer_of(headers: Headers) -> str:
    scheme, _, credential = headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


class OriginGuard:
    """Refuses what a page of another site sends, and keeps a browser from treating a response as a page."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app, self._origins = app, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(one for one in _UNLESS_SET.items() if one[0] not in given)]
            await send(message)

        if scope["type"] == "lifespan" or self._admits(Headers(scope=scope)):
            await self._app(scope, receive, send_with_headers)
        else:
            refusal = "Pages of other sites may not call this server. Its operator can list one with --allow-origin."
            await error_response(403, refusal)(scope, receive, send_with_headers)

    def _admits(self, headers: Headers) -> bool:
        if (origin := headers.get("origin")) is None or origin in self._origins:
            return True
        # A proxy may change Host. The browser's own word holds all the same, since no page can set that header.
        return origin.partition("://")[2] == headers.get("host") or headers.get("sec-fetch-site") == "same-origin"


class TokenGuard:
    """Keeps everything but the open paths for the operator, and notes in `request.state` whether that is who asks."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(scope):
            await self._app(scope, receive, send)
        else:
            message = "Send the server's token in the header `Authorization: Bearer TOKEN`."
            await error_response(401, message)(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        is_operator = hmac.compare_digest(bearer_of(Headers(scope=scope)).encode(), self._token)
        scope.setdefault("state", {})["is_operator"] = is_operator
        return is_operator or scope["path"] in _OPEN_PATHS or scope["path"].startswith(_OPEN_FOLDERS)
