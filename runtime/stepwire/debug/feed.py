"""Turns one run's events into the protocol's `opened` and `news` messages.

Events are gathered and sent at most every few milliseconds, so that a fast run does not flood its client.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable

from pydantic_core import to_json

from stepwire.debug.debugger import Debugger
from stepwire.debug.protocol import News
from stepwire.engine.events import CallEnded, Event, Progress, RunEnded, StepStarted, Token, Waiting
from stepwire.engine.run import Run
from stepwire.journal.packing import Packer
from stepwire.values import Json

_INTERVAL = 0.015
_MOST_RECORDS = 200
"""Keeps the work of taking in one message well within a frame."""


class Feed:
    def __init__(self, run: Run, debugger: Debugger | None, send: Callable[[bytes], None]) -> None:
        self.run, self.debugger, self._send = run, debugger, send
        self._packer = Packer()
        self._packer.add_spec(run.spec)
        self._records: list[bytes] = []
        self._tokens: dict[str, list[Token]] = {}
        self._news: News = {"run": run.id}
        self._has_questions = self._pause_has_changed = self._has_begun = False
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._sent_at = -_INTERVAL
        run.listen(self._take)
        if debugger:
            debugger.on_change, debugger.on_log = self._pause_changed, self._log

    def open(self, earlier: Iterable[Event]) -> None:
        """`earlier` is what a resumed run has recorded already."""
        self._records.append(self._packer.take())
        self._send_with_records({"is": "opened", "run": self.run.id, "bundle": self.run.program.bundle()})
        for event in earlier:
            self._record(event)

    def _record(self, event: Event) -> None:
        self._records.append(self._packer.encoded(event))
        if len(self._records) >= _MOST_RECORDS:
            self._flush()

    def _take(self, event: Event) -> None:
        if type(event) is Token:
            self._tokens.setdefault(event.step, []).append(event)
            if "progress" in self._news and self._news["progress"][0] == event.step:
                del self._news["progress"]
        elif type(event) is Progress:
            if "progress" in self._news and self._news["progress"][0] != event.step:
                self._flush()  # A message has room for one step's.
            self._news["progress"] = event
        elif type(event) is Waiting:
            self._has_questions = True
        elif type(event) is RunEnded:
            self._record(event)
            self._news["over"] = True
            return self._flush()
        else:
            if self._tokens and type(event) is CallEnded:
                self._tokens.pop(event.step, None)
            self._record(event)
            if not self._has_begun and type(event) is StepStarted:
                # The first step shows at once, even if the run never yields to the timer.
                self._has_begun = True
                return self._flush()
        self._flush_soon()

    def _pause_changed(self) -> None:
        self._pause_has_changed = True
        self._flush_soon()

    def _log(self, step: str, message: str) -> None:
        self._news.setdefault("log", []).append((step, message))
        self._flush_soon()

    def _flush_soon(self) -> None:
        if not self._timer:
            self._timer = self._loop.call_at(self._sent_at + _INTERVAL, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        news, self._news = self._news, {"run": self.run.id}
        if self._tokens:
            news["tokens"] = [token for tokens in self._tokens.values() for token in tokens]
        if self._has_questions:
            news["waiting"] = self.run.questions.waiting
            self._has_questions = bool(news["waiting"])
        if self._pause_has_changed and (debugger := self.debugger):
            holds: list[Json] = [hold.as_json() for hold in debugger.holds.values()]
            focus = debugger.focus.step.step if debugger.focus else None
            news["pause"] = {"paused": debugger.paused, "holds": holds, "focus": focus}
        self._tokens, self._pause_has_changed = {}, False
        self._timer, self._sent_at = None, self._loop.time()
        self._send_with_records({"is": "news", **news})

    def _send_with_records(self, message: dict[str, Json]) -> None:
        """The records are JSON already, so they are spliced in as the last field."""
        records, self._records = self._records, []
        self._send(b'%b,"records":[%b]}' % (to_json(message)[:-1], b",".join(records)))
