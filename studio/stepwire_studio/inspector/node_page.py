"""The inspector's page for a node: a form made from its type's model, and what its wires add to that."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtWidgets import QLayout

from stepwire.errors import Problem
from stepwire.graph import join_wording
from stepwire.graph.editing import guesses, wiring
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import NodeKind
from stepwire.graph.node import Node, WorkNode, item_errors_key
from stepwire.graph.registry import type_names
from stepwire.graph.settings import inserting
from stepwire.values.updates import REMOVE
from stepwire_studio import widgets
from stepwire_studio.forms import Editor, Field, Form, ValueEditor, schema_of
from stepwire_studio.forms.base import Schema, column, line, rule, small
from stepwire_studio.forms.rows import ListEditor, MappingEditor, Row
from stepwire_studio.forms.simple import Choice, LineEditor, NameField
from stepwire_studio.inspector import triggers
from stepwire_studio.inspector.editor_registry import special_editor
from stepwire_studio.inspector.page import Page, by_setting
from stepwire_studio.inspector.state import KeysEditor
from stepwire_studio.inspector.subject import Subject

_IN_THE_HEADING = ("id", "title", "needs")
_ON_ITEM_ERROR = {"fail": "The step fails", "skip": "Skip it", "null": "Its result is null"}


def form_schema(model: type[Node]) -> Schema:
    """A type's own settings come before those that all types share."""
    schema = schema_of(model)
    names = sorted(schema["properties"], key=lambda name: (name in WorkNode.model_fields) + (name == "notes"))
    return schema | {"properties": {name: schema["properties"][name] for name in names}}


class _Arrival(Editor):
    def __init__(self) -> None:
        super().__init__()
        self._label = widgets.ElidedLabel()
        self._label.setMinimumHeight(24)
        self.column.addWidget(self._label)

    def show_value(self) -> None:
        number, edge = self.value
        self._label.setText(f"{number}.  {edge.source}" + (f" ({edge.port})" if edge.port != "next" else ""))


class _Arrivals(ListEditor):
    def __init__(self) -> None:
        super().__init__(_Arrival, "wire", ordered=True)
        self.adder.hide()

    def entries(self) -> list[tuple[str, Any]]:
        return [("", numbered) for numbered in enumerate(self.value, 1)]

    def arrange(self, row: Row, number: int) -> None:
        row.as_line(self.mover(number))


class _Explained(Choice):
    """A choice, with what the chosen option means beneath it."""

    inline = False
    explains_itself = True
    composite = True

    def __init__(self, options: Mapping[str, str], default: str, meaning: Callable[[str], str | None]) -> None:
        super().__init__(list(options.items()), default)
        self._meaning, self._label = meaning, small()
        self.column.addWidget(self._label)

    def show_value(self) -> None:
        super().show_value()
        widgets.show_text(self._label, self._meaning(str(self.chosen)) or "")


