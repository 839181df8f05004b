"""Makes a `Run` ready on this machine: a new one, an old one carried on, or a new one from an old one's answers.

Each function raises UsageError before anything has run. Whoever gets a Run must await its `execute`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stepwire import conversations
from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.conversation_writes import CLEARED
from stepwire.engine.outside import Outside
from stepwire.engine.questions import match_answers
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import PRIVATE, RunSpec
from stepwire.errors import Failure, StorageError, UsageError
from stepwire.files import Holder
from stepwire.files.inputs import kept_inputs, may_hold_files
from stepwire.files.runs import release_unrecorded
from stepwire.graph.model import StateKey
from stepwire.graph.program import Functions, Program, from_bundle, load_program
from stepwire.journal.store import Journal, StoredRun, default_journal
from stepwire.journal.writer import RunWriter
from stepwire.reruns import answers_of, has_acted_since, offered_to, rerun_spec
from stepwire.services.dispatch import Services
from stepwire.services.secret_files import hidden_in_files
from stepwire.values import Json, to_value
from stepwire.values.files import files_in
from stepwire.values.operations import Change


def checked_inputs(program: Program, inputs: Mapping[str, object]) -> dict[str, Json]:
    """By their keys. Paths have been read by now, so an alias cannot take one past a caller's own check of them."""
    values = {}
    for name, value in program.unaliased(inputs).items():
        try:
            # Spreadsheets and data frames write 12 as 12.0, which a prompt would show.
            whole = name in program.inputs and program.inputs[name].type == "integer"
            values[name] = int(value) if whole and isinstance(value, float) and value.is_integer() else to_value(value)
        except Failure as failure:
            raise UsageError(f"The input '{name}': {failure.message}") from None
    try:
        program.check_inputs(values)
    except Failure as failure:
        raise UsageError(failure.message) from None
    return values


async def given_inputs(program: Program, spec: RunSpec) -> dict[str, Json]:
    """The inputs, checked. The run now holds each file that the spec gives it, by its path, its bytes or its value.

    So whoever starts runs for strangers must let none of those into a spec.
    """
    if spec.parent is not None:  # `rerun` has taken its files already.
        return checked_inputs(program, spec.inputs)
    holder = Holder.of_run(spec.id)
    inputs = checked_inputs(program, await _with_files(program.inputs, spec.inputs, holder))
    await _take_files([inputs, spec.remembered, spec.edits, spec.results, spec.pins], holder)
    return inputs


async def _with_files(keys: Mapping[str, StateKey], values: Mapping[str, Json], holder: Holder) -> dict[str, Json]:
    if any(may_hold_files(value, keys.get(name)) for name, value in values.items()):
        return await asyncio.to_thread(kept_inputs, keys, values, holder)
    return dict(values)


async def _take_files(value: Json, holder: Holder) -> None:
    if files := [file for file in files_in(value) if not holder.has(file)]:
        await asyncio.to_thread(holder.take, files)


@contextmanager
def released_on_error(run: str) -> Iterator[None]:
    """A run that never begins leaves no files behind."""
    try:
        yield
    except BaseException:
        with suppress(StorageError):
            Holder.of_run(run).release()
        raise


async def remembered(
    program: Program, spec: RunSpec, services: Services, journal: Journal | None = None
) -> dict[str, Json]:
    """The conversation's keys at the start of a run: those stored, over any that the spec brings."""
    values = spec.remembered
    if spec.conversation is not None and conversations.uses_conversations(program):
        stored = await conversations.load(services.store, program, spec, journal)
        values = values | stored if _joins_conversation(spec) else values
    values = {key: value for key, value in values.items() if key.removesuffix(CLEARED) in program.conversation_keys}
    for key, value in values.items():
        try:
            program.check_value(key, value)
        except UsageError as error:
            raise UsageError(f"Conversation '{spec.conversation}' does not fit this graph: {error}") from None
    return values


async def start(
    program: Program,
    spec: RunSpec,
    *,
    record: bool = True,
    services: Services | None = None,
    outside: Outside | None = None,
    journal: Journal | None = None,
    reusable: AnswerPool | None = None,
) -> Run:
    """`services` that are given stay open after the run. An `outside` answers the calls in their place."""
    used = services or Services(spec.model)
    with released_on_error(spec.id):
        spec = replace(spec, inputs=await given_inputs(program, spec))
        if outside is None:
            used.preflight(program)
            if spec.parent is None and not spec.pins:  # Otherwise the calls that need a secret may never be made.
                used.secrets.require(program)
        spec.inputs, spec.edits, spec.results, spec.pins = (
            {name: used.secrets.hide(value) for name, value in given.items()}
            for given in (spec.inputs, spec.edits, spec.results, spec.pins)
        )
        spec.inputs = await hidden_in_files(spec.inputs, used.secrets, Holder.of_run(spec.id))
        if spec.parent is None:
            store = None if spec.conversation is None else used.store
            spec = await conversations.identified(program, spec, store, journal)
        spec.remembered = await remembered(program, spec, used, journal)
    recorder = (journal or default_journal()).begin(program, spec) if record else None
    made = Run(program, spec, outside or used, recorder, reusable=reusable)
    return _equip(made, recorder, used, services is None, keeps=_joins_conversation(spec))


