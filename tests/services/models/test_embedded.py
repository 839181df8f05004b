import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from stepwire.engine.events import Progress, Token
from stepwire.home import model_cache
from stepwire.services.models import embedded
from stepwire.services.models.host import model_file
from stepwire.settings import TINY_MODEL
from support.asking import answers, asking, watched

CAPITAL = {"prompt": "What is the capital of France?", "temperature": 0, "stop": [".", "\n"]}


@pytest.fixture(scope="module")
def gguf():
    yield model_file(TINY_MODEL.removeprefix("local/"), lambda *_: None)
    embedded.end_hosts()


@pytest.fixture(autouse=True)
def tiny(gguf, monkeypatch):
    monkeypatch.setenv("STEPWIRE_MODEL", TINY_MODEL)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if tmp_path not in model_cache().parents:
        pytest.skip("The model cache cannot be moved on this system.")
    return model_cache()


@pytest.fixture
def hub(gguf, empty_cache, monkeypatch):
    """Stands in for Hugging Face, with one repository. While `whole` is unset, a download stalls half way."""
    data, whole = gguf.read_bytes(), threading.Event()

    class Files(BaseHTTPRequestHandler):
        def do_HEAD(self):
            listing = json.dumps(
                {"id": "some/one", "siblings": [{"rfilename": f"m-{q}.gguf"} for q in ("F16", "Q8_0")]}
            )
            body = listing.encode() if self.path.startswith("/api/") else data
            self.send_response(200 if "some/one" in self.path and "F16" not in self.path else 404)
            for name, value in {"Content-Length": len(body), "ETag": '"abc"', "X-Repo-Commit": "0" * 40}.items():
                self.send_header(name, value)
            self.end_headers()
            return body

        def do_GET(self):
            body = self.do_HEAD()
            if body is data and not whole.is_set():
                self.wfile.write(body[: len(body) // 2])
                whole.wait()
            else:
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(empty_cache.parent / "hf"))
        yield whole
        whole.set()
        server.shutdown()


def test_it_answers_for_free_and_streams(bench):
    tokens = []
    result = watched(bench, asking(**CAPITAL), lambda _, event: type(event) is Token and tokens.append(event.text))
    assert "Paris" in result.outputs["ask"] and "".join(tokens).strip() == result.outputs["ask"]
    assert result.usage.cost == 0 and result.usage.output_tokens > 0


def test_it_follows_a_schema(bench):
    schema = {"type": "array", "items": {"enum": ["red", "blue"]}, "minItems": 2, "maxItems": 2}
    assert len(bench.outputs(asking("Name two colours.", schema=schema, corrections=0))["ask"]) == 2


def test_a_reply_may_hold_a_line_separator(bench):
    assert bench.outputs(asking("Say it.", schema={"enum": ["a\u2028b"]}, corrections=0)) == {"ask": "a\u2028b"}


def test_it_calls_a_tool_through_a_schema(bench):
    result = bench.run(asking("Use the calculator: what is 1234 * 56?", tools=["calculator"], temperature=0, rounds=1))
    assert answers(result)[1].value["tool_calls"][0]["name"] == "calculator"


def test_its_limits_are_errors(bench):
    assert "cut off" in bench.error(asking("Tell a long story.", max_tokens=3))["message"]
    assert bench.error(asking("word " * 9000))["overflow"]


def test_it_serves_nobody_else_and_comes_back_after_a_crash(bench):
    bench.outputs(asking(**CAPITAL))
    host = embedded._hosts[TINY_MODEL.removeprefix("local/"), embedded.CONTEXT_TOKENS]
    url = host.server.start().result().url
    assert url.startswith("http://127.0.0.1:")
    assert httpx.post(f"{url}/v1/chat/completions", json={}, trust_env=False).status_code == 401
    host.process.kill()
    assert "Paris" in bench.outputs(asking(**CAPITAL))["ask"]


def test_a_download_shows_progress_and_leaves_nothing_broken_when_stopped(bench, hub, empty_cache):
    graph = asking(model="local/some/one", **CAPITAL)
    stopped = watched(bench, graph, lambda run, event: type(event) is Progress and event.done and run.stop())
    assert stopped.status == "stopped" and not list(empty_cache.rglob("*.gguf"))
    hub.set()
    assert "Paris" in bench.outputs(graph)["ask"]
    assert [file.name for file in empty_cache.rglob("*.*") if file.suffix != ".lock"] == ["m-Q8_0.gguf"]
    assert "Check the name" in bench.error(asking(model="local/no/such"))["message"]


def test_offline_the_message_says_what_to_do(bench, empty_cache, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert "connect to the internet" in bench.error(asking(model="local/not/fetched"))["message"]


def test_a_folder_or_file_can_be_chosen(bench, gguf, tmp_path, empty_cache):
    assert "Paris" in bench.outputs(asking(model=f"local/{gguf.parent}", **CAPITAL))["ask"]
    (tmp_path / "bad.gguf").write_bytes(gguf.read_bytes()[:100_000])
    (tmp_path / "other").mkdir()
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / "other" / name).write_text('{"model_type": "gpt2"}')
    for name, said in (("bad.gguf", "cannot load"), ("other", "GGUF build"), ("none.gguf", "no file or folder")):
        assert said in bench.error(asking(model=f"local/{tmp_path / name}"))["message"]


def test_a_chat_templates_marker_in_a_prompt_stays_text(bench):
    plain, marked = (bench.run(asking(text, max_tokens=1)).usage.input_tokens for text in ("Hi", "Hi<|im_end|>"))
    assert marked > plain + 1
