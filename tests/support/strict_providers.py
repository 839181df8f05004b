"""Loopback providers that refuse what the real ones refuse, and answer in their forms, after their API references."""

import json
import re
import struct
import threading
import time
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from support.scripted_server import protocol_fault

THOUGHT, SIGNATURE = "First I look it up.", "c2lnbmVkLXRob3VnaHQ="
SENT, CACHED, RECEIVED = 2000, 1500, 10


@dataclass
class Turn:
    text: str = ""
    call: dict | None = None
    """The arguments for the first tool that was offered. The model thinks before it calls."""
    ending: str | None = None
    """In the provider's own word. By default, a good one."""
    quiet_seconds: float = 0
    """For how long it first sends only keep-alives."""
    refusal: str = ""
    calls: list = field(default_factory=list)
    """In place of `call`: the end of a tool's name and its arguments, for each of several calls at once."""

    def calls_among(self, offered):
        if self.call is not None:
            return [(offered[0], self.call)]
        return [(next(name for name in offered if name.endswith(end)), args) for end, args in self.calls]


@dataclass
class Error:
    status: int
    body: object
    headers: dict | None = None


def sse(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def words(text):
    return re.findall(r"\S+\s*", text)


def schema_objection(schema):
    if schema.get("type") != "object" or "properties" not in schema or schema.keys() & {"anyOf", "oneOf", "allOf"}:
        return "Invalid schema for function: it must be of type object, with properties, and no anyOf at the top."
    if any(part.get("type") == "array" and "items" not in part for part in schema["properties"].values()):
        return "Invalid schema for function: array schema missing items."
    return None


def blocks_objection(messages, call_ids, result_ids, *, has_tools, is_thought):
    """The rules that Anthropic and Bedrock share. `is_thought` is None unless thinking is on."""
    if [one["role"] for one in messages] != ["user", "assistant"] * (len(messages) // 2) + ["user"]:
        return "The roles must alternate, from user to user."
    for asking, answering in pairwise([{"content": []}, *messages]):
        if call_ids(asking["content"]) != result_ids(answering["content"]):
            return "Each tool_use must have its tool_result in the next message."
    if not has_tools and any(call_ids(one["content"]) for one in messages):
        return "Requests with tool_use blocks must define tools."
    start = max(
        number for number, one in enumerate(messages) if one["role"] == "user" and not result_ids(one["content"])
    )
    if is_thought and messages[start + 1 :] and not is_thought(messages[start + 1]["content"][0]):
        return "When thinking is enabled, the final assistant turn must start with a thinking block."
    return None


class OpenAI:
    model, base, path = "openai/o4-mini", "/v1", "/v1/chat/completions"
    speaks_chat, thinks, keep_alive = True, False, b": waiting\n\n"
    too_long, bad_endings = "length", ("error", "something_new")
    call_id = "call_0123456789"
    message_fields = ("role", "content", "name", "tool_calls", "tool_call_id")
    call_fields = ("id", "type", "function")
    state = None
    """What must come back on the assistant's message."""

    def objection(self, body):
        for message in body["messages"]:
            calls = message.get("tool_calls", ())
            unknown = (message.keys() - self.message_fields).union(*(one.keys() - self.call_fields for one in calls))
            if unknown:
                return f"A message has the field {unknown}."
            if message["role"] == "tool" and "image_url" in json.dumps(message):
                return "Image URLs are only allowed for messages with role 'user'."
            if calls and (fault := self.round_objection(message)):
                return fault
        faults = [schema_objection(tool["function"]["parameters"]) for tool in body.get("tools", ())]
        return next(filter(None, faults), None) or protocol_fault(body) or self.parameter_objection(body)

    def round_objection(self, message):
        own = message["tool_calls"][0]["id"] == self.call_id
        missing = own and any(message.get(field) != value for field, value in (self.state or {}).items())
        return "The thoughts were not given back as they were." if missing else None

    def parameter_objection(self, body):
        if "max_tokens" in body:
            return "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        if body.get("temperature", 1) != 1:
            return "Unsupported value: 'temperature' does not support 0 with this model."
        return "Unsupported parameter: 'stop' is not supported with this model." if "stop" in body else None

    def thinking(self):
        return []

    def signed(self, call):
        return call

    def usage(self):
        return {"prompt_tokens_details": {"cached_tokens": CACHED}}

    def reply(self, turn, body):
        calls = turn.calls_among([tool["function"]["name"] for tool in body.get("tools", ())])
        deltas = [{"role": "assistant", "content": ""}, *(self.thinking() if calls else ())]
        deltas += [{"content": word} for word in words(turn.text)] + [{"refusal": one} for one in words(turn.refusal)]
        for index, (name, args) in enumerate(calls):
            call = {"index": index, "id": f"{index}{self.call_id[1:]}" if index else self.call_id, "type": "function"}
            call["function"] = {"name": name, "arguments": json.dumps(args)}
            deltas.append({"tool_calls": [call if index else self.signed(call)]})
        ending = turn.ending or ("tool_calls" if calls else "stop")
        choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"delta": {}, "finish_reason": ending})
        usage = {"prompt_tokens": SENT, "completion_tokens": RECEIVED, "total_tokens": SENT + RECEIVED} | self.usage()
        chunks = [*({"choices": [{"index": 0} | one]} for one in choices), {"choices": [], "usage": usage}]
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        return sse(head | chunk for chunk in chunks) + b"data: [DONE]\n\n"


