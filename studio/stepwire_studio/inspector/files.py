"""Where a node meets files: the folder of its file tools, and what it attaches for a model to see."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtWidgets import QFrame, QMenu, QPushButton

from stepwire.graph.editing import edits
from stepwire.graph.settings import inserting
from stepwire.services.tools.builtin import NEEDS
from stepwire.values.updates import REMOVE, as_dict
from stepwire_studio import theme, widgets
from stepwire_studio.forms import TextEditor
from stepwire_studio.forms.base import line, link, menu_under
from stepwire_studio.forms.file import holds_files
from stepwire_studio.inspector.access import choose_access_folder
from stepwire_studio.inspector.subject import Subject


class FolderRow(QFrame):
    """The graph's `access.folder`, beside a tool that works in it."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        widgets.set_role(self, "card")
        self._name = widgets.ElidedLabel()
        self._choose = QPushButton(autoDefault=False)
        self._choose.setAccessibleName("Choose the tool's folder")
        self._choose.clicked.connect(lambda: subject.window.spawn(choose_access_folder(subject)))
        self.setLayout(row := line(widgets.Glyph("folder-outline"), self._name, self._choose, grow=1, spacing=6))
        row.setContentsMargins(8, 6, 6, 6)
        self.hide()

    def show_for(self, tools: Iterable[object]) -> None:
        self.setVisible(any(NEEDS.get(str(tool)) == "folder" for tool in tools))
        folder = self._folder()
        self._name.setText("The graph's folder" if folder == "." else folder or "No folder yet")
        widgets.set_role(self._name, None if folder else "muted")
        place = str((self._subject.document.graph_folder / folder).absolute()) if folder else ""
        self.setToolTip(widgets.tooltip(f"{place}\nAll the graph's file tools share this folder.".strip()))
        self._choose.setText("Change…" if folder else "Choose…")

    def _folder(self) -> str:
        """An inline subgraph that names no access has that of the graph around it."""
        levels = self._subject.document.levels
        around = (level.graph.data for level in reversed(levels) if level.file == levels[-1].file)
        access = next((data["access"] for data in around if "access" in data), None)
        return str(as_dict(access).get("folder") or "")


class AttachmentsEditor(TextEditor):
    explains_itself = True

    def __init__(self, subject: Subject, setting: str) -> None:
        super().__init__("template", 1, "A picture or a document for the model to see", subject, empty=REMOVE)
        self._subject, self._setting = subject, setting
        self._offer = link("Attach a file input", lambda: menu_under(self._offer, self._fill), "paperclip")
        self.column.addWidget(self._offer)
        self.edited.connect(lambda value: self._offer.setVisible(value is REMOVE))

    def fits(self, value: object) -> bool:
        """A list here is several files, and not the lines of one text."""
        return not isinstance(value, list) and super().fits(value)

    def show_value(self) -> None:
        super().show_value()
        self._offer.setVisible(not self.box.text())

    def _fill(self, menu: QMenu) -> None:
        for name, key in self._subject.document.graph.mapped("state").items():
            if holds_files(as_dict(key)):
                menu.addAction(widgets.literal(name), partial(self.commit, inserting(name)))
        menu.addSeparator()
        menu.addAction(theme.icon("plus", "muted"), "A new input", partial(self._subject.attempt, self._add_input))

    def _add_input(self) -> None:
        document, node = self._subject.document, self._subject.node
        name = edits.fresh_name("file", document.graph.names())
        with document.gesture(f"Attach a file to {node}"):
            document.set_graph_setting(("state", name), {"type": "file", "input": True})
            document.set_setting(node, self._setting, inserting(name))
