from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import ClassVar, Literal, cast

from stepwire.errors import Failure, Problem, suggestion
from stepwire.graph.context import Context
from stepwire.graph.node import KnownShapes, NodeGraph, Requirements, WorkNode
from stepwire.graph.settings import setting
from stepwire.graph.validation import SECRET
from stepwire.prompting.repetition import check_repetition
from stepwire.services.tools.catalog import is_template, tool_problems
from stepwire.services.tools.graphs import NO_FALLBACKS, NO_SECRETS, is_graph_tool, run_graph_tool
from stepwire.services.tools.tool import allowed, is_pattern
from stepwire.values import Json, JsonSchema, as_text, brief
from stepwire.values.files import FILE_SCHEMA
from stepwire.values.requests import CallKind, ToolRequest

_TABLE: JsonSchema = {"type": "array", "items": {"type": "object", "additionalProperties": {"type": "string"}}}
_PATHS: JsonSchema = {"type": "array", "items": {"type": "string"}}
_RESULTS = {"read_csv": _TABLE, "list_files": _PATHS, "get_file": FILE_SCHEMA}


class ToolNode(WorkNode):
    """Calls a Python function, a tool of an MCP server, a graph, or a built-in tool."""

    label = "Tool"
    category = "Tools"
    icon = "mdi6.wrench-outline"
    card_hue = "blue"
    palette_words = "function mcp server plugin action custom component"
    palette_order = 20
    starter: ClassVar[dict[str, Json]] = {"tool": "calculator", "args": {"expression": "6 * 7"}}

    tool: str = setting(
        ...,
        "The tool's name, such as calculator or shop.get_order, or a template.",
        template="value",
        names="tool",
        editor="tool",
    )
    args: dict[str, Json] | str = setting(
        {},
        "Its arguments by name, or one template that gives them all.",
        template="arguments",
        editor="arguments",
        title="Arguments",
    )
    allow: list[str] = setting(
        [], "The tools that a template may choose, by name or as shop.*.", names="tool", editor="tools", advanced=True
    )
    idempotent: bool | None = setting(
        None, "Whether calling it twice does no harm. By default, what the tool declares.", advanced=True
    )
    fallbacks: list[str] = setting(
        [], "Tools to try, with the same arguments, when it fails.", names="tool", editor="tool_names", advanced=True
    )
    prefer: Literal["order", "fastest"] = setting(
        "order", "With fastest, the tool and its fallbacks are equals, and the quickest goes first.", advanced=True
    )

    @cached_property
    def _is_templated(self) -> bool:
        return is_template(self.tool)

    async def run(self, context: Context) -> Json:
        tool = context.render(self.tool) if self._is_templated else self.tool
        given = {"args": context.render(self.args)} if isinstance(self.args, str) else context.arguments(self.args)
        request = cast(ToolRequest, {"tool": tool, **given})
        if self.fallbacks:
            request["fallbacks"] = {"tools": self.fallbacks, "prefer": self.prefer, "idempotent": self.idempotent}
        if not self._is_templated:
            return await self._call(context, request)
        try:
            result = await self._call(context, self._permitted(request))
        except Failure as failure:
            _guard(context, request, failure.as_json())
            raise
        _guard(context, request, result)
        return result

    async def _call(self, context: Context, request: ToolRequest) -> Json:
        if is_graph_tool(context.program, request["tool"]):
            return await context.nested(request["tool"], partial(run_graph_tool, request))
        return await context.call(CallKind.TOOL, request, idempotent=self.idempotent)

    def _permitted(self, request: ToolRequest) -> ToolRequest:
        name = request["tool"]
        if not isinstance(name, str) or is_pattern(name) or not allowed(name, self.allow):
            hint = suggestion(as_text(name)[:200], self.allow) or f" Choose from: {', '.join(self.allow)}."
            raise Failure("arguments", f"The tool {brief(name)} is not allowed here.{hint}")
        return request if name in self.allow else {**request, "listed": True}

    def problems(self, program: NodeGraph) -> Iterator[Problem]:
        args = None if isinstance(self.args, str) else self.args
        if isinstance(self.args, str) and not is_template(self.args):
            yield Problem("warning", self.id, "args should be an object, or a template that gives one.", "args")
        if self._is_templated and not self.allow:
            yield Problem(
                "error", self.id, "The tool is a template, so list the tools it may choose in allow.", "allow"
            )
        for name in self.allow if self._is_templated else ():
            yield from tool_problems(program, self.id, "allow", name)
        fixed = [("fallbacks", name) for name in self.fallbacks]
        for place, name in fixed if self._is_templated else [("tool", self.tool), *fixed]:
            if is_pattern(name):
                yield Problem("error", self.id, f"'{name}' is a pattern. Name one tool.", place)
            else:
                yield from tool_problems(program, self.id, place, name, args)
        for name in (name for name in program.graph_tools if allowed(name, self.names_of("tool"))):
            if self.fallbacks:
                yield Problem("error", self.id, f"'{name}' {NO_FALLBACKS}", "fallbacks")
            elif name == self.tool and SECRET.search(as_text(self.args)):
                yield Problem("error", self.id, f"'{name}' {NO_SECRETS}", "args")

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        return {} if self.fallbacks else known.of_included(f"{self.id}/{self.tool}") or _RESULTS.get(self.tool, {})

    def has_fallbacks(self) -> bool:
        return bool(self.fallbacks)

    def needs_to_run(self) -> Requirements:
        return Requirements(("rapidfuzz",) if self.allow else ())

    @classmethod
    def query_in(cls, data: Mapping[str, Json]) -> str:
        query = args.get("query") if isinstance(args := data.get("args"), dict) else None
        return query if isinstance(query, str) else ""

    def summary(self) -> str:
        if isinstance(self.args, str):
            return f"{self.tool}({self.args})"
        return f"{self.tool}({', '.join(as_text(value)[:80] for value in self.args.values())})"


def _guard(context: Context, request: ToolRequest, outcome: Json) -> None:
    """Stop a drawn loop in which a model keeps choosing the same call."""
    earlier = context.earlier
    context.keep((request, outcome))
    check_repetition(earlier, request, outcome)
