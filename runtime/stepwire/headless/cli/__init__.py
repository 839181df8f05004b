"""The `stepwire` command. Each command's code is imported only when it is chosen, because start-up time counts."""

from __future__ import annotations

import gc
import os
import signal
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from stepwire.errors import StepwireError, UsageError
from stepwire.headless.cli import console
from stepwire.headless.cli.console import BAD_USAGE, FAILED, STOPPED
from stepwire.headless.cli.parser import command_parser

_EXTRAS = {
    **dict.fromkeys(("fastapi", "starlette", "uvicorn", "sse_starlette", "prometheus_client"), "serve"),
    **dict.fromkeys(("temporalio", "psycopg"), "temporal"),
    "opentelemetry": "otel",
}


def main(arguments: Sequence[str] | None = None, parser: Callable[[], ArgumentParser] = command_parser) -> int:
    """Take over this process's standard streams and signals, run one command, and give its exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console.take_over()
    try:
        return _run_command(parser, arguments)
    except KeyboardInterrupt:
        return STOPPED
    except StepwireError as error:
        console.tell(f"error: {error}")
        return BAD_USAGE if isinstance(error, UsageError) else FAILED
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        console.tell(f"error: This needs the '{extra}' extra. Install it with: pip install \"stepwire[{extra}]\"")
        return BAD_USAGE
    finally:
        gc.freeze()  # Collecting every imported object on the way out would take a tenth of a short run's time.


def _run_command(make_parser: Callable[[], ArgumentParser], arguments: Sequence[str] | None) -> int:
    gc.disable()  # Imports make many objects and no garbage.
    parser = make_parser()
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(parser)
    options = parser.parse_args(arguments)
    command = resolve_name(options.handler)
    gc.freeze()
    gc.enable()
    code: int = command(options)
    console.flush()
    return code
