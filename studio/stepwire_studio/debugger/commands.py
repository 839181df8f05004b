"""The Run and Debug menus, the toolbar, and the debugger's entries in a node's menu."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolButton, QWidget

from stepwire.debug.breakpoints import Breakpoint
from stepwire.debug.forks import set_values
from stepwire.debug.timeline import Moment
from stepwire.engine.spec import RunSpec
from stepwire_studio import inspector, theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import setup_commands
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import NOTICE, Runner
from stepwire_studio.debugger.set_values_button import SetValuesButton
from stepwire_studio.debugger.view import RunView

_STEPPING = ("debug.continue", "debug.pause", "debug.step_over", "debug.step_into", "debug.step_out", "debug.step_back")
_ON_A_NODE = ("debug.toggle_breakpoint", "debug.edit_breakpoint", "debug.run_to", "debug.run_alone", "debug.toggle_pin")


def selected(view: RunView) -> list[str]:
    return [view.document.address(node) for node in view.document.selection.nodes]


class Commands(QObject):
    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._hub, self._runner, self._window = hub, runner, hub.window
        self._add_running()
        self._add_stepping()
        self._add_breakpoints_and_pins()
        self._fill_toolbar()
        hub.view_added.connect(self._attach)
        hub.changed.connect(self._pass_run_key)
        self._window.context_menu_requested.connect(self._extend_menu)

    def _add(
        self,
        name: str,
        text: str,
        run: Callable[[RunView], object],
        enabled: Callable[[RunView], object],
        place: tuple[str, int],
        keys: str | None = None,
        icon: str | None = None,
        checked: Callable[[RunView], object] | None = None,
    ) -> None:
        """The functions are given the view in front. `place` is a menu and a group within it."""
        hub, (menu, group) = self._hub, place
        is_checked = checked and hub.when(checked)
        self._window.add_action(
            Action(name, text, lambda: run(hub.front), menu, keys, icon, hub.when(enabled), is_checked, group)
        )

    def _add_running(self) -> None:
        add, runner, menu = self._add, self._runner, ("Run", 0)
        add("run.start", "Run", runner.start, _can_start, menu, "F5", "play")
        add("debug.rerun", "Rerun", runner.rerun, _can_rerun, menu, "Ctrl+R", "replay")
        text, rerun = "Rerun Without the Values You Set", lambda v: runner.rerun(v, RunSpec(keep_set_values=False))
        add("debug.rerun_without_set_values", text, rerun, _has_set_values, menu, icon="pencil-off-outline")
        add("run.stop", "Stop", runner.stop, lambda view: view.busy, menu, "Shift+F5", "stop")
        add("run.resume", "Resume This Run", runner.resume, _can_resume, menu, icon="play-pause")
        menu = "Run", 1
        add("debug.run_to", "Run to This Node", self._run_to, _can_run_to, menu, "Ctrl+F10", "ray-end-arrow")
        add("debug.run_alone", "Run This Node Alone", self._run_alone, _can_run_alone, menu, "F6", "play-box-outline")
        add("debug.rerun_from", "Rerun Afresh from This Step", self._rerun_from, _can_fork, menu, icon="restart")
        add("debug.fork", "Change This Step's Result and Fork…", runner.change_result, _has_result, menu)
        add("run.clear", "Clear the Run from the Canvas", _clear, lambda v: v.run and not v.busy, ("Run", 4))
        for heat in ("time", "cost"):
            name, text, choose = f"debug.color_by_{heat}", f"Colour Nodes by {heat.title()}", partial(_set_heat, heat)
            add(name, text, choose, bool, ("Debug", 4), checked=partial(_has_heat, heat))

    def _add_stepping(self) -> None:
        add, menu = self._add, ("Debug", 0)
        add("debug.continue", "Continue\tF5", self._continue, _is_paused, menu, None, "step-forward")
        add("debug.pause", "Pause", self._pause, lambda v: v.live and not _is_held(v), menu, "F7", "pause")
        for how, keys in (("over", "F10"), ("into", "F11"), ("out", "Shift+F11")):
            name, enabled = f"debug.step_{how}", _can_step_out if how == "out" else _can_step
            add(name, f"Step {how.title()}", partial(self._step, how), enabled, menu, keys, f"debug-step-{how}")
        add("debug.step_back", "Step Back", _step_back, _can_step_back, menu, "Shift+F10", "step-backward")
        add(
            "debug.present", "Back to the Present", lambda v: v.go_to(None), lambda v: v.moment, menu, None, "page-last"
        )
        add("debug.retry", "Retry the Failed Step", self._runner.retry, _can_retry, menu)

    def _add_breakpoints_and_pins(self) -> None:
        add, window, menu = self._add, self._window, ("Debug", 1)

        def toggle(view: RunView) -> None:
            setup_commands.toggle_breakpoints(view, selected(view))

        async def edit(view: RunView) -> None:
            address = selected(view)[0]
            await setup_commands.edit_breakpoint(
                window, view, (view.setup.at_node(address) or [Breakpoint(at=address)])[0]
            )

        async def pin(view: RunView) -> None:
            await setup_commands.toggle_pin(window, view, selected(view)[0])

        flip, clear = setup_commands.toggle_pause_on_failure, setup_commands.clear_breakpoints
        add("debug.toggle_breakpoint", "Toggle Breakpoint", toggle, _any_node, menu, "F9", "record-circle-outline")
        add("debug.edit_breakpoint", "Edit Breakpoint…", edit, _one_node, menu, "Shift+F9", "help-circle-outline")
        add("debug.watch_key", "Stop When a Key Changes…", partial(setup_commands.add_watchpoint, window), bool, menu)
        add("debug.pause_on_failure", "Pause on Failure", flip, bool, menu, checked=_pauses_on_failure)
        add("debug.clear_breakpoints", "Remove All Breakpoints", clear, _has_breakpoints, menu, "Ctrl+Shift+F9")
        add("debug.toggle_pin", "Pin This Node's Result", pin, _can_pin, ("Debug", 2), None, "pin-outline", _is_pinned)

    def _fill_toolbar(self) -> None:
        window, bar = self._window, self._window.toolbar
        for name, color in (("run.start", "on_accent"), ("debug.rerun", "text"), ("run.stop", "danger")):
            bar.addAction(action := window.action(name))
            button = bar.widgetForAction(action)
            if isinstance(button, QToolButton) and name != "run.stop":
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            if name == "run.start":
                widgets.set_role(button, "primary")
                action.setIconVisibleInMenu(False)
            action.setIcon(theme.icon(str(window.commands.records[name][0].icon), color))
        window.action("debug.continue").setIcon(theme.icon("step-forward", "success"))
        window.action("debug.continue").setToolTip("Continue (F5)")
        window.action("debug.rerun").setToolTip("Rerun (Ctrl+R): only the calls that changed are made again")
        bar.addSeparator()
        bar.addActions([window.action(name) for name in _STEPPING])
        SetValuesButton(self._hub)
        bar.addWidget(spacer := QWidget())
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(inspector.of(window).model_button())

    def _pass_run_key(self) -> None:
        """F5 runs, and while a run is under way it continues."""
        live = bool(self._hub.view and self._hub.view.live)
        for name, has_it in (("run.start", not live), ("debug.continue", live)):
            self._window.action(name).setShortcut(QKeySequence("F5" if has_it else ""))

    def _attach(self, view: RunView) -> None:
        view.tab.canvas.breakpoint_clicked.connect(lambda address: setup_commands.toggle_breakpoints(view, [address]))

    def _extend_menu(self, menu: QMenu, target: object) -> None:
        if isinstance(target, str):
            self._window.refresh_actions()
            menu.addSeparator()
            menu.addActions([self._window.action(name) for name in _ON_A_NODE])

    async def _continue(self, view: RunView) -> None:
        self._window.dismiss(NOTICE)
        view.go_to(None)
        await self._hub.command(view, "go")

    async def _pause(self, view: RunView) -> None:
        await self._hub.command(view, "pause")

    async def _step(self, how: str, view: RunView) -> None:
        """In the past this moves along the record. With no run going on, it starts one, paused."""
        if (moment := view.moment) and view.run:
            step = moment.step
            inner = step.children[0] if how == "into" and step.children else None
            target = step.parent if how == "out" else inner or view.run.timeline.neighbour(step, True)
            view.go_to(Moment(target, moment.after) if target else None)
        elif view.live:
            await self._hub.step(view, how)
        else:
            await self._runner.start(view, until="")

    async def _run_to(self, view: RunView) -> None:
        if view.live:
            await self._hub.command(view, "run_to", node=view.path_in_run(selected(view)[0]))
        else:
            await self._runner.start(view, until=selected(view)[0])

    async def _run_alone(self, view: RunView) -> None:
        await self._runner.run_alone(view, selected(view)[0])

    async def _rerun_from(self, view: RunView) -> None:
        if step := view.step:
            await self._runner.rerun(view, RunSpec(from_step=step.step))


def _clear(view: RunView) -> None:
    view.show(view.base if view.alone else None)


def _set_heat(heat: str, view: RunView) -> None:
    view.heat = None if view.heat == heat else heat
    view.refresh()


def _has_heat(heat: str, view: RunView) -> bool:
    return view.heat == heat


def _step_back(view: RunView) -> None:
    if view.run and (now := view.now) and (step := view.run.timeline.neighbour(now.step, False)):
        view.go_to(Moment(step, now.after and step is not now.step.parent))


def _any_node(view: RunView) -> bool:
    return bool(view.document.selection.nodes)


def _one_node(view: RunView) -> bool:
    return len(view.document.selection.nodes) == 1


def _can_start(view: RunView) -> bool:
    return not view.busy and not view.document.read_only


def _can_rerun(view: RunView) -> bool:
    return bool(view.base) and not view.starting


def _has_set_values(view: RunView) -> bool:
    return _can_rerun(view) and view.base is not None and bool(set_values(view.base))


def _can_fork(view: RunView) -> bool:
    return _can_rerun(view) and view.run is view.base and view.step is not None


def _has_result(view: RunView) -> bool:
    return _can_fork(view) and view.step is not None and view.step.ended is not None and bool(view.step.position)


def _can_resume(view: RunView) -> bool:
    return view.run is not None and not view.busy and view.run.status in ("failed", "stopped", "waiting")


def _can_run_to(view: RunView) -> bool:
    return _one_node(view) and (view.live or _can_start(view))


def _can_run_alone(view: RunView) -> bool:
    return _one_node(view) and _can_start(view)


def _can_pin(view: RunView) -> bool:
    return _one_node(view) and not view.document.read_only


def _is_pinned(view: RunView) -> bool:
    return _one_node(view) and selected(view)[0] in view.setup.pins


def _has_breakpoints(view: RunView) -> bool:
    return bool(view.setup.breakpoints)


def _pauses_on_failure(view: RunView) -> bool:
    return view.setup.failures != "never"


def _is_paused(view: RunView) -> bool:
    return view.run is not None and view.live and view.run.paused


def _is_held(view: RunView) -> bool:
    return view.hold is not None


def _can_retry(view: RunView) -> bool:
    return view.hold is not None and view.hold.phase == "failure"


def _can_step(view: RunView) -> bool:
    return bool(view.moment) or _is_paused(view) or (_can_start(view) and not view.run)


def _can_step_out(view: RunView) -> bool:
    return bool(view.moment.step.parent) if view.moment else _is_held(view)


def _can_step_back(view: RunView) -> bool:
    return (now := view.now) is not None and now.step.position > 0
