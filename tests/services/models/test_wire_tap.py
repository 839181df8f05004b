"""OpenAI's Responses API, to which a reasoning model with tools is handed over, played on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.asking import asking

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_abc", "name": "say", "arguments": '{"text": "echo"}'}


def calling():
    yield {"type": "response.output_item.done", "output_index": 0, "item": THOUGHT}
    yield {"type": "response.output_item.added", "output_index": 1, "item": CALL | {"arguments": ""}}
    yield {"type": "response.function_call_arguments.delta", "output_index": 1, "delta": CALL["arguments"]}
    yield ending([THOUGHT, CALL])


def saying(kind, field, text, status="completed"):
    yield {"type": f"response.{kind}.delta", "output_index": 0, "content_index": 0, "item_id": "m", "delta": text}
    content = [{"type": kind, field: text}]
    yield ending([{"type": "message", "id": "m", "role": "assistant", "content": content}], status)


def ending(output, status="completed"):
    usage = {"input_tokens": 5, "output_tokens": 5, "total_tokens": 10}
    response = {"id": "r", "created_at": 1, "model": "gpt-5.4", "status": status, "output": output, "usage": usage}
    cause = {"incomplete_details": {"reason": "max_output_tokens"}} if status == "incomplete" else {}
    return {"type": f"response.{status}", "response": response | cause}


@pytest.fixture
def provider(configure, monkeypatch):
    class Exchange(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"data: {json.dumps(one)}\n\n" for one in server.script.pop(0)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as server:
        server.requests, url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("THEIR_KEY", "a-key-for-the-test")
        configure(model="it", profiles={"it": {"model": "azure/gpt-5.4", "api_base": url, "key_variable": "THEIR_KEY"}})
        yield server
        server.shutdown()


def agent():
    return asking(tools=["say"], reasoning_effort="high")


def test_its_reasoning_goes_back_with_the_call(bench, provider):
    provider.script = [calling(), saying("output_text", "text", "Done")]
    assert bench.outputs(agent()) == {"ask": "Done"}
    assert THOUGHT in provider.requests[1]["input"]


def test_a_refusal_is_reported_and_not_retried(bench, provider):
    provider.script = [saying("refusal", "refusal", "I cannot.")]
    assert bench.error(agent())["message"] == "it refused to answer: I cannot."
    assert len(provider.requests) == 1


def test_an_incomplete_reply_is_no_answer(bench, provider):
    provider.script = [saying("output_text", "text", "Once upon", "incomplete")]
    assert "cut off" in bench.error(agent())["message"]
