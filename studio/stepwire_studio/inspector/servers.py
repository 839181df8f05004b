"""Connecting MCP servers, signing in to them, and asking which tools they have."""

import asyncio
import re
from collections.abc import Container
from functools import partial

from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from stepwire.errors import StepwireError, UsageError
from stepwire.graph.editing import edits, tool_setup
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.mcp_config import PastedServers, pasted_servers
from stepwire.services.secrets import Secrets
from stepwire.values import Json
from stepwire_studio import dialogs, widgets
from stepwire_studio.child_process import ask_once
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.forms.text_box import TextBox
from stepwire_studio.inspector.subject import Subject, server_key

_TOOLS_NAMED = 12
_NOTICE = "listing"
_HINT = (
    "Paste the mcpServers JSON from its README. Or give the command that starts it, such as uvx mcp-server-time, or "
    "its HTTP or SSE address, such as http://localhost:8000/mcp."
)


class _ConnectDialog(QDialog):
    def __init__(self, parent: QWidget, text: str) -> None:
        super().__init__(parent)
        self.servers = PastedServers({}, [])
        self.is_pasted = False
        self.setWindowTitle("Connect an MCP server")
        self.resize(600, 380)
        self._box = TextBox()
        widgets.set_role(self._box, "mono")
        self._box.setAccessibleName("The server")
        self._box.fill_its_room()
        self._box.setPlainText(text)
        self._fault = small(role="error")
        cancel, connect = QPushButton("Cancel", autoDefault=False), QPushButton("Connect", default=True)
        widgets.set_role(connect, "primary")
        cancel.clicked.connect(self.reject)
        connect.clicked.connect(self._read)
        layout = column(self, 10)
        layout.setContentsMargins(22, 20, 22, 18)
        layout.addWidget(widgets.label(self.windowTitle(), "heading"))
        layout.addWidget(widgets.label(_HINT, "muted", wrap=True))
        layout.addWidget(self._box, 1)
        layout.addLayout(line(self._fault, cancel, connect, spacing=8))
        self._box.setFocus()

    def _read(self) -> None:
        text = self._box.text().strip()
        self.is_pasted = bool(re.match(r'\{(?!\{)|```|//|"[^"]*"\s*:', text))
        try:
            if self.is_pasted:
                self.servers = pasted_servers(text)
            elif text:
                name, server = tool_setup.server_from(text)
                self.servers = PastedServers({name: {"mcp": server}}, [])
        except StepwireError as error:
            self._fault.setText(str(error))
        else:
            self.accept()


async def connect_server(subject: Subject, text: str = "") -> None:
    dialog, document, window = _ConnectDialog(subject.window, text), subject.document, subject.window
    if not await dialogs.show(dialog) or not dialog.servers.sources:
        return
    sources, secrets = subject.sources(), dialog.servers.secrets
    added: Document = {}
    for wanted, source in dialog.servers.sources.items():
        added[source_name(wanted, {*sources, *added})] = source
    # What was pasted is another's text, so the user is shown its command before that is started.
    document.edit("Connect an MCP server", partial(_with_servers, added, secrets), foreign=dialog.is_pasted)
    if unset := [name for name in secrets if not await asyncio.to_thread(Secrets().find, name)]:
        enter = {"Enter It": partial(subject.graph_setting_wanted.emit, "secrets")}
        window.notify(f"Added {listed(list(added))}. Give {listed(unset)} a value, then list its tools.", "info", enter)
        return
    for name in added:
        await list_tools(subject, name)


def _with_servers(sources: Document, secrets: list[str], graph: GraphIndex) -> Document:
    data = edits.set_graph_setting(graph.data, "tools", graph.mapped("tools") | sources)
    new = [name for name in secrets if name not in graph.listed("secrets")]
    return edits.set_graph_setting(data, "secrets", [*graph.listed("secrets"), *new]) if new else data


async def list_tools(subject: Subject, name: str, sign_in: bool = False) -> None:
    """Start a server, with the user's consent, to ask what it offers."""
    from stepwire.services.tools.tool import ToolInfo  # Not needed at launch.

    window, document, source = subject.window, subject.document, subject.sources().get(name)
    if source is None or not await window.confirm_trust(subject.tab):
        return
    secrets = [secret for graph in (document.data, document.graph.data) for secret in graph.get("secrets", ())]
    request: dict[str, Json] = {"name": name, "source": source.model_dump(exclude_defaults=True), "secrets": secrets}
    request |= {"folder": str(document.graph_folder), "sign_in": sign_in}
    text = f"Sign in to '{name}' in your browser…" if sign_in else f"Asking '{name}' for its tools…"
    asking = asyncio.ensure_future(ask_once("stepwire.services.tools.listing", request))
    window.notify(text, "busy", {"Stop": asking.cancel}, _NOTICE)
    answer = await asking
    window.dismiss(_NOTICE)
    if "stepwire sign-in" in answer.get("error", ""):
        button = {"Sign In": partial(list_tools, subject, name, True)}
        window.notify(f"'{name}' wants you to sign in, or a token in its headers.", "warning", button, _NOTICE)
    elif "error" in answer:
        raise UsageError(f"The tools of '{name}' could not be listed. {answer['error']}")
    else:
        subject.server_tools[server_key(name, source)] = [ToolInfo(**tool) for tool in answer["tools"]]
        subject.stale.emit()
        if window.tab is subject.tab:
            announce(subject, name)


def source_name(wanted: str, taken: Container[str]) -> str:
    name = re.sub(r"\W", "_", wanted)
    return edits.fresh_name(name if name.isidentifier() else "tools", taken)


def announce(subject: Subject, source: str) -> None:
    if names := [name for name in subject.tools() if name.partition(".")[0] == source]:
        subject.window.notify(f"Ready to choose: {listed(names)}.", "success")
    else:
        subject.window.notify(f"No tools were found in '{source}'.", "warning")


def listed(names: list[str]) -> str:
    more = len(names) - _TOOLS_NAMED
    return ", ".join(names[:_TOOLS_NAMED]) + (f" and {more} more" if more > 0 else "")
