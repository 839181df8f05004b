"""What the debugger's commands and panels share: a view for each tab, and the processes that run graphs.

The hub knows none of them. They call it, and listen to its signals.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from stepwire.debug.origins import writer_of
from stepwire.debug.timeline import Moment
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.program import inspect_document
from stepwire.journal.trace import TracedStep
from stepwire.values import Json
from stepwire.values.updates import EditError
from stepwire_studio import inspector
from stepwire_studio.debugger.overlay import Overlay
from stepwire_studio.debugger.view import RunView
from stepwire_studio.debugger.viewers.previews import Previews
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow

if TYPE_CHECKING:
    from stepwire.debug.child import Child
    from stepwire.debug.remote import Remote
    from stepwire.debug.run_mirror import RunMirror

_FIRST_PAINT = 150
"""Milliseconds left to the window before a process is started beside it."""


class Hub(QObject):
    changed = Signal()
    """Something about the view in front has changed, or another view has come to the front."""
    view_added = Signal(object)
    view_removed = Signal(object)
    runs_changed = Signal()
    runs_deleted = Signal(object)
    """Carries a test of whether a run is among them."""
    compare_wanted = Signal(object, object)
    case_wanted = Signal(str)
    """Carries a run that should be added to its graph's cases."""
    evaluation_wanted = Signal(str)
    """Carries a run whose evaluation should be shown."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        self.views: dict[GraphTab, RunView] = {}
        self.previews = Previews(self)
        self.remote: Remote | None = None
        self.other_server: Remote | None = None
        """The same, unless it is the server of Share, whose runs are in this user's own History."""
        self.children_at_work: set[Child] = set()
        self.idle_child: Child | None = None
        self._stepping = asyncio.Lock()
        self._signature: object = None
        self._warming = QTimer(self, singleShot=True, interval=_FIRST_PAINT)
        self._warming.timeout.connect(lambda: window.spawn(self._warm_up()))
        window.tab_opened.connect(self._attach)
        window.tab_closed.connect(self._detach)
        window.tab_changed.connect(self._announce)
        window.closing.connect(self._close)
        inspector.of(window).environment_changed.connect(self._renew_child)
        inspector.of(window).set_last_run(lambda tab, address: self.views[tab].state_for(address))

    @property
    def view(self) -> RunView | None:
        return self.views.get(self.window.tab) if self.window.tab else None

    @property
    def front(self) -> RunView:
        if not (view := self.view):
            raise EditError("Open a graph first.")
        return view

    def when(self, test: Callable[[RunView], object]) -> Callable[[], object]:
        """A test of the view in front, for an Action's `enabled`. It is false on the welcome page."""
        return lambda: (view := self.view) and test(view)

    def attempt(self, work: Callable[[], Awaitable[object] | object]) -> None:
        """Run a command from a panel, as a menu would: a refusal is shown to the user."""
        self.window.commands.call(work)

    def take_child(self) -> Child:
        """Each run has a process to itself. The last one is kept, with whatever it has loaded."""
        from stepwire.debug.child import Child

        child, self.idle_child = self.idle_child, None
        child = child if child and child.connected and child.process.poll() is None else Child()
        self.children_at_work.add(child)
        return child

    def give_back(self, child: Child, spoilt: bool = False) -> None:
        """A child is `spoilt` if something may still be running in it."""
        self.children_at_work.discard(child)
        if spoilt or self.idle_child or not child.connected or self.window.closed.is_set():
            child.close()
            self._warming.start()
        else:
            self.idle_child = child

    def _renew_child(self) -> None:
        if child := self.idle_child:
            self.idle_child = None
            self.give_back(child, spoilt=True)

    async def command(self, view: RunView, do: str, **arguments: Json) -> None:
        run = view.run
        if not (run and run.client):
            raise EditError("The run has ended.")
        await run.client.request(do, run=run.id, **arguments)

    async def step(self, view: RunView, how: str) -> None:
        """Steps asked for in quick succession are taken one after another."""
        async with self._stepping:
            if not (run := view.run):
                return
            await run.until(lambda: run.focus or not run.paused)
            if hold := view.hold:
                pauses = run.pauses
                await self.command(view, "step", how=how, step=hold.step)
                await run.until(lambda: run.pauses != pauses or not run.focus)

    def forget_runs(self, is_deleted: Callable[[RunMirror], bool]) -> None:
        """Take deleted runs off the screen."""
        for view in self.views.values():
            if view.base and is_deleted(view.base):
                view.base = None
            if view.run and is_deleted(view.run):
                view.show(view.base)
        self.runs_deleted.emit(is_deleted)
        self.runs_changed.emit()

    def show_step(self, view: RunView, step: TracedStep, traced: tuple[Moment, str] | None = None) -> None:
        view.inspect(step, traced)
        self.window.show_dock("step")

    def show_writer(self, view: RunView, moment: Moment, path: tuple[str | int, ...]) -> None:
        """Show the step that wrote a value. For an input or a default, that is its graph's start."""
        if run := view.run:
            step = writer_of(run.trace, moment, path)
            if step is None:
                step = moment.step.node_step
                step = step.parent.children[0] if step.parent else run.trace.steps[0]
            self.show_step(view, step, (moment, str(path[0])))

    async def _warm_up(self) -> None:
        """Start a child process, and import what showing a run needs, so that the first run does not wait."""
        if not (self.idle_child or self.children_at_work or self.window.closed.is_set()):
            self.give_back(self.take_child())
            await asyncio.sleep(0.05)
            inspect_document(edits.new_graph())
        if "networkx" not in sys.modules and self.view and _may_loop(self.view.document.graph):
            Thread(target=import_module, args=("networkx",), daemon=True).start()

    def _attach(self, tab: GraphTab) -> None:
        view = self.views[tab] = RunView(tab, self.window.report)
        Overlay(view)
        view.changed.connect(self._view_changed)
        tab.document.changed.connect(lambda change: change.edges and self._warming.start())
        self.view_added.emit(view)
        self._warming.start()

    def _detach(self, tab: GraphTab) -> None:
        view = self.views.pop(tab)
        if view.starting:
            view.starting.cancel()
        if (run := view.run) and run.client and not run.server:
            run.client.close()
        self.view_removed.emit(view)
        view.show(None)

    def _view_changed(self) -> None:
        if self.sender() is self.view:
            self._announce()

    def _announce(self) -> None:
        self.changed.emit()
        signature = self.view and self.view.signature
        if signature != self._signature:
            self._signature = signature
            self.window.refresh_actions()
            inspector.of(self.window).refresh_preview()

    def _close(self) -> None:
        self.previews.stop()
        self._warming.stop()
        for view in self.views.values():
            if view.run:
                view.run.on_change = lambda: None
        for client in filter(None, (self.idle_child, self.remote, *self.children_at_work)):
            client.on_lost = lambda runs: None
            client.close()


def _may_loop(graph: GraphIndex) -> bool:
    """Only a graph with a wire back to an earlier node can have a loop, and only planning a loop needs networkx."""
    order = {node: number for number, node in enumerate(graph.nodes)}
    return any(order.get(edge.source, -1) >= order.get(edge.target, 0) for edge in graph.edges)
