"""The Assistant: a model that edits a draft of the open graph, for the user to accept or reject.

The work is done by `stepwire.authoring`, in a child process. Each tab has a `Session`, which holds the conversation and
the proposed change. The `AssistantPanel` and the tab's `Review` only read it, and redraw when it changes.
"""

from PySide6.QtCore import QObject

from stepwire_studio import debugger, inspector
from stepwire_studio.actions import Action
from stepwire_studio.assistant.panel import AssistantPanel
from stepwire_studio.assistant.review import Review
from stepwire_studio.assistant.session import FIX_REQUEST, Session, has_strong_model
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.view import RunView
from stepwire_studio.window import MainWindow


class Assistant(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._hub = window, debugger.of(window).hub
        self.sessions: dict[RunView, Session] = {}
        self.panel = AssistantPanel(self._hub, self.sessions)
        window.add_dock("assistant", "Assistant", self.panel, "right").visibilityChanged.connect(
            self.panel.set_in_sight
        )
        self._hub.view_added.connect(self._attach)
        self._hub.view_removed.connect(self._detach)
        window.closing.connect(self._end_processes)
        inspector.of(window).settings_changed.connect(self.panel.refresh)
        inspector.of(window).environment_changed.connect(self._renew_processes)
        is_editable = self._hub.when(lambda view: view in self.sessions)
        has_failed = self._hub.when(lambda view: view.run and view.run.status == "failed" and not view.run.server)
        for action in (
            Action(
                "assistant.ask", "Ask the Assistant", self._show, "Edit", "Ctrl+J", "creation", is_editable, group=8
            ),
            Action(
                "assistant.fix", "Ask the Assistant to Fix This Run", self._fix, "Debug", enabled=has_failed, group=9
            ),
        ):
            window.add_action(action)

    def _show(self) -> None:
        self._window.show_dock("assistant")
        self.panel.setFocus()

    async def _fix(self) -> None:
        """The run may be on show in a tab of its own, on the graph as it was."""
        shown = self._hub.front
        if shown.run and (session := self.sessions.get(stored.editable_view(self._hub, shown, shown.run))):
            self._show()
            if has_strong_model():
                await session.send(FIX_REQUEST, looking_at=shown)

    def _attach(self, view: RunView) -> None:
        if not view.document.read_only:
            session = self.sessions[view] = Session(self._hub, view)
            session.changed.connect(self.panel.refresh)
            Review(self._hub, session)

    def _detach(self, view: RunView) -> None:
        if session := self.sessions.pop(view, None):
            session.close()

    def _end_processes(self) -> None:
        for session in self.sessions.values():
            session.close()

    def _renew_processes(self) -> None:
        for session in self.sessions.values():
            session.renew_process()


def install(window: MainWindow) -> None:
    Assistant(window)
