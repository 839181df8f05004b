"""Which graph used which conversation in format 1, when conversations went by names alone.

The migration to format 2 notes this down, so it is still known after those runs have been pruned.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from stepwire.graph.file import Document
from stepwire.journal.store import Journal


class OldGraph(NamedTuple):
    number: int
    name: str
    path: Path | None
    graph_id: str | None
    """Of the graph that has claimed it."""


def old_graphs(journal: Journal, conversation: str | None) -> list[OldGraph]:
    """The old graphs that ran in the conversation, or in none. The latest comes first."""
    rows = journal.rows(
        "SELECT number, name, path, graph_id FROM old_graphs JOIN old_conversations ON number = old_graph "
        "WHERE conversation IS ? ORDER BY number DESC",
        conversation,
    )
    return [OldGraph(number, name, path and Path(path), graph_id) for number, name, path, graph_id in rows]


def unclaimed(journal: Journal) -> list[OldGraph]:
    rows = journal.rows("SELECT number, name, path FROM old_graphs WHERE graph_id IS NULL")
    return [OldGraph(number, name, path and Path(path), None) for number, name, path in rows]


def document_of(journal: Journal, graph: OldGraph) -> Document:
    """The old graph's document, as it was last run."""
    bundle = from_json(journal.rows("SELECT bundle FROM old_graphs WHERE number = ?", graph.number)[0][0])
    return dict(bundle["files"][bundle["file"]])


def claim(journal: Journal, graph: OldGraph, graph_id: str) -> None:
    """Make the old graph's runs those of the graph with this id."""
    with journal.transaction():
        journal.rows("UPDATE old_graphs SET graph_id = ? WHERE number = ?", graph_id, graph.number)
        journal.rows(
            "UPDATE runs SET graph_id = ? WHERE old_graph = ? AND conversation IS NOT NULL", graph_id, graph.number
        )


def listed(journal: Journal) -> list[tuple[str | None, str, str]]:
    """The graph's id and name, and the conversation's id."""
    return journal.rows(
        "SELECT graph_id, name, conversation FROM old_graphs JOIN old_conversations ON number = old_graph "
        "WHERE conversation IS NOT NULL"
    )


def unfinished_runs(journal: Journal, conversation: str) -> list[str]:
    query = "SELECT id FROM runs WHERE conversation = ? AND old_graph IS NOT NULL AND status <> 'finished'"
    return [run for (run,) in journal.rows(query, conversation)]


def forget(journal: Journal, graph_id: str | None, conversation: str | None) -> None:
    """Forget that this graph used the conversation. None stands for every graph."""
    journal.rows(
        "DELETE FROM old_conversations WHERE conversation IS ?2 "
        "AND old_graph IN (SELECT number FROM old_graphs WHERE ?1 IS NULL OR graph_id = ?1)",
        *(graph_id, conversation),
    )
