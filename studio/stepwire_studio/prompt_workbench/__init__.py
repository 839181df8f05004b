"""The prompt workbench: a node's prompt, large, beside the messages that it makes and what several models answer.

`dialog` puts the parts together: the `draft` being edited, the `values` that fill it in, its `messages`, and the
`answers`. The work is done in the debugger's child process, by `stepwire.debug.trials`.
"""

from __future__ import annotations

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from stepwire.graph.registry import type_in
from stepwire.journal.trace import TracedStep
from stepwire_studio import debugger, dialogs, inspector
from stepwire_studio.actions import Action
from stepwire_studio.debugger.view import RunView
from stepwire_studio.window import MainWindow

_ICON = "flask-outline"


class _Commands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._hub = window, debugger.of(window).hub
        for name, text, run, enabled, keys in (
            ("prompt.workbench", "Open Prompt in Workbench…", self._open_selected, _selected, "F3"),
            ("prompt.workbench_step", "Open Step in Workbench…", self._open_step, _step_in_view, None),
        ):
            window.add_action(Action(name, text, run, "Test", keys, _ICON, self._hub.when(enabled), group=2))
        window.context_menu_requested.connect(self._extend_menu)
        inspector.of(window).inspector.subject.workbench_wanted.connect(self._open_selected)

    def _extend_menu(self, menu: QMenu, target: object) -> None:
        if isinstance(target, str) and _selected(self._hub.front):
            menu.insertAction(menu.actions()[1], self._window.action("prompt.workbench"))

    def _open_selected(self, setting: str = "") -> None:
        if address := _selected(view := self._hub.front):
            self._window.spawn(self._open(view, address, None, setting))

    def _open_step(self) -> None:
        if address := _step_in_view(view := self._hub.front):
            view.tab.reveal(address)
            self._window.spawn(self._open(view, address, view.step, ""))

    async def _open(self, view: RunView, address: str, step: TracedStep | None, setting: str) -> None:
        from stepwire_studio.prompt_workbench.dialog import WorkbenchDialog  # Not needed at launch.

        self._window.commit_typing()
        dialog = WorkbenchDialog(self._hub, view, address, step, setting)
        try:
            await dialogs.show(dialog)
        finally:
            dialog.release()


def _selected(view: RunView) -> str | None:
    """The address of the one selected node, if it has a prompt."""
    nodes = view.document.selection.nodes
    return _with_prompt(view, view.document.address(nodes[0])) if len(nodes) == 1 else None


def _step_in_view(view: RunView) -> str | None:
    return _with_prompt(view, view.address(view.step)) if view.step else None


def _with_prompt(view: RunView, address: str) -> str | None:
    node_type = type_in(view.document.node_at(address))
    return address if node_type and node_type.has_prompt else None


def install(window: MainWindow) -> None:
    _Commands(window)
