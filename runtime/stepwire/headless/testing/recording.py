"""From a run's events to a test."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from stepwire.debug.faults import request_under
from stepwire.engine.calls import Answer
from stepwire.engine.events import CallStarted, Event, node_path
from stepwire.engine.replay import Replay
from stepwire.errors import UsageError
from stepwire.files import Holder
from stepwire.headless.testing.case import FORMAT, SUFFIX, Case, RecordedCall, write_case
from stepwire.headless.testing.case_files import save_files
from stepwire.journal.order import in_causal_order
from stepwire.journal.store import StoredRun
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json
from stepwire.values.requests import CallKind


def save_test(stored: StoredRun, name: str | None = None, *, graph: Path | None = None, replace: bool = False) -> Path:
    """Write `<graph>.<name>.test.json` beside the run's graph file, or beside `graph`."""
    trace, spec, replay = Trace(stored.program, stored.events), stored.spec, Replay(stored.events)
    graph = graph or stored.program.root_path
    if graph is None or not graph.is_file():
        raise UsageError(
            f"A test is kept beside its graph, and run {stored.id} has no graph file here. Save one first."
        )
    unapproved = any(call.kind == CallKind.APPROVAL and key not in replay.answers for key, call in replay.calls.items())
    if trace.ended is None or trace.ended.status == "stopped" or (trace.ended.status == "waiting" and unapproved):
        raise UsageError(f"Run {stored.id} has not come to an end. Let it finish, or resume it, first.")
    if trace.ended.error and trace.ended.error["kind"] in ("unknown_outcome", "storage"):
        raise UsageError(f"Run {stored.id} failed for a reason that cannot be replayed. Resume it first.")
    given: dict[str, Json] = {
        "inputs": spec.inputs,
        "conversation": spec.conversation,
        "remembered": spec.remembered,
        "mocks": spec.pins,
        "inject": spec.labels.get("inject"),
        "edits": {step: edit.values for step, edit in replay.edits.items() if edit.values},
        "results": spec.results,
    }
    document = {"format": FORMAT, "graph": graph.name} | {key: value for key, value in given.items() if value}
    calls = recorded_calls(stored.events, given["inject"] or {})
    case = Case.model_validate(document | {"expect": observed(trace), "calls": calls})
    path = _test_path(graph, name, replace)
    save_files(case, path, Holder.of_run(stored.id))
    write_case(case, path)
    return path


def observed(trace: Trace) -> dict[str, Json]:
    """What a run that has ended did, in the form of a test's expectations."""
    ended = trace.ended
    assert ended is not None
    seen: dict[str, Json] = {"status": ended.status}
    if ended.status == "finished":
        seen["outputs"] = ended.outputs
    if ended.error:
        seen["error"] = {"node": ended.error["node"], "kind": ended.error["kind"]}
    if not ended.error or ended.error["kind"] != "budget":  # Where a budget runs out can depend on timing.
        seen["path"] = [entry for _, entry in path_taken(trace)]
    return seen


def path_taken(trace: Trace) -> Iterator[tuple[str, str]]:
    """Each step of a node that ran, and its entry in a path: the node, and its port unless that is `next`."""
    left_out = _racing(trace)
    for step in in_causal_order(trace):
        if step.step in left_out or (step.parent and step.parent.step in left_out):
            left_out.add(step.step)
        elif step.in_graph and step.status in ("finished", "failed"):
            port = step.port or ("error" if step.error else "next")
            yield step.step, node_path(step.step) + ("" if port == "next" else f".{port}")


def _racing(trace: Trace) -> set[str]:
    """The steps beside a failure that no wire took. How far they got before it depends on timing."""
    racing = {step.step for step in trace.steps if step.status == "cancelled"}
    outermost = [step for step in trace.steps if step.parent is None]
    for siblings in (outermost, *(step.children for step in trace.steps if step.children)):
        racing |= _beside_first_failure(trace, [step for step in siblings if not _follows_catch(step)])
        racing |= _beside_first_failure(trace, [step for step in siblings if _follows_catch(step)])
    return racing


def _follows_catch(step: TracedStep) -> bool:
    return step.in_graph and "#c" in step.step.rpartition("/")[2]


def _beside_first_failure(trace: Trace, steps: list[TracedStep]) -> set[str]:
    """Those of the steps that did not lead to the first unhandled failure among them. None, if there is none."""
    fatal = [step for step in steps if step.status == "failed" and step.port is None]
    if not fatal:
        return set()
    beside = {step.step for step in steps}
    leading = [min(fatal, key=lambda step: step.ended or 0).step]
    while leading:
        if (name := leading.pop()) in beside:
            beside.remove(name)
            leading += trace.by_id[name].after
    return beside


def recorded_calls(events: Sequence[Event], faults: Mapping[str, str]) -> list[RecordedCall]:
    replay = Replay(events)
    order = [*replay.answers, *(key for key in replay.calls if key not in replay.answers)]
    calls = ((replay.calls[key], replay.answers.get(key)) for key in order)
    return [_recorded(call, answer, faults) for call, answer in calls if call.kind != CallKind.APPROVAL]


def _recorded(call: CallStarted, answer: Answer | None, faults: Mapping[str, str]) -> RecordedCall:
    request = request_under(faults, call.step, call.kind, call.request)
    fields: dict[str, Json] = {"step": call.step, "kind": call.kind, "request": request}
    if not call.idempotent:
        fields["acts"] = True
    if answer is None:
        fields["unanswered"] = True
    else:
        fields |= {"error": answer.error} if answer.error else {"result": answer.value}
        if usage := answer.usage:
            fields["tokens"] = [usage.input_tokens, usage.output_tokens]
            fields |= {} if usage.cost == 0 else {"cost": usage.cost}
    return RecordedCall.model_validate(fields)


def _test_path(graph: Path, name: str | None, replace: bool) -> Path:
    if name is None:
        return next(path for number in count(1) if not (path := _beside(graph, str(number))).exists())
    if not (plain := re.sub(r"[^\w-]+", "_", name).strip("_")[:80]):
        raise UsageError("A test's name needs a letter or a digit.")
    if (path := _beside(graph, plain)).exists() and not replace:
        raise UsageError(f"{path} exists already. Choose another name.")
    return path


def _beside(graph: Path, name: str) -> Path:
    return graph.with_name(f"{graph.stem}.{name}{SUFFIX}")
