from collections.abc import Iterable, Mapping
from typing import ClassVar, Literal

from stepwire.errors import Failure, Problem, suggestion
from stepwire.graph.context import Context
from stepwire.graph.node import NodeGraph, Requirements, WorkNode
from stepwire.graph.settings import ModelName, Seconds, inserting, setting
from stepwire.prompting.chat_history import compact
from stepwire.values import Json, as_text, brief
from stepwire.values.requests import CallKind, MemoryRequest

_LONG_TERM = ["remember", "recall", "forget"]


class MemoryNode(WorkNode):
    """Remembers, recalls and forgets from one run to the next, or shortens a history."""

    label = "Memory"
    category = "Data"
    icon = "mdi6.brain"
    palette_words = "remember recall forget history conversation store buffer"
    card_hue = "pink"
    palette_order = 50
    passes_reply_on = True
    starter: ClassVar[dict[str, Json]] = {"op": "recall"}

    op: Literal["remember", "recall", "forget", "compact", "clear"] = setting(
        ...,
        "Remember, recall and forget use long-term memory. Compact and clear work on a state key.",
        title="Operation",
    )
    key: str | None = setting(
        None,
        "The entry's name, which remember can do without. For compact and clear, a state key.",
        template="value",
        names="key",
        names_when={"op": ["compact", "clear"]},
    )
    value: Json = setting(None, "What to remember.", template="value", shown_when={"op": ["remember"]})
    query: str | None = setting(
        None,
        "In place of a key. Recall finds the closest entries; forget removes those that hold all its words.",
        template="value",
        shown_when={"op": ["recall", "forget"]},
    )
    scope: Literal["conversation", "shared"] = setting(
        "conversation", "Whose memory: this conversation's, or one for all.", shown_when={"op": _LONG_TERM}
    )
    collection: str | None = setting(
        None,
        "Keeps entries apart from others of the same scope, such as by user or by subject.",
        template="value",
        advanced=True,
        shown_when={"op": _LONG_TERM},
    )
    ttl: Seconds | None = setting(
        None, "Seconds until the entry is forgotten.", title="Expires after", shown_when={"op": ["remember"]}
    )
    limit: int = setting(5, "The most entries to recall.", ge=1, le=10_000, shown_when={"op": ["recall"]})
    by: Literal["both", "words"] = setting(
        "both",
        "How a query is matched: by meaning and words, or by words alone, which needs no model.",
        advanced=True,
        shown_when={"op": ["recall"]},
    )
    threshold: float = setting(
        0.1, "The lowest score, from 0 to 1, to recall.", ge=0, le=1, advanced=True, shown_when={"op": ["recall"]}
    )
    everything: bool = setting(False, "Forget every entry of this scope.", shown_when={"op": ["forget"]})
    window: int = setting(4, "The latest turns to keep as they are.", ge=0, shown_when={"op": ["compact"]})
    summarize: bool = setting(True, "Leave a summary in place of the older turns.", shown_when={"op": ["compact"]})
    model: ModelName | None = setting(
        None, "Writes the summary.", names="model", editor="model", shown_when={"op": ["compact"]}
    )

    async def run(self, context: Context) -> Json:
        if self.op != "compact" and self.op != "clear":
            return await context.call(CallKind.MEMORY, self._request(self.op, context), idempotent=self.op == "recall")
        assert self.key is not None
        if self.op == "clear":
            context.take_away(self.key)
            return None
        return await compact(context, self.key, self.window, self.model, self.summarize)

    def _request(self, op: Literal["remember", "recall", "forget"], context: Context) -> MemoryRequest:
        request: MemoryRequest = {"op": op, "scope": self.scope}
        if self.scope == "conversation":
            request["conversation"] = context.conversation
        if self.collection:
            request["collection"] = _filled_name(context, "collection", self.collection)
        if self.key:
            request["key"] = _filled_name(context, "key", self.key)
        if op == "remember":
            return {**request, "value": context.render(self.value), "ttl": self.ttl}
        if self.query:
            query = context.render(self.query)  # As the word "null", it would match each entry with an empty field.
            request["query"] = "" if query is None else as_text(query)
        if op == "recall" and not self.key:
            return {**request, "limit": self.limit, "by": self.by, "threshold": self.threshold}
        return request

    def writes(self) -> Iterable[str]:
        return (*super().writes(), *self.takes_from())

    def reads(self) -> set[str]:
        return super().reads().union(self.takes_from() if self.op == "compact" else ())

    def takes_from(self) -> Iterable[str]:
        return (self.key,) if self.key and self.op not in _LONG_TERM else ()

    def problems(self, program: NodeGraph) -> Iterable[Problem]:
        if self.op == "remember" and "value" not in self.model_fields_set:
            yield Problem("error", self.id, "Give the value to remember.", "value")
        if self.op == "recall" and self.key and self.query:
            yield Problem("error", self.id, "Recall takes a key or a query, not both.", "query")
        if self.op == "forget" and bool(self.key) + bool(self.query) + self.everything != 1:
            yield Problem("error", self.id, "Say what to forget with one of key, query and everything.", "key")
        if self.op not in _LONG_TERM and (fault := self._state_key_fault(program)):
            yield Problem("error", self.id, fault, "key")

    def _state_key_fault(self, program: NodeGraph) -> str | None:
        if not self.key or not self.key.isidentifier():
            return f"Give the plain name of the state key to {self.op}, such as messages."
        declared = program.graph.state
        if self.key not in declared and not any(
            self.key in node.writes() for node in program.nodes if node is not self
        ):
            return f"Nothing declares or writes '{self.key}'.{suggestion(self.key, program.known_keys - {self.key})}"
        if self.op == "compact" and (self.key not in declared or declared[self.key].merge != "append"):
            return f"To be compacted, '{self.key}' must be declared with the merge rule append."
        return None

    def preflight(self) -> Iterable[tuple[str, Json]]:
        return [(CallKind.MODEL, {"model": self.model})] if self.op == "compact" and self.summarize else []

    def needs_to_run(self) -> Requirements:
        packages, by_meaning = ("numpy", "PyStemmer", "snowballstemmer"), bool(self.query) and self.by == "both"
        return Requirements(packages, store=self.op in _LONG_TERM, embeddings=by_meaning)

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"op": "recall", "query": inserting(key)}

    @classmethod
    def gives_content(cls, data: Mapping[str, Json]) -> bool:
        return data.get("op") == "recall"

    @classmethod
    def query_in(cls, data: Mapping[str, Json]) -> str:
        query = data.get("query")
        return query if isinstance(query, str) and data.get("op") != "forget" else ""

    def summary(self) -> str:
        if self.op == "remember":
            value = "" if self.value is None else self.value
            return f"Remember {self.key or (value if isinstance(value, str) else brief(value))}"
        whole = "the latest" if self.op == "recall" else "everything" if self.everything else ""
        return f"{self.op.capitalize()} {self.key or self.query or whole}"


def _filled_name(context: Context, setting: str, source: str) -> str:
    # Were an empty name let through, every user who lacks one would share the same entries.
    if (value := context.render(source)) is None or not as_text(value).strip():
        raise Failure("arguments", f"The {setting} {brief(source)} is empty.")
    return as_text(value)
