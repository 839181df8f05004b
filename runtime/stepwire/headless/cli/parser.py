"""The commands and their options. Only the chosen command's options are built, and nothing heavy is imported."""

from __future__ import annotations

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from stepwire.headless import console
from stepwire.headless.amounts import age, count, size
from stepwire.headless.cli.importing import import_options
from stepwire.headless.telemetry_options import add_telemetry_options

_EXIT_CODES = "Exit codes: 0 finished, 1 failed, 2 bad graph, input or usage (nothing ran), 3 waiting, 130 stopped."

Options = Callable[[ArgumentParser], None]


def command_parser(chosen: str | None) -> ArgumentParser:
    """With None, every command has its options, for shell completion."""
    parser = ArgumentParser(prog=console.program, description="Run, test and ship Stepwire graphs.", epilog=_EXIT_CODES)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (handler, summary, *groups) in COMMANDS.items():
        if chosen in COMMANDS and name != chosen:
            continue
        command = commands.add_parser(name, help=summary, description=summary, add_help=_starting not in groups)
        command.set_defaults(handler=f"stepwire.headless.{handler}")
        for add_options in groups if chosen in (name, None) else ():
            add_options(command)
    return parser


def _graph(parser: ArgumentParser) -> None:
    if console.exported_graph:
        parser.set_defaults(graph=console.exported_graph)
    else:
        parser.add_argument("graph", type=Path, metavar="GRAPH", help="a graph file")


def _run_id(parser: ArgumentParser, name: str = "run", nargs: str | None = None) -> None:
    action = parser.add_argument(name, metavar="RUN", help="a run's id, the beginning of one, or 'last'")
    action.nargs = nargs
    action.completer = _recent_runs  # type: ignore[attr-defined]


def _recent_runs(**_: object) -> dict[str, str]:
    from stepwire.journal.store import default_journal

    return {one.run: console.one_line(f"{one.status}: {one.name}", 60) for one in default_journal().runs(30)}


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _pairs(parser: ArgumentParser, *flags: str, form: str, summary: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise ArgumentTypeError(f"{text!r} should have the form {form}")
        return name.strip(), value

    parser.add_argument(*flags, type=pair, action="append", default=[], metavar=form, help=summary)


def _filled(text: str) -> str:
    if not text.strip():  # Most often a shell variable that is not set.
        raise ArgumentTypeError("it is empty")
    return text


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="serves the nodes that name no model")


class _HelpWithInputs(Action):
    def __call__(self, parser: ArgumentParser, options: Namespace, *_: object, **__: object) -> None:  # type: ignore[override]
        console.show(parser.format_help().rstrip())
        if options.graph:
            from stepwire.graph.program import load_program
            from stepwire.headless.cli.inputs import inputs_help

            console.show("\n" + inputs_help(load_program(options.graph)))
        console.flush()
        parser.exit()


def _saving(parser: ArgumentParser) -> None:
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write the files among the outputs here")


def _starting(parser: ArgumentParser) -> None:
    summary = "show this help; after GRAPH, with the graph's inputs"
    parser.add_argument("-h", "--help", action=_HelpWithInputs, nargs=0, help=summary)
    _pairs(
        parser, "-i", "--input", form="NAME=VALUE", summary="an input: a string or a file's path as typed, else JSON"
    )
    _pairs(parser, "-f", "--input-file", form="NAME=FILE", summary="an input read from a file; - is standard input")
    parser.add_argument("--inputs", metavar="FILE", help="a JSON object of inputs; - is standard input")
    parser.add_argument("--conversation", type=_filled, metavar="ID", help="runs with one id share its keys and memory")
    _model(parser)


