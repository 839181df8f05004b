"""Commands that set a machine up: keys, secrets, shell completion and workers."""

from __future__ import annotations

import sys
from argparse import Namespace
from getpass import getpass

from stepwire.errors import UsageError
from stepwire.headless import console
from stepwire.headless.temporal import cluster_for
from stepwire.runs.text_inputs import read_text
from stepwire.services.secrets import secret_entry
from stepwire.settings import store_key, write_keyring


def secret(options: Namespace) -> int:
    name = options.name
    if not name.isidentifier():
        raise UsageError("A secret's name has only letters, digits and _. Its value is asked for, not given here.")
    write_keyring(secret_entry(name), "" if options.delete else _value(name), f"STEPWIRE_SECRET_{name}")
    console.tell(f"{'Removed' if options.delete else 'Stored'} the secret {name}.")
    return console.FINISHED


def key(options: Namespace) -> int:
    store_key(options.name, "" if options.delete else _value(options.name))
    console.tell(f"{'Removed' if options.delete else 'Stored'} the key for {options.name}.")
    return console.FINISHED


def _value(name: str) -> str:
    """Never an argument, which the shell's history and the list of processes would show."""
    try:
        value = (
            getpass(f"Value for {console.safe(name)}: ") if sys.stdin.isatty() else read_text("-").removesuffix("\n")
        )
    except EOFError:
        value = ""
    if not value.strip():
        raise UsageError("No value was given, and nothing was stored.")
    return value


def completion(options: Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    console.write(shellcode(["stepwire"], shell=options.shell))
    return console.FINISHED


def worker(options: Namespace) -> int:
    cluster = cluster_for(options.temporal, options.namespace, options.queue)
    if cluster is None:
        raise UsageError("A worker needs a cluster: give --temporal ADDRESS, or set STEPWIRE_TEMPORAL.")
    from stepwire.headless.temporal.worker import work

    work(cluster, options.graphs, concurrency=options.concurrency, model=options.model)
    return console.FINISHED
