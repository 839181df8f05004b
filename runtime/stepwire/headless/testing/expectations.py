"""Holds a run that has ended against what its test expects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from stepwire.engine.events import RunEnded, RunOutcome, node_path
from stepwire.errors import Failure
from stepwire.graph.templates import MISSING, expression
from stepwire.headless.testing.case import Expectations
from stepwire.headless.testing.recording import path_taken
from stepwire.journal.diff import Difference
from stepwire.journal.outcome import final_state, node_steps, visits
from stepwire.journal.trace import Trace
from stepwire.values import Json, brief, same


class Finding(NamedTuple):
    message: str
    step: str | None = None
    diff: str = ""


def unmet(expect: Expectations, trace: Trace) -> list[Finding]:
    ended = trace.ended
    assert ended is not None
    taken = list(path_taken(trace))
    found = [] if expect.path is None else list(_path(expect.path, taken))
    if ended.status != expect.status:
        return [_status(expect.status, ended), *found]
    last = taken[-1][0] if taken else None
    found += _fields("error's", expect.error or {}, ended.error or {}, ended.error.get("step") if ended.error else None)
    found += _fields("output", expect.outputs or {}, ended.outputs, last)
    names = _names(trace, ended) if expect.that else {}
    for source in expect.that:
        try:
            if not expression(source).render(lambda name: names.get(name, MISSING)):
                read = [f"{name} is {brief(names[name], 200)}" for name in sorted(expression(source).names & {*names})]
                found.append(Finding(f"Not true: {source}" + (f" ({'; '.join(read)})" if read else ""), last))
        except Failure as failure:
            found.append(Finding(f"Cannot check {source}: {failure.message}", last))
    return found


def _status(expected: RunOutcome, ended: RunEnded) -> Finding:
    message = f"The status should be {expected}, but is {ended.status}"
    if error := ended.error:
        return Finding(f"{message}: {error['node'] or 'the run'}: {error['message']}", error.get("step"))
    if ended.waiting:
        step = ended.waiting[0]["step"]
        return Finding(f"{message}: {step} has no recorded answer. Give '{node_path(step)}' a mock.", step)
    return Finding(f"{message}.")


def _fields(noun: str, expected: dict[str, Json], actual: Mapping[str, Json], step: str | None) -> Iterator[Finding]:
    for name, value in expected.items():
        if name not in actual:
            yield Finding(f"The {noun} '{name}' is missing.", step)
        elif not same(value, actual[name]):
            diff = Difference(name, value, actual[name]).unified("expected", "actual")
            yield Finding(f"The {noun} '{name}' should be {brief(value)}, but is {brief(actual[name])}.", step, diff)


def _path(expected: list[str], taken: list[tuple[str, str]]) -> Iterator[Finding]:
    for place, (wanted, actual) in enumerate(zip_longest(expected, taken)):
        if actual and wanted in (actual[1], node_path(actual[0]), f"{actual[1]}.next"):
            continue
        after = f"After {taken[place - 1][1]}" if place else "At its start"
        message = f"{after}, the path should reach {wanted or 'its end'}, not {actual[1] if actual else 'its end'}."
        diff = Difference("path", "\n".join(expected), "\n".join(entry for _, entry in taken))
        yield Finding(message, actual[0] if actual else None, diff.unified("expected", "actual"))
        return


def _names(trace: Trace, ended: RunEnded) -> dict[str, Json]:
    """What the expressions see: the state where each branch ended, the outputs, and facts about the run."""
    state, path = final_state(trace), [node_path(step.step) for step in node_steps(trace)]
    facts = {"status": ended.status, "path": path, "visits": visits(trace.program, path)}
    return facts | state | {"outputs": ended.outputs, "error": ended.error or state.get("error")}
