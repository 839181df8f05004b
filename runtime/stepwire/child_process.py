"""Starting one of Stepwire's modules in a child process, on the Python that runs this one."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from typing import IO

_PR_SET_PDEATHSIG = 1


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


def streams_to_parent() -> tuple[IO[bytes], IO[bytes]]:
    """In a child that runs tools: its standard input and output, which nothing else in it can then read or write."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "linux":  # Even a tool that never lets go of the interpreter ends with the parent.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return incoming, outgoing
