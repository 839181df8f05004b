"""What making a suite's cells takes: services, trials and scores. An estimate uses it too, with stand-ins."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TypeAlias

from stepwire.engine.labels import Labels
from stepwire.engine.outside import Outside
from stepwire.evaluation.calls import CallRules, Sample
from stepwire.evaluation.earlier import Earlier, recover_killed
from stepwire.evaluation.outcome import Outcome
from stepwire.evaluation.results import Cell, Options
from stepwire.evaluation.scoring import Scorer
from stepwire.evaluation.spending import Spending
from stepwire.evaluation.suite import Suite
from stepwire.evaluation.trials import Subject, Trials
from stepwire.graph.program import Program
from stepwire.journal.store import Journal
from stepwire.services.dispatch import Services
from stepwire.services.store import Store, scratch_store

MakeServices: TypeAlias = Callable[[str | None], Services]
"""Is given the model for nodes that name none."""


class Bench:
    """Making one raises UsageError for a graph that must not start. Close it afterwards."""

    def __init__(
        self,
        suite: Suite,
        options: Options,
        graph_id: str,
        journal: Journal,
        make_services: MakeServices,
        stand_in: Callable[[Services], Outside] | None = None,
    ) -> None:
        """With a `stand_in` for the services, no run is recorded."""
        self.suite, self._make_services, self._stand_in = suite, make_services, stand_in
        self._closing = AsyncExitStack()
        self._services: dict[str | None, Services] = {}
        recover_killed(journal, graph_id)
        self.earlier = None if options.fresh else Earlier(journal, suite.case_keys)
        self.spending = Spending(options.budget, options.max_calls)
        rules = CallRules(graph_id, self.earlier, self.spending, options.allow_effects)
        self.trials = Trials(rules, None if stand_in else journal)
        self.variants = {name: self._subject(one, suite.model_of(name)) for name, one in suite.variants.items()}
        self._hide_secrets()
        self._closing.push_async_callback((scoring := make_services(None)).aclose)
        self.scorer = Scorer(suite, self.trials, scoring, partial(self._subject, model=suite.model, is_judge=True))

    @property
    def subjects(self) -> list[Subject]:
        return [*self.variants.values(), *self.scorer.judges.values()]

    def samples(self) -> Iterator[Sample]:
        """A whole round of the cases comes before any repeat, so that a part of the results is of most use."""
        for repeat in range(self.suite.file.repeats):
            for number, case in enumerate(self.suite.cases):
                yield Sample(number, case, repeat)

    async def run(self, sample: Sample, variant: str, labels: Labels) -> tuple[Cell, Outcome]:
        """The cell has no scores yet. Raises CutShort."""
        outcome = await self.trials.outcome(self.variants[variant], sample.case, sample, labels)
        cell = Cell(sample.number, variant, sample.repeat, outcome.runs, outcome.outputs, outcome.error)
        cell.path, cell.usage, cell.seconds = outcome.path, outcome.usage, outcome.seconds
        cell.calls_made, cell.calls_reused, cell.spent = outcome.calls_made, outcome.calls_reused, outcome.spent
        cell.fallbacks = outcome.fallbacks
        return cell, outcome

    async def aclose(self) -> None:
        await self._closing.aclose()

    def _hide_secrets(self) -> None:
        """The cases are stored and reported, and a cell of their table may hold a secret's value."""
        for secrets in (one.secrets for one in self._services.values() if one.secrets.any_known):
            for case in self.suite.cases:
                for name in ("name", "row", "turns", "answers", "mocks", "remembered"):
                    setattr(case, name, secrets.hide(getattr(case, name)))

    @cached_property
    def _store(self) -> Store:
        return self._closing.enter_context(scratch_store())

    def _subject(self, program: Program, model: str | None, is_judge: bool = False) -> Subject:
        if (services := self._services.get(model)) is None:
            services = self._services[model] = self._make_services(model)
            services.store = self._store
            self._closing.push_async_callback(services.aclose)
        services.preflight(program)
        return Subject(program, services, self._stand_in(services) if self._stand_in else services, is_judge)
