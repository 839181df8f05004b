import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stepwire.services.models.probe import answer_to

PASTED = "a-pasted-key-0123456789"
LISTS = {
    "/models": {"data": [{"id": "gpt-4o-mini"}, {"id": "text-embedding-3-small"}, {"id": "whisper-9"}]},
    "/v1/models?limit=1000": {"data": [{"id": "claude-haiku-4-5"}]},
    "/models?pageSize=1000": {
        "models": [
            {"name": "models/gemini-2.5-pro", "supportedGenerationMethods": ["generateContent"]},
            {"name": "models/aqa", "supportedGenerationMethods": ["generateAnswer"]},
        ]
    },
    "/api/tags": {"models": [{"name": "llama3.2:latest"}]},
}


@pytest.fixture
def address():
    class Lists(BaseHTTPRequestHandler):
        def do_GET(self):
            known = PASTED in str(self.headers)
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(json.dumps(LISTS[self.path] if known else {"error": "No such key"}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Lists) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "price"),
    [
        ("openai/gpt-4o-mini", 0.15),
        ("anthropic/claude-haiku-4-5", 1),
        ("gemini/gemini-2.5-pro", 1.25),
        ("ollama/llama3.2:latest", 0),
    ],
)
def test_a_provider_lists_its_chat_models_with_prices(address, name, price):
    listed = asyncio.run(answer_to({"list": name.partition("/")[0], "api_base": address, "key": PASTED}))
    assert [(model["name"], model["input_price"]) for model in listed["models"]] == [(name, price)]


def test_a_pasted_key_that_is_refused_is_not_asked_for_again(address):
    listed = asyncio.run(answer_to({"list": "openai", "api_base": address, "key": "wrong"}))
    assert listed["message"] == "openai refused the key (No such key). Check that it is whole, and still valid."


def test_a_profile_and_a_key_are_tried_before_they_are_saved(serve):
    server = serve("Hello", default=False)
    request = {"test": "new", "profile": {"model": "mine", "api_base": server.url}, "key": PASTED}
    assert asyncio.run(answer_to(request))["ok"] and server.keys == [PASTED]
