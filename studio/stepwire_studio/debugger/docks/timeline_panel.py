"""The timeline panel: how the run stands, a scrubber, its lanes, and while paused its branches and call stack."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QMenu, QSlider, QToolButton, QTreeWidgetItem, QVBoxLayout

from stepwire.debug.timeline import Moment, lineage
from stepwire.errors import counted, duration
from stepwire.journal.trace import TracedStep
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.lanes import Lanes
from stepwire_studio.debugger.docks.panel import Panel, header, plain_list, rule
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import line, menu_under

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MORE = (
    ("debug.color_by_time", "debug.color_by_cost"),
    ("run.resume", "debug.compare_with_parent", "run.save_test", "run.save_file"),
    ("run.clear",),
)
_MOST_BRANCHES = 200
_TO_SCALE = "timeline_to_scale"
_TARGET = Qt.ItemDataRole.UserRole


class TimelinePanel(Panel):
    empty = (
        "chart-timeline",
        "No run yet",
        "Press Run (F5). Each step appears here, and you can go back to any of them.",
    )

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._to_scale = bool(hub.window.memory.value(_TO_SCALE, False, bool))
        flip, is_on = self._flip_scale, lambda: self._to_scale
        action = Action("debug.to_scale", "Timeline to Scale", flip, "Debug", None, "chart-gantt", None, is_on, 4)
        hub.window.add_action(action).setToolTip("To scale: a step is as long as it took. Ctrl and the wheel zoom.")

    def _flip_scale(self) -> None:
        self._to_scale = not self._to_scale
        self.hub.window.memory.setValue(_TO_SCALE, self._to_scale)
        self.hub.window.show_dock("timeline")
        self.refresh()

    def build(self, layout: QVBoxLayout) -> None:
        window = self.hub.window
        self._icon = widgets.label()
        self.headline, self.summary = widgets.ElidedLabel("", "strong"), widgets.ElidedLabel("", "muted")
        self.scrubber = QSlider(Qt.Orientation.Horizontal)
        self.scrubber.setAccessibleName("Moment of the run")
        self.scrubber.setToolTip("Drag to go back in the run")
        self.scrubber.setFixedWidth(110)
        self.scrubber.valueChanged.connect(self._scrub)
        present, scale = QToolButton(), QToolButton()
        scale.setDefaultAction(window.action("debug.to_scale"))
        present.setDefaultAction(window.action("debug.present"))
        more = widgets.icon_button("dots-horizontal", "More", lambda: menu_under(more, self._fill_menu))
        layout.addLayout(header(self._icon, self.headline, self.summary, self.scrubber, present, scale, more, grow=2))
        layout.addWidget(rule())
        self.stack, self._divider, self.lanes = plain_list("Call stack and branches", 1), rule(True), Lanes()
        self.stack.setFixedWidth(140)
        self.stack.itemClicked.connect(self._choose_frame)
        self.stack.itemActivated.connect(self._choose_frame)
        self.lanes.chosen.connect(self._choose_step)
        self._listed: object = None
        layout.addLayout(line(self.stack, self._divider, self.lanes, grow=2, spacing=0), 1)

    def fill(self, view: RunView) -> None:
        run, now = view.run, view.now
        assert run
        look = wording.look_of(run.status)
        icon = theme.icon("history", "accent") if view.moment else theme.icon(look.icon, look.color)
        self._icon.setPixmap(icon.pixmap(16, 16))
        self.headline.setText(_headline(view, run))
        self.summary.setText(" · ".join(_facts(view, run)))
        self.summary.setToolTip(widgets.tooltip(f"Run {run.id}\n{self.summary.text()}"))
        with QSignalBlocker(self.scrubber):
            self.scrubber.setMaximum(max(len(run.trace.steps) - 1, 0))
            self.scrubber.setValue(now.step.position if now and view.moment else self.scrubber.maximum())
        self._list_stack(view, run)
        self.lanes.to_scale = self._to_scale
        self.lanes.present(view)

    def _list_stack(self, view: RunView, run: RunMirror) -> None:
        still = view.moment or view.hold
        frames = lineage(view.now.step) if still and view.now else []
        others = [step for step in islice(run.holds, _MOST_BRANCHES) if frames and step != frames[0].step]
        if self._listed == (listed := ([frame.step for frame in frames], others)):
            return
        self._listed = listed
        self.stack.clear()
        for title, icon, steps in (
            ("Call stack", "subdirectory-arrow-left", listed[0]),
            ("Also held", "pause", others),
        ):
            if steps:
                heading = QTreeWidgetItem(self.stack, [title])
                heading.setFlags(Qt.ItemFlag.NoItemFlags)
            for step in steps:
                name = wording.step_path(step) if steps is others else wording.step_name(step)
                item = QTreeWidgetItem(self.stack, [name])
                first = step == frames[0].step
                item.setIcon(0, theme.icon("arrow-right-bold", "warning") if first else theme.icon(icon, "muted"))
                item.setToolTip(0, widgets.tooltip(step))
                item.setData(0, _TARGET, step)
        for part in (self.stack, self._divider):
            part.setVisible(len(frames) > 1 or bool(others))

    def _choose_frame(self, item: QTreeWidgetItem) -> None:
        view, step = self.hub.front, item.data(0, _TARGET)
        if step and view.run:
            if step in view.run.holds:
                self.hub.attempt(partial(view.choose_branch, step))
            else:
                view.go_to(Moment(view.run.trace.by_id[step], False))

    def _choose_step(self, step: TracedStep) -> None:
        view = self.hub.front
        if view.run and step.step in view.run.holds:
            view.choose_branch(step.step)
        else:
            view.go_to(Moment(step, True))
        self.hub.window.show_dock("step")

    def _scrub(self, position: int) -> None:
        view = self.hub.front
        if view.run:
            view.go_to(Moment(view.run.trace.steps[position], True) if position < self.scrubber.maximum() else None)

    def _fill_menu(self, menu: QMenu) -> None:
        self.hub.window.refresh_actions()
        for group in _MORE:
            menu.addActions([self.hub.window.action(name) for name in group])
            menu.addSeparator()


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
    facts += [duration(ended.seconds)] if ended else []
    facts += [f"{len(run.timeline.reused):,} reused"] if run.timeline.reused else []
    facts += [f"{len(run.spec.pins):,} pinned"] if run.spec.pins else []
    return facts + wording.spending(run.timeline.usage)
