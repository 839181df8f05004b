"""How a run ends. The first cause decides, and cancels whatever is still going."""

from __future__ import annotations

from stepwire.engine.events import RunOutcome
from stepwire.engine.tasks import Spare, TaskGroup
from stepwire.errors import ErrorInfo
from stepwire.values import Json
from stepwire.values.requests import Question


class Ending:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self.status: RunOutcome | None = None
        self.outputs: dict[str, Json] = {}
        self.error: ErrorInfo | None = None
        self.waiting: list[Question] = []
        self.suspending = False
        """The run is to be resumed, so its open steps are left open rather than recorded as cancelled."""

    def stop(self, spare: Spare) -> None:
        self._cancel_as("stopped", spare)

    def wait_for(self, questions: list[Question]) -> None:
        self.waiting, self.suspending = questions, True
        self._cancel_as("waiting", Spare.NOTHING)

    def abort(self, error: ErrorInfo, spare: Spare = Spare.SIDE_EFFECTS) -> None:
        if self.status is None:
            self.error = error.copy()
        self._cancel_as("failed", spare)

    def finish(self, outputs: dict[str, Json]) -> None:
        """The graph came to its own end. Nothing is left to cancel, so this holds whatever was asked meanwhile."""
        self.status, self.outputs, self.error = "finished", outputs, None

    def fail(self, error: ErrorInfo) -> None:
        """Like `finish`, for a graph that failed."""
        self.status, self.outputs, self.error = "failed", {}, error

    def _cancel_as(self, status: RunOutcome, spare: Spare) -> None:
        self.status = self.status or status
        self._tasks.cancel(spare)
