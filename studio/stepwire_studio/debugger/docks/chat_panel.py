"""The graph's current conversation, a turn for each run. A message starts a run like any other, with breakpoints.

Earlier turns are read from the journal, so they outlast the window. The run in view is drawn from its mirror instead,
so that its reply streams and its questions can be answered here.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit, QMenu, QVBoxLayout, QWidget

from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError, counted
from stepwire.graph.chat_binding import message_input
from stepwire.graph.file import FORMAT, Document
from stepwire.graph.program import build_program
from stepwire.values import Json, fits
from stepwire.values.requests import Question
from stepwire.values.updates import EditError, as_dict
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import conversations, form_dialogs, stored, wording
from stepwire_studio.debugger.docks.panel import Panel, header, rule
from stepwire_studio.debugger.docks.sheet import Sheet, Span, aside, link
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import link as link_button
from stepwire_studio.forms.base import menu_under

if TYPE_CHECKING:
    from stepwire.conversations import Conversation
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.debug.turns import Turn

_MOST_TURNS, _MOST_CONVERSATIONS = 20, 15
_INDENT = 36
_FRESH = "Memory and conversation keys carry over from turn to turn. In a graph that has any, Run takes a turn too."
_NO_MESSAGE = (
    "To type messages here, give the graph one text input, or name the one that takes them under Chat in its settings "
    "(Ctrl+I)."
)


class ChatPanel(Panel):
    empty = "chat-outline", "This graph is read only", "Open the graph itself to talk to it."

    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._runner = runner
        self.turns: dict[str, Turn] = {}
        """By run, the conversation's latest turns as the journal had them."""
        self._earlier = 0
        """How many turns come before those."""
        self._others: list[Conversation] = []
        self._loading: asyncio.Task[None] | None = None
        self._loaded_for: object = None
        self._written: object = None
        hub.view_added.connect(lambda view: view.document.changed.connect(self.refresh))
        hub.runs_changed.connect(self._reload)
        theme.events.changed.connect(self.refresh)

    def has_content(self, view: RunView) -> bool:
        return not view.document.read_only

    def build(self, layout: QVBoxLayout) -> None:
        self.title = widgets.ElidedLabel("", "strong")
        anew, delete = (self.hub.window.action(f"run.{verb}_conversation").trigger for verb in ("new", "delete"))
        self._anew = widgets.icon_button("chat-plus-outline", "New conversation", anew)
        self._delete = widgets.icon_button("delete-outline", "Delete the conversation", delete)
        self._switch = widgets.icon_button("history", "Other conversations", self._offer_others)
        self.sheet = Sheet("Conversation")
        self.sheet.followed.connect(self.hub.attempt)
        self._fresh = widgets.EmptyState("chat-outline", "Nothing said yet", _FRESH)
        self.other_inputs = widgets.ElidedLabel("", "muted")
        change = link_button("Change", partial(self.hub.attempt, self._ask_other_inputs), None)
        self._inputs_row = _row(self.other_inputs, change)
        self.field = QLineEdit()
        self.field.setAccessibleName("Message")
        send = partial(self.hub.attempt, self._send)
        self.field.returnPressed.connect(send)
        self._message_row = _row(self.field, widgets.icon_button("send", "Send", send))
        self._no_message = _row(widgets.label(_NO_MESSAGE, "muted", wrap=True))
        layout.addLayout(header(self.title, self._switch, self._anew, self._delete))
        layout.addWidget(rule())
        layout.addWidget(self.sheet, 1)
        layout.addWidget(self._fresh, 1)
        for part in (rule(), self._inputs_row, self._message_row, self._no_message):
            layout.addWidget(part)
        self.setFocusProxy(self.field)

    def fill(self, view: RunView) -> None:
        from stepwire.debug.turns import Turn, is_turn

        if self._loaded_for != _conversation_of(view):
            self.turns, self._earlier, self._others = {}, 0, []
            self._start_loading(view)
        turns, run, rerun = dict(self.turns), _own_run(view), None
        if run:
            turn = Turn.of(run.trace.program, run.spec, run.status, run.trace.ended)
            if not is_turn(run.spec.parent, run.spec.labels):
                rerun = turn
            elif run.client or run.id in turns:
                turns[run.id] = turn
        question = _question(view)
        stream = next((one.text for one in reversed(run.streams.values())), "") if run else ""
        self._fill_controls(view, len(turns) + self._earlier, question)
        self.sheet.setVisible(bool(turns or rerun))
        self._fresh.setVisible(not (turns or rerun))
        statuses = [(turn.run, turn.status) for turn in (*turns.values(), rerun) if turn]
        if self._written == (written := (statuses, len(stream), question, theme.tokens().dark)):
            return
        self._written = written
        with self.sheet.rewritten():
            if self._earlier:
                self.sheet.say(aside(f"{counted(self._earlier, 'earlier turn')} in History."))
            for turn in turns.values():
                self._write_turn(view, turn, stream, question)
            if rerun:
                self.sheet.say(aside("The rerun in view. It is not a turn of the conversation.", "violet"), above=12)
                self._write_turn(view, rerun, stream, question)
        self.sheet.follow_end()

    def _fill_controls(self, view: RunView, turns: int, question: Question | None) -> None:
        name, others = _message_input(view.document.data), _other_inputs(view)
        self.title.setText(f"Conversation · {counted(turns, 'turn')}" if turns else "New conversation")
        self._anew.setEnabled(bool(turns) and not view.busy)
        self._delete.setEnabled(not view.busy)
        self._switch.setVisible(bool(self._others))
        self._switch.setEnabled(not view.busy)
        self.field.setPlaceholderText("Your answer" if question else f"Message, as the input “{name}”")
        self._message_row.setVisible(bool(name or question))
        self._no_message.setVisible(not (name or question))
        values = {other: key.get("default", "?") for other, key in others.items()} | _last_values(view, others)
        self.other_inputs.setText(f"With {wording.named_values(values)}")
        self.other_inputs.setToolTip(widgets.tooltip(self.other_inputs.text()))
        self._inputs_row.setVisible(bool(name and others))

    def _write_turn(self, view: RunView, turn: Turn, stream: str, question: Question | None) -> None:
        sheet, is_in_view = self.sheet, view.run is not None and view.run.id == turn.run
        with sheet.card("accent", left=_INDENT):
            if isinstance(turn.message, dict):
                sheet.say(Span(wording.named_values(turn.message)) if turn.message else aside("Run"))
            else:
                sheet.value("Message", turn.message)
        with sheet.card("danger" if turn.status == "failed" else "", right=_INDENT):
            if question and is_in_view:
                self._write_question(view, question)
            elif view.live and is_in_view:
                sheet.say(Span(stream[-3000:]) if stream else aside(f"{turn.status.capitalize()}…"))
            else:
                if turn.reply is None:
                    sheet.say(aside(turn.status.capitalize()))
                else:
                    sheet.value("Reply", turn.reply, 8000)
                sheet.say(link("Show its run", partial(stored.open_run, self.hub, turn.run), small=True), above=4)

    def _write_question(self, view: RunView, question: Question) -> None:
        self.sheet.say(Span(question["prompt"]))  # Whole, however long: an approval is for what the person saw.
        answer, spans = partial(self._runner.answer, view, question["step"]), []
        for choice in question["choices"]:
            spans += [link(choice, partial(answer, choice), strong=True), Span("     ")]
        self.sheet.say(*spans, above=6)

    def _reload(self) -> None:
        if self.in_sight and (view := self.hub.view) and self.has_content(view):
            self._start_loading(view)
        else:
            self._loaded_for = None

    def _start_loading(self, view: RunView) -> None:
        if self._loading:
            self._loading.cancel()
        self._loaded_for = _conversation_of(view)
        if not self.hub.window.closed.is_set():
            self._loading = self.hub.window.spawn(self._load(view))

    async def _load(self, view: RunView) -> None:
        from stepwire.debug.turns import read_turn, studio_conversations

        summaries, turns = await conversations.turns(view), {}
        for summary in summaries[-_MOST_TURNS:]:
            known = self.turns.get(summary.run)
            is_current = known and known.status == summary.status
            turns[summary.run] = known if known and is_current else await read_turn(stored.journal(), summary)
        others = await studio_conversations(await conversations.graph_id(view))
        self.turns, self._earlier = turns, len(summaries) - len(turns)
        self._others = [one for one in others if one.id != view.setup.conversation]
        self._loaded_for = _conversation_of(view)
        self.refresh()

    def _offer_others(self) -> None:
        def fill(menu: QMenu) -> None:
            for one in self._others[:_MOST_CONVERSATIONS]:
                text = f"{wording.clock(one.last)} · {counted(one.runs, 'run')}"
                menu.addAction(text, partial(conversations.switch, self.hub.front, one.id))

        menu_under(self._switch, fill)

    async def _ask_other_inputs(self) -> bool:
        view = self.hub.front
        others = _other_inputs(view)
        given = await form_dialogs.ask_inputs(
            self.hub.window, "The other inputs", others, view.setup.inputs, verb="Use"
        )
        if given is not None:
            view.keep_inputs(others, given)
        return given is not None

    async def _send(self) -> None:
        view, message = self.hub.front, self.field.text().strip()
        if message and (question := _question(view)):
            await self._answer(view, question, message)
        elif message and (name := _message_input(view.document.data)):
            await self._start_turn(view, name, message)

    async def _answer(self, view: RunView, question: Question, typed: str) -> None:
        from stepwire.engine.questions import match_answer

        try:
            step, answer = match_answer([question], question["step"], typed)
        except UsageError:
            raise EditError(f"The run waits for an answer first: {' or '.join(question['choices'])}.") from None
        await self._runner.answer(view, step, answer)
        self.field.clear()

    async def _start_turn(self, view: RunView, name: str, message: str) -> None:
        if view.busy:
            raise EditError("The graph is still running. Wait for it, or stop it.")
        others = _other_inputs(view)
        required = {other for other, key in others.items() if "default" not in key}
        if required - _last_values(view, others).keys() and not await self._ask_other_inputs():
            return
        spec = RunSpec(inputs=_last_values(view, others) | {name: message}, conversation=view.setup.conversation)
        self.field.clear()
        try:
            await self._runner.launch(view, spec, converse="always")
        finally:
            if not (view.run and view.run.id == spec.id) and not self.hub.window.closed.is_set():
                self.field.setText(message)  # The run never began, and the message must not be lost.


