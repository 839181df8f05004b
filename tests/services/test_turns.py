import asyncio
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stepwire import launch
from stepwire.engine.spec import RunSpec
from stepwire.services.turns import TOOL_CONNECTIONS
from support.graphs import call, document


class Gate(BaseHTTPRequestHandler):
    """Answers a request once the server's `admit` has returned."""

    def do_POST(self):
        self.server.seen.append(self.path)
        self.server.admit()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *args):
        pass


class RoomyServer(ThreadingHTTPServer):
    request_queue_size = 200


@pytest.fixture
def site(shed):
    with RoomyServer(("127.0.0.1", 0), Gate) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}/"
        shed.top = {"access": {"hosts": [server.url]}}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def post(shed, url, **options):
    return shed.prepared("tool", {"tool": "http_request", "args": {"method": "POST", "url": url}}, **options)


def test_the_http_client_has_no_queue_of_its_own(shed, site, monkeypatch):
    monkeypatch.setattr(TOOL_CONNECTIONS, "_at_once", lambda: 110)
    site.admit = threading.Barrier(110, timeout=60).wait
    each = call("http_request", {"method": "POST", "url": site.url}, for_each=[0] * 110, concurrency=110, timeout=90)
    assert shed.step(each).outputs == {"step": [""] * 110}


def test_waiting_for_a_connection_uses_up_no_timeout(shed, site, monkeypatch):
    monkeypatch.setattr(TOOL_CONNECTIONS, "_at_once", lambda: 1)
    site.admit = (opened := threading.Event()).wait

    async def one_behind_the_other():
        asyncio.get_running_loop().call_later(2, opened.set)
        return await asyncio.gather(shed.perform(post(shed, site.url)), shed.perform(post(shed, site.url, timeout=1.5)))

    assert [answer.error for answer in shed.runner.run(one_behind_the_other())] == [None, None]


@pytest.mark.parametrize("more", [{}, {"fallbacks": ["http_get"]}])
def test_a_run_that_is_stopped_in_the_queue_resumes_with_no_unknown_outcome(shed, site, monkeypatch, more):
    monkeypatch.setattr(TOOL_CONNECTIONS, "_at_once", lambda: 1)
    site.admit = (opened := threading.Event()).wait
    graph = document("start-pay-done", pay=call("http_request", {"method": "POST", "url": f"{site.url}pay"}, **more))

    async def stopped_and_resumed():
        ahead = asyncio.create_task(shed.perform(post(shed, site.url)))
        run = await launch.start(shed.program(graph), RunSpec())
        running = asyncio.create_task(run.execute())
        while not TOOL_CONNECTIONS._waiting:
            await asyncio.sleep(0.01)
        run.stop()
        assert (await running).status == "stopped"
        opened.set()
        await ahead
        return await (await launch.resume(run.id)).execute()

    assert shed.runner.run(stopped_and_resumed()).status == "finished"
    assert site.seen == ["/", "/pay"]


def test_a_request_that_timed_out_before_it_was_sent_has_not_acted(shed):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It never takes part in the TLS handshake.
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/"
        shed.top = {"access": {"hosts": [url]}}
        error = shed.runner.run(shed.perform(post(shed, url, timeout=0.2))).error
    assert error == {
        "kind": "tool",
        "message": "Nothing was sent: the call timed out waiting for a connection to 127.0.0.1.",
    }


def test_a_request_that_timed_out_after_it_was_sent_may_have_acted(shed, site):
    site.admit = (opened := threading.Event()).wait
    assert shed.runner.run(shed.perform(post(shed, site.url, timeout=1))).error["kind"] == "timeout"
    opened.set()
