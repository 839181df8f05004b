"""Keeps an edited row from repeating the side effects of the row that it was.

Editing a cell makes a new row, and the old one departs. What gives the edit away is a call: if only one row of this
graph has ever made it, and that row has departed, a row that now makes the very same call is most likely that row.
A call that many rows make, such as a fixed notice, says nothing, and is left alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from stepwire.engine.calls import Answer, Call, Outside
from stepwire.engine.events import Event
from stepwire.engine.replay import Replay
from stepwire.journal.batches import Attempt, StoredRow
from stepwire.journal.effects import acting_calls, call_digest
from stepwire.journal.store import Journal
from stepwire.runs.batch.plan import Plan, PlannedRow


class DepartedCalls:
    """The calls that only a departed row has made."""

    def __init__(self, journal: Journal, plan: Plan, *, may_repeat: bool) -> None:
        self._journal, self._batch, self._may_repeat = journal, plan.id, may_repeat
        self._made: dict[str, tuple[StoredRow, Attempt]] = {}
        self._answers: dict[str, list[Answer]] = {}
        for row in plan.departed:
            for attempt in plan.attempts[row.id]:
                self._made |= {effect.call: (row, attempt) for effect in plan.effects_of(attempt.run) if effect.own}
        makers: defaultdict[str, set[str]] = defaultdict(set)
        for row in plan.stored_rows if self._made else ():
            for attempt in plan.attempts[row.id]:
                for effect in plan.effects_of(attempt.run):
                    if effect.own:
                        makers[effect.call].add(row.own_inputs)
        self._made = {call: made for call, made in self._made.items() if len(makers[call]) == 1}

    def guard(self, outside: Outside, row: PlannedRow) -> Outside:
        return _Guarded(outside, lambda call: self._in_place_of(call, row)) if self._made else outside

    def _in_place_of(self, call: Call, row: PlannedRow) -> Answer | None:
        """The old answer, if the batch that had the departed row is being resumed. Otherwise a refusal."""
        name = call_digest(call)
        if name not in self._made:
            return None
        departed, attempt = self._made[name]
        if departed.own_inputs == row.stored.own_inputs:  # An identical row is a row of its own.
            return None
        if row.earlier is None and departed.batch == self._batch and (answers := self._unused(name, attempt)):
            return answers.pop(0)._replace(source="reused", usage=None)
        if self._may_repeat:
            return None
        message = (
            f"This call was not made: run {attempt.run} made the very same one, for a row that is no longer in the "
            "file and may be this one before an edit. To make it again, resume with --retry-unknown."
        )
        return Answer(None, {"kind": "unknown_outcome", "message": message}, "reused")

    def _unused(self, name: str, attempt: Attempt) -> list[Answer]:
        if name not in self._answers and attempt.exists:
            stored = self._journal.open(attempt.run)
            made = acting_calls(stored.spec, Replay(stored.events))
            self._answers[name] = [
                answer for effect, answer in made if answer and effect.call == name and effect.certain
            ]
        return self._answers.get(name, [])


class _Guarded:
    def __init__(self, outside: Outside, in_place_of: Callable[[Call], Answer | None]) -> None:
        self._outside, self._in_place_of = outside, in_place_of

    def prepare(self, call: Call) -> None:
        self._outside.prepare(call)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        answer = None if call.idempotent else self._in_place_of(call)
        return answer or await self._outside.perform(call, emit)
