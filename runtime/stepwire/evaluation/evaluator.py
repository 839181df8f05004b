"""Carries an evaluation out: makes each cell, scores it and stores it.

There is no resuming. An evaluation that was stopped is carried on by another, which keeps all that was done.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing, suppress

from stepwire import conversations
from stepwire.engine.labels import Labels
from stepwire.engine.run import Run
from stepwire.engine.spec import new_run_id
from stepwire.evaluation.bench import Bench, MakeServices
from stepwire.evaluation.calls import Sample
from stepwire.evaluation.prices import require_prices
from stepwire.evaluation.results import Cell, Evaluation, Heading, Options
from stepwire.evaluation.stored import Recorder, apply_marks
from stepwire.evaluation.suite import Suite
from stepwire.evaluation.summary import means
from stepwire.evaluation.trials import CutShort
from stepwire.journal.evaluations import Progress
from stepwire.journal.store import default_journal
from stepwire.services.dispatch import Services

_SAVE_EVERY_SECONDS = 1.0
_AT_ONCE_WITHOUT_CALLS = 64
"""Such runs wait only for the disk, and those that end together share a commit."""


class Evaluator:
    """Make one with `begin`, and then await `execute` once."""

    def __init__(self, bench: Bench, options: Options, graph_id: str) -> None:
        self._bench, self._options, suite = bench, options, bench.suite
        heading = Heading(
            id=new_run_id(),
            file=str(suite.path),
            graph=str(suite.program.root_path),
            graph_id=graph_id,
            name=suite.name,
            started=time.time(),
            status="running",
            case_count=len(suite.cases),
            repeats=suite.file.repeats,
            variants=suite.variant_settings,
            scores=suite.scores,
            require=suite.file.require,
            notes=list(suite.notes),
        )
        self.evaluation = Evaluation(heading, suite.cases)
        """It fills as the cells are done."""
        journal = default_journal()
        self._marks = journal.evaluations.marks(graph_id)
        self._recorder = Recorder(journal, self.evaluation)

    @classmethod
    async def begin(cls, suite: Suite, options: Options, make_services: MakeServices = Services) -> Evaluator:
        """Store the evaluation, or raise UsageError."""
        graph_id = await conversations.graph_id(suite.program)
        bench = Bench(suite, options, graph_id, default_journal(), make_services)
        try:
            if options.budget is not None:
                require_prices(bench.subjects)
            await bench.scorer.load_functions()
            return cls(bench, options, graph_id)
        except BaseException:
            await bench.aclose()
            raise

    async def execute(
        self, on_cell: Callable[[Cell], None] = lambda _: None, watch: Callable[[Run], None] = lambda _: None
    ) -> Evaluation:
        """`watch` is given each run before it is executed. Cancelling this stops the runs, and keeps their answers."""
        bench, heading = self._bench, self.evaluation.heading
        bench.trials.watch = watch
        # A case's variants come together, so that a slow minute at the provider falls on all of them alike.
        cells = ((sample, variant) for sample in bench.samples() for variant in bench.variants)
        at_once = self._options.concurrency if bench.suite.makes_calls else _AT_ONCE_WITHOUT_CALLS
        workers = [asyncio.create_task(self._work(cells, on_cell)) for _ in range(min(at_once, heading.cell_count))]
        try:
            async with aclosing(bench):
                await self._wait_for(workers)
        finally:
            self._end()
        return self.evaluation

    def stop(self) -> None:
        """Begin no more calls. Those that are under way may end, so that nothing which was paid for is lost."""
        self._bench.trials.stop()

    async def _wait_for(self, workers: list[asyncio.Task[None]]) -> None:
        try:
            working = set(workers)
            while working:
                ended, working = await asyncio.wait(
                    working, timeout=_SAVE_EVERY_SECONDS, return_when=asyncio.FIRST_EXCEPTION
                )
                for worker in ended:
                    worker.result()
                self._save()
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, cells: Iterator[tuple[Sample, str]], on_cell: Callable[[Cell], None]) -> None:
        bench = self._bench
        for sample, variant in cells:
            if bench.trials.is_stopping or bench.spending.is_exhausted:
                return
            with suppress(CutShort):
                on_cell(await self._cell(sample, variant))
            await asyncio.sleep(0)  # Kept cells never wait, and Ctrl-C must get through.

    async def _cell(self, sample: Sample, variant: str) -> Cell:
        evaluation = self.evaluation
        labels: Labels = {"evaluation": evaluation.heading.id, "variant": variant, "case": sample.case.name}
        cell, outcome = await self._bench.run(sample, variant, labels)
        await self._bench.scorer.score(cell, sample, outcome, labels)
        apply_marks(evaluation, [cell], self._marks)
        evaluation.cells.append(cell)
        self._bench.trials.progress.verdicts |= dict.fromkeys(cell.runs, cell.verdict)
        return cell

    def _save(self) -> None:
        self._recorder.save(self._bench.trials.progress)
        self._bench.trials.progress = Progress()

    def _end(self) -> None:
        heading = self.evaluation.heading
        unfinished = len(self.evaluation.cells) < heading.cell_count
        heading.status = "over_budget" if self._bench.spending.is_exhausted else "stopped" if unfinished else "finished"
        heading.means = means(self.evaluation)
        with closing(self._recorder):
            self._save()
