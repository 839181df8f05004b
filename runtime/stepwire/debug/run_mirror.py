"""A copy of a run for showing it, whether the run is under way in another process or was read from the journal.

The `trace` and the `timeline` are built from recorded events, and are the same either way. The rest (holds, streams,
progress, the log) exists only while a connection brings news, and is emptied when that ends.
"""

from __future__ import annotations

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from stepwire.debug.protocol import News, RunRecords
from stepwire.debug.timeline import Timeline
from stepwire.engine.events import CallEnded, Progress, Recorded, StepEnded
from stepwire.engine.spec import RunSpec
from stepwire.errors import ErrorInfo
from stepwire.graph.program import Bundle, Program, from_bundle
from stepwire.journal.packing import Unpacker
from stepwire.journal.speech import Speech
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json
from stepwire.values.requests import CallKind, Question

_KEPT_MESSAGES = 2000


class Connection(Protocol):
    """What a mirror's users need of a `Client`."""

    may_debug: bool

    async def request(self, do: str, **arguments: Json) -> Json: ...

    async def stop(self, run: str) -> None: ...

    def close(self) -> None: ...


@dataclass
class Stream:
    """What a model has said so far in a call that is under way."""

    reasoning: str = ""
    text: str = ""


class Held(NamedTuple):
    """See `debugger.Hold`."""

    step: str
    phase: str
    reason: str
    error: ErrorInfo | None


@lru_cache(maxsize=1)
def _program_of(bundle: str) -> Program:
    """A graph is often run many times unchanged, and planning a large one delays the first step's showing."""
    return from_bundle(json.loads(bundle))


class RunMirror:
    def __init__(self, run: str, bundle: Bundle, spec: RunSpec, client: Connection | None = None) -> None:
        self.id, self.bundle, self.spec = run, bundle, spec
        self.client = client
        """Takes this run's commands, for as long as it goes on."""
        self.server: str | None = None
        """The address of the server whose run it is."""
        self.going = True
        """More events may come: the run has not ended, or is still being read."""
        self.trace = Trace(_program_of(json.dumps(bundle)))
        self.timeline = Timeline(self.trace, is_rerun=spec.parent is not None)
        self.speech = Speech(self.trace.program)
        self.on_change: Callable[[], None] = lambda: None
        self.paused = False
        self.holds: dict[str, Held] = {}
        self.focus: Held | None = None
        self.pauses = 0
        """Counts the times that the focus has moved."""
        self.streams: dict[str, Stream] = {}
        """By step."""
        self.progress_of: dict[str, Progress] = {}
        """By step, what its call is waiting for or busy with."""
        self.log: deque[tuple[str, str]] = deque(maxlen=_KEPT_MESSAGES)
        self.logged = 0
        """Counts all messages, also those that `log` no longer holds."""
        self._news = asyncio.Event()
        self._waiting: list[Question] = []
        self._unpacker = Unpacker()
        self._tool_timed_out = False

    @classmethod
    def unpacked(cls, message: RunRecords, client: Connection | None = None) -> RunMirror:
        """From an `opened` message, or the reply to `read`."""
        unpacker = Unpacker()
        events = list(unpacker.events(message["records"]))
        run = cls(message["run"], message["bundle"], unpacker.spec, client)
        run._unpacker, run.going = unpacker, client is not None
        run.add(events)
        return run

    @property
    def status(self) -> str:
        if not self.going:
            return self.trace.ended.status if self.trace.ended else "stopped"
        return "paused" if self.focus else "waiting" if self._waiting else "running"

    @property
    def waiting(self) -> list[Question]:
        ended = self.trace.ended
        return self._waiting if self.going else ended.waiting if ended else []

    @property
    def progress(self) -> Progress | None:
        """Of the step that last began to report any."""
        return next(reversed(self.progress_of.values()), None)

    @property
    def path(self) -> Path | None:
        return self.trace.program.root_path

    @property
    def left_tool_running(self) -> bool:
        """Whether a tool's call was given up on. Its thread cannot be ended, so its process should be."""
        calls = (call for step in self.timeline.cut_short for call in step.calls.values())
        return self._tool_timed_out or any(call.started.kind == CallKind.TOOL and not call.answer for call in calls)

    def status_of(self, step: TracedStep) -> str:
        """How the step stands now: its own status, or `paused` or `reused`."""
        if hold := self.holds.get(step.step):
            return "failed" if hold.error else "paused"
        return self.timeline.status(step, self.timeline.tick)

    async def until_over(self) -> None:
        await self.until(lambda: False)

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until the condition holds, or the run is over."""
        while self.going and not condition():
            self._news.clear()
            await self._news.wait()

    def add(self, events: Iterable[Recorded]) -> None:
        for event in events:
            self.trace.add(event)
            self.timeline.add(event)
            self.speech.hear(event)
            if type(event) is CallEnded:
                self._end_call(event)
            elif self.progress_of and type(event) is StepEnded:
                self.progress_of.pop(event.step, None)

    def _end_call(self, event: CallEnded) -> None:
        self.streams.pop(event.step, None)
        self.progress_of.pop(event.step, None)
        answer = event.answer
        if (answer.error or answer.notes) and self.trace.by_id[event.step].calls[
            event.number
        ].started.kind == CallKind.TOOL:
            errors = [answer.error, *(answer.notes or {}).get("failed_attempts", ())]
            self._tool_timed_out |= any(error and error["kind"] == "timeout" for error in errors)

    def take(self, news: News) -> None:
        self.add(self._unpacker.events(news["records"]))
        for step, text, reasoning in news.get("tokens", ()):
            self.progress_of.pop(step, None)
            if not text:
                self.streams.pop(step, None)
            elif reasoning:
                self.streams.setdefault(step, Stream()).reasoning += text
            else:
                self.streams.setdefault(step, Stream()).text += text
        if "progress" in news:
            self._note_progress(Progress(*news["progress"]))
        self.log.extend(news.get("log", ()))
        self.logged += len(news.get("log", ()))
        self._waiting = news.get("waiting", self._waiting)
        if pause := news.get("pause"):
            self.paused, self.holds = pause["paused"], {hold["step"]: Held(**hold) for hold in pause["holds"]}
            focus = self.holds.get(pause["focus"] or "")
            if focus and (focus != self.focus or news["records"]):
                self.pauses += 1
            self.focus = focus
        if "over" in news:
            return self.cut_off()
        self._news.set()
        self.on_change()

    def _note_progress(self, progress: Progress) -> None:
        """An empty text says that the wait is over."""
        step = self.trace.by_id[progress.step]
        if progress.text and step.ended is None and not all(call.answer for call in step.calls.values()):
            self.progress_of[step.step] = progress
        else:
            self.progress_of.pop(step.step, None)

    def cut_off(self) -> None:
        """Nothing more will come."""
        self.going, self.paused, self.client, self.focus = False, False, None, None
        self.holds, self.streams, self.progress_of, self._unpacker = {}, {}, {}, Unpacker()
        if not self.trace.ended:
            for step in self.timeline.open.values():
                step.status = "stopped"
        self._news.set()
        self.on_change()
