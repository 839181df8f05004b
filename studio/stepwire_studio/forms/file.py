"""Editors of one file or several, which are chosen or dropped."""

import asyncio
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QMimeData
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QFrame, QPushButton, QWidget

from stepwire.values.files import size_text
from stepwire.values.updates import REMOVE, as_dict, as_list
from stepwire_studio import dialogs, widgets
from stepwire_studio.forms.base import Editor, line, small_button
from stepwire_studio.forms.rows import ListEditor, Row


class FileEditor(Editor):
    """Its value is the path of a file on this machine. It also shows a file value, such as one of an earlier run."""

    takes = (str, dict)

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._choosing: asyncio.Task[None] | None = None
        self._name, self._size = widgets.ElidedLabel(), widgets.label("", "muted")
        self._choose = QPushButton("Choose…", autoDefault=False)
        self._choose.clicked.connect(self._begin_choosing)
        self._clear = small_button("close", "Remove the file", lambda: self.commit(REMOVE))
        self._frame = QFrame()
        widgets.set_role(self._frame, "card")
        parts = widgets.Glyph("paperclip"), self._name, self._size, self._clear, self._choose
        self._frame.setLayout(row := line(*parts, grow=1, spacing=6))
        row.setContentsMargins(8, 6, 6, 6)
        self.column.addWidget(self._frame)
        self.setFocusProxy(self._choose)

    def show_value(self) -> None:
        path, stored = self.value if isinstance(self.value, str) else "", as_dict(self.value)
        name = Path(path).name or str(stored.get("name", ""))
        size = _size_of(Path(path)) if path else stored.get("size")
        self._name.setText(name or "Drop a file here")
        self._name.setToolTip(widgets.tooltip(path))
        widgets.set_role(self._name, None if name else "muted")
        is_there = isinstance(size, int)
        self._size.setText(size_text(size) if isinstance(size, int) else "Not found" if name else "")
        widgets.set_role(self._size, "muted" if is_there else "error")
        self._clear.setVisible(bool(name))

    def _begin_choosing(self) -> None:
        self._choosing = asyncio.ensure_future(self._ask())

    async def _ask(self) -> None:
        folder = Path(self.value).parent if isinstance(self.value, str) and self.value else Path.cwd()
        if path := await dialogs.choose_open(self.window(), "Choose a file", "All files (*)", folder):
            self.commit(str(path))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self._choose.isEnabled() and len(dropped_files(event.mimeData())) == 1)
        widgets.set_role(self._frame, "floating" if event.isAccepted() else "card")

    def dragLeaveEvent(self, event: QEvent) -> None:
        widgets.set_role(self._frame, "card")

    def dropEvent(self, event: QDropEvent) -> None:
        widgets.set_role(self._frame, "card")
        if paths := dropped_files(event.mimeData()):
            event.accept()
            self.commit(paths[0])


class FilesEditor(ListEditor):
    def __init__(self) -> None:
        super().__init__(FileEditor, "file")
        self.setAcceptDrops(True)
        self._choosing: asyncio.Task[None] | None = None
        self.adder.setText("Choose files, or drop them here")

    def arrange(self, row: Row, number: int) -> None:
        row.as_line()

    def add(self) -> None:
        self._choosing = asyncio.ensure_future(self._ask())

    async def _ask(self) -> None:
        if paths := await choose_files(self.window()):
            self.commit([*as_list(self.value), *paths])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self.adder.isEnabled() and bool(dropped_files(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        event.accept()
        self.commit([*as_list(self.value), *dropped_files(event.mimeData())])


async def choose_files(parent: QWidget) -> list[str]:
    dialog = QFileDialog(parent, "Choose files")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    return dialog.selectedFiles() if await dialogs.show(dialog) else []


def holds_files(declaration: dict[str, Any]) -> bool:
    """Whether a state key, which need not be valid yet, is declared as a file or a list of files."""
    return "file" in (declaration.get("type"), declaration.get("items"))


def _size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except (OSError, ValueError):
        return None


def dropped_files(data: QMimeData) -> list[str]:
    return [url.toLocalFile() for url in data.urls() if url.isLocalFile() and Path(url.toLocalFile()).is_file()]
