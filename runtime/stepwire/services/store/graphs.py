"""Gives each graph that carries no id a lasting one, without writing to its file.

The store keeps the latest sighting of each such graph on each machine. The first rule that fits recognises a file:

1. It is the very file that was seen before, under whatever name and with whatever edits.
2. It is in the place where a graph was seen. Many editors save by putting a new file there.
3. It is much like a graph whose file has gone, and is newer than the last sighting of that: an edit and a move.
4. Another machine that shares the store has seen the same graph, or a version of it at the same path.

A copy fits none of these while its original exists, so it is a new graph. A graph that was built in Python has no
place, and is recognised by its name and content alone.
"""

from __future__ import annotations

import os
import platform
from collections.abc import Mapping
from itertools import takewhile
from operator import eq
from pathlib import PurePath
from typing import TypeAlias

from pydantic_core import to_json

from stepwire.services.store.database import Connection, Database, parsed
from stepwire.services.store.sightings import ALIKE, RELATED, Sighting
from stepwire.values import digest

Known: TypeAlias = list[tuple[str, Sighting]]
"""Graph ids with their sightings, the latest first."""

_CLOCK_TICK = 0.005
"""A file's times can be this far behind the clock."""
_ALIKE_IN_CODE = 0.5


async def recognise(database: Database, graph: Sighting) -> str:
    """The graph's id, which is new if the store has not seen it before."""
    machine = platform.node() if database.shared else ""

    def work(connection: Connection) -> str:
        here = _known(connection, "=", machine)
        if graph.path is None:
            found = _in_code(graph, here) or _in_code(graph, _known(connection, "<>", machine))
        else:
            found = _same_file(graph, here) or _in_place(graph, here) or _moved(graph, here)
            found = found or _elsewhere(graph, _known(connection, "<>", machine), dict(here))
        found = found or _new_id(connection, graph)
        connection.execute(
            "INSERT INTO stepwire_graphs VALUES (?, ?, ?) "
            "ON CONFLICT (machine, id) DO UPDATE SET sighting = excluded.sighting",
            *(machine, found, to_json(graph)),
        )
        return found

    return await database.write("graphs", work)


def _known(connection: Connection, comparison: str, machine: str) -> Known:
    rows = connection.execute(f"SELECT id, sighting FROM stepwire_graphs WHERE machine {comparison} ?", machine)
    known = [(graph_id, Sighting(*parsed(sighting))) for graph_id, sighting in rows]
    return sorted(known, key=lambda entry: entry[1].seen, reverse=True)


def _same_file(graph: Sighting, known: Known) -> str | None:
    return next((graph_id for graph_id, old in known if old.is_same_file(graph)), None)


def _in_place(graph: Sighting, known: Known) -> str | None:
    for graph_id, old in known:
        if old.is_at(graph.path):
            replaced = old.name != graph.name and old.likeness(graph) < RELATED
            return None if replaced or old.is_now_beside(graph) else graph_id
    return None


def _moved(graph: Sighting, known: Known) -> str | None:
    def could_be(old: Sighting) -> bool:
        existed_together = old.inode is not None and graph.changed < old.seen - _CLOCK_TICK
        if existed_together or _shares_only_content(old, graph):
            return False
        return old.likeness(graph) >= ALIKE and old.is_gone and not old.is_now_beside(graph)

    return _closest(graph, [(graph_id, old) for graph_id, old in known if graph.inode and could_be(old)])


def _shares_only_content(old: Sighting, graph: Sighting) -> bool:
    """Another name, file name and folder: a second graph from the same template, more likely than three changes."""
    was, now = PurePath(old.path or ""), PurePath(graph.path or "")
    return old.named and graph.named and old.name != graph.name and was.name != now.name and was.parent != now.parent


def _elsewhere(graph: Sighting, known: Known, here: Mapping[str, Sighting]) -> str | None:
    def could_be(old: Sighting) -> bool:
        needed = ALIKE if old.path == graph.path else 1
        return old.path is not None and old.name == graph.name and old.likeness(graph) >= needed

    return _closest(graph, [(graph_id, old) for graph_id, old in known if graph_id not in here and could_be(old)])


def _in_code(graph: Sighting, known: Known) -> str | None:
    """Without a name, only the very same graph is recognised."""
    needed = _ALIKE_IN_CODE if graph.named else 1
    namesakes = [(graph_id, old) for graph_id, old in known if old.path is None and old.name == graph.name]
    fitting = [entry for entry in namesakes if entry[1].sketch == graph.sketch or entry[1].likeness(graph) >= needed]
    return max(fitting, key=lambda entry: entry[1].likeness(graph))[0] if fitting else None


def _closest(graph: Sighting, candidates: Known) -> str | None:
    """The most alike, and then the one whose path ends most like this one's. None where two graphs are as close."""

    def closeness(old: Sighting) -> tuple[float, int]:
        backwards = [reversed(PurePath(path or "").parts) for path in (old.path, graph.path)]
        return old.likeness(graph), sum(takewhile(bool, map(eq, *backwards)))

    best = max((closeness(old) for _, old in candidates), default=None)
    found = {graph_id for graph_id, old in candidates if closeness(old) == best}
    return found.pop() if len(found) == 1 else None


def _new_id(connection: Connection, graph: Sighting) -> str:
    """Made from the place where it can be, so that clients with stores of their own tell Temporal the same id."""
    natural = digest([graph.name, graph.path or graph.sketch])[:16]
    taken = connection.execute("SELECT 1 FROM stepwire_graphs WHERE id = ?", natural)
    return os.urandom(8).hex() if taken else natural
