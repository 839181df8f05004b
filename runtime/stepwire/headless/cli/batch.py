"""`batch`: a run for each row of a file. Each run's labels say which row it is, so the journal is the batch's state."""

from __future__ import annotations

import asyncio
import csv
import io
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from pathlib import Path

from stepwire.engine.events import RunEnded
from stepwire.engine.spec import Result, RunSpec, new_run_id
from stepwire.errors import StorageError, UsageError, counted
from stepwire.graph.program import Program, load_program
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.inputs import given_inputs
from stepwire.headless.cli.interactive import Preparations
from stepwire.headless.cli.running import launcher_for, tell_ending
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.home import write_atomically
from stepwire.journal.store import RunSummary, default_journal
from stepwire.runs.batch.rows import WORKBOOKS, Row, read_rows
from stepwire.services.dispatch import Services
from stepwire.services.store.conversations import one_off
from stepwire.values import Json, as_text, digest

_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE_NUMBER = re.compile(r" *-[\d.,]+ *")


def batch(options: Namespace) -> int:
    program = load_program(options.graph)
    shared = given_inputs(program, options)
    rows = read_rows(options.rows, program, shared, console.tell)
    if options.output in (Path("-"), Path("/dev/stdout")):
        options.output = None
    if output := options.output:
        options.output = output.absolute()  # A tool may change the current folder.
        if output.suffix.lower() in (*WORKBOOKS, ".tsv"):
            raise UsageError(f"Cannot write {output}: results are written as .csv or .jsonl.")
        if output.resolve() in (Path(options.rows).resolve(), options.graph.resolve()):
            raise UsageError(f"The results would overwrite {output}. Choose another file.")
        if output.is_dir() or not output.absolute().parent.is_dir():
            raise UsageError(f"Cannot write {output}: it should be a file in a folder that exists.")
    return interrupts.run_interruptibly(Batch(program, shared, rows, options).execute())


