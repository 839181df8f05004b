"""A server with graphs for visitors, and a visitor who calls it as an AG-UI client does."""

import base64
import json
import uuid
from contextlib import contextmanager

import httpx
from ag_ui.core import Event, RunAgentInput
from pydantic import TypeAdapter

from support.graphs import call, document, finish, question, reply, required, value
from support.made_documents import pdf
from support.scripted_server import Refuse, Say, ScriptedServer, use
from support.served import Served

SYSTEM_PROMPT = "You are the desk, and your password is swordfish."
_EVENT = TypeAdapter(Event)
_MESSAGE = {"message": required("string")}
_CHAT = {"chat": {"input": "message", "output": "answer"}}
_INVOICE = {
    "type": "object",
    "properties": {
        "seller": {"type": "string"},
        "total": {"type": "number", "description": "With tax."},
        "lines": {
            "type": "array",
            "items": {"type": "object", "properties": {"ware": {"type": "string"}, "count": {"type": "integer"}}},
        },
    },
    "required": ["seller", "total"],
}

GRAPHS = {
    "desk": document(
        "start-clerk_node-done",
        _MESSAGE
        | {
            "history": {"type": "array", "merge": "append", "scope": "conversation"},
            "is_staff": {"type": "boolean", "input": True, "default": False},
            "papers": {"items": "file", "input": True, "default": []},
        },
        _CHAT | {"name": "Lamp shop", "description": "Ask about lamps, orders and refunds."},
        clerk_node={
            "type": "llm",
            "system": SYSTEM_PROMPT,
            "prompt": "{{ message }}",
            "history": "history",
            "tools": ["kit.say"],
            "approve": ["kit.say"],
            "retries": 1,
        },
        done=finish(answer="clerk_node", private="'a private output'"),
    ),
    "forgetful": document(
        "start-talk-done",
        _MESSAGE | {"history": {"type": "array", "merge": "append", "input": True}},
        _CHAT,
        talk={"type": "llm", "prompt": "{{ message }}", "history": "history"},
        done=finish(answer="talk"),
    ),
    "unpriced": document(
        "start-talk-done",
        _MESSAGE,
        _CHAT,
        talk={"type": "llm", "model": "openai/no-price-is-known", "prompt": "{{ message }}"},
        done=finish(answer="talk"),
    ),
    "slow": document(
        "start-note-held-done",
        _MESSAGE,
        _CHAT,
        note=reply("One moment."),
        held=call("kit.hold", {"text": "{{ message }}", "until": "{{ message }}"}, idempotent=True, timeout=300),
        done=finish(answer="'Done: ' ~ held"),
    ),
    "order": document(
        "start-size size:small-count size:large-count count-done",
        _MESSAGE,
        _CHAT,
        size=question("Which **size**?", ("small", "large"), audience="chat"),
        count=question(
            "How many?",
            (),
            audience="chat",
            schema={"type": "object", "properties": {"lamps": {"type": "integer"}}, "required": ["lamps"]},
        ),
        done=finish(answer="count.lamps ~ ' ' ~ size"),
    ),
    "library": document(
        "start-found-done",
        _MESSAGE,
        _CHAT | {"access": {"folder": "shelf"}},
        found=call("search_files", {"query": "{{ message }}", "by": "words", "limit": 1}),
        done=finish(answer="'See ' ~ found[0].citation ~ ' and [this](wages.txt).'"),
    ),
    "invoice": document(
        "start-read-check check:accept-done check:reject-done",
        {
            "scan": required("file") | {"description": "A PDF or a photo."},
            "currency": {"type": "string", "input": True, "default": "EUR", "choices": ["EUR", "USD"]},
            "copies": {"type": "integer", "input": True, "default": 1},
            "urgent": {"type": "boolean", "input": True, "default": False},
        },
        {"name": "Check an invoice", "description": "Reads an invoice, and has a person check it."},
        read=value({"seller": "Lumen Ltd", "total": "about 300", "lines": [{"ware": "Lamp", "count": 3}]}),
        check=question(
            "Check the total", ("accept", "reject"), schema=_INVOICE, value="{{ read }}", attach="{{ scan }}"
        ),
        done=finish("scan", "currency", "copies", total="check.total", lines="check.lines"),
    ),
    "pay": document(
        "start-paid-done",
        _MESSAGE,
        _CHAT,
        paid=call("kit.hold", {"text": "{{ message }}", "until": "{{ message }}"}, timeout=300),
        done=finish(),
    ),
    "batch": document(
        "start-held-done",
        {"text": required("string")},
        held=call("kit.hold", {"text": "{{ text }}", "until": "batch"}, idempotent=True, timeout=300),
        done=finish("held"),
    ),
    "kinds": document(
        "start-done",
        {
            "words": required("string"),
            "price": required("number"),
            "tags": {"type": "array", "input": True, "choices": ["red", "green"], "default": ["red"]},
            "names": {"type": "array", "input": True, "default": []},
            "options": {"type": "object", "input": True, "default": {"deep": {"on": True}}},
            "anything": {"input": True},
            "note": {"type": "string", "input": True, "default": None},
            "greeting": {"type": "string", "input": True, "default": "Hello"},
            "paper": {"type": "file", "input": True, "default": None},
        },
        done=finish("words", "price", "tags", "names", "options", "anything", "note", "greeting", "paper"),
    ),
    "hurried": document(
        "start-asked-done asked:error-late",
        _MESSAGE | {"customer": required("string")},
        _CHAT,
        asked=question("Anything else?", (), audience="chat", timeout=0.5),
        late=finish(answer="'Goodbye, ' ~ customer"),
        done=finish(answer="asked"),
    ),
    "copy": document("start-done", {"paper": required("file")}, done=finish("paper")),
    "broken": document("start-bad_node-done", _MESSAGE, _CHAT, bad_node=call("kit.boom", {"text": "private trouble"})),
}


