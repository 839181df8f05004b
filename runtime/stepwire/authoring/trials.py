"""A *trial* is a run that a model starts: with its mocks, with its answers in place of people's, and behind the guard.

A trial asks before each side effect, and the guard answers. So if the user later resumes one, it asks them, and an
approval that the model made up never leads to a real call.
"""

import asyncio
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from stepwire import launch
from stepwire.authoring.guard import Guard
from stepwire.authoring.stand_ins import StandIns, is_agents_tool
from stepwire.authoring.workspace import Workspace
from stepwire.debug.faults import Fault, check_faults
from stepwire.engine.events import CallStarted, Event, Waiting, innermost_named, node_path
from stepwire.engine.labels import Labels, TrialSetup
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.files.inputs import may_hold_files
from stepwire.graph.checks.shapes import Shapes
from stepwire.graph.node_paths import check_nodes
from stepwire.graph.program import Program
from stepwire.journal.store import StoredRun
from stepwire.journal.trace import Trace, TracedCall, TracedStep
from stepwire.settings import default_model, is_small
from stepwire.values import Json, fits, type_name
from stepwire.values.files import files_in
from stepwire.values.requests import CallKind

MOST_SECONDS = 300


class Setup(NamedTuple):
    inputs: Mapping[str, Json]
    mocks: Mapping[str, Json]
    """By node or step, a result to give without running it."""
    answers: Mapping[str, Json]
    """By node or step, what the person says."""
    faults: Mapping[str, Fault]
    """By node, what goes wrong with its calls."""


class Trial(NamedTuple):
    run: str
    trace: Trace
    refused: dict[str, str]
    """By step, why its call was not made."""
    remarks: list[str]


async def run_trial(workspace: Workspace, path: Path, setup: Setup, conversation: str | None) -> Trial:
    program, guard = workspace.program(path), Guard(workspace)
    spec = _spec(workspace, program, setup)
    spec.conversation = conversation and f"trial-{conversation}"
    try:
        return await _execute(await launch.start(program, spec, services=guard), guard, setup)
    finally:
        await guard.aclose()


async def rerun_trial(workspace: Workspace, path: Path, old: StoredRun, setup: Setup, from_step: str | None) -> Trial:
    program, guard = workspace.program(path), Guard(workspace)
    spec = _spec(workspace, program, setup)
    spec.from_step, spec.keep_set_values = from_step or _first_answered_otherwise(old, setup), not is_trial(old)
    try:
        return await _execute(await launch.rerun(old.id, spec, program=program, services=guard), guard, setup)
    finally:
        await guard.aclose()


def is_trial(run: StoredRun) -> bool:
    return "trial" in run.spec.labels


def setup_of(run: StoredRun, program: Program) -> Setup:
    """What a rerun takes over: the mocks, answers and faults that were given for nodes which the graph still has."""

    def still_used(given: Mapping[str, Json]) -> dict[str, Json]:
        return {name: value for name, value in given.items() if node_path(name).split("/")[0] in program.plan.number}

    spec = run.spec
    trial = spec.labels.get("trial", TrialSetup())
    mocks = spec.pins | spec.results | trial.get("tools", {}) if is_trial(run) else spec.pins
    return Setup(
        {},
        still_used(mocks),
        still_used(trial.get("answers", {})),
        still_used(spec.labels.get("inject", {})),
    )


def refuse_file_values(given: Json) -> None:
    """One that a model wrote could open any file that Stepwire keeps."""
    if any(files_in(given)):
        raise UsageError("Give a file as the path of one in the folder, for an input of type file.")


def _spec(workspace: Workspace, program: Program, setup: Setup) -> RunSpec:
    refuse_file_values([dict(part) for part in setup])
    check_nodes(program, map(node_path, setup.mocks), "mock")
    check_nodes(program, map(node_path, setup.answers), "answer")
    check_faults(program, setup.faults)
    for name in (*setup.mocks, *setup.answers):
        _refuse_if_half_an_id(name)
    tools = {name: value for name, value in setup.mocks.items() if is_agents_tool(program, name)}
    steps = {name: value for name, value in setup.mocks.items() if name not in tools}
    faults = Labels(inject=dict(setup.faults)) if setup.faults else Labels()
    return RunSpec(
        inputs={name: _located(workspace, program, name, value) for name, value in setup.inputs.items()},
        pins={name: value for name, value in steps.items() if name == node_path(name)},
        results={name: value for name, value in steps.items() if name != node_path(name)},
        ask_before_effects=True,
        labels=Labels(trial=TrialSetup(answers=dict(setup.answers), tools=tools)) | faults,
    )