async def resume(
    run: str,
    answers: Mapping[str, Json] | None = None,
    *,
    retry_unknown: bool = False,
    functions: Functions | None = None,
    services: Services | None = None,
    outside: Outside | None = None,
    journal: Journal | None = None,
) -> Run:
    """Carry a run on, on the graph as it was run. Resuming a finished run gives its result again."""
    journal = journal or default_journal()
    stored, recorder = journal.claim(run)
    try:
        spec, replay = stored.spec, Replay(stored.events)
        _refuse_if_imported(stored)
        finished = replay.finished
        if not finished and (address := spec.labels.get("temporal")):
            raise UsageError(f"Run {stored.id} is on Temporal. Resume it with --temporal {address}.")
        program = from_bundle(stored.bundle, functions)
        if not finished and (lacking := set(stored.bundle.get("functions", ())) - program.functions.keys()):
            cause = f"Run {stored.id} needs functions written in Python ({', '.join(sorted(lacking))})."
            raise UsageError(f"{cause} Resume it from there, with stepwire.resume(..., graph=).")
        used = services or Services(spec.model)
        if outside is None and not finished:
            used.preflight(program)
        if not finished and spec.graph_id is None and spec.conversation is not None:
            spec = await _as_owned_now(stored, program, spec)
            await remembered(program, replace(spec, remembered={}), used, journal)
        # An evaluation held its run's side effects back, and is no longer there to do so.
        if not finished and ("evaluation" in spec.labels or has_acted_since(stored.id, journal)):
            spec = replace(spec, ask_before_effects=True)
        given = match_answers(replay.questions(), answers)
        reusable = offered_to(spec, journal)
        made = Run(
            program,
            spec,
            outside or used,
            recorder,
            replay=replay,
            reusable=reusable,
            retry_unknown=retry_unknown,
        )
    except BaseException:
        recorder.close()
        raise
    made.questions.given = {step: used.secrets.hide(value) for step, value in given.items()}
    return _equip(made, recorder, used, services is None, keeps=_joins_conversation(spec) and not finished)


async def rerun(
    run: str,
    changes: RunSpec | None = None,
    *,
    values: Mapping[str, Json] | None = None,
    program: Program | None = None,
    services: Services | None = None,
) -> Run:
    """A new run from an old one's inputs and answers, on `program`: by default the graph's file as it is now.

    `changes` may give `from_step`, `allow_effects`, `model`, `inputs`, `edits`, `results`, `pins` and `labels`.
    `values` are put in the state before `from_step`, or at the start.
    """
    stored = default_journal().open(run)
    program = program or _current_program(stored)
    replay = Replay(stored.events)
    changes = changes or RunSpec()
    holder = Holder.of_run(changes.id)
    with released_on_error(changes.id):
        # Only what is given now may name a file. The old run's inputs may have come from a stranger.
        values = await _with_files(program.keys, values or {}, holder)
        changes = replace(changes, inputs=await _with_files(program.inputs, changes.inputs, holder))
        await _take_files([values, changes.inputs, changes.edits, changes.results, changes.pins], holder)
        if Holder.of_run(stored.id).sizes():
            await asyncio.to_thread(holder.take_all, Holder.of_run(stored.id))
        spec = await _as_owned_now(stored, program, rerun_spec(stored, replay, program, changes, values))
    reusable = answers_of(stored, replay, spec)
    return await start(program, spec, services=services, reusable=reusable)


def _current_program(stored: StoredRun) -> Program:
    """The run's graph as its file is now; as it was run, if it had no file or the file is gone."""
    _refuse_if_imported(stored)
    path = stored.bundle["path"]
    return load_program(Path(path)) if path and Path(path).exists() else from_bundle(stored.bundle)


def _refuse_if_imported(stored: StoredRun) -> None:
    if stored.spec.labels.get("imported"):
        remedy = f"Rerun it on a graph of your own: stepwire rerun {stored.id} --graph FILE."
        raise UsageError(f"Run {stored.id} came from a file, so its graph is not run here. {remedy}")


async def _as_owned_now(stored: StoredRun, program: Program, spec: RunSpec) -> RunSpec:
    """`spec`, with the keys and memory of a stored run, which may be from a file or from release 0.2.0."""
    old, journal = stored.spec, stored.journal
    if old.labels.get("imported"):  # What a file says must not open another graph's memory.
        return await conversations.identified(program, spec, journal=journal)
    graph_id = journal.summary(stored.id).graph_id
    if graph_id is None and old.conversation is not None and not old.conversation.startswith(PRIVATE):
        graph_id = await conversations.graph_id(program, journal=journal)
    return replace(spec, graph_id=graph_id, first_run=old.first_run)


def _joins_conversation(spec: RunSpec) -> bool:
    """Whether the run reads and writes its conversation's keys. A rerun works on a copy of them as they once were."""
    return spec.parent is None or spec.takes_over


def _equip(run: Run, recorder: RunWriter | None, services: Services, owns_services: bool, keeps: bool) -> Run:
    program, spec = run.program, run.spec

    async def keep_conversation(changes: list[Change]) -> None:
        if keeps and spec.conversation is not None:
            await conversations.keep(services.store, program, spec, changes)

    async def clean_up(outputs: dict[str, Json]) -> None:
        if recorder:
            recorder.close()
        else:
            release_unrecorded(spec.id, outputs)
        if owns_services:
            await services.aclose()

    run.keep_conversation, run.clean_up = keep_conversation, clean_up
    return run
