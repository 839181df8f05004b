"""The inspector and the list of problems, and the way to the settings dialog."""

from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QToolButton

from stepwire.errors import Problem
from stepwire.settings import SMALL_MODEL_NOTICE
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.inspector.checker import Checker, address_of
from stepwire_studio.inspector.panel import Inspector
from stepwire_studio.inspector.problems import ProblemList
from stepwire_studio.inspector.subject import LastRun
from stepwire_studio.settings.models import default_model_text
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow


class Panels(QObject):
    settings_changed = Signal()
    environment_changed = Signal()
    """A key was put into the environment, which a process that has already started does not have."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._model_button: QToolButton | None = None
        self.checker = Checker(window)
        self.inspector = Inspector(window, self.checker)
        self.problems = ProblemList(self.checker)
        window.add_dock("inspector", "Inspector", self.inspector, "right")
        window.add_dock("problems", "Problems", self.problems, "bottom")
        window.statusBar().addPermanentWidget(self.problems.counter)
        self.problems.counter.clicked.connect(lambda: window.show_dock("problems"))
        self.problems.chosen.connect(lambda problem: self.show_problem(self.inspector.subject.tab, problem))
        self.inspector.subject.files_changed.connect(self.checker.check_soon)
        self.inspector.subject.graph_setting_wanted.connect(self._show_graph)
        self.settings_changed.connect(self.inspector.reread)
        self.checker.changed.connect(window.refresh_actions)
        window.edit_requested.connect(lambda: self.inspector.focus())
        show_triggers = partial(self._show_graph, "triggers")
        for action in (
            Action(
                "graph.settings",
                "Graph Settings",
                self._show_graph,
                "Edit",
                "Ctrl+I",
                "tune",
                lambda: window.tab,
                group=8,
            ),
            Action("graph.triggers", "Triggers", show_triggers, "Edit", None, "webhook", lambda: window.tab, group=8),
            Action("settings.models", "Models and Keys…", self.open_settings, "Edit", "Ctrl+,", "cog-outline", group=8),
            Action(
                "problems.next",
                "Next Problem",
                self.problems.choose_next,
                "View",
                "F8",
                enabled=lambda: self.checker.problems,
                group=2,
            ),
        ):
            window.add_action(action)

    def set_last_run(self, provider: LastRun) -> None:
        """`provider(tab, address)` gives the state as that node last saw it, from which previews are filled."""
        self.inspector.subject.last_run = provider

    def refresh_preview(self) -> None:
        self.inspector.subject.preview_changed.emit()

    def show_problem(self, tab: GraphTab, problem: Problem) -> None:
        self._window.show_tab(tab)
        if problem.node:
            tab.reveal(address_of(problem))
        else:
            tab.document.enter(problem.inside)
            tab.document.select()
        if problem.setting:
            self.inspector.focus(problem.setting)
        else:
            self.inspector.show_top()

    def _show_graph(self, setting: str | None = None) -> None:
        if self._window.tab:
            self._window.tab.document.select()
            self.inspector.focus(setting)

    def open_settings(self) -> None:
        self._window.spawn(self._run_settings())

    async def _run_settings(self) -> None:
        from stepwire_studio.settings.dialog import SettingsDialog  # Not needed at launch.

        dialog = SettingsDialog(self._window)
        dialog.saved.connect(self.settings_changed)
        dialog.environment_changed.connect(self.environment_changed)
        await dialogs.show(dialog)

    def model_button(self) -> QToolButton:
        """Names the default model, and opens the settings."""
        if not self._model_button:
            self._model_button = button = QToolButton(self._window.toolbar)
            button.setObjectName("model")
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setIcon(theme.icon("creation-outline", "violet"))
            button.clicked.connect(self.open_settings)
            self.settings_changed.connect(self._name_model)
            self._name_model()
        return self._model_button

    def _name_model(self) -> None:
        if button := self._model_button:
            name, small = default_model_text()
            name = button.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 220)
            button.setText(widgets.literal(name) + " · small" * small)
            button.setToolTip(
                widgets.tooltip(SMALL_MODEL_NOTICE if small else "The default model. Click to change it.")
            )


def install(window: MainWindow) -> None:
    Panels(window)


def of(window: MainWindow) -> Panels:
    return window.part(Panels)
