"""The paths in a graph, which are relative to its file and must follow when the graph moves."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.registry import included_in, type_in
from stepwire.graph.templates import texts_in
from stepwire.values.updates import as_dict, with_value


def own_paths(graph: GraphIndex) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each text that may be a path, with its place in the document. Inline subgraphs are left out."""
    for place, text in texts_in(graph.mapped("tools"), ("tools",)):
        if place[2:3] in (("python",), ("graph",), ("data",)) or place[3:4] in (("command",), ("args",)):
            yield place, text
    for setting in ("folder", "data"):
        yield from texts_in(graph.mapped("access").get(setting), ("access", setting))
    for name, trigger in graph.mapped("triggers").items():
        yield from texts_in(as_dict(trigger).get("folder"), ("triggers", name, "folder"))
    for number, node in enumerate(graph.listed("nodes")):
        model = type_in(node)
        for source in model.marked_texts(node, "graph", "file") if model else ():
            yield ("nodes", number, *source.path), source.text


def _paths(graph: GraphIndex) -> Iterator[tuple[tuple[str | int, ...], str]]:
    yield from own_paths(graph)
    for number, node in enumerate(graph.listed("nodes")):
        if (included := included_in(node)) and isinstance(inline := included[1], dict):
            yield from ((("nodes", number, included[0], *place), text) for place, text in _paths(GraphIndex(inline)))


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises for a text that cannot be a path.


def _seen_from(folder: Path, target: Path) -> str:
    folder, target = folder.resolve(), target.resolve()
    return Path(os.path.relpath(target, folder) if target.anchor == folder.anchor else target).as_posix()


def _changed(data: Document, change: Callable[[str], str]) -> Document:
    for place, text in _paths(GraphIndex(data)):
        data = with_value(data, place, text and change(text))
    return data


def rebased(data: Document, old: Path, new: Path) -> Document:
    """Point from the new folder at the same files, unless they have been copied there."""
    return _changed(
        data, lambda text: _seen_from(new, old / text) if _exists(old / text) and not _exists(new / text) else text
    )


def made_absolute(data: Document, folder: Path) -> Document:
    """For the clipboard, which may be pasted into a graph in any folder."""
    return _changed(data, lambda text: (folder / text).as_posix() if _exists(folder / text) else text)


def made_relative(data: Document, folder: Path) -> Document:
    def change(text: str) -> str:
        near = Path(text).is_absolute() and Path(text).is_relative_to(folder.parent) and _exists(Path(text))
        return _seen_from(folder, Path(text)) if near else text

    return _changed(data, change)


def named_from(folder: Path | None, file: Path) -> str:
    """How a graph in this folder names a file. One that was never saved has no folder, so it needs the whole path."""
    is_near = folder and file.absolute().anchor == folder.absolute().anchor
    return Path(os.path.relpath(file, folder) if is_near else file.absolute()).as_posix()
