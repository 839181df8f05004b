"""Running and debugging in the studio. The logic is in `stepwire.debug`; this is what shows it.

Each tab has a `RunView`: its run, and the moment and step of it that the user is looking at. The `Hub` holds the views
and the child processes. `Runner` starts runs. The overlay, the prompt card and the panels in `docks` only read the view
and redraw when it changes. To add a panel, subclass `docks.panel.Panel` and dock it below.
"""

from PySide6.QtCore import QObject

from stepwire_studio.debugger import stored
from stepwire_studio.debugger.commands import Commands
from stepwire_studio.debugger.conversations import ConversationCommands
from stepwire_studio.debugger.docks.breakpoints_panel import BreakpointsPanel
from stepwire_studio.debugger.docks.chat_panel import ChatPanel
from stepwire_studio.debugger.docks.compare_panel import ComparePanel
from stepwire_studio.debugger.docks.history_panel import HistoryPanel
from stepwire_studio.debugger.docks.log_panel import LogPanel
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.docks.questions_panel import QuestionsPanel
from stepwire_studio.debugger.docks.state_panel import StatePanel
from stepwire_studio.debugger.docks.step_panel import StepPanel
from stepwire_studio.debugger.docks.tests_panel import TestsPanel
from stepwire_studio.debugger.docks.timeline_panel import TimelinePanel
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.missed_outputs import MissedOutputNotice
from stepwire_studio.debugger.prompt_card import PromptCard
from stepwire_studio.debugger.questions.inbox import Inbox
from stepwire_studio.debugger.run_notices import RunNotices
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.saving_runs import RunSaving
from stepwire_studio.debugger.servers import Servers
from stepwire_studio.debugger.sharing import Sharing
from stepwire_studio.debugger.trigger_trials import TriggerTrials
from stepwire_studio.window import MainWindow


class Debugging(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.hub = hub = Hub(window)
        self.runner, self.servers, saving = Runner(hub), Servers(hub), RunSaving(hub)
        runner = self.runner
        Commands(hub, runner)
        self.sharing, self.trials = Sharing(hub, self.servers), TriggerTrials(hub, runner)
        RunNotices(hub, runner)
        MissedOutputNotice(hub)
        conversations = ConversationCommands(hub)
        self.inbox = Inbox(hub, runner)
        questions = QuestionsPanel(hub, self.inbox, self.servers)
        hub.view_added.connect(lambda view: PromptCard(hub, runner, view, questions.answer_from))
        self.panels: dict[str, Panel] = {}
        self._dock("step", StepPanel(hub), "right")
        self._dock("chat", ChatPanel(hub, runner, self.inbox), "right")
        self._dock("timeline", TimelinePanel(hub))
        self._dock("breakpoints", BreakpointsPanel(hub))
        self._dock("history", HistoryPanel(hub, runner, saving, self.servers, conversations))
        self._dock("questions", questions)
        for name, panel in (("compare", ComparePanel(hub)), ("log", LogPanel(hub)), ("tests", TestsPanel(hub))):
            self._dock(name, panel)
            window.docks.by_id[name].hide()  # Each appears when it first has something to show.
        self._dock("state", StatePanel(hub, runner), beside=True)

    def open_run(self, run_id: str, step: str | None = None) -> None:
        self.hub.window.spawn(stored.open_run(self.hub, run_id, step))

    def _dock(self, name: str, panel: Panel, area: str = "bottom", beside: bool = False) -> None:
        self.panels[name] = panel
        self.hub.window.add_dock(name, name.title(), panel, area, beside).visibilityChanged.connect(panel.set_in_sight)


def install(window: MainWindow) -> None:
    Debugging(window)


def of(window: MainWindow) -> Debugging:
    return window.part(Debugging)
