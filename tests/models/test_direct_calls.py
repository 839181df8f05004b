"""Calls that are made without LiteLLM must be those that it would have made, at the price that it would have given."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stepwire.services.models import direct
from stepwire.services.models.prices import priced
from stepwire.services.models.providers import known_facts
from stepwire.settings import Profile
from support.asking import answers, asking
from support.scripted_server import use

UNLISTED = ["llama3.2", "meta-llama/Llama-3.1-8B-Instruct", "Qwen/Qwen3-8B", "gpt-oss-20b", "deepseek-r1:7b", "mine"]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
SAMPLING = {"temperature": 0.3, "top_p": 0.5, "max_tokens": 9, "stop": ["x"], "seed": 1, "presence_penalty": 1}
USAGE = {"prompt_tokens": 900_000, "completion_tokens": 700, "prompt_tokens_details": {"cached_tokens": 600}}


def test_litellm_would_send_the_same(bench, serve, monkeypatch):
    server = serve(lambda body: use("say", text="a") if "tools" in body and len(body["messages"]) == 1 else '{"n": 1}')
    listed = [name for name in direct._table() if direct.plain_facts(Profile(model=f"openai/{name}"))]
    assert {"gpt-4o-mini", "gpt-4.1", "gpt-5-mini"} <= {*listed}
    shapes = [{"system": "Be brief", "schema": SCHEMA}, {"tools": ["say"], **SAMPLING}]

    def sent():
        server.requests.clear()
        for name in [*listed, *UNLISTED]:
            for shape in shapes:
                assert bench.run(asking(model=f"openai/{name}", **shape)).status == "finished"
        return list(server.requests)

    directly = sent()
    monkeypatch.setattr(direct, "plain_facts", lambda _: None)
    for ours, theirs in zip(directly, sent(), strict=True):
        assert ours == theirs


def test_litellm_would_know_and_charge_the_same(serve, monkeypatch):
    serve("Hi")
    names = [
        *direct._table(),
        *UNLISTED,
        "GPT-4o",
        "gpt-4o-2031-01-01",
        "ft:gpt-4o-2024-08-06:me::1",
        "claude-haiku-4-5",
    ]
    profiles = [one for name in names if direct.plain_facts(one := Profile(model=f"openai/{name}")) is not None]
    ours = [(known_facts(profile).get("supports_response_schema"), priced(profile, USAGE)) for profile in profiles]
    monkeypatch.setattr(direct, "plain_facts", lambda _: None)
    for profile, (schema, usage) in zip(profiles, ours, strict=True):
        assert known_facts(profile).get("supports_response_schema") == schema, profile
        assert priced(profile, USAGE).cost == pytest.approx(usage.cost), profile


@pytest.mark.parametrize(("variables", "imported"), [({}, "False"), ({"OPENAI_ORGANIZATION": "org-1"}, "True")])
def test_litellm_is_imported_only_when_it_has_something_to_do(serve, tmp_path, monkeypatch, variables, imported):
    serve("Hi")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (path := tmp_path / "graph.json").write_text(json.dumps(asking(top={"limits": {"cost": 1}})))
    code = "import stepwire, sys; print(stepwire.run(sys.argv[1]).outputs['ask'], 'litellm' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).split() == ["Hi", imported]


def piece(finish=None, **delta):
    return "data: " + json.dumps({"choices": [{"delta": delta, "finish_reason": finish}]}, ensure_ascii=False) + "\n\n"


@pytest.fixture
def raw(bench, configure):
    """Runs a graph against a server that gives exactly this status and text."""

    class Exchange(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.text.encode())

        def log_message(self, *_):
            pass

    def run(text, status=200):
        server.text, server.status = text, status
        return bench.run(asking(retries=0))

    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        configure(model="it", profiles={"it": {"model": "mine", "api_base": f"http://127.0.0.1:{server.server_port}/"}})
        yield run
        server.shutdown()


def test_a_stream_is_read_as_servers_write_it(raw):
    text = ": busy\n\n" + piece(reasoning="Hm") + piece(content="a\u2028b\x85").replace("data: ", "event: x\ndata:")
    result = raw(
        (text + 'data: {"usage": {"prompt_tokens": null}}\n\n' + piece("stop", content="c")).replace("\n", "\r\n")
    )
    assert answers(result)[0].value == {"text": "a\u2028b\x85c", "reasoning": "Hm", "model": "it"}
    assert result.usage.tokens


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        (piece(content="a") + 'data: {"error": {"message": "Out of memory"}}\n\n', 200, "Out of memory"),
        (piece("abort", content="a"), 200, "broke off"),
        (piece(content="a") + 'data: {"choi', 200, "broke off"),
        ("data: [1]\n\n", 200, "not a JSON object"),
        ("<h1>Bad gateway</h1>", 502, "Bad gateway"),
        ("", 404, "404 Not Found"),
        ('{"error": {"message": "No.", "code": "context_length_exceeded"}}', 400, "larger context"),
    ],
)
def test_a_bad_reply_is_an_error_that_says_why(raw, text, status, said):
    assert said in raw(text, status).error["message"]
