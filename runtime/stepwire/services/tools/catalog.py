"""The tools that a graph can name, for pickers and checks. Nothing here runs a graph's code or starts its servers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from pydantic_core import SchemaValidator, to_json

from stepwire.errors import Failure, GraphError, Problem, suggestion
from stepwire.graph.file import read_document, source_path
from stepwire.graph.model import Graph
from stepwire.graph.templates import template
from stepwire.graph.validation import validated
from stepwire.services.tools.builtin import BUILT_IN, NEEDS, TAKES_FILE_VALUES, built_in
from stepwire.services.tools.graphs import graph_tool_info
from stepwire.services.tools.outline import Outline
from stepwire.services.tools.python import handed_tool
from stepwire.services.tools.signature import documented, unknown_argument
from stepwire.services.tools.sources import Sources
from stepwire.services.tools.tool import ToolInfo, allowed, is_pattern
from stepwire.values import Json, JsonSchema, brief

if TYPE_CHECKING:
    from stepwire.graph.model import ToolSource
    from stepwire.graph.program_view import ProgramView

_CORE_TYPES = {"integer": "int", "number": "float", "boolean": "bool", "array": "list", "object": "dict"}


def _parsed(path: Path) -> Outline:
    return Sources(path.parent).outline(path)


def built_in_tools() -> list[ToolInfo]:
    return [built_in(name).info(name) for name in BUILT_IN]


def file_tools(source: str, path: Path) -> list[ToolInfo]:
    """The tools of a Python file, named `source.function`. A Failure says why the file cannot be read."""
    found = _parsed(path)
    return [
        ToolInfo(f"{source}.{name}", *documented(found.docstring(name), found.parameters(name)), found.idempotent(name))
        for name in found.listed
    ]


def known_tools(sources: Mapping[str, ToolSource], folder: Path) -> list[ToolInfo]:
    """The tools of the files that can be read, then those built in. An MCP server tells its own only when it runs."""
    found = []
    for name, source in sources.items():
        with suppress(Failure):
            found += file_tools(name, source_path(folder, source.python)) if source.python else []
        with suppress(GraphError):
            if source.graph:
                found.append(graph_tool_info(name, validated(Graph, read_document(source_path(folder, source.graph)))))
    return found + built_in_tools()


class Catalog:
    """Says what the names in one graph mean."""

    def __init__(self, program: ProgramView[Any], parse: Callable[[Path], Outline] = _parsed) -> None:
        self._sources, self._folder, self._functions = program.tools, program.folder, program.functions
        self._graphs = {name: inner.graph for name, inner in program.graph_tools.items()}
        self._parse = parse
        self._outlines: dict[str, Outline] = {}
        self._parameters: dict[str, JsonSchema | None] = {}

    def outline(self, source: str) -> Outline:
        if source not in self._outlines:
            self._outlines[source] = self._parse(source_path(self._folder, self._sources[source].python or ""))
        return self._outlines[source]

    def names(self) -> list[str]:
        """Those that are known without starting a server."""
        found = [*self._graphs, *self._functions]
        for name, source in self._sources.items():
            with suppress(Failure):
                found += [f"{name}.{function}" for function in self.outline(name).listed] if source.python else []
        return list(dict.fromkeys([*found, *BUILT_IN]))

    def require(self, name: str, *, listed: bool = False) -> None:
        """Raise a Failure that says why there is no such tool, or no tool that fits the pattern."""
        source, _, function = name.partition(".")
        if name in self._graphs or name in self._functions or name in BUILT_IN:
            return
        if function and source in self._sources:
            if source in self._graphs:
                raise Failure("tool", f"There is no tool '{name}'. A graph is one tool: write '{source}'.")
            if self._sources[source].mcp:
                return
            outline = self.outline(source)
            if function in outline.listed or (not listed and not is_pattern(name) and outline.may_hold(function)):
                return
        names = self.names()
        if is_pattern(name) and any(allowed(known, [name]) for known in names):
            return
        if is_pattern(source) and any(found.mcp for found in self._sources.values()):
            return
        hint = suggestion(name, names)
        if name in self._sources:
            hint = f" For all the tools of that source, write '{name}.*'."
        elif function and source in self._sources:
            hint = hint or f" Define it in {self._sources[source].python}."
        elif function:
            hint = hint or f" Add '{source}' to the graph's tools."
        names = [f"those of {server}" for server, found in self._sources.items() if found.mcp] + names
        raise Failure("tool", f"There is no tool '{name}'.{hint or ' The tools are: ' + ', '.join(names[:20]) + '.'}")

    def parameters(self, name: str) -> JsonSchema | None:
        """The schema of a tool's arguments, or None if only running its code would tell."""
        if name not in self._parameters:
            source, _, function = name.partition(".")
            found = None
            if name in self._graphs:
                found = graph_tool_info(name, self._graphs[name]).parameters
            elif name in self._functions:
                found = handed_tool(self._functions[name]).signature.schema()
            elif name in BUILT_IN:
                found = built_in(name).signature.schema()
            elif self._sources[source].python and self.outline(source).has_plain_signature(function):
                found = self.outline(source).parameters(function)
            self._parameters[name] = found
        return self._parameters[name]


