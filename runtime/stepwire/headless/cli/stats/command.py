"""The options of `stepwire stats`."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 604800}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "The exit code is 1 if a threshold is crossed."
    add = parser.add_argument
    add("graph", nargs="?", metavar="GRAPH", help="only the runs of this graph file, or of the graph with this name")
    add("--since", type=_period, default="7d", metavar="PERIOD", help="such as 30m, 24h, 4w or all (default: 7d)")
    add(
        "--alert",
        action="append",
        default=[],
        metavar="RULE",
        help="a threshold such as 'success_rate < 95%%', in place of the saved ones; may be repeated",
    )
    add("--save", action="store_true", help="make these thresholds the saved ones, which the studio shows too")
    add(
        "--webhook",
        metavar="URL",
        default=os.environ.get("STEPWIRE_WEBHOOK"),
        help="POST the alerts here, if there are any (STEPWIRE_WEBHOOK)",
    )
    add("--json", action="store_true", help="print JSON")


def execute(options: Namespace) -> int:
    from stepwire.headless.cli.stats.reporting import show_stats

    return show_stats(options)


def _period(text: str) -> tuple[str, float]:
    if text == "all":
        return "all time", float("inf")
    if not (found := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([mhdw])", text.strip())):
        raise ArgumentTypeError(f"{text!r} should be like 30m, 24h, 7d, 4w or all")
    return f"the last {found[0]}", float(found[1]) * _SECONDS[found[2]]
