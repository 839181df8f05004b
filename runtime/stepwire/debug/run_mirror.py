"""A run as a watcher knows it, whether it is going on in another process or was read from a journal."""

from __future__ import annotations

import asyncio
import gc
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import from_json, to_json

from stepwire.collector import uncollected
from stepwire.debug.timeline import Timeline
from stepwire.engine.events import CallEnded, Progress, Recorded
from stepwire.engine.spec import RunSpec
from stepwire.errors import ErrorInfo
from stepwire.graph.program import Program, from_bundle
from stepwire.journal.packing import Unpacker
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json
from stepwire.values.requests import Question

if TYPE_CHECKING:
    from stepwire.debug.client import Client
    from stepwire.journal.store import Journal, StoredRun

_KEPT_MESSAGES = 2000
_STEPS_BETWEEN_FREEZES = 500
_RECORDS_WORTH_A_FREEZE = 5000
_POLL = 0.25
_BATCH = 200
_FREED_AT_ONCE = 1000


@lru_cache(maxsize=4)
@uncollected()
def program_of(bundle: bytes) -> Program:
    """A graph is mostly run again as it is."""
    return from_bundle(from_json(bundle))


class Held(NamedTuple):
    """See `debugger.Hold`."""

    step: str
    phase: str
    reason: str
    error: ErrorInfo | None


class WatchedRun:
    def __init__(self, run: str, bundle: Json, spec: RunSpec, client: Client | None = None) -> None:
        self.id, self.bundle, self.spec = run, bundle, spec
        self.client = client
        """Takes this run's commands, for as long as it goes on."""
        self.server: str | None = None
        """The address of the server whose run it is."""
        self.going = True
        """More of it may come."""
        self.trace = Trace(program_of(to_json(bundle)))
        self.timeline = Timeline(self.trace, is_rerun=spec.parent is not None)
        self.on_change: Callable[[], None] = lambda: None
        self.paused = False
        self.holds: dict[str, Held] = {}
        self.focus: Held | None = None
        self.pauses = 0
        """Counts the times that the focus has moved."""
        self.streams: dict[str, list[str]] = {}
        """By step, the reasoning and the reply so far of the call that it is making."""
        self.progress: Progress | None = None
        self.log: deque[tuple[str, str]] = deque(maxlen=_KEPT_MESSAGES)
        self.logged = 0
        self._news = asyncio.Event()
        self._waiting: list[Question] = []
        self._unpacker = Unpacker()
        self._frozen_at = 0
        self._tool_timed_out = False

    @classmethod
    def unpacked(cls, message: Json, client: Client | None = None) -> WatchedRun:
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
        """The open questions: `step`, `prompt` and `choices`."""
        ended = self.trace.ended
        return self._waiting if self.going else ended.waiting if ended else []

    @property
    def path(self) -> Path | None:
        return self.trace.program.root_path

    @property
    def left_tool_running(self) -> bool:
        """Whether a tool's call was given up on. Its thread cannot be ended, so its process should be."""
        calls = (call for step in self.timeline.cut_short for call in step.calls.values())
        return self._tool_timed_out or any(call.started.kind == "tool" and not call.answer for call in calls)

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
            if type(event) is CallEnded:
                self._end_call(event)
        if len(self.trace.steps) - self._frozen_at > _STEPS_BETWEEN_FREEZES:
            # A full collection would walk every step of a long run, and stall for a good part of a second.
            if not self._frozen_at:
                # On a thread, because freeing a long run in one go would stall as well.
                for whole in (self.timeline, self.trace):
                    parts = {name: part for name, part in vars(whole).items() if isinstance(part, list | dict)}
                    letting_go = Thread(target=_take_apart, args=(parts,), daemon=True)
                    weakref.finalize(whole, letting_go.start).atexit = False
            self._frozen_at = len(self.trace.steps)
            gc.collect(1)
            gc.freeze()

    def _end_call(self, event: CallEnded) -> None:
        self.streams.pop(event.step, None)
        if self.progress and self.progress.step == event.step:
            self.progress = None
        answer = event.answer
        if (answer.error or answer.notes) and self.trace.by_id[event.step].calls[event.number].started.kind == "tool":
            errors = [answer.error, *(answer.notes or {}).get("failed_attempts", ())]
            self._tool_timed_out |= any(error and error["kind"] == "timeout" for error in errors)

    def take(self, news: Json) -> None:
        self.add(self._unpacker.events(news["records"]))
        if "progress" in news:
            progress = Progress(*news["progress"])
            self.progress = progress if self.trace.by_id[progress.step].ended is None else None
        for step, text, reasoning in news.get("tokens", ()):
            self.progress = None
            if text:
                self.streams.setdefault(step, ["", ""])[not reasoning] += text
            else:
                self.streams.pop(step, None)
        self.log.extend(map(tuple, news.get("log", ())))
        self.logged += len(news.get("log", ()))
        self._waiting = news.get("waiting", self._waiting)
        if pause := news.get("pause"):
            self.paused, self.holds = pause["paused"], {hold["step"]: Held(**hold) for hold in pause["holds"]}
            focus = self.holds.get(pause["focus"])
            self.pauses += focus is not None and (focus != self.focus or bool(news["records"]))
            self.focus = focus
        if "over" in news:
            return self.cut_off()
        self._news.set()
        self.on_change()

    def cut_off(self) -> None:
        """Nothing more will come."""
        self.going, self.paused, self.client, self.focus, self.progress = False, False, None, None, None
        self.holds, self.streams, self._unpacker = {}, {}, Unpacker()
        for step in () if self.trace.ended else self.timeline.open.values():
            step.status = "stopped"
        self._news.set()
        self.on_change()


