"""Standing consent: the user's leave for one node to make one kind of side effect in reruns, without being asked.

It only answers the question that a rerun or fork asks before a side effect. It never answers a `human` node or an
agent's `approve`, nor anything in a run where a pinned answer stands in for a person.
"""

from __future__ import annotations

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from stepwire.engine.events import CallEnded, CallStarted, Event, Waiting, node_path
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import Program
from stepwire.values import Json
from stepwire.values.requests import CallKind


class Consent(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    at: str
    """The node's path, such as `refund/pay`."""
    call: str
    """A tool's name, or an operation on memory such as `remember (shared memory)`."""


def consent_for(question: CallStarted, program: Program, spec: RunSpec) -> Consent | None:
    """The standing consent that would answer this call, if any can."""
    if question.kind != CallKind.APPROVAL or question.number >= 0 or not spec.parent or spec.ask_before_effects:
        return None
    call = _name_of(question.request["call"])
    return Consent(at=_node_around(question.step, program), call=call) if call else None


def _name_of(request: Json) -> str | None:
    match request:
        case {"tool": str(tool), "fallbacks": {"tools": [*others]}}:
            return " or ".join([tool, *others])
        case {"tool": str(tool)}:
            return tool
        case {"op": str(operation), "scope": str(scope)}:
            return f"{operation} ({scope} memory)"
    return None


def _node_around(step: str, program: Program) -> str:
    """The path of the step's node. For an agent's call, that is the agent."""
    return program.trail(node_path(step))[-1].path


class StandingConsents:
    """Says yes to the questions of one run that the consents cover. Make one before the run's `execute`."""

    def __init__(self, run: Run, given: Iterable[Consent]) -> None:
        self._run, self._given = run, frozenset(given)
        self._wanted: dict[str, Consent] = {}
        """By step, for each question that has no answer yet."""
        run.listen(self._notice)

    def replace(self, given: Iterable[Consent]) -> None:
        self._given = frozenset(given)
        for step in list(self._wanted):
            self._answer(step)

    def _notice(self, event: Event) -> None:
        if type(event) is CallStarted and (consent := consent_for(event, self._run.program, self._run.spec)):
            self._wanted[event.step] = consent
        elif type(event) is CallStarted or type(event) is CallEnded:
            self._wanted.pop(event.step, None)
        elif type(event) is Waiting:
            self._answer(event.step)

    def _answer(self, step: str) -> None:
        if self._wanted.get(step) in self._given and self._run.questions.is_open(step):
            self._run.answer(step, "yes")
