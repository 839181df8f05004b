"""What a node's card says of a run: briefly on its face, and in full under the pointer."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from stepwire.debug.timeline import NodePicture
from stepwire.errors import counted, duration
from stepwire.journal.skips import skip_reason
from stepwire.journal.trace import TracedStep
from stepwire.values import Json
from stepwire.values.files import described, is_file
from stepwire_studio.canvas.marks import NodeMark, Status
from stepwire_studio.debugger import wording

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_ON_THE_FACE, _MOST_FIELDS = 120, 6
_MOST_CHARACTERS, _MOST_LINES = 4000, 36
"""A tooltip cannot be scrolled, so it must fit on the screen."""
_GAVE_A_RESULT = ("finished", "reused")


def mark_of(run: RunMirror, node: NodePicture) -> NodeMark:
    result = _briefly(_result(run, node.step)) if node.step and node.status in _GAVE_A_RESULT else ""
    status = wording.CANVAS_STATUS.get(node.status, Status.NONE)
    spent = " · ".join(_spent(node)[:2])
    warning = _warning(run, node)
    note = (warning or _note(node))[: 2 * _ON_THE_FACE]
    return NodeMark(status, node.visits, note=note, warns=bool(warning), result=result, spent=spent)


def details(run: RunMirror, node: NodePicture) -> str:
    spent = " · ".join(_spent(node))
    lines = [f"{spent}, over all visits" if spent and node.visits > 1 else spent, _warning(run, node)]
    if node.step and node.status in _GAVE_A_RESULT:
        lines.append(_in_full(_result(run, node.step)))
    elif node.step and (stream := run.streams.get(node.step.step)):
        lines.append((stream.text or stream.reasoning)[-_MOST_CHARACTERS:])
    elif note := _note(node):
        lines.append(_in_full(note))
    return "\n\n".join(filter(None, lines))


def _result(run: RunMirror, step: TracedStep) -> Json:
    """A start has no result of its own, and shows the inputs."""
    if run.trace.node_of(step).role != "start":
        return step.result
    state = run.trace.state(step)
    return {name: state[name] for name in run.trace.program_of(step).inputs if name in state} or None


def _spent(node: NodePicture) -> list[str]:
    """What matters most comes first."""
    time = [duration(node.seconds)] if node.seconds and node.status != "skipped" else []
    cost = [wording.money(node.cost)] if node.cost else []
    return time + cost + ([counted(node.tokens, "token")] if node.tokens else [])


def _warning(run: RunMirror, node: NodePicture) -> str:
    """What a call said had fallen short, such as files that a search could not read."""
    warnings = run.timeline.warnings_of(node.step) if node.step and node.status in _GAVE_A_RESULT else ()
    return next((one.text for one in warnings), "")


def _note(node: NodePicture) -> str:
    if node.waits_for:
        return f"Waits for {', '.join(node.waits_for[:20])}"
    if node.step and node.status == "failed" and node.step.error:
        return str(node.step.error["message"])
    if node.step and node.status == "skipped":
        return skip_reason(node.step).removeprefix(f"'{node.step.node}' ")
    return "Stopped here" if node.status in ("stopped", "cancelled") else ""


def _briefly(value: Json) -> str:
    if value is None:
        return ""
    if isinstance(value, dict) and value and not is_file(value):
        fields = zip(value.items(), range(_MOST_FIELDS), strict=False)
        return ", ".join(f"{name[:_ON_THE_FACE]}: {_one_line(field)}" for (name, field), _ in fields)
    if isinstance(value, list) and len(value) > 1:
        return f"{counted(len(value), 'item')}: {', '.join(map(_one_line, value[:_MOST_FIELDS]))}"
    return _one_line(value)


def _one_line(value: Json) -> str:
    return described(value) if is_file(value) else wording.one_line(value, _ON_THE_FACE)


def _in_full(value: Json) -> str:
    if value is None or is_file(value):
        return _briefly(value)
    part, is_whole = wording.pruned(value, _MOST_CHARACTERS)
    lines = (part if isinstance(part, str) and part else json.dumps(part, indent=2, ensure_ascii=False)).splitlines()
    if len(lines) > _MOST_LINES:  # Run together, many short lines still fit.
        lines = [" ".join(part.split()) if isinstance(part, str) else json.dumps(part, ensure_ascii=False)]
    return "\n".join(lines) + ("" if is_whole else "\n\nThat is its beginning. The Step panel has all of it.")
