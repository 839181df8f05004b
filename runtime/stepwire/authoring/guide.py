"""What a model is told of Stepwire. All but the rules is made from the classes that read a graph file."""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

from stepwire.errors import Failure, suggestion
from stepwire.evaluation.facts import NAMES
from stepwire.evaluation.file import EvaluationFile
from stepwire.graph.editing.node_kinds import ports_of
from stepwire.graph.model import Graph
from stepwire.graph.node import Calling, Node, Repeatable, ResultNode
from stepwire.graph.registry import node_types
from stepwire.graph.templates.filters import template_filters
from stepwire.services.tools.builtin import BUILT_IN, built_in
from stepwire.services.tools.catalog import built_in_tools, file_tools
from stepwire.services.tools.sources import Sources
from stepwire.services.tools.tool import ToolInfo
from stepwire.values import JsonSchema

OTHER_TOPICS = ("shared", "settings", "evaluation")
_BASES: tuple[type[Node], ...] = (Node, ResultNode, Repeatable, Calling)
_SHARED = {field.alias or name for base in _BASES for name, field in base.model_fields.items()}
_NOT_SETTINGS = {"$schema", "format", "id", "nodes", "edges", "layout", "annotations"}
_LONGEST_SOURCE = 1_500


def overview() -> str:
    """The rules, and a line for each node type and built-in tool."""
    types = [
        f"- {name}: {(inspect.getdoc(model) or '').partition(chr(10))[0]} {_own_settings(model)}".rstrip()
        for name, model in node_types().items()
    ]
    tools = [f"- {signature(tool)}" for tool in built_in_tools()]
    more = "Call `describe` with the names of the types and tools that you will use, `shared`, or `settings`."
    return "\n".join([_rules(), "## Node types", *types, "", "## Built-in tools", *tools, "", more])


def whole_guide() -> str:
    """For a system prompt, where it saves the model a round of calls."""
    topics = [topic(name) for name in (*node_types(), "shared", "settings")]
    tools = [f"- {signature(tool)}" for tool in built_in_tools()]
    return "\n\n".join([_rules(), *topics, "\n".join(["## Built-in tools", *tools])])


def _rules() -> str:
    rules = Path(__file__).with_name("rules.md").read_text(encoding="utf-8")
    return rules.replace("FILTER_NAMES", ", ".join(sorted(template_filters())))


def topic(name: str) -> str:
    """A node type, a built-in tool, or one of `OTHER_TOPICS`."""
    if name == "settings":
        schema = Graph.model_json_schema()
        names = [key for key in schema["properties"] if key not in _NOT_SETTINGS]
        return "\n".join(["## The graph's settings", *_settings(schema, names, schema["$defs"])])
    if name == "evaluation":
        schema = EvaluationFile.model_json_schema()
        names = [key for key in schema["properties"] if key not in _NOT_SETTINGS]
        facts = [f"- {fact}: {meaning}" for fact, meaning in NAMES.items()]
        settings = _settings(schema, names, schema["$defs"])
        return "\n".join(["## An evaluation's settings", *settings, "A score's expression can read:", *facts])
    if name == "shared":
        lines = (line for base in _BASES for line in _settings_of(base, _SHARED - {"id", "type"}))
        return "\n".join(["## Shared settings of nodes", *{line.partition(" (")[0]: line for line in lines}.values()])
    if model := node_types().get(name):
        return _node_type(name, model)
    if name in BUILT_IN:
        return _tool(built_in(name).info(name))
    hint = suggestion(name, [*node_types(), *BUILT_IN, *OTHER_TOPICS])
    return f"There is no node type or built-in tool '{name}'.{hint} For Python tools, name their file, as in shop.py."


def python_tools(source: str, file: Path, only: str = "") -> str:
    """With each function's code, since nothing else says what it returns. The file is parsed, and not run."""
    try:
        tools, outline = file_tools(source, file), Sources(file.parent).outline(file)
    except Failure as failure:
        return failure.message
    parts = []
    for tool in tools:
        if only in ("", function := tool.name.rpartition(".")[2]):
            code = ast.unparse(outline.definitions[function]) if function in outline.definitions else ""
            parts.append(f"## {signature(tool)}\n{code[:_LONGEST_SOURCE]}")
    return "\n\n".join(parts) or f"{file.name} has no such tool. It has: {', '.join(outline.listed) or 'none'}."


