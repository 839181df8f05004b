import gzip
import json
import logging
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from stepwire.services.tools.builtin import fetch, http_replies
from support.graphs import call


class Site(BaseHTTPRequestHandler):
    """Answers with what it was sent, or as the query tells it to."""

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append({"method": self.command, "query": query, "headers": dict(self.headers), "body": sent})
        body = query.get("text", json.dumps(self.server.seen[-1])).encode() * int(query.get("times", 1))
        self.send_response(302 if "to" in query else int(query.get("status", 200)))
        self.send_header("Location", query.get("to", "").replace("again", self.path))
        self.send_header("Content-Type", "text/plain" if "text" in query else "application/json")
        if packing := query.get("packing"):
            self.send_header("Content-Encoding", packing)
            for name in packing.split(","):
                body = {"gzip": gzip.compress, "deflate": zlib.compress}[name](body)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Set-Cookie", "user=1")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def sites(shed):
    """Two servers, of which the graph may reach the first."""
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Site) for _ in range(2)]
    for server in servers:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    shed.top = {"access": {"hosts": [servers[0].host]}}
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


def test_requests_and_answers(shed, sites, caplog):
    caplog.set_level(logging.INFO)
    url = sites[0].url
    assert shed.value("http_get", url=f"{url}?a=1", query={"b": "x&y é"})["query"] == {"a": "1", "b": "x&y é"}
    assert shed.value("http_get", url=url, query={"text": "[1]"}) == "[1]"
    sent = shed.value("http_request", method="POST", url=url, body={"n": 1})
    assert (sent["method"], json.loads(sent["body"])) == ("POST", {"n": 1})
    assert "Cookie" not in sent["headers"] and url not in caplog.text


def test_a_post_whose_answer_cannot_be_read_may_have_acted(shed, sites):
    assert shed.error("http_request", method="POST", url=sites[0].url, query={"text": "x" * 1000, "times": 11_000})[
        "may_have_acted"
    ]


def test_no_fallback_follows_a_post_that_may_have_acted(shed, sites):
    shed.functions = {"again": lambda **_: "sent twice"}
    post = {"method": "POST", "url": sites[0].url, "query": {"text": "x" * 1000, "times": 11_000}}
    error = shed.step(call("http_request", post, fallbacks=["again"])).error
    assert error["may_have_acted"] and "no fallback" in error["message"]


def test_only_a_get_that_may_pass_is_retried(shed, sites):
    for tool, args, status, requests in [
        ("http_get", {}, 503, 2),
        ("http_get", {}, 404, 1),
        ("http_request", {"method": "POST"}, 503, 1),
    ]:
        sites[0].seen.clear()
        error = shed.answer(tool, args | {"url": sites[0].url, "query": {"status": status, "text": "Sorry"}}).error
        assert (error["status"], len(sites[0].seen)) == (status, requests) and "Sorry" in error["message"]


def test_no_address_leaves_the_hosts(shed, sites):
    allowed, other = sites
    for url in (other.url, f"http://{allowed.host}@{other.host}/", f"{allowed.url}?to={other.url}"):
        assert "is not allowed" in shed.error("http_get", url=url)["message"]
    assert "must begin with" in shed.error("http_get", url=shed.write("private", "a.txt").as_uri())["message"]
    assert "Host header" in shed.error("http_get", url=allowed.url, headers={"HOST": other.host})["message"]
    shed.top = {}
    assert "names no hosts" in shed.error("http_get", url=other.url)["message"]
    assert other.seen == []


def test_headers_do_not_follow_a_redirect_to_another_site(shed, sites):
    shed.top = {"access": {"hosts": [site.url for site in sites]}}
    for target, kept in zip(sites, ("key", None), strict=True):
        sent = shed.value("http_get", url=sites[0].url, query={"to": target.url}, headers={"X-Key": "key"})
        assert sent["headers"].get("X-Key") == kept


@pytest.mark.parametrize("packing", ["", "gzip", "deflate"])
def test_a_response_is_limited_by_its_unpacked_size(shed, sites, packing):
    url = f"{sites[0].url}?text=a&packing={packing}&times="
    assert shed.value("http_get", url=f"{url}10000000") == "a" * 10_000_000
    assert "larger than 10,000,000" in shed.error("http_get", url=f"{url}10000001")["message"]


def test_limits(shed, sites, monkeypatch):
    monkeypatch.setattr(http_replies, "MAX_TEXT_BYTES", 1000)
    assert "larger than 1,000" in shed.error("http_get", url=f"{sites[0].url}?text=a&times=1001")["message"]
    assert "redirects more than" in shed.error("http_get", url=f"{sites[0].url}?to=again")["message"]


def test_a_host_without_a_port_does_not_reach_other_ports(shed, sites):
    shed.top = {"access": {"hosts": ["127.0.0.1"]}}
    assert f'Add "{sites[0].host}"' in shed.error("http_get", url=sites[0].url)["message"]
    assert sites[0].seen == []


def test_a_redirect_cannot_leave_the_allowed_path(shed, sites):
    site = sites[0]
    shed.top = {"access": {"hosts": [f"{site.url}public"]}}
    assert shed.value("http_get", url=f"{site.url}public/a", query={"to": "b"})["method"] == "GET"
    for target in ("/admin", "../admin", "%2e%2e/admin"):
        site.seen.clear()
        error = shed.error("http_request", method="POST", url=f"{site.url}public/a", query={"to": target})
        assert "is not allowed" in error["message"] and error["may_have_acted"] and len(site.seen) == 1


def test_any_public_host_never_includes_this_machine(shed, sites):
    shed.top = {"access": {"hosts": ["*:*", sites[0].host]}}
    port = sites[1].server_port
    for host in ("127.0.0.1", "localhost", "2130706433", "127.1"):
        assert "private network" in shed.error("http_get", url=f"http://{host}:{port}/")["message"], host
    assert "private network" in shed.error("http_get", url=sites[0].url, query={"to": sites[1].url})["message"]
    assert sites[1].seen == []


def test_a_name_that_turns_private_after_it_was_looked_up_is_sent_nothing(shed, sites, monkeypatch):
    async def seemed_public(url):
        pass

    monkeypatch.setattr(fetch, "_require_public", seemed_public)
    shed.top = {"access": {"hosts": ["*:*"]}}
    error = shed.error("http_request", method="POST", url=f"http://127.1:{sites[1].server_port}/")
    assert ("private network" in error["message"], "may_have_acted" in error, sites[1].seen) == (True, False, [])
