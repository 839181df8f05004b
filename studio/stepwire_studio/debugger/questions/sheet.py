"""One question, with all that it takes to answer it: its text or its call, its form, and its buttons."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QResizeEvent, QShortcut
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton, QWidget

from stepwire.values import Json
from stepwire.values.answers import CHOICE, UnfitAnswer, fitting_answer
from stepwire.values.requests import Question, is_for_chat
from stepwire_studio import widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.questions.asked import APPROVAL_LABELS, has_timed_out, write_question
from stepwire_studio.forms.answer import AnswerForm
from stepwire_studio.forms.base import column, link, small
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.richtext import Page

_BUTTONS_IN_A_ROW, _WIDEST = 3, 640


class AnswerButton(QPushButton):
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignored: by the second click, the next question may have put its own button in this place."""


class ReasonField(QLineEdit):
    def __init__(self) -> None:
        super().__init__(placeholderText="Reason, if you refuse")
        self.setAccessibleName("Reason")
        self.setToolTip("The model is told it.")

    def refusal(self) -> Json:
        return {CHOICE: "no", "reason": self.text()}


class _Text(Page):
    """As tall as what it holds, so that it scrolls with the form."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.setFixedHeight(int(self.document().size().height()) + 2)


class QuestionSheet(QWidget):
    """Enter in a form sends it, with the first choice if there are any. Nothing else has an answer by default."""

    answered = Signal(object)
    """Carries the answer by its step. It is empty for a question that has timed out."""

    def __init__(self, question: Question, attempt: Callable[[Callable[[], object]], None]) -> None:
        super().__init__()
        self.question, self.buttons = question, list[QPushButton]()
        self.form: AnswerForm | None = None
        self._scroller, self._text = Scroller(), _Text("Question")
        self._text.document().setDocumentMargin(1)
        self._text.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._text.followed.connect(attempt)
        with self._text.rewritten():
            write_question(self._text, question)
        if "call" in question:
            self._scroller.column.addWidget(widgets.label("Allow this call?", "strong"))
        self._scroller.column.addWidget(self._text)
        self.setMaximumWidth(_WIDEST)
        self.fault = widgets.label("", "error", wrap=True)
        self.fault.hide()
        self._foot, self._grid = column(spacing=8), QGridLayout()
        self._foot.setContentsMargins(14, 0, 14, 14)
        self._foot.addWidget(self.fault)
        layout = column(self)
        layout.addWidget(self._scroller, 1)
        layout.addLayout(self._foot)
        self._reason: ReasonField | None = None
        if has_timed_out(question):
            self._scroller.column.addWidget(small("No one answered in time. The run goes on by the error port."))
            self._add_button("Let the run go on", partial(self.answered.emit, {}))
        elif "schema" in (call := question.get("call", {})):
            self._offer_approval()
        else:
            self._offer_answers(wording.approval_labels("run") if call and "all" in question["choices"] else {})
        self._foot.addLayout(self._grid)

    def _offer_answers(self, labels: dict[str, str]) -> None:
        question = self.question
        if is_for_chat(question):
            self._scroller.column.addWidget(small("This is for the person in the chat. You can answer for them."))
        if "schema" in question or not question["choices"]:
            self.form = AnswerForm(question.get("schema", {"type": "string"}), question.get("value"))
            self._scroller.column.addWidget(self.form)
        for choice in question["choices"]:
            self._add_button(labels.get(choice, choice), partial(self._send_form, choice))
        if not question["choices"]:
            self._add_button("Send", partial(self._send_form, None))
        widgets.set_role(self.buttons[0], "primary" if self.form else None)

    def _offer_approval(self) -> None:
        self._change = link("Change the arguments", self.open_arguments, "pencil-outline")
        self._scroller.column.addWidget(self._change)
        self._reason = ReasonField()
        self._foot.addWidget(self._reason)
        self._add_button(APPROVAL_LABELS["yes"], self._allow)
        self._add_button(APPROVAL_LABELS["no"], self._refuse)

    def open_arguments(self) -> None:
        """If it is an approval."""
        if self.form or not self._reason:
            return
        call = self.question["call"]
        self.form = AnswerForm(call["schema"], call["args"], "Arguments")
        self.form.form.edited.connect(lambda: self.buttons[0].setText("Allow as changed"))
        self._scroller.column.addWidget(self.form)
        self.form.show()
        self.form.focus_first()
        self._change.hide()

    def _add_button(self, label: str, give: Callable[[], object]) -> None:
        button = AnswerButton(widgets.literal(label), autoDefault=False)
        button.setMinimumWidth(1)
        button.clicked.connect(lambda: give())
        self._grid.addWidget(button, *divmod(len(self.buttons), _BUTTONS_IN_A_ROW))
        self.buttons.append(button)
        if (number := len(self.buttons)) < 10:
            QShortcut(keys := QKeySequence(f"Alt+{number}"), button, button.click).setAutoRepeat(False)
            button.setToolTip(widgets.tooltip(f"{label} ({keys.toString(QKeySequence.SequenceFormat.NativeText)})"))

    def focus_first(self) -> None:
        self.form.focus_first() if self.form else self._text.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        focus = self.focusWidget()
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif isinstance(focus, QPushButton):
            focus.click()
        elif self._reason and focus is self._reason:
            self._refuse()
        elif self.form and not self._reason:
            self.buttons[0].click()

    def _send_form(self, choice: str | None) -> None:
        if not self.form:
            self._send(choice)
        elif choice in self.question.get("skip_form", ()) or self._fits(self.form):
            self._send(self.form.value if choice is None else self.form.value | {CHOICE: choice})

    def _allow(self) -> None:
        if not (self.form and self.form.is_edited):
            self._send("yes")
        elif self._fits(self.form):
            self._send({CHOICE: "yes", "args": self.form.value})

    def _refuse(self) -> None:
        self._send(self._reason.refusal() if self._reason else "no")

    def _fits(self, form: AnswerForm) -> bool:
        found = form.check()
        widgets.show_text(self.fault, f"Not sent: {found[0]}" if found else "")
        return not found

    def _send(self, answer: Json) -> None:
        try:
            self.answered.emit({self.question["step"]: fitting_answer(self.question, answer)})
        except UnfitAnswer as unfit:
            widgets.show_text(self.fault, unfit.advice)
