"""The timeline panel: how the run stands, its tree of steps, and the ways to move about in it."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QSlider, QToolButton, QVBoxLayout

from stepwire.debug.run_tree import Group
from stepwire.debug.timeline import Moment
from stepwire.errors import counted, duration
from stepwire.journal.trace import TracedStep
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.docks.run_tree_view import RunTreeView
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import discard, header, menu_under, new_menu, rule

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MORE = (
    ("debug.color_by_time", "debug.color_by_cost"),
    ("run.resume", "debug.compare_with_parent", "run.add_case", "run.save_test", "run.save_file"),
    ("run.clear",),
)
_ON_A_STEP = ("debug.rerun_from", "debug.fork", "prompt.workbench_step")
_MOST_BRANCHES = 40


class TimelinePanel(Panel):
    empty = (
        "chart-timeline",
        "No run yet",
        "Press Run (F5). Each step appears here, and you can go back to any of them.",
    )
    wanted_width = 760

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.tree: RunTreeView | None = None
        has_failures = hub.when(lambda view: view.run and (view.run.going or view.run.timeline.tree.failures))
        for name, keys, forward in (("next", "F4", True), ("previous", "Shift+F4", False)):
            title, jump = f"{name.title()} Failure", partial(self._jump_to_failure, forward)
            hub.window.add_action(Action(f"debug.{name}_failure", title, jump, "Debug", keys, None, has_failures))

    def build(self, layout: QVBoxLayout) -> None:
        self._icon, self._layout = widgets.label(), layout
        self.headline, self.summary = widgets.ElidedLabel("", "strong"), widgets.ElidedLabel("", "muted")
        self.held = _worded_button("pause", "warning", "Choose another held branch to step")
        self.held.clicked.connect(lambda: menu_under(self.held, self._list_held))
        self.failures = _worded_button("alert-circle", "danger", "Go to the next failure (F4)")
        self.failures.clicked.connect(lambda: self._jump_to_failure(True))
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the steps")
        self.filter.setToolTip("Show only the steps with this in their name, item, status or result")
        self.filter.setFixedWidth(130)
        self.filter.textChanged.connect(self._filter_by)
        self.scrubber = QSlider(Qt.Orientation.Horizontal)
        self.scrubber.setAccessibleName("Moment of the run")
        self.scrubber.setToolTip("Drag to go back in the run")
        self.scrubber.setFixedWidth(90)
        self.scrubber.valueChanged.connect(self._scrub)
        present = QToolButton()
        present.setDefaultAction(self.hub.window.action("debug.present"))
        more = widgets.icon_button("dots-horizontal", "More", lambda: menu_under(more, self._fill_menu))
        tools = self.held, self.failures, self.filter, self.scrubber, present, more
        layout.addLayout(row := header(self._icon, self.headline, self.summary, *tools, grow=2))
        row.setContentsMargins(10, 2, 8, 2)
        layout.addWidget(rule())

    def refresh(self) -> None:
        view = self.hub.view
        if self.tree and self.tree.run is not (view and view.run):
            discard(self.tree)
            self.tree = None
        super().refresh()

    def fill(self, view: RunView) -> None:
        run, now = view.run, view.now
        assert run
        look = wording.look_of(run.status)
        icon = theme.icon("history", "accent") if view.moment else theme.icon(look.icon, look.color)
        self._icon.setPixmap(icon.pixmap(16, 16))
        self.headline.setText(_headline(view, run))
        with QSignalBlocker(self.scrubber):
            self.scrubber.setMaximum(max(len(run.trace.steps) - 1, 0))
            self.scrubber.setValue(now.step.position if now and view.moment else self.scrubber.maximum())
        self.held.setText(f"{len(run.holds):,} held")
        self.held.setVisible(len(run.holds) > 1)
        self.failures.setText(f"{len(run.timeline.tree.failures):,} failed")
        self.failures.setVisible(bool(run.timeline.tree.failures))
        (self.tree or self._add_tree(view)).follow_view()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keys that the filter and the tree have left."""
        if self.tree and event.key() == Qt.Key.Key_Escape and self.filter.text():
            self.filter.clear()
            self.tree.setFocus()
        elif self.tree and event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.tree.setFocus()
            if first := next(filter(self.tree.outline.is_match, self.tree.outline.rows), None):
                self.tree.choose(first)
        else:
            super().keyPressEvent(event)

    def _add_tree(self, view: RunView) -> RunTreeView:
        self.filter.clear()
        tree = self.tree = RunTreeView(view)
        tree.chosen.connect(self._choose_step)
        tree.listed.connect(self._summarize)
        tree.typed.connect(self._begin_filter)
        tree.customContextMenuRequested.connect(self._offer)
        self._layout.addWidget(tree, 1)
        return tree

    def _summarize(self) -> None:
        if (tree := self.tree) and (view := self.hub.view):
            found = f"{tree.outline.match_count:,} found{'…' if tree.outline.is_behind else ''}"
            self.summary.setText(found if tree.filter_text else " · ".join(_facts(view, tree.run)))
            self.summary.setToolTip(widgets.tooltip(f"Run {tree.run.id}\n{self.summary.text()}"))

    def _filter_by(self, words: str) -> None:
        if self.tree:
            self.tree.set_filter(words)

    def _begin_filter(self, letter: str) -> None:
        self.filter.setFocus()
        self.filter.setText(letter)

    def _jump_to_failure(self, forward: bool) -> None:
        self.hub.window.show_dock("timeline")
        self.set_in_sight(True)
        if not (tree := self.tree):
            return
        if row := tree.run.timeline.tree.failure_beside(tree.current, forward):
            if tree.outline.place_of(row) is None:
                self.filter.clear()
            tree.choose(row)

    def _choose_step(self, step: TracedStep, after: bool) -> None:
        view = self.hub.front
        if view.run and step.step in view.run.holds:
            view.choose_branch(step.step)
        else:
            view.go_to(Moment(step, after))
        self.hub.window.show_dock("step")

    def _scrub(self, position: int) -> None:
        view = self.hub.front
        if view.run:
            view.go_to(Moment(view.run.trace.steps[position], True) if position < self.scrubber.maximum() else None)

    def _list_held(self, menu: QMenu) -> None:
        view = self.hub.front
        for step in islice(view.run.holds if view.run else (), _MOST_BRANCHES):
            entry = menu.addAction(widgets.literal(wording.step_path(step)), partial(view.choose_branch, step))
            entry.setCheckable(True)
            entry.setChecked(view.hold is not None and view.hold.step == step)

    def _offer(self, at: QPoint) -> None:
        if not (tree := self.tree):
            return
        menu, window = new_menu(self), self.hub.window
        if (row := tree.row_at(at)) and row is tree.current and not isinstance(row, Group):
            window.refresh_actions()
            menu.addActions([window.action(name) for name in _ON_A_STEP])
            menu.addSeparator()
        self._add_opening(menu)
        menu.popup(tree.viewport().mapToGlobal(at))

    def _add_opening(self, menu: QMenu) -> None:
        if self.tree:
            menu.addAction("Expand All\t*", partial(self.tree.open_all, True))
            menu.addAction("Collapse All\t-", partial(self.tree.open_all, False))

    def _fill_menu(self, menu: QMenu) -> None:
        self.hub.window.refresh_actions()
        self._add_opening(menu)
        for group in _MORE:
            menu.addSeparator()
            menu.addActions([self.hub.window.action(name) for name in group])


