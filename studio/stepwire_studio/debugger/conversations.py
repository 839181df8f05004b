"""The conversation that a tab's runs take part in: finding it, beginning another, and deleting one.

Each graph has one current conversation, which Run and the Chat panel share. Its id is noted in the graph's `Setup`.
Without a note, as after a move, it is the latest one that the studio had with the graph.

The store's modules are imported when first needed, so that the window does not wait for them.
"""

from __future__ import annotations

from functools import partial
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from stepwire.errors import counted
from stepwire.values.updates import EditError
from stepwire_studio import dialogs
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.setup import new_conversation_id
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.conversations import Deleted
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.debug.turns import Exchange
    from stepwire.journal.summaries import RunSummary


async def graph_id(view: RunView) -> str:
    from stepwire import conversations

    if view.graph_id is None:
        view.graph_id = await conversations.graph_id(conversations.Source(view.document.data, view.path))
    return view.graph_id


async def current(view: RunView) -> str:
    from stepwire.debug.turns import latest_conversation

    if view.setup.conversation is None:
        latest = await latest_conversation(await graph_id(view))
        view.setup.conversation = view.setup.conversation or latest
    return view.setup.conversation


async def turns(view: RunView) -> list[Exchange]:
    """The runs that have carried the current conversation on, oldest first, each with its reruns."""
    from stepwire.debug.turns import exchanges_in

    return exchanges_in(stored.journal().runs(conversation=(await graph_id(view), await current(view)))[::-1])


def switch(view: RunView, conversation: str | None = None) -> None:
    """Make a conversation the current one: by default, a new one."""
    view.setup.conversation = conversation or new_conversation_id()
    view.keep_setup()


class ConversationCommands(QObject):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub, self._window = hub, hub.window
        is_free = hub.when(lambda view: not view.busy and not view.document.read_only)
        action = partial(Action, menu="Run", enabled=is_free, group=4)
        for record in (
            action("run.new_conversation", "New Conversation", self._start_anew, icon="chat-plus-outline"),
            action("run.delete_conversation", "Delete the Conversation…", self._delete_current, icon="delete-outline"),
        ):
            self._window.add_action(record)

    def _start_anew(self) -> None:
        switch(self._hub.front)
        self._window.notify("The next run begins a new conversation. Chat can go back to the old one.", "success")

    async def _delete_current(self) -> None:
        view = self._hub.front
        await self._delete(await graph_id(view), await current(view), "Delete this conversation?")

    async def delete_that_of(self, run: RunSummary) -> None:
        """Delete the conversation that a run in History belongs to, here or on the attached server."""
        from stepwire import conversations

        assert run.conversation is not None
        title = f"Delete the conversation “{run.conversation[:80]}” of {run.name}?"
        if remote := self._hub.other_server:
            going = ["All its runs", "Its conversation keys, such as a chat's history", "Its long-term memories"]
            if await self._confirm(title, f"The server at {remote.address} deletes:", going):
                # This kind of path also reads one that is written with forward slashes.
                runs = await remote.delete_conversation(PureWindowsPath(run.path or run.name).stem, run.conversation)
                self._hub.forget_runs(
                    lambda shown: bool(shown.server) and _is_in(shown, run.graph_id, run.conversation)
                )
                self._window.notify(f"The server deleted the conversation, with {counted(runs, 'run')}.", "success")
        else:
            # A run from 0.2.0 does not name its graph by id.
            owner = run.graph_id or await conversations.graph_id(stored.journal().open(run.run, most_chunks=0).program)
            await self._delete(owner, run.conversation, title)

    async def _delete(self, owner: str, conversation: str, title: str) -> None:
        from stepwire.conversations import delete_conversation

        if not any(counts := await delete_conversation(owner, conversation, dry_run=True)):
            raise EditError("The conversation is empty, so there is nothing to delete.")
        if not await self._confirm(title, "The graph and its shared memory stay. These go:", _listed(counts)):
            return
        counts = await delete_conversation(owner, conversation)
        self._hub.forget_runs(lambda shown: not shown.server and _is_in(shown, owner, conversation))
        for view in list(self._hub.views.values()):
            if view.setup.conversation == conversation and await graph_id(view) == owner:
                view.setup.inputs = {}  # They repeat what was said in it.
                switch(view)
        self._window.notify(f"Deleted the conversation: {', '.join(_listed(counts))}.", "success")

    async def _confirm(self, title: str, text: str, going: list[str]) -> bool:
        lines = [f"•  {one}" for one in going]
        text = f"This cannot be undone. {text}"
        return await dialogs.ask(self._window, title, text, ["Cancel", "Delete"], lines) == "Delete"


def _is_in(run: RunMirror, owner: str | None, conversation: str | None) -> bool:
    return run.spec.conversation == conversation and run.spec.graph_id in (owner, None)


def _listed(counts: Deleted) -> list[str]:
    memories = f"{counts.memories:,} long-term {'memory' if counts.memories == 1 else 'memories'}"
    words = counted(counts.runs, "run"), counted(counts.keys, "conversation key"), memories
    return [said for said, count in zip(words, counts, strict=True) if count]
