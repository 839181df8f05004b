"""The paths in a graph, which are relative to its file and must follow when the graph moves."""

import os
from collections.abc import Iterator
from pathlib import Path

from stepwire.graph.templates import texts_in
from stepwire_studio.document import edits
from stepwire_studio.document.graph import Graph, Json


def _relative_paths(graph: Graph) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for place, text in texts_in(graph.mapped("tools"), ("tools",)):
        if place[2:3] in (("python",), ("data",)) or place[3:4] in (("command",), ("args",)):
            yield place, text
    yield from texts_in(graph.mapped("access").get("folder"), ("access", "folder"))
    for number, node in enumerate(graph.listed("nodes")):
        included = node.get("graph") if isinstance(node, dict) else None
        if isinstance(included, str):
            yield ("nodes", number, "graph"), included
        elif isinstance(included, dict):
            yield from ((("nodes", number, "graph", *place), text) for place, text in _relative_paths(Graph(included)))


def rebased(data: Json, old: Path, new: Path) -> Json:
    """Point from the new folder at the same files, unless they have been copied there."""
    for place, text in _relative_paths(Graph(data)):
        # These never raise, whatever the text is.
        if text and os.path.exists(old / text) and not os.path.exists(new / text):  # noqa: PTH110
            target = (old / text).resolve()
            same_drive = target.anchor == new.resolve().anchor
            data = edits.assoc(
                data, place, Path(os.path.relpath(target, new.resolve()) if same_drive else target).as_posix()
            )
    return data
