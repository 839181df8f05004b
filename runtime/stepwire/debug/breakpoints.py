"""Where a run should stop. Breakpoints are the user's own, and never part of a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from stepwire.engine.events import node_path
from stepwire.engine.step import Step
from stepwire.errors import Failure
from stepwire.graph.templates import expression, render, template
from stepwire.values import GrowingList, Json, as_text, detached, same

_LONGEST_MESSAGE = 2000


class Breakpoint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    at: str
    """A node's path, such as `refund/check` or `agent/model`. For `change`, a key's: `total` or `refund/total`."""
    when: Literal["before", "after", "change"] = "before"
    condition: str = ""
    """An expression that must be true."""
    hits: int = Field(1, ge=1)
    """It acts from this hit on."""
    log: str = ""
    """A template. With one, the breakpoint writes a message and does not stop."""
    enabled: bool = True

    def names(self) -> frozenset[str]:
        """What its condition and message read. Raises Failure for bad syntax."""
        parsed = (self.condition.strip() and expression(self.condition), template(self.log))
        return frozenset().union(*(one.names for one in parsed if one))


class Stops(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    breakpoints: tuple[Breakpoint, ...] = ()
    failures: Literal["never", "unhandled", "all"] = "never"
    """`unhandled` leaves out failures that an error wire takes."""


class Matcher:
    """Says why a step should stop, if it should. Hits are counted for one run."""

    def __init__(self, stops: Stops, log: Callable[[str, str], None]) -> None:
        self._log = log
        self._hits: Counter[Breakpoint] = Counter()
        self.set(stops)

    def set(self, stops: Stops) -> None:
        self.stops = stops
        self._points: dict[tuple[str, str], list[Breakpoint]] = {}
        self._watched: dict[str, list[str]] = {}
        for point in dict.fromkeys(stops.breakpoints):
            if point.enabled:
                self._points.setdefault((point.when, point.at), []).append(point)
        for when, at in self._points:
            if when == "change":
                scope, _, key = at.rpartition("/")
                self._watched.setdefault(scope, []).append(key)

    def before(self, step: Step) -> str | None:
        if not self._points:
            return None
        return self._reason(step, "before", node_path(step.step), "Breakpoint")

    def watched_values(self, step: Step) -> dict[str, Json]:
        """To be taken before a step, and given to `after`."""
        if not self._watched or step.parent:
            return {}
        return {key: _imprint(step.lookup(key)) for key in self._watched.get(node_path(step.scope.id), ())}

    def after(self, step: Step, earlier: dict[str, Json]) -> str | None:
        if not self._points:
            return None
        path = node_path(step.step)
        reasons = [self._reason(step, "after", path, "Breakpoint")]
        for key in () if step.parent else dict.fromkeys(change[0] for change in step.changes):
            at = path[: path.rfind("/") + 1] + key
            if ("change", at) in self._points and not (
                key in earlier and same(earlier[key], _imprint(step.lookup(key)))
            ):
                reasons.append(self._reason(step, "change", at, f"'{key}' changed"))
        return next(filter(None, reasons), None)

    def stops_at_failure(self, handler: Step | None) -> bool:
        """`handler` is the innermost step whose error wire could take it."""
        return self.stops.failures == "all" or (self.stops.failures == "unhandled" and not _is_handled(handler))

    def _reason(self, step: Step, when: str, at: str, reason: str) -> str | None:
        found = None
        for point in self._points.get((when, at), ()):
            try:
                if not self._is_hit(point, step):
                    continue
                if point.log:
                    self._log(step.step, as_text(render(point.log, step.lookup))[:_LONGEST_MESSAGE])
                else:
                    found = f"{reason}: {point.condition}" if point.condition else reason
            except Failure as failure:
                if point.log:
                    self._log(step.step, failure.message)
                else:
                    found = f"The breakpoint's condition failed. {failure.message}"
        return found

    def _is_hit(self, point: Breakpoint, step: Step) -> bool:
        repeats = point.when != "change" and not step.work and step.node.traits.for_each is not None
        # A node with for_each stops once, unless the breakpoint is about its items.
        if repeats and step.is_item == point.names().isdisjoint(("item", "index")):
            return False
        if point.condition.strip() and not expression(point.condition).render(step.lookup):
            return False
        self._hits[point] += 1
        return self._hits[point] >= point.hits


def _imprint(value: Json) -> Json:
    """Enough of a value to tell later whether it changed, without copying a long list."""
    return [len(value), value[:1], value[-1:]] if type(value) is GrowingList else detached(value)


def _is_handled(step: Step | None) -> bool:
    steps = (step, *step.callers()) if step else ()
    return any(
        "error" in one.scope.program.plan.outgoing[one.branch.node] or (one.is_item and one.node.item_errors_key())
        for one in steps
    )
