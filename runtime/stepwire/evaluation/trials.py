"""Runs one graph on one sample: a variant through the case's turns, or a judge on what came of that.

A trial is *kept* if an earlier evaluation ran the same graph on the same inputs, and each of its answers would be
reused. Running it again could only give the same result, so the earlier runs stand for it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import version

from stepwire import launch
from stepwire.engine.calls import Answer, Call, callee
from stepwire.engine.events import CallStarted, Event, node_path
from stepwire.engine.labels import Labels
from stepwire.engine.outside import Outside
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import ErrorInfo, Failure, StorageError
from stepwire.evaluation.calls import CallRules, Sample, TrialCalls
from stepwire.evaluation.earlier import Earlier, note_cut_off
from stepwire.evaluation.mocks import split_mocks
from stepwire.evaluation.outcome import Outcome, Turn, is_reusable, origin_of
from stepwire.evaluation.people import People
from stepwire.evaluation.results import NEEDS_A_MOCK, Case
from stepwire.evaluation.spending import OVER_BUDGET
from stepwire.graph.file import ONLY_DRAWN
from stepwire.graph.program import Program
from stepwire.journal.evaluations import Progress
from stepwire.journal.store import Journal
from stepwire.journal.trace import TracedCall
from stepwire.services.dispatch import Services
from stepwire.services.store.conversations import Inheritance
from stepwire.values import Json, digest
from stepwire.values.operations import Change, Op
from stepwire.values.requests import ASKS_A_PERSON, CallKind


class CutShort(Exception):
    """The evaluation was stopped, or its budget is spent, before the trial had ended."""


@dataclass
class Subject:
    """What is tried: a variant or a judge."""

    program: Program
    services: Services
    outside: Outside
    is_judge: bool = False
    tool_lists: dict[str, Json] = field(default_factory=dict)
    """What its agents are offered today, by the request for that."""

    @cached_property
    def content(self) -> str:
        """Another release may run the same graph otherwise."""
        files = self.program.bundle()["files"].values()
        graphs = [{key: part for key, part in file.items() if key not in ONLY_DRAWN} for file in files]
        return digest([version("stepwire"), graphs])

    @cached_property
    def is_all_built_in(self) -> bool:
        """The code of a node type from elsewhere may have changed."""
        return all(type(node).__module__.startswith("stepwire.") for node in self.program.family_nodes)


class Trials:
    def __init__(self, rules: CallRules, journal: Journal | None) -> None:
        """Without a journal, nothing is recorded."""
        self._rules, self._journal = rules, journal
        self._live: set[Run] = set()
        self.watch: Callable[[Run], None] = lambda _: None
        self.progress = Progress()
        """What has yet to be stored."""
        self.is_stopping = False

    def stop(self) -> None:
        self.is_stopping = True
        for run in self._live:
            run.wind_down()

    def key(self, subject: Subject, case: Case, repeat: int) -> str:
        given = case.key, repeat, case.turns, case.answers, case.mocks, case.remembered
        return digest([self._rules.graph_id, subject.content, subject.services.model, given])

    async def outcome(self, subject: Subject, case: Case, sample: Sample, labels: Labels) -> Outcome:
        """`case` is the sample's own, or what a judge is given. Raises CutShort."""
        key, earlier = self.key(subject, case, sample.repeat), self._rules.earlier
        outcome = await self._kept(earlier, key, subject) if earlier and subject.is_all_built_in else None
        if outcome:
            for turn in outcome.turns:
                self._list(turn, subject)
        else:
            own: Labels = {"trial_key": key} if self._rules.allow_effects else {}
            outcome = await self._run_turns(subject, case, sample, labels | own)
        self.progress.trials[key] = outcome.runs
        return outcome

    async def _kept(self, earlier: Earlier, key: str, subject: Subject) -> Outcome | None:
        outcome = Outcome(kept=True)
        for stored in earlier.runs_of_trial(key):
            turn = Turn(stored.id, subject.program, stored.events)
            if effect := turn.cut_off_effect:
                outcome.add(turn)
                outcome.error = _unknown_outcome(effect, turn.run)
                return outcome
            if turn.ended is None or turn.ended.status not in ("finished", "failed"):
                return None
            if (error := turn.ended.error) and (subject.is_judge or error["kind"] == NEEDS_A_MOCK):
                return None
            for call in turn.calls:
                if not await _holds(call, turn, subject, earlier):
                    return None
            outcome.add(turn)
        return outcome if outcome.turns else None

    async def _run_turns(self, subject: Subject, case: Case, sample: Sample, labels: Labels) -> Outcome:
        program, services, outcome = subject.program, subject.services, Outcome()
        pins, tools = split_mocks(case.mocks, program) if case.mocks else ({}, {})
        calls, people = TrialCalls(self._rules, sample, program, subject.outside, tools), People(case.answers)
        chat = _Chat(subject, calls.memory_address) if case.turns[1:] and program.conversation_keys else None
        for inputs in case.turns:
            spec = RunSpec(inputs=inputs, model=services.model, remembered=case.remembered, pins=pins, labels=labels)
            if chat:
                spec.remembered = await chat.keys(case.remembered)
            run = await launch.start(
                program, spec, record=bool(self._journal), services=services, outside=calls, journal=self._journal
            )
            if chat:
                run.keep_conversation = partial(chat.keep, run.id)
            people.attend(run)
            outcome.add(turn := await self._execute(run, subject))
            outcome.error = people.failure or outcome.error
            if outcome.error and outcome.error["kind"] == "storage":
                raise StorageError(outcome.error["message"])
            if outcome.error["kind"] == OVER_BUDGET if outcome.error else not turn.finished:
                raise CutShort
            if outcome.error:
                break
        return outcome

    async def _execute(self, run: Run, subject: Subject) -> Turn:
        events: list[Event] = []
        run.listen(events.append)
        self.watch(run)
        self._live.add(run)
        try:
            if self.is_stopping:
                run.stop()
            await run.execute()
        finally:
            self._live.remove(run)
            self._list(turn := Turn(run.id, subject.program, events), subject)
            note_cut_off(turn, run.spec.labels, self.progress)
        return turn

    def _list(self, turn: Turn, subject: Subject) -> None:
        self.progress.verdicts.setdefault(turn.run, None)
        # A judge is no sample of the graph, so one that gave no verdict is asked again.
        if not (subject.is_judge and turn.ended and turn.ended.error):
            self.progress.answers += turn.answer_places()


