"""A form that is filled in with a node's result has that result's fields, and keeps them when they are edited."""

from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.settings import inserting
from stepwire.values import Json, JsonSchema
from stepwire.values.forms import fields_of
from stepwire.values.updates import as_dict, as_list


def schema_of(graph: GraphIndex, node: str) -> JsonSchema:
    """What the node's settings say that its answer must fit. Empty if they do not."""
    return as_dict(graph.nodes[node].get(_schema_setting(graph, node) or ""))


def with_forms_following(before: GraphIndex, graph: GraphIndex, node: str) -> Document:
    """After a change to `node`. A form that the user gave fields of its own is left alone."""
    old, new = schema_of(before, node), schema_of(graph, node)
    if old == new or not fields_of(new):
        return graph.data
    filling = inserting(graph.result_key(node) or node)
    for other in [other for other in graph.nodes if other != node and filling in graph.nodes[other].values()]:
        setting, shown = _schema_setting(graph, other), fields_of(schema_of(graph, other))
        left_out = fields_of(old).keys() - shown.keys()
        if setting and shown and shown == fields_of(without_fields(old, left_out)):
            renamed = _new_names(list(fields_of(old)), list(fields_of(new)))
            form = without_fields(new, {renamed.get(name, name) for name in left_out})
            graph = GraphIndex(edits.set_setting(graph, other, setting, form), graph)
    return graph.data


def without_fields(schema: JsonSchema, names: set[str]) -> JsonSchema:
    kept: dict[str, Json] = {name: field for name, field in fields_of(schema).items() if name not in names}
    required = [name for name in as_list(schema.get("required")) if name not in names]
    return schema | {"properties": kept, "required": required}


def _new_names(old: list[str], new: list[str]) -> dict[str, str]:
    """A field that is renamed keeps its place."""
    return dict(zip(old, new, strict=True)) if len(old) == len(new) and set(old) != set(new) else {}


def _schema_setting(graph: GraphIndex, node: str) -> str | None:
    model = graph.kind(node).model
    return next(iter(model.settings_with(editor="schema")), None) if model else None
