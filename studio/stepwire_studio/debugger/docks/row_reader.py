"""What each row of the run's tree says. It is worked out only for the rows in view, and for those being searched."""

from __future__ import annotations

import time
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from stepwire.debug.origins import index_of, items_of
from stepwire.debug.run_tree import Group, Row
from stepwire.debug.timeline import NEVER
from stepwire.engine.calls import Usage
from stepwire.errors import counted
from stepwire.journal.skips import skip_reason
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json
from stepwire.values.requests import CallKind
from stepwire_studio.debugger import wording

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MOST_NAMED = 4
_SAID = 200
"""Characters of a result that are shown and searched."""


class RowFacts(NamedTuple):
    status: str
    icon: str
    hue: str
    name: str
    place: str
    """How it stands among parallel branches, or how much is in it."""
    outcome: str
    failures: int
    """Those inside it."""
    seconds: float | None
    usage: Usage | None
    span: tuple[float, float]
    """Its start and end on the timeline's clock."""


class RowReader:
    def __init__(self, run: RunMirror) -> None:
        self.run, self._trace, self._timeline, self._tree = run, run.trace, run.timeline, run.timeline.tree
        self._items_at = lru_cache(maxsize=64)(partial(_items_at, run.trace))
        self._stopped_in: dict[int, str] = {}
        """By number, `paused` or `waiting` for the rows around a step that is so."""

    def refresh(self) -> None:
        """Call when the run has changed."""
        steps = {question["step"]: "waiting" for question in self.run.waiting} | dict.fromkeys(self.run.holds, "paused")
        self._stopped_in = {
            number: status
            for step, status in steps.items()
            for number in self._tree.row_of(self._trace.by_id[step]).path[:-1]
        }

    @property
    def clock(self) -> float:
        return self._timeline.clock_at(time.time()) if self.run.client else self._timeline.clock

    def facts(self, row: Row) -> RowFacts:
        step, status, span = row.step, self.status(row), self.span(row)
        seconds: float | None
        usage: Usage | None
        if isinstance(row, Group):
            seconds, usage, failures = span[1] - span[0], row.usage, row.failures
        else:
            is_working = step.ended is None and (status == "running" or bool(row.children))
            seconds = span[1] - span[0] if is_working else step.working_seconds
            usage = self._timeline.usage_of.get(step.position)
            failures = row.failures if row.children and status != "failed" else 0
        words = self.name(row), self._place(row), self.outcome(row)
        return RowFacts(status, *self._icon(row), *words, failures, seconds, usage, span)

    def mentions(self, text: str, row: Row) -> bool:
        """Whether the text, in lower case, is in what the row says. Only a step that has ended has an outcome."""
        words = [self.name(row)]
        if not isinstance(row, Group):
            words.append(row.step.node if row.step.in_graph else "")
            if row.step.ended is not None:
                words += [self.status(row), self.outcome(row)]
        return text in "\n".join(words).casefold()

    def status(self, row: Row) -> str:
        """A step's status, or `reused`, `paused`, `pinned` or `warning`."""
        if status := self._stopped_in.get(row.number):
            return status
        if not isinstance(row, Group):
            status = self.run.status_of(row.step)
            if status in ("finished", "reused") and self._timeline.warnings_of(row.step):
                return "warning"
            return "pinned" if status == "finished" and "pinned" in (row.step.notes or ()) else status
        if row.unended or not row.last:
            return "running" if self.run.going else "stopped"
        if row.last.status in ("failed", "cancelled") and row.last.port is None:
            return "failed" if row.failures else "stopped"
        return "reused" if row.sources == {"reused"} else "finished"

    def span(self, row: Row) -> tuple[float, float]:
        last = (None if row.unended else row.last) if isinstance(row, Group) else row.step
        end = self._timeline.ended_at[last.position] if last else NEVER
        return self._timeline.began_at[row.step.position], self.clock if end == NEVER else end

    def name(self, row: Row) -> str:
        step = row.step
        if isinstance(row, Group):
            head = self._trace.program_of(step).node(row.head)
            return f"Round {row.round:,}" if row.round else f"Loop at {head.title or head.id}"
        if step.is_item and step.parent:
            index, items = index_of(step), self._items_at(step.parent.position)
            return f"[{index}] {wording.label_of(items[index])}" if index < len(items) else f"[{index}]"
        return self._title(step)

    def outcome(self, row: Row) -> str:
        if isinstance(row, Group):
            last = row.last if row.round and not row.unended else None
            return f"{self._title(last)} → {last.port}" if last and last.port not in (None, "next") else ""
        step = row.step
        if error := step.error or ((hold := self.run.holds.get(step.step)) and hold.error):
            return error["message"][:_SAID]
        if step.ended is None:
            return self._activity(step)
        if step.status != "finished":
            return skip_reason(step) if step.status == "skipped" else step.status
        if warnings := self._timeline.warnings_of(step):
            return warnings[0].text[:_SAID]
        if step.port not in (None, "next"):
            return f"→ {step.port}"
        return call_and_result(step)

    def _title(self, step: TracedStep) -> str:
        return (step.in_graph and self._trace.node_of(step).title) or step.node

    def _activity(self, step: TracedStep) -> str:
        if progress := self.run.progress_of.get(step.step):
            return wording.progress_line(progress)
        if stream := self.run.streams.get(step.step):
            text = stream.text or stream.reasoning
            return text if len(text) < 60 else f"…{text[-60:]}"
        if hold := self.run.holds.get(step.step):
            return "paused here" if hold.reason in ("", "Breakpoint") else hold.reason
        return "waits for an answer" if step.status == "waiting" and not step.children else ""

    def _place(self, row: Row) -> str:
        inside = row.children or []
        if isinstance(row, Group):
            return "" if row.round else counted(len(inside), "round")
        step = row.step
        if step.children and step.children[0].is_item:
            total = len(self._items_at(step.position))
            return f"{len(inside):,} of {total:,} items" if len(inside) < total else counted(len(inside), "item")
        return self._among_branches(row)

    def _among_branches(self, row: Row) -> str:
        """Nothing for a step that simply follows the row above it."""
        sources = [self._trace.by_id[source] for source in row.step.after[: _MOST_NAMED + 1]]
        if len(sources) > _MOST_NAMED:
            return f"joins {len(row.step.after):,} branches"
        if len(sources) > 1:
            return f"joins {', '.join(map(self._title, sources))}"
        if sources and len(self._trace.wires_taken(sources[0])) > 1:
            return f"branch of {self._title(sources[0])}"
        above = self._tree.row_before(row)
        follows = not above or (above.last if isinstance(above, Group) else above.step) is next(iter(sources), None)
        return f"after {self._title(sources[0])}" if sources and not follows else ""

    def _icon(self, row: Row) -> tuple[str, str]:
        """With its hue. Inside an agent, a tool's call stands out from the model's."""
        if isinstance(row, Group):
            return "rotate-right" if row.round else "repeat", "slate"
        if _tool_request(row.step) and not (row.step.in_graph or row.step.is_item):
            return "wrench-outline", "blue"
        node = self._trace.node_of(row.step)
        return node.icon, node.card_hue


def _items_at(trace: Trace, position: int) -> list[Json]:
    return items_of(trace, trace.steps[position])


def _tool_request(step: TracedStep) -> Json:
    return next((call.started.request for call in step.calls.values() if call.started.kind == CallKind.TOOL), None)


def call_and_result(step: TracedStep) -> str:
    """An agent's steps also say what the model asked for, since no node's settings do."""
    result = step.result
    if not (step.in_graph or step.is_item):
        if request := _tool_request(step):
            return f"{wording.named_values(request['args'])} → {wording.one_line(result, _SAID)}"
        if step.node == CallKind.MODEL and isinstance(result, dict):
            tools = [call["name"] for call in result.get("tool_calls", ())]
            return f"calls {', '.join(tools)}" if tools else wording.one_line(result.get("text", result), _SAID)
    if isinstance(result, dict):
        return wording.label_of(result) if result else ""
    return "" if result is None else wording.one_line(result, _SAID)
