"""The LLM block and the agent block. Both become an LLM node."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from stepwire.graph.settings import inserting
from stepwire.importing.dify.blocks.code import rendering_tool, variables_of
from stepwire.importing.dify.blocks.documents import PASSAGES
from stepwire.importing.dify.blocks.models import history_settings, model_settings, pictures
from stepwire.importing.dify.blocks.servers import servers_in
from stepwire.importing.dify.blocks.tools import for_an_agent
from stepwire.importing.dify.fields import Fields, Unsupported, selector_of
from stepwire.importing.dify.jinja import NeedsStockJinja, rewritten
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import joined, pieces, template_of
from stepwire.importing.dify.values import NOTHING, Value, described_by, operand
from stepwire.values import Json

_CONTEXT = "{{#context#}}"
_REASONS = re.compile(r"\br1\b|reasoner|thinking|qwq|qwen3", re.IGNORECASE)
_PLAIN_STRATEGIES = ("function_calling", "react")
_SERVER_PARAMETERS = ("mcp_server", "mcp_servers_config", "mcp_servers")


class _Message(NamedTuple):
    role: str
    text: str


def llm(site: Site) -> None:
    data, attached = site.data, pictures(site)
    data.ignore("variables", "structured_output", "prompt_config", "reasoning_format")
    is_list = isinstance(data.raw.get("prompt_template"), list)
    listed = data.parts("prompt_template") if is_list else [data.part("prompt_template")]
    context = _context(site)
    messages = [_Message(one.text("role", "user"), _message(site, one, context, attached)) for one in listed]
    memory = data.part("memory")
    if memory.raw and (query := memory.text("query_prompt_template") or "{{#sys.query#}}" * site.draft.flow.is_chat):
        if any(role == "user" and text for role, text in messages[-1:]) and site.draft.chat.history:
            site.differs("Its own user message follows the earlier turns of the chat. In Dify it came before them.")
        messages.append(_Message("user", _basic_text(site, query, context, attached)))
    schema = None
    if any([data.get("structured_output_enabled"), data.get("structured_output_switch_on")]):
        schema = Fields(Fields(data.get("structured_output")).get("schema")).raw or None
    site.add(
        "llm",
        **_prompt_settings(site, [message for message in messages if message.text.strip()]),
        attach=list(dict.fromkeys(attached)) or None,
        schema=schema,
        **_tool_settings(site, data.items("tools"), [], data.number("max_iterations")),
        **model_settings(site, data.part("model")),
        **history_settings(site, memory),
    )
    site.gives(text=Value(f"{site.id} | tojson" if schema else site.id, "string"))
    if data.text("reasoning_format", "tagged") == "tagged" and _REASONS.search(str(data.raw.get("model"))):
        site.differs_everywhere("A model's reasoning is not part of its text, where Dify left it in <think> tags.")
    if schema:
        site.gives(structured_output=described_by(schema, site.id))


def _context(site: Site) -> Value:
    context = site.data.switched_on("context")
    if not context or not (selector := context.selector("variable_selector")):
        return Value("''", "string")
    value = site.value(selector)
    if value.type == "array[string]":
        lines = value.code
    elif value.is_list:
        lines = f"{operand(value.code)} | map(attribute='{'text' if value.fields is PASSAGES else 'content'}')"
    else:
        return value if value.type in ("string", "any") else NOTHING
    return replace(value, code=f"{operand(lines)} | join('\\n') | trim", type="string", nullable=False)


def _message(site: Site, message: Fields, context: Value, attached: list[str]) -> str:
    message.ignore("text", "jinja2_text")
    if message.text("edition_type") != "jinja2":
        return _basic_text(site, message.text("text").replace("{{#histories#}}", ""), context, attached)
    source = message.text("jinja2_text")
    variables = variables_of(site, Fields(site.data.get("prompt_config")).parts("jinja2_variables"))
    variables = {name: replace(value, present=None) for name, value in variables.items()}  # Dify fails without one.
    try:
        return rewritten(source, variables, site.draft.names)
    except NeedsStockJinja as feature:
        return inserting(site.helper("prompt", "tool", **rendering_tool(site, source, variables, str(feature))))


def _basic_text(site: Site, text: str, context: Value, attached: list[str]) -> str:
    """Files in the text are attached."""
    parts: list[str | Value] = []
    for place, part in enumerate(text.split(_CONTEXT)):
        parts += [*[context] * (place > 0 and context.code != "''"), *pieces(site, part)]
    attached += [inserting(part.otherwise("none")) for part in parts if isinstance(part, Value) and part.holds_files]
    return joined(site, parts)


def _prompt_settings(site: Site, messages: list[_Message]) -> dict[str, Json]:
    """An LLM node has instructions, then pairs of turns, then one message."""
    turns: list[_Message] = []
    for role, text in (message for message in messages if message.role != "system"):
        text = f"{turns.pop().text}\n\n{text}" if turns and turns[-1].role == role else text
        turns.append(_Message(role, text))
    system = [text for role, text in messages if role == "system"]
    if turns and turns[0].role != "user":
        system.append(turns.pop(0).text)
        site.differs("The assistant's opening message is part of the instructions.")
    if turns and turns[-1].role != "user":
        turns[-2:] = [_Message("user", f"{turns[-2].text}\n\n{turns[-1].text}")]
        site.differs(
            "The assistant's closing message is part of the prompt, since the model is asked last by the user."
        )
    examples = [
        {"user": user.text, "assistant": reply.text} for user, reply in zip(turns[::2], turns[1::2], strict=False)
    ]
    return {
        "system": "\n\n".join(system) or None,
        "examples": examples or None,
        "prompt": turns[-1].text if turns else None,
    }


def agent(site: Site) -> None:
    data = site.data
    data.ignore("agent_strategy_label", "agent_strategy_provider_name", "plugin_unique_identifier", "output_schema")
    data.ignore("meta", "tool_node_version")
    strategy, parameters = data.text("agent_strategy_name"), data.part("agent_parameters")
    if not strategy.lower().endswith(_PLAIN_STRATEGIES):
        raise Unsupported(f"Its strategy, {strategy}, is a plugin's own. Use an LLM node with tools or a history.")

    def given(name: str) -> Fields:
        return Fields(parameters.get(name))

    def text(name: str) -> str | None:
        if given(name).get("type") == "variable":
            return inserting(site.value(selector_of(given(name).get("value"))).as_text())
        return template_of(site, given(name).text("value")) or None

    servers = [name for key in _SERVER_PARAMETERS for name in servers_in(site, given(key).get("value"))]
    site.data.part("memory").ignore("query_prompt_template")
    site.add(
        "llm",
        system=text("instruction"),
        prompt=text("query"),
        **_tool_settings(site, given("tools").items("value"), servers, given("maximum_iterations").number("value")),
        **model_settings(site, parameters.part("model").part("value")),
        **history_settings(site, data.part("memory")),
    )
    parameters.part("model").ignore("type")
    site.gives(text=Value(site.id, "string"), files=Value("[]", "array[file]"))
    if strategy.lower().endswith("react"):
        site.differs("The agent calls tools by function calling, and not by ReAct's text.")


def _tool_settings(site: Site, listed: list[Json], servers: list[str], rounds: int) -> dict[str, Json]:
    enabled = [tool for tool in map(Fields, listed) if tool.get("enabled") is not False]
    names = [*filter(None, (for_an_agent(site, tool) for tool in enabled)), *(f"{name}.*" for name in servers)]
    return {"tools": list(dict.fromkeys(names)), "rounds": max(rounds, 0) or None} if names else {}
