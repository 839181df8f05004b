"""What stands for a block that cannot be carried over."""

from __future__ import annotations

from contextlib import suppress

from stepwire.graph.settings import inserting
from stepwire.importing.dify.blocks.control import port_name
from stepwire.importing.dify.blocks.starts import begin
from stepwire.importing.dify.blocks.tools import arguments_of
from stepwire.importing.dify.draft import Exit
from stepwire.importing.dify.fields import Fields, Unsupported
from stepwire.importing.dify.flow import FAILED, NEXT, ONLY_FOR_THE_EDITOR, ROOTS, handles_of, selectors_in
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import constant, escaped, template_of
from stepwire.importing.dify.values import Value
from stepwire.values import Json


def placeholder(site: Site, reason: str) -> None:
    block, flow = site.block, site.draft.flow
    original, settings = _original(site), _settings(site)
    if block.type in ROOTS:
        name, site.id = site.id, site.draft.name("start")
        begin(site, name)
        site.id = name
    if read := sorted({output for source, output in flow.reads if source == block.id}):
        reason += f" Later nodes read these fields of its result: {', '.join(read)}."
    ports: dict[str, str] = {}
    for handle in (handle for handle in handles_of(block) if handle not in (NEXT, FAILED)):
        ports[handle] = port_name(handle, list(ports.values()))
    site.add("placeholder", original=original, advice=reason, settings=settings, exits=list(ports.values()) or None)
    if ports:
        site.result.exits = {handle: [Exit(site.id, port)] for handle, port in ports.items()}
    site.result.gives_anything = True
    if block.type in ("tool", "agent", "llm"):
        site.gives(text=Value(f"{site.id}.text", "string"))
    site.lacks("replacement", f"This is a placeholder for {original}. {reason}")


def _original(site: Site) -> str:
    raw = site.data.raw
    if site.block.type == "tool":
        return f"the tool {raw.get('tool_name')} from {raw.get('provider_name') or raw.get('provider_id')}"
    return f"Dify's {site.block.type} node"


def _settings(site: Site) -> dict[str, Json]:
    """Its variables become templates where they can, so that they follow a renaming."""
    draft = site.draft

    def converted(value: Json) -> Json:
        with suppress(Unsupported):
            if isinstance(value, str):
                return template_of(site, value, may_be_secret=True)
            found = next(selectors_in(value), ()) if isinstance(value, list) else ()
            if found and list(found) == value and (found[:2] in draft.variables or found[0] in draft.converted):
                return inserting(site.value(found, may_be_secret=True).otherwise("none"))
        if isinstance(value, dict):
            return {key: converted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [converted(item) for item in value]
        return escaped(value) if isinstance(value, str) else value

    if site.block.type == "tool":
        with suppress(Unsupported):
            return arguments_of(site)
    own = {key: value for key, value in site.data.raw.items() if key not in ONLY_FOR_THE_EDITOR}
    inner = {block.id: block.data.raw for block in site.draft.flow.inside(site.block)}
    if site.block.type == "code":
        with suppress(Unsupported):
            named = Fields(own).parts("variables")
            own = {one.text("variable"): one.get("value_selector") for one in named} | own
            own.pop("variables", None)
    settings: dict[str, Json] = converted({key: value for key, value in own.items() if value not in (None, "", [], {})})
    return settings | ({"nodes": constant(inner)} if inner else {})
