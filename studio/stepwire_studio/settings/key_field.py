"""The field for a model's key or a graph's secret. The value goes to the system's keyring and is never shown again."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from typing import Any

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget
from shiboken6 import isValid

from stepwire.errors import StorageError
from stepwire.settings import write_keyring
from stepwire.system_keyring import keyring_value
from stepwire_studio import widgets
from stepwire_studio.forms.base import column, line, small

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