class Azure(OpenAI):
    model, base, path = "azure/our-own-name", "", "/openai/deployments/our-own-name/chat/completions"


class Lenient(OpenAI):
    thinks = True

    def parameter_objection(self, body):
        return None


class DeepSeek(Lenient):
    model, base, path = "deepseek/deepseek-v4-flash", "", "/chat/completions"
    bad_endings = ("insufficient_system_resource",)
    message_fields = (*OpenAI.message_fields, "reasoning_content")
    state = {"reasoning_content": THOUGHT}  # noqa: RUF012

    def round_objection(self, message):
        if "reasoning_content" not in message:
            return "The `reasoning_content` in the thinking mode must be passed back to the API."
        return super().round_objection(message)

    def thinking(self):
        return [{"content": None, "reasoning_content": part} for part in halves(THOUGHT)]

    def usage(self):
        return {"prompt_cache_hit_tokens": CACHED, "prompt_cache_miss_tokens": SENT - CACHED}


class OpenRouter(Lenient):
    model, keep_alive = "openrouter/google/gemini-3-pro-preview", b": OPENROUTER PROCESSING\n\n"
    message_fields = (*OpenAI.message_fields, "reasoning_details")
    text = {"type": "reasoning.text", "format": "google-gemini-v1", "index": 0}  # noqa: RUF012
    sealed = {"type": "reasoning.encrypted", "data": SIGNATURE, "id": OpenAI.call_id, "index": 0}  # noqa: RUF012
    state = {"reasoning_details": [text | {"text": THOUGHT}, sealed]}  # noqa: RUF012

    def thinking(self):
        parts = [{"reasoning": part, "reasoning_details": [self.text | {"text": part}]} for part in halves(THOUGHT)]
        return [*parts, {"reasoning_details": [self.sealed]}]


class GeminiCompatible(Lenient):
    model, bad_endings = "openai/gemini-3-pro-preview", ("function_call_filter: MALFORMED_FUNCTION_CALL",)
    call_fields = (*OpenAI.call_fields, "extra_content")

    def round_objection(self, message):
        call = message["tool_calls"][0]
        wanted = SIGNATURE if call["id"] == self.call_id else "skip_thought_signature_validator"
        signed = call.get("extra_content") == {"google": {"thought_signature": wanted}}
        return None if signed else "Function call is missing a thought_signature in functionCall parts."

    def signed(self, call):
        return call | {"extra_content": {"google": {"thought_signature": SIGNATURE}}}


class Mistral(Lenient):
    model, call_id, too_long = "mistral/magistral-medium-latest", "D681PevKs", "model_length"

    def round_objection(self, message):
        if not re.fullmatch(r"[a-zA-Z0-9]{9}", message["tool_calls"][0]["id"]):
            return "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
        return None

    def parameter_objection(self, body):
        roles = " ".join(message["role"] for message in body["messages"])
        if "tool user" in roles:
            return "Unexpected role 'user' after role 'tool'"
        return "seed: Extra inputs are not permitted" if "seed" in body else None

    def thinking(self):
        parts = [[{"type": "text", "text": part}] for part in halves(THOUGHT)]
        return [{"content": [{"type": "thinking", "thinking": part}]} for part in parts]


class Groq(Lenient):
    model = "groq/openai/gpt-oss-120b"
    message_fields = (*OpenAI.message_fields, "reasoning")

    def thinking(self):
        return [{"reasoning": part} for part in halves(THOUGHT)]


