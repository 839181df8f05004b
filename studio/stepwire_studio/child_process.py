"""Work that would stall the window, or that runs a graph's code, happens in a child process that speaks JSON lines."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from pydantic_core import to_json
from PySide6.QtCore import QObject, QProcess, Signal

from stepwire.child_process import python_command
from stepwire.values import Json

_SECONDS_TO_END = 2


class Child(QProcess):
    answered = Signal(object)
    """An object that it printed, or one with an `error` if it ended."""

    def __init__(self, parent: QObject | None, module: str) -> None:
        super().__init__(parent)
        program, *words = python_command(module)
        self.setProgram(program)
        self.setArguments(words)
        self.readyReadStandardOutput.connect(self._read)
        self.finished.connect(self._ended)
        self.errorOccurred.connect(self._failed)

    def ask(self, request: dict[str, Json]) -> None:
        try:
            line = to_json(request)
        except ValueError:  # Half of a surrogate pair, which only the standard library can write.
            line = json.dumps(request).encode()
        if self.state() == QProcess.ProcessState.NotRunning:
            self.start()
        self.write(line + b"\n")

    def stop(self) -> None:
        self.blockSignals(True)
        self.kill()
        self.waitForFinished(_SECONDS_TO_END * 1000)

    def _read(self) -> None:
        while self.canReadLine():
            answer = None
            with suppress(ValueError):  # Libraries print too.
                answer = json.loads(bytes(self.readLine().data()))
            if isinstance(answer, dict):
                self.answered.emit(answer)

    def _ended(self) -> None:
        lines = bytes(self.readAllStandardError().data()).decode(errors="replace").strip().splitlines()
        self.answered.emit({"error": lines[-1] if lines else "Its process ended without an answer."})

    def _failed(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self.answered.emit({"error": self.errorString()})


async def ask_once(module: str, request: Json, on_progress: Callable[[str, int, int], None] | None = None) -> Json:
    """Cancelling this ends the process. Before its answer it may print `progress`: text, done and total."""

    def take(found: Json) -> None:
        if "progress" in found:
            if on_progress:
                on_progress(*found["progress"])
        elif not answer.done():
            answer.set_result(found)

    answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
    child = Child(None, module)
    child.answered.connect(take)
    try:
        child.ask(request)
        child.closeWriteChannel()
        return await answer
    finally:
        child.stop()
        child.deleteLater()
