"""Converts the blocks of a level in running order, and wires their nodes."""

from __future__ import annotations

from functools import partial

from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.node import Calling
from stepwire.importing.dify.blocks import CONVERTERS
from stepwire.importing.dify.blocks.containers import CONTAINER_CONVERTERS
from stepwire.importing.dify.blocks.placeholders import placeholder
from stepwire.importing.dify.draft import Draft, Exit, Scope
from stepwire.importing.dify.fields import Unsupported, typed
from stepwire.importing.dify.flow import BEGIN, END, FAILED, NEXT, ROOTS, Block
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import constant
from stepwire.values import Json

_MOST_RETRIES = 100


def convert_level(
    draft: Draft, level: str | None, scope: Scope, begin: list[Exit], for_each: dict[str, Json] | None = None
) -> list[Exit]:
    """Gives the exits that lead nowhere. `for_each` are settings for the node of a level's only block."""
    paths = draft.paths[level]
    blocks = sorted((draft.flow.blocks[block] for block in paths.order), key=lambda block: block.type not in ROOTS)
    sites = {block.id: _convert(draft, block, scope, for_each or {}) for block in blocks}

    def exits(source: str, handle: str) -> list[Exit]:
        return begin if source == BEGIN else sites[source].result.exits.get(handle, [])

    for source, handle, target in paths.links:
        if entry := sites[target].result.entry:
            scope.wire(exits(source, handle), entry)
    for link in paths.stray_links:
        sites[link.source].differs(f"A connection from its exit {link.handle}, which it no longer has, is left out.")
    return [one for source, handle, _ in paths.incoming[END] for one in exits(source, handle)]


def _convert(draft: Draft, block: Block, scope: Scope, for_each: dict[str, Json]) -> Site:
    site, take_back = Site(draft, block, scope, for_each), draft.checkpoint(scope)
    try:
        if block.type in CONTAINER_CONVERTERS:
            CONTAINER_CONVERTERS[block.type](site, partial(convert_level, draft, block.id))
        elif block.type in CONVERTERS:
            CONVERTERS[block.type](site)
        else:
            raise Unsupported("Stepwire has no node of this kind. Use a Tool node or a Code node.")
        _handle_failures(site)
        if unread := block.data.unread_text():
            site.differs(unread)
    except Unsupported as reason:
        take_back()
        site = Site(draft, block, scope, for_each)
        placeholder(site, str(reason))
        site.result.exits |= {FAILED: [Exit(site.id, "error")]}
    draft.converted[block.id] = site.result
    return site


def _handle_failures(site: Site) -> None:
    data, result = site.data, site.result
    retrying, node = data.part("retry_config"), site.scope.nodes.get(site.id, {})
    retrying.ignore()
    model = kind_of(node.get("type")).model
    if retrying.get("retry_enabled") and model and issubclass(model, Calling):
        node["retries"] = min(max(retrying.number("max_retries"), 0), _MOST_RETRIES)
        site.differs_everywhere("Retries follow only passing faults, such as a timeout, and wait longer each time.")
    data.ignore("default_value")
    failures = [Exit(node, "error") for node in result.nodes]
    match data.text("error_strategy"):
        case "fail-branch":
            result.exits[FAILED] = failures
        case "default-value" if NEXT in result.exits:
            listed = data.parts("default_value")
            outputs = {one.text("key"): typed(one.get("value"), one.text("type", "any")) for one in listed}
            value = constant(result.shape(outputs) if result.shape else _shaped(site, outputs))
            stand_in = site.helper("default", "set", chained=False, value=value, output=result.key)
            site.scope.wire(failures, stand_in)
            result.exits[NEXT].append(Exit(stand_in))
        case "" | "none":
            pass
        case other:
            site.differs(f"Its way of handling errors, {other}, was not carried over.")


def _shaped(site: Site, outputs: dict[str, Json]) -> Json:
    """Default values as the node's result would hold them: one of them alone, or all as fields."""
    whole = [name for name, value in site.result.outputs.items() if value.code in (site.id, f"{site.id} | string")]
    if site.block.type == "tool" and not whole:
        raise Unsupported("Its default values do not fit what the tool gives here. Use a Tool node and its error port.")
    return outputs.get(whole[0], {} if whole[0] == "structured_output" else "") if whole else outputs