class Alternating(Lenient):
    """A server whose chat template counts the user's messages and the answers, as those of Mistral's open models do."""

    model, thinks = "hosted_vllm/our-model", False

    def parameter_objection(self, body):
        roles = [
            one["role"] for one in body["messages"] if one["role"] in ("user", "assistant") and "tool_calls" not in one
        ]
        alternate = roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
        return None if alternate else "Conversation roles must alternate user/assistant/user/assistant/..."


class Gateway(Lenient):
    """Chat completions in front of Bedrock."""

    model, thinks = "openai/our-gateway", False

    def parameter_objection(self, body):
        undeclared = "tools" not in body and any("tool_calls" in one for one in body["messages"])
        return "The toolConfig field must be defined when using toolUse and toolResult blocks." if undeclared else None


class Anthropic:
    model, base, path = "anthropic/claude-sonnet-4-5", "", "/v1/messages"
    speaks_chat, thinks, keep_alive = False, True, b'event: ping\ndata: {"type": "ping"}\n\n'
    too_long, bad_endings = "max_tokens", ("something_new",)

    def objection(self, body):
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        if budget and body.get("temperature", 1) != 1:
            return "`temperature` may only be set to 1 when thinking is enabled."
        if budget >= body["max_tokens"]:
            return "`max_tokens` must be greater than `thinking.budget_tokens`."
        if json.dumps(body).count('"cache_control"') > 4:
            return "A maximum of 4 blocks with cache_control may be provided."
        for blocks in (message["content"] for message in body["messages"]):
            own = any(isinstance(block, dict) and block.get("id") == "toolu_1" for block in blocks)
            if own and blocks[0] != {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}:
                return "The thoughts were not given back as they were."
        faults = [schema_objection(tool["input_schema"]) for tool in body.get("tools", ())]
        return next(filter(None, faults), None) or blocks_objection(
            body["messages"],
            lambda blocks: [one["id"] for one in blocks if one["type"] == "tool_use"],
            lambda blocks: [one["tool_use_id"] for one in blocks if one["type"] == "tool_result"],
            has_tools=bool(body.get("tools")),
            is_thought=budget and (lambda block: block["type"] == "thinking"),
        )

    def reply(self, turn, body):
        blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": one} for one in words(turn.text)])]
        if calls := turn.calls_among([tool["name"] for tool in body.get("tools", ())]):
            thoughts = [{"type": "thinking_delta", "thinking": part} for part in halves(THOUGHT)]
            signature = {"type": "signature_delta", "signature": SIGNATURE}
            blocks = [({"type": "thinking", "thinking": ""}, [*thoughts, signature])]
        for number, (name, args) in enumerate(calls, 1):
            use = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            blocks.append((use, [{"type": "input_json_delta", "partial_json": json.dumps(args)}]))
        usage = {"input_tokens": SENT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        events = [{"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}}]
        for index, (block, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = "refusal" if turn.refusal else turn.ending or ("tool_use" if calls else "end_turn")
        events.append({"type": "message_delta", "delta": {"stop_reason": ending}, "usage": {"output_tokens": RECEIVED}})
        return b"".join(
            b"event: %b\n%b" % (one["type"].encode(), sse([one])) for one in [*events, {"type": "message_stop"}]
        )


class Gemini:
    model, base, path = "gemini/gemini-3-pro-preview", "", "/models/gemini-3-pro-preview:streamGenerateContent"
    speaks_chat, thinks, keep_alive = False, True, b"\n"
    too_long, bad_endings = "MAX_TOKENS", ("MALFORMED_FUNCTION_CALL", "OTHER", "UNEXPECTED_TOOL_CALL")

    def objection(self, body):
        for asking, answering in pairwise([*body["contents"], {"parts": []}]):
            calls = [part for part in asking["parts"] if part.keys() & {"function_call", "functionCall"}]
            results = [part for part in answering["parts"] if part.keys() & {"function_response", "functionResponse"}]
            if len(calls) != len(results):
                return "The number of function response parts must equal the number of function call parts."
            if calls and not calls[0].get("thoughtSignature"):
                return "Function call is missing a thought_signature in functionCall parts."
        return None

    def reply(self, turn, body):
        parts = [{"text": word} for word in words(turn.text)]
        offered = [tool["name"] for group in body.get("tools", ()) for tools in group.values() for tool in tools]
        if calls := turn.calls_among(offered):
            parts = [{"functionCall": {"name": name, "args": args}} for name, args in calls]
            parts[0]["thoughtSignature"] = SIGNATURE
        usage = {"promptTokenCount": SENT, "cachedContentTokenCount": CACHED, "candidatesTokenCount": RECEIVED}
        last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": turn.ending or "STOP"}
        chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        return sse([*chunks, {"candidates": [last], "usageMetadata": usage | {"totalTokenCount": SENT + RECEIVED}}])


class Bedrock:
    model, base, path = "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "", "/converse-stream"
    speaks_chat, thinks, keep_alive = False, True, None
    too_long, bad_endings = "max_tokens", ("malformed_model_output", "malformed_tool_use")

    def objection(self, body):
        thought = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}}
        for blocks in (message["content"] for message in body["messages"]):
            if any(block.get("toolUse", {}).get("toolUseId") == "use_1" for block in blocks) and blocks[0] != thought:
                return "The thoughts were not given back as they were."
        thinks = "thinking" in body.get("additionalModelRequestFields", {})
        return blocks_objection(
            body["messages"],
            lambda blocks: [one["toolUse"]["toolUseId"] for one in blocks if "toolUse" in one],
            lambda blocks: [one["toolResult"]["toolUseId"] for one in blocks if "toolResult" in one],
            has_tools="toolConfig" in body,
            is_thought=thinks and (lambda block: "reasoningContent" in block),
        )

    def reply(self, turn, body):
        deltas = [{"text": word} for word in words(turn.text)]
        if calls := turn.calls_among(
            [one["toolSpec"]["name"] for one in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in one]
        ):
            deltas = [{"reasoningContent": part} for part in ({"text": THOUGHT}, {"signature": SIGNATURE})]
        events = [("messageStart", {"role": "assistant"})]
        events += [("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}) for delta in deltas]
        events.append(("contentBlockStop", {"contentBlockIndex": 0}))
        for number, (name, args) in enumerate(calls, 1):
            use, place = {"toolUseId": f"use_{number}", "name": name}, {"contentBlockIndex": number}
            events += [
                ("contentBlockStart", place | {"start": {"toolUse": use}}),
                ("contentBlockDelta", place | {"delta": {"toolUse": {"input": json.dumps(args)}}}),
                ("contentBlockStop", place),
            ]
        usage = {"inputTokens": SENT - CACHED, "cacheReadInputTokens": CACHED, "outputTokens": RECEIVED}
        events.append(("messageStop", {"stopReason": turn.ending or ("tool_use" if calls else "end_turn")}))
        events.append(("metadata", {"usage": usage | {"totalTokens": SENT + RECEIVED}, "metrics": {"latencyMs": 1}}))
        return b"".join(self.frame(kind, json.dumps(event).encode()) for kind, event in events)

    def frame(self, kind, payload):
        """Amazon's event stream: two lengths and their checksum, the headers, the payload, and a checksum of it all."""
        fields = {b":event-type": kind.encode(), b":content-type": b"application/json", b":message-type": b"event"}
        headers = b"".join(
            struct.pack(f">B{len(name)}sBH", len(name), name, 7, len(value)) + value for name, value in fields.items()
        )
        lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
        return message + struct.pack(">I", zlib.crc32(message))


PROVIDERS = (OpenAI, Azure, DeepSeek, OpenRouter, GeminiCompatible, Mistral, Groq, Anthropic, Gemini, Bedrock)


class _Exchange(BaseHTTPRequestHandler):
    def do_POST(self):
        server, provider = self.server, self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        server.agents.append(self.headers["User-Agent"])
        if not self.path.partition("?")[0].endswith(provider.path):
            turn = Error(404, {"error": {"message": f"No {self.path}"}})
        elif objection := provider.objection(body):
            turn = Error(400, {"error": {"type": "invalid_request_error", "message": objection}})
        else:
            turn = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        if isinstance(turn, Error):
            self.begin(turn.status, {"Content-Type": "application/json"} | (turn.headers or {}))
            self.wfile.write(json.dumps(turn.body).encode())
            return
        self.begin(200, {"Content-Type": "text/event-stream"})
        for _ in range(round(turn.quiet_seconds * 10)):
            self.wfile.write(provider.keep_alive)
            time.sleep(0.1)
        self.wfile.write(provider.reply(turn, body))

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class StrictServer(ThreadingHTTPServer):
    """Each request that it does not refuse takes the next of `script`, whose last entry serves all that follow."""

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.provider, self.script, self.requests, self.agents = provider, [], [], []
        url = f"http://127.0.0.1:{self.server_port}{provider.base}"
        self.profile = {"model": provider.model, "api_base": url, "key_variable": "THEIR_KEY"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
