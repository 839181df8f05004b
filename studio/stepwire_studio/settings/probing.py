"""Asking a child process to try a model, and showing how that goes."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QPushButton, QWidget

from stepwire.values import Json
from stepwire.values.files import size_text
from stepwire_studio import widgets
from stepwire_studio.child_process import ask_once
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.settings.host import Host

PROBE = "stepwire.services.models.probe"
_LONGEST_MESSAGE = 600
_SMALLEST_SHOWN = 10_000_000
"""Bytes. A smaller total is one of a model's little files, or a count of something else."""


def message_of(answer: Json) -> str:
    return str(answer.get("message") or answer.get("error") or "")[:_LONGEST_MESSAGE]


class TestButton(QWidget):
    """A button with its outcome beside it. While its work is under way, it stops that work."""

    def __init__(self, host: Host, text: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        super().__init__()
        self._host, self._text, self._work = host, text, work
        self._task: asyncio.Task[None] | None = None
        self.button = QPushButton(text, autoDefault=False)
        self.button.clicked.connect(lambda: self.reset("Stopped.") if self._task else self.begin())
        self._outcome = small()
        self._outcome.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._bar = QProgressBar()
        self._bar.hide()
        layout = column(self)
        layout.addLayout(row := line(self.button, self._outcome, grow=1, spacing=10))
        row.setAlignment(self.button, Qt.AlignmentFlag.AlignTop)
        layout.addWidget(self._bar)

    @property
    def busy(self) -> bool:
        return self._task is not None

    def set_text(self, text: str) -> None:
        self._text = text
        self.button.setText("Stop" if self._task else text)

    def begin(self) -> None:
        self.reset("")
        self._task = self._host.spawn(self._run())
        self.button.setText("Stop")

    def reset(self, text: str) -> None:
        if self._task:
            self._task.cancel()
        self._finish()
        self.say(text)

    def say(self, text: str, role: str = "muted") -> None:
        self._outcome.setText(text)
        widgets.set_role(self._outcome, role)

    async def send(self, request: dict[str, Json]) -> bool:
        """Have the probe make a test, and say what came of it."""
        self._show_progress("Asking", 0, 0)
        answer = await ask_once(PROBE, request, self._show_progress)
        works = bool(answer.get("ok"))
        self.say("It works. " * works + message_of(answer), "success" if works else "error")
        return works

    async def _run(self) -> None:
        try:
            await self._work()
        finally:
            if self._task is asyncio.current_task() and not (self._task and self._task.cancelling()):
                self._finish()

    def _finish(self) -> None:
        self._task = None
        self.button.setText(self._text)
        self._bar.hide()

    def _show_progress(self, text: str, done: int, total: int) -> None:
        is_large = total > _SMALLEST_SHOWN and done < total
        self.say(f"{text}: {size_text(done)} of {size_text(total)}" if is_large else f"{text}…")
        self._bar.setRange(0, 1000 if is_large else 0)
        self._bar.setValue(int(1000 * done / (total or 1)))
        self._bar.show()
