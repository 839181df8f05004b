"""The debug protocol over HTTP, to a `stepwire serve`."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import cast
from urllib.parse import quote

import httpx

from stepwire.debug.client import Client, Disconnected
from stepwire.debug.protocol import Reply
from stepwire.errors import UsageError
from stepwire.values import Json

_PATIENCE = 10.0


class Remote(Client):
    def __init__(self, address: str, token: str) -> None:
        super().__init__()
        self.address = address if "://" in address else f"http://{address}"
        if not (token.isascii() and token.isprintable() and token):
            raise UsageError("Give the server's token: STEPWIRE_TOKEN, or the one that it printed when it started.")
        try:
            headers = {"Authorization": f"Bearer {token}"}
            by_proxy = httpx.URL(self.address).host not in ("127.0.0.1", "localhost", "::1")  # No proxy reaches these.
            self._http = httpx.AsyncClient(
                base_url=self.address, headers=headers, timeout=_PATIENCE, trust_env=by_proxy
            )
        except httpx.InvalidURL as error:
            raise UsageError(f"'{address}' is not an address such as 127.0.0.1:8000: {error}") from None
        self._listening = asyncio.ensure_future(self._listen())

    async def ready(self) -> None:
        """Wait for the server's greeting, or raise the reason that there is none."""
        try:
            await asyncio.wait_for(self.greeted, _PATIENCE)
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise Disconnected(f"{self.address} does not answer as a Stepwire server.") from None
            raise

    def close(self) -> None:
        self._listening.cancel()

    async def _listen(self) -> None:
        try:
            quiet = httpx.Timeout(_PATIENCE, read=None)
            async with self._http.stream("GET", "/debug/events", timeout=quiet) as response:
                self._check(response)
                parts: list[bytes] = []
                async for chunk in response.aiter_bytes():  # `aiter_lines` would also split at a U+2028 in a value.
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        line, parts = b"".join([*parts, end]), []
                        if line.startswith(b"data: "):
                            self.receive(line[6:])
                    parts.append(rest)
        except (httpx.HTTPError, UsageError) as error:
            if not self.greeted.done():
                self.greeted.set_exception(error if isinstance(error, UsageError) else self._unreachable(error))
        finally:
            self.receive(None)
            with suppress(httpx.HTTPError):
                await self._http.aclose()

    async def answer(self, run: str, step: str, value: Json) -> None:
        """A served run that only waits has left the server's memory, so its answer resumes it."""
        await self._send("POST", f"/runs/{quote(run, safe='')}/answers", {"answers": {step: value}, "background": True})

    async def questions(self, limit: int) -> tuple[list[Json], int]:
        """The oldest of the server's open questions, and the number of them all."""
        listed = await self._send("GET", f"/questions?limit={limit}")
        return listed["questions"], listed["total"]

    async def delete_conversation(self, graph: str, conversation: str) -> int:
        """`graph` is its name on the server. Give the number of runs that went with the conversation."""
        path = f"/graphs/{quote(graph, safe='')}/conversations/{quote(conversation, safe='').replace('.', '%2E')}"
        return int((await self._send("DELETE", path))["runs"])

    async def _exchange(self, request: dict[str, Json]) -> Reply:
        return cast(Reply, await self._send("POST", "/debug", request))

    async def _send(self, method: str, path: str, body: Json = None) -> Json:
        if self._http.is_closed:
            raise Disconnected(f"The connection to {self.address} has ended.")
        try:
            response = await self._http.request(method, path, json=body)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None
        self._check(response)
        return response.json()

    def _check(self, response: httpx.Response) -> None:
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise UsageError(f"{self.address} refused the token.")
        if not response.is_success:
            reason = f"{response.status_code} {response.reason_phrase}."
            with suppress(httpx.ResponseNotRead, ValueError, LookupError, TypeError):
                reason = response.json()["error"]["message"]
            raise UsageError(f"{self.address} answered: {reason}")

    def _unreachable(self, error: Exception) -> Disconnected:
        return Disconnected(f"Cannot reach {self.address}: {error or type(error).__name__}")
