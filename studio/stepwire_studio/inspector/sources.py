"""Giving a graph tools of its own: Python files, MCP servers and other graphs."""

from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog, QMenu, QPushButton

from stepwire.errors import StorageError, UsageError
from stepwire.graph.editing import edits, paths, renames
from stepwire.graph.editing.code_to_tool import code_to_tool
from stepwire.graph.model import McpServer, ToolSource
from stepwire.home import write_atomically, writing
from stepwire.values import Json
from stepwire.values.updates import REMOVE, as_dict
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.document import Document
from stepwire_studio.forms import Editor, Form, schema_of
from stepwire_studio.forms.base import column, line, link, menu_under, small
from stepwire_studio.forms.rows import MappingEditor, Row
from stepwire_studio.forms.simple import LineEditor
from stepwire_studio.forms.text_box import TextBox
from stepwire_studio.inspector.servers import announce, connect_server, list_tools, listed, source_name
from stepwire_studio.inspector.subject import Subject, server_key

_NEW_FILE = '''def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())
'''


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
    offer("connection", "Connect an MCP server…", connect_server)
    offer("graph-outline", "Use a graph as a tool…", _choose_graph)


def relative(path: Path, document: Document) -> str:
    return paths.named_from(document.graph_folder if document.path else None, path)


def _add_file(subject: Subject, path: Path, kind: str = "python") -> None:
    name = source_name(path.stem, {*subject.sources(), *subject.tools()})
    edit = partial(edits.set_graph_setting, path=("tools", name), value={kind: relative(path, subject.document)})
    # A graph may be a stranger's, and run code that the user has not seen, so the next run asks about that.
    subject.document.edit(f"Add the tools of {name}", lambda graph: edit(graph.data), foreign=kind == "graph")
    announce(subject, name)


async def _has_a_folder(subject: Subject) -> bool:
    title = "Save the graph first: the Python file goes beside it"
    return bool(subject.document.path) or await subject.window.files.save(subject.tab, title=title)


async def make_python_tool(subject: Subject) -> None:
    """The code leaves the sandbox, and may be a stranger's, so the next run asks before it runs the file."""
    document, node = subject.document, subject.node
    if await _has_a_folder(subject):
        folder = document.graph_folder
        made = code_to_tool(document.graph, node, {file.name for file in folder.iterdir()})
        with writing(path := folder / made.file_name):
            write_atomically(path, made.source.encode())
        document.edit(f"Make {node} a Python tool", lambda graph: made.graph, foreign=True)
        edit = {"Edit the Code": partial(edit_python, subject, path)}
        subject.window.notify(f"“{node}” now calls {made.file_name}, beside the graph.", "success", edit)


async def _write_python(subject: Subject) -> None:
    if await _has_a_folder(subject):
        folder = subject.document.graph_folder
        path = folder / f"{edits.fresh_name('my_tools', {file.stem for file in folder.glob('*.py')})}.py"
        if await edit_python(subject, path):
            _add_file(subject, path)


async def _choose_python(subject: Subject) -> None:
    folder = subject.document.graph_folder
    if path := await dialogs.choose_open(subject.window, "Use a Python file", "Python (*.py)", folder):
        _add_file(subject, path)


async def _choose_graph(subject: Subject) -> None:
    document = subject.document
    if path := await dialogs.choose_open(
        subject.window, "Use a graph as a tool", "Graphs (*.json)", document.graph_folder
    ):
        if document.path and path.resolve() == document.path.resolve():
            raise UsageError("A graph cannot be its own tool. Choose another graph, or use a loop.")
        _add_file(subject, path, "graph")


class _GraphSource(Editor):
    """Shows what a model will be told of the graph."""

    composite = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(spacing=4)
        self._subject, self.name = subject, ""
        self._path = LineEditor(subject, "A graph file, relative to this one", "")
        self._path.name_for_readers("Graph file")
        self._path.edited.connect(lambda path, typing: self.commit(as_dict(self.value) | {"graph": path}, typing))
        self._told = small()
        self.hold(self._path)
        self.column.addWidget(self._told)
        self.column.addWidget(link("Edit the graph", self._open, "pencil-outline"))

    def show_value(self) -> None:
        self._path.set_value(as_dict(self.value).get("graph", REMOVE))
        if tool := self._subject.tools().get(self.name):
            takes = listed(list(tool.parameters["properties"])) or "no arguments"
            self._told.setText(f"It takes {takes}. A model is told its description: “{tool.description[:300]}”")
        else:
            self._told.setText("No graph can be read from that file.")

    def _open(self) -> None:
        path = str(as_dict(self.value).get("graph")).replace("\\", "/")
        self._subject.tab.file_wanted.emit(self._subject.document.graph_folder / path)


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
        self._sign_in = link("Sign In", lambda: subject.window.spawn(list_tools(subject, self.name, True)), "login")
        self._sign_in.setToolTip("For a server that has you sign in through your browser")
        self._graph = _GraphSource(subject)
        self._graph.edited.connect(self.commit)
        for part in (self._file, self._server, self._graph, self._found, self._edit, self._list, self._sign_in):
            self.column.addWidget(part)

    def show_value(self) -> None:
        source = as_dict(self.value)
        is_server, is_graph = "mcp" in source, "graph" in source
        self._graph.name = self.name
        self._graph.set_value(source)
        self._graph.setVisible(is_graph)
        self._file.set_value(source)
        self._server.set_value(server := as_dict(source.get("mcp")))
        for name, other in (("command", "url"), ("args", "url"), ("url", "command")):
            self._server.fields[name].setVisible(other not in server or name in server)
        for part in (self._file, self._edit):
            part.setVisible(not (is_server or is_graph))
        for part in (self._server, self._list):
            part.setVisible(is_server)
        self._sign_in.setVisible("url" in server)
        names = [name.partition(".")[2] for name in self._subject.tools() if name.startswith(f"{self.name}.")]
        self._found.setText(f"Tools: {listed(names)}" if names else "" if is_server else "No tools were found in it.")
        self._found.setVisible(bool(self._found.text()) and not is_graph)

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