def _take_apart(parts: dict[str, list[object] | dict[object, object]]) -> None:
    """Empty what a trace or a course held, with rests in which the window has the interpreter to itself."""
    for name, part in reversed(parts.items()):
        while part:
            item = part.pop() if isinstance(part, list) else part.popitem()
            if name == "steps" and isinstance(item, TracedStep):
                # The collector no longer sees frozen cycles, and a step that is still held must not keep all writes.
                item.parent = item.log_before = item.log_after = None
            if not len(part) % _FREED_AT_ONCE:
                time.sleep(0.004)


class Reading(Unpacker):
    """Stands in as a stored run's unpacker, and makes events only as they are taken: one commit can hold very many."""

    def __init__(self, stored: StoredRun) -> None:
        super().__init__()
        self.stored, stored.unpacker = stored, self
        self._unread: Iterator[Recorded] = iter(())

    def events(self, records: Iterable[list[Json]], has_references: bool = True) -> Iterator[Recorded]:
        left = deque(records)
        if len(left) > _RECORDS_WORTH_A_FREEZE:
            gc.freeze()
        self._unread = super().events((left.popleft() for _ in range(len(left))), has_references)
        return iter(())

    def take(self) -> list[Recorded]:
        """The next few events. There are none once all that is committed has been taken."""
        while not (batch := list(islice(self._unread, _BATCH))):
            position = self.stored.next_key
            with uncollected():
                self.stored.read_more(1)
            if self.stored.next_key == position:
                break
        return batch


def open_stored(journal: Journal, run: str) -> tuple[WatchedRun, Reading]:
    """The beginning of a stored run. `follow` brings the rest."""
    reading = Reading(stored := journal.open(run, most_chunks=0))
    events = reading.take()
    watched = WatchedRun(stored.id, stored.bundle, reading.spec)
    watched.add(events)
    return watched, reading


async def follow(run: WatchedRun, reading: Reading, to_its_end: bool = True) -> None:
    """Read a stored run a little at a time, and keep reading for as long as some process carries it on."""
    try:
        running, rested = to_its_end, time.perf_counter()
        while True:
            while events := reading.take():
                run.add(events)
                if time.perf_counter() - rested > 0.008:
                    run.on_change()
                    await asyncio.sleep(0.001)
                    rested = time.perf_counter()
            if not running:
                return
            run.on_change()
            if running := reading.stored.journal.summary(run.id).status == "running":
                await asyncio.sleep(_POLL)
    finally:
        run.cut_off()
