"""What the inspector is showing, for its editors to read and to change."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal

from stepwire.errors import Failure
from stepwire.graph.checks.available import Name, names_at
from stepwire.graph.editing import nesting
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.model import ToolSource
from stepwire.graph.registry import type_in
from stepwire.graph.templates import ENVIRONMENT, MISSING, expression, template
from stepwire.values import Json, as_text, brief
from stepwire.values.updates import REMOVE, EditError, JsonPath, as_dict
from stepwire_studio.document import Document
from stepwire_studio.forms import Assist, schema_of
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow

if TYPE_CHECKING:
    from stepwire.services.tools.tool import ToolInfo

LastRun = Callable[[GraphTab, str], Mapping[str, Any] | None]


class Subject(Assist):
    stale = Signal()
    """The editors must read everything again, though the document has not changed."""
    files_changed = Signal()
    graph_setting_wanted = Signal(str)
    """Carries the name of a setting of the graph, to show."""
    focus_wanted = Signal(str)
    """Carries the name of a setting of the node, to type in."""
    workbench_wanted = Signal(str)
    """Carries the name of a prompt of the node, to open large."""
    trial_wanted = Signal(str)
    """Carries the name of a trigger, to try in the debugger."""

    shares_undo = True
    tab: GraphTab

    def __init__(self, window: MainWindow) -> None:
        super().__init__(filters=ENVIRONMENT.filters)
        self.window = window
        self.node = ""
        self.last_run: LastRun = lambda tab, address: None
        self.served_at: Callable[[GraphTab], str | None] = lambda tab: None
        """The address of a graph that is being shared."""
        self.server_tools: dict[str, list[ToolInfo]] = {}
        """What MCP servers have said of themselves, by `server_key`."""
        self._names_here: Sequence[Name] | None = None
        self._tools: dict[str, ToolInfo] | None = None

    @property
    def document(self) -> Document:
        return self.tab.document

    @property
    def settings(self) -> dict[str, Json]:
        return self.document.graph.nodes.get(self.node, {})

    def setting_for(self, editor: str) -> str:
        """The name of the node's setting that has this editor, or nothing."""
        return kind_of(self.settings.get("type")).setting_with(editor) or ""

    @property
    def tool(self) -> str:
        """The name of the tool that the node calls, or nothing."""
        return name if isinstance(name := self.settings.get(self.setting_for("tool")), str) else ""

    @property
    def arguments(self) -> dict[str, Json]:
        return as_dict(self.settings.get(self.setting_for("arguments")))

    def forget(self) -> None:
        self._names_here = self._tools = None

    def attempt(self, edit: Callable[[], object]) -> None:
        """Make an edit. If it is refused, say why and show the value that stands."""
        try:
            edit()
        except EditError as error:
            self.window.report(error)
            self.stale.emit()

    def change_graph(self, path: JsonPath, value: Any, typing: bool) -> None:
        is_empty = isinstance(value, dict | list) and not value
        self.attempt(lambda: self.document.set_graph_setting(path, REMOVE if is_empty else value, typing))

    def names(self) -> Sequence[Name]:
        if self._names_here is None:
            self._names_here = names_at(self.document.graph.data, self.node)
        secrets = self.document.graph.listed("secrets") if self._takes_secrets() else []
        return [*self._names_here, *(Name(f"secrets.{name}", "", "secret") for name in secrets)]

    def _takes_secrets(self) -> bool:
        """The graph's own settings do, and those of a node that passes arguments to a tool."""
        model = type_in(self.settings)
        return not model or any(one.get("x-template") == "arguments" for one in schema_of(model)["properties"].values())

    def last_state(self) -> Mapping[str, Any] | None:
        is_current = self.window.tab is self.tab and self.node
        return self.last_run(self.tab, self.document.address(self.node)) if is_current else None

    def preview(self, source: str, *, bare: bool) -> str | None:
        if (state := self.last_state()) is None:
            return None
        parsed = (expression if bare else template)(source)
        if not parsed or not parsed.names or "range(" in source:  # A range can make it take any time at all.
            return None
        try:
            value = parsed.render(lambda name: state.get(name, MISSING))
        except Failure as failure:
            return f"It fails: {failure.message.removeprefix(f'In {brief(source)}: ')}"
        return as_text(bool(value) if bare else value)

    def sources(self) -> dict[str, ToolSource]:
        return nesting.tool_sources(self.document.levels)

    def tools(self) -> dict[str, ToolInfo]:
        if self._tools is None:
            from stepwire.services.tools.catalog import known_tools  # Not needed at launch.

            sources = self.sources()
            served = [tool for name in sources for tool in self.server_tools.get(server_key(name, sources[name]), ())]
            self._tools = {tool.name: tool for tool in served + known_tools(sources, self.document.graph_folder)}
        return self._tools


def server_key(name: str, source: ToolSource) -> str:
    return name + source.model_dump_json()
