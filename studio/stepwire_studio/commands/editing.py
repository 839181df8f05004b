"""The Edit menu, and the menu that a right click on the canvas opens."""

from functools import partial
from itertools import islice

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMenu

from stepwire.errors import StepwireError
from stepwire.graph.editing import edits, fragments, nesting, paths
from stepwire.graph.editing.card_size import GRID
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import MAX_FILE_BYTES, document_text
from stepwire.graph.registry import included_in
from stepwire.graph.templates import texts_in
from stepwire.values import Json
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, inspector, theme
from stepwire_studio.actions import Action
from stepwire_studio.canvas.scene import Hit
from stepwire_studio.commands.group import Group
from stepwire_studio.document import Selection
from stepwire_studio.document.storage import parse_graph
from stepwire_studio.inspector.servers import connect_server
from stepwire_studio.shell.picker import MOST_ROWS
from stepwire_studio.shell.rows import Entry
from stepwire_studio.tab import GraphTab

_Key = QKeySequence.StandardKey
_NODE_MENU = (
    "edit.open edit.rename edit.add_after edit.connect - edit.cut edit.copy edit.duplicate edit.delete - "
    "arrange.collapse arrange.expand arrange.frame"
)
_MENUS = {
    "wire": "edit.insert edit.delete",
    "annotation": "edit.open - edit.cut edit.copy edit.duplicate edit.delete",
    "nothing": "edit.add_node edit.add_note edit.paste - edit.select_all arrange.auto view.fit view.leave_subgraph",
}