def _worded_button(icon: str, color: str, tip: str) -> QToolButton:
    button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setIcon(theme.icon(icon, color))
    button.setToolTip(tip)
    return button


def _headline(view: RunView, run: RunMirror) -> str:
    if moment := view.moment:
        return f"{'After' if moment.after else 'Before'} {wording.step_name(moment.step.step)}"
    if hold := view.hold:
        name = wording.step_name(hold.step)
        if hold.phase == "lost":
            return f"Failed at {name}"
        return f"{name} failed" if hold.error else f"Paused {hold.phase} {name}"
    if run.status == "running" and run.paused:
        return "Running to the next step"
    return "Waiting for an answer" if run.status == "waiting" else run.status.capitalize()


def _facts(view: RunView, run: RunMirror) -> list[str]:
    steps, ended = len(run.trace.steps), run.trace.ended
    if view.moment:
        return [f"step {view.moment.step.position + 1:,} of {steps:,}"]
    facts = [f"{view.alone} alone" if view.alone else counted(steps, "step")]
    if view.hold and view.hold.reason not in ("", "Breakpoint", "Failed"):
        facts.insert(0, view.hold.reason)
    if run.progress:
        facts.insert(0, wording.progress_line(run.progress))
    facts += [duration(ended.seconds)] if ended else []
    facts += [f"{len(run.timeline.reused):,} reused"] if run.timeline.reused else []
    facts += [f"{len(run.spec.pins):,} pinned"] if run.spec.pins else []
    # Room is short, and the Cost column already says where a price is unknown.
    return facts + [part for part in wording.spending(run.timeline.usage) if part != wording.money(None)]
