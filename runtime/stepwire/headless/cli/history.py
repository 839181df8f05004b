"""Commands about recorded runs."""

from __future__ import annotations

from argparse import Namespace

from stepwire.headless.cli import console
from stepwire.journal.store import default_journal
from stepwire.journal.trace import Trace


def runs(options: Namespace) -> int:
    for summary in default_journal().runs():
        console.show_json(vars(summary))
    return 0


def trace(options: Namespace) -> int:
    stored = default_journal().open(options.run)
    for step in Trace(stored.program, stored.events).steps:
        console.show_json({name: getattr(step, name) for name in ("step", "node", "status", "port", "result", "reused", "error")})
    return 0
