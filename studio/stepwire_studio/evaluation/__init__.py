"""Evaluations and batches in the studio. The logic is in `stepwire.evaluation`, and runs in a child process.

Nothing but this file is imported until one is first opened.

pages, page, batch_page    the tabs
draft, cases               the evaluation file and its cases, as they are edited
sidebar, *_dialog          setting it up
process, results           the child process, and what it has sent
results_view, grid         the grid with its filters; `column_header`, `cell_painter` and `detail` draw it
confusion_view, partings_view    what one variant's failures have in common
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from stepwire_studio import debugger
from stepwire_studio.actions import Action
from stepwire_studio.window import MainWindow

if TYPE_CHECKING:
    from stepwire_studio.evaluation.pages import Pages


def install(window: MainWindow) -> None:
    hub, action = debugger.of(window).hub, partial(Action, menu="Test", group=1)
    can_evaluate = hub.when(lambda view: not view.document.read_only or (view.run and view.run.path))
    has_run = hub.when(lambda view: view.base and not view.base.going and not view.base.server)

    def add_run_in_view() -> None:
        if run := hub.front.base:
            hub.case_wanted.emit(run.id)

    for name, text, command, keys, icon, enabled in (
        ("run.evaluate", "Evaluate…", lambda: of(window).evaluate(), "Ctrl+Shift+E", "scale-balance", can_evaluate),
        ("run.add_case", "Add to the Cases…", add_run_in_view, None, "playlist-plus", has_run),
    ):
        window.add_action(action(name, text, command, shortcut=keys, icon=icon, enabled=enabled))
    batch = partial(action, menu="Run", icon="table-multiple", enabled=can_evaluate)
    window.add_action(batch("run.batch", "Run a Batch…", lambda: of(window).run_batch()))
    hub.case_wanted.connect(lambda run: hub.attempt(lambda: of(window).add_to_cases(run)))
    hub.evaluation_wanted.connect(lambda evaluation: hub.attempt(lambda: of(window).open_results(evaluation)))
    window.files.openers[".eval.json"] = lambda path: of(window).open_file(path)

    bar, evaluate = window.toolbar, window.action("run.evaluate")
    following = bar.actions()[bar.actions().index(window.action("debug.step_back")) + 1]
    bar.insertSeparator(following)
    bar.insertAction(following, evaluate)
    if isinstance(button := bar.widgetForAction(evaluate), QToolButton):
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)


def of(window: MainWindow) -> Pages:
    from stepwire_studio.evaluation.pages import Pages

    hub = debugger.of(window).hub
    return hub.findChild(Pages) or Pages(hub)
