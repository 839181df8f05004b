"""A page of selectable text with links and cards. It is built from plain text, so nothing on it is ever markup."""

import json
from functools import partial

from PySide6.QtGui import (
    QGuiApplication,
    QTextOption,
)
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QPushButton, QSpinBox, QWidget

from stepwire.errors import counted
from stepwire.values import Json
from stepwire_studio import dialogs, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.forms.base import column, line
from stepwire_studio.richtext import Page, Span, aside, link

__all__ = ["Sheet", "Span", "aside", "link", "show_value"]

_PAGE = 20_000


class Sheet(Page):
    def value(self, title: str, value: Json, most: int = 3000, mono: bool = False) -> None:
        """As much of a value as reads well in place, with a link to the rest."""
        from stepwire.journal.diff import readable

        part, whole = wording.pruned(value, most)
        lines = readable(part).rstrip("\n").split("\n")
        self.say(Span("\n".join(lines[: most // 75]) or "(empty)", mono=mono or not isinstance(value, str)))
        if not whole or len(lines) > most // 75:
            self.say(link("Show all", partial(show_value, self, title, value), small=True))


async def show_value(parent: QWidget, title: str, value: Json) -> None:
    """A page at a time, since laying out megabytes of text would freeze the window."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    dialog = QDialog(parent.window())
    dialog.setWindowTitle(title)
    dialog.resize(760, 560)
    layout = column(dialog, 10)
    layout.setContentsMargins(18, 16, 18, 16)
    box = QPlainTextEdit(text[:_PAGE], readOnly=True)
    box.setAccessibleName(title)
    box.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    widgets.set_role(box, "mono")
    pages = -(-len(text) // _PAGE)
    page = QSpinBox(minimum=1, maximum=max(pages, 1), prefix="Page ", suffix=f" of {pages:,}")
    page.valueChanged.connect(lambda number: box.setPlainText(text[(number - 1) * _PAGE : number * _PAGE]))
    copy, close = QPushButton("Copy all", autoDefault=False), QPushButton("Close", autoDefault=False)
    copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(text))
    close.clicked.connect(dialog.accept)
    size = widgets.label(counted(len(text), "character"), "muted")
    layout.addWidget(widgets.ElidedLabel(title, "heading"))
    layout.addWidget(box, 1)
    layout.addLayout(line(size, page if pages > 1 else None, copy, close, spacing=8))
    await dialogs.show(dialog)
