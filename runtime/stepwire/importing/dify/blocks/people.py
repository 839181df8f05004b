"""The block that asks a person."""

from __future__ import annotations

import re

from stepwire.graph.settings import inserting
from stepwire.importing.dify.blocks.control import port_name
from stepwire.importing.dify.draft import Exit
from stepwire.importing.dify.fields import Fields, Unsupported
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import escaped, expression_of, template_of
from stepwire.importing.dify.values import Value, access, literal
from stepwire.values import Json
from stepwire.values.answers import CHOICE

_FIELD = re.compile(r"\{\{#\$output\.(\w+)#\}\}")
_SECONDS = {"hour": 3_600, "day": 86_400}
_FIELD_TYPES = {"text-input": "string", "paragraph": "string", "select": "string", "number": "number"}


def human_input(site: Site) -> None:
    data = site.data
    ports: dict[str, str] = {}
    for action in data.parts("user_actions"):
        action.ignore("button_style")
        ports[action.text("id")] = port_name(action.text("title") or action.text("id"), list(ports.values()))
    fields = {field.text("output_variable_name"): field for field in data.parts("inputs")}
    properties = {name: _property(name, field) for name, field in fields.items()}
    filled = {name: value for name, field in fields.items() if (value := _default(site, field.part("default")))}
    content = data.text("form_content")
    site.add(
        "human",
        prompt=template_of(site, _FIELD.sub(r"[\1]", content)) or escaped(site.block.title),
        choices=list(ports.values()),
        schema={"type": "object", "properties": properties} if fields else None,
        value=filled or None,
        timeout=data.number("timeout", 36) * _SECONDS.get(data.text("timeout_unit", "hour"), 3_600) or None,
    )
    site.result.exits = {handle: [Exit(site.id, port)] for handle, port in ports.items()}
    site.result.exits["__timeout"] = [Exit(site.id, "error")]
    site.result.choice = f"{site.id}.{CHOICE}" if fields else site.id
    _give_outputs(site, properties, ports, content)
    if any(Fields(method).get("enabled") for method in data.items("delivery_methods")):
        site.differs("The question waits in Stepwire's list of questions. No email or link is sent.")


def _give_outputs(site: Site, properties: dict[str, Json], ports: dict[str, str], content: str) -> None:
    """A question that timed out has no result, and Dify then gives empty texts."""
    outputs = {
        name: Value(f"{access(site.id, name)} | default('') if {site.id} is defined else ''", schema["type"])
        for name, schema in properties.items()
    }
    handles = literal({port: handle for handle, port in ports.items()})
    outputs["__action_id"] = Value(f"{handles}[{site.result.choice}] if {site.id} is defined else ''", "string")
    outputs["__action_value"] = Value(f"{site.result.choice} if {site.id} is defined else ''", "string")
    if site.is_read("__rendered_content"):
        parts = (
            outputs[part].code if place % 2 and part in outputs else expression_of(site, part)
            for place, part in enumerate(_FIELD.split(content))
        )
        outputs["__rendered_content"] = Value(" ~ ".join(f"({part})" for part in parts), "string")
    site.gives(**outputs)


def _property(name: str, field: Fields) -> dict[str, Json]:
    kind = field.text("type", "paragraph").replace("_", "-")
    if kind not in _FIELD_TYPES or name == CHOICE:
        raise Unsupported(f"A Human node's form cannot have its field {name}, of the type {kind}. Ask in another way.")
    options = Fields(field.get("option_source")).get("value") or field.get("options")
    return {"type": _FIELD_TYPES[kind]} | ({"enum": options} if options and isinstance(options, list) else {})


def _default(site: Site, default: Fields) -> str:
    default.ignore("selector", "value")
    if default.text("type") == "variable":
        return inserting(site.value(default.selector("selector")).as_text())
    return escaped(default.text("value"))
