"""What `check` finds in an agent's tools, approvals and hand-offs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from stepwire.errors import Problem, suggestion
from stepwire.graph.node import NodeGraph
from stepwire.nodes.llm.settings import ARGS, Approval, LlmSettings
from stepwire.services.tools.tool import allowed, is_pattern

_ARGUMENT = re.compile(rf"(?<![\w.]){ARGS}\.(\w+)\b(?!\()")


def tool_problems(node: LlmSettings, program: NodeGraph) -> Iterator[Problem]:
    if not (node.tools or node.approve):
        return
    from stepwire.services.tools import catalog

    for name in node.tools:
        yield from catalog.tool_problems(program, node.id, "tools", name)
    for rule in node.approvals:
        yield from (found := list(catalog.tool_problems(program, node.id, "approve", rule.tool)))
        if not allowed(rule.tool, node.tools) and not any(allowed(tool, [rule.tool]) for tool in node.tools):
            yield Problem("warning", node.id, f"'{rule.tool}' is not among this node's tools.", "approve")
        elif rule.when and not found and not is_pattern(rule.tool):
            schema = catalog.catalog_of(program).parameters(rule.tool)
            is_closed = schema is not None and schema.get("additionalProperties") is False
            yield from _unknown_arguments(node.id, rule, list(schema["properties"])) if schema and is_closed else ()


def _unknown_arguments(node: str, rule: Approval, known: list[str]) -> Iterator[Problem]:
    for name in _ARGUMENT.findall(rule.when or ""):
        if name not in known:
            remedy = suggestion(name, known) or f" Its arguments are: {', '.join(known) or 'none'}."
            yield Problem("warning", node, f"{rule.tool} has no argument '{name}' to test.{remedy}", "approve")


def handoff_problems(node: LlmSettings, program: NodeGraph) -> Iterator[Problem]:
    if node.handoffs and node.for_each is not None:
        message = "A step leaves by one port, so it cannot hand off for each item. Put the team in a subgraph."
        yield Problem("error", node.id, message, "handoffs")
    for port, count in Counter(node.handoff_ports()).items():
        if count > 1:
            yield Problem("error", node.id, f"{count} hand-offs have the port '{port}'. Keep one.", "handoffs")
    for handoff in node.handoffs:
        if not handoff.means.strip():
            message = f"Say what the hand-off '{handoff.port}' is for, so that the model knows when to make it."
            yield Problem("warning", node.id, message, "handoffs")
    if node.sticky and node.handoffs:
        yield from _sticky_problems(node, program)


def _sticky_problems(node: LlmSettings, program: NodeGraph) -> Iterator[Problem]:
    if node.history is None:
        message = "Without a history, nothing remembers who answered last. Have the agents remember the conversation."
        yield Problem("warning", node.id, message, "sticky")
        return
    plan = program.plan
    wires = (wire for port in node.handoff_ports() for wire in plan.outgoing[plan.number[node.id]].get(port, ()))
    for other in dict.fromkeys(wire.target for wire in wires):
        receiver = program.nodes[other]
        if receiver.asks_person:
            message = "This is asked again for each message that stays with the next agent. Have that agent ask."
            yield Problem("warning", receiver.id, message)
        if not isinstance(receiver, LlmSettings):
            continue
        if receiver.history != node.history or not receiver.record:
            message = f"The conversation cannot stay with this agent until it adds its answers to '{node.history}'."
            yield Problem("warning", receiver.id, message, "history")
        elif not receiver.handoffs:
            message = f"A conversation that comes here stays for good. Add a hand-off that leads back to '{node.id}'."
            yield Problem("warning", receiver.id, message, "handoffs")
