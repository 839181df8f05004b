"""What stands before every path, known or not: the origin, the credential, and the headers of each response.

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
from stepwire.runs.hosting.graphs import Graphs
from stepwire.runs.visitors.links import REVOKED, Links
from stepwire.values import brief

_OPEN = re.compile(r"/(|health|operator|static/[^/]+|g/[^/]+)")
"""The health check, and the pages' own files."""
_OF_A_GRAPH = re.compile(r"/g/(?P<graph>[^/]+)/(?P<rest>.*)")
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


def _bearer_of(headers: Headers) -> str:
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


class CredentialGuard:
    """Keeps all but the open paths for the operator, and a graph's own for the holders of its links too.

    `request.state.visitor` is then who is calling, or None.
    """

    def __init__(self, app: ASGIApp, token: str, links: Links, graphs: Graphs) -> None:
        self._app, self._token, self._links, self._graphs = app, token.encode(), links, graphs

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (refusal := self._refusal(scope)) is None:
            await self._app(scope, receive, send)
        else:
            await error_response(401, refusal)(scope, receive, send)

    def _refusal(self, scope: Scope) -> str | None:
        credential, state = _bearer_of(Headers(scope=scope)), scope.setdefault("state", {})
        state["visitor"] = None
        if hmac.compare_digest(credential.encode(), self._token) or _OPEN.fullmatch(scope["path"]):
            return None
        if scope["path"].startswith("/hooks/") and scope.get("method") == "POST":
            return None  # A webhook asks for a signature instead.
        if not (place := _OF_A_GRAPH.fullmatch(scope["path"])):
            return "Send the server's token in the header `Authorization: Bearer TOKEN`."
        visitor = state["visitor"] = self._links.holder_of(credential)
        graph = self._graphs.by_mark.get(visitor.link.graph) if visitor else None
        if visitor is None or graph is None or graph.name != place["graph"]:
            return REVOKED
        if not visitor.id and place["rest"] != "passes":
            return f"Exchange the link's secret for a pass first, with POST /g/{graph.name}/passes."
        return None
