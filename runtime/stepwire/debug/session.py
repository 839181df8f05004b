"""The side of the debug `protocol` that has the runs. It knows nothing of its transport.

Each request is a method, and `allowed` lists those that a client may call. A paused run never outlasts its watchers:
when the last subscriber leaves, the breakpoints are dropped and every run goes on.
"""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from typing import Any, Literal

from pydantic import ValidationError, validate_call
from pydantic_core import to_json

from stepwire.debug import protocol
from stepwire.debug.breakpoints import Stops
from stepwire.debug.debugger import Debugger
from stepwire.debug.feed import Feed
from stepwire.engine.events import Event, RunEnded
from stepwire.engine.run import Run
from stepwire.errors import GraphError, StepwireError, UsageError
from stepwire.journal.packing import packed_run
from stepwire.journal.store import Journal, default_journal
from stepwire.journal.summaries import RunSummary
from stepwire.values import Json

_READING = ("runs", "read")
_DEBUGGING = ("configure", "pause", "go", "step", "run_to", "edit", "retry", "stop", "answer")


class Session:
    def __init__(
        self,
        may_debug: bool = False,
        journal: Journal | None = None,
        shows: Callable[[RunSummary], bool] = lambda _: True,
    ) -> None:
        """Without `may_debug` a client can only watch. `shows` picks the stored runs that it may read."""
        self.may_debug, self._journal, self._shows = may_debug, journal, shows
        self.allowed: tuple[str, ...] = _READING + _DEBUGGING if may_debug else _READING
        self._subscribers: list[Callable[[bytes], None]] = []
        self._feeds: dict[str, Feed] = {}
        self._stops: dict[str, Stops] = {}

    @property
    def journal(self) -> Journal:
        return self._journal or default_journal()

    @contextmanager
    def subscribed(self, send: Callable[[bytes], None]) -> Iterator[None]:
        """`send` is given each message as a line of JSON, and must not block."""
        self._subscribers.append(send)
        try:
            send(to_json({"is": "hello", "protocol": protocol.VERSION, "may_debug": self.may_debug}))
            yield
        finally:
            self._subscribers.remove(send)
            if not self._subscribers:
                self._let_go()

    def adopt(self, run: Run) -> Debugger | None:
        """Call before the run's `execute`. A run that no one watches is left alone."""
        if not self._subscribers:
            return None
        debugger = Debugger(run, self._stops_for(run)) if self.may_debug else None
        feed = self._feeds[run.id] = Feed(run, debugger, self.publish)
        feed.open(self.journal.open(run.id).events if run.resumed else ())

        def forget(event: Event) -> None:
            if type(event) is RunEnded:
                self._feeds.pop(run.id, None)

        run.listen(forget)
        return debugger

    def publish(self, line: bytes) -> None:
        for send in self._subscribers.copy():
            send(line)

    async def handle(self, request: Json) -> protocol.Reply:
        try:
            arguments = dict(request) if isinstance(request, dict) else {}
            name = arguments.pop("do", None)
            if name not in self.allowed:
                hint = "Start the server with --debug." if name in _DEBUGGING else f"Use: {', '.join(self.allowed)}."
                raise UsageError(f"That request is not accepted here. {hint}")
            value = _checked(getattr(type(self), name))(self, **arguments)
            return {"value": await value if inspect.isawaitable(value) else value}
        except GraphError as error:
            return {"error": str(error), "problems": error.problems}
        except StepwireError as error:
            return {"error": str(error)}
        except ValidationError as error:
            first = error.errors()[0]
            return {"error": f"Bad request: {'.'.join(map(str, first['loc']))}: {first['msg']}."}
        except Exception as error:
            logging.getLogger("stepwire").exception("A debug request failed.")
            return {"error": f"{type(error).__name__}: {error}"}

    def runs(self, search: str = "", limit: int = 200) -> list[Json]:
        return [asdict(summary) for summary in self.journal.runs(limit, search) if self._shows(summary)]

    def read(self, run: str) -> protocol.RunRecords:
        """A run as far as it is recorded."""
        if not self._shows(self.journal.summary(run)):
            raise UsageError(f"There is no run '{run}'.")
        stored = self.journal.open(run)
        return {"run": stored.id, "bundle": stored.bundle, "records": packed_run(stored.spec, stored.events)}

    def configure(self, stops: Stops, graph: str = "") -> None:
        """Set where the runs of the named graph stop, those under way too. With no name: the default for all graphs."""
        self._stops[graph] = stops
        for feed in self._feeds.values():
            if feed.debugger:
                feed.debugger.configure(self._stops_for(feed.run))

    def pause(self, run: str) -> None:
        self._debugger(run).pause()

    def go(self, run: str) -> None:
        self._debugger(run).resume()

    def step(self, run: str, how: Literal["over", "into", "out"], step: str | None = None) -> None:
        debugger = self._debugger(run)
        {"over": debugger.step_over, "into": debugger.step_into, "out": debugger.step_out}[how](step)

    def run_to(self, run: str, node: str) -> None:
        self._debugger(run).run_to(node)

    def edit(self, run: str, values: dict[str, Json], step: str | None = None) -> None:
        self._debugger(run).edit(values, step=step)

    def retry(self, run: str, step: str | None = None) -> None:
        self._debugger(run).retry(step=step)

    def stop(self, run: str) -> None:
        if feed := self._feeds.get(run):
            feed.run.stop()

    def answer(self, run: str, step: str, value: Json) -> None:
        self._debugger(run).run.answer(step, value)

    def _debugger(self, run: str) -> Debugger:
        feed = self._feeds.get(run)
        if feed is None or feed.debugger is None:
            raise UsageError(f"Run {run} has ended.")
        return feed.debugger

    def _stops_for(self, run: Run) -> Stops:
        return self._stops.get(run.program.name) or self._stops.get("") or Stops()

    def _let_go(self) -> None:
        self._stops.clear()
        for feed in self._feeds.values():
            if feed.debugger:
                feed.debugger.configure(Stops())
                feed.debugger.resume()


@cache
def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    return validate_call(method)
