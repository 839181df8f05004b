"""Keeps an edited row from repeating the side effects of the row that it was.

Editing a cell makes a new row, and the old one departs. What gives the edit away is a call that both make:

- A call that only one row of the graph has ever made identifies that row. Once it has departed, no other row makes
  the call unasked. A new row in the same batch takes the old answer, and any other fails.
- A call that many rows make, such as a fixed notice, identifies none. But a row that departed unfinished was most
  likely corrected, so one new row in its batch takes its answer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event
from stepwire.engine.outside import Outside
from stepwire.engine.replay import Replay
from stepwire.journal.batches import Attempt, StoredRow
from stepwire.journal.effects import acting_calls, call_digest
from stepwire.journal.store import Journal
from stepwire.runs.batch.plan import Plan, PlannedRow


class DepartedCalls:
    def __init__(self, journal: Journal, plan: Plan, *, may_repeat: bool) -> None:
        self._journal, self._may_repeat = journal, may_repeat
        self._identifying: dict[str, _Made] = {}
        self._lenders: dict[str, list[Attempt]] = {}
        """By call, the runs whose answer a new row may take, each once."""
        self._answers: defaultdict[str, list[Answer]] = defaultdict(list)
        of_departed = _by_call(plan, plan.departed)
        of_all = _by_call(plan, plan.stored_rows) if of_departed else {}
        for call, departed in of_departed.items():
            lenders = [made for made in departed if made.row.batch == plan.id and made.attempt.exists]
            makers = {made.row.own_inputs for made in of_all[call] if made.own}
            if len(makers) == 1 and (maker := next((made for made in departed if made.own), None)):
                self._identifying[call] = maker
                lenders = lenders[:1]
            else:
                borrowers = sum(not made.own for made in of_all[call])
                lenders = [made for made in lenders if made.attempt.status != "finished"][borrowers:]
            self._lenders[call] = [made.attempt for made in lenders]

    def guard(self, outside: Outside, row: PlannedRow) -> Outside:
        return _Guarded(outside, lambda call: self._in_place_of(call, row)) if self._lenders else outside

    def _in_place_of(self, call: Call, row: PlannedRow) -> Answer | None:
        """An old answer, a refusal, or None to make the call."""
        name = call_digest(call)
        maker = self._identifying.get(name)
        if maker and maker.row.own_inputs == row.stored.own_inputs:  # An identical row is a row of its own.
            return None
        if row.earlier is None and (answer := self._borrow(name)):
            return answer._replace(source="reused", usage=None)
        if maker is None or self._may_repeat:
            return None
        message = (
            f"This call was not made: run {maker.attempt.run} made the very same one, for a row that is no longer in "
            "the file and may be this one before an edit. To make it again, resume with --retry-unknown."
        )
        return Answer(None, {"kind": "unknown_outcome", "message": message}, "reused")

    def _borrow(self, call: str) -> Answer | None:
        while self._lenders.get(call):
            stored = self._journal.open(self._lenders[call].pop().run)
            made = acting_calls(stored.spec, Replay(stored.events))
            self._answers[call] += [old for effect, old in made if old and effect.call == call and effect.certain]
        return self._answers[call].pop(0) if self._answers.get(call) else None


class _Made(NamedTuple):
    """A row that has a call among its effects."""

    row: StoredRow
    attempt: Attempt
    own: bool
    """False if it only took the answer of another row."""


def _by_call(plan: Plan, rows: Iterable[StoredRow]) -> dict[str, list[_Made]]:
    found: defaultdict[str, list[_Made]] = defaultdict(list)
    for row in rows:
        effects = [(effect, attempt) for attempt in plan.attempts[row.id] for effect in plan.effects_of(attempt.run)]
        own = {effect.call for effect, _ in effects if effect.own}
        # Attempts are in order of precedence, and the first with the call is the one to keep.
        for call, attempt in {effect.call: attempt for effect, attempt in reversed(effects)}.items():
            found[call].append(_Made(row, attempt, call in own))
    return found


class _Guarded:
    def __init__(self, outside: Outside, in_place_of: Callable[[Call], Answer | None]) -> None:
        self._outside, self._in_place_of = outside, in_place_of

    def prepare(self, call: Call) -> None:
        self._outside.prepare(call)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        answer = None if call.idempotent else self._in_place_of(call)
        return answer or await self._outside.perform(call, emit)
