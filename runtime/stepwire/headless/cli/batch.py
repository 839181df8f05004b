"""`batch`: shows a batch's progress, and prints or writes its results. The work is in `stepwire.runs.batch`."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from stepwire.engine.events import Event, Progress, StepEnded
from stepwire.errors import StorageError, counted
from stepwire.graph.program import Program, load_program
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.inputs import given_inputs
from stepwire.headless.cli.interactive import Preparations
from stepwire.headless.cli.many_runs import check_table_file, progress_bar, table_bytes, writable
from stepwire.headless.cli.outputs import Notices, saving_folder, with_files_saved
from stepwire.headless.cli.running import tell_ending
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.headless.temporal import cluster_for
from stepwire.home import write_atomically
from stepwire.runs.batch.batch import Batch, BatchOptions
from stepwire.runs.batch.plan import Mode
from stepwire.runs.batch.results import RowResult, as_table
from stepwire.runs.batch.rows import Row, read_rows
from stepwire.runs.launcher import HostedRun
from stepwire.services.rate_limits import WAITING
from stepwire.values import Json
from stepwire.values.files import files_in


def batch(options: Namespace) -> int:
    program = load_program(options.graph)
    shared = given_inputs(program, options)
    rows = read_rows(options.rows, program, shared, console.tell, options.sheet)
    report = _Report(len(rows), _output_file(options), saving_folder(options.save), options.quiet)
    return interrupts.run_interruptibly(_execute(program, shared, rows, report, options))


def _output_file(options: Namespace) -> Path | None:
    output: Path | None = options.output
    if output is None or output in (Path("-"), Path("/dev/stdout")):
        return None
    check_table_file(output)
    return writable(output, [Path(options.rows), options.graph])


async def _execute(
    program: Program, shared: dict[str, Json], rows: list[Row], report: _Report, options: Namespace
) -> int:
    preparations = Preparations()

    def watch(run: HostedRun) -> None:
        telemetry.watch(run)
        report.notices.watch(run)
        if not options.quiet:
            run.listen(preparations)
            run.listen(partial(report.note_waiting, run.spec.id))

    def add(result: RowResult) -> None:
        report.add(result)
        if console.reader_left:
            begun.wind_down()

    settings = BatchOptions(
        mode=Mode.RESUME if options.resume else Mode.FRESH if options.fresh else Mode.NEW,
        shared=shared,
        model=options.model,
        conversation=options.conversation,
        concurrency=options.concurrency,
        retry_unknown=options.retry_unknown,
        allow_effects=options.allow_effects,
        cluster=cluster_for(options.temporal, options.namespace, options.queue),
        watch=watch,
    )
    with ExitStack() as stack:
        telemetry = stack.enter_context(telemetry_from(options))
        begun = await Batch.begin(program, rows, settings)
        stack.enter_context(secrets_hidden(program))
        stack.enter_context(interrupts.if_cut_short(report.conclude))
        stack.callback(report.conclude)
        stack.enter_context(report.progress())
        await begun.execute(add)
    return report.exit_code


class _Report:
    """Results go to standard output in the rows' order as they come, or to a file at the end."""

    def __init__(self, total: int, output: Path | None, save: Path | None, quiet: bool) -> None:
        self._total, self._output, self._save, self._quiet = total, output, save, quiet
        self.notices = Notices()
        self._waiting: set[tuple[str, str]] = set()
        """The runs and steps that wait for a rate limit."""
        self._redraw: Callable[[], None] = lambda: None
        self._has_unsaved_files = False
        self._statuses: Counter[str] = Counter()
        self._unwritten: dict[int, RowResult] = {}
        self._next_number = 1
        self._examples: dict[str, RowResult] = {}
        """A row that failed and one that waits, to say why and what to do."""
        self._deleted = self._outdated = 0

    @property
    def exit_code(self) -> int:
        worst = next((status for status in ("failed", "stopped", "waiting") if self._statuses[status]), "finished")
        return console.EXIT_CODES[worst if self._statuses.total() == self._total else "stopped"]

    def add(self, row: RowResult) -> None:
        status, outputs = row.result.status, with_files_saved(row.result.outputs, row.result.run, self._save)
        row = row._replace(result=replace(row.result, outputs=outputs))
        self._has_unsaved_files = self._has_unsaved_files or any(files_in(outputs))
        self._statuses[status] += 1
        self._deleted += row.deleted and status == "finished"
        self._outdated += row.outdated
        if status in ("failed", "waiting"):
            self._examples.setdefault(status, row)
        self._unwritten[row.number] = row
        while not self._output and self._next_number in self._unwritten:
            console.show_json(self._unwritten.pop(self._next_number).as_json())
            self._next_number += 1
        console.flush()
        self._redraw()

    def note_waiting(self, run: str, event: Event) -> None:
        if type(event) is Progress and event.text == WAITING:
            self._waiting.add((run, event.step))
            self._redraw()
        elif isinstance(event, Progress | StepEnded) and (run, event.step) in self._waiting:
            self._waiting.remove((run, event.step))
            self._redraw()

    @contextmanager
    def progress(self) -> Iterator[None]:
        results_in_view = not self._output and console.out.isatty()
        with progress_bar(self._total, shown=not (self._quiet or results_in_view)) as show:
            self._redraw = lambda: show(self._statuses.total(), self._doing())
            yield

    def _doing(self) -> str:
        waiting = f"{len(self._waiting):,} waiting for a rate limit" if self._waiting else ""
        return ", ".join(filter(None, (self._tally(), waiting)))

    def conclude(self) -> None:
        results = [self._unwritten[number] for number in sorted(self._unwritten)]
        if not self._output:
            for result in results:
                console.show_json(result.as_json())
        elif results:
            self._write(results, self._output)
        for status, example in self._examples.items():
            console.tell(f"Row {example.number:,}{', for one' if self._statuses[status] > 1 else ''}: ", end="")
            if example.deleted and example.result.error:
                console.tell(example.result.error["message"])
            else:
                tell_ending(example.result)
        self.notices.tell()
        if self._has_unsaved_files:
            console.tell("To save the files among the outputs, add --resume --save FOLDER.")
        if self._deleted:
            console.tell(f"The outputs of {counted(self._deleted, 'finished row')} were deleted with the runs.")
        if self._outdated:
            kept = counted(self._outdated, "finished row")
            console.tell(f"Kept {kept} that had side effects with other inputs. --fresh runs every row again.")
        left = self._total - self._statuses.total()
        tally = ", ".join(filter(None, (self._tally(), f"{left:,} not done" if left else "")))
        unfinished = self._statuses["finished"] < self._total
        if unfinished or not self._quiet:
            advice = " With --resume the batch carries on, and takes any fix to the graph." if unfinished else ""
            console.tell(f"{counted(self._total, 'row')}: {tally}.{advice}")

    def _write(self, results: list[RowResult], output: Path) -> None:
        data = table_bytes(output, partial(as_table, results), map(RowResult.as_json, results), "with --resume,")
        try:
            if self._deleted and output.is_file() and (earlier := output.read_bytes()) != data:
                # It may hold the only copy of the deleted outputs.
                copy = next(
                    path for number in count(1) if not (path := output.with_stem(f"{output.stem}.{number}")).exists()
                )
                write_atomically(copy, earlier)
                console.tell(f"The earlier results are now in {copy}.")
            write_atomically(output, data)
        except OSError as error:
            remedy = "The results are kept: the same command with --resume writes them."
            raise StorageError(f"Cannot write {output}: {error.strerror}. {remedy}") from None

    def _tally(self) -> str:
        return ", ".join(f"{rows:,} {status}" for status, rows in sorted(self._statuses.items()))