class Editing(Group):
    def actions(self) -> list[Action]:
        edit = partial(Action, menu="Edit", on_canvas=True)
        change = partial(edit, enabled=self.can_edit_selection, group=1)
        return [
            Action("edit.undo", "Undo", lambda: self._step(-1), "Edit", _Key.Undo, "undo", lambda: self._can_step(-1)),
            Action(
                "edit.redo",
                "Redo",
                lambda: self._step(1),
                "Edit",
                [_Key.Redo, "Ctrl+Y", "Ctrl+Shift+Z"],
                "redo",
                lambda: self._can_step(1),
            ),
            change("edit.cut", "Cut", self._cut, shortcut=_Key.Cut, icon="content-cut"),
            edit("edit.copy", "Copy", self._copy, shortcut=_Key.Copy, icon="content-copy", enabled=self._any, group=1),
            edit(
                "edit.paste",
                "Paste",
                self._paste,
                shortcut=_Key.Paste,
                icon="content-paste",
                enabled=self.can_edit,
                group=1,
            ),
            change("edit.duplicate", "Duplicate", self._duplicate, shortcut="Ctrl+D", icon="content-duplicate"),
            change("edit.delete", "Delete", self._delete, shortcut=["Del", "Backspace"], icon="trash-can-outline"),
            edit(
                "edit.select_all",
                "Select All",
                self._select_all,
                shortcut=_Key.SelectAll,
                enabled=self.has_tab,
                group=2,
            ),
            edit("edit.select_wire", "Select Next Wire", self._next_wire, shortcut="W", enabled=self._any, group=2),
            Action("edit.find", "Find Node…", self._find, "Edit", _Key.Find, "magnify", self.has_tab, group=2),
            edit(
                "edit.open",
                "Edit or Enter",
                self._open,
                shortcut=["Return", "Enter"],
                icon="pencil-outline",
                enabled=self._any,
                group=3,
            ),
            edit("edit.rename", "Rename…", self._rename, shortcut="F2", enabled=self.can_edit_node, group=3),
        ]

    def attach(self, tab: GraphTab) -> None:
        tab.canvas.activated.connect(lambda: self.window.commands.call(self._open))
        tab.canvas.menu_requested.connect(self._show_menu)

    def _any(self) -> bool:
        return self.has_tab() and bool(self.document.selection)

    def _can_step(self, step: int) -> bool:
        stack = self.document.undo_stack if self.has_tab() else None
        return stack is not None and (stack.canUndo() if step < 0 else stack.canRedo())

    def _step(self, step: int) -> None:
        stack = self.document.undo_stack
        text = f"Undid: {stack.undoText()}" if step < 0 else f"Redid: {stack.redoText()}"
        stack.setIndex(stack.index() + step)
        self.document.end_merge()
        self.window.statusBar().showMessage(text, 4000)

    def _fragment(self) -> dict[str, Json]:
        nodes, notes = self.canvas.graph_scene.carried()
        return fragments.extract(self.document.graph, set(nodes), notes)

    def _copy(self) -> None:
        if self.selected() or self.document.selection.annotations:
            fragment = paths.made_absolute(self._fragment(), self.document.graph_folder)
            QGuiApplication.clipboard().setText(document_text(fragment))

    def _cut(self) -> None:
        self._copy()
        nodes, notes = self.canvas.graph_scene.carried()
        self.document.remove(nodes, self.document.selection.edges, notes)

    def _delete(self) -> None:
        selection = self.document.selection
        self.document.remove(selection.nodes, selection.edges, selection.annotations)

    def _paste(self) -> None:
        text = QGuiApplication.clipboard().text()
        if len(text) <= MAX_FILE_BYTES and '"mcpServers"' in text and '"nodes"' not in text:
            self.window.spawn(connect_server(inspector.of(self.window).inspector.subject, text))
            return
        if len(text) > MAX_FILE_BYTES or not text.lstrip().startswith("{"):
            raise EditError("The clipboard holds no nodes. Copy some first, or the text of a graph file.")
        try:
            fragment = parse_graph(text, "The clipboard")
        except StepwireError as error:
            raise EditError(str(error)) from None
        self._add_copies("Paste", paths.made_relative(fragment, self.document.graph_folder), self.canvas.spot())

    def _duplicate(self) -> None:
        area = self.canvas.graph_scene.selection_bounds()
        self._add_copies("Duplicate", self._fragment(), area.bottomLeft() + QPointF(0, 2 * GRID))

    def _add_copies(self, verb: str, fragment: dict[str, Json], at: QPointF) -> None:
        pasted = fragments.paste(self.document.graph, fragment, (at.x(), at.y()), self.document.graph_folder)
        selection = Selection(tuple(pasted.nodes), (), tuple(pasted.annotations))
        self.document.edit(verb, lambda graph: pasted.data, selection=selection, foreign=True)
        self.canvas.stay()
        self.canvas.bring_into_view(self.canvas.graph_scene.selection_bounds())

    def _select_all(self) -> None:
        self.document.select(self.document.graph.nodes, (), self.document.graph.annotations)

    def _next_wire(self) -> None:
        """From a node to its first wire, through the others, and back to the node."""
        document = self.document
        chosen = document.selection.edges[:1]
        for node in [edge.source for edge in chosen] or document.selection.nodes[:1]:
            wires = document.graph.outgoing(node)
            later = wires[wires.index(chosen[0]) + 1 :] if chosen else wires
            document.select(() if later else [node], later[:1])

    def _open(self) -> None:
        document = self.document
        for node in document.selection.nodes[:1]:
            if document.graph_at((*document.scope, node)):
                document.enter((*document.scope, node))
            else:
                self.window.edit_requested.emit(node)
            return
        for number in document.selection.annotations[:1]:
            self.canvas.edit_annotation(number)
        for edge in document.selection.edges[:1]:
            self.window.edit_requested.emit(edge.source)

    async def _rename(self) -> None:
        document, (old,) = self.document, self.selected()
        hint, name = (
            "Its wires, and the templates that read its result, will follow.",
            str(document.graph.nodes[old].get("id", "")),
        )
        while (answer := await dialogs.ask_text(self.window, f"Rename {old}", hint, name)) is not None:
            try:
                return document.rename_node(old, answer.strip())
            except EditError as error:
                hint, name = str(error), answer

    def _find(self) -> None:
        tab, index = self.tab, []
        for scope, level in nesting.walk(tab.document.data, tab.document.folder):
            for name, node in level.graph.nodes.items():
                inner, _ = included_in(node) or ("", None)  # Its nodes are listed by themselves.
                texts = [text for _, text in texts_in({key: value for key, value in node.items() if key != inner})]
                index.append((scope, name, level.graph, texts, "\n".join(texts).casefold()))

        def entry(scope: tuple[str, ...], name: str, graph: GraphIndex, texts: list[str], word: str) -> Entry:
            kind, title = graph.kind(name), str(graph.nodes[name].get("title") or name)
            line = next((text for text in texts[2:] if word in text.casefold() and text != title), kind.label)
            start = max(line.casefold().find(word) - 24, 0)
            reveal = partial(tab.reveal, "/".join((*scope, name)))
            detail = "…" * bool(start) + line[start : start + 200]
            return Entry(title, reveal, detail, kind.icon, kind.hue, " › ".join(scope))

        def search(query: str) -> list[Entry]:
            words = query.casefold().split() or [""]
            found = [one for one in index if all(word in one[-1] for word in words)]
            found.sort(key=lambda one: (one[1].casefold() != words[0], words[0] not in one[1].casefold()))
            return [entry(*one[:-1], words[0]) for one in islice(found, MOST_ROWS)]

        self.window.pick("Find a node by any of its text", search)

    def _show_menu(self, at: QPoint, hit: Hit) -> None:
        window, menu = self.window, QMenu(self.window)
        menu.setObjectName("canvas_menu")
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        window.refresh_actions()
        names = _NODE_MENU if hit.card else _MENUS["annotation" if hit.annotation >= 0 else hit.part]
        for name in names.split():
            if name == "-":
                menu.addSeparator()
            elif window.action(name).isEnabled():
                menu.addAction(window.action(name))
        if hit.card and len(self.selected()) > 1:
            menu.addMenu(window.commands.submenu("Arrange/Align", 0))
        if hit.annotation >= 0 and self.can_edit():
            colors = menu.addMenu("Colour")
            for hue in theme.HUE_NAMES:
                colors.addAction(theme.icon("circle", hue), hue.capitalize(), partial(self._color, hit.annotation, hue))
        menu.addSeparator()
        window.context_menu_requested.emit(menu, self.document.address(hit.card.id) if hit.card else hit.edge)
        self.canvas.menu_spot = self.canvas.to_scene(self.canvas.viewport().mapFromGlobal(at))
        menu.destroyed.connect(self.canvas.forget_menu_spot)
        menu.popup(at)

    def _color(self, number: int, hue: str) -> None:
        self.document.edit("Change colour", lambda graph: edits.annotate(graph, {number: {"color": hue}}))
