"""A chat-completions server on loopback that follows a script, faults included.

Each request takes the script's next entry, and the last entry serves all that follow. An entry is a text, a `Say`,
a `Refuse`, an HTTP status, or a function from the request's body to one of these.
"""

import json
import re
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-scripted-0123456789abcdef"
MODEL = "openai/gpt-4o-mini"


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """(tool, arguments) pairs. Arguments given as text are sent as they are."""
    reasoning: str = ""
    finish: str | None = None
    """`length` truncates the reply."""
    ending: str = "whole"
    """`cut` drops the connection after the text; `stall` goes silent there until the client hangs up."""
    pause: float = 0
    """Seconds before each piece."""
    lingers: bool = False
    """It keeps the connection open after a whole reply."""
    tokens: tuple[int, int] | None = (40, 10)


@dataclass
class Refuse:
    status: int
    message: str = "Refused, with {key}"
    retry_after: float | None = None


OVERFLOW = Refuse(400, "This model's maximum context length is 100 tokens. Please reduce the length of the messages.")


def use(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


def protocol_fault(body):
    """What a hosted provider would reject."""
    awaited = []
    for message in [*body["messages"], {"role": "user"}]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in awaited:
                return "A tool message answers no call."
            awaited.remove(message["tool_call_id"])
        elif awaited:
            return "A tool call has no answer."
        else:
            awaited = [call["id"] for call in message.get("tool_calls", ())]
    named = [*body.get("tools", ()), *(call for one in body["messages"] for call in one.get("tool_calls", ()))]
    if not all(re.fullmatch(r"[\w-]{1,64}", entry["function"]["name"], re.ASCII) for entry in named):
        return "A function's name is not allowed."
    return None


class _Exchange(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        entry, self.number = self.server.take(body, key)
        if self.path.endswith("/embeddings"):
            data = [{"index": index, "object": "embedding", "embedding": row} for index, row in enumerate(entry)]
            usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
            return self.send_json(200, {"object": "list", "model": body["model"], "data": data, "usage": usage})
        if fault := protocol_fault(body):
            entry = Refuse(400, fault)
        entry = Refuse(entry) if isinstance(entry, int) else Say(entry) if isinstance(entry, str) else entry
        if isinstance(entry, Refuse):
            error = {"error": {"message": entry.message.replace("{key}", key)}}
            return self.send_json(entry.status, error, entry.retry_after)
        try:
            self.play(entry, body)
        except OSError:
            self.server.hung_up.set()

    def send_json(self, status, value, retry_after=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if retry_after is not None:
            self.send_header("Retry-After", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(data)

    def play(self, say, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.model = body["model"]
        for kind, text in (("reasoning_content", say.reasoning), ("content", say.text)):
            for piece in re.findall(r".{1,4}", text, re.DOTALL):
                self.server.closing.wait(say.pause)
                self.send_delta({kind: piece})
        if say.ending == "stall":
            self.server.stalled.set()
            while not self.server.closing.is_set():
                if select.select([self.connection], [], [], 0.02)[0]:
                    raise ConnectionResetError
        if say.ending != "whole":
            return
        offered = [tool["function"]["name"] for tool in body.get("tools", ())]
        for index, (tool, arguments) in enumerate(say.calls):
            name = next((name for name in offered if name.endswith(tool.rpartition(".")[2])), tool)
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            opening = {"id": f"call-{self.number}-{index}", "type": "function"}
            self.send_delta({"tool_calls": [{"index": index, **opening, "function": {"name": name, "arguments": ""}}]})
            for part in (text[:5], text[5:]):
                self.send_delta({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
        self.send_delta({}, say.finish or ("tool_calls" if say.calls else "stop"))
        if say.tokens:
            sent, received = say.tokens
            self.send_chunk(
                [], usage={"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
            )
        self.wfile.write(b"data: [DONE]\n\n")
        if say.lingers:
            self.server.closing.wait()

    def send_delta(self, delta, finish=None):
        self.send_chunk([{"index": 0, "delta": delta, "finish_reason": finish}])

    def send_chunk(self, choices, **more):
        chunk = {"id": f"chat-{self.number}", "object": "chat.completion.chunk", "created": 0, "model": self.model}
        self.wfile.write(f"data: {json.dumps(chunk | {'choices': choices} | more)}\n\n".encode())

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Use it in a `with`, and put `environment` into the environment of whatever runs the graph."""

    request_queue_size = 256

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.script, self.requests, self.keys = list(script), [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.environment = {"STEPWIRE_MODEL": MODEL, "OPENAI_API_BASE": self.url, "OPENAI_API_KEY": KEY}
        self.stalled, self.hung_up, self.closing = threading.Event(), threading.Event(), threading.Event()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self, body, key):
        with self._lock:
            self.requests.append(body)
            self.keys.append(key)
            entry, number = self.script.pop(0) if len(self.script) > 1 else self.script[0], len(self.requests)
        return entry(body) if callable(entry) else entry, number

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()
