"""The commands and their options. This file imports nothing that a command needs."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

_HERE = "stepwire.headless.cli"
_EXIT_CODES = "Exit codes: 0 finished, 1 failed, 2 bad graph, input or usage (nothing ran), 3 waiting, 130 stopped."


def command_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="stepwire", description="Run, test and ship Stepwire graphs.", epilog=_EXIT_CODES)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, handler: str, summary: str, *option_groups: Callable[[ArgumentParser], object]) -> None:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(handler=f"{_HERE}.{handler}")
        for add_options in option_groups:
            add_options(command)

    add("run", "running:run", "Run a graph.", _graph, _run_options)
    add("resume", "running:resume", "Carry on a run that waits, failed or was stopped.", _run_id, _resume_options)
    add("rerun", "running:rerun", "Run again, reusing the answers that still hold.", _run_id, _rerun_options)
    add("check", "graphs:check", "Find a graph's problems without running it.", _graph, _json)
    add("runs", "history:runs", "List the recorded runs, newest first.", _json)
    add("trace", "history:trace", "Show what each step of a run did.", _run_id, _json)
    return parser


def _graph(parser: ArgumentParser) -> None:
    parser.add_argument("graph", type=Path, metavar="GRAPH", help="a graph file")


def _run_id(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, the beginning of one, or 'last'")


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _pairs(parser: ArgumentParser, *flags: str, form: str, summary: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise ArgumentTypeError(f"{text!r} should have the form {form}")
        return name.strip(), value

    parser.add_argument(*flags, type=pair, action="append", default=[], metavar=form, help=summary)


def _inputs(parser: ArgumentParser) -> None:
    _pairs(parser, "-i", "--input", form="NAME=VALUE", summary="an input: as typed if it is a string, else as JSON")
    _pairs(parser, "-f", "--input-file", form="NAME=FILE", summary="an input read from a file; - is standard input")
    parser.add_argument("--inputs", metavar="FILE", help="a JSON object of inputs; - is standard input")


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="serves the nodes that name no model")


def _reporting(parser: ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print the result as one JSON object")
    forms.add_argument("--events", action="store_true", help="print every event as a line of JSON")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    parser.add_argument("--no-ask", action="store_true", help="leave a question waiting, even on a terminal")


def _run_options(parser: ArgumentParser) -> None:
    _inputs(parser)
    parser.add_argument("--conversation", metavar="ID", help="runs with one id share the conversation's keys")
    _model(parser)
    parser.add_argument("--no-record", action="store_true", help="keep no journal of this run")
    _reporting(parser)


def _resume_options(parser: ArgumentParser) -> None:
    _pairs(parser, "--answer", form="STEP=VALUE", summary="answer a waiting step, named by its id or its node")
    parser.add_argument("--retry-unknown", action="store_true", help="repeat calls that may already have acted")
    _reporting(parser)


def _rerun_options(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="from_step", metavar="STEP", help="run this step and what follows afresh")
    _pairs(parser, "--set", form="KEY=JSON", summary="put a value in the state, before STEP or at the start")
    parser.add_argument("--allow-effects", action="store_true", help="do not ask before calls that are not idempotent")
    _model(parser)
    _reporting(parser)
