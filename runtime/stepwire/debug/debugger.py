"""Holds a run's steps, and lets them go one at a time.

While the run is paused every branch is held at its next step. Stepping lets one branch go and leaves the others held.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from stepwire.debug.breakpoints import Matcher, Stops
from stepwire.engine.events import Event, RunEnded, StepEnded, Waiting, node_path
from stepwire.engine.run import Run
from stepwire.engine.step import Step
from stepwire.errors import Failure, UsageError
from stepwire.graph.validation import parse_node
from stepwire.services.dispatch import Services
from stepwire.values import Json

Phase = Literal["before", "after", "failure", "lost"]
"""A `failure` can be tried again. A step that is `lost`, to a limit or the wiring, can only be looked at."""

_SETTLING = 0.02
"""How long a stepped branch is given to show up at its next step, before another branch gets the focus."""


@dataclass
class Hold:
    """A branch that the debugger holds."""

    step: Step
    phase: Phase
    reason: str
    """Empty for one that is held only because the run is paused."""
    released: asyncio.Future[bool]
    failure: Failure | None = None

    def state(self) -> dict[str, Json]:
        return self.step.branch.state.values() | (self.step.local_names or {})

    def as_json(self) -> dict[str, Json]:
        error = self.failure and self.failure.as_json()
        return {"step": self.step.step, "phase": self.phase, "reason": self.reason, "error": error}


class Debugger:
    """Make one before the run's `execute`. Commands raise UsageError where they do not apply."""

    def __init__(self, run: Run, stops: Stops | None = None) -> None:
        self.run = run
        self.holds: dict[str, Hold] = {}
        self.focus: Hold | None = None
        """Where the run has stopped. None while it runs, and while a step is being taken."""
        self.paused = False
        self.on_change: Callable[[], None] = lambda: None
        self.on_log: Callable[[str, str], None] = lambda step, message: print(f"{step}: {message}")
        self._matcher = Matcher(stops or Stops(), lambda step, message: self.on_log(step, message))
        self._loop = asyncio.get_running_loop()
        self._earlier: dict[str, dict[str, Json]] = {}
        self._passing: set[str] = set()
        """The steps being stepped over, whose inner steps are not held."""
        self._stepped: Step | None = None
        self._target: str | None = None
        self._held_inside: dict[Step, tuple[int, float]] = {}
        self._timing = True
        self._ended = False
        self._news = asyncio.Event()
        run.supervise(self)
        run.listen(self._notice)

    async def next_pause(self) -> Hold | None:
        """Wait until the run has stopped somewhere, or has ended."""
        while not (self.focus or self._ended):
            self._news.clear()
            await self._news.wait()
        return self.focus

    def configure(self, stops: Stops) -> None:
        self._matcher.set(stops)

    def pause(self) -> None:
        self.paused, self._stepped = True, None
        self._passing.clear()
        self._settle()

    def resume(self) -> None:
        self.paused, self._stepped, self.focus = False, None, None
        self._passing.clear()
        for hold in list(self.holds.values()):
            self._release(hold)
        self._changed()

    def run_to(self, path: str) -> None:
        self.resume()
        self._target = path

    def step_over(self, step: str | None = None) -> None:
        hold = self._hold(step)
        if hold.phase == "before":
            self._passing.add(hold.step.step)
        self._advance(hold.step, [hold])

    def step_into(self, step: str | None = None) -> None:
        hold = self._hold(step)
        self._advance(hold.step, [hold])

    def step_out(self, step: str | None = None) -> None:
        """Finish the step around this one. At the top that is the run itself."""
        around = next(_around(self._hold(step).step), None)
        if around is None:
            return self.resume()
        self._passing.add(around.step)
        self._advance(around, [hold for hold in self.holds.values() if around in _around(hold.step)])

    def edit(self, values: dict[str, Json], node: dict[str, Json] | None = None, step: str | None = None) -> None:
        """Set state keys, or replace the node's settings, before a held step or after its failure."""
        hold = self._hold(step)
        if hold.phase == "lost":
            raise UsageError("No change can mend this failure in the same run. Rerun or fork instead.")
        if hold.phase == "after":
            raise UsageError("This step has ended. Step once, and change the state before the next one.")
        if node and (parse_node(node).id, node["type"]) != (hold.step.node.id, hold.step.node.type):
            raise UsageError("A node keeps its id and its type during a run. Rerun instead.")
        try:
            self.run.edit(hold.step, values, node)
        except Failure as failure:
            raise UsageError(failure.message) from None
        if node and hold.step.is_item and hold.step.parent:
            # The items still to come are made from it.
            hold.step.parent.node = hold.step.node

    def retry(self, node: dict[str, Json] | None = None, step: str | None = None) -> None:
        """Try a failed step again, with its tool files as they are now, and let the run go on."""
        hold = self._hold(step)
        if hold.phase != "failure":
            raise UsageError(f"Step {hold.step.step} {'cannot be tried again' if hold.failure else 'has not failed'}.")
        if isinstance(self.run.outside, Services):
            self.run.outside.preflight(self.run.program)
        path = node_path(hold.step.step)
        alike = [one for one in self.holds.values() if one.phase == "failure" and node_path(one.step.step) == path]
        for one in alike:
            if node:
                self.edit({}, node, one.step.step)
            self._release(one, again=True)
        if any(one.failure for one in self.holds.values()):
            self._stop_at(next(one for one in self.holds.values() if one.failure))
        else:
            self.resume()

    async def before(self, step: Step) -> None:
        reason = self._matcher.before(step)
        if self._target and self._target == node_path(step.step):
            reason = reason or "Ran to this node"
        if reason or (self.paused and not any(around.step in self._passing for around in _around(step))):
            await self._keep(step, "before", reason or "")
        if values := self._matcher.watched_values(step):
            self._earlier[step.step] = values

    async def after(self, step: Step) -> None:
        if reason := self._matcher.after(step, self._earlier.pop(step.step, {})):
            await self._keep(step, "after", reason)

    async def failed(self, step: Step, failure: Failure) -> bool:
        return self._matcher.stops_at_failure(step) and await self._keep(step, "failure", "Failed", failure)

    async def failed_for_good(self, step: Step, failure: Failure, handler: Step | None) -> None:
        if self._matcher.stops_at_failure(handler):
            await self._keep(step, "lost", "Failed", failure)

    async def _keep(self, step: Step, phase: Phase, reason: str, failure: Failure | None = None) -> bool:
        hold = self.holds[step.step] = Hold(step, phase, reason, self._loop.create_future(), failure)
        self.paused = True
        stepped = self._stepped
        if self.focus is None and (reason or not stepped or stepped in _around(step) or _follows(step, stepped)):
            self._stop_at(hold)
        self._changed()
        self._count_held(step, 1)
        try:
            return await hold.released
        finally:
            self._count_held(step, -1)
            if self.holds.get(step.step) is hold:  # Its branch was cancelled.
                del self.holds[step.step]
                self.focus = None if self.focus is hold else self.focus
                self._loop.call_soon(self._settle)

    def _count_held(self, step: Step, change: int) -> None:
        """Note on the step, and on those around it, the time that was spent paused rather than working."""
        for one in (step, *_around(step)):
            count, since = self._held_inside.pop(one, (0, self._loop.time()))
            if count + change:
                self._held_inside[one] = count + change, since
            else:
                one.note(held=(one.notes or {}).get("held", 0) + self._loop.time() - since)

    def _hold(self, step: str | None) -> Hold:
        hold = self.holds.get(step) if step else self.focus
        if hold is None:
            raise UsageError(f"The run is not paused at {step}." if step else "The run is not paused.")
        return hold

    def _release(self, hold: Hold, again: bool = False) -> None:
        del self.holds[hold.step.step]
        if not hold.released.done():
            hold.released.set_result(again)

    def _advance(self, stepped: Step, holds: list[Hold]) -> None:
        self.focus, self._stepped = None, stepped
        for hold in holds:
            self._release(hold)
            if hold.step is stepped and hold.phase in ("after", "lost"):
                self._loop.call_later(_SETTLING, self._arrive, stepped)
        self._changed()

    def _stop_at(self, hold: Hold) -> None:
        self.focus, self._stepped, self._target = hold, None, None
        self._passing.clear()
        self._changed()

    def _notice(self, event: Event) -> None:
        kind = type(event)
        if kind is RunEnded:
            self._ended, self.paused, self.focus = True, False, None
            self._changed()
        elif self._stepped and (kind is StepEnded or kind is Waiting) and event[0] == self._stepped.step:
            self._loop.call_later(_SETTLING, self._arrive, self._stepped)

    def _arrive(self, stepped: Step) -> None:
        if self._stepped is stepped:
            self._settle()

    def _settle(self) -> None:
        """The stepped branch has ended, or waits: the focus goes to the held branch that is nearest to it."""
        if self.focus is None:
            near = set(_around(self._stepped)) if self._stepped else set()
            self._stepped = None
            if self.holds:
                self._stop_at(max(self.holds.values(), key=lambda hold: len(near.intersection(_around(hold.step)))))
        self._changed()

    def _changed(self) -> None:
        if self._timing == bool(self.holds):
            self._timing = not self.holds
            (self.run.stopwatch.unpause if self._timing else self.run.stopwatch.pause)()
        self._news.set()
        self.on_change()


def _around(step: Step) -> Iterator[Step]:
    """The call stack above a step, innermost first."""
    while around := step.parent or step.scope.caller:
        yield (step := around)


def _follows(step: Step, stepped: Step) -> bool:
    return step.parent is None and any(source.step == stepped.step for source in step.branch.after)
