"""The names and attributes of spans, by OpenTelemetry's semantic conventions for generative AI."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TypeAlias

from stepwire.engine.calls import Answer
from stepwire.engine.events import CallStarted, node_of, node_path
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import Program
from stepwire.settings import provider_of
from stepwire.telemetry.watch import callee
from stepwire.values import Json, as_text
from stepwire.values.messages import FunctionCall, Message, role_of, text_of, tool_calls_of
from stepwire.values.requests import CallKind, ModelReply, RequestedCall

Attributes: TypeAlias = dict[str, Json]

_LONGEST_TEXT = 32_000
"""Collectors refuse a whole batch of spans that is too large."""
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_PARAMETERS = {
    **{name: name for name in ("temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty")},
    "stop": "stop_sequences",
}


def run(program: Program, spec: RunSpec) -> tuple[str, Attributes]:
    return f"invoke_workflow {program.name}", {
        "gen_ai.operation.name": "invoke_workflow",
        # The conventions moved a workflow's name to the second attribute, and back ends read one or the other.
        "gen_ai.workflow.name": program.name,
        "gen_ai.agent.name": program.name,
        "gen_ai.conversation.id": spec.conversation,
        "stepwire.run": spec.id,
    }


def step(program: Program, step: str) -> tuple[str, Attributes]:
    path, name = node_path(step), node_of(step)
    attributes: Attributes = {"stepwire.step": step, "stepwire.node": path}
    last = program.trail(path)[-1]
    if last.path != path or (node := last.node) is None:
        return f"step {name}", attributes
    attributes["stepwire.node.type"] = node.type
    if node.is_agent():
        return f"invoke_agent {name}", attributes | {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return f"step {name}", attributes


def call(started: CallStarted, conversation: str | None, content: bool) -> tuple[str, Attributes]:
    name, request = callee(started), started.request
    attributes: Attributes = {"stepwire.step": started.step}
    if started.kind == CallKind.MODEL:
        model = name.partition("/")[2] or name
        attributes |= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider := provider_of(name), provider),
            "gen_ai.request.model": model,
            "gen_ai.conversation.id": conversation,
            "gen_ai.output.type": "json" if "schema" in request else None,
        }
        given = request.get("parameters", {})
        attributes |= {f"gen_ai.request.{theirs}": given.get(ours) for ours, theirs in _PARAMETERS.items()}
        if content:
            attributes["gen_ai.input.messages"] = as_text([_message(message) for message in request["messages"]])
        return f"chat {model}", attributes
    if started.kind == CallKind.TOOL:
        attributes |= {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
        }
        if content:
            attributes["gen_ai.tool.call.arguments"] = _text(request.get("args"))
        return f"execute_tool {name}", attributes
    if started.kind == CallKind.EMBEDDING:
        return "embeddings", attributes | {"gen_ai.operation.name": "embeddings", "gen_ai.provider.name": "local"}
    return f"{started.kind} {name}".strip(), attributes


def answer(started: CallStarted, given: Answer, content: bool) -> Attributes:
    attributes: Attributes = {
        "stepwire.source": given.source,
        "stepwire.attempts": len(given.known_notes.get("failed_attempts", ())) + 1,
    }
    if usage := given.usage:
        attributes |= {
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
            "stepwire.cost": usage.cost,
        }
    if given.error:
        return attributes
    if started.kind == CallKind.MODEL:
        reply: ModelReply = given.value
        calls = reply.get("tool_calls", ())
        finish = "tool_call" if calls else "stop"
        attributes |= {"gen_ai.response.model": reply.get("model"), "gen_ai.response.finish_reasons": [finish]}
        if content:
            parts = [*_said("reasoning", reply.get("reasoning")), *_said("text", reply["text"])]
            parts += [_tool_call(one["id"], one) for one in calls]
            message = {"role": "assistant", "parts": parts, "finish_reason": finish}
            attributes["gen_ai.output.messages"] = as_text([message])
    elif started.kind == CallKind.TOOL and content:
        attributes["gen_ai.tool.call.result"] = _text(given.value)
    return attributes


def _message(message: Message) -> Attributes:
    if role_of(message) == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": text_of(message)}]
    else:
        parts = _said("text", text_of(message))
        parts += [_tool_call(one["id"], one["function"]) for one in tool_calls_of(message)]
    return {"role": role_of(message), "parts": parts}


def _said(kind: str, text: str | None) -> list[Attributes]:
    return [{"type": kind, "content": _text(text)}] if text else []


def _tool_call(call_id: str, function: FunctionCall | RequestedCall) -> Attributes:
    arguments = function["arguments"]
    with suppress(ValueError):  # A model's arguments need not be JSON.
        arguments = json.loads(arguments)
    return {"type": "tool_call", "id": call_id, "name": function["name"], "arguments": arguments}


def _text(value: Json) -> str:
    return as_text(value)[:_LONGEST_TEXT]
