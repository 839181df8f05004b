"""Dialogs to await. `QDialog.exec` would nest an event loop and strand every other task."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from stepwire_studio import theme, widgets

_DETAILS_WIDTH = 640
_FILE_DIALOG_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "folder-plus-outline",
    "listModeButton": "view-grid-outline",
    "detailModeButton": "format-list-bulleted",
}


async def show(dialog: QDialog) -> int:
    """Open a dialog and wait for its result. It is deleted once the event loop next runs."""
    result: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    dialog.finished.connect(lambda code: None if result.done() else result.set_result(code))
    dialog.open()
    try:
        return await result
    finally:
        dialog.hide()
        dialog.deleteLater()


def _question(parent: QWidget, title: str, text: str, buttons: Sequence[str], body: QWidget | None) -> QDialog:
    """The first button is the default, and its number, counted from 1, is the dialog's result."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Stepwire")
    dialog.setAccessibleName(title)
    layout = QVBoxLayout(dialog)
    layout.setContentsMargins(22, 20, 22, 18)
    layout.setSpacing(10)
    layout.addStrut(_DETAILS_WIDTH if isinstance(body, QPlainTextEdit) else 400)
    layout.addWidget(widgets.label(title, "heading", wrap=True))
    layout.addWidget(widgets.label(text, "muted", wrap=True))
    if body:
        layout.addWidget(body, 1)
    row = QHBoxLayout()
    row.addStretch()
    layout.addSpacing(6)
    layout.addLayout(row)
    for number, name in enumerate(buttons, 1):
        button = QPushButton(widgets.literal(name))
        button.clicked.connect(partial(dialog.done, number))
        row.insertWidget(1, button)
        if number == 1:
            widgets.set_role(button, "primary")
            button.setDefault(True)
            (body if isinstance(body, QLineEdit) else button).setFocus()
    return dialog


async def ask(
    parent: QWidget, title: str, text: str, buttons: Sequence[str], details: Sequence[str] = ()
) -> str | None:
    """The label of the button pressed, or None if the dialog was dismissed. Enter presses the first button.

    `details` are listed under the text. A tab in them starts a second column.
    """
    listing = None
    if details:
        listing = QPlainTextEdit("\n".join(details), readOnly=True, tabChangesFocus=True)
        listing.setAccessibleName("Details")
        terms = [line.partition("\t")[0] for line in details if "\t" in line]
        listing.setTabStopDistance(max(map(listing.fontMetrics().horizontalAdvance, terms), default=0) + 20)
        rows = sum(1 + listing.fontMetrics().horizontalAdvance(line[:2000]) // _DETAILS_WIDTH for line in details)
        listing.setFixedHeight(listing.fontMetrics().lineSpacing() * min(rows + 2, 16) + 16)
    number = await show(_question(parent, title, text, buttons, listing))
    return buttons[number - 1] if number else None


async def ask_text(parent: QWidget, title: str, label: str, initial: str = "") -> str | None:
    field = QLineEdit(initial)
    field.setAccessibleName(label)
    field.selectAll()
    return field.text() if await show(_question(parent, title, label, ["OK", "Cancel"], field)) == 1 else None


async def _choose(dialog: QFileDialog) -> Path | None:
    dialog.resize(760, 480)
    for button in dialog.findChildren(QToolButton):  # Where Qt draws the dialog itself, its arrows are always black.
        if icon := _FILE_DIALOG_ICONS.get(button.objectName()):
            button.setIcon(theme.icon(icon))
    return Path(dialog.selectedFiles()[0]) if await show(dialog) else None


async def choose_open(parent: QWidget, title: str, name_filter: str, folder: Path) -> Path | None:
    dialog = QFileDialog(parent, title, str(folder), name_filter)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return await _choose(dialog)


async def choose_save(parent: QWidget, title: str, name_filter: str, suggested: Path) -> Path | None:
    dialog = QFileDialog(parent, title, str(suggested.parent), name_filter)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggested.suffix)
    dialog.selectFile(suggested.name)
    return await _choose(dialog)


async def choose_folder(parent: QWidget, title: str, folder: Path) -> Path | None:
    dialog = QFileDialog(parent, title, str(folder))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return await _choose(dialog)
