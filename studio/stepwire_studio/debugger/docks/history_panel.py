"""Every run in the journal, headless ones too, or those of the server that the studio is attached to."""

from __future__ import annotations

import asyncio
import time
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QMenu, QTreeWidget, QTreeWidgetItem, QVBoxLayout

from stepwire.debug.forks import ALONE
from stepwire.errors import counted
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.conversations import ConversationCommands
from stepwire_studio.debugger.docks import history_rows
from stepwire_studio.debugger.docks.history_rows import Listing
from stepwire_studio.debugger.docks.panel import Panel, plain_list
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.saving_runs import RunSaving
from stepwire_studio.debugger.servers import Servers
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, link, menu_under, new_menu, rule

if TYPE_CHECKING:
    from stepwire.journal.groups import RunGroup
    from stepwire.journal.summaries import RunSummary

_PAGE = 100
_LOOK_AGAIN = 2000


class HistoryPanel(Panel):
    empty = "history", "No runs to show", "Every run is kept here, from the studio or the command line. Press Run (F5)."

    def __init__(
        self, hub: Hub, runner: Runner, saving: RunSaving, servers: Servers, conversations: ConversationCommands
    ) -> None:
        super().__init__(hub)
        self._runner, self._saving, self._servers = runner, saving, servers
        self._conversations = conversations
        self.listing = Listing()
        self._limit = _PAGE
        self._opened: dict[str, int] = {}
        """By open group, how many of its runs to list."""
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(lambda: hub.window.spawn(self._reload()))
        hub.runs_changed.connect(self._reload_soon)
        hub.window.closing.connect(self._timer.stop)

    @property
    def summaries(self) -> list[RunSummary]:
        """The runs that are listed, newest first."""
        return self.listing.runs

    def has_content(self, view: RunView) -> bool:
        return True

    def set_in_sight(self, in_sight: bool) -> None:
        super().set_in_sight(in_sight)
        self._reload_soon()

    def build(self, layout: QVBoxLayout) -> None:
        self.field = QLineEdit(placeholderText="Search by graph, input, output or status", clearButtonEnabled=True)
        self.field.setAccessibleName("Search the runs")
        self.field.addAction(theme.icon("magnify", "faint"), QLineEdit.ActionPosition.LeadingPosition)
        self.field.textChanged.connect(self._reload_soon)
        self._compare = link("Compare", lambda: self.hub.attempt(self._compare_chosen), "compare-horizontal")
        self._compare.setToolTip("Compare two selected runs, or one with the run in view")
        more = widgets.icon_button("dots-horizontal", "More", lambda: menu_under(more, self._fill_menu))
        self.rows, self._none = plain_list("Runs", 4), widgets.EmptyState(*self.empty)
        self.rows.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        columns = self.rows.header()
        columns.setStretchLastSection(False)
        columns.resizeSection(0, 190)
        for number, mode in enumerate(("ResizeToContents", "Stretch", "ResizeToContents"), 1):
            columns.setSectionResizeMode(number, QHeaderView.ResizeMode[mode])
        self.rows.itemActivated.connect(lambda: self.hub.attempt(self._open))
        self.rows.setExpandsOnDoubleClick(False)
        self.rows.itemExpanded.connect(partial(self._fold, True))
        self.rows.itemCollapsed.connect(partial(self._fold, False))
        self.rows.itemSelectionChanged.connect(self.refresh)
        self.rows.customContextMenuRequested.connect(self._offer)
        self.rows.verticalScrollBar().valueChanged.connect(self._scrolled)
        self._none.hide()
        layout.addLayout(header(self.field, self._compare, more))
        layout.addWidget(rule())
        layout.addWidget(self.rows, 1)
        layout.addWidget(self._none, 1)

    def fill(self, view: RunView) -> None:
        self._compare.setEnabled(len(self._pair()) == 2)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete and self.rows.hasFocus() and not self.hub.other_server:
            self.hub.attempt(self._delete)
        else:
            super().keyPressEvent(event)

    def _reload_soon(self) -> None:
        if self.in_sight and self.hub.view and not self.hub.window.closed.is_set():
            self._timer.start(40)

    def _scrolled(self, value: int) -> None:
        if value == self.rows.verticalScrollBar().maximum() and len(self.listing.entries) == self._limit:
            self._limit += _PAGE
            self._reload_soon()

    def _fold(self, is_open: bool, item: QTreeWidgetItem) -> None:
        if (group := history_rows.group_of(item)) and is_open:
            self._opened.setdefault(group.id, _PAGE)
        elif group:
            self._opened.pop(group.id, None)
        self._reload_soon()

    async def _reload(self) -> None:
        from stepwire.journal.summaries import RunSummary

        if not self.in_sight:
            return
        search, limit, opened, began = self.field.text().strip(), self._limit, dict(self._opened), time.monotonic()
        if remote := self.hub.other_server:
            found = Listing([RunSummary(**one) for one in await remote.request("runs", search=search, limit=limit)])
        else:  # With many runs in groups, or a search, the query takes longer than a frame.
            found = await asyncio.to_thread(history_rows.read_listing, search, limit, opened)
        if (search, opened) == (self.field.text().strip(), self._opened) and found != self.listing:
            self.listing = found
            history_rows.show_listing(self.rows, found)
        self.rows.setVisible(bool(self.listing.entries))
        self._none.setVisible(not self.listing.entries)
        if not self._timer.isActive():  # Other processes add runs too.
            self._timer.start(max(_LOOK_AGAIN, round(10_000 * (time.monotonic() - began))))

    def _chosen(self) -> list[RunSummary]:
        chosen = {run.run for item in self.rows.selectedItems() if (run := history_rows.run_of(item))}
        return [run for run in self.summaries if run.run in chosen]

    def _chosen_groups(self) -> list[RunGroup]:
        return [group for item in self.rows.selectedItems() if (group := history_rows.group_of(item))]

    def _pair(self) -> list[str]:
        """The older run first."""
        runs, view = [one.run for one in self._chosen()], self.hub.view
        if len(runs) == 1 and view and view.run and view.run.id not in runs:
            runs.append(view.run.id)
        order = [one.run for one in self.summaries]
        return sorted(runs, key=lambda run: -order.index(run) if run in order else 0)

    async def _open(self) -> None:
        item = self.rows.currentItem()
        if item and (group := history_rows.group_of(item)):
            if group.kind == "evaluation":
                self.hub.evaluation_wanted.emit(group.id)
            else:
                item.setExpanded(not item.isExpanded())
        elif item and not history_rows.run_of(item) and (group := history_rows.group_of(item.parent())):
            self._opened[group.id] += _PAGE
            self._reload_soon()
        for run in self._chosen()[:1]:
            await (self._servers.open_run(run.run) if self.hub.other_server else stored.open_run(self.hub, run.run))

    async def _resume(self) -> None:
        for chosen in self._chosen()[:1]:
            await stored.open_run(self.hub, chosen.run)
            view = self.hub.front
            if view.run and view.run.id == chosen.run:  # The user may have turned to another while it was read.
                await self._runner.resume(view)

    async def _compare_chosen(self) -> None:
        load = self._servers.read if self.hub.other_server else stored.load
        self.hub.compare_wanted.emit(*await asyncio.gather(*map(load, self._pair())))

    async def _delete(self) -> None:
        runs, groups = self._chosen(), self._chosen_groups()
        if not (count := len(runs) + sum(group.runs for group in groups)):
            return
        title, text = f"Delete {counted(count, 'run')}?", "Their records and answers cannot be brought back."
        if any(group.kind == "evaluation" for group in groups):
            text += " An evaluation's results go too. Runs that another evaluation uses are kept."
        if any(run.conversation is not None for run in runs):
            text += " What they left in a conversation stays, until that is deleted."
        if await dialogs.ask(self.hub.window, title, text, ["Delete", "Cancel"]) == "Delete":
            deleted = await asyncio.to_thread(history_rows.delete, runs, groups)
            self.hub.forget_runs(lambda shown: shown.id in deleted)

    async def _delete_conversation(self) -> None:
        for run in self._chosen()[:1]:
            await self._conversations.delete_that_of(run)

    def _offer(self, at: QPoint) -> None:
        self._fill_menu(menu := new_menu(self))
        menu.popup(self.rows.viewport().mapToGlobal(at))

    def _fill_menu(self, menu: QMenu) -> None:
        chosen, local = self._chosen(), not self.hub.other_server
        one = chosen[0] if len(chosen) == 1 else None
        run, groups = one.run if one and local else "", self._chosen_groups()
        is_whole = one and run and ALONE not in one.labels and "judge" not in one.labels
        for text, work, enabled in (
            ("Open", self._open, one or len(groups) == 1),
            ("Resume", self._resume, one and run and one.status in ("failed", "stopped", "waiting")),
            ("Compare", self._compare_chosen, len(self._pair()) == 2),
            ("Add to the Cases…", partial(self.hub.case_wanted.emit, run), is_whole),
            ("Save as a Test", partial(self._saving.save_test, run), is_whole),
            ("Save as a File…", partial(self._saving.save_file, run), run),
            ("Delete…", self._delete, (chosen or groups) and local),
            (
                "Delete Its Conversation…",
                self._delete_conversation,
                one and one.conversation is not None and "imported" not in one.labels,
            ),
        ):
            menu.addAction(text, partial(self.hub.attempt, work)).setEnabled(bool(enabled))
        menu.addSeparator()
        self.hub.window.refresh_actions()
        menu.addActions([self.hub.window.action(name) for name in ("run.open_file", "run.attach", "run.detach")])
