"""Graphs with triggers: deliveries as senders make them, and a host in this process to fire them."""

import hmac
import json
from contextlib import asynccontextmanager

from stepwire.runs.hosting.graphs import Graphs
from stepwire.runs.hosting.host import Host
from stepwire.runs.triggers.served import Triggers
from support.fleet import TOOLS
from support.graphs import call, document, finish, required

SECRET = "made-up-hook-key"
HOOK = {"webhook": {"secret": "HOOK_KEY"}, "inputs": {"text": "{{ body.note }}"}}
INBOX = {"folder": "inbox", "quiet": 0.001, "inputs": {"text": "{{ path }} {{ file.size }}"}}


def marking(state=None, **triggers):
    """Each run adds its text to calls.txt."""
    top = {"triggers": triggers, "secrets": ["HOOK_KEY"], "tools": {"kit": {"python": "kit.py"}}}
    nodes = {"mark": call("kit.hold", {"text": "{{ text }}"}), "done": finish("mark")}
    return document("start-mark-done", {"text": required("string")} | (state or {}), top, **nodes)


def signed(body, delivery=None, secret=SECRET, **headers):
    """The arguments of an HTTP post, in GitHub's form."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"content-type": "application/json", "x-hub-signature-256": signature} | headers
    return {"content": body, "headers": headers | ({"x-github-delivery": delivery} if delivery else {})}


def marks(folder):
    path = folder / "calls.txt"
    return [line.partition(" ")[2] for line in path.read_text().splitlines()] if path.exists() else []


@asynccontextmanager
async def hosted(folder, graph):
    """One start of a server, whose triggers the test drives itself."""
    if not (folder / "kit.py").exists():
        (folder / "kit.py").write_text(TOOLS)
    (folder / "graph.json").write_text(json.dumps(graph))
    host, triggers = Host(Graphs([folder / "graph.json"]), most_runs=100), Triggers()
    try:
        triggers.set_up(host, host.carrier.services(None).secrets)
        yield triggers
    finally:
        await host.close(60, lambda: False)


async def at_rest(source):
    for live in list(source.host.carrier.live.values()):
        await live.result()
