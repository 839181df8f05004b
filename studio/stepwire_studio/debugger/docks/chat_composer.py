"""Where a message is typed, and files are attached to it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QWidget

from stepwire.errors import Failure, counted
from stepwire.graph.model import StateKey
from stepwire.values import Json
from stepwire.values.files import MAX_FILE_BYTES, FileValue, size_text
from stepwire_studio import widgets
from stepwire_studio.forms.base import column, discard, header, small, small_button
from stepwire_studio.forms.file import choose_files, dropped_files

_MOST_LISTED = 4
_NO_FILE_INPUT = "This graph takes no file. Give it an input of type file in its settings (Ctrl+I), then attach one."

Attachment = str | FileValue
"""A path, or a pasted picture."""


class _Field(QLineEdit):
    files_pasted = Signal(QMimeData)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.isAutoRepeat() and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return
        data = QGuiApplication.clipboard().mimeData() if event.matches(QKeySequence.StandardKey.Paste) else None
        if data and (dropped_files(data) or (data.hasImage() and not data.hasText())):
            self.files_pasted.emit(data)
        else:
            super().keyPressEvent(event)


class Composer(QWidget):
    sent = Signal()

    def __init__(self, attempt: Callable[[Callable[[], object]], None]) -> None:
        super().__init__()
        self.attachments: list[Attachment] = []
        self._file_inputs: Mapping[str, StateKey] = {}
        self.field = _Field()
        self.field.setAccessibleName("Message")
        self.field.setAcceptDrops(False)  # It would take a file's path as text.
        self.field.returnPressed.connect(self.sent)
        self.field.textEdited.connect(lambda: self.tell(""))
        self.field.files_pasted.connect(self._paste)
        self.notice = small("", "error")
        self.notice.setContentsMargins(12, 6, 8, 0)
        self.notice.hide()
        self._attach = widgets.icon_button("paperclip", "Attach files", partial(attempt, self._choose))
        self._listing: QWidget | None = None
        self._column = column(self, 0)
        self._column.addWidget(self.notice)
        self.row = QWidget()
        self.row.setLayout(
            header(self._attach, self.field, widgets.icon_button("send", "Send", self.sent.emit), grow=1)
        )
        self._column.addWidget(self.row)

    def tell(self, text: str) -> None:
        """Say, right above the field, why nothing was sent."""
        widgets.show_text(self.notice, text)

    def set_file_inputs(self, keys: Mapping[str, StateKey]) -> None:
        self._attach.setVisible(bool(keys))
        if keys != self._file_inputs:
            self._file_inputs = keys
            self.set_attachments([])

    def attach(self, files: Sequence[Attachment]) -> None:
        keys = self._file_inputs.values()
        room = None if any(key.items for key in keys) else len(keys)
        wanted = [*(one for one in self.attachments if one not in files), *files]
        if not keys:
            self.tell(_NO_FILE_INPUT)
        elif room and len(files) > room:
            self.tell(f"This graph takes {counted(room, 'file')} at a time. For more, make its input a list of files.")
        elif large := next((one for one in files if _size(one) > MAX_FILE_BYTES), None):
            self.tell(f"{_name(large)} is larger than the limit of {size_text(MAX_FILE_BYTES)}.")
        else:
            self.tell("")
            self.set_attachments(wanted[-room:] if room else wanted)
            self.field.setFocus()

    def attached_inputs(self) -> dict[str, Json]:
        """Each input for one file gets one, the required ones first. An input for a list gets the rest."""
        left, given = list(self.attachments), dict[str, Json]()
        for name, key in sorted(self._file_inputs.items(), key=lambda one: (not one[1].required, bool(one[1].items))):
            if left:
                given[name], left = (left, []) if key.items else (left[0], left[1:])
        return given

    def set_attachments(self, attachments: list[Attachment]) -> None:
        self.attachments = attachments
        discard(self._listing)
        self._listing = QWidget()
        rows = column(self._listing, 0)
        given = self.attached_inputs().items()
        placed = [(name, one) for name, value in given for one in (value if isinstance(value, list) else [value])]
        for name, one in placed[:_MOST_LISTED]:
            facts = size_text(_size(one)) + (f", as {name}" if len(self._file_inputs) > 1 else "")
            rows.addLayout(self._line(_name(one), facts, [one]))
        if rest := [one for _, one in placed[_MOST_LISTED:]]:
            rows.addLayout(self._line(f"And {counted(len(rest), 'more file')}", "", rest))
        self._column.insertWidget(1, self._listing)

    def _line(self, text: str, facts: str, files: list[Attachment]) -> QHBoxLayout:
        kept = [one for one in self.attachments if one not in files]
        remove = small_button("close", f"Remove {text}", partial(self.set_attachments, kept))
        row = header(
            widgets.Glyph("file-outline"), widgets.ElidedLabel(text), widgets.label(facts, "muted"), remove, grow=1
        )
        row.setContentsMargins(14, 4, 10, 0)
        return row

    async def _choose(self) -> None:
        if paths := await choose_files(self.window()):
            self.attach(paths)

    def _paste(self, data: QMimeData) -> None:
        from stepwire.files import scratch

        if paths := dropped_files(data):
            self.attach(paths)
            return
        QGuiApplication.clipboard().image().save(buffer := QBuffer(), "PNG")  # type: ignore[call-overload]
        try:
            self.attach([scratch().keep(bytes(buffer.data().data()), "pasted.png")])
        except Failure as failure:
            self.tell(failure.message)


def _name(attachment: Attachment) -> str:
    return Path(attachment).name if isinstance(attachment, str) else attachment["name"]


def _size(attachment: Attachment) -> int:
    try:
        return Path(attachment).stat().st_size if isinstance(attachment, str) else attachment["size"]
    except OSError:  # Starting the run will say that it is gone.
        return 0