class NodePage(Page):
    """One page serves every node of a type, so selecting another costs no new widgets."""

    def __init__(self, subject: Subject, kind: NodeKind) -> None:
        super().__init__(subject)
        self._kind = kind
        self._name = NameField(lambda old, new: subject.document.rename_node(old, new), "Node id")
        self._title = LineEditor(subject, "Title for the card (optional)")
        self._title.edited.connect(partial(self._change, "title"))
        self._title.name_for_readers("Title")
        self.column.addLayout(self._heading())
        self.column.addWidget(rule())
        self.column.addWidget(self.messages)
        self._inputs = self._graph_inputs() if kind.role == "start" else None
        self._triggers = self._graph_triggers() if kind.role == "start" else None
        unknown: Schema = {"properties": {"type": {"enum": type_names(), "description": "Choose one to replace it."}}}
        schema: Schema = form_schema(kind.model) if kind.model else unknown | {"required": ["type"]}
        self.form = Form(
            schema,
            subject,
            special=self._editor,
            skip=_IN_THE_HEADING + ("type",) * kind.known,
        )
        self.form.changed.connect(self._change)
        self.column.addWidget(self.form)
        self._needs_default = schema.get("properties", {}).get("needs", {}).get("default", "all")
        self._join: tuple[Field, Field] | None = None
        self._strays: Field | None = None

    def _heading(self) -> QLayout:
        kind, layout = self._kind, column(spacing=6)
        tile = widgets.Glyph(kind.icon, kind.hue, 28, tile=True)
        top = line(tile, widgets.ElidedLabel(kind.label if kind.known else "Unknown", "heading"), grow=2, spacing=8)
        top.addSpacing(4)
        top.addWidget(widgets.label("id", "muted"))
        top.addWidget(self._name, 1)
        layout.addLayout(top)
        layout.addWidget(small(kind.description))
        layout.addWidget(self._title)
        return layout

    def _editor(self, name: str, schema: Schema) -> Editor | None:
        if name == "on_item_error":
            return _Explained(_ON_ITEM_ERROR, schema["default"], self._explain_item_errors)
        return special_editor(self.subject, name, schema)

    def _explain_item_errors(self, chosen: str) -> str:
        if chosen == "fail":
            return ""
        return (
            f"The other items go on. Later nodes read the failures as {inserting(item_errors_key(self.subject.node))}."
        )

    def _graph_inputs(self) -> Field:
        field = Field("Inputs", KeysEditor(self.subject, inputs=True), "What a run asks for. Any node can read them.")
        field.edited.connect(partial(self.subject.change_graph, "state"))
        self.column.addWidget(field)
        return field

    def _graph_triggers(self) -> Field:
        field = Field("Triggers", triggers.TriggersEditor(self.subject), triggers.HINT)
        field.edited.connect(partial(self.subject.change_graph, "triggers"))
        self.column.addWidget(field)
        return field

    def _change(self, name: str, value: Any, typing: bool) -> None:
        self.subject.attempt(partial(self._apply, name, value, typing))

    def _apply(self, name: str, value: Any, typing: bool) -> None:
        document, node = self.subject.document, self.subject.node
        if typing:
            document.set_setting(node, name, value, merge=True)
            return
        with document.gesture(f"Change {name} of {node}"):
            document.set_setting(node, name, value)
            needed = [other for other in self.form.settings if self._comes_into_play(other, name)]
            for other, text in guesses.texts_now_needed(document.graph, node, needed).items() if needed else ():
                document.set_setting(node, other, text)

    def _comes_into_play(self, setting: str, changed: str) -> bool:
        """Whether a text that is not an advanced setting matters because of the one that was just changed."""
        schema = self.form.settings[setting]
        is_main_text = schema.get("x-editor") == "prompt" and not schema.get("x-advanced")
        return is_main_text and changed in schema.get("x-shown_when", ()) and self.form.matters(setting)

    def refresh(self) -> None:
        subject, settings = self.subject, self.subject.settings
        self._name.show_name(subject.node)
        self._title.set_value(settings.get("title", REMOVE))
        if self._inputs:
            self._inputs.set_value(subject.document.graph.data.get("state", REMOVE))
        if self._triggers:
            self._triggers.setVisible(not subject.document.scope)  # A subgraph's triggers never fire.
            self._triggers.set_value(subject.document.graph.data.get("triggers", REMOVE))
        self.form.set_value(settings)
        self._show_join(wiring.awaited_wires(subject.document.graph, subject.node))
        self._show_strays({name: value for name, value in settings.items() if self._is_stray(name)})

    def _is_stray(self, name: str) -> bool:
        """Whether the file gives the node a setting that its type does not have."""
        return name not in self.form.settings and name not in (*_IN_THE_HEADING, "type")

    def _show_join(self, wires: list[EdgeId]) -> None:
        subject = self.subject
        if len(wires) > 1 and not self._join:
            order = Field("Incoming wires", _Arrivals(), "It waits for them all, and takes them in this order.")
            order.edited.connect(lambda wires: subject.attempt(partial(self._order, wires)))
            choice = _Explained(join_wording.CHOICES, self._needs_default, join_wording.EXPLANATIONS.get)
            needs = Field(join_wording.LABEL, choice, join_wording.HINT)
            needs.edited.connect(
                lambda value: self._change("needs", REMOVE if value == self._needs_default else value, False)
            )
            self._join = order, needs
            for field in self._join:
                self.form.add_before_more(field)
        for field, value in zip(self._join or (), (list(wires), subject.settings.get("needs", REMOVE)), strict=False):
            field.setVisible(len(wires) > 1 or (isinstance(field.editor, _Explained) and value is not REMOVE))
            field.set_value(value)

    def _order(self, wires: list[EdgeId]) -> None:
        document, node = self.subject.document, self.subject.node
        document.order_inputs(node, list(dict.fromkeys([*wires, *document.graph.incoming(node)])))

    def _show_strays(self, strays: dict[str, Any]) -> None:
        if strays and not self._strays:
            editor = MappingEditor(partial(ValueEditor, self.subject), "setting")
            title = "Unknown settings" if self._kind.known else "Settings"
            self._strays = Field(title, editor, "Kept as they are in the file, until you mend or remove them.")
            self._strays.edited.connect(self._change_strays)
            self.column.insertWidget(self.column.indexOf(self.form) + (not self._kind.known), self._strays)
        if self._strays:
            self._strays.setVisible(bool(strays))
            self._strays.set_value(strays)

    def _change_strays(self, strays: dict[str, Any], typing: bool) -> None:
        document, node, settings = self.subject.document, self.subject.node, self.subject.settings

        def apply() -> None:
            with document.gesture(f"Change {node}", ("strays", node) if typing else None):
                for name in (*filter(self._is_stray, settings), *strays):
                    document.set_setting(node, name, strays.get(name, REMOVE))

        self.subject.attempt(apply)

    def show_problems(self, problems: Sequence[Problem]) -> None:
        if self._triggers and isinstance(editor := self._triggers.editor, triggers.TriggersEditor):
            problems = editor.show_problems(problems)
        super().show_problems([problem for problem in problems if problem.setting not in self.form.settings])
        self.form.set_problems(
            {name: found for name, found in by_setting(problems).items() if name in self.form.settings}
        )
        fields = ((problem, self.form.fields.get(problem.setting or "")) for problem in problems)
        self.offer_remedies([(problem, field.messages if field else self.messages) for problem, field in fields])

    def focus(self, setting: str | None = None) -> None:
        if setting and self._triggers and setting.startswith("triggers."):
            self._triggers.setFocus()
            return
        if setting and self._strays and self._is_stray(setting):
            names = [field for field in self._strays.findChildren(NameField) if field.name == setting]
            (names[0] if names else self._strays).setFocus()
            return
        shown = [field for field in self.form.fields.values() if not field.isHidden() and not field.editor.chooses]
        field = self.form.reveal(setting or "") or (
            None if setting == "id" else self._inputs or next(iter(shown), None)
        )
        (field or self._name).setFocus()
