"""Writes the schema, nodes.md and commands.md in docs/. Run it after changing a setting, a tool or a command."""

import inspect
import json
from argparse import ArgumentParser
from pathlib import Path

from stepwire.graph.node import Calling, Node, Repeatable, ResultNode
from stepwire.graph.registry import node_types
from stepwire.graph.schema import graph_schema
from stepwire.headless.cli.parser import COMMANDS
from stepwire.services.tools.builtin import BUILT_IN, built_in

DOCS = Path(__file__).parent.parent / "docs"
SHARED = {
    Node: "Every node",
    ResultNode: "Nodes with a result",
    Repeatable: "Nodes that can repeat",
    Calling: "Nodes that make calls",
}
GENERATED = "<!-- Made by scripts/reference.py. To change it, edit the code. -->"
ABOUT_NODES = """\
A setting marked *template* may hold `{{ expressions }}`. An *expression* is written without the braces.
[graph.schema.json](graph.schema.json) gives each setting's type. Besides its own settings, a node has some
[shared ones](#shared-settings), and the ports `error` and `limit`."""
ABOUT_TOOLS = "[Tools](tools.md#built-in-tools) says which files and hosts these may reach."
ABOUT_COMMANDS = """\
Each follows `stepwire`, and explains its options if you add `--help`.
[The command line](command-line.md) has examples."""


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def item_schema(setting, definitions):
    """The schema of the objects that a list holds, if it holds any."""
    items = setting.get("items", {})
    named = [option["$ref"] for option in items.get("anyOf", [items]) if "$ref" in option]
    return definitions.get(named[0].rpartition("/")[2]) if named else None


def facts_of(setting, required):
    if required:
        yield "required"
    if mark := setting.get("x-template"):
        yield "*expression*" if mark == "expression" else "*template*"
    for option in setting.get("anyOf", [setting]):
        if "enum" in option:
            yield listed(json.dumps(value).strip('"') for value in option["enum"])
    if default := setting.get("default"):
        yield f"default `{json.dumps(default)}`"
    for values in setting.get("x-shown_when", {}).values():
        if values:
            yield f"for {listed(values)}"


def setting_lines(schema, names, definitions):
    for name in names:
        setting = schema["properties"][name]
        facts = "; ".join(facts_of(setting, name in schema.get("required", ())))
        meaning = setting.get("description", "").replace("*", "\\*")
        yield f"- `{name}`{f' ({facts})' if facts else ''}: {meaning}"
        if inner := item_schema(setting, definitions):
            yield from (f"  {line}" for line in setting_lines(inner, inner["properties"], definitions))


def keys_of(model, inherited=()):
    """The settings that a model adds to those it inherits, or gives another default."""
    before = {name: field.default for base in inherited for name, field in base.model_fields.items()}
    own = {name: field for name, field in model.model_fields.items() if before.get(name, field) != field.default}
    return [field.alias or name for name, field in own.items() if name != "type"]


def settings_of(model, schema, definitions):
    inherited = [base for base in SHARED if base is not model and issubclass(model, base)]
    return "\n".join(setting_lines(schema, keys_of(model, inherited), definitions))


def node_sections(types, definitions):
    for name, model in types.items():
        yield f"## `{name}`"
        yield inspect.getdoc(model)
        yield settings_of(model, definitions[model.__name__], definitions)


def shared_sections(types):
    yield "## Shared settings"
    for base, title in SHARED.items():
        yield f"### {title}"
        if base is not Node:
            yield f"These are {listed(name for name, model in types.items() if issubclass(model, base))}."
        yield settings_of(base, base.model_json_schema(), {})


def tool_sections():
    yield "## Built-in tools"
    yield ABOUT_TOOLS
    for name in BUILT_IN:
        tool = built_in(name).info(name)
        yield f"### `{name}`"
        yield tool.description + ("" if tool.idempotent else " This is a side effect.")
        yield "\n".join(setting_lines(tool.parameters, tool.parameters["properties"], {}))


def placeholder(argument):
    name = argument.metavar or argument.dest.upper()
    return {"?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(argument.nargs, name)


def command_lines():
    for name, (_, summary, *groups) in COMMANDS.items():
        parser = ArgumentParser(add_help=False)
        for add_options in groups:
            add_options(parser)
        arguments = parser._actions  # argparse has no public list of them.
        usage = " ".join([name, *(placeholder(one) for one in arguments if not one.option_strings)])
        options = [option for one in arguments for option in one.option_strings[-1:] if option != "--help"]
        yield f"- **`{usage}`**: {summary}" + (f"\n  Options: {listed(options)}." if options else "")


def page(title, *parts):
    return "\n\n".join(filter(None, [f"# {title}", GENERATED, *parts])) + "\n"


def pages():
    types = {name: model for name, model in node_types().items() if model.__module__.startswith("stepwire.")}
    schema = graph_schema(types)
    sections = [*node_sections(types, schema["$defs"]), *shared_sections(types), *tool_sections()]
    return {
        "graph.schema.json": json.dumps(schema, indent=2) + "\n",
        "nodes.md": page("Nodes and built-in tools", ABOUT_NODES, *sections),
        "commands.md": page("Commands", ABOUT_COMMANDS, "\n".join(command_lines())),
    }


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, encoding="utf-8", newline="\n")