def signature(tool: ToolInfo) -> str:
    required = tool.parameters.get("required", ())
    names = ", ".join(name if name in required else f"{name}?" for name in tool.parameters["properties"])
    about = tool.description.partition("\n")[0]
    return f"{tool.name}({names}): {about}" + ("" if tool.idempotent else " [may change things]")


def _tool(tool: ToolInfo) -> str:
    schema = tool.parameters
    rest = tool.description.partition("\n")[2].strip()
    lines = _settings(schema, schema["properties"], {})
    return "\n".join(filter(None, [f"## {signature(tool)}", rest, *lines]))


def _keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _own_settings(model: type[Node]) -> str:
    """Without the advanced ones."""
    schema = model.model_json_schema()["properties"]
    names = [key for key in _keys(model) if key not in _SHARED and not schema[key].get("x-advanced")]
    return f"({', '.join(names)})" if names else ""


def _node_type(name: str, model: type[Node]) -> str:
    example = {"id": name, "type": name} | model.starter
    shared = [key for key in _keys(model) if key in _SHARED - {"id", "type"}]
    ports = ", ".join(ports_of(example)) or "none"
    return "\n".join(
        [
            f"## {name}",
            " ".join((inspect.getdoc(model) or "").split()),
            *_settings_of(model, set(_keys(model)) - _SHARED),
            f"Shared settings: {', '.join(shared)}.",
            f"Example: {json.dumps(example)} has the ports: {ports}.",
        ]
    )


def _settings_of(model: type[Node], wanted: set[str]) -> Iterator[str]:
    schema = model.model_json_schema()
    return _settings(schema, [key for key in _keys(model) if key in wanted], schema.get("$defs", {}))


def _settings(schema: JsonSchema, names: Iterable[str], definitions: JsonSchema, indent: str = "") -> Iterator[str]:
    """A line for each, followed by the settings of any object that it holds."""
    for name in names:
        setting = schema["properties"][name]
        default = setting.get("default")
        facts = [
            _type_text(setting),
            {None: "", "expression": "expression"}.get(setting.get("x-template"), "template"),
            "names ports" if setting.get("x-names") == "port" else "",
            "required" if name in schema.get("required", ()) else "",
            "" if default in (None, "", [], {}) else f"default {json.dumps(default)}",
            *(f"with {key} {'/'.join(map(str, of))}".rstrip() for key, of in setting.get("x-shown_when", {}).items()),
        ]
        yield f"{indent}- {name} ({'; '.join(filter(None, facts))}) {setting.get('description', '')}".rstrip()
        for held in dict.fromkeys(_references(setting)):
            if "properties" in (inner := definitions.get(held, {})):
                others = {key: value for key, value in definitions.items() if key != held}
                yield from _settings(inner, inner["properties"], others, indent + "  ")


def _parts(schema: JsonSchema) -> list[JsonSchema]:
    return [part for part in (schema.get("items"), schema.get("additionalProperties")) if part and part is not True]


def _references(schema: JsonSchema) -> Iterator[str]:
    if "$ref" in schema:
        yield schema["$ref"].rpartition("/")[2]
    for part in (*schema.get("anyOf", ()), *_parts(schema)):
        yield from _references(part)


def _type_text(schema: JsonSchema) -> str:
    if "anyOf" in schema:
        options = dict.fromkeys(_type_text(one) for one in schema["anyOf"] if one.get("type") != "null")
        return " or ".join(options)
    if "enum" in schema or "const" in schema:
        return "|".join(map(str, schema.get("enum") or [schema["const"]]))
    if parts := _parts(schema):
        return f"list of {_type_text(parts[0])}" if "items" in schema else f"{_type_text(parts[0])} by name"
    return "object" if "$ref" in schema else str(schema.get("type", "any"))
