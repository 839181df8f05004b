"""Providers that do not speak OpenAI's protocol, played on loopback after their public API references."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.asking import asking


def anthropic(text, arguments, finish):
    block = (
        {"type": "tool_use", "id": "toolu_1", "name": "say", "input": {}} if arguments else {"type": "text", "text": ""}
    )
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        if arguments
        else {"type": "text_delta", "text": text}
    )
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "model": "claude-haiku-4-5"}
    reason = "max_tokens" if finish == "length" else "tool_use" if arguments else "end_turn"
    events = [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 40, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events[: None if finish else 3])


def ollama(text, arguments, finish):
    calls = {"tool_calls": [{"function": {"name": "say", "arguments": arguments}}]} if arguments else {}
    head = {"model": "llama3.2", "created_at": "2025-01-01T00:00:00Z"}
    last = {"done": True, "done_reason": finish, "prompt_eval_count": 40, "eval_count": 10}
    lines = [
        head | {"message": {"role": "assistant", "content": text, **calls}, "done": False},
        head | {"message": {"role": "assistant", "content": ""}} | last,
    ]
    return "".join(f"{json.dumps(line)}\n" for line in lines[: None if finish else 1])


def gemini(text, arguments, finish):
    part = {"functionCall": {"name": "say", "args": arguments}} if arguments else {"text": text}
    ending = {
        "content": {"role": "model", "parts": [{"text": ""}]},
        "finishReason": "MAX_TOKENS" if finish == "length" else "STOP",
    }
    usage = {"promptTokenCount": 40, "candidatesTokenCount": 10, "totalTokenCount": 50}
    chunks = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}}]},
        {"candidates": [ending], "usageMetadata": usage},
    ]
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks[: None if finish else 1])


PROTOCOLS = {"anthropic/claude-haiku-4-5": anthropic, "ollama/llama3.2": ollama, "gemini/gemini-flash-latest": gemini}


@pytest.fixture(params=PROTOCOLS)
def provider(request, configure, monkeypatch):
    class Exchange(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self):
            server.connected.add(self)
            try:
                super().handle()
            finally:
                server.connected.remove(self)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            chatting = not self.path.endswith("/api/show")
            server.requests += [body] * chatting
            data = (PROTOCOLS[request.param](*server.script.pop(0)) if chatting else "{}").encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "keep-alive" if chatting else "close")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            time.sleep(server.pause)
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as server:
        server.requests, server.free, url = (
            [],
            request.param.startswith("ollama"),
            f"http://127.0.0.1:{server.server_port}",
        )
        server.connected, server.pause = set(), 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("THEIR_KEY", "a-key-for-the-test")
        monkeypatch.setenv("OLLAMA_API_BASE", url)
        configure(model="it", profiles={"it": {"model": request.param, "api_base": url, "key_variable": "THEIR_KEY"}})
        yield server
        server.shutdown()


def test_an_agent_works(bench, provider):
    provider.script = [("", {"text": "echo"}, "stop"), ("It said echo", None, "stop")]
    result = bench.run(asking(tools=["say"], system="Be brief", seed=1))
    assert (result.outputs, bench.calls) == ({"ask": "It said echo"}, ["echo"]), result
    assert "tools" in provider.requests[0] and json.dumps(provider.requests[1]).count("echo") == 2
    assert result.usage[:2] == (80, 20) and (result.usage.cost == 0) == provider.free
    assert (provider.requests[0].get("truncate") is False) == provider.free


def test_connections_do_not_pile_up_over_runs_with_a_loop_each(bench, provider):
    provider.script = [("Hi", None, "stop")] * 4
    for _ in range(4):
        assert bench.outputs(asking()) == {"ask": "Hi"}
    assert len(provider.connected) <= 1


def test_threads_can_each_have_a_run(bench, provider):
    provider.script, provider.pause = [("Hi", None, "stop")] * 24, 0.05
    with ThreadPoolExecutor(6) as threads:
        assert [*threads.map(lambda _: bench.outputs(asking(retries=0)), range(24))] == [{"ask": "Hi"}] * 24


def test_a_schema_is_sent_natively(bench, provider):
    provider.script = [('{"colour": "red"}', None, "stop")]
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
    assert bench.outputs(asking(schema=schema)) == {"ask": {"colour": "red"}}
    [body] = provider.requests
    assert "colour" in str({name: part for name, part in body.items() if not name.startswith(("system", "messages"))})


@pytest.mark.parametrize(("finish", "said"), [("length", "cut off"), (None, "broke off")])
def test_part_of_a_reply_is_not_an_answer(bench, provider, finish, said):
    provider.script = [("Once upon", None, finish)]
    assert said in bench.error(asking(retries=0))["message"]


@pytest.mark.parametrize("provider", ["anthropic/claude-haiku-4-5"], indirect=True)
def test_claude_is_sent_another_providers_call_under_an_id_that_it_takes(bench, provider):
    provider.script = [("Hi", None, "stop")]
    call = {"id": "functions.say:0", "type": "function", "function": {"name": "say", "arguments": "{}"}}
    earlier = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "Done"},
    ]
    graph = asking(tools=["say"], history="talk")
    graph["state"] = {"talk": {"type": "array", "merge": "append", "default": earlier}}
    bench.outputs(graph)
    _, called, answered, *_ = provider.requests[0]["messages"]
    assert (
        called["content"][-1]["id"].isalnum() and called["content"][-1]["id"] == answered["content"][0]["tool_use_id"]
    )