def _unknown_outcome(call: CallStarted, run: str) -> ErrorInfo:
    cause = f"The call of {callee(call.kind, call.request)} was cut off in an earlier evaluation, and may have acted."
    cure = f"If it is safe to make again, delete the run {run}, or evaluate afresh."
    return {"node": node_path(call.step), "kind": "unknown_outcome", "message": f"{cause} {cure}", "step": call.step}


async def _holds(traced: TracedCall, turn: Turn, subject: Subject, earlier: Earlier) -> bool:
    """Whether the call would be given the same answer today."""
    started, answer = traced.started, traced.answer
    if started.kind in ASKS_A_PERSON:
        return True
    if answer and not is_reusable(started, answer, turn.finished):
        return False
    if answer and started.kind != CallKind.DESCRIBE and not origin_of(answer):
        return answer.error is None
    program = subject.program.around(node_path(started.step))
    call = Call(started.kind, started.request, started.step, program, started.idempotent, run=turn.run)
    try:
        subject.services.prepare(call)
    except Failure:
        return False
    if answer is None:  # It was cancelled, by a time limit or another branch's failure.
        return call.version == started.version
    if started.kind == CallKind.DESCRIBE:
        if (request := digest([program.key, call.request])) not in subject.tool_lists:
            subject.tool_lists[request] = (await subject.services.perform(call, lambda _: None)).value
        return bool(subject.tool_lists[request] == answer.value)
    if call.version != started.version or not call.is_current:
        return call.version == started.version
    dated: Answer = earlier.answers_in(turn.run).get((started.step, started.number), answer)
    return await call.is_current(dated)


class _Chat:
    """Carries the conversation's keys from turn to turn, in the evaluation's scratch store."""

    def __init__(self, subject: Subject, name: str) -> None:
        self._conversations, self._program, self._name = subject.services.store.conversations, subject.program, name
        self._has_begun = False

    async def keys(self, at_first: dict[str, Json]) -> dict[str, Json]:
        if not self._has_begun:
            self._has_begun = True
            await self._conversations.create(self._name, self._program.name, self._name, Inheritance())
            await self.keep(self._name, [(key, Op.SET, value) for key, value in at_first.items()])
        return await self._conversations.load(self._name, self._name)

    async def keep(self, run: str, changes: list[Change]) -> None:
        await self._conversations.apply(self._name, self._name, run, changes, self._program.keys)
