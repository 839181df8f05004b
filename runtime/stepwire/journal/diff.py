"""Two runs side by side: where they first part, and what had changed between them."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple
from unicodedata import normalize

from stepwire.errors import ErrorInfo
from stepwire.graph import join_wording
from stepwire.graph.file import ONLY_DESCRIPTIVE
from stepwire.graph.program import Program
from stepwire.journal.order import in_causal_order
from stepwire.journal.trace import Trace, TracedCall, TracedStep
from stepwire.values import Json, same
from stepwire.values.requests import CallKind

_CONTEXT_LINES = 3
_MOST_MATCHED_LINES = 5_000
"""Matching lines is quadratic, so a longer stretch of changes is shown as removed and added."""
_VERSION_OF: dict[str, str] = {CallKind.MODEL: "model", CallKind.TOOL: "tool's code"}
"""What a call's version stands for."""


class Difference(NamedTuple):
    what: str
    left: Json
    right: Json
    """None also stands for a value that is not there."""

    def texts(self) -> tuple[str, str]:
        """Both sides for reading: a line of a prompt is a line here, wherever the prompt stands in the value."""
        quoted = isinstance(self.left, str) != isinstance(self.right, str)
        left, right = readable(self.left, quoted), readable(self.right, quoted)
        if normalize("NFKC", left) == normalize("NFKC", right):  # They would look alike, so spell them out.
            return json.dumps(self.left, indent=1), json.dumps(self.right, indent=1)
        return left, right

    def unified(self, left_name: str = "before", right_name: str = "after") -> str:
        left, right = (text.split("\n") for text in self.texts())
        start = max(0, _shared(left, right) - _CONTEXT_LINES)
        end = max(0, _shared(left[start:][::-1], right[start:][::-1]) - _CONTEXT_LINES)
        left, right = left[start : len(left) - end], right[start : len(right) - end]
        if len(left) + len(right) > _MOST_MATCHED_LINES:
            body = [*(f"-{line}" for line in left), *(f"+{line}" for line in right)]
        else:
            lines = list(difflib.unified_diff(left, right, n=_CONTEXT_LINES, lineterm=""))[3:]
            body = ["…" if line.startswith("@@") else line for line in lines]
        return "\n".join([f"--- {left_name}", f"+++ {right_name}", *body])


class Row(NamedTuple):
    step: str
    left: TracedStep | None
    right: TracedStep | None
    differences: list[Difference]
    """Empty where both runs did the same."""


class Comparison(NamedTuple):
    rows: list[Row]
    """Every step of either run, paired by id, each after those that led to it."""
    first: int | None
    """The place in `rows` of the first step that differs."""
    inputs: list[Difference]
    graph: list[Difference]
    """Changed settings, as `draft.prompt`, and added or removed nodes and wires."""
    outputs: list[Difference]
    """Also the run's `status` and `error`."""

    @property
    def is_same(self) -> bool:
        return self.first is None and not (self.inputs or self.graph or self.outputs)


def compare(left: Trace, right: Trace) -> Comparison:
    rows = [Row(name, one, other, list(_step_differences(one, other))) for name, one, other in _paired(left, right)]
    graph = _changed(dict(_settings(left.program, "")), dict(_settings(right.program, "")))
    ending = _changed(_ending(left), _ending(right))
    outputs = _changed(*(trace.ended.outputs if trace.ended else {} for trace in (left, right)))
    return Comparison(rows, _first(rows), _changed(_inputs(left), _inputs(right)), graph, ending + outputs)


def readable(value: Json, quoted: bool = False) -> str:
    return value if isinstance(value, str) and not quoted else "\n".join(_lines(value, "", ""))


def _lines(value: Json, label: str, indent: str) -> Iterator[str]:
    if isinstance(value, dict | list) and value:
        deeper = indent + "  " * bool(label)
        parts = ((f"{key}: ", item) for key, item in value.items()) if isinstance(value, dict) else None
        lines = (
            line for name, item in parts or (("· ", item) for item in value) for line in _lines(item, name, deeper)
        )
        if label:
            yield f"{indent}{label}{next(lines).lstrip() if label == '· ' else ''}".rstrip()
        yield from lines
    elif isinstance(value, str) and "\n" in value:
        yield f"{indent}{label}|"
        yield from (f"{indent}  {line}" for line in value.split("\n"))
    else:
        yield f"{indent}{label}{json.dumps(value, ensure_ascii=False)}"


