"""The process that reads, runs and sums up evaluations for the studio: `python -m stepwire.evaluation.worker`.

It holds one evaluation, which it has run or loaded, and answers questions about that. So the window does no work that
grows with the number of cells. Only estimates, `evaluate` and `run_batch` run a graph's or a score's code.
"""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import IO, Literal

from pydantic import validate_call
from pydantic_core import from_json, to_json

from stepwire.child_process import streams_to_parent
from stepwire.engine.events import Event, Progress
from stepwire.errors import Failure, StepwireError, UsageError
from stepwire.evaluation import batch_cells, cases, stored
from stepwire.evaluation.capture import Capture, capture
from stepwire.evaluation.confusion import Confusion, confusion_of
from stepwire.evaluation.divergence import Parting, partings_of
from stepwire.evaluation.estimate import estimate
from stepwire.evaluation.evaluator import Evaluator
from stepwire.evaluation.file import beside, parse_evaluation
from stepwire.evaluation.filters import cases_with
from stepwire.evaluation.protocol import BatchSource, Figures, Part, Source, TableHeader
from stepwire.evaluation.results import Case, Cell, Estimate, Evaluation, Heading, Options
from stepwire.evaluation.suite import Suite, load_suite
from stepwire.evaluation.summary import summarize
from stepwire.evaluation.table import as_table
from stepwire.evaluation.wording import caveats
from stepwire.graph.program import Program, build_program
from stepwire.home import write_atomically, writing
from stepwire.journal.store import default_journal
from stepwire.runs.batch import results as batch_results
from stepwire.runs.batch.batch import Batch, BatchOptions
from stepwire.runs.batch.plan import Mode
from stepwire.runs.batch.rows import read_rows
from stepwire.runs.launcher import HostedRun
from stepwire.services import documents
from stepwire.tables import as_csv
from stepwire.values import Json

_AT_ONCE = 100
"""Cases or cells in one line, which the window reads in a millisecond or two."""
_GATHERING_SECONDS = 0.03


class Worker:
    """Its public methods are the requests. `tell` sends a part of the answer to the one in hand."""

    def __init__(self) -> None:
        self._evaluation: Evaluation | None = None
        self._earlier: Evaluation | None = None
        self._rows: list[batch_results.RowResult] = []
        self._work: asyncio.Future[object] | None = None
        self._wind_down: Callable[[], None] = lambda: None

    async def check(self, tell: Teller, source: Source) -> None:
        """Refuses an evaluation that cannot run."""
        _suite(source)

    async def estimate(self, tell: Teller, source: Source, options: Options) -> Estimate:
        return await estimate(_suite(source), options)

    async def header(self, tell: Teller, source: Source, table: Path) -> TableHeader:
        return _header(table, _program(source), source.document.get("sheet"))

    async def batch_header(self, tell: Teller, source: BatchSource) -> TableHeader:
        return _header(source.table, build_program(source.graph, source.path), None)

    async def table(self, tell: Teller, source: Source, name: str) -> None:
        """The cases in one of the evaluation's tables, without what all cases share."""
        file = parse_evaluation(source.document, source.path)
        file = file.model_copy(update={"cases": name, "answers": {}, "mocks": {}})
        tell.everything(cases.read_cases(file, source.path, _program(source), lambda note: None))

    async def capture(self, tell: Teller, run: str) -> Capture:
        return capture(default_journal(), run)

    async def headings(self, tell: Teller, file: Path) -> list[Heading]:
        return stored.list_evaluations(file)

    async def load(self, tell: Teller, evaluation: str, as_baseline: bool = False) -> None:
        loaded = stored.load_evaluation(evaluation)
        if as_baseline:
            self._earlier = loaded
        else:
            self._evaluation = loaded
        tell.evaluation(loaded)

    async def delete(self, tell: Teller, evaluation: str) -> None:
        stored.delete_evaluation(evaluation)

    async def evaluate(self, tell: Teller, source: Source, options: Options) -> Heading:
        evaluator = await Evaluator.begin(_suite(source), options)
        self._evaluation = evaluator.evaluation
        tell.evaluation(evaluator.evaluation)
        await self._until_stopped(evaluator.execute(on_cell=tell.cell, watch=tell.watch), evaluator.stop)
        return evaluator.evaluation.heading

    async def run_batch(
        self, tell: Teller, source: BatchSource, mode: Literal["new", "resume", "fresh"] | None
    ) -> Heading:
        """Without a `mode`, the rows are only read."""
        program, notes = build_program(source.graph, source.path), list[str]()
        rows = read_rows(str(source.table), program, {}, notes.append, columns=source.columns)
        shown = batch_cells.evaluation_of(program, source.table, rows, notes)
        batch = mode and await Batch.begin(program, rows, BatchOptions(Mode[mode.upper()], watch=tell.watch))
        self._evaluation, self._rows = shown, []
        shown.heading.status = "running" if batch else "stopped"
        tell.evaluation(shown)

        def report(row: batch_results.RowResult) -> None:
            self._rows.append(row)
            shown.cells.append(cell := batch_cells.cell_of(row))
            tell.cell(cell)

        if batch:
            await self._until_stopped(batch.execute(report), batch.wind_down)
            shown.heading.status = "finished" if len(shown.cells) == len(rows) else "stopped"
        return shown.heading

    async def estimate_batch(self, tell: Teller, source: BatchSource) -> Estimate:
        program = build_program(source.graph, source.path)
        rows = read_rows(str(source.table), program, {}, lambda note: None, columns=source.columns)
        return await estimate(batch_cells.suite_of(program, source.table, rows), Options(fresh=True))

    async def stop(self, tell: Teller, at_once: bool) -> None:
        """Unless `at_once`, what is under way may end first."""
        self._wind_down()
        if self._work and at_once:
            self._work.cancel()

    async def figures(self, tell: Teller, baseline: str, is_earlier: bool) -> Figures:
        """`baseline` is a variant: of this evaluation, or of the one that was loaded as a baseline."""
        earlier = self._earlier if is_earlier else None
        summary = summarize(self._held, (earlier or self._held, baseline))
        return Figures(
            summary.variants,
            summarize(earlier).variants[baseline] if earlier else None,
            summary.agreement,
            caveats(summary) if self._held.heading.id else [],
        )

    async def confusion(self, tell: Teller, variant: str, score: str) -> Confusion:
        return confusion_of(self._held, variant, score) or Confusion([], 0, [])

    async def partings(self, tell: Teller, variant: str) -> list[Parting]:
        return partings_of(self._held, variant)

    async def search(self, tell: Teller, text: str) -> list[int]:
        return cases_with(self._held, text)

    async def mark(self, tell: Teller, cell: tuple[int, str, int], score: str, mark: bool | None) -> list[Cell]:
        """`cell` is a case, a variant and a repeat. Gives the cells that the mark holds for."""
        found = next(one for one in self._held.cells if (one.case, one.variant, one.repeat) == cell)
        return list(stored.set_mark(self._held, found, score, mark))

    async def save_report(self, tell: Teller, path: Path) -> None:
        from stepwire.evaluation.report import html_report

        with writing(path):
            write_atomically(path, html_report(summarize(self._held)).encode())

    async def save_table(self, tell: Teller, path: Path) -> None:
        rows = sorted(self._rows, key=lambda row: row.number)
        table = as_table(self._held) if self._held.heading.id else batch_results.as_table(rows)
        with writing(path):
            write_atomically(path, documents.as_workbook(table) if path.suffix.lower() == ".xlsx" else as_csv(table))

    @property
    def _held(self) -> Evaluation:
        if not self._evaluation:
            raise UsageError("These results are no longer open. Open them again.")
        return self._evaluation

    async def _until_stopped(self, work: Awaitable[object], wind_down: Callable[[], None]) -> None:
        self._work, self._wind_down = asyncio.ensure_future(work), wind_down
        with suppress(asyncio.CancelledError):
            await self._work


