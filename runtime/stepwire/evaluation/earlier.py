"""Finds what earlier evaluations of a graph have run and been answered."""

from __future__ import annotations

from collections.abc import Set
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from stepwire.engine.calls import Answer
from stepwire.engine.labels import Labels
from stepwire.engine.replay import CallId, Replay
from stepwire.errors import StepwireError
from stepwire.evaluation.outcome import Turn
from stepwire.evaluation.stored import is_going
from stepwire.journal.evaluations import AnswerPlace, Progress
from stepwire.journal.groups import runs_in
from stepwire.journal.store import Journal, StoredRun
from stepwire.reruns import date_reads

_OPEN_RUNS = 64


class Found(NamedTuple):
    answer: Answer
    run: str
    """Holds the answer's files."""


class Earlier:
    def __init__(self, journal: Journal, case_keys: Set[str]) -> None:
        self._journal, self._tables, self._case_keys = journal, journal.evaluations, case_keys
        self._ownerless: dict[str, list[AnswerPlace]] = {}
        self.answers_in = lru_cache(_OPEN_RUNS)(self._answers_in)

    def answer(self, request: str, case_key: str, may_adopt: bool) -> Found | None:
        """A case gets its own answer, so that no two cases share one sample.

        Failing that, it may adopt the answer of a case that is gone, which is most often itself before an edit.
        """
        place = self._tables.answer_to(request, case_key) or (self._adopt(request) if may_adopt else None)
        if place and (answer := self.answers_in(place.run).get((place.step, place.number))):
            return Found(answer, place.run)
        return None

    def has_trial(self, key: str) -> bool:
        return bool(self._tables.runs_of_trial(key))

    def runs_of_trial(self, key: str) -> list[StoredRun]:
        try:
            return [self._journal.open(run) for run in self._tables.runs_of_trial(key)]
        except StepwireError:  # One was deleted, or is damaged.
            return []

    def _adopt(self, request: str) -> AnswerPlace | None:
        if (places := self._ownerless.get(request)) is None:
            places = [place for place in self._tables.answers_to(request) if place.case_key not in self._case_keys]
            self._ownerless[request] = places
        return places.pop() if places else None

    def _answers_in(self, run: str) -> dict[CallId, Answer]:
        try:
            stored = self._journal.open(run)
        except StepwireError:
            return {}
        date_reads(stored, replay := Replay(stored.events))
        return replay.answers


def note_cut_off(turn: Turn, labels: Labels, progress: Progress) -> None:
    """A run whose side effect was cut off stands for its trial, so that no later evaluation has that effect again."""
    if "trial_key" in labels and turn.cut_off_effect:
        progress.trials[labels["trial_key"]] = [turn.run]


def recover_killed(journal: Journal, graph_id: str) -> None:
    """List the answers of evaluations whose process died before it could."""
    tables = journal.evaluations
    for killed in tables.listed(graph_id=graph_id, status="running"):
        if is_going(killed, journal):
            continue
        progress, listed = Progress(), tables.runs_used_by([killed.id])
        for run in reversed(runs_in(journal, killed.id)):
            if run not in listed:
                with suppress(StepwireError):
                    stored = journal.open(run)
                    turn = Turn(run, stored.program, stored.events)
                    progress.answers += turn.answer_places()
                    progress.verdicts[run] = None
                    note_cut_off(turn, stored.spec.labels, progress)
        with journal.transaction():
            tables.add(killed.id, progress)
            tables.put(killed._replace(status="stopped", owner=None))
