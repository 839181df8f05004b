"""What a graph would be able to do on this machine. It is read from the files: nothing here runs or imports them."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.nesting import walk
from stepwire.graph.file import source_path, watched_path
from stepwire.graph.registry import type_in
from stepwire.values import Json
from stepwire.values.updates import as_dict, as_list

_WEB_SEARCH = "web_search"
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh", ".bat", ".ps1")


class Power(NamedTuple):
    """One thing that a graph could do. Its description is both what the user reads and the key of the stored answer."""

    description: str
    code: Path | None = None
    """The file that would run, whose content is part of what is allowed."""


def powers(data: dict[str, Json], folder: Path) -> list[Power]:
    return list(dict.fromkeys(power for _, level in walk(data, folder) for power in _own(level.graph, level.folder)))


def _place(folder: Path, name: object) -> Path:
    return source_path(folder.absolute(), str(name))


def _own(graph: GraphIndex, folder: Path) -> Iterator[Power]:
    for source in graph.mapped("tools").values():
        if python := as_dict(source).get("python"):
            yield Power(f"Run the Python in {_place(folder, python)}", _place(folder, python))
        server = as_dict(as_dict(source).get("mcp"))
        if command := server.get("command"):
            settings = [f"{name}={value}" for name, value in as_dict(server.get("env")).items()]
            words = [str(command), *map(str, as_list(server.get("args")))]
            places = (_place(folder, word) for word in words if word.endswith(_SCRIPTS))
            script = next(places, None)
            yield Power(f"Start the program {shlex.join([*settings, *words])}", script)
        if url := server.get("url"):
            headers = ", ".join(f"{name}: {value}" for name, value in as_dict(server.get("headers")).items())
            yield Power(f"Connect to the server at {url}" + (f", sending {headers}" if headers else ""))
    yield from (Power(f"Read the secret {name}") for name in graph.listed("secrets"))
    if any(map(_searches_the_web, graph.nodes.values())):
        yield Power("Search the web")
    for trigger in map(as_dict, graph.mapped("triggers").values()):
        if watched := trigger.get("folder"):
            yield Power(f"When served, read the new files in {watched_path(folder.absolute(), str(watched))}")
    access = graph.mapped("access")
    if access.get("folder") is not None:
        yield Power(f"Read and write files in {_place(folder, access['folder'])}")
    for host in map(str, as_list(access.get("hosts"))):
        if host == "*":
            yield Power("Reach any public host")
        else:
            yield Power(f"Reach the host {host[:-2]} on any port" if host.endswith(":*") else f"Reach the host {host}")


def _searches_the_web(node: dict[str, Json]) -> bool:
    model = type_in(node) if _WEB_SEARCH in repr(node) else None
    return model is not None and any(named.text == _WEB_SEARCH for named in model.marked_texts(node, "tool"))