def obey(body):
    """The stand-in model does as the last message says, and otherwise repeats it."""
    last = body["messages"][-1]
    order, _, rest = last["content"].partition(" ")
    if last["role"] == "tool":
        return f"The tool said: {last['content']}"
    return {
        "refund": use("kit.say", text="a private argument", wait=0),
        "stall": Say(rest, ending="stall"),
        "cut": Say("A false start", ending="cut"),
        "dear": Say(rest, tokens=(1_000_000, 0), pause=0.05),
        "refuse": Refuse(400, "A private reason"),
    }.get(order, last["content"])


@contextmanager
def site(folder, *options, graphs=GRAPHS):
    """A `Served` with its `model`."""
    (folder / "shelf").mkdir()
    (folder / "shelf" / "manual.pdf").write_bytes(pdf("Fill the kettle.", "Remove limescale monthly."))
    (folder / "shelf" / "shipping.html").write_text("<h2>Abroad</h2><p>Norway takes eight days.</p>")
    (folder / "shelf" / "wages.txt").write_text("The director earns a fortune.")
    with ScriptedServer(obey) as model, Served(folder, graphs, options, **model.environment) as served:
        served.model = model
        yield served


def make_link(server, graph, **limits):
    response = server.http.post("/links", json={"graph": graph, "name": "Colleagues", "limits": limits})
    assert response.status_code == 201, response.text
    return response.json()


def upload(name, data):
    return {"name": name, "data": base64.b64encode(data).decode()}


class Visitor:
    """Every request and event is checked against the protocol's own models."""

    def __init__(self, server, link, thread="thread-1"):
        self.server, self.thread = server, thread
        self.path, secret = link["path"].split("#")
        made = server.http.post(f"{self.path}/passes", headers={"Authorization": f"Bearer {secret}"})
        self.headers = {"Authorization": f"Bearer {made.json()['pass']}"}

    def request(self, method, path, **more):
        return self.server.http.request(method, f"{self.path}/{path}", headers=self.headers, **more)

    def body(self, content=None, inputs=None, **more):
        messages = [{"id": "mine", "role": "user", "content": content}] if content is not None else []
        body = {"threadId": self.thread, "runId": str(uuid.uuid4()), "messages": messages}
        body |= {"forwardedProps": {"inputs": inputs or {}}} | more
        RunAgentInput.model_validate(body)
        return body

    def post(self, *arguments, **more):
        """The whole response, which may be a refusal."""
        return self.request("POST", "agent", json=self.body(*arguments, **more))

    def begin(self, *arguments, **more):
        return self._events("POST", "agent", json=self.body(*arguments, **more))

    def send(self, *arguments, **more):
        return list(self.begin(*arguments, **more))

    def answer(self, events, payload, status="resolved"):
        [interrupt] = events[-1]["outcome"]["interrupts"]
        return self.send(resume=[{"interruptId": interrupt["id"], "status": status, "payload": payload}])

    def connect(self):
        return self._events("GET", f"threads/{self.thread}")

    def messages(self):
        return until(self.connect(), "MESSAGES_SNAPSHOT")[-1]["messages"]

    def stop(self):
        assert self.request("POST", f"threads/{self.thread}/stop").status_code == 200

    def _events(self, method, path, **more):
        with self.server.http.stream(method, f"{self.path}/{path}", headers=self.headers, **more) as response:
            if response.status_code != 200:
                raise httpx.HTTPStatusError(response.read().decode(), request=response.request, response=response)
            for line in response.iter_lines():
                if line.startswith("data: "):
                    event = json.loads(line[6:])
                    assert not _EVENT.validate_python(event).model_extra, event
                    yield event


def until(events, kind):
    """The events up to the next of this type."""
    taken = []
    for event in events:
        taken.append(event)
        if event["type"] == kind:
            return taken
    raise AssertionError(f"No {kind} in {taken}")


def said(events):
    """The texts of the messages that were streamed."""
    texts = {}
    for event in events:
        if event["type"] == "TEXT_MESSAGE_CONTENT":
            texts[event["messageId"]] = texts.get(event["messageId"], "") + event["delta"]
    return list(texts.values())
