"""Model keys and a graph's secrets. A value goes to the system's keyring and is never shown again."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget
from shiboken6 import isValid

from stepwire.errors import StorageError
from stepwire.graph.editing import edits
from stepwire.services.secrets import keyring_value, secret_entry
from stepwire.settings import write_keyring
from stepwire.values.updates import as_list
from stepwire_studio import widgets
from stepwire_studio.forms import Editor
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.forms.rows import ListEditor, Row
from stepwire_studio.forms.simple import NameField
from stepwire_studio.inspector.renames import follow_secret, require_name
from stepwire_studio.inspector.subject import Subject

Spawn = Callable[[Coroutine[Any, Any, None]], object]


class KeyField(QWidget):
    """The keyring can take seconds to answer, or ask for a password, so it is only ever called in a thread."""

    def __init__(self, spawn: Spawn, label: str) -> None:
        super().__init__()
        self._spawn = spawn
        self._entry = self._variable = ""
        self.field = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.field.setAccessibleName(label)
        self._button = QPushButton("Store", autoDefault=False)
        self.status = small()
        self._stored = False
        layout = column(self, 4)
        layout.addLayout(line(self.field, self._button, spacing=6))
        layout.addWidget(self.status)
        self.setFocusProxy(self.field)
        self.field.textChanged.connect(self._show_button)
        self.field.returnPressed.connect(lambda: self.field.text() and spawn(self._store()))
        self._button.clicked.connect(lambda: spawn(self._store()))

    def point_at(self, entry: str, variable: str) -> None:
        """`variable` is the environment variable that can hold the value instead."""
        if (entry, variable) != (self._entry, self._variable):
            self._entry, self._variable = entry, variable
            self.field.clear()
            self._show(False)
            self.look_again()

    def look_again(self) -> None:
        if self._entry:
            self._spawn(self._look(self._entry))

    async def store_typed(self) -> bool:
        """Whether nothing that was typed is left unstored."""
        if self.field.text():
            await self._store()
        return not self.field.text()

    async def _look(self, entry: str) -> None:
        stored = bool(await asyncio.to_thread(keyring_value, entry))
        if isValid(self) and entry == self._entry:
            self._show(stored)

    async def _store(self) -> None:
        value = self.field.text().strip()
        try:
            await asyncio.to_thread(write_keyring, self._entry, value, self._variable)
        except StorageError as error:
            self._say(str(error), "error")
        else:
            self.field.clear()
            self._show(bool(value))

    def _show(self, stored: bool) -> None:
        self._stored = stored
        self.field.setPlaceholderText("Paste a new one to replace it" if stored else "Paste it here")
        if os.environ.get(self._variable):
            self._say(f"{self._variable} is set in the environment.", "muted")
        elif stored:
            self._say("Stored in this system's keyring.", "muted")
        else:
            self._say(f"Not set. It is kept in this system's keyring; or set {self._variable}.", "muted")
        self._show_button()

    def _show_button(self) -> None:
        self._button.setText("Store" if self.field.text() else "Forget")
        self._button.setVisible(self._stored or bool(self.field.text()))

    def _say(self, text: str, role: str) -> None:
        self.status.setText(text)
        widgets.set_role(self.status, role)


class _SecretValue(Editor):
    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._key = KeyField(subject.window.spawn, "Secret value")
        self.hold(self._key)

    def show_value(self) -> None:
        self._key.point_at(secret_entry(str(self.value)), f"STEPWIRE_SECRET_{self.value}")


class SecretsEditor(ListEditor):
    def __init__(self, subject: Subject) -> None:
        super().__init__(partial(_SecretValue, subject), "secret")
        self._subject = subject

    def entries(self) -> list[tuple[str, Any]]:
        return [(str(name), name) for name in as_list(self.value)]

    def arrange(self, row: Row, number: int) -> None:
        row.name = NameField(partial(self._rename, number), "Secret name")
        row.as_card(row.name, self.remover(number))

    def _rename(self, number: int, old: str, new: str) -> None:
        require_name(new, self.value)
        document = self._subject.document
        with document.gesture(f"Rename {old}"):
            self.change(number, new, False)
            document.edit("", lambda graph: follow_secret(graph.data, old, new))

    def add(self) -> None:
        self.append(edits.fresh_name("API_KEY", as_list(self.value)))
