"""The graph's current conversation, a turn for each run. A message starts a run like any other, with breakpoints.

Earlier turns are read from the journal, so they outlast the window. The run in view is drawn from its mirror instead,
so that its reply streams and its questions can be answered here. A rerun takes its turn's place until the next turn,
which builds on the original.
"""

from __future__ import annotations

import asyncio
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMenu, QVBoxLayout, QWidget

from stepwire.engine.spec import RunSpec
from stepwire.errors import StepwireError, counted
from stepwire.graph.chat_binding import text_input
from stepwire.graph.file import Document
from stepwire.graph.model import StateKey
from stepwire.values import Json
from stepwire.values.answers import UnfitAnswer, fitting_answer
from stepwire.values.chat_questions import for_chat
from stepwire.values.requests import Question
from stepwire.values.updates import as_dict
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import conversations, form_dialogs, stored, wording
from stepwire_studio.debugger.docks.chat_composer import Composer
from stepwire_studio.debugger.docks.chat_transcript import Present, Transcript, Versions
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.questions.asked import either, has_timed_out, question_to_show
from stepwire_studio.debugger.questions.inbox import Inbox
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, menu_under, rule
from stepwire_studio.forms.base import link as link_button
from stepwire_studio.forms.file import dropped_files
from stepwire_studio.forms.inputs import declared_inputs, input_keys, objection, state_key

if TYPE_CHECKING:
    from stepwire.conversations import Conversation
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.debug.turns import Exchange, Turn
    from stepwire.journal.questions import ListedQuestion

_MOST_TURNS, _MOST_CONVERSATIONS = 20, 15
_FRESH = "Write a message below, as your user would. Each one runs the graph, and you can step through that run."
_NO_MESSAGE = (
    "To type messages here, give the graph one text input, or name the one that takes them under Chat in its settings "
    "(Ctrl+I)."
)


