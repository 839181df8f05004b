"""The View menu, the command palette, and the zoom controls in the status bar."""

from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QToolBar

from stepwire_studio import theme
from stepwire_studio.actions import Action
from stepwire_studio.canvas.view import Canvas
from stepwire_studio.canvas.viewport import ZOOM_STEP
from stepwire_studio.commands.group import Group
from stepwire_studio.shell.picker import among
from stepwire_studio.shell.rows import Entry
from stepwire_studio.tab import GraphTab

_Key = QKeySequence.StandardKey
_THEMES = {"system": "Follow the System", "light": "Light", "dark": "Dark"}


class Viewing(Group):
    @property
    def canvas(self) -> Canvas:
        return self.tab.shown_canvas

    def actions(self) -> list[Action]:
        window = self.window
        view = partial(Action, menu="View", enabled=self.has_tab, group=1)
        return [
            Action(
                "view.commands", "Command Palette…", self._palette, "View", ["Ctrl+K", "Ctrl+Shift+P"], "console-line"
            ),
            view(
                "view.zoom_in", "Zoom In", partial(self._zoom, ZOOM_STEP), shortcut=[_Key.ZoomIn, "Ctrl+="], icon="plus"
            ),
            view("view.zoom_out", "Zoom Out", partial(self._zoom, 1 / ZOOM_STEP), shortcut=_Key.ZoomOut, icon="minus"),
            view("view.actual_size", "Actual Size", lambda: self.canvas.actual_size(), shortcut="Ctrl+1"),
            view("view.fit", "Fit Graph", lambda: self.canvas.fit(), shortcut="Ctrl+0", icon="fit-to-screen-outline"),
            view(
                "view.fit_selection",
                "Fit Selection",
                self._fit_selection,
                shortcut="F",
                enabled=self.selected,
                on_canvas=True,
            ),
            view(
                "view.leave_subgraph", "Leave Subgraph", self._leave, shortcut="Alt+Up", enabled=self._inside, group=2
            ),
            view("view.canvas", "Go to the Canvas", lambda: self.canvas.setFocus(), shortcut="Ctrl+2", group=2),
            view(
                "view.next_tab",
                "Next Tab",
                partial(window.cycle_tabs, 1),
                shortcut=_Key.NextChild,
                enabled=None,
                group=2,
            ),
            view(
                "view.previous_tab",
                "Previous Tab",
                partial(window.cycle_tabs, -1),
                shortcut=_Key.PreviousChild,
                enabled=None,
                group=2,
            ),
            view("view.minimap", "Minimap", self._toggle_minimap, checked=self._wants_minimap, group=3),
            *(
                Action(
                    f"view.theme_{name}",
                    text,
                    partial(self._use_theme, name),
                    "View/Theme",
                    checked=partial(_uses, name),
                    group=3,
                )
                for name, text in _THEMES.items()
            ),
            view("view.reset_layout", "Reset the Panels", window.docks.reset, group=4),
        ]

    def install(self) -> None:
        super().install()
        window, self._controls = self.window, QToolBar("Zoom")
        self._controls.setIconSize(QSize(15, 15))
        ids = ("view.zoom_out", "view.actual_size", "view.zoom_in", "view.fit", "arrange.auto", "view.commands")
        self._controls.addActions([window.action(one) for one in ids])
        self._controls.widgetForAction(window.action("view.actual_size")).setFixedWidth(54)
        window.statusBar().addPermanentWidget(self._controls)
        window.tab_changed.connect(self._show_zoom)

    def attach(self, tab: GraphTab) -> None:
        tab.canvas.zoom_changed.connect(self._show_zoom)
        tab.canvas.show_minimap(self._wants_minimap())

    def _show_zoom(self) -> None:
        self.window.action("view.actual_size").setIconText(f"{self.canvas.zoom if self.has_tab() else 1:.0%}")

    def _zoom(self, factor: float) -> None:
        self.canvas.zoom_to(self.canvas.zoom * factor)

    def _fit_selection(self) -> None:
        self.canvas.fit(self.canvas.graph_scene.selection_bounds())

    def _inside(self) -> bool:
        return self.has_tab() and bool(self.document.scope)

    def _leave(self) -> None:
        self.document.enter(self.document.scope[:-1])

    def _wants_minimap(self) -> bool:
        return bool(self.window.memory.value("minimap", True, bool))

    def _toggle_minimap(self) -> None:
        self.window.memory.setValue("minimap", not self._wants_minimap())
        for tab in self.window.tabs:
            tab.canvas.show_minimap(self._wants_minimap())

    def _use_theme(self, name: str) -> None:
        self.window.memory.setValue("theme", name)
        theme.use(name)

    def _palette(self) -> None:
        self.window.refresh_actions()
        entries = []
        for record, action in self.window.commands.records.values():
            if action.isEnabled() and record.id != "view.commands":
                menu, _, submenu = (record.menu or "").partition("/")
                title = f"{submenu}: {record.text}" if submenu else record.text
                keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
                entries.append(
                    Entry(title, action.trigger, icon=record.icon, hint=keys, keywords=f"{menu} {record.id}")
                )
        self.window.pick("Type a command", among(entries), two_lines=False)


def _uses(name: str) -> bool:
    return theme.events.choice == name
