"""The options of `stepwire eval`. Nothing heavy is imported until it runs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stepwire.headless import amounts


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="an evaluation, NAME.eval.json")
    add("--fresh", action="store_true", help="reuse nothing from earlier evaluations")
    add("--allow-effects", action="store_true", help="make the calls with side effects that have no mock")
    add("--estimate", action="store_true", help="only show the calls and the cost to expect")
    add("--budget", type=amounts.dollars, metavar="DOLLARS", help="stop before spending more than this")
    add("--max-calls", type=amounts.count, metavar="N", help="stop before making more model calls than this")
    add("--limit", type=amounts.count, metavar="N", help="take only the first N cases")
    add("--concurrency", type=amounts.count, default=8, metavar="N", help="cells at once (default 8)")
    add("--settings", type=Path, metavar="FILE", help="take models and profiles from this file, as in CI")
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("--html", type=Path, metavar="FILE", help="write a report as one web page")
    add("-o", "--output", type=Path, metavar="FILE", help="write every cell as .csv, .xlsx or .jsonl")
    parser.epilog = "Exit codes: 0 passed, 1 under a requirement or over budget, 2 nothing ran, 130 stopped."


def execute(options: Namespace) -> int:
    from stepwire.headless.cli.evaluation.running import evaluate

    return evaluate(options)
