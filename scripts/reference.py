"""Writes docs/graph.schema.json and docs/nodes.md from the node classes. Run it after changing a setting."""

import inspect
import json
from pathlib import Path

from stepwire.graph.node import Calling, Node, Repeatable, ResultNode
from stepwire.graph.registry import node_types
from stepwire.graph.schema import graph_schema

DOCS = Path(__file__).parent.parent / "docs"
SHARED = {
    Node: "Every node",
    ResultNode: "Nodes with a result",
    Repeatable: "Nodes that can repeat",
    Calling: "Nodes that make calls",
}
TYPE_NAMES = {"string": "text", "array": "list", "boolean": "true or false"}
INTRODUCTION = """\
# Node reference

<!-- Made by scripts/reference.py. To change it, edit the node classes. -->

Each step gives one result and leaves by one port. Every node also has the ports `error` and `limit`. In a setting
marked *template*, text may hold `{{ expressions }}`; an *expression* is written without the braces.

[graph.schema.json](graph.schema.json) describes the whole file. Name it as a graph's `"$schema"` for completion in a
text editor.
"""


def type_text(schema, definitions):
    if "$ref" in schema:
        return "graph" if schema["$ref"] == "#" else definitions[schema["$ref"].rpartition("/")[2]]["title"].lower()
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return " or ".join(dict.fromkeys(type_text(option, definitions) for option in options))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    items = f" of {type_text(schema['items'], definitions)}" if schema.get("items") else ""
    return TYPE_NAMES.get(schema.get("type"), schema.get("type", "any")) + items


def table(schema, names, definitions):
    rows = ["| Setting | Type | Default | Meaning |", "|---|---|---|---|"]
    for name in names:
        setting = schema["properties"][name]
        mark = {None: "", "expression": ", *expression*"}.get(setting.get("x-template"), ", *template*")
        default = "" if setting.get("default") in (None, [], {}) else f"`{json.dumps(setting['default'])}`"
        conditions = [
            f" With `{other}`" + (": " + ", ".join(f"`{value}`" for value in values) if values else "") + "."
            for other, values in setting.get("x-shown_when", {}).items()
        ]
        meaning = (setting.get("description", "") + "".join(conditions)).replace("*", "\\*")
        required = name in schema.get("required", ())
        cells = f"`{name}`", type_text(setting, definitions) + mark, "required" if required else default, meaning
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(rows)


def keys_of(model, inherited=()):
    """The settings that a model adds to those it inherits, or gives another default."""
    before = {name: field.default for base in inherited for name, field in base.model_fields.items()}
    own = {name: field for name, field in model.model_fields.items() if before.get(name, field) != field.default}
    return [field.alias or name for name, field in own.items() if name != "type"]


def node_section(name, model, definitions):
    schema, bases = definitions[model.__name__], [base for base in SHARED if issubclass(model, base)]
    parts = [f"## `{name}`", inspect.getdoc(model)]
    if names := keys_of(model, bases):
        parts.append(table(schema, names, definitions))
    for key in names:
        if inner := definitions.get(schema["properties"][key].get("items", {}).get("$ref", "").rpartition("/")[2]):
            parts += [f"Each of its `{key}`:", table(inner, inner["properties"], definitions)]
    drawn = model(id=name, type=name, **model.starter)
    ports = ", ".join(f"`{port}`" for port in drawn.ports()) or "none"
    shared = ", ".join(f"[{SHARED[base].lower()}](#{SHARED[base].lower().replace(' ', '-')})" for base in bases)
    example = json.dumps({"id": name, "type": name} | model.starter)
    return [
        *parts,
        f"It also has the settings of {shared}.",
        f"```json\n{example}\n```",
        f"Ports of this example: {ports}.",
    ]


def pages():
    types = {name: model for name, model in node_types().items() if model.__module__.startswith("stepwire.")}
    schema = graph_schema(types)
    overview = ["| Type | Category | What it does |", "|---|---|---|"]
    for name, model in types.items():
        overview.append(f"| [`{name}`](#{name}) | {model.category} | {inspect.getdoc(model).splitlines()[0]} |")
    parts = [INTRODUCTION.rstrip(), "\n".join(overview)]
    for name, model in types.items():
        parts += node_section(name, model, schema["$defs"])
    parts.append("## Shared settings")
    for base, title in SHARED.items():
        inherited = [other for other in SHARED if other is not base and issubclass(base, other)]
        parts += [f"### {title}", table(base.model_json_schema(), keys_of(base, inherited), {})]
    return {"graph.schema.json": json.dumps(schema, indent=2) + "\n", "nodes.md": "\n\n".join(parts) + "\n"}


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, encoding="utf-8", newline="\n")