def _quiet(parser: ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def _reporting(parser: ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print the result as one JSON object")
    forms.add_argument("--events", action="store_true", help="print every event as a line of JSON")
    _quiet(parser)
    _saving(parser)
    parser.add_argument("--no-ask", action="store_true", help="leave a question waiting, even on a terminal")


def _cluster(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Temporal")
    group.add_argument("--temporal", metavar="ADDRESS", help="the Temporal server, as host:port (STEPWIRE_TEMPORAL)")
    group.add_argument("--namespace", help="its namespace")
    group.add_argument("--queue", help="its task queue")


def _run(parser: ArgumentParser) -> None:
    parser.add_argument("--no-record", action="store_true", help="keep no journal of this run")
    _pairs(parser, "--mock", form="NODE=JSON", summary="give a node this result without running it")
    _pairs(
        parser, "--inject", form="NODE=FAULT", summary="make a node's calls end in: timeout, error, empty or fallback"
    )


def _retry_unknown(parser: ArgumentParser) -> None:
    parser.add_argument("--retry-unknown", action="store_true", help="repeat calls that may already have acted")


def _resume(parser: ArgumentParser) -> None:
    _pairs(parser, "--answer", form="STEP=VALUE", summary="answer a waiting step, named by its id or its node")


def _rerun(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="from_step", metavar="STEP", help="run this step and what follows afresh")
    _pairs(parser, "--set", form="KEY=JSON", summary="put a value in the state, before STEP or at the start")
    parser.add_argument("--allow-effects", action="store_true", help="do not ask before calls that are not idempotent")
    parser.add_argument("--graph", type=Path, metavar="FILE", help="use this graph file, not the run's own")


def _batch(parser: ArgumentParser) -> None:
    parser.add_argument("rows", metavar="FILE", help="a table, a workbook or JSON Lines; - is standard input")
    parser.add_argument("--sheet", metavar="NAME", help="the workbook's sheet (default: the first that has cells)")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the results as .csv, .xlsx or .jsonl")
    parser.add_argument("--concurrency", type=count, default=8, metavar="N", help="runs at once (default 8)")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--resume", action="store_true", help="keep the rows that have finished, and carry the others on"
    )
    modes.add_argument("--fresh", action="store_true", help="run every row again, side effects included")
    parser.add_argument("--allow-effects", action="store_true", help="let an unfinished row repeat a side effect")


def _check(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="exit with 1 on a warning")


def _schema(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=("graph", "test"), default="graph", help="the kind of file")


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder, or an earlier export")


def _limit(parser: ArgumentParser) -> None:
    parser.add_argument("-n", "--limit", type=count, metavar="N", help="at most N (on a terminal, 30 by default)")


def _runs(parser: ArgumentParser) -> None:
    _limit(parser)
    parser.add_argument("--search", default="", metavar="TEXT", help="in id, status, graph, inputs, outputs")


def _questions(parser: ArgumentParser) -> None:
    _run_id(parser, "run", "?")
    _limit(parser)
    parser.add_argument("--for", dest="audience", choices=("operator", "chat"), help="only the questions for them")


def _install(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take the menu entry away")


def _trace(parser: ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print a line of JSON for each step")
    forms.add_argument("--mermaid", action="store_true", help="draw the path taken")
    parser.add_argument("--step", metavar="STEP", help="all about this step, or each step of this node")
    parser.add_argument("--full", action="store_true", help="give long values whole wherever they are read or replaced")


def _diff(parser: ArgumentParser) -> None:
    _run_id(parser, "other", "?")
    parser.epilog = "With one run, compares the run that it was made from with it. Exits with 1 if they differ."
    parser.add_argument("--all", action="store_true", help="spell out every differing step, not only the first")


def _delete(parser: ArgumentParser) -> None:
    _run_id(parser, "runs", "*")
    parser.add_argument("--conversation", type=_filled, metavar="ID", help="delete it, with its runs and memory")
    if console.exported_graph:
        parser.set_defaults(graph=console.exported_graph, all_graphs=False)
    else:
        graphs = parser.add_mutually_exclusive_group()
        graphs.add_argument("--graph", type=Path, metavar="GRAPH", help="whose conversation: a graph's file or id")
        graphs.add_argument("--all-graphs", action="store_true", help="delete that conversation in every graph")


def _conversations(parser: ArgumentParser) -> None:
    if console.exported_graph:
        parser.set_defaults(graph=console.exported_graph)
    else:
        parser.add_argument("graph", type=Path, nargs="?", metavar="GRAPH", help="a graph's file or id")


def _prune(parser: ArgumentParser) -> None:
    parser.add_argument("--older-than", type=age, metavar="AGE", help="such as 12h, 30d or 4w")
    parser.add_argument("--max-size", type=size, metavar="SIZE", help="such as 500MB or 2GB")


def _run_file(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="by custom, NAME.stepwire-run")


def _save_test(parser: ArgumentParser) -> None:
    parser.add_argument("--name", help="the test's name (default: the next number)")
    parser.add_argument("--graph", type=Path, metavar="FILE", help="the graph file, if it is not the run's own")
    parser.add_argument("--replace", action="store_true", help="overwrite a test of that name")


def _test(parser: ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="*", default=[Path()], metavar="PATH", help="folder, graph or test")
    parser.add_argument("--live", action="store_true", help="call the real models and tools")
    parser.add_argument("--update", action="store_true", help="make the calls that changed, and rewrite the tests")
    parser.add_argument("--allow-effects", action="store_true", help="do not ask before calls that are not idempotent")
    parser.add_argument("--ask", action="store_true", help="read answers from standard input, even with no terminal")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
    parser.add_argument("--record", action="store_true", help="keep each failed test's run in the journal")


def _keyring(what: str) -> Options:
    def add(parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help=what)
        parser.add_argument("--delete", action="store_true", help="remove it")
        parser.epilog = "The value is asked for on a terminal, and otherwise read from standard input."

    return add


def _sign_in(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the server's name in the graph's tools")
    parser.add_argument("--delete", action="store_true", help="sign out")


def _worker(parser: ArgumentParser) -> None:
    parser.add_argument("graphs", type=Path, nargs="+", metavar="GRAPH", help="the graph files to run")
    parser.add_argument("--concurrency", type=count, default=100, metavar="N", help="calls at once (default 100)")


def _shell(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))


def _own_options(module: str) -> Options:
    return lambda parser: import_module(f"stepwire.headless.{module}.command").add_arguments(parser)


_RUNNING = (_reporting, add_telemetry_options, _cluster)
COMMANDS: dict[str, tuple[str, str, *tuple[Options, ...]]] = {
    "run": ("cli.running:run", "Run a graph.", _graph, _starting, _run, *_RUNNING),
    "resume": (
        "cli.running:resume",
        "Carry on a run that waits, failed or was stopped.",
        *(_run_id, _resume, _retry_unknown, *_RUNNING),
    ),
    "rerun": (
        "cli.running:rerun",
        "Run again, reusing the answers that still hold.",
        *(_run_id, _rerun, _model, _reporting, add_telemetry_options),
    ),
    "batch": (
        "cli.batch:batch",
        "Run a graph once for each row of a file.",
        *(_graph, _batch, _retry_unknown, _starting, _saving, _quiet, add_telemetry_options, _cluster),
    ),
    "eval": (
        "cli.evaluation.command:execute",
        "Score a graph and its variants on a set of cases.",
        *(_own_options("cli.evaluation"), _model, _json, _quiet, add_telemetry_options),
    ),
    "chat": (
        "cli.chat_loop:chat",
        "Hold a conversation with a graph.",
        _graph,
        _starting,
        _saving,
        _quiet,
        add_telemetry_options,
        _cluster,
    ),
    "check": ("cli.graphs:check", "Find a graph's problems without running it.", _graph, _check, _json),
    "test": ("cli.tests:test", "Replay the tests of graphs.", _test, _model, _json),
    "save-test": ("cli.tests:save", "Turn a run into a test beside its graph.", _run_id, _save_test),
    "import": ("cli.importing:import_", "Make a graph of a Dify flow.", import_options, _json),
    "export": ("cli.graphs:export", "Write a folder that runs without Stepwire installed.", _graph, _export),
    "runs": ("cli.stored_runs:runs", "List the recorded runs, newest first.", _runs, _json),
    "questions": ("cli.questions:questions", "List what waits for a person, across runs.", _questions, _json),
    "conversations": ("cli.conversations:conversations", "List the conversations.", _conversations, _json),
    "trace": ("cli.tracing:trace", "Show what each step of a run did.", _run_id, _trace, _cluster),
    "diff": ("cli.tracing:diff", "Compare two runs from their first difference.", _run_id, _diff, _json),
    "save-run": ("cli.stored_runs:save", "Write a run to one file, for another machine.", _run_id, _run_file),
    "import-run": ("cli.stored_runs:load", "Add a saved run to this machine's history.", _run_file),
    "delete": ("cli.stored_runs:delete", "Delete runs, or a conversation.", _delete),
    "prune": ("cli.stored_runs:prune", "Delete old runs, by age or by the journal's size.", _prune),
    "stats": ("cli.stats.command:execute", "Sum up the recorded runs.", _own_options("cli.stats")),
    "serve": ("server.command:execute", "Serve graphs over HTTP.", _own_options("server"), _cluster),
    "worker": ("cli.setup:worker", "Carry out runs for a Temporal cluster.", _worker, _model, _cluster),
    "mcp": ("cli.mcp.command:execute", "Let a coding agent build and debug graphs.", _own_options("cli.mcp")),
    "secret": ("cli.setup:secret", "Keep a graph's secret in the keyring.", _keyring("as in the graph's secrets")),
    "key": (
        "cli.setup:key",
        "Keep a model's key in the keyring.",
        _keyring("a provider, such as openai, or a profile"),
    ),
    "sign-in": ("cli.setup:sign_in", "Sign in to a graph's MCP server, in the browser.", _graph, _sign_in),
    "schema": ("cli.graphs:schema", "Print the JSON Schema of graph or test files.", _schema),
    "install": ("cli.setup:install", "Install the studio as an application, with a menu entry.", _install),
    "completion": ("cli.setup:completion", "Print the script that completes commands in a shell.", _shell),
}
