"""Tells the user what became of a run: that it paused in another tab, failed, or left a set value unused."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from stepwire.debug import forks
from stepwire.errors import ErrorInfo
from stepwire.journal.trace import TracedStep
from stepwire.settings import default_model, is_small
from stepwire_studio import inspector
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import NOTICE, SMALL_MODEL_TOLD, Runner
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror


class RunNotices(QObject):
    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._hub, self._window, self._runner = hub, hub.window, runner
        hub.view_added.connect(self._attach)

    def _attach(self, view: RunView) -> None:
        view.paused.connect(partial(self._paused, view))
        view.ended.connect(partial(self._ended, view))

    def _paused(self, view: RunView) -> None:
        if view is not self._hub.view:
            text = f"{view.document.title} has paused."
            self._window.notify(text, "info", {"Show": partial(self._window.show_tab, view.tab)}, NOTICE)
        elif view.hold and view.hold.error:
            self._window.show_dock("step")

    def _ended(self, view: RunView) -> None:
        hub, run = self._hub, view.run
        assert run
        hub.runs_changed.emit()
        parent, ended = self._runner.parents.pop(run.id, None), run.trace.ended
        if view is not hub.view or run.server or not ended:
            return
        if view.alone and len(run.timeline.top) > 1:
            hub.show_step(view, run.timeline.top[1])
        elif ended.error:
            self._tell_of_failure(view, run, ended.error)
        elif ended.status == "finished" and (unused := _unused_set_values(run, parent)):
            text = f"What you set at {', '.join(unused[:5])} was not used: that step was edited, or did not run."
            self._window.notify(text, "warning", key=NOTICE)
        elif run.timeline.usage.tokens:
            self._tell_of_small_model()
        if parent and ended.status != "stopped":
            hub.compare_wanted.emit(parent, run)

    def _tell_of_small_model(self) -> None:
        """Once, when its first answers are in. After that the toolbar says it."""
        if is_small(default_model()) and not self._window.memory.value(SMALL_MODEL_TOLD):
            self._window.memory.setValue(SMALL_MODEL_TOLD, True)
            buttons = {"Choose a model": inspector.of(self._window).open_settings}
            self._window.notify("The embedded model is small, and often wrong.", "info", buttons, NOTICE)

    def _tell_of_failure(self, view: RunView, run: RunMirror, error: ErrorInfo) -> None:
        step = run.trace.by_id.get(error.get("step", "")) or run.timeline.latest
        buttons: dict[str, Callable[[], object]] = (
            {"Details": partial(self._show_failure, view, run, step)} if step else {}
        )
        if error["kind"] == "unknown_outcome":
            buttons["Call again…"] = partial(self._runner.resume, view, run)
        elif not run.server:
            buttons["Ask the Assistant"] = self._window.action("assistant.fix").trigger
        place = f"{error['node']} failed" if error.get("node") else "The run failed"
        self._window.notify(f"{place}: {error['message']}", "error", buttons, NOTICE)

    def _show_failure(self, view: RunView, run: RunMirror, step: TracedStep) -> None:
        if view.run is run and view.tab in self._hub.views:
            self._window.show_tab(view.tab)
            self._hub.show_step(view, step)


def _unused_set_values(run: RunMirror, parent: RunMirror | None) -> list[str]:
    """The steps at which the parent used a set value that this rerun was to keep, and did not use."""
    if not (parent and run.spec.keep_set_values) or run.spec.from_step:
        return []
    before, now = (
        {one.step for one in forks.set_values(each) if one.step in each.trace.by_id} for each in (parent, run)
    )
    return sorted(map(wording.step_path, before - now))
