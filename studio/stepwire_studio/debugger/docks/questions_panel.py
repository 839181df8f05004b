"""Everything that waits for a person, across runs, and its count in the status bar."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QPushButton, QVBoxLayout

from stepwire.errors import counted
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.questions.inbox import Inbox
from stepwire_studio.debugger.questions.rows import QuestionRows
from stepwire_studio.debugger.servers import Servers
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, link, new_menu, rule

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.journal.questions import ListedQuestion
    from stepwire.values.requests import Question
    from stepwire_studio.debugger.questions.window import QuestionsWindow


class QuestionsPanel(Panel):
    empty = (
        "account-question-outline",
        "Nothing waits for an answer",
        "Questions from every run are listed here. Add a Human node to ask one, or have an agent's tool approved.",
    )

    def __init__(self, hub: Hub, inbox: Inbox, servers: Servers) -> None:
        super().__init__(hub)
        self._inbox, self._servers = inbox, servers
        self.questions_window: QuestionsWindow | None = None
        self._is_stale = True
        self.counter = QPushButton()
        self.counter.setObjectName("questions_waiting")
        self.counter.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.counter.setToolTip("Answer them")
        self.counter.clicked.connect(lambda: self.answer())
        hub.window.statusBar().addPermanentWidget(self.counter)
        self.counter.hide()
        hub.window.add_action(Action("run.questions", "Answer Questions…", self.answer, menu="Run", group=4))
        inbox.changed.connect(self._count)
        theme.events.changed.connect(self._count)

    def answer(self, question: ListedQuestion | None = None, *, from_card: bool = False) -> None:
        from stepwire_studio.debugger.questions.window import QuestionsWindow

        self.questions_window = self.questions_window or QuestionsWindow(self.hub, self._inbox)
        self.questions_window.begin(question, from_card=from_card)

    def answer_from(self, run: RunMirror, question: Question) -> None:
        """For a question of the run in view, which may be too new to be in the list."""
        known = (one for one in self._inbox.questions if (one["run"], one["step"]) == (run.id, question["step"]))
        asked, name = run.trace.by_id[question["step"]].started, run.trace.program.name
        listed: ListedQuestion = {
            **question,
            "run": run.id,
            "graph": name,
            "path": None,
            "conversation": None,
            "asked": asked,
        }
        self.answer(next((one for one in known if one["prompt"] == question["prompt"]), listed), from_card=True)

    def has_content(self, view: RunView) -> bool:
        return bool(self._inbox.total)

    def build(self, layout: QVBoxLayout) -> None:
        self._summary, self.rows = widgets.ElidedLabel("", "muted"), QuestionRows()
        self.rows.itemActivated.connect(lambda: self.answer(self.rows.chosen))
        self.rows.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.rows.customContextMenuRequested.connect(self._offer)
        layout.addLayout(header(self._summary, link("Answer", lambda: self.answer(self.rows.chosen), "pencil-outline")))
        layout.addWidget(rule())
        layout.addWidget(self.rows, 1)
        self.setFocusProxy(self.rows)

    def fill(self, view: RunView) -> None:
        if self._is_stale:
            self._is_stale, questions = False, self._inbox.questions
            self.rows.show_questions(questions, self.rows.chosen)
            more = self._inbox.total > len(questions)
            self._summary.setText(f"The oldest {len(questions):,}" if more else "Oldest first. Answer in any order.")

    def _count(self) -> None:
        total = self._inbox.total
        self.hub.window.docks.by_id["questions"].setWindowTitle(f"Questions ({total:,})" if total else "Questions")
        self.counter.setText(f"{counted(total, 'question')} waiting")
        self.counter.setIcon(theme.icon("account-question", "orange"))
        fill = theme.tint(theme.named("orange"), 0.22).name(QColor.NameFormat.HexArgb)
        self.counter.setStyleSheet(
            f"QPushButton {{ background: {fill}; border: none; padding: 2px 10px; min-height: 0 }}"
        )
        self.counter.setVisible(bool(total))
        self._is_stale = True
        self.refresh()

    def _offer(self, at: QPoint) -> None:
        if question := self.rows.chosen:
            open_run = self._servers.open_run if self.hub.remote else partial(stored.open_run, self.hub)
            menu = new_menu(self)
            menu.addAction("Answer…", partial(self.answer, question))
            menu.addAction("Show Its Run", partial(self.hub.attempt, partial(open_run, question["run"])))
            menu.popup(self.rows.viewport().mapToGlobal(at))
