"""The card at the top of the canvas, for what a run needs now: an answer, a decision after a failure, or patience."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QLineEdit, QProgressBar, QPushButton, QWidget

from stepwire.engine.events import Progress
from stepwire.services.rate_limits import WAITING
from stepwire.values import Json, as_text
from stepwire.values.requests import Question, is_for_chat
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.value_sheet import citation_opener
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.questions.asked import Asked, Offer, question_to_show, write_question
from stepwire_studio.debugger.questions.focus import AnswerFocus
from stepwire_studio.debugger.questions.sheet import AnswerButton, ReasonField
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.debugger.viewers.frame import Viewer
from stepwire_studio.forms.base import column, discard, line, small_button
from stepwire_studio.forms.simple import Combo
from stepwire_studio.richtext import Page, Span

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_WIDEST, _MARGIN, _MOST_BUTTONS = 520, 14, 4
_SHARE_OF_CANVAS, _FEWEST_LINES = 0.5, 4
_LONGEST_ERROR = 20_000


class PromptCard(QFrame):
    def __init__(
        self, hub: Hub, runner: Runner, view: RunView, in_window: Callable[[RunMirror, Question], None]
    ) -> None:
        """`in_window` opens a question in the window that has room for forms and documents."""
        super().__init__(view.tab)
        self._in_window = in_window
        self._hub, self._runner, self._view = hub, runner, view
        self._shown: object = None
        self._content: QWidget | None = None
        self._text: Page | None = None
        self._write_text: Callable[[Page], object] = lambda page: None
        self._question: Question | None = None
        self._first_control: QWidget | None = None
        self._last_pressed = ""
        self._focus = AnswerFocus(view.tab, view.tab.canvas)
        widgets.set_role(self, "floating")
        self._layout = column(self)
        self._layout.setContentsMargins(14, 10, 14, 12)
        self.hide()
        view.tab.canvas.installEventFilter(self)
        view.tab.canvas.keep_clear_of(self)
        view.changed.connect(self._update)
        theme.events.changed.connect(self._write)

    def _update(self) -> None:
        run, hold = self._view.run, self._view.hold
        self._question = question = question_to_show(run.waiting if run else [], self._question)
        failure = hold if hold and hold.error else None
        # A wait of unknown length, as for a rate limit, is told on the timeline and need not cover the canvas.
        progress = run.progress if run and run.progress and run.progress.text != WAITING else None
        wanted = run and run.id, failure or question or (progress and progress.text)
        if wanted != self._shown:
            self._shown = wanted
            self._focus.take_from(self)
            discard(self._content)
            self._content = self._text = self._first_control = None
            if failure and failure.error:
                self._offer_mending(failure.step, failure.error["message"][:_LONGEST_ERROR], failure.phase == "failure")
            elif run and question:
                self._ask(run, Asked.of(run, question))
            elif progress and progress.text:
                self._begin("tray-arrow-down", "info", progress.text)
                self._bar, self._amount = QProgressBar(), widgets.label("", "muted")
                self._rows.addLayout(line(self._bar, self._amount, spacing=10))
            if self._content:
                self._layout.addWidget(self._content)
                self._content.show()
            self.setVisible(self._content is not None)
            self._write()
            self._focus.draw_to(self._first_control)
        if self._first_control or hold or not (run and (run.going or run.waiting)):
            self._focus.pass_to(self._first_control)
        if run and question and not failure:
            self._more.setText(f"{len(run.waiting) - 1:,} more waiting" if len(run.waiting) > 1 else "")
        elif progress and progress.text and not failure:
            self._advance(progress)

    def _begin(self, icon: str, color: str, title: str, write: Callable[[Page], object] | None = None) -> None:
        self._content, self._more = QWidget(), widgets.label("", "muted")
        self._rows = column(self._content, 8)
        name = widgets.ElidedLabel(title, "strong")
        self._enlarge = small_button(
            "arrow-expand", "Read it in a window", partial(self._hub.attempt, self._show_large)
        )
        self._rows.addLayout(line(widgets.Glyph(icon, color), name, self._more, self._enlarge, grow=1, spacing=8))
        self._enlarge.hide()
        if write:
            self._text, self._write_text = Page(title), write
            self._text.document().setDocumentMargin(1)
            self._text.followed.connect(self._hub.attempt)
            self._rows.addWidget(self._text)
        self.setAccessibleName(title)

    def _write(self) -> None:
        if page := self._text:
            page.resize(_WIDEST, page.height())
            with page.rewritten():
                self._write_text(page)
        self._place()

    async def _show_large(self) -> None:
        viewer, page = Viewer(self, self.accessibleName(), "Copy all"), Page(self.accessibleName())
        viewer.action.clicked.connect(lambda: QGuiApplication.clipboard().setText(page.toPlainText()))
        viewer.paged.show_body(page)
        page.resize(viewer.size())
        page.followed.connect(self._hub.attempt)
        with page.rewritten():
            self._write_text(page)
        await dialogs.show(viewer)

    def _button(self, offer: Offer, room: int, role: str | None = None) -> QPushButton:
        button = AnswerButton(
            widgets.literal(self.fontMetrics().elidedText(offer.label, Qt.TextElideMode.ElideRight, room))
        )
        widgets.set_role(button, role)
        button.setToolTip(widgets.tooltip(offer.tip or offer.label))
        button.clicked.connect(partial(self._press, offer))
        self._focus.guard(button)
        return button

    def _press(self, offer: Offer) -> None:
        self._last_pressed = offer.label
        self._hub.attempt(offer.give)

    def _buttons(self, offers: list[Offer], field: QWidget | None = None) -> list[QPushButton]:
        """Without a field beside them they are choices, of which none is the expected one."""
        row, room = line(field or QWidget(), spacing=8), (_WIDEST - 2 * _MARGIN) // len(offers) - 40
        buttons = [self._button(offer, room, "primary" if field and offer is offers[0] else None) for offer in offers]
        for button in buttons:
            row.insertWidget(1 if field else -1, button)
        self._rows.addLayout(row)
        return buttons

    def _offer_mending(self, step: str, message: str, can_retry: bool) -> None:
        place, action = wording.step_path(step), self._hub.window.action
        title = f"{place} failed" if can_retry else f"The run fails at {place}"
        self._begin("alert-circle", "danger", title, lambda page: page.say(Span(message), above=0))
        hint = "Fix the node, its tool or the state." if can_retry else "Fix the graph. Answers are reused."
        label, command = ("Retry", "debug.retry") if can_retry else ("Rerun", "debug.rerun")
        offers = [Offer(label, action(command).trigger), Offer("Let it fail", action("debug.continue").trigger)]
        self._buttons(offers, widgets.ElidedLabel(hint, "muted"))

    def _ask(self, run: RunMirror, asked: Asked) -> None:
        view, choices = self._view, asked.question["choices"]
        write = partial(write_question, question=asked.question, resolve=citation_opener(self._hub, view.sources))
        self._begin("account-question", "orange", asked.title, write)
        answer = partial(self._runner.answer, view, asked.question["step"])
        in_window = partial(self._in_window, run, asked.question)
        is_approval = "schema" in asked.question.get("call", ())
        if is_for_chat(asked.question) and "served" in run.spec.labels:
            # A field would draw the keyboard, and what was being typed here would be sent in the visitor's name.
            self._rows.addWidget(widgets.label("Waiting for the visitor to answer.", "muted"))
        elif asked.needs_room:
            label = "Open the form" if "schema" in asked.question else "Open it"
            self._first_control = self._buttons([Offer(label, in_window)], QWidget())[0]
        elif not choices:
            self._first_control = field = QLineEdit(
                as_text(asked.question.get("value", "")), placeholderText="Your answer"
            )
            field.setAccessibleName("Your answer")
            self._focus.guard(field)
            field.returnPressed.connect(self._buttons([Offer("Send", lambda: answer(field.text()))], field)[0].click)
        elif len(choices) > _MOST_BUTTONS:
            self._first_control = menu = Combo()
            menu.setPlaceholderText("Choose an answer")  # With a placeholder, none is selected at first.
            menu.addItems(choices)
            self._focus.guard(menu)
            send = Offer("Send", lambda: answer(menu.currentText()) if menu.currentIndex() >= 0 else menu.showPopup())
            self._buttons([send], menu)
        else:
            offers = asked.offers(self._runner, view)
            buttons = self._approval_buttons(offers, answer) if is_approval else self._buttons(offers)
            by_label = dict(zip((offer.label for offer in offers), buttons, strict=True))
            # Where the last answer is not on offer again, a key must not choose one that the user has not looked at.
            self._first_control = by_label.get(self._last_pressed, self._text)
        if is_approval:
            more = Offer("Change the arguments…", in_window)
            self._rows.addLayout(line(QWidget(), self._button(more, _WIDEST - 60, "link")))
        if standing := asked.standing_offer(self._runner, view):
            self._rows.addLayout(line(QWidget(), self._button(standing, _WIDEST - 60, "link")))

    def _approval_buttons(self, offers: list[Offer], answer: Callable[[Json], object]) -> list[QPushButton]:
        (allow, refuse), reason = offers, ReasonField()
        refuse = refuse._replace(give=lambda: answer(reason.refusal()))
        buttons = [self._button(offer, _WIDEST) for offer in (allow, refuse)]
        self._focus.guard(reason)
        reason.returnPressed.connect(buttons[1].click)
        self._rows.addLayout(line(reason, *buttons, spacing=8))
        return buttons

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
            box.setFixedHeight(0)
            self._enlarge.hide()
            room = int(tab.canvas.height() * _SHARE_OF_CANVAS) - self._needed_height()
            box.document().setTextWidth(width - 2 * _MARGIN - 2)
            needed, most = int(box.document().size().height()), max(room, _FEWEST_LINES * box.fontMetrics().height())
            self._enlarge.setVisible(needed > most)
            policy = Qt.ScrollBarPolicy
            box.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOn if needed > most else policy.ScrollBarAlwaysOff)
            box.setFixedHeight(min(needed, most) + 2)
        height = self._needed_height()
        self.setGeometry((tab.width() - width) // 2, tab.canvas.y() + _MARGIN, width, height)
        self.raise_()

    def _needed_height(self) -> int:
        self._rows.activate()
        self._layout.invalidate()
        return self.sizeHint().height()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False
