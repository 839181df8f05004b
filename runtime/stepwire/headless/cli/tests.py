"""`test` and `save-test`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from stepwire.errors import StepwireError, UsageError
from stepwire.graph.program import Program, load_program
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.asking import ask, read_line
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.testing import Outcome, find_tests, run_test, save_test
from stepwire.headless.testing.case import read_case
from stepwire.home import writing
from stepwire.journal.store import default_journal
from stepwire.values import Json
from stepwire.values.requests import Question

_MOST_DIFF_LINES = 80


def save(options: Namespace) -> int:
    path = save_test(default_journal().open(options.run), options.name, graph=options.graph, replace=options.replace)
    console.show(str(path))
    return console.FINISHED


def test(options: Namespace) -> int:
    paths = list(dict.fromkeys(found for path in options.paths for found in find_tests(path)))
    if not paths:
        places = ", ".join(map(str, options.paths))
        raise UsageError(f"There are no tests in {places}. Make one from a run with `{console.program} save-test RUN`.")
    console.reserve_input()

    async def run_all() -> int:
        with secrets_hidden(*_graphs_of(paths if options.live or options.update else [])):
            return await _run_all(paths, options)

    return interrupts.run_interruptibly(run_all())


def _graphs_of(tests: list[Path]) -> Iterator[Program]:
    for test in tests:
        with suppress(StepwireError):  # The test itself reports this.
            yield load_program(read_case(test).graph_path(test))


async def _run_all(paths: list[Path], options: Namespace) -> int:
    outcomes, asks = [], options.ask or (console.is_attended() and not options.json)
    for path in paths:
        outcome = await run_test(
            path,
            live=options.live,
            update=options.update,
            allow_effects=options.allow_effects,
            ask=partial(_ask, path, options.json) if asks else None,
            record=options.record,
            model=options.model,
        )
        outcomes.append(outcome)
        if options.json:
            console.show_json(outcome.as_json())
        else:
            _show(outcome)
        console.flush()
    failed = sum(not outcome.passed for outcome in outcomes)
    if not options.json:
        console.show(f"{len(outcomes) - failed:,} passed" + (f", {failed:,} failed." if failed else "."))
    if options.junit:
        _write_junit(outcomes, options.junit)
    return console.FAILED if failed else console.FINISHED


async def _ask(path: Path, as_json: bool, question: Question) -> Json:
    if not as_json:
        console.tell(f"{path}: ", end="")
        try:
            return await ask(question)
        except (EOFError, TimeoutError):
            return None
    console.show_json({"question": question, "path": str(path)})
    console.flush()
    return await read_line("")


def _show(outcome: Outcome) -> None:
    console.show(f"{'updated' if outcome.updated else 'ok' if outcome.passed else 'FAILED':7} {outcome.path}")
    for failure in outcome.failures:
        console.show(f"  {failure}")
    if outcome.diff:
        lines = outcome.diff.split("\n")
        console.show_diff("\n".join(lines[:_MOST_DIFF_LINES] + ["…"] * (len(lines) > _MOST_DIFF_LINES)), "    ")
    if outcome.run:
        console.show(f"  See its steps with: {console.program} trace {outcome.run}")


def _write_junit(outcomes: list[Outcome], path: Path) -> None:
    from stepwire.headless.testing.junit import junit_xml

    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(junit_xml(outcomes))
