import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stepwire.engine.events import Progress
from stepwire.services import rate_limits
from stepwire.services.rate_limits import WAITING, Pace
from support.asking import answers, asking, watched
from support.graphs import call, document, finish
from support.scripted_server import Refuse


def bucket(rate, burst):
    left, last = burst, None

    def admits(now):
        nonlocal left, last
        left, last = min(burst, left + (now - (now if last is None else last)) * rate), now
        if left < 1:
            return False
        left -= 1
        return True

    return admits


def window(most, seconds):
    times = []

    def admits(now):
        times.append(now // seconds)
        return times.count(times[-1]) <= most

    return admits


@pytest.mark.parametrize("retry_after", [1, None])
@pytest.mark.parametrize(
    ("limit", "shape", "rate"),
    [(bucket, (2, 10), 2), (bucket, (2, 1), 2), (bucket, (20, 2), 20), (window, (2, 1), 2), (window, (20, 60), 1 / 3)],
)
def test_the_pace_settles_near_the_allowed_rate_with_few_refusals(limit, shape, rate, retry_after):
    admits, pace, now, accepted, refused = limit(*shape), Pace(), 0.0, 0, 0
    while accepted < 600:
        while seconds := pace.take_slot(now):
            now += seconds + 1e-6
        if admits(now):
            accepted += 1
        else:
            refused += 1
            pace.refused(now, now + 0.005, retry_after)
        now += 0.005
    assert accepted / now > 0.75 * rate and refused < accepted / 2


class Limited(BaseHTTPRequestHandler):
    def do_POST(self):
        with self.server.lock:
            self.server.seen.append(self.path)
            status = 303 if self.path == "/order" else 200 if self.server.admits(self.path) else 429
        if status == 200:
            self.server.acted.append(self.path)
            time.sleep(self.server.seconds)
        self.send_response(status)
        self.send_header("Location", "/receipt")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(rate_limits, "_limits", {})
    monkeypatch.setattr(rate_limits, "_FIRST_GUESS", 0.02)
    monkeypatch.setattr(rate_limits, "_LONGEST_GUESS", 0.1)
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0.01)
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 100)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Limited)
    server.seen, server.acted, server.seconds, server.lock = [], [], 0, threading.Lock()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def posting(site, paths, **more):
    host = f"127.0.0.1:{site.server_port}"
    post = call("http_request", {"method": "POST", "url": f"http://{host}/{{{{ item }}}}"}, for_each=paths, **more)
    return document("start-post-done", None, {"access": {"hosts": [host]}}, post=post, done=finish("post"))


def test_runs_on_several_loops_share_a_limit_and_every_post_acts_once(bench, site):
    admits = bucket(15, 2)
    site.admits = lambda _: admits(time.monotonic())
    graphs = [posting(site, [f"{run}-{n}" for n in range(10)], retries=0) for run in range(3)]
    with ThreadPoolExecutor() as threads:
        assert [result.status for result in threads.map(bench.run, graphs)] == ["finished"] * 3
    assert len(site.acted) == len(set(site.acted)) == 30 < len(site.seen)


def test_waiting_is_shown_and_noted_and_is_not_timed(bench, site):
    site.admits = lambda _: not 1 < len(site.seen) < 28
    told = []
    graph = posting(site, ["a", "b"], concurrency=1, timeout=1.5, retries=0)
    result = watched(bench, graph, lambda _, event: type(event) is Progress and told.append(event.text))
    assert result.status == "finished" and told[:2] == [WAITING, ""]
    assert answers(result)[-1].notes["rate_limit_seconds"] > 1.5


def test_a_request_that_is_still_being_answered_shows_that_calls_get_through(bench, site):
    site.seconds, site.admits = 1, lambda _: not 1 < len(site.seen) < 8
    assert bench.run(posting(site, ["a", "b"], retries=0)).status == "finished"


@pytest.mark.parametrize(("settings", "requests"), [({}, 3), ({"retries": 0}, 1)])
def test_a_server_that_lets_nothing_through_uses_up_the_retries(bench, site, settings, requests):
    site.admits = lambda _: False
    assert bench.error(posting(site, ["a"], **settings))["status"] == 429 and len(site.seen) == requests
    assert bench.error(posting(site, list(range(40)), concurrency=40, **settings))["status"] == 429


def test_a_server_that_stops_serving_is_given_up_on(bench, site, monkeypatch):
    monkeypatch.setattr(rate_limits, "PATIENCE", 0.3)
    site.admits = lambda _: len(site.seen) == 1
    assert bench.error(posting(site, ["a", "b"], concurrency=1))["status"] == 429
    assert len(site.seen) < rate_limits.MOST_REFUSALS


def test_a_request_that_is_always_refused_fails_and_lets_the_others_by(bench, site, monkeypatch):
    monkeypatch.setattr(rate_limits, "MOST_REFUSALS", 8)
    site.admits = lambda path: path != "/huge"
    assert bench.error(posting(site, ["a", "huge", "b", "c"], concurrency=2, retries=0))["status"] == 429
    assert sorted(site.acted) == ["/a", "/b", "/c"]


def test_a_post_is_not_sent_again_when_the_page_after_it_is_refused(bench, site):
    site.admits = lambda path: path != "/receipt"
    assert bench.error(posting(site, ["a", "order"], concurrency=1))["may_have_acted"]
    assert site.seen == ["/a", "/order", "/receipt"]


@pytest.mark.parametrize("paths", [["b"], ["a", "b"]])
def test_a_post_that_is_stopped_while_it_waits_is_resumed_without_asking(bench, site, paths, monkeypatch):
    monkeypatch.setattr(rate_limits, "_FIRST_GUESS", 30)
    monkeypatch.setattr(rate_limits, "_LONGEST_GUESS", 30)
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 30)
    site.admits = lambda path: path == "/a"
    stopped = watched(bench, posting(site, paths, concurrency=1), lambda run, one: type(one) is Progress and run.stop())
    rate_limits._limits.clear()
    site.admits = lambda _: True
    assert (stopped.status, bench.resume(stopped).status) == ("stopped", "finished")


def test_a_models_calls_wait_without_using_up_a_retry(bench, serve, site):
    admits = bucket(15, 2)
    server = serve(lambda _: "Yes" if admits(time.monotonic()) else Refuse(429, retry_after=0.05))
    assert bench.outputs(asking("{{ item }}?", for_each=list(range(20)), retries=0)) == {"ask": ["Yes"] * 20}
    assert len(server.requests) > 20
