"""Warnings that follow from the wires and the declarations alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from stepwire.errors import Problem, suggestion
from stepwire.graph.checks.shapes import UNDECLARED, Shapes
from stepwire.graph.node import Node
from stepwire.graph.plan import Plan, Wire
from stepwire.graph.program import Program
from stepwire.values import brief


def structure_problems(program: Program, shapes: Shapes) -> Iterator[Problem]:
    yield from _reach(program)
    yield from _wires(program)
    yield from _chat(program)
    yield from _unrecorded_histories(program)
    for node in program.nodes:
        yield from (Problem("warning", node.id, entry, "todo") for entry in node.todo)
        yield from node.slow_warnings()
        yield from (Problem("warning", node.id, *found) for found in _writes(program, node, shapes))
        yield from _paths_without_folder(program, node, shapes)
        if isinstance(items := node.traits.for_each, str) and "{" not in items:
            example = items.strip() if items.strip().replace(".", "_").isidentifier() else "rows"
            message = f"for_each is plain text, so the step will fail. Name a list in braces: {{{{ {example} }}}}."
            yield Problem("warning", node.id, message, "for_each")


def _paths_without_folder(program: Program, node: Node, shapes: Shapes) -> Iterator[Problem]:
    for text in () if program.access.folder else node.folder_paths():
        if shapes.inside(node).of_setting(text).get("type") == "string":
            remedy = "Name a folder in the graph's access, or give a file, such as an input of the type file."
            yield Problem("warning", node.id, f"{brief(text)} is a path, but the graph has no folder. {remedy}")


def _reach(program: Program) -> Iterator[Problem]:
    plan = program.plan
    for number, node in enumerate(program.nodes):
        if number not in plan.reachable:
            cause = "No path from start leads here" if plan.incoming[number] else "No wire leads here"
            yield Problem("warning", node.id, f"{cause}, so it never runs. Wire it from an earlier node, or remove it.")
    if not any(program.nodes[number].role == "end" for number in plan.reach([program.start])):
        has_end = any(node.role == "end" for node in program.nodes)
        remedy = "Wire the last step to an end node." if has_end else "Add an end node and wire the last step to it."
        start = program.nodes[program.start].id
        yield Problem("warning", start, f"No path leads from here to an end, so no run can finish. {remedy}")
    if program.catch is not None and not any(program.nodes[n].role == "end" for n in plan.reach([program.catch])):
        message = "No path leads from here to an end, so a caught run still fails. Wire its last step to an end node."
        yield Problem("warning", plan.ids[program.catch], message)


def _wires(program: Program) -> Iterator[Problem]:
    plan = program.plan
    for (source, port, target), count in Counter((wire.source, wire.port, wire.target) for wire in plan.wires).items():
        if count > 1:
            message = f"{count} wires lead from the port '{port}' to '{plan.ids[target]}'. Keep one."
            yield Problem("warning", plan.ids[source], message)
    limited = {plan.wires[number].source for number in plan.rounds}
    for number in plan.order:
        if "limit" in plan.outgoing[number] and number not in limited:
            remedy = "Move the wire to the node whose wire leads back to the loop's head."
            yield Problem("warning", plan.ids[number], f"The port 'limit' is never taken here. {remedy}")


def step_limit_problems(program: Program, step_limit: int) -> Iterator[Problem]:
    """Loops that would meet the step limit before their `max`, even by the shortest way round."""
    plan = program.plan
    for wire in plan.wires:
        if wire.max and wire.number in plan.rounds and wire.max * _shortest_round(plan, wire) > step_limit:
            message = (
                f"The wire back to '{plan.ids[wire.target]}' allows {wire.max:,} rounds, but the limit of "
                f"{step_limit:,} steps would stop the run first. Set limits.steps higher, or lower the max."
            )
            yield Problem("warning", plan.ids[wire.source], message)


def _shortest_round(plan: Plan, back: Wire) -> int:
    """The fewest steps from a loop's head to a wire back to it."""
    members, steps = plan.loops[back.target].members, {back.target: 1}
    queue = [back.target]
    for node in queue:
        for target in plan.successors[node]:
            if members >> target & 1 and target not in steps:
                steps[target] = steps[node] + 1
                queue.append(target)
    return steps[back.source]


def _chat(program: Program) -> Iterator[Problem]:
    if chat := program.graph.chat:
        outputs = {name for node in program.nodes for name in node.graph_outputs()}
        for side, name, known in (("input", chat.input, program.inputs), ("output", chat.output, outputs)):
            if name is not None and name not in known:
                remedy = suggestion(name, known) or f" Choose one of the graph's {side}s, or add it."
                yield Problem("warning", None, f"chat names the {side} '{name}', which does not exist.{remedy}", "chat")


def _unrecorded_histories(program: Program) -> Iterator[Problem]:
    written = {key for node in program.nodes for key in node.writes()}
    for node in program.nodes:
        key = node.chat_history_key()
        if key in program.conversation_keys and key not in written and key not in program.inputs:
            message = f"It reads earlier turns from '{key}', but no node records any. Turn on record for one."
            yield Problem("warning", node.id, message)


def _writes(program: Program, node: Node, shapes: Shapes) -> Iterator[tuple[str, str]]:
    state = program.graph.state
    for name in node.writes():
        if name in state and state[name].constant:
            remedy = "Write to another key, or declare it without constant."
            yield f"It writes '{name}', which is a constant, so the step will fail. {remedy}", "output"
    if not (result := node.result_key()):
        return
    key = state.get(result, UNDECLARED)
    if node.traits.extends and key.merge != "append":
        yield f"extend needs an append key, but '{result}' is not one. Declare it with merge: append.", "write"
    wanted = key.value_type
    if key.merge != "append" and wanted and isinstance(given := shapes.of_result(node).get("type"), str):
        accepted = {wanted} if isinstance(wanted, str) else set(wanted)
        if given not in accepted and not (given in ("number", "integer") and accepted & {"number", "integer"}):
            remedy = "Give it a schema" if node.settings_with(editor="schema") else "Change the value"
            yield (
                f"Its result is of type {given}, but '{result}' takes {wanted}. {remedy}, or the key's type.",
                "output",
            )
