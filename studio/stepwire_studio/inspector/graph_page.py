"""The inspector's pages for the graph as a whole, for a wire, and for several things at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget

from stepwire.errors import Problem, counted
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.model import Access, Limits
from stepwire.graph.plan import DEFAULT_ROUNDS
from stepwire.graph.templates import texts_in
from stepwire.values.updates import REMOVE, as_dict
from stepwire_studio import widgets
from stepwire_studio.forms import Editor, Field, Form, TextEditor, schema_of
from stepwire_studio.forms.base import Disclosure, Schema, column, line, rule, small, small_button
from stepwire_studio.forms.rows import ListEditor
from stepwire_studio.forms.simple import LineEditor, NumberEditor, Picker
from stepwire_studio.forms.suggestions import Suggestion
from stepwire_studio.inspector import triggers
from stepwire_studio.inspector.access import ANY_PUBLIC_HOST, HostsEditor, choose_access_folder
from stepwire_studio.inspector.page import Page, by_setting
from stepwire_studio.inspector.secrets import SecretsEditor
from stepwire_studio.inspector.sources import SourcesEditor
from stepwire_studio.inspector.state import KeysEditor
from stepwire_studio.inspector.subject import Subject

_ACCESS_IN_WORDS = {".": "the graph's folder", ANY_PUBLIC_HOST: "any public host"}


def _heading(icon: str, title: QWidget) -> QLayout:
    return line(widgets.Glyph(icon, "slate", 28, tile=True), title, grow=1, spacing=8)


class _Section(QWidget):
    """A part of the graph's settings. Its editor is made when it is first unfolded."""

    def __init__(self, subject: Subject, title: str, setting: str, hint: str, make: Callable[[], Editor]) -> None:
        super().__init__()
        self._subject, self._title, self.setting, self._hint, self._make = subject, title, setting, hint, make
        self.field: Field | None = None
        self.fold = Disclosure(title, strong=True)
        self.fold.opened.connect(self.refresh)
        self._summary = widgets.ElidedLabel(role="muted")
        self._column = column(self, 2)
        self._column.addWidget(rule())
        self._column.addSpacing(4)
        self._column.addLayout(line(self.fold, self._summary, grow=1))

    def refresh(self) -> None:
        value = self._subject.document.graph.data.get(self.setting, REMOVE)
        if self.fold.is_open and not self.field:
            self.field = Field(self._title, self._make(), self._hint, self._subject)
            self.field.label.hide()
            self.field.edited.connect(partial(self._subject.change_graph, self.setting))
            self._column.addWidget(self.field)
        if self.field:
            self.field.setVisible(self.fold.is_open)
        if self.field and self.fold.is_open:
            self.field.set_value(value)
        names = list(value) if isinstance(value, dict | list) else []
        if self.setting == "access":
            names = [_ACCESS_IN_WORDS.get(text, text) for _, text in texts_in(as_dict(value), ())]
        elif self.setting == "state":
            inputs = self._subject.document.graph.inputs()
            names = inputs if self._title == "Inputs" else [name for name in names if name not in inputs]
        self._summary.setText("" if self.fold.is_open else ", ".join(map(str, names[:20])))


