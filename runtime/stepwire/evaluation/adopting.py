"""Between a variant and an edited graph: the variant that an edit amounts to, and the graph that adopts a variant."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stepwire.evaluation.file import Variant
from stepwire.graph.editing import edits, nesting
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.registry import included_in, type_in
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError, as_dict, as_list, joined_lines, same, with_value

_MOST_NODES = 100_000


class PlacedNode(NamedTuple):
    path: str
    """Such as `refund/check`."""
    settings: dict[str, Json]
    level: nesting.Level


class Adoption(NamedTuple):
    graph: Document
    elsewhere: dict[str, Path]
    """By node, the other file that it is kept in. The variant's changes to these nodes were not made."""


def nodes_of(graph: Document, folder: Path) -> Iterator[PlacedNode]:
    """Those of its subgraphs too, under each node that runs them."""

    def within(level: nesting.Level, prefix: str, files: frozenset[Path | None]) -> Iterator[PlacedNode]:
        for name, settings in level.graph.nodes.items():
            yield PlacedNode(prefix + name, settings, level)
            inner = nesting.inner_level(level, name)
            is_inline = isinstance((included_in(settings) or ("", None))[1], dict)
            if inner and (is_inline or inner.file not in files):  # A file may include itself by mistake.
                yield from within(inner, f"{prefix}{name}/", files | {inner.file})

    for count, node in enumerate(within(nesting.Level(GraphIndex(graph), folder, None), "", frozenset())):
        if count == _MOST_NODES:
            raise EditError(f"With its subgraphs, the graph has more than the limit of {_MOST_NODES:,} nodes.")
        yield node


def model_setting(node: dict[str, Json]) -> str | None:
    """The setting that names the node's model, if the node calls one as it is set up."""
    node_type = type_in(node)
    for name in node_type.settings_with(editor="model") if node_type else ():
        assert node_type
        conditions = as_dict(node_type.model_fields[name].json_schema_extra).get("x-shown_when", {})
        if all(node.get(other, node_type.model_fields[other].default) in on for other, on in conditions.items()):
            return name
    return None


def changed_settings(before: dict[str, Json], after: dict[str, Json]) -> dict[str, Json]:
    """What a variant says of a node, for it to become `after`."""

    def differs(old: Json, new: Json) -> bool:
        is_text_as_lines = isinstance(old, list) and isinstance(new, str)
        return not same(joined_lines(old) if is_text_as_lines else old, new)

    changed = {name: value for name, value in after.items() if name not in before or differs(before[name], value)}
    return changed | dict.fromkeys(name for name in before if name not in after)


def with_model(graph: Document, folder: Path, variant: Variant, model: str) -> Variant:
    """The variant, on another model. Where every node names its own, a default would change nothing: so they get it."""
    callers = {
        node.path: (name, (node.settings | variant.nodes.get(node.path, {})).get(name))
        for node in nodes_of(graph, folder)
        if (name := model_setting(node.settings | variant.nodes.get(node.path, {})))
    }
    if not callers or not all(named for _, named in callers.values()):
        return variant.model_copy(update={"model": model})
    named = {path: variant.nodes.get(path, {}) | {name: model} for path, (name, _) in callers.items()}
    return variant.model_copy(update={"nodes": variant.nodes | named})


def with_model_in_nodes(graph: Document, folder: Path, variant: Variant) -> Variant:
    """The same variant, but naming its model in each node that it serves."""
    if not variant.model:
        return variant
    nodes = dict(variant.nodes)
    for path, settings, _ in nodes_of(graph, folder):
        varied = settings | nodes.get(path, {})
        if (name := model_setting(varied)) and not varied.get(name):
            nodes[path] = nodes.get(path, {}) | {name: variant.model}
    return Variant(nodes=nodes)


def adopt(graph: Document, folder: Path, variant: Variant) -> Adoption:
    """The graph with the variant's settings. Its model is written into each node that named none. Raises EditError."""
    nodes = {node.path: node for node in nodes_of(graph, folder)}
    for path in variant.nodes.keys() - nodes.keys():
        raise EditError(f"The variant changes '{path}', and the graph no longer has that node.")
    elsewhere = {}
    for path, changes in with_model_in_nodes(graph, folder, variant).nodes.items():
        if file := nodes[path].level.file:
            elsewhere[path] = file
        else:
            graph = _with_settings(graph, folder, path, changes)
    return Adoption(graph, elsewhere)


def rebased(variant: Variant, before: Document, after: Document, folder: Path) -> Variant:
    """The variant that makes of `after` what this one made of `before`. One that changes nothing follows the graph."""
    if variant == Variant():
        return variant
    nodes, edited = dict(variant.nodes), {node.path: node.settings for node in nodes_of(after, folder)}
    for path, settings, _ in nodes_of(before, folder):
        undoing = changed_settings(edited.get(path, settings), settings)
        undoing.pop((included_in(settings) or ("", None))[0], None)  # The nodes inside it have their own entries.
        if undoing:
            nodes[path] = undoing | nodes.get(path, {})
    return variant.model_copy(update={"nodes": nodes})


def with_node_renamed(evaluation: Document, old: str, new: str) -> Document:
    """Its variants, mocks and answers follow the node, and the nodes inside it."""

    def follow(owner: Json, *keys: str) -> Json:
        for key in (key for key in keys if as_dict(as_dict(owner).get(key))):
            paths = {path: new + path[len(old) :] for path in owner[key] if f"{path}/".startswith(f"{old}/")}
            owner = with_value(owner, key, {paths.get(path, path): value for path, value in owner[key].items()})
        return owner

    for name, variant in as_dict(evaluation.get("variants")).items():
        evaluation = with_value(evaluation, ("variants", name), follow(variant, "nodes"))
    if rows := as_list(evaluation.get("cases")):
        evaluation = with_value(evaluation, "cases", [follow(row, "mocks", "answers") for row in rows])
    renamed: Document = follow(evaluation, "mocks", "answers")
    return renamed


def _with_settings(graph: Document, folder: Path, path: str, changes: dict[str, Json]) -> Document:
    *scope, node = path.split("/")
    levels = nesting.descend(graph, folder, scope, [nesting.Level(GraphIndex(graph), folder, None)])
    inner = levels[-1].graph
    for name, value in changes.items():
        inner = GraphIndex(edits.set_setting(inner, node, name, REMOVE if value is None else value), inner)
    return nesting.embedded(levels, scope, inner.data)
