"""Which nodes a node reads from, and which read it. Wires carry only control, so the drawing does not show that."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.node_kinds import parsed

MOST_LINKS = 60
"""In each direction. An input may be read by every node of a large graph."""
_MOST_WORDS_KEPT = 32


class Links(NamedTuple):
    """By the other node, the keys that pass. None do where a node takes whatever result a wire brings."""

    sources: dict[str, list[str]]
    readers: dict[str, list[str]]


class DataFlow:
    """Parsing every node is too slow for a click, so only those whose text holds a key's name are parsed."""

    def __init__(self, graph: GraphIndex) -> None:
        self._graph = graph
        self._texts = {name: repr(node) for name, node in graph.nodes.items()}
        self._read_by: dict[str, set[str]] = {}
        self._holding: dict[str, dict[str, None]] = {}
        """By a word that was lately looked for, the nodes whose text holds it."""

    def follow(self, graph: GraphIndex, changed: Iterable[str]) -> None:
        """`changed` are the nodes that were added, removed or edited."""
        self._graph = graph
        for name in changed:
            text = self._texts[name] = repr(graph.nodes[name]) if name in graph.nodes else ""
            self._read_by.pop(name, None)
            for word, names in self._holding.items():
                if word in text:
                    names[name] = None
                else:
                    names.pop(name, None)

    def _with(self, word: str) -> dict[str, None]:
        if word not in self._holding:
            if len(self._holding) >= _MOST_WORDS_KEPT:
                self._holding.clear()
            self._holding[word] = {name: None for name, text in self._texts.items() if word in text}
        return self._holding[word]

    def links(self, node: str) -> Links:
        graph = self._graph
        sources = [(other, key) for key in sorted(self._reads(node)) for other in self._writers(key)]
        readers = [(other, key) for key in sorted(self._writes(node)) for other in self._readers(key)]
        gathered = graph.predecessors(node) if self._gathers(node) else []
        gatherers = filter(self._gathers, graph.successors(node))
        return Links(
            _by_node(node, [other for other in gathered if graph.result_key(other)], sources),
            _by_node(node, gatherers if graph.result_key(node) else (), readers),
        )

    def _writers(self, key: str) -> Iterator[str]:
        whole = [repr(key), *([repr("start")] if key in self._graph.inputs() else [])]
        likely = [name for word in whole for name in self._with(word)]
        return islice((name for name in dict.fromkeys(likely) if key in self._writes(name)), MOST_LINKS)

    def _readers(self, key: str) -> Iterator[str]:
        word = re.compile(rf"{re.escape(key)}\b")
        likely = (name for name in self._with(key) if word.search(self._texts[name]))
        return islice((name for name in likely if key in self._reads(name)), MOST_LINKS)

    def _reads(self, name: str) -> set[str]:
        if name not in self._read_by:
            self._read_by[name] = set()
            with suppress(Failure):  # A template is half typed.
                self._read_by[name] = node.reads() if (node := parsed(self._graph.nodes[name])) else set()
        return self._read_by[name]

    def _writes(self, name: str) -> set[str]:
        """The start stands for whoever gives the inputs."""
        if self._graph.kind(name).role == "start":
            return set(self._graph.inputs())
        node = parsed(self._graph.nodes[name])
        return set(node.writes() if node else filter(None, [self._graph.result_key(name)]))

    def _gathers(self, name: str) -> bool:
        model = self._graph.kind(name).model
        return model is not None and model.reads_arrivals


def _by_node(node: str, wired: Iterable[str], keyed: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {other: [] for other in wired}
    for other, key in keyed:
        found.setdefault(other, []).append(key)
    found.pop(node, None)
    return dict(islice(found.items(), MOST_LINKS))
