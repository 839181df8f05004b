"""`conversations` and `delete --conversation`."""

from __future__ import annotations

import asyncio
import time
from argparse import Namespace
from pathlib import Path

from stepwire.conversations import Conversation, Source, delete_conversation, list_conversations
from stepwire.errors import UsageError, counted, suggestion
from stepwire.graph.file import read_document
from stepwire.headless import console


def conversations(options: Namespace) -> int:
    found = asyncio.run(_listed(options.graph))
    for one in found:
        if options.json:
            console.show_json(one._asdict())
        else:
            last = time.strftime("%Y-%m-%d %H:%M", time.localtime(one.last))
            console.show(f"{last}  {console.one_line(one.id, 200):24}  {counted(one.runs, 'run'):>9}  {_owner(one)}")
    if not found and not options.json:
        console.tell("No conversations yet.")
    return console.FINISHED


def delete(options: Namespace) -> int:
    asyncio.run(_delete(options.conversation, options.graph, options.all_graphs))
    return console.FINISHED


async def _listed(graph: Path | None) -> list[Conversation]:
    return await list_conversations(await _chosen(graph))


async def _delete(conversation: str, graph: Path | None, all_graphs: bool) -> None:
    chosen = await _chosen(graph)
    known = await list_conversations(chosen)
    alike = [one for one in known if one.id == conversation]
    if len(alike) > 1 and not all_graphs:
        raise UsageError(
            f"Several graphs have a conversation '{conversation}': {', '.join(map(_owner, alike))}. "
            "Add --graph with the file or the id of one, or --all-graphs."
        )
    deleted = await delete_conversation(chosen, conversation)
    if not alike and not any(deleted):
        hint = suggestion(conversation, {one.id for one in known}) or f" `{console.program} conversations` lists them."
        raise UsageError(f"There is no conversation '{conversation}'{' of that graph' if chosen else ''}.{hint}")
    memories = f"{deleted.memories:,} {'memory' if deleted.memories == 1 else 'memories'}"
    parts = f"{counted(deleted.runs, 'run')}, {counted(deleted.keys, 'key')} and {memories}"
    console.show(f"Deleted the conversation '{conversation}': {parts}.")


async def _chosen(graph: Path | None) -> Source | str | None:
    """A graph's file, which need not be able to run, or else its id, since the file may be gone."""
    if graph is None:
        return None
    if graph.exists():
        return Source(read_document(graph), graph.absolute())
    if not any(one.graph_id == str(graph) for one in await list_conversations()):
        raise UsageError(f"'{graph}' is neither a file nor a graph's id. `{console.program} conversations` shows ids.")
    return str(graph)


def _owner(conversation: Conversation) -> str:
    name = console.one_line(conversation.graph, 40)
    return f"{name} ({conversation.graph_id})" if conversation.graph_id else name
