"""What a rerun takes over from the run that it is made from: its spec, and the answers that it may reuse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from stepwire.engine.events import StepStarted, node_path
from stepwire.engine.replay import AnswerPool, Replay
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError, suggestion
from stepwire.graph.program import Program
from stepwire.journal.store import Journal, StoredRun
from stepwire.values import Json

_GENERATIONS = 20


def rerun_spec(
    stored: StoredRun, history: Replay, program: Program, changes: RunSpec, values: Mapping[str, Json]
) -> RunSpec:
    old = stored.spec
    inputs = {name: value for name, value in old.inputs.items() if name in program.inputs} | changes.inputs
    spec = replace(changes, parent=stored.id, inputs=inputs, conversation=old.conversation, remembered=old.remembered)
    spec.model = changes.model or old.model
    spec.from_step = changes.from_step and _find_step(stored, program, changes.from_step)
    if _is_fork(spec):  # A fork sets out from the old run as it really went, with the edits made in it.
        spec.results = {
            step: result for step, result in old.results.items() if step != spec.from_step
        } | changes.results
        spec.edits = {step: edit.values for step, edit in history.edits.items()}
    edits = dict(changes.edits)
    if spec.from_step is None:
        spec.inputs |= {name: value for name, value in values.items() if name in program.inputs}
        values = {name: value for name, value in values.items() if name not in program.inputs}
    if values:
        step = spec.from_step or f"{program.nodes[program.start].id}#1"
        edits[step] = edits.get(step, {}) | dict(values)
    for step, edit in edits.items():
        _check_edit(program.around(node_path(step)), edit)
        spec.edits = spec.edits | {step: spec.edits.get(step, {}) | edit}
    return spec


def offered_to(spec: RunSpec, journal: Journal, depth: int = 0) -> AnswerPool | None:
    try:
        parent = journal.open(spec.parent) if spec.parent and depth < _GENERATIONS else None
    except UsageError:  # Without the old run, a rerun's calls are simply fresh.
        return None
    return answers_of(parent, Replay(parent.events), spec, depth) if parent else None


def answers_of(parent: StoredRun, history: Replay, spec: RunSpec, depth: int = 0) -> AnswerPool:
    """A rerun that failed or was given up hands on the answers that it never came to, so none is paid for twice."""
    unfinished = not history.finished and not parent.spec.from_step
    return history.reusable(_is_fork(spec), offered_to(parent.spec, parent.journal, depth + 1) if unfinished else None)


def _is_fork(spec: RunSpec) -> bool:
    return bool(spec.from_step or spec.edits or spec.results)


def _find_step(stored: StoredRun, program: Program, name: str) -> str:
    """A node's name stands for its first step."""
    steps = [event.step for event in stored.events if type(event) is StepStarted]
    found = name if name in steps else next((step for step in steps if node_path(step) == name), None)
    if found is None:
        hint = suggestion(name, steps[:1000]) or f" `stepwire trace {stored.id}` lists them."
        raise UsageError(f"Run {stored.id} has no step '{name}'.{hint}")
    if (node := node_path(found).partition("/")[0]) not in program.plan.number:
        raise UsageError(f"The graph no longer has the node '{node}' of step {found}.")
    return found


def _check_edit(program: Program, values: Mapping[str, Json]) -> None:
    known = program.known_keys
    for key, value in values.items():
        if key not in known:
            raise UsageError(f"The graph has no key '{key}'.{suggestion(key, known)}")
        program.check_value(key, value)
