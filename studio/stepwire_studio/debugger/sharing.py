"""Share: serves the open graph, opens its page, and shows its runs on the canvas. A window shares one graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QCheckBox, QMenu, QRadioButton, QToolButton, QWidget

from stepwire.errors import StepwireError, counted
from stepwire.values import digest
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, inspector, theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.servers import Servers
from stepwire_studio.forms.base import column, menu_under, small
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.tab import GraphTab

if TYPE_CHECKING:
    from stepwire_studio.debugger.shared_server import Choices, SharedServer

NOTICE = "share"
_FIRST_PORT = 8000
_LOG_LINES = 200


class Sharing(QObject):
    def __init__(self, hub: Hub, servers: Servers) -> None:
        super().__init__(hub)
        self._hub, self._window, self._servers = hub, hub.window, servers
        self.server: SharedServer | None = None
        self._tab: GraphTab | None = None
        self._served: object = None
        """The document as the server read it."""
        self._watch = QTimer(self, interval=1000)
        self._watch.timeout.connect(self._notice_end)
        action, add = partial(Action, menu="Run", group=5), self._window.add_action
        add(action("run.share", "Share…", self._ask, icon="share-variant-outline", enabled=lambda: hub.view))
        add(action("run.stop_sharing", "Stop Sharing", self.stop, enabled=lambda: self.server))
        self.button = QToolButton()
        self.button.setObjectName("share")
        self.button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.button.clicked.connect(self._press)
        self._window.toolbar.addWidget(self.button)
        self._subject = inspector.of(self._window).inspector.subject
        self._subject.served_at = lambda tab: self.server.url if self.server and tab is self._tab else None
        self._show_button()
        self._window.tab_changed.connect(self._show_button)
        self._window.tab_closed.connect(lambda tab: self.stop() if tab is self._tab else None)
        self._window.closing.connect(self.stop)

    def _show_button(self) -> None:
        server, button = self.server, self.button
        button.setText("Sharing" if server else "Share")
        button.setIcon(theme.icon("share-variant", "success") if server else theme.icon("share-variant-outline"))
        tip = f"{self._tab.document.title} is at {server.url}" if server and self._tab else "Open it as a web page"
        button.setToolTip(widgets.tooltip(tip))
        button.setEnabled(bool(server or self._window.tab))

    def _press(self) -> None:
        if self.server:
            menu_under(self.button, self.fill_menu)
        else:
            self._window.action("run.share").trigger()

    def fill_menu(self, menu: QMenu) -> None:
        if not ((server := self.server) and (tab := self._tab)):
            return

        def offer(icon: str, text: str, work: Callable[[], object]) -> None:
            menu.addAction(theme.icon(icon, "muted"), widgets.literal(text), partial(self._hub.attempt, work))

        offer("open-in-new", "Open the Page", partial(_browse, server.link))
        offer("link-variant", "Copy the Link", partial(_copy, server.link))
        offer("clipboard-check-outline", "Open the Operator's Page", partial(_browse, server.operators_page))
        offer("text-box-outline", "Show the Server's Log", partial(self._show_log, server.printed))
        menu.addSeparator()
        if tab.document.data != self._served:
            offer("refresh", "Save and Share the Edits", partial(self.share, tab, server.choices, browse=False))
        offer("stop-circle-outline", "Stop Sharing", self.stop)

    async def _ask(self) -> None:
        from stepwire_studio.debugger.shared_server import Choices  # Not needed at launch.

        tab = self._hub.front.tab
        if tab.document.read_only:
            raise EditError("This is a graph as it was in a run. Open its file to share it.")
        body = QWidget()
        layout = column(body)
        here, network = QRadioButton("Only this computer"), QRadioButton("Anyone on my network who has the link")
        triggers = QCheckBox("Let its triggers start runs")
        breakpoints = QCheckBox("Pause its runs at my breakpoints")
        here.setChecked(True)
        risk = small("Their runs use your models, keys and tools. The page is not encrypted, so trust the network.")
        risk.setIndent(24)
        for part in (widgets.label("Who can open it", "strong"), here, network, risk):
            layout.addWidget(part)
        layout.addSpacing(8)
        for box in (triggers, breakpoints):
            layout.addWidget(box)
        triggers.setVisible(bool(tab.document.data.get("triggers")))
        body.setFocusProxy(here)
        text = "The graph is saved and gets a web page, for as long as this tab is open. Its runs show on the canvas."
        if self._tab and self._tab is not tab:
            text += f" {self._tab.document.title} stops being shared."
        if await dialogs.show(FormDialog(self._window, f"Share {tab.document.title}", text, body, "Share")):
            await self.share(tab, Choices(network.isChecked(), triggers.isChecked(), breakpoints.isChecked()))

    async def share(self, tab: GraphTab, choices: Choices, browse: bool = True) -> None:
        from stepwire_studio.debugger.shared_server import SharedServer

        window, document = self._window, tab.document
        window.commit_typing()
        # What is served is the file, so that must be the graph which the user sees and trusts.
        is_saved = document.path and not document.modified and not tab.storage.would_overwrite()
        if not ((is_saved or await window.save(tab)) and await window.confirm_trust(tab) and document.path):
            return
        if earlier := self.server:
            self.stop()
            await earlier.stopped()  # For its port, which the colleague's link has in it.
        if tab not in window.tabs or self.server:
            return
        remembered = f"share/{digest(str(document.path))}"
        server = SharedServer(document.path, choices, int(str(window.memory.value(remembered, _FIRST_PORT))))
        self.server, self._tab, self._served = server, tab, document.data
        window.notify(f"Starting the server for {document.title}…", "info", key=NOTICE)
        try:
            await server.ready()
            if self.server is not server:
                return
            self._servers.detach()
            await self._servers.attach(server.own_url, server.token, shared=True)
        except StepwireError as error:
            if self.server is server:
                self.stop()
                window.notify(f"{document.title} cannot be shared. {error}", "error", key=NOTICE)
            return
        window.memory.setValue(remembered, server.port)
        self._hub.views[tab].go_to(None)  # A run that is being looked into would keep visitors' runs off the canvas.
        self._watch.start()
        self._show_button()
        self._subject.stale.emit()
        self._subject.files_changed.emit()  # It may have made a folder to watch.
        self._announce(tab, server)
        if browse:
            _browse(server.link)

    def _announce(self, tab: GraphTab, server: SharedServer) -> None:
        text = f"Shared {'with your network' if server.choices.network else 'on this computer'} at {server.url}."
        if tab.document.data.get("triggers"):
            text += " Its triggers start runs." if server.choices.triggers else " Its triggers are off."
        if server.left_out:
            text += f" “Include existing files” would also run {counted(server.left_out, 'file')} from before."
        buttons: dict[str, Callable[[], object]] = {
            "Copy the Link": partial(_copy, server.link),
            "Stop Sharing": self.stop,
        }
        self._window.notify(text, "info", buttons, NOTICE)

    def stop(self) -> None:
        server, self.server, self._tab = self.server, None, None
        if server:
            if self._hub.remote and self._hub.remote.address == server.own_url:
                self._servers.detach()
            server.stop()
            self._window.spawn(server.stopped())
            self._watch.stop()
            self._window.dismiss(NOTICE)
            self._show_button()

    def _notice_end(self) -> None:
        if (server := self.server) and server.process.poll() is not None:
            show = partial(self._show_log, server.printed)
            self.stop()
            self._window.dismiss("server")
            self._window.notify(
                "Sharing has ended, because its server stopped.", "error", {"Show Its Log": show}, NOTICE
            )

    async def _show_log(self, printed: str) -> None:
        text = "It tells of triggers that are held up, and of events that did not fit."
        await dialogs.ask(self._window, "The server's log", text, ["Close"], printed.splitlines()[-_LOG_LINES:])


def _browse(url: str) -> None:
    QDesktopServices.openUrl(QUrl(url))


def _copy(text: str) -> None:
    QApplication.clipboard().setText(text)
