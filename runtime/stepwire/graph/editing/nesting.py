"""The way from a document down to one of its subgraphs, and an edit's way back up.

A *scope* is the ids of the subgraph nodes that lead from the top graph to an inner one. Each graph on that way is a
*level*. The way into a graph tool has two names, the calling node's and the tool's, and an empty level between them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import GraphError
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document, read_document, source_path
from stepwire.graph.model import ToolSource
from stepwire.graph.registry import included_in, type_in
from stepwire.graph.validation import validated
from stepwire.values.updates import as_dict


class Level(NamedTuple):
    graph: GraphIndex
    folder: Path
    file: Path | None
    """Set from the first subgraph on that is kept in a file of its own."""


@lru_cache(maxsize=64)
def _read(path: Path, version: tuple[int, int, int]) -> Document:
    return read_document(path)


def inner_level(level: Level, node: str, before: GraphIndex | None = None) -> Level | None:
    """The graph that a node runs. None if it runs none, or its file cannot be read."""
    _, included = included_in(level.graph.nodes.get(node)) or ("", None)
    if isinstance(included, dict):
        return level._replace(graph=GraphIndex(included, before))
    return _level_in_file(level, included, before)


def _level_in_file(around: Level, file: object, before: GraphIndex | None = None) -> Level | None:
    if isinstance(file, str):
        path = source_path(around.folder, file)
        with suppress(GraphError, OSError, ValueError):
            if path.is_file():
                status = path.stat()
                data = _read(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))
                return Level(GraphIndex(data, before), path.parent, path.resolve())
    return None


def _tool_levels(levels: Sequence[Level], names: Sequence[str]) -> list[Level]:
    """The two levels that a node and its graph tool lead to, or none."""
    source = tool_sources(levels).get(names[1]) if len(names) == 2 else None
    inner = source and _level_in_file(levels[-1], source.graph)
    return [inner._replace(graph=GraphIndex({})), inner] if inner else []


def descend(data: Document, folder: Path, scope: Sequence[str], before: Sequence[Level] = ()) -> list[Level]:
    """The levels along a scope, as far as they exist."""
    levels = [Level(GraphIndex(data, before[0].graph if before else None), folder, None)]
    while (depth := len(levels)) <= len(scope):
        level = inner_level(levels[-1], scope[depth - 1], before[depth].graph if depth < len(before) else None)
        if not (further := [level] if level else _tool_levels(levels, scope[depth - 1 : depth + 1])):
            break
        levels += further
    return levels


def embedded(levels: Sequence[Level], scope: Sequence[str], data: Document) -> Document:
    """The whole document, with `data` as the graph at the scope."""
    for level, node in reversed(list(zip(levels, scope, strict=False))):
        if included := included_in(level.graph.nodes[node]):
            data = edits.set_setting(level.graph, node, included[0], data)
    return data


def walk(data: Document, folder: Path) -> Iterator[tuple[tuple[str, ...], Level]]:
    """A graph and all that it includes, with their scopes. A file is visited once."""
    queue: list[tuple[tuple[str, ...], Level]] = [((), Level(GraphIndex(data), folder, None))]
    files: set[tuple[Path | None, Path]] = set()
    for scope, level in queue:
        yield scope, level
        for name, node in level.graph.nodes.items():
            if (included := included_in(node)) and (inner := inner_level(level, name)):
                place = inner.file, inner.folder.resolve()
                if isinstance(included[1], dict) or place not in files:
                    files.add(place)
                    queue.append(((*scope, name), inner))
        for tool, source in level.graph.mapped("tools").items():
            inner = _level_in_file(level, as_dict(source).get("graph"))
            if inner and (place := (inner.file, inner.folder.resolve())) not in files:
                files.add(place)
                queue.append(((*scope, _caller(level.graph, tool), tool), inner))


def _caller(graph: GraphIndex, tool: str) -> str:
    """A node that names the tool. If none does, the tool's own name serves as well on the way down."""
    for name, node in graph.nodes.items():
        if (model := type_in(node)) and any(named.text == tool for named in model.marked_texts(node, "tool")):
            return name
    return tool


def tool_sources(levels: Sequence[Level]) -> dict[str, ToolSource]:
    """The valid tool sources of the innermost graph. An inline graph also has those of the graphs around it."""
    found = {}
    for level in levels:
        for name, source in level.graph.mapped("tools").items() if level.file == levels[-1].file else ():
            with suppress(GraphError):
                found[name] = validated(ToolSource, source)
    return found