class Batch:
    def __init__(self, program: Program, shared: dict[str, Json], rows: list[Row], options: Namespace) -> None:
        self._program, self._shared, self._rows, self._options = program, shared, rows, options
        self._launcher, self._services = launcher_for(options), Services(options.model)
        source = options.rows if options.rows == "-" else Path(options.rows).resolve()
        self._source = digest(ascii([options.graph.resolve(), source]))
        self._id, self._earlier = self._last_batch() if options.resume else (new_run_id(), {})
        self._statuses: Counter[str] = Counter()
        self._results: dict[int, dict[str, Json]] = {}
        self._examples: dict[str, tuple[int, Result]] = {}
        """A row that failed and one that waits, to say why and what to do."""
        self._printed = 0
        self._preparations = Preparations()

    def _last_batch(self) -> tuple[str, dict[str, RunSummary]]:
        runs = [run for run in default_journal().runs(search=self._source) if run.labels.get("rows") == self._source]
        if not runs:
            raise UsageError("There is no batch of this graph and this file to resume. Leave out --resume.")
        last = runs[0].labels["batch"]
        if any(run.status == "running" and run.labels["batch"] == last for run in runs):
            raise UsageError("That batch is still going in another process, and both would run the rows that are left.")
        return last, {run.labels["row"]: run for run in runs if run.labels["batch"] == last}

    def _named_rows(self) -> Iterator[tuple[int, str]]:
        """A row is known by its inputs, so that rows can be added, removed or sorted before resuming."""
        seen: Counter[str] = Counter()
        for place, row in enumerate(self._rows):
            name = digest(sorted((self._shared | row.inputs).items()))
            seen[name] += 1
            yield place, f"{name}#{seen[name]}"

    async def execute(self) -> int:
        options, rows = self._options, self._named_rows()
        with ExitStack() as stack:
            self._observer = stack.enter_context(telemetry_from(options))
            stack.enter_context(secrets_hidden(self._program))
            stack.enter_context(interrupts.if_cut_short(self._conclude))
            stack.callback(self._conclude)
            advance = stack.enter_context(self._progress())
            async with aclosing(self._services):
                count = min(options.concurrency, len(self._rows))
                workers = [asyncio.create_task(self._work(rows, advance)) for _ in range(count)]
                try:
                    await asyncio.gather(*workers)
                finally:
                    for worker in workers:
                        worker.cancel()
                    await asyncio.wait(workers)
        worst = next((status for status in ("failed", "stopped", "waiting") if self._statuses[status]), "finished")
        return console.EXIT_CODES[worst if self._statuses.total() == len(self._rows) else "stopped"]

    async def _work(self, rows: Iterator[tuple[int, str]], advance: Callable[[], None]) -> None:
        for place, name in rows:
            row = self._rows[place]
            result = await self._result(row, name)
            self._statuses[result.status] += 1
            if result.status in ("failed", "waiting"):
                self._examples.setdefault(result.status, (place, result))
            self._results[place] = {"row": place + 1, "inputs": row.inputs, "extra": row.extra, **result.as_json()}
            while not self._options.output and self._printed in self._results:
                console.show_json(self._results.pop(self._printed))
                self._printed += 1
            console.flush()
            advance()
            if console.reader_left:
                return

    async def _result(self, row: Row, name: str) -> Result:
        options, earlier = self._options, self._earlier.get(name)
        if earlier and earlier.status in ("finished", "waiting"):
            await asyncio.sleep(0)
            if isinstance(ended := default_journal().open(earlier.run).events[-1], RunEnded):
                return Result.of(earlier.run, ended)
        if earlier:
            run = await self._launcher.resume(earlier.run, retry_unknown=options.retry_unknown, services=self._services)
        else:
            # Rows must not see each other's memory, or their results would depend on which ran first.
            spec = RunSpec(inputs=self._shared | row.inputs, model=options.model)
            spec.conversation = options.conversation or one_off()
            spec.labels = {"rows": self._source, "batch": self._id, "row": name}
            run = await self._launcher.start(self._program, spec, services=self._services)
        self._observer.watch(run)
        if not options.quiet:
            run.listen(self._preparations)
        result: Result = await run.execute()
        return result

    @contextmanager
    def _progress(self) -> Iterator[Callable[[], None]]:
        results_in_view = not self._options.output and console.out.isatty()
        if self._options.quiet or results_in_view or not console.err.isatty():
            yield lambda: None
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
        screen = Console(file=console.err)
        bar = Progress(*columns, console=screen, transient=True, redirect_stdout=False, redirect_stderr=False)
        with bar, interrupts.if_cut_short(bar.stop):
            task = bar.add_task("", total=len(self._rows))
            yield lambda: bar.update(task, advance=1, description=self._tally())

    def _tally(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in sorted(self._statuses.items()))

    def _conclude(self) -> None:
        results, output = [self._results[place] for place in sorted(self._results)], self._options.output
        if not output:
            for result in results:
                console.show_json(result)
        elif results:
            lines = (console.json_line(result) + "\n" for result in results)
            data = _as_csv(results).encode("utf-8-sig") if output.suffix.lower() == ".csv" else "".join(lines).encode()
            try:
                write_atomically(output, data)
            except OSError as error:
                remedy = "The results are kept: the same command with --resume writes them."
                raise StorageError(f"Cannot write {output}: {error.strerror}. {remedy}") from None
        for status, (place, example) in self._examples.items():
            console.tell(f"Row {place + 1:,}{', for one' if self._statuses[status] > 1 else ''}: ", end="")
            tell_ending(example)
        left = len(self._rows) - self._statuses.total()
        tally = ", ".join(filter(None, (self._tally(), f"{left:,} not done" if left else "")))
        unfinished = self._statuses["finished"] < len(self._rows)
        if unfinished or not self._options.quiet:
            advice = " The same command with --resume carries on." if unfinished else ""
            console.tell(f"{counted(len(self._rows), 'row')}: {tally}.{advice}")


def _as_csv(results: list[dict[str, Json]]) -> str:
    """The row's own columns, its outputs, and how its run ended. A name that is taken gets a prefix."""
    columns: dict[str, tuple[str, str]] = {}
    for result in results:
        error = result["error"] and f"{result['error']['kind']}: {result['error']['message']}"
        result["result"] = {"status": result["status"], "error": error, "run": result["run"]}
    for part in ("extra", "inputs", "outputs", "result"):
        for name in dict.fromkeys(name for result in results for name in result[part]):
            title = name
            while title in columns:
                title = f"{part}.{title}"
            columns[title] = part, name
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(result[part].get(name)) for part, name in columns.values()] for result in results)
    return text.getvalue()


def _cell(value: Json) -> str:
    """A spreadsheet would run a text that begins like a formula."""
    if (
        isinstance(value, str)
        and value.lstrip(" \n").startswith(_FORMULA_SIGNS)
        and not _NEGATIVE_NUMBER.fullmatch(value)
    ):
        return f"'{value}"
    return "" if value is None else as_text(value)
