"""The open questions of every run in the journal, or of the server that the studio is attached to."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from PySide6.QtCore import QObject, QTimer, Signal

from stepwire.errors import StepwireError, UsageError
from stepwire.values import Json
from stepwire.values.requests import Question
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.journal.questions import ListedQuestion

Key: TypeAlias = tuple[str, str, str]
"""Identifies a question by its run, its step and its prompt."""

_PAGE = 200
"""The oldest are listed, and later ones move up as those are answered."""
_LOOK_AGAIN, _SOON = 1500, 60
"""In milliseconds."""


def key_of(question: ListedQuestion) -> Key:
    return question["run"], question["step"], question["prompt"]


class Inbox(QObject):
    changed = Signal()

    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._hub, self._runner = hub, runner
        self._listed: list[ListedQuestion] = []
        self._total = 0
        self._answered: set[Key] = set()
        """Left out at once, although the journal may go on listing them for a moment."""
        self._sending: set[Key] = set()
        self._one_at_a_time = asyncio.Lock()
        self._waiting_in_view = 0
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(lambda: hub.window.spawn(self._reload()))
        self._timer.start(_LOOK_AGAIN)
        hub.runs_changed.connect(self.reload_soon)
        hub.changed.connect(self._view_changed)
        hub.window.closing.connect(self._timer.stop)

    @property
    def questions(self) -> list[ListedQuestion]:
        return [question for question in self._listed if key_of(question) not in self._answered]

    @property
    def total(self) -> int:
        return self._total - len(self._listed) + len(self.questions)

    def reload_soon(self) -> None:
        if not self._hub.window.closed.is_set() and not 0 <= self._timer.remainingTime() <= _SOON:
            self._timer.start(_SOON)

    def _view_changed(self) -> None:
        view = self._hub.view
        if (waiting := len(view.run.waiting) if view and view.run else 0) != self._waiting_in_view:
            self._waiting_in_view = waiting
            self.reload_soon()

    async def _reload(self) -> None:
        with suppress(StepwireError):  # History says what is wrong with the journal or the server.
            found = await self._read()
            self._answered &= {*map(key_of, found[0]), *self._sending}
            if found != (self._listed, self._total):
                self._listed, self._total = found
                self.changed.emit()
        if not self._timer.isActive() and not self._hub.window.closed.is_set():
            self._timer.start(_LOOK_AGAIN)  # Other processes ask and answer too.

    async def _read(self) -> tuple[list[ListedQuestion], int]:
        from stepwire.journal.questions import count_questions, waiting_questions

        if remote := self._hub.remote:
            return await remote.questions(_PAGE)
        journal = stored.journal()
        return waiting_questions(journal, limit=_PAGE), count_questions(journal)

    def send(self, run_id: str, question: Question, answers: dict[str, Json]) -> Awaitable[None]:
        """With no answers, the question times out. It comes back to the list if awaiting this raises.

        It leaves the list before the next key press is handled, which a coroutine would not ensure.
        """
        self._answered.add(key := (run_id, question["step"], question["prompt"]))
        self._sending.add(key)
        self.changed.emit()
        return self._send(key, question, answers)

    async def _send(self, key: Key, question: Question, answers: dict[str, Json]) -> None:
        try:
            async with self._one_at_a_time:
                await self._deliver(key[0], question, answers)
        except BaseException:
            self._answered.discard(key)
            if not self._hub.window.closed.is_set():
                self.changed.emit()
            raise
        finally:
            self._sending.discard(key)
            self.reload_soon()

    async def _deliver(self, run_id: str, question: Question, answers: dict[str, Json]) -> None:
        view, step = self._live_view(run_id), question["step"]
        if view and (run := view.run):
            # A server's run is only lent to the studio, and comes to rest again as soon as it waits.
            await (run.until_over() if "served" in run.spec.labels and not run.server else _come_to(run, step))
        if view := self._live_view(run_id):
            for value in answers.values():
                await self._runner.answer(view, step, value)
        elif remote := self._hub.remote:
            for value in answers.values():
                await remote.answer(run_id, step, value)
        else:
            await self._resume(run_id, question, answers)

    async def _resume(self, run_id: str, question: Question, answers: dict[str, Json]) -> None:
        at_rest = await stored.load(run_id)
        view = stored.view_for(self._hub, at_rest)
        await self._runner.resume(view, at_rest, answers)
        if not (run := view.run) or run.id != run_id or not (run.client or run.timeline.tick > at_rest.timeline.tick):
            raise UsageError("Its run was not allowed to go on.")
        await _come_to(run, question["step"])
        if any((one["step"], one["prompt"]) == (question["step"], question["prompt"]) for one in run.waiting):
            raise UsageError("The question has changed, and is asked again.")

    def _live_view(self, run_id: str) -> RunView | None:
        return next(
            (view for view in self._hub.views.values() if view.live and view.run and view.run.id == run_id), None
        )


async def _come_to(run: RunMirror, step: str) -> None:
    """A run that was just resumed has yet to put its questions again."""
    await run.until(lambda: run.focus or not _is_unanswered(run, step) or _is_asking(run, step))


def _is_asking(run: RunMirror, step: str) -> bool:
    return any(question["step"] == step for question in run.waiting)


def _is_unanswered(run: RunMirror, step: str) -> bool:
    traced = run.trace.by_id.get(step)
    return traced is None or not all(call.answer for call in traced.calls.values())
