"""Where the user talks to the Assistant about the graph in front."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from stepwire.errors import counted
from stepwire_studio import inspector, theme, widgets
from stepwire_studio.assistant.review import verdict_buttons
from stepwire_studio.assistant.session import FIX_REQUEST, Session, has_strong_model
from stepwire_studio.debugger.docks.chat_composer import Composer
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, rule

_FRESH = (
    "Say what the graph should do",
    "Such as “Triage these mails, and ask me before any refund”. It builds a draft and tries it, and you accept or "
    "reject the change.",
)
_TOO_WEAK = (
    "The Assistant needs a stronger model",
    "The embedded models are too small to build a graph. Choose a provider's model, or a large one on your own server.",
)


class AssistantPanel(Panel):
    empty = "creation-outline", "This graph is read only", "Open the graph itself to ask the Assistant."

    def __init__(self, hub: Hub, sessions: Mapping[RunView, Session]) -> None:
        super().__init__(hub)
        self._sessions = sessions
        theme.events.changed.connect(self.refresh)
        hub.view_added.connect(lambda view: view.document.selection_changed.connect(self.refresh))

    @property
    def session(self) -> Session:
        return self._sessions[self.hub.front]

    def has_content(self, view: RunView) -> bool:
        return view in self._sessions

    def build(self, layout: QVBoxLayout) -> None:
        from stepwire_studio.assistant.transcript import Transcript  # It needs the journal, which launch does not.

        self.sheet = Transcript(self.hub)
        self.sheet.follow_end()
        self._fresh = widgets.EmptyState("creation-outline", *_FRESH)
        self._offer = self._fresh.offer("", partial(self.hub.attempt, self._take_offer))

        self.context = widgets.ElidedLabel("", "muted")
        self._stop = QPushButton("Stop")
        self._stop.clicked.connect(lambda: self.hub.attempt(self.session.stop))
        self._verdicts = verdict_buttons(self.hub, lambda: self.session)
        self._anew = widgets.icon_button("chat-plus-outline", "New conversation", lambda: self.session.begin_anew())
        self._controls = QWidget()
        self._controls.setLayout(header(self.context, self._anew, self._stop, *self._verdicts))
        self.composer = Composer(self.hub.attempt)
        self.composer.set_file_inputs({})
        self.composer.sent.connect(partial(self.hub.attempt, self._send))
        self.field = self.composer.field
        self.field.setAccessibleName("Request")

        layout.addWidget(self.sheet, 1)
        layout.addWidget(self._fresh, 1)
        for part in (rule(), self._controls, self.composer):
            layout.addWidget(part)
        self.setFocusProxy(self.field)

    def fill(self, view: RunView) -> None:
        session, is_able = self.session, has_strong_model()
        is_deciding = session.proposal is not None and not session.busy
        is_fresh = not session.turns or not (is_able or session.busy or is_deciding)
        self._fresh.setVisible(is_fresh)
        self._fresh.set_text(*(_FRESH if is_able else _TOO_WEAK))
        self._offer.setText(FIX_REQUEST if is_able else "Choose a model")
        self._offer.setVisible(not is_able or bool(view.run and view.run.status == "failed"))
        self.sheet.setVisible(not is_fresh)
        self.sheet.show_session(session)
        self.context.setText(_context_of(view))
        self._controls.setVisible(is_able or not is_fresh)
        self._stop.setVisible(session.busy)
        self._anew.setVisible(not (is_fresh or session.busy or is_deciding))
        for button in self._verdicts:
            button.setVisible(is_deciding)
        self.composer.setEnabled(is_able)
        self.field.setPlaceholderText("Ask for more changes" if is_deciding else "Ask, or say what to build")

    async def _take_offer(self) -> None:
        if has_strong_model():
            await self.session.send(FIX_REQUEST)
        else:
            inspector.of(self.hub.window).open_settings()

    async def _send(self) -> None:
        if self.session.busy:
            self.composer.tell("Not sent: the Assistant is still working. Wait for it, or stop it.")
        elif request := self.field.text().strip():
            self.field.clear()
            self.composer.tell("")
            self.sheet.follow_end()
            await self.session.send(request)


def _context_of(view: RunView) -> str:
    nodes = view.document.selection.nodes
    selected = [nodes[0] if len(nodes) == 1 else counted(len(nodes), "selected node")] if nodes else []
    *others, last = ["the graph", *selected, *(["this run"] if view.run else [])]
    return f"Sees {', '.join(others)} and {last}" if others else f"Sees {last}"
