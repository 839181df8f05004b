"""Stepwire's desktop studio."""

from __future__ import annotations

import builtins
import linecache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepwire_studio.window import MainWindow

__all__ = ["open_window"]


def open_window(path: str | PathLike[str] | None = None) -> MainWindow:
    """Show a main window, in a running qasync loop.

    Without a path it opens what was open last time, or a tour on the first launch.
    """
    # PySide's import hook serves only its `__feature__` switch, and reads and keeps the source of every module.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    linecache.clearcache()
    from stepwire_studio.window import MainWindow  # Here, so that the command can explain a missing Qt library.

    window = MainWindow()
    window.files.begin(None if path is None else Path(path))
    window.show()
    return window
