import asyncio
import socket

import pytest
import uvicorn
from starlette.requests import Request
from starlette.responses import Response

from stepwire.headless.server import connections

PATIENCE = 1.0
HEAD = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"


async def slow_echo(scope, receive, send):
    body = b"".join([message.get("body", b"") async for message in _until_complete(receive)])
    if Request(scope).url.path == "/slow":
        await asyncio.sleep(3 * PATIENCE)
    await Response(f"got {len(body)}")(scope, receive, send)


async def _until_complete(receive):
    while (message := await receive()).get("more_body"):
        yield message
    yield message


@pytest.fixture
def reply_to(monkeypatch):
    """Sends `first`, then `piece` so many times at a steady pace. Gives all that came before the server closed."""
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", PATIENCE)

    async def exchange(first, piece=b"", times=0):
        config = uvicorn.Config(
            slow_echo, http=connections.TimedConnection, lifespan="off", log_config=None, timeout_keep_alive=1
        )
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            reading = asyncio.create_task(reader.read())
            writer.write(first)
            for _ in range(times):
                if (await asyncio.wait([reading], timeout=PATIENCE / 10))[0]:
                    break
                writer.write(piece)
            [reply] = await asyncio.gather(reading, return_exceptions=True)
            writer.close()
            server.should_exit = True
            await serving
        return b"" if isinstance(reply, ConnectionError) else reply

    return lambda *arguments: asyncio.run(exchange(*arguments))


@pytest.mark.parametrize(
    "sent",
    [(b"",), (b"POST / HT",), (HEAD % 10 + b"{",), (b"GET / HTTP/1.1\r\nA: ", b"a", 10**6), (HEAD % 900, b"a", 900)],
    ids=["silent", "stalls in headers", "stalls in body", "trickles headers", "trickles body"],
)
def test_a_client_that_stalls_or_trickles_is_dropped(reply_to, sent):
    assert reply_to(*sent) == b""


def test_blank_lines_do_not_keep_an_idle_connection_open(reply_to):
    assert reply_to(HEAD % 0, b"\r\n", 10**6).endswith(b"got 0")


def test_a_long_upload_at_a_fair_pace_is_taken(reply_to):
    assert reply_to(HEAD % 25_000, b"a" * 1000, 25).endswith(b"got 25000")


def test_a_client_may_wait_for_its_reply_as_long_as_it_takes(reply_to):
    assert reply_to(b"GET /slow HTTP/1.1\r\nHost: x\r\n\r\n").endswith(b"got 0")
