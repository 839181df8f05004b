"""Builds a graph in code. What comes out is an ordinary graph file, which also opens on the canvas."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path
from typing import Self

from stepwire.api import Tools, by_name
from stepwire.errors import GraphError, Problem
from stepwire.graph.file import FORMAT, Document, save_document
from stepwire.graph.program import Program, build_program
from stepwire.graph.validation import parse_node
from stepwire.values import Json, to_value


class Builder:
    """Begins with a node called `start`. Settings have the same names as in the file, and their texts are templates."""

    def __init__(self, name: str | None = None, **settings: Json) -> None:
        """`settings` are the graph's own, such as `tools`, `secrets`, `limits` and `chat`."""
        self._head: Document = {"format": FORMAT, **({"name": name} if name else {}), **to_value(settings)}
        self._nodes: dict[str, Document] = {"start": {"id": "start", "type": "start"}}
        self._edges: list[Document] = []

    def input(self, name: str, type: str | None = "string", **settings: Json) -> Self:
        """Declare an input. It is required unless it has a `default`."""
        return self.state(name, type, input=True, **settings)

    def state(self, name: str, type: str | None = None, **settings: Json) -> Self:
        """Declare a key, with any `default`, `merge`, `scope` or `ttl`."""
        self._head.setdefault("state", {})[name] = ({"type": type} if type else {}) | to_value(settings)
        return self

    def node(self, type: str, id: str, /, **settings: Json) -> Self:
        """A wrong setting raises GraphError here, on the line that has it. A subgraph's `graph` may be a Builder."""
        if id in self._nodes:
            raise GraphError([Problem("error", id, "There is a node with this id already.", "id")])
        given = {name: value.document() if isinstance(value, Builder) else value for name, value in settings.items()}
        data = {"id": id, "type": type, **to_value(given)}
        parse_node(data)
        self._nodes[id] = data
        return self

    def wire(self, *stops: str, max: int | None = None) -> Self:
        """Wire each stop to the next. `"review.long"` leaves the node `review` by its port `long`.

        `max` is for the last wire, where it leads back to a loop's head.
        """
        if len(stops) < 2:
            raise GraphError([Problem("error", None, "A wire needs at least two stops.")])
        for source, target in pairwise(stops):
            node, _, port = source.partition(".")
            self._edges.append({"from": node, **({"port": port} if port else {}), "to": target.partition(".")[0]})
        if max is not None:
            self._edges[-1]["max"] = max
        return self

    def document(self) -> Document:
        document: Document = to_value(self._head | {"nodes": list(self._nodes.values()), "edges": self._edges})
        return document

    def build(self, tools: Tools = ()) -> Program:
        """Ready to run, or a GraphError with every fault. Paths in the graph are relative to the current folder."""
        return build_program(self.document(), None, by_name(tools))

    def save(self, path: str | os.PathLike[str]) -> Path:
        save_document(self.document(), Path(path))
        return Path(path)
