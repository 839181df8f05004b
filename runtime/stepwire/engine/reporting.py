"""Tells a run's events to its recorder and its listeners."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Protocol

from stepwire.engine.events import Event, StepEnded, StepOutcome, StepStarted
from stepwire.engine.repeats import Repeats
from stepwire.engine.step import Step
from stepwire.errors import Abort, ErrorInfo, StorageError
from stepwire.values import Json


class Recorder(Protocol):
    def record(self, event: Event) -> None:
        """Is given every event, and keeps those that are `Recorded`."""

    async def flush(self) -> None:
        """Return once all that was recorded is on disk, or raise StorageError."""


class Reporter:
    def __init__(self, run: str, recorder: Recorder | None, now: Callable[[], float]) -> None:
        self.recorder, self.now = recorder, now
        self.listeners: list[Callable[[Event], None]] = []
        self.has_audience = recorder is not None
        """While this is false, the events of steps and calls are not even made."""
        self.repeats: Repeats | None = None
        self._run = run
        self._answers, self._saved_answers = 0, -1

    def listen(self, listener: Callable[[Event], None]) -> None:
        self.listeners.append(listener)
        self.has_audience = True

    def tell(self, event: Event) -> None:
        if self.repeats is None:
            self._tell(event)
        else:
            for told in self.repeats.to_tell(event):
                self._tell(told)

    def _tell(self, event: Event) -> None:
        if self.recorder:
            self.recorder.record(event)
        if self.listeners:
            notify(self.listeners, event, self._run)

    def step_started(self, step: Step) -> None:
        if step.reported:
            after = () if step.parent else tuple([arrived.step for arrived in step.branch.after])
            self.tell(StepStarted(step.step, self.now(), after))

    def step_ended(
        self,
        step: Step,
        status: StepOutcome,
        result: Json = None,
        port: str | None = None,
        error: ErrorInfo | None = None,
    ) -> None:
        if step.reported:
            changes = () if step.parent else step.changes
            self.tell(StepEnded(step.step, self.now(), status, result, port, changes, error, step.notes))

    def count_answer(self) -> None:
        self._answers += 1

    @property
    def has_unsaved_answers(self) -> bool:
        """True at first too, so that the run itself is on disk before its first call."""
        return self._saved_answers < self._answers

    async def save(self) -> None:
        """Put every event so far on disk, or raise an Abort."""
        if self.recorder:
            answers = self._answers
            try:
                await self.recorder.flush()
            except StorageError as error:
                raise Abort("storage", str(error)) from None
            self._saved_answers = max(self._saved_answers, answers)


def notify(listeners: list[Callable[[Event], None]], event: Event, run: str) -> None:
    for listener in listeners:
        try:
            listener(event)
        except Exception:
            logging.getLogger("stepwire").exception("A listener of run %s failed.", run)
