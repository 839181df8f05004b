"""The `stepwire-studio` command."""

import argparse
import asyncio
import builtins
import gc
import linecache
import os
import signal
import sys
from pathlib import Path
from types import TracebackType

from stepwire_studio import open_window

_HEADLESS = "To run a graph without a window, use `stepwire run GRAPH`."
_LIBRARIES = (
    "On Debian or Ubuntu, Qt needs: sudo apt-get install libglib2.0-0 libgl1 libegl1 libfontconfig1 libxkbcommon0 "
    "libdbus-1-3 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0"
)


def main() -> int:
    parser = argparse.ArgumentParser("stepwire-studio", description="Draw, run and debug LLM agents.")
    parser.add_argument("graph", nargs="?", type=Path, metavar="GRAPH", help="a graph file to open")
    arguments = parser.parse_args()
    has_display = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    if sys.platform not in ("win32", "darwin") and not has_display:
        print(f"The studio needs a display, and there is none here (DISPLAY is not set).\n{_HEADLESS}", file=sys.stderr)
        return 2
    try:
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        print(f"The studio cannot load Qt: {error}\n{_LIBRARIES}\n{_HEADLESS}", file=sys.stderr)
        return 2
    import qasync
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler

    def explain_instead_of_aborting(level: QtMsgType, context: object, message: str) -> None:
        if level == QtMsgType.QtFatalMsg:
            display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or "none is set"
            reason = f"The studio cannot open a window. Is the display ({display}) running, and yours to use?"
            print(f"{reason}\n{_LIBRARIES}\n{_HEADLESS}", file=sys.stderr, flush=True)
            os._exit(2)

    qInstallMessageHandler(explain_instead_of_aborting)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    application.setApplicationName("Stepwire")
    application.setDesktopFileName("stepwire")
    application.setQuitOnLastWindowClosed(False)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would sit on it. Unsaved work is offered back.
    with asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(application)) as runner:
        runner.run(_until_closed(arguments.graph))
    return 0


def open_tuned(path: Path | None) -> None:
    """Open the first window, with settings that affect the whole process and so are not for `open_window` to make."""
    # PySide's import hook serves only its `__feature__` switch, and reads and keeps the source of every module.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    linecache.clearcache()
    gc.disable()  # Start-up makes many objects and no garbage.
    open_window(path)
    gc.freeze()  # Later collections skip the libraries, and so stay shorter than a frame.
    # A full collection walks every step of the runs in view, about 0.4 s for 100,000. Make those rare:
    # runs are freed without one (see `stepwire.debug.release`).
    gc.set_threshold(*gc.get_threshold()[:2], 2000)
    gc.enable()


async def _until_closed(path: Path | None) -> None:
    open_tuned(path)
    from stepwire_studio.window import open_windows

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, traceback)
        for window in open_windows[-1:]:
            window.notify(f"Something went wrong: {kind.__name__}: {error}", "error", key="crash")

    sys.excepthook = report
    while open_windows:
        await open_windows[0].closed.wait()