_catalogs: WeakKeyDictionary[ProgramView[Any], Catalog] = WeakKeyDictionary()


def catalog_of(program: ProgramView[Any]) -> Catalog:
    if (catalog := _catalogs.get(program)) is None:
        catalog = _catalogs[program] = Catalog(program)
    return catalog


def tool_problems(
    program: ProgramView[Any], node: str, setting: str, name: str, args: dict[str, Json] | None = None
) -> Iterator[Problem]:
    """An error if the name or pattern means no tool, and warnings where `args`, as in the file, do not fit it."""
    catalog = catalog_of(program)
    try:
        catalog.require(name)
    except Failure as failure:
        yield Problem("error", node, failure.message, setting)
        return
    if name in NEEDS and name not in program.functions and not getattr(program.access, NEEDS[name]):
        if name in TAKES_FILE_VALUES and _may_get_a_file_value(program, args):
            return
        remedy = f"{name} can reach nothing until the graph's access names its {NEEDS[name]}."
        yield Problem("warning", node, remedy, setting)
    elif NEEDS.get(name) == "hosts" and name not in program.functions and args:
        yield from (
            Problem("warning", node, fault, "args") for fault in _refusals(args.get("url"), program.access.hosts)
        )
    if args is not None and not is_pattern(name) and (schema := catalog.parameters(name)):
        yield from (Problem("warning", node, f"{name}: {fault}", "args") for fault in _misfits(args, schema))


def _refusals(url: Json, hosts: list[str]) -> Iterator[str]:
    """Why an HTTP tool would refuse an address that is written out in the graph."""
    if isinstance(url, str) and not is_template(url):
        import httpx

        from stepwire.services.tools.builtin.hosts import refusal

        with suppress(httpx.InvalidURL):
            if refused := refusal(httpx.URL(url.strip()), hosts):
                yield refused


def _misfits(args: dict[str, Json], schema: JsonSchema) -> Iterator[str]:
    properties = schema["properties"]
    for name in schema.get("required", ()):
        if name not in args:
            yield f"The argument '{name}' is missing. Give it a value."
    for name, value in args.items():
        if name not in properties:
            if schema.get("additionalProperties") is False:
                yield unknown_argument(name, list(properties))
        elif not _may_fit(value, properties[name]):
            yield f"The argument '{name}' should be {_wanted(properties[name])}, not {brief(value)}."


def _may_fit(value: Json, schema: JsonSchema) -> bool:
    """As lenient as the call will be, which takes "5" for a number and 5 for text."""
    if isinstance(value, str) and is_template(value):
        return True
    if "default" in schema and value == schema["default"]:
        return True
    if "anyOf" in schema:
        return any(_may_fit(value, one) for one in schema["anyOf"])
    if "enum" in schema:
        return value in schema["enum"]
    kind = schema.get("type")
    if kind in ("string", "null"):
        return value is None if kind == "null" else type(value) in (str, int, float)
    if kind == "array" and isinstance(value, list):
        return all(_may_fit(item, schema.get("items", {})) for item in value)
    try:
        if kind in _CORE_TYPES:
            SchemaValidator({"type": _CORE_TYPES[kind]}).validate_json(to_json(value))
    except ValueError:
        return False
    return True


def is_template(text: str) -> bool:
    try:
        return template(text) is not None
    except Failure:
        return True


def _wanted(schema: JsonSchema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_wanted, schema["anyOf"]))
    if "enum" in schema:
        return "one of " + ", ".join(map(brief, schema["enum"]))
    return f"a list of items {_wanted(schema['items'])}" if schema.get("items") else f"of type {schema.get('type')}"


def _may_get_a_file_value(program: ProgramView[Any], args: Json) -> bool:
    if isinstance(args, dict):
        return is_template(str(args.get("path")))
    return any(key.takes_files for key in program.keys.values())
