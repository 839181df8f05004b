"""Turns a key that was typed into a graph into a secret."""

from functools import reduce
from operator import getitem

from stepwire.graph.editing import edits
from stepwire.graph.file import Document
from stepwire.graph.typed_keys import TypedKey, find_typed_keys
from stepwire.values import Json
from stepwire.values.updates import EditError, with_value


def make_secret(document: Document, key: TypedKey, name: str | None = None) -> Document:
    """A copy that declares the secret, and names it wherever the same key stands and a secret can.

    Store `key.value` under the name before applying this, since the copy may no longer hold it anywhere.
    """
    name = name or key.name
    places = [found for found in find_typed_keys(document) if found.value == key.value and found.replaceable]
    declared = document.get("secrets", [])
    if not places:
        raise EditError("A secret can stand only in a tool's arguments or an MCP server's settings.")
    if not name.isidentifier():
        raise EditError(f"“{name}” is not a name: use letters, digits and _, and do not begin with a digit.")
    if not isinstance(declared, list):
        raise EditError("The file's “secrets” has the wrong shape, and this edit would lose it. Mend it as text.")
    changed: Json = document
    for place in reversed(places):  # From the end, so that the spans before it in the same text stay right.
        text = reduce(getitem, place.path, changed)
        changed = with_value(changed, place.path, f"{text[: place.start]}{{{{ secrets.{name} }}}}{text[place.end :]}")
    return edits.set_graph_setting(changed, "secrets", declared if name in declared else [*declared, name])
