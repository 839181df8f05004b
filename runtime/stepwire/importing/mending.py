"""Edits that deal with what an import left to do."""

from __future__ import annotations

from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.editing.references import names_in
from stepwire.graph.file import Document
from stepwire.values import as_text
from stepwire.values.updates import REMOVE, EditError, as_dict, as_list

REPLACEMENTS = ("tool", "code", "llm", "subgraph")
"""The types of node that can take a placeholder's place."""
_OWN_SETTINGS = ("type", "original", "advice", "settings", "exits")


def replace_placeholder(graph: GraphIndex, node: str, node_type: str) -> Document:
    """The new node keeps the id and the wires. Original settings that it cannot take go into its notes."""
    old, model = edits.node_of(graph, node), kind_of(node_type).model
    if model is None or old.get("exits"):
        raise EditError(f"'{node}' has several ports. Add a Condition node, move the wires to it, and delete this one.")
    settings, new = as_dict(old.get("settings")), {"id": node, "type": node_type, **model.starter}
    new |= {name: value for name, value in old.items() if name not in _OWN_SETTINGS}
    if node_type == "tool":
        new["args"], settings = settings, {}
    elif node_type == "code":
        texts = {name: value for name, value in settings.items() if name.isidentifier() and isinstance(value, str)}
        new["inputs"] = {name: text for name, text in texts.items() if names_in(text, "value") - {"secrets"}}
        new["source"] = f"# In place of {old.get('original')}\n{{}}"
        settings = {name: value for name, value in settings.items() if name not in new["inputs"]}
    notes = old.get("notes") or []
    lines = [f"In place of {old.get('original')}.", *(f"{name}: {as_text(value)}" for name, value in settings.items())]
    new["notes"] = "\n".join([*([notes] if isinstance(notes, str) else notes), *lines])
    new["todo"] = [*as_list(old.get("todo")), f"Set this up in place of {old.get('original')}. {old.get('advice', '')}"]
    return edits.replace_node(graph, node, new)


def mark_done(graph: GraphIndex, node: str, entry: str) -> Document:
    """Take an entry off a node's to-do list."""
    left = [other for other in as_list(edits.node_of(graph, node).get("todo")) if other != entry]
    return edits.set_setting(graph, node, "todo", left or REMOVE)
