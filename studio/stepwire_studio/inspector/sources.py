"""Giving a graph tools of its own: Python files and MCP servers."""

import re
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog, QMenu, QPushButton

from stepwire.errors import StorageError, UsageError
from stepwire.graph.editing import edits, paths, renames, tool_setup
from stepwire.graph.model import McpServer, ToolSource
from stepwire.home import write_atomically
from stepwire.values import Json
from stepwire.values.updates import as_dict, as_list
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.child_process import ask_once
from stepwire_studio.document import Document
from stepwire_studio.forms import Editor, Form, schema_of
from stepwire_studio.forms.base import column, line, link, menu_under, small
from stepwire_studio.forms.rows import MappingEditor, Row
from stepwire_studio.forms.text_box import TextBox
from stepwire_studio.inspector.subject import Subject, server_key

_NEW_FILE = '''def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())
'''
_TOOLS_NAMED = 12


def offer_sources(subject: Subject, menu: QMenu, take: Callable[[str], None] | None = None) -> None:
    """If a source brings just one tool there is nothing to choose, and `take` is given its name."""

    async def add(work: Callable[[Subject], Coroutine[Any, Any, None]]) -> None:
        place, known = (subject.tab, subject.document.address(subject.node)), set(subject.tools())
        await work(subject)
        if take and place == (subject.window.tab, subject.document.address(subject.node)):
            new = [name for name in subject.tools() if name not in known]
            if len(new) == 1:
                subject.window.dismiss("success")
                take(new[0])

    def offer(icon: str, text: str, work: Callable[[Subject], Coroutine[Any, Any, None]]) -> None:
        menu.addAction(theme.icon(icon, "muted"), text, lambda: subject.window.spawn(add(work)))

    for name, source in subject.sources().items():
        if source.mcp and server_key(name, source) not in subject.server_tools:
            offer("refresh", widgets.literal(f"List the tools of {name}"), partial(list_tools, name=name))
    offer("file-plus-outline", "Write Python tools…", _write_python)
    offer("language-python", "Use a Python file…", _choose_python)
    offer("connection", "Connect an MCP server…", _connect_server)


async def choose_access_folder(subject: Subject) -> None:
    document = subject.document
    if folder := await dialogs.choose_folder(subject.window, "The folder of the file tools", document.graph_folder):
        document.set_graph_setting(("access", "folder"), relative(folder, document))


async def allow_host(subject: Subject) -> None:
    document, url = subject.document, subject.arguments.get("url")
    hint = (
        "The built-in HTTP tools reach only what the graph names: api.example.com, localhost:8000, or "
        "https://example.com/v1 for that path alone."
    )
    typed = await dialogs.ask_text(subject.window, "Allow a host", hint, tool_setup.host_of(url)) or ""
    entry = typed.partition("?")[0].strip()  # A query limits nothing, and may hold a key.
    if entry and entry not in (hosts := as_list(document.graph.mapped("access").get("hosts"))):
        document.set_graph_setting(("access", "hosts"), [*hosts, entry])


def relative(path: Path, document: Document) -> str:
    return paths.named_from(document.graph_folder if document.path else None, path)


def _add(subject: Subject, wanted: str, source: dict[str, Json]) -> str:
    name = re.sub(r"\W", "_", wanted)
    name = edits.fresh_name(name if name.isidentifier() else "tools", subject.sources())
    subject.document.set_graph_setting(("tools", name), source)
    return name


def _add_file(subject: Subject, path: Path) -> None:
    name = _add(subject, path.stem, {"python": relative(path, subject.document)})
    _announce(subject, name)


def _announce(subject: Subject, source: str) -> None:
    names = [name for name in subject.tools() if name.startswith(f"{source}.")]
    if names:
        subject.window.notify(f"Ready to choose: {_listed(names)}.", "success")
    else:
        subject.window.notify(f"No tools were found in '{source}'.", "warning")


def _listed(names: list[str]) -> str:
    more = len(names) - _TOOLS_NAMED
    return ", ".join(names[:_TOOLS_NAMED]) + (f" and {more} more" if more > 0 else "")


async def _write_python(subject: Subject) -> None:
    title = "Save the graph first: the Python file goes beside it"
    if subject.document.path or await subject.window.files.save(subject.tab, title=title):
        folder = subject.document.graph_folder
        path = folder / f"{edits.fresh_name('my_tools', {file.stem for file in folder.glob('*.py')})}.py"
        if await edit_python(subject, path):
            _add_file(subject, path)


async def _choose_python(subject: Subject) -> None:
    folder = subject.document.graph_folder
    if path := await dialogs.choose_open(subject.window, "Use a Python file", "Python (*.py)", folder):
        _add_file(subject, path)


async def _connect_server(subject: Subject) -> None:
    hint = "The command that starts it, such as uvx mcp-server-time, or its address, such as http://localhost:8000/mcp."
    text = (await dialogs.ask_text(subject.window, "Connect an MCP server", hint) or "").strip()
    if not text:
        return
    wanted, server = tool_setup.server_from(text)
    await list_tools(subject, _add(subject, wanted, {"mcp": server}))


async def list_tools(subject: Subject, name: str) -> None:
    """Start a server, with the user's consent, to ask what it offers."""
    from stepwire.services.tools.tool import ToolInfo  # Not needed at launch.

    window, document, source = subject.window, subject.document, subject.sources().get(name)
    if source is None or not await window.confirm_trust(subject.tab):
        return
    secrets = [secret for graph in (document.data, document.graph.data) for secret in graph.get("secrets", ())]
    request = {"name": name, "source": source.model_dump(exclude_defaults=True), "secrets": secrets}
    window.notify(f"Asking '{name}' for its tools…", "busy", key="listing")
    answer = await ask_once("stepwire.services.tools.listing", request | {"folder": str(document.graph_folder)})
    window.dismiss("listing")
    if "error" in answer:
        raise UsageError(f"The tools of '{name}' could not be listed. {answer['error']}")
    subject.server_tools[server_key(name, source)] = [ToolInfo(**tool) for tool in answer["tools"]]
    subject.stale.emit()
    if window.tab is subject.tab:
        _announce(subject, name)


