"""Runs one test."""

from __future__ import annotations

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from stepwire.debug.faults import Faulty, check_faults
from stepwire.engine.events import Event, node_path
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec, new_run_id
from stepwire.errors import StepwireError
from stepwire.files import Holder
from stepwire.files.inputs import kept_inputs
from stepwire.graph.node_paths import check_nodes
from stepwire.graph.program import Functions, Program, load_program
from stepwire.headless.testing.case import SUFFIX, Case, Expectations, RecordedCall, read_case, write_case
from stepwire.headless.testing.case_files import load_files, save_files
from stepwire.headless.testing.expectations import Finding, unmet
from stepwire.headless.testing.people import Ask, People
from stepwire.headless.testing.playback import Miss, Playback
from stepwire.headless.testing.recording import observed, recorded_calls
from stepwire.journal.diff import Difference
from stepwire.journal.store import default_journal
from stepwire.journal.trace import Trace
from stepwire.launch import checked_inputs
from stepwire.services.dispatch import Services
from stepwire.services.store import scratch_store
from stepwire.values import Json, brief
from stepwire.values.files import files_in


@dataclass
class Outcome:
    path: Path
    name: str
    passed: bool = False
    failures: list[str] = field(default_factory=list)
    diff: str = ""
    """The first changed request, or else the first unmet expectation, as a unified diff."""
    step: str | None = None
    """Where to look first."""
    run: str | None = None
    """The replay of a failed test in the journal, if that was asked for."""
    updated: bool = False
    seconds: float = 0.0

    def as_json(self) -> dict[str, Json]:
        return vars(self) | {"path": str(self.path)}


async def run_test(
    path: Path,
    *,
    live: bool = False,
    update: bool = False,
    allow_effects: bool = False,
    ask: Ask | None = None,
    record: bool = False,
    model: str | None = None,
    tools: Functions | None = None,
) -> Outcome:
    """`live` makes every call for real. `update` makes those that were not recorded, and rewrites the file.

    Either stops before a real side effect, unless `allow_effects` is set or the person behind `ask` agrees.
    """
    outcome, began = Outcome(path, path.name.removesuffix(SUFFIX)), time.perf_counter()
    run = new_run_id()
    files = Holder.of_run(run)
    try:
        case = read_case(path)
        program = load_program(case.graph_path(path), tools)
        spec = _spec(case, program, model, path, run)
        if live or update or record:
            load_files(case, path, files)
        events, findings = await _play(
            case, program, spec, live=live, update=update, allow_effects=allow_effects, ask=ask
        )
        trace = Trace(program, events)
        expect = _updated(case.expect, trace) if update else case.expect
        findings = findings or unmet(expect, trace)
        if update and not findings:
            outcome.updated = _rewrite(case, path, expect, events, files)
        if record and findings:
            await _keep(program, spec, events)
            outcome.run = spec.id
    except StepwireError as error:
        findings = [Finding(str(error))]
    finally:
        if outcome.run is None:
            files.release()
    outcome.passed, outcome.failures = not findings, [finding.message for finding in findings]
    outcome.diff = next((finding.diff for finding in findings if finding.diff), "")
    outcome.step = next((finding.step for finding in findings if finding.step), None)
    outcome.seconds = time.perf_counter() - began
    return outcome


def _spec(case: Case, program: Program, model: str | None, path: Path, run: str) -> RunSpec:
    check_nodes(program, case.mocks, "mock")
    check_faults(program, case.inject)
    for key, value in case.remembered.items():
        program.check_value(key, value)
    by_path = {name: value for name, value in case.inputs.items() if not any(files_in(value))}
    inputs = case.inputs | kept_inputs(program.inputs, by_path, Holder.of_run(run), path.parent)
    return RunSpec(
        id=run,
        inputs=checked_inputs(program, inputs),
        model=model,
        conversation=case.conversation,
        remembered=case.remembered,
        edits=case.edits,
        results=case.results,
        pins=case.mocks,
        labels={"test": str(path.absolute())},
    )


async def _play(
    case: Case, program: Program, spec: RunSpec, *, live: bool, update: bool, allow_effects: bool, ask: Ask | None
) -> tuple[list[Event], list[Finding]]:
    """The run's events, and what went wrong besides its expectations."""
    events: list[Event] = []
    services, real = Services(spec.model), live or update
    async with AsyncExitStack() as stack:
        stack.push_async_callback(services.aclose)
        if real:
            services.store = stack.enter_context(scratch_store())
            services.preflight(program)
        playback = Playback([] if live else case.calls, services, makes_missing=real)
        faulty = Faulty(playback, case.inject, None if live else playback.example)
        run = Run(program, replace(spec, ask_before_effects=real), faulty)
        run.listen(events.append)
        playback.attach(run)
        people = People(run, case, playback, live=live, allow_effects=allow_effects, ask=ask if real else None)
        async with asyncio.TaskGroup() as group:
            helpers = group.create_task(playback.drive(run)), group.create_task(people.attend())
            await run.execute()
            for helper in helpers:
                helper.cancel()
    if stopped_by := people.finding or (playback.miss and _explained(playback.miss)):
        return events, [stopped_by]
    unused = [node for node in case.inject if node not in faulty.injected]
    return events, [Finding(f"The fault for '{node}' was never injected: it made no call.") for node in unused]


def _explained(miss: Miss) -> Finding:
    remedy = "If that is intended, record it with --update."
    if miss.recorded is None:
        message = f"{miss.step} makes a {miss.kind} call that was not recorded: {brief(miss.request, 200)}."
        return Finding(f"{message} Give '{node_path(miss.step)}' a mock, or record it with --update.", miss.step)
    diff = Difference("request", miss.recorded.request, miss.request).unified("recorded", "now")
    return Finding(f"The {miss.kind} request of {miss.step} has changed. {remedy}", miss.step, diff)


def _updated(expect: Expectations, trace: Trace) -> Expectations:
    """Keeps the status and the expressions, which say what the test is for. An unchecked part stays unchecked."""
    stated = expect.model_dump(exclude_unset=True)
    seen = {key: value for key, value in observed(trace).items() if key in stated and key != "status"}
    return Expectations.model_validate(stated | seen)


def _rewrite(case: Case, path: Path, expect: Expectations, events: list[Event], files: Holder) -> bool:
    calls = recorded_calls(events, case.inject)
    if expect == case.expect and _content(calls) == _content(case.calls):
        return False
    case = case.model_copy(update={"expect": expect, "calls": calls})
    save_files(case, path, files)
    write_case(case, path)
    return True


def _content(calls: list[RecordedCall]) -> list[Json]:
    return [call.model_dump(exclude={"tokens", "cost"}) for call in calls]


async def _keep(program: Program, spec: RunSpec, events: list[Event]) -> None:
    recorder = default_journal().begin(program, spec)
    try:
        for event in events:
            recorder.record(event)
        await recorder.flush()
    finally:
        recorder.close()