class ChatPanel(Panel):
    empty = "chat-outline", "This graph is read only", "Open the graph itself to talk to it."

    def __init__(self, hub: Hub, runner: Runner, inbox: Inbox) -> None:
        super().__init__(hub)
        self._runner, self._inbox = runner, inbox
        self.turns: dict[str, Turn] = {}
        """By run, the conversation's latest turns and their reruns, as the journal had them."""
        self._exchanges: list[Exchange] = []
        self._earlier = 0
        """How many turns come before those."""
        self._others: list[Conversation] = []
        self._loading: asyncio.Task[None] | None = None
        self._loaded_for: object = None
        self._question: Question | None = None
        """The one that the panel shows. What is typed never answers any other."""
        self._asking_run, self._waits = "", False
        self._left_waiting: list[ListedQuestion] = []
        """The open questions of the latest turn, as the journal had them."""
        inbox.changed.connect(self._reload)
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
        self.sheet = Transcript(self.hub)
        self.sheet.chosen.connect(lambda choice: self.hub.attempt(partial(self._answer, choice)))
        self.sheet.reformatted.connect(self.refresh)
        self._fresh = widgets.EmptyState("chat-outline", "Nothing said yet", _FRESH)
        self.other_inputs = widgets.ElidedLabel("", "muted")
        change = link_button("Change", partial(self.hub.attempt, self._ask_other_inputs), None)
        self._inputs_row = _row(self.other_inputs, change)
        self.composer = Composer(self.hub.attempt)
        self.composer.sent.connect(partial(self.hub.attempt, self._send))
        self.field = self.composer.field
        self._no_message = _row(widgets.label(_NO_MESSAGE, "muted", wrap=True))
        layout.addLayout(header(self.title, self._switch, self._anew, self._delete))
        layout.addWidget(rule())
        layout.addWidget(self.sheet, 1)
        layout.addWidget(self._fresh, 1)
        for part in (rule(), self._inputs_row, self.composer, self._no_message):
            layout.addWidget(part)
        self.setFocusProxy(self.field)
        self.setAcceptDrops(True)

    def fill(self, view: RunView) -> None:
        if self._loaded_for != _conversation_of(view):
            self.turns, self._exchanges, self._earlier, self._others = {}, [], 0, []
            self._left_waiting = []
            self.sheet.follow_end()
            self._start_loading(view)
        run = _own_run(view)
        run_id, waiting = self._open_questions(run)
        question = question_to_show(for_chat(waiting), self._question)
        if (question, bool(waiting)) != (self._question, self._waits):
            self.composer.tell("")
        self._asking_run, self._question, self._waits = run_id, question, bool(waiting)
        places, present, left = self._places(run), Present(), Present(run_id, False, "", question, bool(waiting))
        if run:
            stream = next((one.text for one in reversed(run.streams.values())), "")
            present = Present(run.id, view.live, stream)
            if run.id == run_id:
                present, left = present._replace(asked=question, waits=bool(waiting)), Present()
        self._fill_controls(view, self._earlier + sum(place.turn is not None for place in places))
        self.sheet.setVisible(bool(places))
        self._fresh.setVisible(not places)
        self.sheet.show_turns(self._earlier, places, present, left)

    def _open_questions(self, run: RunMirror | None) -> tuple[str, Sequence[Question]]:
        """Those of the run in view, or else of the latest turn, with the id of that run."""
        left = self._left_waiting
        if run and (run.going or run.waiting or (left and left[0]["run"] == run.id and run.trace.ended)):
            return run.id, run.waiting
        return left[0]["run"] if left else "", left

    def _places(self, run: RunMirror | None) -> list[Versions]:
        """The stored turns, with the run in view in its place among them."""
        from stepwire.debug.turns import Turn, is_turn

        last_began = self._exchanges[-1].turn.started if self._exchanges else 0
        places = {}
        for one in self._exchanges:
            rerun = self.turns[one.rerun.run] if one.rerun else None
            is_latest = one.rerun is not None and one.rerun.started > last_began
            places[one.turn.run] = Versions(self.turns[one.turn.run], rerun, is_latest)
        if not run:
            return list(places.values())
        own = self.turns.get(run.id)
        if not own or own.status != run.status or run.going:
            own = Turn.of(run.trace.program, run.spec, run.status, run.trace.ended, run.speech)
        if not is_turn(run.spec.parent, run.spec.labels):
            root = next((one.turn.run for one in self._exchanges if one.has(run.spec.parent)), run.id)
            places[root] = Versions(places[root].turn if root in places else None, own, rerun_first=True)
        elif run.client or run.id in places:
            places[run.id] = Versions(own, places[run.id].rerun if run.id in places else None)
        return list(places.values())

    def _fill_controls(self, view: RunView, turns: int) -> None:
        name, others, question = _message_input(view.document.data), _other_inputs(view), self._question
        keys = {other: state_key(declared) for other, declared in others.items()}
        file_inputs = {other: key for other, key in keys.items() if key.takes_files}
        self.title.setText(f"Conversation · {counted(turns, 'turn')}" if turns else "New conversation")
        self._anew.setEnabled(bool(turns) and not view.busy)
        self._delete.setEnabled(not view.busy)
        self._switch.setVisible(bool(self._others))
        self._switch.setEnabled(not view.busy)
        self.field.setPlaceholderText(_placeholder(name, question))
        self.field.setReadOnly(not (name or question))
        self.composer.set_file_inputs(file_inputs)
        self.composer.row.setVisible(can_send := bool(name or question or file_inputs))
        self._no_message.setVisible(not can_send)
        values = {other: others[other].get("default", "?") for other in others if other not in file_inputs}
        values |= {other: _as_shown(keys[other], value) for other, value in _last_values(view, others).items()}
        self.other_inputs.setText(f"With {wording.named_values(values)}")
        self.other_inputs.setToolTip(widgets.tooltip(self.other_inputs.text()))
        self._inputs_row.setVisible(bool((name or file_inputs) and values))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dropped_files(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        event.accept()
        self.composer.attach(dropped_files(event.mimeData()))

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
        from stepwire.journal.questions import Among, waiting_questions

        exchanges, turns = await conversations.turns(view), {}
        latest = exchanges[-_MOST_TURNS:]
        for summary in (run for one in latest for run in (one.turn, one.rerun) if run):
            known = self.turns.get(summary.run)
            is_current = known and known.status == summary.status
            turns[summary.run] = known if known and is_current else await read_turn(stored.journal(), summary)
        others = await studio_conversations(await conversations.graph_id(view))
        self.turns, self._exchanges, self._earlier = turns, latest, len(exchanges) - len(latest)
        self._left_waiting = waiting_questions(stored.journal(), Among(run=latest[-1].turn.run)) if latest else []
        self._others = [one for one in others if one.id != view.setup.conversation]
        self._loaded_for = _conversation_of(view)
        self.refresh()

    def _offer_others(self) -> None:
        def fill(menu: QMenu) -> None:
            for one in self._others[:_MOST_CONVERSATIONS]:
                text = f"{wording.clock(one.last)} · {counted(one.runs, 'run')}"
                menu.addAction(text, partial(conversations.switch, self.hub.front, one.id))

        menu_under(self._switch, fill)

    async def _ask_other_inputs(self, attached: Container[str] = ()) -> bool:
        view = self.hub.front
        others = {name: key for name, key in _other_inputs(view).items() if name not in attached}
        given = await form_dialogs.ask_inputs(
            self.hub.window, "The other inputs", others, view.setup.inputs, verb="Use"
        )
        if given is not None:
            view.keep_inputs(others, given)
        return given is not None

    async def _send(self) -> None:
        view, message = self.hub.front, self.field.text().strip()
        if not (message or self.composer.attachments):
            return
        if self._question:
            await self._answer(message)
        elif self._waits:
            self.composer.tell("Not sent: an operator must answer first. Do that on the canvas, or under Questions.")
        elif view.busy and view.run and view.run.waiting:
            self.composer.tell("Not sent: the graph is still running, and waits for an answer on the canvas.")
        elif view.busy:
            self.composer.tell("Not sent: the graph is still running. Wait for it, or stop it.")
        else:
            await self._start_turn(view, message)

    async def _answer(self, typed: str) -> None:
        if not (question := self._question):
            return
        if not typed:
            self.composer.tell("Type your answer. The files will go with your next message.")
            return
        try:
            answers = {} if has_timed_out(question) else {question["step"]: fitting_answer(question, typed)}
        except UnfitAnswer as unfit:
            self.composer.tell(f"Not sent. {unfit.advice}")
            return
        draft = self.field.text()
        if answers and draft.strip() == typed:
            self.field.clear()  # At once, so that a second Enter cannot give the next question the same answer.
        try:
            await self._inbox.send(self._asking_run, question, answers)
        except StepwireError:
            self.field.setText(draft)
            raise

    async def _start_turn(self, view: RunView, message: str) -> None:
        others, attached, attachments = _other_inputs(view), self.composer.attached_inputs(), self.composer.attachments
        required = {other for other, key in others.items() if "default" not in key}
        if required - {*_last_values(view, others), *attached} and not await self._ask_other_inputs(attached):
            return
        inputs = _last_values(view, others) | attached
        if name := _message_input(view.document.data):
            inputs[name] = message
        spec = RunSpec(inputs=inputs, conversation=view.setup.conversation)
        self.field.clear()
        self.composer.tell("")
        self.composer.set_attachments([])
        self.sheet.follow_end()
        try:
            await self._runner.launch(view, spec, converse="always")
        finally:
            if view.run and view.run.id == spec.id:
                # A file that every turn needs stays, as the document that is being talked about.
                if staying := {name: view.run.spec.inputs[name] for name in required & attached.keys()}:
                    view.keep_inputs({name: others[name] for name in staying}, staying)
            elif not self.hub.window.closed.is_set():
                self.field.setText(message)  # The run never began, and the message must not be lost.
                self.composer.set_attachments(attachments)


def _placeholder(message_input: str | None, question: Question | None) -> str:
    if question:
        return f"Type {either(question['choices'])}" if question["choices"] else "Your answer"
    return f"Message, as the input “{message_input}”" if message_input else "Attach a file, or drop one here"


def _as_shown(key: StateKey, value: Json) -> Json:
    return Path(value).name if key.takes_files and isinstance(value, str) else value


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


def _message_input(graph: Document) -> str | None:
    """Worked out from the inputs alone, since the rest of the graph may be unfinished."""
    named = as_dict(graph.get("chat")).get("input")
    return named if named and isinstance(named, str) else text_input(input_keys(graph))


def _other_inputs(view: RunView) -> dict[str, dict[str, Json]]:
    message = _message_input(view.document.data)
    return {name: key for name, key in declared_inputs(view.document.data).items() if name != message}


def _last_values(view: RunView, inputs: dict[str, dict[str, Json]]) -> dict[str, Json]:
    """The values that were last given to these inputs, where they still fit."""
    last = view.setup.inputs
    return {
        name: last[name] for name, key in inputs.items() if name in last and not objection(state_key(key), last[name])
    }
