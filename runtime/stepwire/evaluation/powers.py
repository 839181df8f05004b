"""What an evaluation could do on this machine, beyond what its graph could. Nothing here runs or imports anything."""

from __future__ import annotations

from pathlib import Path

from stepwire.evaluation.adopting import nodes_of
from stepwire.graph.editing.powers import Power, powers
from stepwire.graph.file import Document
from stepwire.values.updates import as_dict


def added_powers(evaluation: Document, folder: Path, graph: Document, graph_folder: Path) -> list[Power]:
    """A score may run code, and a variant may give a node a subgraph or a tool of its own."""
    functions = (as_dict(rule).get("python") for rule in as_dict(evaluation.get("scores")).values())
    files = {name: {"python": name.rpartition(":")[0]} for name in functions if isinstance(name, str)}
    found = powers({"tools": files}, folder)
    for variant in as_dict(evaluation.get("variants")).values():
        changes = as_dict(as_dict(variant).get("nodes"))
        for path, settings, level in nodes_of(graph, graph_folder) if changes else ():
            if path in changes:
                own = powers({"nodes": [settings]}, level.folder)
                varied = powers({"nodes": [settings | as_dict(changes[path])]}, level.folder)
                found += [power for power in varied if power not in own]
    return list(dict.fromkeys(found))
