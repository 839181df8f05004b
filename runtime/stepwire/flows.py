"""Flows written as code: an async generator that yields steps and gets their results back.

A flow is a graph of one node, whose nested steps are those that the generator yields. So it has the journal, resume,
rerun and mocks of any graph. On resuming, the generator runs again from its start and is given the recorded results.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from textwrap import dedent
from typing import Any, NamedTuple, TypeAlias, overload

from stepwire.api import Tools, by_name
from stepwire.errors import Failure, GraphError, UsageError
from stepwire.graph.context import Context
from stepwire.graph.file import FORMAT
from stepwire.graph.node import Node, NodeGraph, ResultNode
from stepwire.graph.program import Program, build_program
from stepwire.graph.settings import Text, inserting, setting
from stepwire.graph.validation import parse_node
from stepwire.services.service import Service
from stepwire.values import Json, brief, copied, to_value

_JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


class Template(str):
    """Marks a text in a step as a template, such as `Template("{{ secrets.TOKEN }}")`. All other text stays text."""

    __slots__ = ()


class FlowStep(NamedTuple):
    type: str
    id: str
    settings: dict[str, Any]


FlowFunction: TypeAlias = Callable[..., AsyncGenerator[Any, Any]]


def step(type: str, id: str | None = None, /, **settings: Any) -> FlowStep:
    """A node for a flow to yield, with the settings that it has in a graph file. Traces and mocks know it by its id."""
    return FlowStep(type, id or type, settings)


@overload
def flow(function: FlowFunction, /) -> Program: ...
@overload
def flow(*, functions: Tools = (), **settings: Json) -> Callable[[FlowFunction], Program]: ...
def flow(function: FlowFunction | None = None, /, *, functions: Tools = (), **settings: Json) -> object:
    """Make a graph of an async generator. Its parameters are the inputs, and an `end` step gives the outputs.

    `functions` are tools for its steps. `settings` are the graph's own, such as `tools`, `secrets` and `limits`.
    """

    def made_from(function: FlowFunction) -> Program:
        if not inspect.isasyncgenfunction(function):
            raise UsageError(f"{function.__name__} should be an `async def` that yields steps.")
        name, parameters = function.__name__, inspect.signature(function).parameters
        inputs = {parameter.name: _declared(parameter) for parameter in parameters.values()}
        node = f"{name}_flow" if name in inputs or name == "start" else name
        body = {"function": f"flow:{name}", "inputs": list(inputs), "source": _source(function)}
        document = {"format": FORMAT, "name": name, "description": inspect.getdoc(function), **to_value(settings)}
        document["state"] = inputs | document.get("state", {})
        document["nodes"] = [{"id": "start", "type": "start"}, {"id": node, "type": "flow", **body}]
        document["edges"] = [{"from": "start", "to": node}]
        return build_program(document, None, {**by_name(functions), f"flow:{name}": function})

    return made_from(function) if function else made_from


class FlowNode(Node):
    """A flow written in Python. The steps that it took are inside it."""

    label = "Python flow"
    category = "Flow"
    icon = "mdi6.language-python"
    role = "end"

    function: str = setting(..., "The name under which the running program hands the flow over.")
    inputs: list[str] = setting([], "The keys that it is called with.")
    source: Text = setting("", "Its code when it was run.", editor="code")

    async def run(self, context: Context) -> Json:
        function: Any = context.program.functions.get(self.function)
        if function is None:
            raise Failure("tool", _ONLY_FROM_PYTHON)
        async with aclosing(function(**{name: copied(context.read(name)) for name in self.inputs})) as steps:
            reply: Json = None
            while True:
                try:
                    asked = await (steps.athrow(reply) if isinstance(reply, Failure) else steps.asend(reply))
                except StopAsyncIteration:
                    return {}
                is_one = isinstance(asked, FlowStep) or not isinstance(asked, list | tuple)
                nodes, values = _as_nodes([asked] if is_one else asked, context.program)
                try:
                    results = copied(await context.run_nodes(nodes, values))
                except Failure as failure:
                    reply = failure
                    continue
                for node, result in zip(nodes, results, strict=True):
                    if isinstance(node, ResultNode) and node.output:
                        context.write(node.output, copied(result), extend=node.write == "extend")
                if is_one and nodes[0].role == "end":
                    return results[0]
                reply = results[0] if is_one else results

    def ports(self) -> tuple[str, ...]:
        return ()

    def summary(self) -> str:
        return f"{self.id}({', '.join(self.inputs)})"

    def reads(self) -> set[str]:
        return set(self.inputs)

    def preflight(self) -> Iterator[tuple[str, Json]]:
        yield f"{__name__}:FlowCheck", [self.function, self.source]


_ONLY_FROM_PYTHON = "This is a flow written in Python. Carry it on from there, with graph= naming the flow."


class FlowCheck(Service):
    """Refuses to resume a flow without its code, or with code that the recorded answers may no longer fit."""

    def preflight(self, program: Program, known: Json, root: Program) -> None:
        name, source = known
        if name not in program.functions:
            raise UsageError(_ONLY_FROM_PYTHON)
        if _source(program.functions[name]) != source:
            raise UsageError("The flow's code has changed since this run. Use rerun, which reuses what still holds.")


def _as_nodes(asked: list[Any] | tuple[Any, ...], program: NodeGraph) -> tuple[list[Node], dict[str, Json]]:
    """The nodes, and the values that stand in for any text of theirs that would be taken for a template.

    An empty text is a value too. As a setting it would count as left out, and an empty collection would be everyone's.
    """
    nodes: list[Node] = []
    values: dict[str, Json] = {}
    for one in asked:
        if not isinstance(one, FlowStep):
            raise Failure("arguments", f"A flow yields stepwire.step(...), or a list of them, not {brief(one)}.")
        data = {**to_value(one.settings), "id": one.id, "type": one.type}
        node = _parsed(data)
        for path, text, kind in list(node.sources()):
            misread = not text or "{{" in text or "{%" in text
            if misread and kind != "expression" and not isinstance(_at(one.settings, path), Template):
                name = f"_text{len(values)}"
                values[name] = text
                _at(data, path[:-1])[path[-1]] = inserting(name)
        node = _parsed(data) if values else node
        nodes.append(node)
        if node.included() is not None or node.role in ("start", "catch") or node.reads_arrivals:
            raise Failure("arguments", f"A flow has no use for a {node.type} step: write that part in Python.")
        if errors := [problem for problem in node.problems(program) if problem.severity == "error"]:
            raise Failure("arguments", str(GraphError(errors)))
    return nodes, values


def _parsed(data: dict[str, Json]) -> Node:
    try:
        return parse_node(data)
    except GraphError as error:
        raise Failure("arguments", str(error)) from None


def _at(value: Any, path: tuple[str | int, ...]) -> Any:
    """None where the path leads into an object that only became a list or a dict as JSON."""
    for part in path:
        if isinstance(value, list | tuple):
            value = value[int(part)]
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def _declared(parameter: inspect.Parameter) -> dict[str, Json]:
    hint = parameter.annotation
    is_one_type_as_text = isinstance(hint, str) and "|" not in hint
    name = hint.partition("[")[0] if is_one_type_as_text else getattr(hint, "__name__", "")
    declared: dict[str, Json] = {"input": True} | ({"type": _JSON_TYPES[name]} if name in _JSON_TYPES else {})
    return declared if parameter.default is parameter.empty else declared | {"default": to_value(parameter.default)}


def _source(function: Callable[..., object]) -> str:
    try:
        return dedent(inspect.getsource(function))
    except OSError:  # Typed at a prompt.
        return ""
