"""What a rerun takes over from the run that it is made from: its spec, and the answers that it may reuse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.events import StepStarted, node_path
from stepwire.engine.labels import Labels
from stepwire.engine.replay import Replay
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError, suggestion
from stepwire.graph import join_wording
from stepwire.graph.file import ONLY_DESCRIPTIVE, ONLY_DRAWN
from stepwire.graph.program import Program
from stepwire.journal.effects import acting_calls
from stepwire.journal.store import Journal, StoredRun
from stepwire.values import Json
from stepwire.values.requests import CallKind

Edits: TypeAlias = dict[str, dict[str, Json]]
"""By step, values to put in the state before it."""

_GENERATIONS = 20


def rerun_spec(
    stored: StoredRun, replay: Replay, program: Program, changes: RunSpec, values: Mapping[str, Json]
) -> RunSpec:
    """`values` go into the state before `changes.from_step`, or at the start. Raises UsageError."""
    old, labels = stored.spec, stored.journal.summary(stored.id).labels
    inherited: Labels = {"batch_row": labels["batch_row"]} if "batch_row" in labels else {}
    spec = replace(
        changes,
        parent=stored.id,
        inputs={name: value for name, value in old.inputs.items() if name in program.inputs} | changes.inputs,
        model=changes.model or old.model,
        conversation=old.conversation,
        remembered=old.remembered,
        from_step=changes.from_step and _find_step(stored, program, changes.from_step),
        labels=inherited | changes.labels,
    )
    if spec.from_step is None:
        spec.inputs |= {name: value for name, value in values.items() if name in program.inputs}
        values = {name: value for name, value in values.items() if name not in program.inputs}
    if values:
        step = spec.from_step or f"{program.nodes[program.start].id}#1"
        spec.edits = _merged(spec.edits, {step: dict(values)})
    _refuse_if_skipped(spec.edits, stored, replay, program)
    if spec.keep_set_values:
        new_inputs = {name for name, value in spec.inputs.items() if value != old.inputs.get(name)}
        spec.edits = _merged(_kept_edits(stored, replay, program, new_inputs), spec.edits)
        spec.results = _kept_results(stored, replay, program, spec.from_step) | spec.results
    for step, edit in spec.edits.items():
        _check_edit(program.around(node_path(step)), edit)
    return spec


def _kept_edits(stored: StoredRun, replay: Replay, program: Program, new_inputs: set[str]) -> Edits:
    """The values that were set in the old run, or were to be. A key that is gone or has a new input is left out."""
    pending = (
        {} if replay.finished else {step: edit for step, edit in stored.spec.edits.items() if step not in replay.ended}
    )
    kept: Edits = {}
    for step, edit in (pending | {step: edited.values for step, edited in replay.edits.items()}).items():
        around = program.around(node_path(step))
        keys = around.known_keys - new_inputs if around is program else around.known_keys
        if values := {key: value for key, value in edit.items() if key in keys}:
            kept[step] = values
    return kept


def _kept_results(stored: StoredRun, replay: Replay, program: Program, from_step: str | None) -> dict[str, Json]:
    """The results that were given to the old run's steps. One would hide an edit of its node, and is then left out."""

    def holds(step: str) -> bool:
        end = replay.ended.get(step)
        was_given = "pinned" in (end.notes or {}) if end else not replay.finished
        return was_given and step != from_step and _settings(program, step) == _settings(stored.program, step)

    return {step: result for step, result in stored.spec.results.items() if holds(step)}


def _settings(program: Program, step: str) -> dict[str, Json] | None:
    """Those that decide the result of the node which the step belongs to."""
    node = program.trail(node_path(step))[-1].node
    return node.model_dump(exclude=set(ONLY_DESCRIPTIVE)) if node else None


def _merged(first: Edits, second: Edits) -> Edits:
    return {step: first.get(step, {}) | second.get(step, {}) for step in first | second}


def _refuse_if_skipped(edits: Edits, stored: StoredRun, replay: Replay, program: Program) -> None:
    """The steps before a join decide whether it is skipped, so a value that is set at the join comes too late."""
    ends = [replay.ended.get(step) for step in edits]
    skipped = [end for end in ends if end and end.status == "skipped"]
    if skipped and len(skipped) == len(ends) and _documents(program) == _documents(stored.program):
        step, notes = skipped[0].step, skipped[0].notes or {}
        cause = notes["why"].removeprefix("Skipped: ")
        remedy = f"Set it at '{notes['turned_away'][0]}' or before. {join_wording.fix(node_path(step))}"
        raise UsageError(
            f"A value that is set at {step} would have no effect, as that step is skipped: {cause} {remedy}"
        )


def _documents(program: Program) -> list[dict[str, Json]]:
    documents = (one.document for one in program.family.values())
    return [{name: part for name, part in document.items() if name not in ONLY_DRAWN} for document in documents]


def offered_to(spec: RunSpec, journal: Journal, depth: int = 0) -> AnswerPool | None:
    try:
        parent = journal.open(spec.parent) if spec.parent and depth < _GENERATIONS else None
    except UsageError:  # Without the old run, a rerun's calls are simply fresh.
        return None
    return answers_of(parent, Replay(parent.events), spec, depth) if parent else None


def answers_of(parent: StoredRun, replay: Replay, spec: RunSpec, depth: int = 0) -> AnswerPool:
    """A rerun that failed or was given up hands on the answers that it never came to, so none is paid for twice."""
    date_reads(parent, replay)
    unfinished = not replay.finished and not parent.spec.from_step
    return replay.reusable(_is_fork(spec), offered_to(parent.spec, parent.journal, depth + 1) if unfinished else None)


def date_reads(stored: StoredRun, replay: Replay) -> None:
    """Note in the answers that came from files what `Call.is_current` needs in order to tell whether they hold."""
    if any(call.kind == CallKind.TOOL for call in replay.calls.values()):
        from stepwire.services.tools import freshness  # A run without tools need not import them.

        freshness.date_unstamped_reads(replay.calls, replay.answers, lambda: stored.program)
        freshness.credit_own_writes(replay.calls, replay.answers)


def has_acted_since(run: str, journal: Journal) -> bool:
    """Whether a rerun of the run, or of one of those, had a side effect. Carrying the run on might repeat that."""
    unread, seen = journal.reruns_of(run), {run}
    while unread:
        if (rerun := unread.pop()) not in seen:  # Imported runs may name any parent.
            seen.add(rerun)
            stored = journal.open(rerun)
            if any(effect.own for effect, _ in acting_calls(stored.spec, Replay(stored.events))):
                return True
            unread += journal.reruns_of(rerun)
    return False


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