def _shared(left: list[str], right: list[str]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((place for place, (one, other) in pairs if one != other), min(len(left), len(right)))


def _paired(left: Trace, right: Trace) -> Iterator[tuple[str, TracedStep | None, TracedStep | None]]:
    """In the left run's order. A step of the right run alone stands behind the shared step before it."""
    alone: dict[str, list[TracedStep]] = {}
    shared = ""
    for step in in_causal_order(right):
        if step.step in left.by_id:
            shared = step.step
        else:
            alone.setdefault(shared, []).append(step)
    waiting = alone.get("", [])
    for step in in_causal_order(left):
        if other := right.by_id.get(step.step):
            yield from ((lone.step, None, lone) for lone in waiting)
            waiting = alone.get(step.step, [])
        yield step.step, step, other
    yield from ((lone.step, None, lone) for lone in waiting)


def _first(rows: list[Row]) -> int | None:
    """A step differs because one inside it does, so the innermost is where the runs part."""
    first = None
    for place, row in enumerate(rows):
        if first is not None and not row.step.startswith((f"{rows[first].step}/", f"{rows[first].step}[")):
            break
        if row.differences:
            first = place
            if not (row.left and row.right):
                break
    return first


def _step_differences(left: TracedStep | None, right: TracedStep | None) -> Iterator[Difference]:
    if left is None or right is None:
        yield Difference("status", left and left.status, right and right.status)
        return
    yield from _changed({"edits": left.edits}, {"edits": right.edits})
    for one, other in zip_longest(_calls(left), _calls(right)):
        if differing := _changed(_asked(one), _asked(other)):
            yield from differing
            break
    yield from _changed(_outcome(left), _outcome(right))


def _calls(step: TracedStep) -> list[TracedCall]:
    return [call for number, call in sorted(step.calls.items()) if number >= 0]


def _asked(call: TracedCall | None) -> dict[str, Json]:
    if call is None:
        return {}
    started = call.started
    decider = _VERSION_OF.get(started.kind)
    return {"request": started.request} | ({decider: started.version} if decider else {})


def _outcome(step: TracedStep) -> dict[str, Json]:
    return {"status": step.status, "result": step.result, "error": _error(step.error), "port": step.port}


def _error(error: ErrorInfo | None) -> str | None:
    return f"{error['kind']}: {error['message']}" if error else None


def _ending(trace: Trace) -> dict[str, Json]:
    return {"status": trace.ended.status, "error": _error(trace.ended.error)} if trace.ended else {}


def _inputs(trace: Trace) -> dict[str, Json]:
    """The run's inputs, and what its conversation held, which it was given as well."""
    state = trace.state(trace.steps[0]) if trace.steps else {}
    return {
        name: state[name] for name in state if name in trace.program.inputs or name in trace.program.conversation_keys
    }


def _settings(program: Program, inside: str) -> Iterator[tuple[str, Json]]:
    graph = program.graph.model_dump(include={"state", "tools", "access", "limits"}, exclude_defaults=True)
    yield from ((f"{inside}({name})", value) for name, value in graph.items())
    wires = (
        f"{edge.source}.{edge.port} → {edge.to}" + f" (max {edge.max})" * (edge.max is not None)
        for edge in program.graph.edges
    )
    yield f"{inside}(wires)", "\n".join(wires)
    for node in program.nodes:
        left_out = {"id", "needs", *ONLY_DESCRIPTIVE, *node.settings_with(names="graph")}
        for name, value in node.model_dump(exclude=left_out, exclude_defaults=True, by_alias=True).items():
            yield f"{inside}{node.id}.{name}", value
        if len(program.plan.incoming[program.plan.number[node.id]]) > 1:
            yield f"{inside}{node.id}.needs", join_wording.CHOICES[node.needs]
    for name, inner in program.included.items():
        yield from _settings(inner, f"{inside}{name}/")


def _changed(left: Mapping[str, Json], right: Mapping[str, Json]) -> list[Difference]:
    pairs = ((name, left.get(name), right.get(name)) for name in {**left, **right})
    return [Difference(name, one, other) for name, one, other in pairs if one is not other and not same(one, other)]
