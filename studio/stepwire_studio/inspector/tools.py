"""Choosing tools, and giving one its arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from stepwire.graph.editing import guesses
from stepwire.services.tools.catalog import is_template
from stepwire.services.tools.tool import allowed
from stepwire.values.updates import REMOVE, as_dict, as_list, with_value
from stepwire_studio import widgets
from stepwire_studio.forms import Editor, Field, ValueEditor
from stepwire_studio.forms.base import Disclosure, Schema, column, discard, link, menu_under, small
from stepwire_studio.forms.form import simplified
from stepwire_studio.forms.rows import ListEditor, MappingEditor
from stepwire_studio.forms.simple import Picker
from stepwire_studio.forms.suggestions import Suggestion
from stepwire_studio.inspector.files import FolderRow
from stepwire_studio.inspector.sources import offer_sources
from stepwire_studio.inspector.subject import Subject


def _suggestions(subject: Subject, *, patterns: bool = False) -> list[Suggestion]:
    subject.forget()
    sources = [name for name, source in subject.sources().items() if patterns and not source.graph]
    whole = [Suggestion(f"{name}.*", f"Every tool of {name}") for name in sources]
    return whole + [Suggestion(tool.name, tool.description) for tool in subject.tools().values()]


def tools_among(subject: Subject, setting: str) -> list[Suggestion]:
    """Those that another setting of the node names."""
    given = [str(name) for name in as_list(subject.settings.get(setting))]
    return [option for option in _suggestions(subject, patterns=True) if allowed(option.text, given)]


def tool_parameters(subject: Subject) -> Schema | None:
    tool = subject.tools().get(subject.tool)
    return simplified(tool.parameters, as_dict(tool.parameters.get("$defs"))) if tool else None


class ToolName(Picker):
    takes_best_match = True


class _GraphLinks(QWidget):
    """A way into each graph among a node's tools."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject, self._column = subject, column(self, 2)
        self._links: dict[str, QWidget] = {}

    def show_for(self, tools: list[Any]) -> None:
        sources, named = self._subject.sources(), [str(tool) for tool in tools]
        graphs = [name for name, source in sources.items() if source.graph and allowed(name, named)]
        if graphs != list(self._links):
            while self._links:
                discard(self._links.popitem()[1])
            for name in graphs:
                self._links[name] = button = link(f"Open {name}", partial(self._enter, name), "arrow-right-bottom")
                button.setProperty("navigates", True)
                self._column.addWidget(button)
        self.setVisible(bool(graphs))

    def _enter(self, tool: str) -> None:
        document = self._subject.document
        document.enter((*document.scope, self._subject.node, tool))


class ToolPicker(ToolName):
    composite = True
    explains_itself = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, partial(_suggestions, subject), "Choose a tool", "")
        self._subject = subject
        self._about = small()
        offer = partial(offer_sources, subject, take=self.pick)
        self._more = link("Add your own tools", lambda: menu_under(self._more, offer))
        self.column.setSpacing(4)
        self._folder, self._graphs = FolderRow(subject), _GraphLinks(subject)
        for part in (self._about, self._folder, self._graphs, self._more):
            self.column.addWidget(part)
        self.field.editingFinished.connect(self._typed_out)

    def _typed_out(self) -> None:
        if self.field.isModified() and self.field.text() in self._subject.tools():
            self.pick(self.field.text())

    def show_value(self) -> None:
        super().show_value()
        name = self.field.text()
        if tool := self._subject.tools().get(name):
            about = tool.description.partition("\n\n")[0][:300]
        else:
            about = "It is chosen when the step runs, from those that are allowed." if is_template(name) else ""
        self.chooses = bool(tool and tool.parameters.get("properties"))  # Its arguments are then what one types.
        widgets.show_text(self._about, " ".join(about.split()))
        self._folder.show_for([name])
        self._graphs.show_for([name])

    def pick(self, name: str) -> None:
        """Arguments that the new tool does not take go with the old one, and those that it needs start filled."""
        document, node = self._subject.document, self._subject.node
        self.field.setModified(False)
        with document.gesture(f"Change the tool of {node}"):
            super().pick(name)
            setting = self._subject.setting_for("arguments")
            parameters, args = tool_parameters(self._subject), self._subject.settings.get(setting)
            if parameters and isinstance(args, dict) and parameters.get("additionalProperties") is not True:
                kept = {key: value for key, value in args.items() if key in parameters.get("properties", ())}
                document.set_setting(
                    node, setting, guesses.likely_arguments(document.graph, node, parameters) | kept or REMOVE
                )


