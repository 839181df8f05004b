"""Putting a reply together from chat-completion chunks, with its reasoning kept apart from its answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from typing_extensions import TypedDict

from stepwire.errors import Failure
from stepwire.services.models.failures import ending_after, is_fault
from stepwire.services.models.reasoning import CALL_FIELDS, Thoughts
from stepwire.values import Json, as_text
from stepwire.values.requests import ModelReply, RequestedCall

MAX_REPLY_CHARACTERS = 4_000_000
_THOUGHT_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>"}
_SIGNATURE_IN_ID = "__thought__"
"""LiteLLM adds Gemini's signature to a call's id, where every other provider would be sent it."""


class TokenCounts(TypedDict, total=False):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int] | None
    prompt_cache_hit_tokens: int
    """DeepSeek's."""
    cost: float
    is_byok: bool
    """OpenRouter's: with the user's own key for the provider behind it, `cost` is only OpenRouter's fee."""


class Chunk(TypedDict, total=False):
    """One event of a streamed chat completion. Servers differ in what they put in a choice."""

    choices: list[dict[str, Json]]
    usage: TokenCounts | None
    x_groq: dict[str, Json]
    error: Json


Take: TypeAlias = Callable[[list[Chunk]], None]
"""Called whenever the provider has sent anything. For a keep-alive, the list is empty."""


class Reply:
    def __init__(self, show: Callable[[str, bool], None]) -> None:
        """`show` takes each piece as it comes, and whether it is reasoning."""
        self._show = show
        self._pieces: dict[bool, list[str]] = {False: [], True: []}
        """By whether they are reasoning."""
        self._unshown: list[str] = []
        """The content of the chunks that came together, which is handled as one piece."""
        self._calls: list[RequestedCall] = []
        self._call_at: dict[int, int] = {}
        """By the provider's index: the place in `_calls`."""
        self._held = ""
        """Text that may yet prove to be part of a tag."""
        self._closing: str | None = None
        """Inside a reasoning tag: the tag that will end it."""
        self._answering = False
        self._thoughts = Thoughts()
        self.call_fields: list[dict[str, Json]] = []
        """The reasoning state of each call."""
        self.size = 0
        self.finish: str | None = None
        self.refusal = ""
        self.error: Json = None
        self.usage: TokenCounts | None = None

    def add(self, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            choice = choices[0] if (choices := chunk.get("choices")) else {}
            delta = choice.get("delta") or choice.get("message") or {}
            if len(delta) == 1 and type(text := delta.get("content")) is str:  # Nearly every chunk is just this.
                self._unshown.append(text)
                if len(self._unshown) > len(self._pieces[False]):  # The first words show one by one.
                    self._show_content()
            elif delta:
                self._add_delta(delta)
            if choice.get("finish_reason") or not delta or chunk.get("usage") or "error" in chunk:
                self._add_ending(chunk, choice)
        self._show_content()
        if self.size > MAX_REPLY_CHARACTERS:
            raise Failure("model", f"The reply ran past {MAX_REPLY_CHARACTERS:,} characters.", truncated=True)

    def value(self) -> ModelReply:
        self._keep(self._held, self._closing is not None)
        self._held = ""
        text, reasoning = _joined(self._pieces[False]), _joined(self._pieces[True])
        if not reasoning and "\n</think>" in text and "<think>" not in text:
            # Some chat templates put the opening tag in the prompt.
            reasoning, _, text = text.partition("\n</think>")
        reply = ModelReply(text=text.strip())
        if reasoning := reasoning.strip():
            reply["reasoning"] = reasoning
        if self._calls:
            reply["tool_calls"] = self._calls
        return reply

    def message_fields(self) -> dict[str, Json]:
        """The reasoning state of the reply as a whole."""
        return self._thoughts.fields(_joined(self._pieces[True]))

    def _add_delta(self, delta: dict[str, Json]) -> None:
        if thought := self._thoughts.add(delta):
            self._show_content()
            self._keep(thought, True)
        content = delta.get("content") or ""
        if isinstance(content, str):
            self._unshown.append(content)
        else:
            self._add_parts(content)
        if refusal := delta.get("refusal"):
            self.refusal += refusal
            self.size += len(refusal)
        for call in delta.get("tool_calls") or ():
            self._add_call(call)

    def _add_parts(self, parts: list[Json]) -> None:
        """Mistral's reasoning models send their content as parts."""
        for part in parts:
            if part.get("type") == "thinking":
                self._thoughts.in_content = "parts"
                self._keep("".join(one.get("text", "") for one in part["thinking"]), True)
            elif part.get("type") == "refusal":
                self._add_delta({"refusal": part.get("refusal")})
            else:
                self._unshown.append(part.get("text") or "")

    def _add_ending(self, chunk: Chunk, choice: dict[str, Json]) -> None:
        self.usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or self.usage
        self.error = self.error or chunk.get("error") or choice.get("error")
        # OpenRouter may report a plain stop for what the provider behind it calls a fault.
        upstream = choice.get("native_finish_reason") or ""
        self.finish = ending_after(self.finish, upstream if is_fault(upstream) else choice.get("finish_reason"))

    def _show_content(self) -> None:
        if text := "".join(self._unshown):
            self._split_off_reasoning(self._held + text)
        self._unshown.clear()

    def _keep(self, text: str, reasoning: bool) -> None:
        if text:
            self.size += len(text)
            self._pieces[reasoning].append(text)
            self._show(text, reasoning)

    def _split_off_reasoning(self, text: str) -> None:
        """A tag counts only before the answer begins, so an answer may speak of tags."""
        self._held = ""
        while text and not self._answering:
            if self._closing:
                thought, closed, text = text.partition(self._closing)
                if closed:
                    self._closing = None
                elif (start := thought.rfind("<")) >= 0 and self._closing.startswith(thought[start:]):
                    thought, self._held = thought[:start], thought[start:]
                self._keep(thought, True)
                continue
            text = text.lstrip()
            if opening := next((tag for tag in _THOUGHT_TAGS if text.startswith(tag)), None):
                self._closing, text = _THOUGHT_TAGS[opening], text.removeprefix(opening)
                self._thoughts.in_content = opening
            elif any(tag.startswith(text) for tag in _THOUGHT_TAGS):
                self._held, text = text, ""
            else:
                self._answering = True
        self._keep(text, False)

    def _add_call(self, piece: Json) -> None:
        index, function = piece.get("index") or 0, piece.get("function") or {}
        call_id, name = (piece.get("id") or "").partition(_SIGNATURE_IN_ID)[0], function.get("name") or ""
        arguments = as_text(function.get("arguments") or "")
        known = self._calls[self._call_at[index]] if index in self._call_at else None
        # Some servers give every call the index 0, and some give none an id.
        another = known and name and known["name"] and (call_id != known["id"] if call_id else _is_whole(known))
        if known is None or another:
            self._call_at[index] = len(self._calls)
            self._calls.append({"id": "", "name": "", "arguments": ""})
            self.call_fields.append({})
        call = self._calls[self._call_at[index]]
        call["id"], call["name"] = call["id"] or call_id, call["name"] or name
        call["arguments"] += arguments
        self.call_fields[self._call_at[index]] |= {field: piece[field] for field in CALL_FIELDS if piece.get(field)}
        self.size += 1 + len(arguments)


def _is_whole(call: RequestedCall) -> bool:
    return call["arguments"].endswith("}") and call["arguments"].count("{") == call["arguments"].count("}")


def _joined(pieces: list[str]) -> str:
    """Two pieces may each hold half of a surrogate pair."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
