"""Keeping a run beyond the journal: as a test beside its graph, or as one file for another machine."""

import asyncio
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from stepwire.values.updates import EditError
from stepwire_studio import dialogs
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView

_FILTER = "Stepwire runs (*.stepwire-run);;All files (*)"


class RunSaving(QObject):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub, self._window = hub, hub.window
        action, add = partial(Action, menu="Run", enabled=hub.when(self._is_over), group=2), self._window.add_action
        test = partial(action, menu="Test", icon="flask-plus-outline", group=0)
        add(test("run.save_test", "Save This Run as a Test", self.save_test))
        add(action("run.save_file", "Save This Run as a File…", self.save_file))
        add(action("run.open_file", "Open a Run File…", self.open_file, enabled=None))

    def _is_over(self, view: RunView) -> bool:
        return view.base is not None and not view.base.going and not view.base.server

    def _in_view(self) -> str:
        if not (run := self._hub.front.base):
            raise EditError("Run the graph first.")
        return run.id

    async def save_test(self, run: str = "") -> None:
        from stepwire.headless.testing import save_test

        run, graph = run or self._in_view(), None
        view = next((one for one in self._hub.views.values() if one.base and one.base.id == run), None)
        if view and not view.document.read_only:
            # A test replays against the file, so the file must be the graph that ran.
            if (view.document.modified or not view.document.path) and not await self._window.save(view.tab):
                return
            graph = view.path
        file = await asyncio.to_thread(lambda: save_test(stored.journal().open(run), graph=graph))
        run_tests = self._window.action("run.tests").trigger
        self._window.notify(f"Saved the test {file.name} beside the graph.", "success", {"Run the tests": run_tests})

    async def save_file(self, run: str = "") -> None:
        from stepwire.journal.archive import SUFFIX, save_run

        run = run or self._in_view()
        suggested = self._hub.front.document.folder / f"{run[:8]}{SUFFIX}"
        if path := await dialogs.choose_save(self._window, "Save the Run", _FILTER, suggested):
            await asyncio.to_thread(lambda: save_run(stored.journal().open(run), path))
            self._window.notify(
                f"Saved {path.name}. It holds the run's prompts and answers, and no secrets.", "success"
            )

    async def open_file(self) -> None:
        from stepwire.journal.archive import import_run

        folder = self._hub.view.document.folder if self._hub.view else Path.cwd()
        if path := await dialogs.choose_open(self._window, "Open a Run", _FILTER, folder):
            await stored.open_run(self._hub, await asyncio.to_thread(partial(import_run, path)))
            self._hub.runs_changed.emit()