class ToolList(ListEditor):
    """`among` names the setting whose tools are the only ones on offer."""

    def __init__(self, subject: Subject, *, patterns: bool, among: str | None = None) -> None:
        super().__init__(partial(ToolName, subject, self._options, "Choose a tool", ""), "tool")
        self._subject, self._patterns, self._among = subject, patterns, among
        self._folder, self._graphs = FolderRow(subject), _GraphLinks(subject)
        for part in (self._folder, self._graphs):
            self.column.insertWidget(self.column.indexOf(self.adder), part)

    def show_value(self) -> None:
        super().show_value()
        for part in (self._folder, self._graphs):
            part.show_for([] if self._among else as_list(self.value))

    def _options(self) -> list[Suggestion]:
        subject = self._subject
        return tools_among(subject, self._among) if self._among else _suggestions(subject, patterns=self._patterns)

    def add(self) -> None:
        menu_under(self.adder, self._offer)

    def _offer(self, menu: QMenu) -> None:
        for name, about in self._options():
            if name not in as_list(self.value):
                menu.addAction(widgets.literal(name), partial(self._take, name)).setToolTip(widgets.tooltip(about))
        if not self._among:
            menu.addSeparator()
            offer_sources(self._subject, menu, self._take)

    def _take(self, name: str) -> None:
        self.commit([*as_list(self.value), name])


class ArgumentsEditor(Editor):
    """A typed field for each parameter of a tool or a subgraph. Any other argument stays in view as a named value."""

    takes = (dict,)
    composite = True
    explains_itself = True

    def __init__(self, subject: Subject, find: Callable[[], Schema | None], if_none: str) -> None:
        super().__init__()
        self._subject, self._find = subject, find
        self._parameters: Schema | None = None
        self.fields: dict[str, Field] = {}
        self._required_list, self._optional_list = column(spacing=8), column(spacing=8)
        self._optional = Disclosure("")
        self._optional.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._optional.opened.connect(lambda: self.show_value())
        self._others = MappingEditor(partial(ValueEditor, subject, templates=True), "argument")
        self._others.edited.connect(self._others_changed)
        self._none = small(if_none)
        self._as_one = link("Take them all from one value", partial(self.commit, ""), "code-braces")
        self.column.addLayout(self._required_list)
        self.column.addWidget(self._optional)
        self.column.addLayout(self._optional_list)
        for part in (self._others, self._none, self._as_one):
            self.column.addWidget(part)

    def name_for_readers(self, name: str) -> None:
        self.setAccessibleName(name)

    def show_value(self) -> None:
        tool, args = self._subject.tool, as_dict(self.value)
        if (parameters := self._find()) != self._parameters:
            self._parameters = parameters
            self._build(parameters or {})
        for name, field in self.fields.items():
            field.set_value(args.get(name, REMOVE))
        self._show_what_is_needed(args)
        others = {name: value for name, value in args.items() if name not in self.fields}
        is_open = parameters is None or parameters.get("additionalProperties") is True
        self._others.set_value(others)
        self._others.setVisible(is_open or bool(others))
        self._none.setVisible(not (is_open or others or self.fields))
        self._as_one.setVisible(is_template(tool) and not args)
        self.setFocusProxy(next((field for field in self.fields.values() if not field.isHidden()), self._others))

    def _show_what_is_needed(self, args: dict[str, Any]) -> None:
        """Unused optional arguments fold away, so that the problems beneath stay in view."""
        required = as_list(as_dict(self._parameters).get("required"))
        spare = [name for name in self.fields if name not in required and name not in args]
        folds = bool(required) and len(spare) > 1
        source = self._subject.sources().get(self._subject.tool.partition(".")[0])
        for name, field in self.fields.items():
            in_use = field.isAncestorOf(QApplication.focusWidget() or self)
            field.setVisible(not folds or self._optional.is_open or name not in spare or in_use)
            # The checks start no server, so only the studio knows what its tools need.
            lacking = source and source.mcp and name in required and name not in args
            field.messages.set_findings([("warning", "The tool needs this.")] if lacking else [])
        self._optional.setText(f"Optional arguments ({len(spare)})")
        self._optional.setVisible(folds)

    def _build(self, parameters: Schema) -> None:
        while self.fields:
            discard(self.fields.popitem()[1])
        for name, schema in as_dict(parameters.get("properties")).items():
            editor = ValueEditor(self._subject, schema, templates=True, optional=True)
            required = name in as_list(parameters.get("required"))
            title = name if required else f"{name} (optional)"
            self.fields[name] = field = Field(title, editor, str(schema.get("description", ""))[:200], plain=True)
            field.edited.connect(partial(self._changed, name))
            (self._required_list if required else self._optional_list).addWidget(field)

    def _changed(self, name: str, value: Any, typing: bool) -> None:
        self.commit(with_value(as_dict(self.value), name, value), typing)

    def _others_changed(self, others: dict[str, Any], typing: bool) -> None:
        self.commit(
            {name: value for name, value in as_dict(self.value).items() if name in self.fields} | others, typing
        )
