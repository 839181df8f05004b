"""Starting one of Stepwire's modules in a child process, on the Python that runs this one."""

from __future__ import annotations

import subprocess
import sys


def python_command(module: str, *arguments: str) -> list[str]:
    """The program and its arguments. `-P` keeps a file in the current folder from standing in for a library."""
    return [sys.executable, "-P", "-m", module, *arguments]


def start_module(module: str, *arguments: str, quiet: bool = False, own_group: bool = False) -> subprocess.Popen[bytes]:
    """Start the module with pipes to its standard input and output, and with no console window on Windows.

    `quiet` discards its standard error. `own_group` makes it the leader of a new process group (not on Windows), so
    that it can be ended together with the processes that it starts.
    """
    return subprocess.Popen(
        python_command(module, *arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if quiet else None,
        start_new_session=own_group,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
