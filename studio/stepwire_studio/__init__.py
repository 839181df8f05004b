"""Stepwire's desktop studio."""

from __future__ import annotations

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
    # Imported here, so that the command can explain a missing Qt library.
    from stepwire_studio import assistant, commands, debugger, evaluation, inspector, prompt_workbench, statistics
    from stepwire_studio.window import MainWindow

    parts = commands, inspector, debugger, assistant, prompt_workbench, statistics, evaluation
    window = MainWindow([part.install for part in parts])
    window.begin(None if path is None else Path(path))
    return window
