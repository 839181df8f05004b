"""Attaching to a `stepwire serve`: its runs show as they happen and, if it allows, stop at breakpoints."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QLineEdit, QToolButton, QWidget

from stepwire.errors import StepwireError
from stepwire.values.requests import is_for_chat
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import column
from stepwire_studio.forms.dialog import FormDialog

if TYPE_CHECKING:
    from stepwire.debug.remote import Remote
    from stepwire.debug.run_mirror import RunMirror


class Servers(QObject):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub, self._window = hub, hub.window
        self._badge = QToolButton()
        self._badge.setToolTip("Detach from the server")
        self._badge.clicked.connect(self.detach)
        self._badge.hide()
        self._window.statusBar().addPermanentWidget(self._badge)
        action, add = partial(Action, menu="Run", group=5), self._window.add_action
        add(action("run.attach", "Attach to a Server…", self._ask, icon="lan-connect", enabled=lambda: not hub.remote))
        add(action("run.detach", "Detach from the Server", self.detach, enabled=lambda: hub.remote))
        hub.view_added.connect(self._attach_view)
        hub.view_removed.connect(lambda view: hub.remote and self._window.spawn(self._let_go(_graph_name(view))))

    def _attach_view(self, view: RunView) -> None:
        view.setup_changed.connect(lambda: self._hub.remote and self._window.spawn(self._send_stops(view)))

    async def _ask(self) -> None:
        body = QWidget()
        address = QLineEdit(str(self._window.memory.value("server", "127.0.0.1:8000")))
        token = QLineEdit(os.environ.get("STEPWIRE_TOKEN", ""), echoMode=QLineEdit.EchoMode.Password)
        layout = column(body)
        for name, field in (("Address", address), ("Token", token)):
            field.setAccessibleName(name)
            layout.addWidget(widgets.label(name, "strong"))
            layout.addWidget(field)
        body.setFocusProxy(address)
        text = "Watch the runs of a stepwire serve. If it was started with --debug, your breakpoints pause its runs."
        if await dialogs.show(FormDialog(self._window, "Attach to a server", text, body, "Attach")):
            self._window.memory.setValue("server", address.text().strip())
            self._window.dismiss("server")
            try:
                await self.attach(address.text().strip(), token.text().strip())
            except StepwireError as error:
                self._window.notify(str(error), "error", {"Try again": self._ask}, "server")

    async def attach(self, address: str, token: str, shared: bool = False) -> None:
        """`shared` is for the studio's own server, which the toolbar tells of."""
        from stepwire.debug.remote import Remote

        remote = Remote(address, token)
        await remote.ready()
        self._hub.remote, self._hub.other_server = remote, None if shared else remote
        remote.on_opened, remote.on_paused, remote.on_lost = self._opened, self._offer, partial(self._lost, remote)
        self._badge.setText(widgets.literal(f"Attached to {address}{'' if remote.may_debug else ' (watching only)'}"))
        self._badge.setIcon(theme.icon("lan-connect", "success"))
        self._badge.setToolButtonStyle(self._badge.toolButtonStyle().ToolButtonTextBesideIcon)
        self._badge.setVisible(not shared)
        for view in list(self._hub.views.values()):
            if view.setup.breakpoints or view.setup.failures != "never":
                await self._send_stops(view)
        self._window.show_dock("history")
        self._hub.runs_changed.emit()

    def detach(self) -> None:
        if remote := self._hub.remote:
            self._hub.remote = self._hub.other_server = None
            remote.close()
            self._badge.hide()
            self._hub.runs_changed.emit()
            self._window.refresh_actions()

    async def read(self, run_id: str) -> RunMirror:
        from stepwire.debug.run_mirror import RunMirror

        if not (remote := self._hub.remote):
            raise EditError("The studio is no longer attached to a server.")
        run = remote.runs.get(run_id) or RunMirror.unpacked(await remote.request("read", run=run_id))
        run.server = remote.address
        return run

    async def open_run(self, run_id: str) -> None:
        run = await self.read(run_id)
        stored.view_for(self._hub, run).show(run)
        self._hub.window.show_dock("timeline")

    def _opened(self, run: RunMirror) -> None:
        run.server = self._hub.remote.address if self._hub.remote else None
        self._offer(run)

    def _offer(self, run: RunMirror) -> None:
        """Show a run of the server in its graph's tab, unless that would take away one that the user needs.

        A run of the user's own, or one that is paused, is never replaced. One that is being looked into, or asks
        the user a question, gives way only to a run that has paused.
        """
        if any(view.run is run for view in self._hub.views.values()):
            return
        view = stored.view_for(self._hub, run, bring_up=False)
        shown = view.run
        held = view.starting or (view.live and shown and (shown.focus or not shown.server))
        asks = shown and not all(map(is_for_chat, shown.waiting))  # A visitor may never answer.
        studied = shown and shown.id != run.id and (shown.going or asks or view.moment or view.inspected)
        if not held and (run.focus or not studied):
            view.show(run)
            if run.focus or not shown:  # On a busy server, every new run would otherwise cover History.
                self._hub.window.show_dock("timeline")
        elif run.focus:
            show = partial(self.open_run, run.id)
            self._window.notify("Another run on the server has paused.", "info", {"Show": show}, "server")

    def _lost(self, remote: Remote, runs: list[RunMirror]) -> None:
        if self._hub.remote is remote:
            self.detach()
            self._window.notify(f"The connection to {remote.address} has ended.", "warning", key="server")

    async def _send_stops(self, view: RunView) -> None:
        if (remote := self._hub.remote) and remote.may_debug:
            await remote.request("configure", stops=view.setup.stops.model_dump(), graph=_graph_name(view))

    async def _let_go(self, graph: str) -> None:
        """A closed tab must not leave the server's runs paused."""
        if (remote := self._hub.remote) and remote.may_debug:
            await remote.request("configure", stops={}, graph=graph)
            for run in [run for run in remote.runs.values() if run.paused and run.trace.program.name == graph]:
                await remote.request("go", run=run.id)


def _graph_name(view: RunView) -> str:
    run = view.run
    return run.trace.program.name if run and run.server else str(view.document.data.get("name") or view.path.stem)
