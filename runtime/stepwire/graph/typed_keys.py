"""The keys that were typed into a graph, where a secret belongs. No message, and no `repr`, repeats one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from stepwire.errors import Problem
from stepwire.graph.key_search import Path, keys_in_value
from stepwire.graph.registry import included_in, type_in
from stepwire.graph.templates import texts_in
from stepwire.values import Json


@dataclass(frozen=True)
class TypedKey:
    path: Path
    """Leads from the top of the document to the text that holds the key."""
    start: int
    end: int
    value: str = field(repr=False)
    name: str
    """A name for its secret that the graph does not use yet. Equal keys get the same one."""
    replaceable: bool
    """Whether `{{ secrets.NAME }}` may stand in its place."""
    inside: tuple[str, ...]
    """The subgraph nodes that lead to the inline graph which holds it."""
    node: str | None
    place: Path
    """The end of `path`: from the node, or else from the top of the graph that holds it."""

    def problem(self) -> Problem:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place).lstrip(".")
        if self.replaceable:
            cure = f"Declare the secret {self.name}, and write {{{{ secrets.{self.name} }}}} in its place."
        else:
            cure = f"Take it out, and give it to the tool that needs it as {{{{ secrets.{self.name} }}}}."
        message = f"{place} holds what looks like a key or a password, which anyone with the file can read. {cure}"
        setting = str(self.place[0]) if self.node else ".".join(map(str, self.place[:2]))
        return Problem("warning", self.node, message, setting, self.inside)


def find_typed_keys(document: Json) -> list[TypedKey]:
    """The keys in a graph and its inline subgraphs, in the file's order. The graph need not be valid."""
    graphs = list(_graphs(document, (), ()))
    taken = {name for graph in graphs for _, name in texts_in(graph.data.get("secrets"))}
    names: dict[str, str] = {}
    keys = []
    for part in (part for graph in graphs for part in _parts(graph)):
        for path, text, span in keys_in_value(part.value, part.label, is_sent=part.takes_secrets):
            value = text[span.start : span.end]
            if value not in names:
                names[value] = _secret_name(span.label, part.node or str(part.place[:2][-1]), taken)
                taken.add(names[value])
            replaceable = part.takes_secrets and not _in_expression(text, span.start)
            keys.append(
                TypedKey(
                    (*part.owner, *part.place, *path),
                    span.start,
                    span.end,
                    value,
                    names[value],
                    replaceable,
                    part.inside,
                    part.node,
                    (*part.place, *path),
                )
            )
    return keys


def _in_expression(text: str, position: int) -> bool:
    opened = max(text.rfind("{{", 0, position), text.rfind("{%", 0, position))
    return opened > max(text.rfind("}}", 0, position), text.rfind("%}", 0, position))


def _secret_name(label: str, owner: str, taken: set[str]) -> str:
    """`X-Api-Key` gives API_KEY. A label that says little gets the name of its node or tool source in front."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label).upper().removeprefix("X-"))
    words = ["TOKEN" if word == "AUTHORIZATION" else word for word in words]
    if len(words) < 2:
        words = [*re.findall(r"[^\W_]+", owner.upper()), *words]
    name = "_".join(words) if "_".join(words).isidentifier() else "KEY"
    return next(free for number in count(1) if (free := f"{name}_{number}" if number > 1 else name) not in taken)


class _Graph(NamedTuple):
    data: dict[str, Json]
    path: Path
    inside: tuple[str, ...]


class _Part(NamedTuple):
    """One setting of a node or of a graph."""

    value: Json
    label: str
    takes_secrets: bool
    owner: Path
    """Leads to its node or graph."""
    place: Path
    node: str | None
    inside: tuple[str, ...]


def _is_graph(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("nodes"), list)


def _nodes(graph: _Graph) -> Iterator[tuple[Path, dict[str, Json]]]:
    for number, node in enumerate(graph.data["nodes"] if _is_graph(graph.data) else ()):
        if isinstance(node, dict):
            yield (*graph.path, "nodes", number), node


def _holds_graph(node: dict[str, Json], name: str) -> bool:
    return _is_graph(node[name]) and included_in(node) == (name, node[name])


def _graphs(data: dict[str, Json], path: Path, inside: tuple[str, ...]) -> Iterator[_Graph]:
    yield (graph := _Graph(data, path, inside))
    for owner, node in _nodes(graph):
        for name in node:
            if _holds_graph(node, name):
                yield from _graphs(node[name], (*owner, name), (*inside, str(node.get("id"))))


def _parts(graph: _Graph) -> Iterator[_Part]:
    def part(value: Json, *place: str, label: str = "", takes_secrets: bool = False) -> _Part:
        return _Part(value, label, takes_secrets, graph.path, place, None, graph.inside)

    for section, content in graph.data.items():
        if section in ("state", "tools") and isinstance(content, dict):
            for name, entry in content.items():
                for setting, value in entry.items() if isinstance(entry, dict) else ():
                    label = name if setting == "default" else ""
                    yield part(value, section, name, setting, label=label, takes_secrets=setting == "mcp")
        elif section not in ("nodes", "edges", "layout", "secrets"):
            yield part(content, section)
    for owner, node in _nodes(graph):
        model = type_in(node)
        # Arguments that are one template, and not given one by one, cannot hold a secret.
        arguments = (
            {found.path[0] for found in model.marked_texts(node, "arguments") if found.path[1:]} if model else ()
        )
        for name, value in node.items():
            if name not in ("id", "type") and not _holds_graph(node, name):
                # A result goes by the name of the state key that it is written to.
                label = str(node.get("output") or node.get("id")) if model and name == model.result_setting else ""
                yield _Part(value, label, name in arguments, owner, (name,), str(node.get("id")), graph.inside)