def _row(*parts: QWidget) -> QWidget:
    row = QWidget()
    row.setLayout(header(*parts))
    return row


def _conversation_of(view: RunView) -> object:
    return view, view.path, view.setup.conversation


def _own_run(view: RunView) -> RunMirror | None:
    """The run in view, if it is of the whole graph and in the current conversation."""
    run = view.run
    if not run or run.server or view.alone or run.spec.conversation is None:
        return None
    return run if (run.spec.graph_id, run.spec.conversation) == (view.graph_id, view.setup.conversation) else None


def _question(view: RunView) -> Question | None:
    """The one that the panel shows. What is typed never answers any other."""
    run = _own_run(view)
    return run.waiting[0] if run and run.waiting else None


def _message_input(graph: Document) -> str | None:
    """Worked out from the inputs alone, since the rest of the graph may be unfinished."""
    inputs, chat = form_dialogs.declared_inputs(graph), {"input": as_dict(graph.get("chat")).get("input")}
    bare = {"format": FORMAT, "state": inputs, "chat": chat, "nodes": [{"id": "start", "type": "start"}]}
    try:
        return message_input(build_program(bare))
    except UsageError:
        return None


def _other_inputs(view: RunView) -> dict[str, dict[str, Json]]:
    message = _message_input(view.document.data)
    return {name: key for name, key in form_dialogs.declared_inputs(view.document.data).items() if name != message}


def _last_values(view: RunView, inputs: dict[str, dict[str, Json]]) -> dict[str, Json]:
    """The values that were last given to these inputs, where they still fit."""
    last = view.setup.inputs
    return {name: last[name] for name, key in inputs.items() if name in last and fits(last[name], key.get("type"))}
