"""A form that is filled in with a node's result has that result's fields, and keeps them when they are edited."""

from stepwire.graph.editing import edits, guesses
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.settings import inserting
from stepwire.values import Json, JsonSchema
from stepwire.values.forms import fields_of
from stepwire.values.updates import as_dict, as_list

_FILLING = "value"


def schema_of(graph: GraphIndex, node: str) -> JsonSchema:
    """What the node's settings say that its answer must fit. Empty if they do not."""
    return as_dict(graph.nodes[node].get(graph.kind(node).setting_with("schema") or ""))


def with_forms_following(before: GraphIndex, graph: GraphIndex, node: str) -> Document:
    """After a change to `node`. A form that the user gave fields of its own is left alone."""
    old, new = schema_of(before, node), schema_of(graph, node)
    if old == new or not fields_of(new):
        return graph.data
    if not old:
        return _with_new_form_filled(graph, node)
    filling = inserting(graph.result_key(node) or node)
    for other in [other for other in graph.nodes if graph.nodes[other].get(_FILLING) == filling]:
        setting, shown = graph.kind(other).setting_with("schema"), schema_of(graph, other).get("properties")
        left_out = fields_of(old).keys() - as_dict(shown).keys()
        if setting and shown == fields_of(without_fields(old, left_out)):
            renamed = _new_names(list(fields_of(old)), list(fields_of(new)))
            form = without_fields(new, {renamed.get(name, name) for name in left_out})
            graph = GraphIndex(edits.set_setting(graph, other, setting, form), graph)
    return graph.data


def _with_new_form_filled(graph: GraphIndex, node: str) -> Document:
    """A person who gets a form after a node with fields is likely to check those, beside the same documents."""
    model, value = graph.kind(node).model, guesses.working_value(graph, node)
    if not (model and model.asks_person and value) or _FILLING in graph.nodes[node]:
        return graph.data
    for source, _, _ in guesses.wires_before(graph, node):
        if graph.result_key(source) == value.expression and fields_of(schema := schema_of(graph, source)):
            given = graph.nodes[source]
            documents = {name: given[name] for name in model.settings_with(editor="attachments") if name in given}
            form = {str(graph.kind(node).setting_with("schema")): schema, _FILLING: inserting(value.expression)}
            own, guessed = graph.nodes[node], guesses.main_settings(graph, node)
            # The guessed prompt spells the value out, which the form now shows.
            plain = {name: model.starter[name] for name in guessed if own.get(name) == guessed[name]}
            return edits.replace_node(graph, node, own | documents | own | plain | form)
    return graph.data


def without_fields(schema: JsonSchema, names: set[str]) -> JsonSchema:
    kept: dict[str, Json] = {name: field for name, field in fields_of(schema).items() if name not in names}
    required = [name for name in as_list(schema.get("required")) if name not in names]
    return schema | {"properties": kept, "required": required}


def _new_names(old: list[str], new: list[str]) -> dict[str, str]:
    """A field that is renamed keeps its place."""
    return dict(zip(old, new, strict=True)) if len(old) == len(new) and set(old) != set(new) else {}
