"""Commands that list, keep and delete recorded runs."""

from __future__ import annotations

import asyncio
import shutil
import time
from argparse import Namespace

from stepwire.errors import UsageError, counted
from stepwire.headless import console
from stepwire.journal.store import default_journal

_SHOWN_ON_TERMINAL = 30


def runs(options: Namespace) -> int:
    limit = options.limit or (_SHOWN_ON_TERMINAL if console.out.isatty() and not options.json else -1)
    found = default_journal().runs(min(limit, 2**62), options.search)
    width = shutil.get_terminal_size((160, 0)).columns
    for run in found:
        if options.json:
            console.show_json(vars(run))
            continue
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
        line = f"{run.run}  {started}  {run.status:8}  {console.one_line(run.name, 24)}  "
        outcome = run.error["message"] if run.error else run.outputs
        console.show(
            line + console.one_line(" → ".join(filter(None, (run.inputs, outcome))), max(20, width - len(line)))
        )
    if not found and not options.json:
        console.tell(f"No runs{' match' if options.search else ' yet'}.")
    return console.FINISHED


def delete(options: Namespace) -> int:
    if bool(options.runs) == (options.conversation is not None):
        raise UsageError("Say what to delete: either runs, or --conversation ID.")
    if options.conversation is not None:
        from stepwire.headless.cli import conversations

        return conversations.delete(options)
    if options.all_graphs or options.graph != console.exported_graph:
        raise UsageError("--graph and --all-graphs go with --conversation.")
    journal = default_journal()
    named = dict.fromkeys(journal.summary(name).run for name in options.runs)
    journal.delete(*named)
    for run in named:
        console.show(f"Deleted run {run}.")
    return console.FINISHED


def prune(options: Namespace) -> int:
    from stepwire.services.store import open_store
    from stepwire.services.store.kept_files import HOLDER

    if options.older_than is None and options.max_size is None:
        raise UsageError("Say what to delete: --older-than 30d, --max-size 500MB, or both.")
    deleted = default_journal().prune(options.older_than, options.max_size)
    if HOLDER.sizes():  # The store has files, of which some may have been replaced or have expired.
        asyncio.run(open_store().files.collect())
    console.show(f"Deleted {counted(deleted, 'run')}. Those that run, wait or belong to an unfinished batch are kept.")
    return console.FINISHED


def save(options: Namespace) -> int:
    from stepwire.journal.archive import SUFFIX, save_run

    stored = default_journal().open(options.run)
    path = options.file / f"{stored.id}{SUFFIX}" if options.file.is_dir() else options.file
    if path.suffix != SUFFIX and path.exists():
        raise UsageError(f"{path} exists already. Choose another name, such as {path.stem}{SUFFIX}.")
    save_run(stored, path)
    console.show(str(path))
    return console.FINISHED


def load(options: Namespace) -> int:
    from stepwire.journal.archive import import_run

    console.show(import_run(options.file))
    return console.FINISHED