class _PythonDialog(QDialog):
    def __init__(self, subject: Subject, path: Path) -> None:
        super().__init__(subject.window)
        self._path = path
        self._before = self._read()
        self._newline = "\r\n" if self._before and "\r\n" in self._before else "\n"
        self.setWindowTitle(path.name)
        self.resize(720, 520)
        self._code = TextBox("python", lines=6)
        self._code.setAccessibleName("Python code")
        self._code.fill_its_room()
        self._code.setPlainText(_NEW_FILE if self._before is None else self._before)
        self._fault = small(role="error")
        cancel, save = QPushButton("Cancel", autoDefault=False), QPushButton("Save", default=True)
        widgets.set_role(save, "primary")
        cancel.clicked.connect(lambda: self.done(0))
        save.clicked.connect(self._save)
        layout = column(self, 10)
        layout.setContentsMargins(22, 20, 22, 18)
        layout.addWidget(widgets.ElidedLabel(path.name, "heading"))
        layout.addWidget(small("Each function is a tool. Its type hints and docstring tell a model how to use it."))
        layout.addWidget(self._code, 1)
        layout.addLayout(line(self._fault, cancel, save, spacing=8))
        self._code.setFocus()

    def _read(self) -> str | None:
        try:
            return self._path.read_bytes().decode("utf-8-sig") if self._path.exists() else None
        except (OSError, UnicodeDecodeError) as error:
            raise StorageError(f"Cannot open {self._path} here: {error}") from None

    def _save(self) -> None:
        try:
            if (now := self._read()) != self._before:
                self._before = now
                raise StorageError("The file has changed on disk meanwhile. Save again to replace it.")
            write_atomically(self._path, self._code.text().replace("\n", self._newline).encode(errors="replace"))
        except (OSError, StorageError) as error:
            self._fault.setText(str(error))
        else:
            self.accept()

    def reject(self) -> None:
        """Esc must not throw code away."""
        if self._code.document().isModified():
            self._fault.setText("There are unsaved changes. Save them, or press Cancel to drop them.")
        else:
            super().reject()


async def edit_python(subject: Subject, path: Path) -> bool:
    saved = bool(await dialogs.show(_PythonDialog(subject, path)))
    if saved:
        subject.files_changed.emit()
    return saved


class _SourceEditor(Editor):
    takes = (dict,)
    composite = True

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject, self.name = subject, ""
        schema = schema_of(ToolSource, python="Python file", data="Files for an export")
        data = {"data": schema["properties"]["data"] | {"x-advanced": True}}
        self._file = Form({"properties": {"python": schema["properties"]["python"]} | data}, subject, terse=True)
        self._file.edited.connect(self.commit)
        settings = {
            name: setting | {"x-advanced": name in ("env", "headers")} | _with_secrets(setting)
            for name, setting in schema_of(McpServer, args="Arguments", env="Environment", url="URL")[
                "properties"
            ].items()
        }
        self._server = Form({"properties": settings}, subject, terse=True)
        self._server.edited.connect(lambda server, typing: self.commit(as_dict(self.value) | {"mcp": server}, typing))
        self._found = small()
        self._edit = link("Edit the code…", self._edit_file, "pencil-outline")
        self._list = link("List its tools", lambda: subject.window.spawn(list_tools(subject, self.name)), "refresh")
        for part in (self._file, self._server, self._found, self._edit, self._list):
            self.column.addWidget(part)

    def show_value(self) -> None:
        source = as_dict(self.value)
        is_server = "mcp" in source
        self._file.set_value(source)
        self._server.set_value(server := as_dict(source.get("mcp")))
        for name, other in (("command", "url"), ("args", "url"), ("url", "command")):
            self._server.fields[name].setVisible(other not in server or name in server)
        for part in (self._file, self._edit):
            part.setVisible(not is_server)
        for part in (self._server, self._list):
            part.setVisible(is_server)
        names = [name.partition(".")[2] for name in self._subject.tools() if name.startswith(f"{self.name}.")]
        self._found.setText(f"Tools: {_listed(names)}" if names else "" if is_server else "No tools were found in it.")
        self._found.setVisible(bool(self._found.text()))

    def _edit_file(self) -> None:
        if isinstance(path := as_dict(self.value).get("python"), str):
            subject = self._subject
            subject.window.spawn(edit_python(subject, subject.document.graph_folder / path.replace("\\", "/")))


def _with_secrets(setting: dict[str, Json]) -> dict[str, Json]:
    return {} if setting["type"] == "string" else {"x-template": "arguments"}


class SourcesEditor(MappingEditor):
    def __init__(self, subject: Subject) -> None:
        super().__init__(partial(_SourceEditor, subject), "source")
        self._subject = subject
        self.adder.setText("Add tools")

    def add(self) -> None:
        menu_under(self.adder, partial(offer_sources, self._subject))

    def show_row(self, row: Row, name: str, value: object) -> None:
        assert isinstance(row.editor, _SourceEditor)
        row.editor.name = name
        super().show_row(row, name, value)

    def rename(self, old: str, new: str) -> None:
        """The nodes that name its tools follow."""
        self._subject.document.edit(f"Rename {old}", lambda graph: renames.rename_source(graph, old, new))
