"""What the workloads reach: a provider, a collector of spans, tools and an MCP server."""

import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.dify_flows import Flow
from support.made_documents import docx, pdf
from support.scripted_server import KEY, MODEL, ScriptedServer, use

HOOK_SECRET = "made-up-hook-key"
TOOLS = """
from stepwire import RetryableError, idempotent

tried = set()

@idempotent
def double(n: int):
    return 2 * n

@idempotent
def second_time(n: int):
    tried.symmetric_difference_update({n})
    if n in tried:
        raise RetryableError("Busy.")
    return n

@idempotent
def broken(n: int):
    raise ValueError(n)
"""
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("desk")

@server.tool()
def double(n: int) -> int:
    return 2 * n

server.run()
"""
__all__ = ["HOOK_SECRET", "MODEL", "Flow", "docx", "pdf", "servers", "write_tools"]


def write_tools(folder):
    (folder / "work.py").write_text(TOOLS)
    (folder / "desk.py").write_text(MCP_SERVER)


def reply(body):
    """The prompt's first word says what to do, and its second how much of it."""
    word, amount, *_ = [*body["messages"][0]["content"].split(), ""]
    if body["model"] == "refusing":
        return 400
    if word == "Stream":
        return "oak " * int(amount)
    if word == "Extract":
        return f'{{"name": "Item {amount}", "count": {amount}, "tags": ["new", "boxed"]}}'
    if word == "Count" and (rounds := len(body["messages"]) // 2) < int(amount):
        return use("double", n=rounds)
    if word == "Hand" and len(body["messages"]) // 2 < int(amount):
        return use("transfer_to_on")
    return "It was sent on Tuesday, and should be with you by the end of the week."


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def servers():
    with ScriptedServer(reply) as provider, ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        os.environ |= {"OPENAI_API_BASE": provider.url, "OPENAI_API_KEY": KEY}
        yield
        collector.shutdown()
