"""The options of `stepwire eval`. Nothing heavy is imported until it runs."""

from __future__ import annotations

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="an evaluation, NAME.eval.json")
    add("--fresh", action="store_true", help="reuse nothing from earlier evaluations")
    add("--allow-effects", action="store_true", help="make the calls with side effects that have no mock")
    add("--estimate", action="store_true", help="only show the calls and the cost to expect")
    add("--budget", type=_dollars, metavar="DOLLARS", help="stop before spending more than this")
    add("--max-calls", type=_count, metavar="N", help="stop before making more model calls than this")
    add("--limit", type=_count, metavar="N", help="take only the first N cases")
    add("--concurrency", type=_count, default=8, metavar="N", help="cells at once (default 8)")
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("--html", type=Path, metavar="FILE", help="write a report as one web page")
    add("-o", "--output", type=Path, metavar="FILE", help="write every cell as .csv, .xlsx or .jsonl")
    parser.epilog = "Exit codes: 0 passed, 1 under a requirement or over budget, 2 nothing ran, 130 stopped."


def execute(options: Namespace) -> int:
    from stepwire.headless.cli.evaluation.running import evaluate

    return evaluate(options)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} should be a whole number above 0")
    return int(text)


def _dollars(text: str) -> float:
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise ArgumentTypeError(f"{text!r} should be US dollars above 0, such as 2.50")
    return amount
