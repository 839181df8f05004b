"""The list of open questions."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from stepwire.values import brief
from stepwire.values.files import plain_name
from stepwire.values.invisible import revealed
from stepwire.values.requests import is_for_chat
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.questions.asked import has_timed_out
from stepwire_studio.debugger.questions.inbox import key_of

if TYPE_CHECKING:
    from stepwire.journal.questions import ListedQuestion


def place_of(question: ListedQuestion) -> str:
    return f"{question['graph']} › {wording.step_path(question['step'])}"


def timing_of(question: ListedQuestion) -> str:
    if has_timed_out(question):
        return "Timed out"
    return f"Due {wording.clock(question['deadline'])}" if "deadline" in question else wording.clock(question["asked"])


def _subject_of(question: ListedQuestion) -> str:
    if "call" not in question:
        return question["prompt"]
    call = question["call"]
    return revealed(f"{call['tool']}: {', '.join(map(brief, islice(call['args'].values(), 8)))}".rstrip(": "))


class QuestionRows(QTreeWidget):
    """A `narrow` one has just the first column."""

    def __init__(self, narrow: bool = False) -> None:
        super().__init__(columnCount=1 if narrow else 3)
        self.questions: Sequence[ListedQuestion] = []
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setHeaderHidden(True)
        self.setAccessibleName("Questions")
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    @property
    def chosen(self) -> ListedQuestion | None:
        return self.questions[row] if (row := self.currentIndex().row()) >= 0 else None

    def show_questions(self, questions: Sequence[ListedQuestion], chosen: ListedQuestion | None) -> None:
        """It tells of no change in what is chosen."""
        with QSignalBlocker(self):
            self.questions = questions
            while self.topLevelItemCount() > len(questions):
                self.takeTopLevelItem(len(questions))
            keys = [key_of(question) for question in questions]
            for number, question in enumerate(questions):
                self._fill(self.topLevelItem(number) or QTreeWidgetItem(self), question)
            row = keys.index(key_of(chosen)) if chosen and key_of(chosen) in keys else -1
            self.setCurrentIndex(self.model().index(row, 0))

    def _fill(self, item: QTreeWidgetItem, question: ListedQuestion) -> None:
        words = " ".join(_subject_of(question)[:300].split())
        file = next((plain_name(one["name"]) for one in question.get("documents", ()) if isinstance(one, dict)), "")
        texts = f"{file} · {words}" if file and file not in words else words, place_of(question), timing_of(question)
        tip = widgets.tooltip("\n".join([*texts, f"Run {question['run']}"]))
        for column, text in enumerate(texts[: self.columnCount()]):
            item.setText(column, text[: 200 if not column else 60])
            item.setToolTip(column, tip)
            if column:
                item.setForeground(column, theme.tokens().muted)
        icon = "shield-check-outline" if "call" in question else "account-question-outline"
        item.setIcon(0, theme.icon("chat-outline", "muted") if is_for_chat(question) else theme.icon(icon, "orange"))
