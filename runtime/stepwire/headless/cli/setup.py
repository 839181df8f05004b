"""Commands that set a machine up: keys, secrets, sign-ins, shell completion and workers."""

from __future__ import annotations

import asyncio
import sys
from argparse import Namespace
from getpass import getpass

from stepwire.errors import Failure, UsageError
from stepwire.headless import console
from stepwire.headless.temporal import cluster_for
from stepwire.runs.text_inputs import read_text
from stepwire.services.secrets import Secrets, secret_entry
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


def sign_in(options: Namespace) -> int:
    from stepwire.graph.program import load_program
    from stepwire.services.tools import mcp_sign_in

    family = load_program(options.graph).family.values()
    addresses = {name: one.mcp.url for part in family for name, one in part.tools.items() if one.mcp and one.mcp.url}
    if options.source not in addresses:
        known = f"Those are: {', '.join(addresses)}." if addresses else "It has none."
        raise UsageError(f"'{options.source}' is not one of the graph's MCP servers with a url. {known}")
    try:
        url = Secrets().fill(addresses[options.source])
    except Failure as failure:
        raise UsageError(failure.message) from None
    asyncio.run(mcp_sign_in.sign_out(url) if options.delete else mcp_sign_in.sign_in(url))
    console.tell(f"Signed {'out of' if options.delete else 'in to'} {options.source}.")
    return console.FINISHED


def _value(name: str) -> str:
    """The secret's value. It is never an argument, which the shell's history and the process list would show."""
    try:
        value = (
            getpass(f"Value for {console.safe(name)}: ") if sys.stdin.isatty() else read_text("-").removesuffix("\n")
        )
    except EOFError:
        value = ""
    if not value.strip():
        raise UsageError("No value was given, and nothing was stored.")
    return value


def install(options: Namespace) -> int:
    from stepwire.headless.installing import environment, menu_entry

    if options.remove:
        console.tell(f"Removed {menu_entry.remove_entry()}. To remove the program too: uv tool uninstall stepwire")
    else:
        console.tell(f"Stepwire is in your menu: {menu_entry.add_entry(environment.lasting_python())}")
    return console.FINISHED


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
