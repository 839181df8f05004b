"""The workbench's window."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QLayout, QPushButton, QScrollArea, QSplitter, QWidget

from stepwire.debug.trials import Case, Outcome, names_read
from stepwire.errors import StepwireError
from stepwire.journal.trace import TracedStep
from stepwire.values import Json
from stepwire.values.updates import REMOVE, as_list
from stepwire_studio import dialogs, inspector, theme, widgets
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms import Assist
from stepwire_studio.forms.base import column, discard, line, link
from stepwire_studio.inspector.editor_registry import prompt_settings
from stepwire_studio.prompt_workbench.answers import ModelCard, RecordedCard, Trial
from stepwire_studio.prompt_workbench.draft import Draft
from stepwire_studio.prompt_workbench.messages import RenderedMessages
from stepwire_studio.prompt_workbench.trying import Trier
from stepwire_studio.prompt_workbench.values import Values

_MARGINS = QSize(40, 36)
_QUIET_MILLISECONDS = 120
_MOST_MODELS = 6
_RIVALS = "workbench_models"
"""In the window's memory: the models that were last tried beside a node's own."""


class WorkbenchDialog(QDialog):
    def __init__(self, hub: Hub, view: RunView, address: str, step: TracedStep | None, setting: str) -> None:
        """The node must be selected. The workbench opens on the values of `step`, and on the tab of `setting`."""
        super().__init__(window := hub.window)
        self._window, self._view, self._address = window, view, address
        subject = inspector.of(window).inspector.subject
        self._node, self._before = subject.node, subject.settings
        self._model_setting = subject.setting_for("model")
        node_type = view.document.graph.kind(self._node).model
        assert node_type
        self._parts = prompt_settings(node_type)
        self._trier = Trier(hub)
        self._tasks: set[asyncio.Task[None]] = set()
        self._rendering: asyncio.Task[None] | None = None
        self.draft = Draft(self._before, self._parts, Assist(subject.names, subject.filters))
        self.values = Values(view, address, step)
        self.messages = RenderedMessages()
        self.cards: list[ModelCard] = []
        self._recorded = RecordedCard()
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MILLISECONDS)
        self._timer.timeout.connect(self._render_afresh)
        self._arrange()
        self.draft.changed.connect(self._changed)
        self.values.changed.connect(self._values_changed)
        self.messages.page.followed.connect(hub.attempt)
        own = str(self._before.get(self._model_setting) or "")
        for model in dict.fromkeys([own, *map(str, as_list(window.memory.value(_RIVALS, [], list)))]):
            self._add_card(model)
        self._values_changed()
        self.draft.focus(setting)

    def release(self) -> None:
        """Call once it has closed."""
        self._timer.stop()
        for task in self._tasks:
            task.cancel()
        self._trier.close()
        self._window.memory.setValue(_RIVALS, [card.model for card in self.cards[1:] if card.model])

    def _arrange(self) -> None:
        self.setWindowTitle(f"Prompt workbench: {self._node}")
        self.resize(self._window.size() - _MARGINS)
        panes = {_padded(self.draft, right=14): 2, self.values.page: 1, _padded(self.messages, left=14): 2}
        top = _splitter(Qt.Orientation.Horizontal, panes)
        whole = _splitter(Qt.Orientation.Vertical, {_padded(top, bottom=12): 5, self._answers(): 4})
        layout = column(self, 8)
        layout.setContentsMargins(18, 14, 18, 14)
        layout.addLayout(self._heading())
        layout.addWidget(whole, 1)
        layout.addLayout(self._foot())

    def _heading(self) -> QLayout:
        title = widgets.ElidedLabel(f"Prompt workbench · {self._before.get('title') or self._node}", "heading")
        return line(widgets.Glyph("flask-outline", "violet", 28, tile=True), title, self.values, grow=1, spacing=8)

    def _answers(self) -> QWidget:
        self._try = QPushButton(theme.icon("play", "on_accent"), "Try", autoDefault=False)
        widgets.set_role(self._try, "primary")
        self._try.setToolTip("Send the messages to each model below (Ctrl+Enter)")
        self._try.clicked.connect(self._try_or_stop)
        for keys in ("Ctrl+Return", "Ctrl+Enter", "F5"):
            QShortcut(QKeySequence(keys), self, self._try_all)
        self._adder = link("Add a model", self._add_rival)
        hint = widgets.ElidedLabel("The graph does not run, no tool is called and nothing is recorded.", "muted")
        row, scroller, answers = QWidget(), QScrollArea(widgetResizable=True), QWidget()
        self._row = line(self._recorded, spacing=10)
        row.setLayout(self._row)
        scroller.setWidget(row)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = column(answers, 10)
        layout.setContentsMargins(0, 12, 0, 0)
        layout.addLayout(line(self._try, self._adder, hint, grow=2, spacing=10))
        layout.addWidget(scroller, 1)
        return answers

    def _foot(self) -> QLayout:
        self._status = widgets.ElidedLabel(role="muted")
        self._keep = QPushButton("Keep the Prompt", autoDefault=False)
        self._keep.setToolTip("Give the node this prompt, and leave its model as it is")
        self._keep.clicked.connect(lambda: self._keep_settings(self.draft.settings))
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)
        return line(self._status, close, self._keep, spacing=8)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := self._window.spawn(work))
        task.add_done_callback(self._tasks.discard)
        return task

    # The prompt and its messages.

    @property
    def _is_edited(self) -> bool:
        return any((self.draft.settings.get(name) or None) != (self._before.get(name) or None) for name in self._parts)

    def _values_changed(self) -> None:
        self._recorded.show_step(self.values.own_step)
        self._changed()

    def _changed(self) -> None:
        editable = self._view.document.editable
        self._keep.setEnabled(editable and self._is_edited)
        edited = "The node stays as it is until you keep the prompt or an answer." if self._is_edited else ""
        self._status.setText(
            edited if editable else "This graph is read only here, so a prompt can be tried but not kept."
        )
        for card in self.cards:
            card.compare_with(self.draft.settings)
        self._timer.start()

    async def _case(self) -> Case:
        view, settings = self._view, self.draft.settings
        state = await self.values.state(names_read(settings))
        return Case.of(view.document.data, view.path, self._address, settings, state)

    def _render_afresh(self) -> None:
        if self._rendering:
            self._rendering.cancel()
        self._rendering = self._spawn(self._render())

    async def _render(self) -> None:
        try:
            self.messages.show_messages(messages := await self._trier.render(await self._case()))
            self.messages.show_fault(self.values.fault)
            self.messages.show_size(await self._trier.count_tokens(messages))
        except StepwireError as error:
            self.messages.show_fault(self.values.fault or str(error))

    # The models and their answers.

    def _add_card(self, model: str) -> ModelCard:
        self.cards.append(card := ModelCard(model))
        card.keep_wanted.connect(self._keep_trial)
        card.removal_wanted.connect(partial(self._remove_card, card))
        card.page.followed.connect(self._window.commands.call)
        card.compare_with(self.draft.settings)
        self._row.addWidget(card, 1)
        self._show_buttons()
        return card

    def _add_rival(self) -> None:
        picker = self._add_card("").picker
        QTimer.singleShot(_QUIET_MILLISECONDS, picker, picker.offer)  # Its list needs the card's place.

    def _remove_card(self, card: ModelCard) -> None:
        self.cards.remove(card)
        self._trier.stop(card.trials)
        discard(card)
        self._show_buttons()

    @property
    def _under_way(self) -> list[Trial]:
        return [trial for card in self.cards for trial in card.trials[-1:] if not trial.outcome]

    def _show_buttons(self) -> None:
        self._adder.setEnabled(len(self.cards) < _MOST_MODELS)
        self._try.setText("Stop" if self._under_way else "Try")
        self._try.setIcon(theme.icon("stop" if self._under_way else "play", "on_accent"))
        for card in self.cards:
            card.remover.setHidden(len(self.cards) == 1)

    def _try_or_stop(self) -> None:
        if self._under_way:
            self._trier.stop(self._under_way)
        else:
            self._try_all()

    def _try_all(self) -> None:
        self._spawn(self._begin_trials())

    async def _begin_trials(self) -> None:
        settings = self.draft.settings
        try:
            case = await self._case()
            self.values.check()
            await self._trier.render(case)
        except StepwireError as error:
            self._status.setText(f"It cannot be tried yet. {error}")
            return
        # Describing a tool to a model imports its file or starts its server.
        if await self._window.confirm_trust(self._view.tab):
            self._trier.stop(self._under_way)
            for card in self.cards:
                card.begin(trial := Trial(settings, card.model, self.values.label))
                self._spawn(self._follow(card, trial, case))
            self._show_buttons()

    async def _follow(self, card: ModelCard, trial: Trial, case: Case) -> None:
        def redraw() -> None:
            if card in self.cards:
                card.redraw_soon()

        try:
            await self._trier.run(trial, case, redraw)
        except StepwireError as error:
            trial.outcome = Outcome(None, str(error), 0, None)
        redraw()
        self._show_buttons()

    # Keeping and leaving.

    def _keep_trial(self, trial: Trial) -> None:
        self._keep_settings(trial.settings, trial.model)

    def _keep_settings(self, settings: dict[str, Json], model: str | None = None) -> None:
        """With no `model`, the node's own stays."""
        document, kept = self._view.document, {name: settings.get(name, REMOVE) for name in self._parts}
        if model is not None and self._model_setting:
            kept[self._model_setting] = model or REMOVE
        try:
            with document.gesture(f"Keep the prompt of {self._node}"):
                for name, value in kept.items():
                    document.set_setting(self._node, name, value)
        except StepwireError as error:
            self._status.setText(str(error))
        else:
            self.accept()

    def reject(self) -> None:
        if self._is_edited and self._view.document.editable:
            self._spawn(self._ask_before_closing())
        else:
            super().reject()

    async def _ask_before_closing(self) -> None:
        text = f"“{self._node}” still has the prompt that it had before."
        match await dialogs.ask(self, "Keep the edited prompt?", text, ["Keep It", "Discard It", "Cancel"]):
            case "Keep It":
                self._keep_settings(self.draft.settings)
            case "Discard It":
                self.done(0)


def _splitter(direction: Qt.Orientation, shares: dict[QWidget, int]) -> QSplitter:
    splitter = QSplitter(direction, childrenCollapsible=False)
    for part in shares:
        splitter.addWidget(part)
    splitter.setSizes([1000 * share for share in shares.values()])
    return splitter


def _padded(widget: QWidget, left: int = 0, right: int = 0, bottom: int = 0) -> QWidget:
    holder = QWidget()
    layout = column(holder)
    layout.setContentsMargins(left, 0, right, bottom)
    layout.addWidget(widget)
    return holder