def _refuse_if_half_an_id(name: str) -> None:
    parts, path = name.split("/"), node_path(name)
    if name != path and not all("#" in part for part in parts):
        whole = "/".join(part if "#" in part else f"{part}#1" for part in parts)
        raise UsageError(f"'{name}' is half a step's id. Name one step, as in {whole}, or all: {path}.")


def _located(workspace: Workspace, program: Program, name: str, value: Json) -> Json:
    """The value of an input, with each path of a file checked and made absolute."""
    if (key := program.inputs.get(name)) is None or not may_hold_files(value, key):
        return value
    paths = [workspace.data_file(str(one)) for one in (value if isinstance(value, list) else [value])]
    if folder := next((path for path in paths if not path.is_file()), None):
        raise UsageError(f"The input '{name}': {workspace.name_of(folder)} is not a file. Name each file.")
    return list(map(str, paths)) if isinstance(value, list) else str(paths[0])


def _name_for(step: str, given: Mapping[str, Json]) -> str | None:
    """The most exact of the names that cover a step: its own, its node's, or that of a node around it."""
    return step if step in given else innermost_named(step, given)


def _first_answered_otherwise(old: StoredRun, setup: Setup) -> str | None:
    """A rerun would reuse the old answer to the same question, unless it runs afresh from there."""
    for step in Trace(old.program, old.events).steps if setup.answers else ():
        name = _name_for(step.step, setup.answers)
        said = [
            call.answer.value for call in step.calls.values() if call.answer and call.started.kind == CallKind.HUMAN
        ]
        if name and said and said[0] != setup.answers[name]:
            return step.step
    return None


async def _execute(run: Run, guard: Guard, setup: Setup) -> Trial:
    trace, remarks, asking_consent = Trace(run.program), [], set[str]()

    def attend(event: Event) -> None:
        trace.add(event)
        if isinstance(event, CallStarted) and event.kind == CallKind.APPROVAL and event.number < 0:
            asking_consent.add(event.step)
        elif isinstance(event, Waiting) and event.step in asking_consent:
            asking_consent.remove(event.step)
            run.answer(event.step, "yes" if guard.consents_to(event.step) else "no")
        elif isinstance(event, Waiting) and (name := _name_for(event.step, setup.answers)):
            try:
                run.answer(event.step, setup.answers[name])
            except UsageError as error:
                remarks.append(str(error))

    def give_up() -> None:
        remarks.append(f"It was stopped after {MOST_SECONDS} seconds. Mock what is slow, or give it less to do.")
        run.stop()

    run.outside = StandIns(guard, setup.faults, run.spec.labels["trial"]["tools"])
    run.listen(attend)
    deadline = asyncio.get_running_loop().call_later(MOST_SECONDS, give_up)
    try:
        await run.execute()
    finally:
        deadline.cancel()
    return Trial(run.id, trace, guard.refused, [*remarks, *_doubts(trace, setup)])


def _doubts(trace: Trace, setup: Setup) -> Iterator[str]:
    """Why the run may not show what it seems to."""
    mocked = list(filter(is_mocked, trace.steps))
    used = {name for step in mocked for name in (step.step, node_path(step.step))}
    if unused := [name for name in setup.mocks if name not in used]:
        yield f"No step used the mock for: {', '.join(unused)}."
    questions = (step for step in trace.steps for call in step.calls.values() if call.started.kind == CallKind.HUMAN)
    answered = {_name_for(step.step, setup.answers) for step in questions}
    if unused := [name for name in setup.answers if name not in answered]:
        yield f"Nobody was asked at: {', '.join(unused)}."
    for path, step in {node_path(step.step): step for step in mocked if step.in_graph and step.port == "next"}.items():
        program = trace.program_of(step)
        wanted = Shapes(program.graph.state, program.nodes, program.included).of_result(trace.node_of(step)).get("type")
        if not fits(step.result, wanted):
            yield f"The mock for {path} is of type {type_name(step.result)}, but its real result is of type {wanted}."
    calls = ((step, call) for step in trace.steps for call in step.calls.values())
    asked = [node_path(step.node_step.step) for step, call in calls if _is_to_small_model(call)]
    if asked:
        yield f"A small embedded model answered for: {', '.join(dict.fromkeys(asked))}. It is often wrong, so mock it."


def is_mocked(step: TracedStep) -> bool:
    answers = (call.answer for call in step.calls.values() if call.answer)
    return "pinned" in (step.notes or {}) or any("mocked" in (answer.notes or {}) for answer in answers)


def _is_to_small_model(call: TracedCall) -> bool:
    started, is_fresh = call.started, call.answer is not None and call.answer.source == "fresh"
    return is_fresh and started.kind == CallKind.MODEL and is_small(started.request.get("model") or default_model())
