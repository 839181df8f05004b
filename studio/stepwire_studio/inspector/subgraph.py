"""A subgraph node's graph and the values for its inputs."""

from PySide6.QtWidgets import QPushButton

from stepwire.errors import counted
from stepwire.graph.registry import included_in
from stepwire.values.updates import REMOVE, as_dict, as_list
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.forms import Editor
from stepwire_studio.forms.base import Schema, link
from stepwire_studio.forms.simple import LineEditor
from stepwire_studio.inspector.sources import relative
from stepwire_studio.inspector.subject import Subject


def input_parameters(subject: Subject) -> Schema | None:
    """The included graph's inputs, as the parameters of a tool."""
    document = subject.document
    if (graph := document.graph_at((*document.scope, subject.node))) is None:
        return None
    keys = {name: graph.mapped("state")[name] for name in graph.inputs()}
    return {"properties": keys, "required": [name for name, key in keys.items() if "default" not in key]}


class GraphEditor(Editor):
    takes = (str, dict)
    composite = True
    explains_itself = True

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        self._path = LineEditor(subject, "A graph file, relative to this one", "")
        self._path.edited.connect(self.commit)
        self._open = QPushButton(theme.icon("arrow-right-bottom", "muted"), "Open")
        self._open.setProperty("navigates", True)
        self._open.clicked.connect(lambda: subject.document.enter((*subject.document.scope, subject.node)))
        self.column.addWidget(self._path)
        self.hold(self._open)
        self.column.addWidget(link("Use a graph file…", lambda: subject.window.spawn(self._choose()), "folder-outline"))

    def name_for_readers(self, name: str) -> None:
        self._path.name_for_readers(f"{name} file")

    def show_value(self) -> None:
        inline = isinstance(self.value, dict)
        self._path.setVisible(not inline)
        self._path.set_value(REMOVE if inline else self.value)
        count = len(as_list(as_dict(self.value).get("nodes")))
        self._open.setText(widgets.literal(f"Open its {counted(count, 'node')}" if inline else "Open"))

    async def _choose(self) -> None:
        subject = self._subject
        document, node, folder = subject.document, subject.node, subject.document.graph_folder
        setting, _ = included_in(subject.settings) or ("graph", None)
        if path := await dialogs.choose_open(subject.window, "Use a graph file", "Graphs (*.json)", folder):
            document.set_setting(node, setting, relative(path, document))
