"""The `stepwire` command. Each command's code is imported only when it is chosen, because start-up time counts."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from stepwire.errors import StepwireError, UsageError
from stepwire.headless import console
from stepwire.headless.cli.parser import command_parser
from stepwire.headless.console import BAD_USAGE, FAILED, FINISHED, STOPPED

EXPORTED_COMMANDS = (
    *("run", "resume", "rerun", "batch", "chat"),
    *("runs", "questions", "conversations", "trace", "diff", "save-run", "delete", "prune", "sign-in"),
)
_EXTRAS = {
    **dict.fromkeys(("fastapi", "starlette", "uvicorn", "sse_starlette", "prometheus_client"), "serve"),
    "python_multipart": "serve",
    **dict.fromkeys(("temporalio", "psycopg"), "temporal"),
    "opentelemetry": "otel",
}
_EXTRAS_OF_AN_EXPORT = {
    "serve": "-r requirements-serve.txt",
    "otel": "opentelemetry-sdk opentelemetry-exporter-otlp-proto-http",
    "temporal": 'temporalio "psycopg[binary]"',
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Take over this process's standard streams and signals, run one command, and give its exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console.take_over()
    try:
        return _run_command(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return STOPPED
    except StepwireError as error:
        console.tell(f"error: {error}")
        return BAD_USAGE if isinstance(error, UsageError) else FAILED
    except MemoryError:
        console.tell("error: There is not enough memory for this.")
        return FAILED
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        wanted = f'"stepwire[{extra}]"'
        if console.exported_graph:
            wanted = _EXTRAS_OF_AN_EXPORT[extra]
        console.tell(f"error: This needs the '{extra}' extra. Install it with: pip install {wanted}")
        return BAD_USAGE
    finally:
        gc.freeze()  # Collecting every imported object on the way out would take a tenth of a short run's time.


def run_exported(graph: Path) -> int:
    """The command of an exported folder: it runs its one graph, and carries on and shows that graph's runs."""
    console.program, console.exported_graph = f"python {sys.argv[0]}", graph
    arguments = sys.argv[1:]
    if arguments[:1] == ["serve"]:
        return main(["serve", str(graph), *arguments[1:]])
    return main(arguments if arguments and arguments[0] in EXPORTED_COMMANDS else ["run", *arguments])


def _run_command(arguments: Sequence[str]) -> int:
    gc.disable()  # Imports make many objects and no garbage.
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(command_parser(None))
    for word in arguments:
        if word != word.encode(errors="replace").decode():
            raise UsageError(f"The argument {word[:200]} is not UTF-8 text.")
    parser = command_parser(arguments[0] if arguments else "")
    options = parser.parse_args(arguments)
    if options.version:
        from importlib.metadata import version

        console.show(f"stepwire {version('stepwire')}")
        return FINISHED
    if "handler" not in options:
        console.tell(parser.format_help())
        return BAD_USAGE
    command = resolve_name(options.handler)
    gc.freeze()
    gc.enable()
    code: int = command(options)
    console.flush()
    return code
