"""Keeps the problems of the graph in front up to date."""

from collections import defaultdict

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QListView

from stepwire.errors import Problem
from stepwire.graph.program import UNSAVED
from stepwire.values import Json
from stepwire_studio import theme
from stepwire_studio.child_process import Child
from stepwire_studio.document import Change
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow

_QUIET_MILLISECONDS = 350
_LONGEST_CHECK_SECONDS = 90


def address_of(problem: Problem) -> str:
    """The address of a problem's node. For a whole subgraph it ends with a slash, and for the top graph it is empty."""
    return "/".join((*problem.inside, problem.node or ""))


class Checker(QObject):
    changed = Signal()

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.problems: list[Problem] = []
        self.by_address: dict[str, list[Problem]] = {}
        self._window = window
        self._known: dict[GraphTab, list[Problem]] = {}
        self._checking: GraphTab | None = None
        self._wanted = False
        self._child = Child(self, "stepwire.graph.checks.worker")
        self._child.answered.connect(self._answered)
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MILLISECONDS)
        self._timer.timeout.connect(self._send)
        self._overdue = QTimer(self, singleShot=True, interval=_LONGEST_CHECK_SECONDS * 1000)
        self._overdue.timeout.connect(self._child.kill)
        window.tab_opened.connect(self._watch)
        window.tab_changed.connect(self._switched)
        window.tab_closed.connect(lambda tab: self._known.pop(tab, None))
        window.closing.connect(self._stop)
        theme.current_application().applicationStateChanged.connect(self._came_back)

    @property
    def settled(self) -> bool:
        """Whether `problems` are those of the graph as it now is."""
        return not self._wanted and self._checking is None

    @property
    def checked(self) -> bool:
        return self._window.tab in self._known

    def check_soon(self) -> None:
        self._wanted = self._window.tab is not None and not self._window.tab.document.read_only
        if self._wanted and not self._window.closed.is_set():
            self._timer.start()

    def _watch(self, tab: GraphTab) -> None:
        tab.document.changed.connect(self._edited)
        tab.document.saved.connect(self.check_soon)

    def _edited(self, change: Change) -> None:
        if change.affects_run:
            self.check_soon()

    def _came_back(self, state: Qt.ApplicationState) -> None:
        """A tool's file or a subgraph may have been edited elsewhere."""
        if state == Qt.ApplicationState.ApplicationActive:
            self.check_soon()

    def _switched(self) -> None:
        self.check_soon()
        self._publish()

    def _send(self) -> None:
        if isinstance(QApplication.activePopupWidget(), QListView):  # A name that is being completed is no fault yet.
            self._timer.start()
        elif self._checking is None and self._wanted and (tab := self._window.tab):
            self._checking, self._wanted = tab, False
            self._overdue.start()
            document = tab.document
            self._child.ask({"document": document.data, "path": str(document.path or document.folder / UNSAVED)})

    def _answered(self, answer: dict[str, Json]) -> None:
        self._overdue.stop()
        tab, self._checking = self._checking, None
        if tab is not None and tab in self._window.tabs:
            failure = [["warning", None, f"The graph could not be checked. {answer.get('error')}", None, ()]]
            found = [Problem.of(fields) for fields in answer.get("problems", failure)]
            if found != self._known.get(tab):
                self._known[tab] = found
                marks = defaultdict(list)
                for problem in found:
                    if address := address_of(problem).rstrip("/"):
                        marks[address].append((problem.severity, problem.message))
                tab.marks.set_problems(marks)
            self._publish()
        if not self._timer.isActive():
            self._send()

    def _publish(self) -> None:
        problems = self._known.get(self._window.tab, []) if self._window.tab else []
        if problems is not self.problems:
            self.problems, self.by_address = problems, {}
            for problem in problems:
                self.by_address.setdefault(address_of(problem), []).append(problem)
        self.changed.emit()

    def _stop(self) -> None:
        self._timer.stop()
        self._overdue.stop()
        self._child.stop()