def _suite(source: Source) -> Suite:
    return load_suite(source.path, source.document, graph=source.graph)


def _program(source: Source) -> Program:
    return build_program(source.graph, beside(source.path, source.document["graph"]))


def _header(table: Path, program: Program, sheet: str | None) -> TableHeader:
    columns = cases.table_header(table, program, sheet)
    return TableHeader(columns, cases.unmatched_inputs(columns, program))


class Teller:
    """Sends the parts of one request's answer."""

    def __init__(self, send: Callable[[Part], None]) -> None:
        self._send = send
        self._cells: list[Cell] = []

    def evaluation(self, evaluation: Evaluation) -> None:
        self._send(Part(evaluation.heading))
        self.everything(evaluation.cases, evaluation.cells)

    def everything(self, cases: Sequence[Case], cells: Sequence[Cell] = ()) -> None:
        for start in range(0, len(cases), _AT_ONCE):
            self._send(Part(cases=list(cases[start : start + _AT_ONCE])))
        for start in range(0, len(cells), _AT_ONCE):
            self._send(Part(cells=list(cells[start : start + _AT_ONCE])))

    def cell(self, cell: Cell) -> None:
        """Those that end close together go in one line."""
        if not self._cells:
            asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self.flush)
        self._cells.append(cell)
        if len(self._cells) == _AT_ONCE:
            self.flush()

    def flush(self) -> None:
        cells, self._cells = self._cells, []
        if cells:
            self._send(Part(cells=cells))

    def watch(self, run: HostedRun) -> None:
        run.listen(self._hear)

    def _hear(self, event: Event) -> None:
        if type(event) is Progress:
            self._send(Part(doing=event.text + (f" ({event.done / event.total:.0%})" if event.total else "")))


async def _answer(worker: Worker, request: dict[str, Json], outgoing: IO[bytes]) -> None:
    def send(**message: object) -> None:
        outgoing.write(to_json({"id": number, **message}) + b"\n")
        outgoing.flush()

    number, tell = request.pop("id"), Teller(lambda part: send(part=part))
    try:
        method = validate_call(config={"arbitrary_types_allowed": True})(getattr(worker, request.pop("do")))
        value = await method(tell, **request)
        tell.flush()
        send(value=value)
    except (StepwireError, Failure) as error:
        tell.flush()
        send(refusal=str(error))
    except Exception as error:
        logging.getLogger("stepwire").exception("A request from the studio failed.")
        send(refusal=f"Something went wrong: {type(error).__name__}: {error}")


async def _serve(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    loop, worker = asyncio.get_running_loop(), Worker()

    def read() -> None:
        for line in incoming:
            asyncio.run_coroutine_threadsafe(_answer(worker, from_json(line), outgoing), loop)
        os._exit(0)  # The studio has gone. Every answer so far is in the journal.

    Thread(target=read, daemon=True).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*streams_to_parent()))
