"""The card at the top of the canvas, for what a run needs now: an answer, a decision after a failure, or patience."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QProgressBar, QPushButton, QWidget

from stepwire.engine.events import Progress
from stepwire.values.requests import CallKind, Question
from stepwire_studio import widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.sheet import Sheet
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import column, discard, line
from stepwire_studio.forms.simple import Combo

_WIDEST, _MARGIN, _MOST_LINES, _MOST_BUTTONS = 520, 14, 6, 4
_LONGEST_ERROR = 20_000


class _Button(QPushButton):
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignored: by the second click, the next question may have put its own button in this place."""


class PromptCard(QFrame):
    def __init__(self, hub: Hub, runner: Runner, view: RunView) -> None:
        super().__init__(view.tab)
        self._hub, self._runner, self._view = hub, runner, view
        self._shown: object = None
        self._content: QWidget | None = None
        self._text: Sheet | None = None
        widgets.set_role(self, "floating")
        self._layout = column(self)
        self._layout.setContentsMargins(14, 10, 14, 12)
        self.hide()
        view.tab.canvas.installEventFilter(self)
        view.changed.connect(self._update)

    def _update(self) -> None:
        run, hold = self._view.run, self._view.hold
        question = run.waiting[0] if run and run.waiting else None
        failure = hold if hold and hold.error else None
        progress = run.progress if run else None
        wanted = (run and run.id, failure or question or (progress and progress.text), run and len(run.waiting))
        if wanted != self._shown:
            self._shown, self._text = wanted, None
            discard(self._content)
            self._content = None
            if failure and failure.error:
                self._offer_mending(failure.step, failure.error["message"][:_LONGEST_ERROR], failure.phase == "failure")
            elif run and question:
                self._ask(question, len(run.waiting) - 1)
            elif progress:
                self._begin("tray-arrow-down", "info", progress.text)
                self._bar, self._amount = QProgressBar(), widgets.label("", "muted")
                self._rows.addLayout(line(self._bar, self._amount, spacing=10))
            if self._content:
                self._layout.addWidget(self._content)
                self._content.show()
            self.setVisible(self._content is not None)
            self._place()
            self._uncover()
        if progress and not (failure or question):
            self._advance(progress)

    def _begin(self, icon: str, color: str, title: str, text: str = "") -> None:
        self._content = QWidget()
        self._rows = column(self._content, 8)
        self._rows.addLayout(line(widgets.Glyph(icon, color), widgets.ElidedLabel(title, "strong"), grow=1, spacing=8))
        if text:
            self._text = box = Sheet(title)
            box.document().setDocumentMargin(0)
            box.setPlainText(text)  # Whole, however long: an approval is for what the person saw.
            self._rows.addWidget(box)
        self.setAccessibleName(title)

    def _buttons(self, buttons: dict[str, Callable[[], object]], field: QWidget | None = None) -> None:
        """Without a field beside them they are choices, of which none is the expected one."""
        row, room = line(field or QWidget(), spacing=8), (_WIDEST - 2 * _MARGIN) // len(buttons) - 40
        for name, run in buttons.items():
            button = _Button(widgets.literal(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, room)))
            widgets.set_role(button, "primary" if field and row.count() == 1 else None)
            button.setToolTip(widgets.tooltip(name))
            button.clicked.connect(partial(self._hub.attempt, run))
            row.insertWidget(1 if field else -1, button)
            if isinstance(field, QLineEdit):
                field.returnPressed.connect(button.click)
        self._rows.addLayout(row)

    def _offer_mending(self, step: str, message: str, can_retry: bool) -> None:
        place, action = wording.step_path(step), self._hub.window.action
        self._begin("alert-circle", "danger", f"{place} failed" if can_retry else f"The run fails at {place}", message)
        hint = "Fix the node, its tool or the state." if can_retry else "Fix the graph. Answers are reused."
        mend = {"Retry": action("debug.retry").trigger} if can_retry else {"Rerun": action("debug.rerun").trigger}
        self._buttons(mend | {"Let it fail": action("debug.continue").trigger}, widgets.ElidedLabel(hint, "muted"))

    def _ask(self, question: Question, more: int) -> None:
        step, choices, run = question["step"], question["choices"], self._view.run
        assert run
        traced = run.trace.by_id[step]
        is_approval = any(call.started.kind == CallKind.APPROVAL and not call.answer for call in traced.calls.values())
        name = (traced.in_graph and run.trace.node_of(traced).title) or wording.step_path(step)
        kind_of_run = "rerun" if run.spec.parent else "run"
        title = f"Call {name} in this {kind_of_run}?" if is_approval else name
        self._begin(
            "account-question", "orange", f"{title} ({more:,} more waiting)" if more else title, question["prompt"]
        )
        answer = partial(self._runner.answer, self._view, step)
        if not choices:
            field = QLineEdit(placeholderText="Your answer")
            field.setAccessibleName("Your answer")
            self._buttons({"Send": lambda: answer(field.text())}, field)
        elif len(choices) > _MOST_BUTTONS:
            menu = Combo()
            menu.setPlaceholderText("Choose an answer")  # With a placeholder, none is selected at first.
            menu.addItems(choices)
            self._buttons(
                {"Send": lambda: answer(menu.currentText()) if menu.currentIndex() >= 0 else menu.showPopup()}, menu
            )
        else:
            names = wording.approval_labels(kind_of_run) if is_approval else {choice: choice for choice in choices}
            self._buttons({name: partial(answer, choice) for choice, name in names.items()})

    def _advance(self, progress: Progress) -> None:
        self._bar.setRange(0, 1000 if progress.done < progress.total else 0)  # One file is whole, and more follow.
        self._bar.setValue(int(1000 * progress.done / (progress.total or 1)))
        in_bytes = progress.total > 1e7
        self._amount.setText(f"{progress.done / 1e6:,.0f} of {progress.total / 1e6:,.0f} MB" if in_bytes else "")

    def _place(self) -> None:
        if not self._content:
            return
        tab = self._view.tab
        width = min(_WIDEST, tab.width() - 2 * _MARGIN)
        if box := self._text:
            box.document().setTextWidth(width - 2 * _MARGIN - 2)
            needed, most = int(box.document().size().height()), _MOST_LINES * box.fontMetrics().lineSpacing()
            policy = Qt.ScrollBarPolicy
            box.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOn if needed > most else policy.ScrollBarAlwaysOff)
            box.setFixedHeight(min(needed, most) + 2)
        self._rows.activate()
        self._layout.invalidate()
        height = self.sizeHint().height()
        self.setGeometry((tab.width() - width) // 2, tab.canvas.y() + _MARGIN, width, height)
        self.raise_()

    def _uncover(self) -> None:
        """Move the node in question out from under the card."""
        view, canvas = self._view, self._view.tab.canvas
        scene = canvas.graph_scene
        node = view.address(view.now.step).removeprefix(scene.prefix) if self._content and view.now else ""
        if card := scene.cards.get(node):
            seen = canvas.mapFromScene(card.rect.adjusted(0, -16, 0, 0)).boundingRect().translated(canvas.pos())
            if seen.intersects(self.geometry()):
                canvas.pan(QPoint(0, self.geometry().bottom() + 6 - seen.top()))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False
