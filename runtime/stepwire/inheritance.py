"""Decides which graph gets a conversation that release 0.2.0 stored by name.

The journal is the witness, for it knows the path and the content of each graph that ran then. Where it knows nothing of
a conversation, as on another machine, any graph with the right name gets a copy.
"""

from __future__ import annotations

from stepwire.journal import old_conversations
from stepwire.journal.old_conversations import OldGraph
from stepwire.journal.store import Journal
from stepwire.services.store.conversations import Inheritance, OldKeys, OldMemory
from stepwire.services.store.sightings import ALIKE, RELATED, Sighting

UNNAMED = "unnamed-0.2"
"""In any graph, the conversation that holds what 0.2.0 remembered in runs that named none."""
STUDIO = "studio"
"""The studio's conversation. It begins with those memories too, in a graph that had such runs."""


def claim_old_runs(journal: Journal, graph_id: str, graph: Sighting) -> None:
    """Those of a graph in the same place, or of one that is much like it and is no longer where it was."""
    for old in old_conversations.unclaimed(journal):
        in_place = old.path is not None and graph.is_at(str(old.path))
        if not in_place and old.path is not None and old.path.exists():
            continue
        was = _sighting(journal, old)
        if old.path is None:
            fits = graph.path is None and was.name == graph.name and was.likeness(graph) >= (ALIKE if was.named else 1)
        else:
            fits = in_place or (graph.inode is not None and was.likeness(graph) >= ALIKE)
        if fits:
            old_conversations.claim(journal, old, graph_id)


def inheritance(journal: Journal | None, graph_id: str, graph: Sighting | None, conversation: str) -> Inheritance:
    """What this conversation of this graph has a right to. Without the `graph` itself, only its claims count."""
    users = old_conversations.old_graphs(journal, conversation) if journal else []
    if not users and conversation in (UNNAMED, STUDIO):
        users = old_conversations.old_graphs(journal, None) if journal else []
        own = [old for old in users if old.graph_id == graph_id]
        if own or conversation == UNNAMED:
            return Inheritance(memory=OldMemory(None, exclusive=False, contested=len(own) < len(users)))
        users = []
    if journal is None or not users:
        return Inheritance([OldKeys(graph.name, False, False)] if graph else [], OldMemory(conversation, False, False))

    own = [old for old in users if old.graph_id == graph_id]
    possible = [old for old in users if old in own or (graph and _may_be(journal, old, graph))]
    others = [old for old in users if old not in possible]
    keys = []
    for name in dict.fromkeys(old.name for old in possible):
        namesakes = [old for old in users if old.name == name]
        keys.append(OldKeys(name, all(old in own for old in namesakes), any(old in others for old in namesakes)))
    if graph and all(old.name != graph.name for old in users):  # It may have run without being recorded.
        keys.append(OldKeys(graph.name, False, False))
    memory = OldMemory(conversation, own == users, bool(others)) if possible else None
    return Inheritance(keys, memory, old_conversations.unfinished_runs(journal, conversation))


def whole_inheritance(journal: Journal | None, conversation: str) -> Inheritance:
    """All that any graph stored in the conversation, for deleting it everywhere."""
    users = old_conversations.old_graphs(journal, conversation) if journal else []
    memory = OldMemory(None if conversation == UNNAMED else conversation, False, False)
    return Inheritance([OldKeys(old.name, False, False) for old in users], memory)


def _may_be(journal: Journal, old: OldGraph, graph: Sighting) -> bool:
    """Whether the journal leaves it open: a namesake that no graph has claimed, and that is nowhere to be found."""
    if old.graph_id or old.name != graph.name or (old.path and old.path.exists()):
        return False
    return graph.named if graph.path is None else _sighting(journal, old).likeness(graph) >= RELATED


def _sighting(journal: Journal, old: OldGraph) -> Sighting:
    return Sighting.of(old_conversations.document_of(journal, old), old.path)
