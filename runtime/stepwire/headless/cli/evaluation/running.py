"""Runs an evaluation with a progress bar, and prints or writes what came of it."""

from __future__ import annotations

import gc
import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from pydantic_core import to_jsonable_python

from stepwire.engine.run import Run
from stepwire.errors import UsageError
from stepwire.evaluation import wording
from stepwire.evaluation.estimate import estimate
from stepwire.evaluation.evaluator import Evaluator
from stepwire.evaluation.file import beside
from stepwire.evaluation.results import Cell, Evaluation, Options
from stepwire.evaluation.suite import Suite, load_suite
from stepwire.evaluation.summary import Summary, summarize
from stepwire.evaluation.table import as_table
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.interactive import Preparations
from stepwire.headless.cli.many_runs import check_table_file, progress_bar, table_bytes, writable
from stepwire.headless.cli.outputs import Notices
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.home import write_atomically, writing

_FAILURES_SHOWN = 5
_OBJECTS_BETWEEN_COLLECTIONS = 30_000
"""At Python's usual 700, looking for garbage among the runs takes a sixth of the time."""


def evaluate(options: Namespace) -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if options.settings:
        _use_settings(options.settings)
    suite = load_suite(options.file, model=options.model, limit=options.limit)
    if options.output:
        check_table_file(options.output)
    read = [suite.path, *(beside(suite.path, one) for one in (suite.file.graph, *suite.file.tables))]
    for name in ("output", "junit", "html"):
        if path := getattr(options, name):
            setattr(options, name, writable(path, read))
    return interrupts.run_interruptibly(_execute(suite, options))


def _use_settings(path: Path) -> None:
    from stepwire.settings import SETTINGS_VARIABLE  # A graph that asks no model need not import it.

    if not path.is_file():  # With no settings, a profile's name would be taken for a model of OpenAI's.
        raise UsageError(f"There is no file {path}. Commit it with the evaluation, or leave out --settings.")
    os.environ[SETTINGS_VARIABLE] = str(path.resolve())


async def _execute(suite: Suite, options: Namespace) -> int:
    settings = Options(options.fresh, options.allow_effects, options.budget, options.max_calls, options.concurrency)
    notices, preparations = Notices(), Preparations()

    def watch(run: Run) -> None:
        telemetry.watch(run)
        notices.watch(run)
        if not options.quiet:
            run.listen(preparations)

    with ExitStack() as stack:
        stack.enter_context(secrets_hidden(*suite.variants.values()))
        if options.estimate or (suite.makes_calls and not options.quiet):
            await _tell_estimate(suite, settings, options)
        if options.estimate:
            return console.FINISHED
        telemetry = stack.enter_context(telemetry_from(options))
        evaluator = await Evaluator.begin(suite, settings)
        evaluation = evaluator.evaluation
        stack.callback(notices.tell)
        try:
            with progress_bar(evaluation.heading.cell_count, shown=not options.quiet) as show:
                await evaluator.execute(lambda _: show(len(evaluation.cells), ""), watch)
        finally:
            summary = summarize(evaluation)
            _report(summary, options)
    return console.FINISHED if summary.passed else console.FAILED


async def _tell_estimate(suite: Suite, settings: Options, options: Namespace) -> None:
    expected = await estimate(suite, settings)
    if options.estimate and options.json:
        console.show_json(asdict(expected))
        return
    say = console.show if options.estimate else console.tell
    say(wording.estimate_text(expected))
    if expected.effects and not settings.allow_effects:
        say(f"These may change things, and need a mock or --allow-effects: {', '.join(expected.effects)}.")


def _report(summary: Summary, options: Namespace) -> None:
    if options.json:
        console.show_json(summary.as_json())
    else:
        _show(summary)
    for line in (*wording.caveats(summary), *summary.unmet):
        console.tell(line)
    if (status := summary.evaluation.heading.status) != "finished":
        cause = "The budget is spent. " if status == "over_budget" else ""
        console.tell(f"{cause}To carry on, run it again{' without --fresh' * options.fresh}. What is done is kept.")
    if options.output:
        cells = sorted(summary.evaluation.cells, key=lambda cell: cell.case)
        lines = (_as_json(summary.evaluation, cell) for cell in cells)
        _write(options.output, table_bytes(options.output, lambda: as_table(summary.evaluation), lines))
    if options.junit:
        from stepwire.headless.cli.evaluation.junit import evaluation_xml

        _write(options.junit, evaluation_xml(summary))
    if options.html:
        from stepwire.evaluation.report import html_report

        _write(options.html, html_report(summary).encode())


def _as_json(evaluation: Evaluation, cell: Cell) -> dict[str, object]:
    usages = {name: getattr(cell, name).as_json() for name in ("usage", "spent", "judge_spent")}
    case = evaluation.cases[cell.case]
    return {**to_jsonable_python(cell), **usages, "case": case.name, "row": case.row}


def _write(path: Path, data: bytes) -> None:
    with writing(path):
        write_atomically(path, data)


def _show(summary: Summary) -> None:
    _show_columns(wording.table(summary))
    lines = [
        f"{name}, {score}: {wording.comparison_text(one.comparison)}"
        for name, variant in summary.variants.items()
        for score, one in variant.scores.items()
        if one.comparison
    ]
    lines += [f"{score}: {wording.agreement_text(one)}" for score, one in summary.agreement.items()]
    if lines:
        console.show("\n" + "\n".join(lines))
    failures = sorted((cell for cell in summary.evaluation.cells if not cell.passed), key=lambda cell: cell.case)
    if failures:
        some = f"{_FAILURES_SHOWN} of the {len(failures):,}" if failures[_FAILURES_SHOWN:] else "The"
        console.show(f"\n{some} cells that did not pass. `{console.program} trace RUN` shows a run's steps.")
        rows = [
            [summary.evaluation.cases[cell.case].name, cell.variant, cell.run or "", wording.failure_text(cell)]
            for cell in failures[:_FAILURES_SHOWN]
        ]
        _show_columns([["case", "variant", "run", "why"], *rows])


def _show_columns(rows: Sequence[Sequence[str]]) -> None:
    lines = [[console.one_line(text, 100) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        console.show("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())
