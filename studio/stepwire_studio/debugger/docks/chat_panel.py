"""A conversation with the graph. Each message is a run like any other, with breakpoints and a record."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QLineEdit, QVBoxLayout

from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError, counted
from stepwire.graph.chat_binding import message_input, reply_text
from stepwire.graph.program import build_program
from stepwire.values.requests import Question
from stepwire.values.updates import EditError, as_dict
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import form_dialogs, stored
from stepwire_studio.debugger.docks.panel import Panel, header, rule
from stepwire_studio.debugger.docks.sheet import Sheet, Span, aside, link
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import Conversation, RunView, Turn

_MOST_TURNS = 20
_INDENT = 36
_START = {"id": "start", "type": "start"}


def _message_input(graph: dict[str, Any]) -> str | None:
    """Worked out from the inputs alone, since the rest of the graph may be unfinished."""
    inputs = form_dialogs.declared_inputs(graph)
    chat = {"input": as_dict(graph.get("chat")).get("input")}
    try:
        return message_input(build_program({"format": 1, "state": inputs, "chat": chat, "nodes": [_START]}))
    except UsageError:
        return None


class ChatPanel(Panel):
    empty = (
        "chat-outline",
        "Nothing to talk to yet",
        "Give the graph one text input, or name the one that takes the message under Chat in its settings (Ctrl+I).",
    )

    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._runner = runner
        self._written: object = None
        hub.view_added.connect(self._attach)
        theme.events.changed.connect(self.refresh)

    def has_content(self, view: RunView) -> bool:
        return not view.document.read_only and _message_input(view.document.data) is not None

    def build(self, layout: QVBoxLayout) -> None:
        self.sheet = Sheet("Conversation")
        self.sheet.followed.connect(self.hub.attempt)
        hint = "Each message runs the graph, and its conversation keys carry over. Breakpoints work as usual."
        self._fresh = widgets.EmptyState("chat-outline", "Talk to this graph", hint)
        self.field = QLineEdit()
        self.field.setAccessibleName("Message")
        send = partial(self.hub.attempt, self._send)
        self.field.returnPressed.connect(send)
        self._anew = widgets.icon_button("broom", "New conversation", self._start_anew)
        layout.addWidget(self.sheet, 1)
        layout.addWidget(self._fresh, 1)
        layout.addWidget(rule())
        layout.addLayout(row := header(self.field, widgets.icon_button("send", "Send", send), self._anew))
        row.setContentsMargins(10, 8, 8, 8)
        self.setFocusProxy(self.field)

    def fill(self, view: RunView) -> None:
        turns, run = view.conversation.turns, view.run
        going = run if run and turns and turns[-1].run == run.id and run.going else None
        question = going.waiting[0] if going and going.waiting else None
        stream = next((one.text for one in reversed(going.streams.values())), "") if going else ""
        self.field.setPlaceholderText("Your answer" if question else "Message")
        self._anew.setEnabled(bool(turns) and not going)
        self.sheet.setVisible(bool(turns))
        self._fresh.setVisible(not turns)
        shape = view.conversation.id, [turn.status for turn in turns[-2:]], len(turns), theme.tokens().dark
        if self._written == (written := (shape, len(stream), question, going and going.status)):
            return
        self._written = written
        with self.sheet.rewritten():
            if len(turns) > _MOST_TURNS:
                self.sheet.say(aside(f"{counted(len(turns) - _MOST_TURNS, 'earlier turn')} are in History."))
            for turn in turns[-_MOST_TURNS:]:
                with self.sheet.card("accent", left=_INDENT):
                    self.sheet.value("Message", turn.message)
                with self.sheet.card("danger" if turn.status == "failed" else "", right=_INDENT):
                    if going and turn is turns[-1]:
                        self._pending(view, question, stream, going.status)
                    else:
                        self._reply(turn)
        self.sheet.scroll_to_end()

    def _pending(self, view: RunView, question: Question | None, stream: str, status: str) -> None:
        if not question:
            return self.sheet.say(Span(stream[-3000:]) if stream else aside(f"{status.capitalize()}…"))
        self.sheet.value("Question", question["prompt"])
        answer = partial(self._runner.answer, view, question["step"])
        choices = [
            (link(choice, partial(answer, choice), strong=True), Span("     ")) for choice in question["choices"]
        ]
        return self.sheet.say(*(span for pair in choices for span in pair), above=6)

    def _reply(self, turn: Turn) -> None:
        if turn.reply is None:
            self.sheet.say(aside(f"{turn.status.capitalize()}{'…' * (turn.status == 'running')}"))
        else:
            self.sheet.value("Reply", turn.reply, 8000)
        if turn.status != "running":
            self.sheet.say(link("Show its run", partial(stored.open_run, self.hub, turn.run), small=True), above=4)

    def _attach(self, view: RunView) -> None:
        view.ended.connect(partial(_take_reply, view))
        view.document.changed.connect(self.refresh)

    def _start_anew(self) -> None:
        self.hub.front.conversation = Conversation()
        self.refresh()

    async def _send(self) -> None:
        view, message = self.hub.front, self.field.text().strip()
        name = _message_input(view.document.data)
        if not (message and name):
            return
        if view.live and view.run and view.run.waiting:
            question = view.run.waiting[0]
            if (choices := question["choices"]) and message.casefold() not in map(str.casefold, choices):
                raise EditError(f"The run waits for an answer first: {' or '.join(choices)}.")
            await self._runner.answer(view, question["step"], message)
            return self.field.clear()
        if view.busy:
            raise EditError("The graph is still running. Wait for it, or stop it.")
        others = {key: value for key, value in form_dialogs.declared_inputs(view.document.data).items() if key != name}
        inputs = {key: value for key, value in view.setup.inputs.items() if key in others}
        if any("default" not in key and other not in inputs for other, key in others.items()):
            if (given := await form_dialogs.ask_inputs(self.hub.window, "The other inputs", others, inputs)) is None:
                return None
            inputs, view.setup.inputs = given, view.setup.inputs | given
            view.keep_setup()
        spec = RunSpec(inputs=inputs | {name: message}, conversation=view.conversation.id)
        view.conversation.turns.append(turn := Turn(message, spec.id))
        self.field.clear()
        try:
            await self._runner.launch(view, spec)
        finally:
            if not (view.run and view.run.id == spec.id) and not self.hub.window.closed.is_set():
                view.conversation.turns.remove(turn)  # It never began, so the message goes back in the field.
                self.field.setText(message)
        return None


def _take_reply(view: RunView) -> None:
    run = view.run
    if not (run and (turn := next((turn for turn in view.conversation.turns if turn.run == run.id), None))):
        return
    turn.status, ended = run.status, run.trace.ended
    if ended and ended.error:
        turn.reply = ended.error["message"]
    elif ended and ended.outputs:
        turn.reply = reply_text(run.trace.program, ended.outputs)
