"""What the debugger shows of one tab: a run, the moment of it in view, and the step being looked at.

Terms:
    present   Where the run stands: its pause, its first question, its failure, or its latest step.
    moment    An earlier place that the user has gone back to. `now` is the moment if there is one, else the present.
    address   A node's place in the document, such as `refund/check`. The run knows it by the *path* that it had when
              the run began, which differs once a node is renamed.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal

from stepwire.debug.forks import ALONE
from stepwire.debug.origins import state_at
from stepwire.debug.release import release_gradually
from stepwire.debug.sources import Sources
from stepwire.debug.timeline import Moment
from stepwire.engine.events import node_path
from stepwire.errors import StorageError
from stepwire.journal.trace import TracedStep
from stepwire.values import Json
from stepwire.values.updates import REMOVE, same
from stepwire_studio.canvas.marks import NodeMark
from stepwire_studio.debugger.setup import Setup, load_setup, moved, new_conversation_id, save_setup
from stepwire_studio.tab import GraphTab

if TYPE_CHECKING:
    import asyncio

    from stepwire.debug.run_mirror import Held, RunMirror

_Follow = Callable[[Setup, str, str], None]

_FRAME = 0.033
_SHARE = 5
"""Redrawing waits this many times as long as the last redraw took, so that the window stays responsive."""


class RunView(QObject):
    changed = Signal()
    setup_changed = Signal()
    renamed = Signal()
    paused = Signal()
    ended = Signal()

    def __init__(self, tab: GraphTab, report: Callable[[BaseException], None]) -> None:
        super().__init__(tab)
        self.tab, self.document, self._report = tab, tab.document, report
        self.setup, self._keeps_setup = Setup(), True
        self.run: RunMirror | None = None
        self.base: RunMirror | None = None
        """The latest run of the whole graph, which is `run` unless one node was run alone."""
        self.starting: asyncio.Task[Any] | None = None
        self.moment: Moment | None = None
        """None while the view keeps up with the run."""
        self.inspected: TracedStep | None = None
        self.traced: tuple[Moment, str] | None = None
        """The key whose writer is being looked at, and the moment at which it was picked."""
        self.heat: str | None = None
        """`time` or `cost`, if nodes are shaded by that."""
        self.shading: dict[str, NodeMark] = {}
        """By address, what the canvas shows of many runs at once, while no one run is in view."""
        self.pinned_as: dict[str, Json] = {}
        """By address, a node's settings when the user last pinned it or agreed to its pin."""
        self.graph_id: str | None = None
        """Whose conversations its runs are in. None until that has been looked up."""
        self._branch: str | None = None
        self._renames: list[tuple[_Follow, str, str]] = []
        """The renames since the run began. The run still uses the old names."""
        self._followed_into: tuple[str, ...] = ()
        self._pauses, self._going, self._next_at = 0, False, 0.0
        self._state: tuple[object, dict[str, Json]] = None, {}
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.refresh)
        self.document.renamed.connect(partial(self._rename, Setup.rename))
        self.document.key_renamed.connect(partial(self._rename, Setup.rename_key))
        self.document.changed.connect(self._drop_orphaned_consents)
        self.document.path_changed.connect(self._saved_elsewhere)
        self.document.scope_changed.connect(self.refresh_soon)
        tab.input_given.connect(self._keep_input)
        if self.document.path:
            try:
                self.setup = load_setup(self.document.path)
            except StorageError as error:
                self._keeps_setup = False
                report(error)
        else:  # Unsaved graphs all stand at the same path, and must not find each other's conversations.
            self.setup.conversation = new_conversation_id()

    @property
    def path(self) -> Path:
        """Where the graph stands, or would if it were saved."""
        return self.document.path or self.document.folder / f"{self.document.title}.json"

    @property
    def live(self) -> bool:
        """Whether the run takes commands."""
        return bool(self.run and self.run.client and self.run.client.may_debug)

    @property
    def busy(self) -> bool:
        return self.live or self.starting is not None

    @property
    def run_setup(self) -> Setup:
        """The setup, under the names that the run knows."""
        setup = self.setup.model_copy()
        for follow, old, new in reversed(self._renames):
            follow(setup, new, old)
        return setup

    @property
    def hold(self) -> Held | None:
        """The held branch that stepping applies to."""
        run = self.run
        return run.holds.get(self._branch or "", run.focus) if run and run.focus else None

    @property
    def present(self) -> Moment | None:
        if not (run := self.run):
            return None
        if hold := self.hold:
            return Moment(held := run.trace.by_id[hold.step], held.ended is not None)
        if run.waiting:
            return Moment(run.trace.by_id[run.waiting[0]["step"]], False)
        ended = run.trace.ended
        failed = ended and ended.error and run.trace.by_id.get(ended.error.get("step", ""))
        step = failed or (ended and ended.status == "finished" and run.timeline.last_end) or run.timeline.latest
        return Moment(step, step.ended is not None) if step else None

    @property
    def now(self) -> Moment | None:
        return self.moment or self.present

    @property
    def step(self) -> TracedStep | None:
        """The step whose details are shown."""
        return self.inspected or (now.step if (now := self.now) else None)

    @property
    def focus(self) -> TracedStep | None:
        """The step in view, unless that merely follows a run as it goes."""
        is_still = self.moment or self.inspected or self.hold or not (self.run and self.run.going)
        return self.step if is_still else None

    @property
    def state(self) -> dict[str, Json]:
        if not (self.run and (now := self.now)):
            return {}
        key = (self.run.id, now.step.step, now.after, now.step.ended, id(now.step.node_step.edits))
        if key != self._state[0]:
            self._state = key, state_at(self.run.trace, now)
        return self._state[1]

    @property
    def sources(self) -> Sources | None:
        """What a citation may open at the moment in view."""
        if not (run := self.run):
            return None
        values = [self.state, run.trace.ended and run.trace.ended.outputs]
        return Sources(run.trace.program, run.spec, values, ran_here=not run.server)

    @property
    def signature(self) -> object:
        """A value that changes whenever menus may need enabling again, but not with each step of a running graph."""
        run, step = self.run, self.step
        place = step and (step.step if self.focus else bool(step.position))
        return id(self), self.busy, self.moment is None, run and (run.id, run.status, run.paused, run.pauses), place

    @property
    def alone(self) -> str | None:
        """The address of the node, if the run is of one node alone."""
        return self.run.spec.labels.get(ALONE) if self.run and not self.document.read_only else None

    def address(self, step: TracedStep) -> str:
        """Where the step's node is in the document."""
        path = node_path(step.node_step.step)
        if alone := self.alone:
            scope, slash, name = alone.rpartition("/")
            return scope + slash + path if path.partition("/")[0] == name else alone
        return self.address_now(path)

    def address_now(self, path: str) -> str:
        """A node's path in the run, after the renames made since the run began."""
        for follow, old, new in self._renames:
            if follow is Setup.rename:
                path = moved(path, old, new)
        return path

    def path_in_run(self, address: str) -> str:
        """The reverse of `address_now`."""
        for follow, old, new in reversed(self._renames):
            if follow is Setup.rename:
                address = moved(address, new, old)
        return address

    def latest_step_of(self, address: str) -> TracedStep | None:
        """The node's latest step, up to the moment in view."""
        if not self.run or self.alone:
            return None
        timeline = self.run.timeline
        return timeline.latest_of(self.path_in_run(address), timeline.tick_of(self.moment), self.focus)

    def state_for(self, address: str) -> dict[str, Json] | None:
        """The state as the node last saw it, or else as its graph was left."""
        if not (run := self.base) or not run.timeline.latest:
            return None
        address = self.path_in_run(address)
        tick = run.timeline.tick_of(self.moment if run is self.run else None)
        if step := run.timeline.latest_of(address, tick, self.focus if run is self.run else None):
            items = [child for child in step.children[:1] if child.is_item]
            return state_at(run.trace, Moment((items or [step])[0], False))
        step = run.timeline.last_end or run.timeline.top[-1]
        if scope := address.rpartition("/")[0]:
            around = run.timeline.latest_of(scope, run.timeline.tick)
            while around and around.children and not around.children[-1].in_graph:
                around = around.children[-1]
            if not (around and around.children):
                return None
            step = around.children[-1]
        return run.trace.state(step, after=True)

    def show(self, run: RunMirror | None) -> None:
        if self.run:
            self.run.on_change = lambda: None
        self.run, self.moment, self.inspected, self.traced, self._branch = run, None, None, None, None
        self._pauses, self._going, self._state = 0, bool(run and run.client), (None, {})
        self._renames = []
        if run:
            run.on_change = self._take_news
            release_gradually(run)
        if not self.alone:
            self.base = run
        self.refresh()
        self._next_at = 0

    def _take_news(self) -> None:
        """A run's first news is drawn at once, and the rest at most once a frame."""
        if self._next_at:
            self.refresh_soon()
        else:
            self.refresh()

    def go_to(self, moment: Moment | None) -> None:
        if moment and moment.after and moment.step.ended is None:
            moment = Moment(moment.step, False)
        present = self.present
        is_present = moment and present and moment.step is present.step and moment.after == present.after
        self.moment, self.inspected, self.traced = None if is_present else moment, None, None
        self._reveal()
        self.refresh()

    def choose_branch(self, step: str) -> None:
        self._branch = step
        self.go_to(None)

    def inspect(self, step: TracedStep, traced: tuple[Moment, str] | None = None, reveal: bool = True) -> None:
        self.inspected, self.traced = step, traced
        if reveal:  # The step is drawn first, since selecting its node may have to build a page of the inspector.
            QTimer.singleShot(0, self, partial(self.tab.reveal, self.address(step)))
        self.refresh()

    def refresh_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start(max(0, round((self._next_at - time.perf_counter()) * 1000)))

    def refresh(self) -> None:
        self._timer.stop()
        began, run = time.perf_counter(), self.run
        if run and run.focus and run.pauses != self._pauses:
            self._pauses, self._branch = run.pauses, None
            self.moment = self.inspected = self.traced = None
            self._reveal()
            self.paused.emit()
        if (
            run and run.waiting and not run.focus and self._was_led_inside
        ):  # Lead the user out again, if the question is outside.
            self._reveal()
            self._followed_into = ()
        if run and self._going and not run.going:
            self._going = False
            if self._was_led_inside:
                self._reveal()
            self.ended.emit()
        self.changed.emit()
        if run and run.trace.steps:
            self._next_at = began + max(_FRAME, (time.perf_counter() - began) * _SHARE)

    def keep_setup(self) -> None:
        """Call after changing `setup`."""
        self.setup_changed.emit()
        if self.document.path and self._keeps_setup:
            try:
                save_setup(self.document.path, self.setup)
            except StorageError as error:
                self._report(error)
        self.refresh_soon()

    def keep_inputs(self, declared: dict[str, dict[str, Json]], given: dict[str, Json]) -> None:
        """Offer these values next time. An input that was left at its default keeps following the default."""
        others = {name: value for name, value in self.setup.inputs.items() if name not in declared}
        chosen = {
            name: value for name, value in given.items() if not same(value, declared[name].get("default", REMOVE))
        }
        self.setup.inputs = others | chosen
        self.keep_setup()

    def _keep_input(self, name: str, value: Json) -> None:
        self.setup.inputs = self.setup.inputs | {name: value}
        self.keep_setup()

    def note_conversation(self, run: RunMirror) -> None:
        """The child process has found out which conversation a new run is in, if any."""
        program, spec = run.trace.program, run.spec
        noted = spec.conversation or self.setup.conversation, bool(program.conversation_keys or program.uses_memory)
        self.graph_id = spec.graph_id or self.graph_id
        if noted != (self.setup.conversation, self.setup.remembers):
            self.setup.conversation, self.setup.remembers = noted
            self.keep_setup()

    def _drop_orphaned_consents(self) -> None:
        """A node's consents go with it, so that a new node of the same name starts with none."""
        kept = [consent for consent in self.setup.consents if self.document.node_at(consent.at)]
        if kept != self.setup.consents:
            self.setup.consents = kept
            self.keep_setup()

    def _saved_elsewhere(self) -> None:
        self.graph_id = None  # A copy is another graph, with conversations of its own.
        self.keep_setup()

    @property
    def _was_led_inside(self) -> bool:
        """The canvas shows a subgraph because a pause took it there, and the view keeps up with the run."""
        return bool(self._followed_into) and self._followed_into == self.document.scope and not self.moment

    def _reveal(self) -> None:
        if now := self.now:
            self.tab.reveal(self.address(now.step), select=False)
            self._followed_into = self.document.scope

    def _rename(self, follow: _Follow, old: str, new: str) -> None:
        self._renames.append((follow, old, new))
        before = self.setup.model_copy()
        follow(self.setup, old, new)
        if follow is Setup.rename:
            self.pinned_as = {moved(address, old, new): node for address, node in self.pinned_as.items()}
        if self.setup != before:
            self.keep_setup()
        self.renamed.emit()
