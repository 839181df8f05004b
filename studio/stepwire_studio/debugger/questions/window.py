"""The window for working through questions: their list, the chosen one's form, and its documents."""

from __future__ import annotations

import json
from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QSplitter, QStackedLayout, QWidget

from stepwire.errors import StepwireError, counted
from stepwire.values import Json
from stepwire.values.requests import Question
from stepwire_studio import dialogs, widgets
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.questions.documents import Documents
from stepwire_studio.debugger.questions.focus import HeldKeys
from stepwire_studio.debugger.questions.inbox import Inbox, Key, key_of
from stepwire_studio.debugger.questions.rows import QuestionRows, place_of, timing_of
from stepwire_studio.debugger.questions.sheet import QuestionSheet
from stepwire_studio.forms.base import column, discard, header, rule, small

if TYPE_CHECKING:
    from stepwire.journal.questions import ListedQuestion

_SIZE = QSize(1360, 820)
_KEYS = """Enter sends a form.
Alt+1, Alt+2… press a button.
Alt+↑ and Alt+↓ change the question.
Alt+PgUp, Alt+PgDn scroll the file."""


class QuestionsWindow(QDialog):
    """The question in sight changes only by the person's own doing, so that a key never lands on another."""

    def __init__(self, hub: Hub, inbox: Inbox) -> None:
        super().__init__(hub.window)
        self._hub, self._inbox = hub, inbox
        self.question: ListedQuestion | None = None
        self.sheet: QuestionSheet | None = None
        self._sheets: dict[Key, QuestionSheet] = {}
        """They keep what was typed, until the answer has been taken."""
        self._is_from_card = False
        """Whether it was opened from the canvas, to which the person returns once nothing more waits."""
        self._held_keys = HeldKeys(self)
        self.setWindowTitle("Questions")
        self.resize(_SIZE.boundedTo(hub.window.size() - QSize(60, 60)))
        self.rows, self.documents = QuestionRows(narrow=True), Documents()
        self._count, self._title = widgets.ElidedLabel("", "strong"), widgets.ElidedLabel("", "strong")
        self._timing, self._notice = widgets.label("", "muted"), widgets.label("", "error", wrap=True)
        self._notice.setContentsMargins(14, 8, 14, 0)
        self._pages = QStackedLayout()
        self._done = widgets.EmptyState("check-circle-outline", "", "")
        self._pages.addWidget(self._done)
        parts = QSplitter(childrenCollapsible=False)
        for part in (self._list_side(), self._question_side(), self.documents):
            parts.addWidget(part)
        parts.setStretchFactor(1, 1)
        parts.setStretchFactor(2, 3)
        parts.setSizes([260, 420, self.width() - 680])
        column(self).addWidget(parts)
        self.rows.currentItemChanged.connect(lambda: self._show(self.rows.chosen))
        self.rows.itemClicked.connect(self._focus_sheet)
        self.rows.itemActivated.connect(self._focus_sheet)
        for keys, move in (
            ("Alt+Up", partial(self._move, -1)),
            ("Alt+Down", partial(self._move, 1)),
            ("Alt+PgUp", partial(self.documents.scroll_by, -1)),
            ("Alt+PgDown", partial(self.documents.scroll_by, 1)),
        ):
            QShortcut(QKeySequence(keys), self, move)
        inbox.changed.connect(self._list)
        hub.window.closing.connect(self.hide)

    def _list_side(self) -> QWidget:
        layout = column(side := QWidget(), 0)
        (keys := small(_KEYS)).setContentsMargins(10, 8, 10, 12)
        layout.addLayout(header(self._count))
        for part in (rule(), self.rows, keys):
            layout.addWidget(part)
        return side

    def _question_side(self) -> QWidget:
        layout = column(side := QWidget(), 0)
        side.setMinimumWidth(320)
        layout.addLayout(header(self._title, self._timing))
        layout.addWidget(rule())
        layout.addWidget(self._notice)
        layout.addLayout(self._pages, 1)
        return side

    def begin(self, question: ListedQuestion | None = None, *, from_card: bool = False) -> None:
        """Come to the front, at this question or else the oldest."""
        self._is_from_card = from_card
        self.show()
        widgets.show_text(self._notice, "")
        self._show(question or next(iter(self._inbox.questions), None))
        if from_card and self.sheet:
            self.sheet.open_arguments()
        self.raise_()
        self.activateWindow()
        self._focus_sheet()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._show(None)

    def _list(self) -> None:
        if not self.isVisible():
            return
        self.rows.show_questions(self._inbox.questions, self.question)
        self._count.setText(f"{counted(self._inbox.total, 'question')} waiting")
        hint = ("Choose a question", "More have come.") if self._inbox.total else ("Nothing waits", "Esc closes this.")
        self._done.set_text(*hint)

    def _show(self, question: ListedQuestion | None) -> None:
        before, self.question, self.sheet = self.question, question, question and self._sheet_of(question)
        self._pages.setCurrentWidget(self.sheet or self._done)
        self._title.setText(place_of(question) if question else "")
        self._timing.setText(timing_of(question) if question else "")
        self.documents.show_documents(question.get("documents", ()) if question else ())
        self._list()
        left = self._sheets.get(key_of(before)) if before else None
        if before and left and left is not self.sheet and not (left.form and left.form.is_edited):
            self._forget(before)

    def _sheet_of(self, question: ListedQuestion) -> QuestionSheet:
        if (sheet := self._sheets.get(key_of(question))) is None:
            sheet = self._sheets[key_of(question)] = QuestionSheet(question, self._hub.attempt)
            sheet.answered.connect(partial(self._answer, question))
            self._held_keys.guard(sheet)
            self._pages.addWidget(sheet)
        return sheet

    def _forget(self, question: ListedQuestion) -> None:
        discard(self._sheets.pop(key_of(question), None))

    def _focus_sheet(self) -> None:
        self.sheet.focus_first() if self.sheet else self.setFocus()

    def _move(self, rows: int) -> None:
        if 0 <= (row := self.rows.currentIndex().row() + rows) < len(self.rows.questions):
            self._show(self.rows.questions[row])
            self._focus_sheet()

    def _answer(self, question: ListedQuestion, answers: dict[str, Json]) -> None:
        """The next question comes up at once, while the answer is on its way."""
        row = max(self.rows.currentIndex().row(), 0)
        self._hub.window.spawn(self._see_sent(question, self._inbox.send(question["run"], question, answers)))
        others = self._inbox.questions
        widgets.show_text(self._notice, "")
        self._show(others[min(row, len(others) - 1)] if others else None)
        self._focus_sheet()

    async def _see_sent(self, question: ListedQuestion, sending: Awaitable[None]) -> None:
        try:
            await sending
        except StepwireError as error:
            widgets.show_text(self._notice, f"The answer to {place_of(question)} was not taken. {error}")
            if not self.isVisible():
                raise
        else:
            self._forget(question)
            if self._is_from_card and "call" in question:
                self.hide()
        if self.isVisible() and self._hub.window.isActiveWindow():  # A dialog about trust hands the keyboard to it.
            self.activateWindow()


async def ask_alone(hub: Hub, title: str, question: Question) -> str | None:
    """For a question that is in no list, such as a test's. Gives the answer as one line, or None if there is none."""
    dialog, sheet, answers = QDialog(hub.window), QuestionSheet(question, hub.attempt), dict[str, Json]()
    dialog.setWindowTitle(title)
    dialog.resize(520, 560)
    column(dialog).addWidget(sheet)
    sheet.answered.connect(answers.update)
    sheet.answered.connect(dialog.accept)
    sheet.focus_first()
    await dialogs.show(dialog)
    answer = answers.get(question["step"])
    return answer if answer is None or isinstance(answer, str) else json.dumps(answer)
