"""The list of a graph's breakpoints, pins and standing consents."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from PySide6.QtCore import QPoint, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QPushButton, QTreeWidgetItem, QVBoxLayout, QWidget

from stepwire.debug.breakpoints import Breakpoint
from stepwire.debug.consent import Consent
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import setup_commands, wording
from stepwire_studio.debugger.docks.panel import Panel, plain_list
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, new_menu, rule

_Entry = Breakpoint | Consent | str
"""A pin is listed by its node's address."""


class BreakpointsPanel(Panel):
    empty = "record-circle-outline", "No breakpoints", "Click the dot on a node's corner, or select it and press F9."

    def has_content(self, view: RunView) -> bool:
        return True

    def build(self, layout: QVBoxLayout) -> None:
        action = self.hub.window.action
        self._pausing, self._handled = QCheckBox("Pause on failure"), QCheckBox("even if a wire handles it")
        for box in (self._pausing, self._handled):
            box.clicked.connect(self._choose_failures)
        watch = widgets.icon_button("eye-plus-outline", "Stop when a key changes", action("debug.watch_key").trigger)
        clear = widgets.icon_button("delete-outline", "Remove all", action("debug.clear_breakpoints").trigger)
        self._revoke = QPushButton("Ask before every call again")
        self._revoke.clicked.connect(lambda: setup_commands.revoke(self.hub.front, self.hub.front.setup.consents))
        self.rows, self._none = plain_list("Breakpoints, pins and allowed calls", 2), widgets.EmptyState(*self.empty)
        self.rows.setColumnWidth(0, 200)
        self.rows.itemChanged.connect(self._switch)
        self.rows.itemClicked.connect(self._reveal)
        self.rows.itemActivated.connect(self._edit)
        self.rows.customContextMenuRequested.connect(self._offer)
        self._entries: list[_Entry] = []
        layout.addLayout(header(self._pausing, self._handled, QWidget(), self._revoke, watch, clear, grow=2))
        layout.addWidget(rule())
        layout.addWidget(self.rows, 1)
        layout.addWidget(self._none, 1)

    def fill(self, view: RunView) -> None:
        setup, exists = view.setup, view.document.node_at
        self._pausing.setChecked(setup.failures != "never")
        self._handled.setChecked(setup.failures == "all")
        self._handled.setEnabled(setup.failures != "never")
        entries: list[_Entry] = [one for one in setup.breakpoints if one.when == "change" or exists(one.at)]
        entries += [address for address in setup.pins if exists(address)]
        entries += setup.consents
        self.rows.setVisible(bool(entries))
        self._none.setVisible(not entries)
        self._entries = entries
        self._revoke.setVisible(bool(setup.consents))
        with QSignalBlocker(self.rows):
            while self.rows.topLevelItemCount() > len(entries):
                self.rows.takeTopLevelItem(len(entries))
            for number, entry in enumerate(entries):
                self._describe(self.rows.topLevelItem(number) or QTreeWidgetItem(self.rows), entry, view)

    def _describe(self, item: QTreeWidgetItem, entry: _Entry, view: RunView) -> None:
        item.setForeground(1, theme.tokens().muted)
        if isinstance(entry, str):
            item.setData(0, Qt.ItemDataRole.CheckStateRole, None)
            icon, name = theme.icon("pin", "violet"), entry
            said = f"pinned to {wording.one_line(view.setup.pins[entry])}"
        elif isinstance(entry, Consent):
            item.setData(0, Qt.ItemDataRole.CheckStateRole, None)
            icon, name = theme.icon("shield-check", "orange"), entry.at
            said = f"may call {entry.call} in reruns without asking"
        else:
            item.setCheckState(0, Qt.CheckState.Checked if entry.enabled else Qt.CheckState.Unchecked)
            glyph = "eye" if entry.when == "change" else "text-short" if entry.log else "record"
            icon, name, said = theme.icon(glyph, "danger"), entry.at, ", ".join(_terms(entry))
        item.setIcon(0, icon)
        item.setText(0, name)
        item.setText(1, said)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._remove()
        else:
            super().keyPressEvent(event)

    def _current(self) -> _Entry | None:
        place = self.rows.currentIndex().row()
        return self._entries[place] if place >= 0 else None

    def _choose_failures(self) -> None:
        view = self.hub.front
        kind: Literal["all", "unhandled"] = "all" if self._handled.isChecked() else "unhandled"
        view.setup.failures = kind if self._pausing.isChecked() else "never"
        view.keep_setup()

    def _switch(self, item: QTreeWidgetItem) -> None:
        if isinstance(point := self._entries[self.rows.indexOfTopLevelItem(item)], Breakpoint):
            new = point.model_copy(update={"enabled": item.checkState(0) == Qt.CheckState.Checked})
            setup_commands.replace_breakpoint(self.hub.front, point, new)

    def _reveal(self) -> None:
        if entry := self._current():
            self.hub.front.tab.reveal(entry if isinstance(entry, str) else entry.at)

    def _edit(self) -> None:
        entry, window, view = self._current(), self.hub.window, self.hub.front
        if isinstance(entry, str):
            self.hub.attempt(partial(setup_commands.edit_pin, window, view, entry))
        elif isinstance(entry, Breakpoint):
            self.hub.attempt(partial(setup_commands.edit_breakpoint, window, view, entry))

    def _remove(self) -> None:
        entry, view = self._current(), self.hub.front
        if isinstance(entry, str):
            view.setup.pins.pop(entry, None)
            view.keep_setup()
        elif isinstance(entry, Consent):
            setup_commands.revoke(view, [entry])
        elif entry:
            setup_commands.replace_breakpoint(view, entry, None)

    def _offer(self, at: QPoint) -> None:
        if entry := self._current():
            menu = new_menu(self)
            if not isinstance(entry, Consent):
                menu.addAction("Edit…", self._edit)
            menu.addAction("Remove", self._remove)
            menu.popup(self.rows.viewport().mapToGlobal(at))


def _terms(point: Breakpoint) -> Iterator[str]:
    yield "when it changes" if point.when == "change" else point.when
    if point.condition:
        yield f"if {point.condition}"
    if point.hits > 1:
        yield f"from hit {point.hits:,}"
    if point.log:
        yield f"logs {point.log}"
