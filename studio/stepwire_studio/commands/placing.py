"""Putting on the canvas what was chosen or dropped: a node, a tool, a pattern, a folder or files."""

import asyncio
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF

from stepwire.graph.editing import edits, fragments, guesses, paths, patterns, placing
from stepwire.graph.editing.card_size import CARD_WIDTH, HEADER_MIDDLE
from stepwire.graph.editing.node_kinds import NodeKind
from stepwire.graph.editing.wiring import Loose
from stepwire.values.files import MAX_FILE_BYTES, media_type_of, size_text
from stepwire.values.updates import REMOVE, EditError
from stepwire_studio import dialogs, inspector
from stepwire_studio.canvas.shapes import around
from stepwire_studio.document import Selection
from stepwire_studio.shell.catalog import Offer
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow

_PICTURES = ("image/png", "image/jpeg", "image/webp", "image/gif")


class Placer:
    """Places at one point of a tab's canvas: at the end of a loose wire, or into a wire that passes there."""

    def __init__(
        self, window: MainWindow, tab: GraphTab, at: QPointF, loose: Loose | None = None, into_wires: bool = True
    ) -> None:
        self._window, self._tab, self._document, self._canvas = window, tab, tab.document, tab.canvas
        self._at, self._loose, self._into_wires = at, loose, into_wires

    def offer(self, offer: Offer) -> None:
        if isinstance(offer.what, NodeKind):
            self._canvas.place_node(offer.what.type, self._at, self._loose, self._into_wires)
        elif isinstance(offer.what, str):
            self._tool(offer.what)
        elif offer.what.folder:
            self._window.spawn(self._with_folder(offer.what))
        else:
            self._pattern(offer.what, self._loose)

    async def files(self, dropped: list[Path]) -> None:
        """A folder becomes Knowledge. Files become an input that is ready for the next run, and a node that uses it."""
        if len(dropped) == 1 and dropped[0].is_dir():
            return await self._with_folder(patterns.KNOWLEDGE, dropped[0])
        if self._document.scope:
            raise EditError("A file becomes an input of the whole graph. Leave the subgraph, and drop it there.")
        await asyncio.to_thread(_refuse_unusable, dropped)
        graph, several = self._document.graph, len(dropped) > 1
        are_pictures = all(media_type_of(path.name) in _PICTURES for path in dropped)
        pattern = patterns.for_files(are_pictures=are_pictures, several=several)
        name = self._input_under_pointer(several)
        if name is None:
            start = next((Loose(node, "next") for node in graph.with_role("start")), None)
            name = self._pattern(pattern, None if self._canvas.wire_near(self._at) else start).input
        given = [str(path.absolute()) for path in dropped]
        self._tab.input_given.emit(name, given if several else given[0])
        what = f"{len(dropped):,} files are" if several else f"{dropped[0].name} is"
        self._window.notify(f"{what} ready as the input '{name}' for the next run.", "success")

    def _input_under_pointer(self, several: bool) -> str | None:
        """A file input of the right kind that the Start or another card at the point has or reads."""
        graph, card = self._document.graph, self._canvas.graph_scene.hit(self._at, self._canvas.zoom).card
        if card is None:
            return None
        used = graph.inputs() if card.kind.role == "start" else fragments.keys_used(graph, [card.id])
        takes_them = (
            name for name in graph.inputs() if graph.declaration(name).get("items" if several else "type") == "file"
        )
        return next((name for name in takes_them if name in used), None)

    def _tool(self, tool: str) -> None:
        document, name = self._document, tool.rpartition(".")[2]
        known = inspector.of(self._window).inspector.subject.tools().get(tool)
        with document.gesture(f"Add {name}"):
            node = edits.fresh_name(name if name.isidentifier() else "tool", document.graph.names())
            before = document.graph
            self._canvas.place_node("tool", self._at, self._loose, self._into_wires, id=node, tool=tool)
            if node not in document.graph.nodes:
                return
            arguments = guesses.likely_arguments(document.graph, node, known.parameters if known else {})
            document.set_setting(node, "args", arguments or REMOVE)
            for follower in document.graph.successors(node):
                # A search was put into a wire. Another tool may be there only for its effect.
                if (value := guesses.working_value(document.graph, follower)) and value.query:
                    document.edit("", partial(guesses.guess_again, before, node=follower))

    def _pattern(self, pattern: patterns.Pattern, loose: Loose | None) -> placing.Placed:
        document, canvas = self._document, self._canvas
        wire = canvas.wire_near(self._at) if self._into_wires and not loose else None
        corner = self._at.x() - (0 if self._loose else CARD_WIDTH / 2), self._at.y() - HEADER_MIDDLE
        placed = placing.place(document.graph, pattern, corner, loose or wire)
        document.edit(f"Add {pattern.title}", lambda _: placed.data, selection=Selection(tuple(placed.nodes)))
        canvas.show_added(around(canvas.graph_scene.cards[node] for node in placed.nodes))
        canvas.setFocus()
        return placed

    async def _with_folder(self, pattern: patterns.Pattern, folder: Path | None = None) -> None:
        document = self._document
        present = document.graph.mapped("access").get("folder")
        start = document.graph_folder / present if isinstance(present, str) else document.graph_folder
        folder = folder or await dialogs.choose_folder(self._window, pattern.folder, start)
        if folder is None or (present and not await self._may_leave(start, folder)):
            return
        with document.gesture(f"Add {pattern.title}"):
            self._pattern(pattern, self._loose)
            if not present and not pattern.exports_folder:
                document.set_graph_setting(("access", "data"), [])
            if not present or folder.resolve() != start.resolve():
                named = paths.named_from(document.graph_folder if document.path else None, folder)
                document.set_graph_setting(("access", "folder"), named)

    async def _may_leave(self, old: Path, new: Path) -> bool:
        """A graph has one folder, which its other file tools rely on."""
        if old.resolve() == new.resolve():
            return True
        text = f"This graph's file tools work in {old.resolve()}. They would all work in {new} instead."
        buttons = ["Change the folder", "Cancel"]
        return await dialogs.ask(self._window, "Change the graph's folder?", text, buttons) == buttons[0]


def _refuse_unusable(dropped: list[Path]) -> None:
    for path in dropped:
        if not path.is_file():
            raise EditError(f"{path.name} is not a file. Drop files, or one folder to ask questions of.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise EditError(f"{path.name} is larger than the {size_text(MAX_FILE_BYTES)} that a run takes.")