class GraphPage(Page):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._title = widgets.ElidedLabel("Graph", "heading")
        self._name = LineEditor(subject, "Name")
        self._description = TextEditor("plain", 2, "What it does", subject, empty=REMOVE)
        top = column()
        top.addLayout(_heading("graph-outline", self._title))
        top.addWidget(small("These settings are for the whole graph. Select a node to edit it."))
        top.addSpacing(2)
        for setting, editor in (("name", self._name), ("description", self._description)):
            editor.name_for_readers(f"Graph {setting}")
            editor.edited.connect(partial(subject.change_graph, setting))
            top.addWidget(editor)
        self.column.addLayout(top)
        self.column.addWidget(self.messages)
        self.column.setSpacing(8)
        section, form = partial(_Section, subject), partial(Form, assist=subject, terse=True)
        chat = {"properties": {"input": {"title": "Message from"}, "output": {"title": "Reply from"}}}
        self.sections = [
            section("Inputs", "state", "What a run asks for.", partial(KeysEditor, subject, inputs=True)),
            section(
                "State",
                "state",
                "Each node's result is already a key. Declare one for a default, to collect values, or to keep it "
                "through a conversation.",
                partial(KeysEditor, subject, inputs=False),
            ),
            section("Triggers", "triggers", triggers.HINT, partial(triggers.TriggersEditor, subject)),
            section(
                "Tools", "tools", "Your Python functions, MCP servers and graphs.", partial(SourcesEditor, subject)
            ),
            section(
                "Access",
                "access",
                "The built-in file and HTTP tools reach nothing but this folder and these hosts. A host allows only "
                "its usual ports, and https://example.com/v1 only that path.",
                lambda: form(schema_of(Access, data="Files to export"), special=self._access_editor),
            ),
            section(
                "Secrets",
                "secrets",
                "Only names are saved in the graph. Use one in a tool's arguments as {{ secrets.NAME }}.",
                partial(SecretsEditor, subject),
            ),
            section(
                "Chat",
                "chat",
                "For the chat panel and endpoint: the input that takes the message, and the output that is the reply.",
                lambda: form(chat, special=self._chat_editor),
            ),
            section(
                "Limits",
                "limits",
                "A run that reaches one fails. Cost is in US dollars.",
                lambda: form(schema_of(Limits)),
            ),
        ]
        for part in self.sections:
            self.column.addWidget(part)
            part.fold.opened.connect(lambda: self.show_problems(self._problems))
        self._problems: Sequence[Problem] = ()
        self.sections[0].fold.set_open(True)

    def _access_editor(self, name: str, schema: Schema) -> Editor | None:
        if name == "hosts":
            return HostsEditor(self.subject)
        if name == "data":
            return ListEditor(partial(LineEditor, self.subject, "Such as notes.csv", ""), "path")
        editor = LineEditor(self.subject, "None")
        choose = partial(choose_access_folder, self.subject)
        editor.accessory = small_button(
            "folder-outline", "Choose the folder", lambda: self.subject.window.spawn(choose())
        )
        return editor

    def _chat_editor(self, name: str, schema: Schema) -> Editor:
        def options() -> list[Suggestion]:
            graph = self.subject.document.graph
            return list(map(Suggestion, graph.inputs() if name == "input" else graph.outputs()))

        return Picker(self.subject, options, f"An {name} of the graph")

    def refresh(self) -> None:
        document = self.subject.document
        self._title.setText(f"Subgraph {document.scope[-1]}" if document.scope else "Graph")
        self._name.set_value(document.graph.data.get("name", REMOVE))
        self._description.set_value(document.graph.data.get("description", REMOVE))
        for section in self.sections:
            section.refresh()

    def show_problems(self, problems: Sequence[Problem]) -> None:
        self._problems = problems
        placed: dict[_Section, list[Problem]] = {section: [] for section in self.sections}
        rest: list[Problem] = []
        for problem in problems:
            section = self._section_of(problem.setting, problem.message)
            (placed[section] if section and section.fold.is_open else rest).append(problem)
        super().show_problems(rest)
        for section, found in placed.items():
            if section.field:
                section.field.messages.set_findings(by_setting(found).get(section.setting, []))
        beside = [(problem, part.field.messages) for part, found in placed.items() if part.field for problem in found]
        self.offer_remedies([*beside, *((problem, self.messages) for problem in rest)])

    def _section_of(self, setting: str | None, message: str = "") -> _Section | None:
        found = [section for section in self.sections if section.setting == (setting or "").partition(".")[0]]
        key = message.removeprefix("state.").partition(":")[0].partition(".")[0]
        return found[0 if key in self.subject.document.graph.inputs() else -1] if found else None

    def focus(self, setting: str | None = None) -> None:
        if section := self._section_of(setting):
            section.fold.set_open(True)
        (section.field if section and section.field else self._name).setFocus()


class WirePage(Page):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._about = small()
        hint = "How often it may begin another round. After that, the step leaves by its limit port, or fails."
        self._most = Field("Most rounds", NumberEditor(subject, str(DEFAULT_ROUNDS)), hint)
        self._most.edited.connect(self._change)
        self.column.setSpacing(8)
        self.column.addLayout(_heading("vector-polyline", widgets.ElidedLabel("Wire", "heading")))
        for part in (self._about, rule(), self._most):
            self.column.addWidget(part)

    @property
    def _edge(self) -> EdgeId:
        return self.subject.document.selection.edges[0]

    def _change(self, value: Any, typing: bool) -> None:
        self.subject.attempt(lambda: self.subject.document.set_edge_setting(self._edge, "max", value, typing))

    def refresh(self) -> None:
        graph, edge = self.subject.document.graph, self._edge
        port = f" by its port “{edge.port}”" if edge.port != "next" else ""
        self._about.setText(f"When “{edge.source}” leaves{port}, “{edge.target}” runs next.")
        most = graph.edges[edge].get("max", REMOVE)
        self._most.set_value(most)
        self._most.setVisible(most is not REMOVE or graph.is_on_loop(edge))

    def focus(self, setting: str | None = None) -> None:
        self._most.setFocus(Qt.FocusReason.TabFocusReason)  # This selects the old number.


class SeveralPage(Page):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._state = widgets.EmptyState("select-group", "", "")
        self.column.addSpacing(60)
        self.column.addWidget(self._state)

    def refresh(self) -> None:
        selection = self.subject.document.selection
        if selection.nodes or selection.edges:
            count, noun = (len(selection.nodes), "node") if selection.nodes else (len(selection.edges), "wire")
            hint = "Select just one to edit it. Right-click for what can be done with them all."
            self._state.set_text(f"{counted(count, noun)} selected", hint)
        else:
            self._state.set_text("A note or a frame", "Double-click it to change its text; right-click for its colour.")
