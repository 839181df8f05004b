"""Asks for variants: one with other settings, made in the inspector's own editors, or several on another model."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QWidget

from stepwire.errors import UsageError, counted
from stepwire.evaluation.adopting import PlacedNode, changed_settings, model_setting, nodes_of, with_model
from stepwire.evaluation.file import Variant
from stepwire.evaluation.variants import apply_variant, varied_program
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import ONLY_DESCRIPTIVE
from stepwire.settings import model_label
from stepwire.values.updates import REMOVE, EditError, numbered_name
from stepwire_studio import dialogs, inspector, theme, widgets
from stepwire_studio.document import Document
from stepwire_studio.evaluation.draft import Draft, renamed
from stepwire_studio.evaluation.model_picker import AnyModelPicker
from stepwire_studio.forms import Assist, Editor, Field, Form
from stepwire_studio.forms.base import Schema, column, discard, line, link, small
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.form import title_of
from stepwire_studio.forms.simple import Combo, LineEditor
from stepwire_studio.inspector.editor_registry import special_editor
from stepwire_studio.inspector.node_page import form_schema
from stepwire_studio.inspector.subject import Subject
from stepwire_studio.settings.models import ModelPicker

_NOT_VARIED = ("id", "type", "needs", *ONLY_DESCRIPTIVE)
_ONLY_SETTINGS = "A variant changes only nodes' settings. This would change wires or state, so do it on the canvas."


class _Trial(Subject):
    """Gives the inspector's editors a copy of the graph to change."""

    shares_undo = False

    def __init__(self, draft: Draft, node: PlacedNode, copy: Document) -> None:
        super().__init__(draft.window)
        self.tab, self.node, self._path, self._copy = draft.tab, node.path.rpartition("/")[2], node.path, copy
        real = inspector.of(draft.window).inspector.subject
        self.last_run, self.server_tools = real.last_run, real.server_tools

    @property
    def document(self) -> Document:
        return self._copy

    def last_state(self) -> Mapping[str, Any] | None:
        return self.last_run(self.tab, self._path)


class _VariantForm(QWidget):
    def __init__(self, draft: Draft, name: str | None, variant: Variant) -> None:
        super().__init__()
        self._draft, self._old_name, self._changes = draft, name, dict(variant.nodes)
        placed = nodes_of(draft.graph.data, draft.graph.folder)
        self._nodes = {node.path: node for node in placed if _has_settings(node)}
        if not self._nodes:
            raise EditError("The graph has no node with settings yet. Add one on the canvas.")
        self._changes = {path: settings for path, settings in self._changes.items() if path in self._nodes}
        self._name, self._model = LineEditor(Assist(), empty=""), ModelPicker(Assist())
        self._name.set_value(name or "")
        self._model.set_value(variant.model or REMOVE)
        self._chooser, self._summary, self._form = Combo(), small(), Form({})
        self._chooser.setAccessibleName("Node")
        for path, node in self._nodes.items():
            kind = kind_of(node.settings.get("type"))
            self._chooser.addItem(
                theme.icon(kind.icon, kind.hue), f"{path}  {node.settings.get('title', '')}".strip(), path
            )
        self._chooser.activated.connect(self._show_node)
        self._reset = link("As in the graph", self._reset_node, "undo")
        self._layout = column(self, 12)
        top = line(Field("Name", self._name), spacing=12)
        top.addWidget(Field("Model, for nodes that name none", self._model), 1)
        self._layout.addLayout(top)
        self._layout.addLayout(line(widgets.label("Node", "strong"), self._chooser, self._reset, grow=1, spacing=10))
        self._layout.addWidget(self._summary)
        self._layout.addWidget(self._form)
        asking = [path for path, node in self._nodes.items() if model_setting(node.settings)]
        working = [path for path, node in self._nodes.items() if not kind_of(node.settings.get("type")).role]
        selected = [path for path in map(draft.graph.address, draft.graph.selection.nodes) if path in working]
        likeliest = [*self._changes, *selected, *asking, *working, *self._nodes][0]
        self._chooser.setCurrentIndex(self._chooser.findData(likeliest))
        self._show_node()

    @property
    def name(self) -> str:
        return str(self._name.value).strip() or self._name.field.placeholderText()

    @property
    def variant(self) -> Variant:
        graph, variant = self._draft.graph, Variant(nodes=self._changes)
        model = "" if self._model.value is REMOVE else str(self._model.value).strip()
        return with_model(graph.data, graph.folder, variant, model) if model else variant

    def check(self) -> None:
        if self.name != self._old_name and self.name in self._draft.variants:
            raise UsageError(f"There is already a variant called “{self.name}”.")
        if not self._old_name and self.variant == Variant() and Variant() in self._draft.variants.values():
            raise UsageError("Change a setting or choose a model.")
        varied_program(self._draft.program(), self.variant)

    def _show_node(self) -> None:
        node = self._nodes[self._chooser.currentData()]
        prefix = node.path.removesuffix(node.path.rpartition("/")[2])
        siblings = {
            name: self._changes[prefix + name] for name in node.level.graph.nodes if prefix + name in self._changes
        }
        copy = Document(apply_variant(node.level.graph.data, Variant(nodes=siblings)), folder=node.level.folder)
        subject, model = _Trial(self._draft, node, copy), kind_of(node.settings.get("type")).model
        assert model
        form = Form(form_schema(model), subject, special=partial(_editor, subject), skip=_NOT_VARIED)
        for part in (copy, subject):
            part.setParent(form)
        form.set_value(subject.settings)
        form.changed.connect(lambda name, value: subject.attempt(partial(copy.set_setting, subject.node, name, value)))
        subject.stale.connect(lambda: form.set_value(subject.settings))
        settled = QTimer(form, singleShot=True, interval=0)  # One edit may be several changes.
        settled.timeout.connect(partial(self._take, node, prefix, subject))
        copy.changed.connect(lambda: settled.start())
        self._layout.replaceWidget(self._form, form)
        discard(self._form)
        self._form = form
        fields = [field for field in form.fields.values() if not field.isHidden() and not field.editor.chooses]
        self.setFocusProxy(fields[0] if fields else self._chooser)
        self._describe()

    def _take(self, node: PlacedNode, prefix: str, subject: _Trial) -> None:
        before, after = node.level.graph.nodes, subject.document.graph.nodes
        old, new = (graph.data | {"nodes": list(graph.nodes)} for graph in (node.level.graph, subject.document.graph))
        if old != new:
            self._refuse()
            return
        for name in before:
            self._changes[prefix + name] = changed_settings(before[name], after[name])
        self._changes = {path: settings for path, settings in self._changes.items() if settings}
        subject.forget()
        self._form.set_value(subject.settings)
        self._describe()

    def _refuse(self) -> None:
        self._show_node()
        self._summary.setText(_ONLY_SETTINGS)
        widgets.set_role(self._summary, "error")

    def _reset_node(self) -> None:
        self._changes.pop(self._chooser.currentData(), None)
        self._show_node()

    def _describe(self) -> None:
        titles = {path: self._titles(path) for path in self._changes}
        changed = [f"{', '.join(names)} of {path}" for path, names in titles.items()]
        self._summary.setText(f"Changed: {'; '.join(changed)}." if changed else "Edit what should differ.")
        widgets.set_role(self._summary, "muted")
        self._reset.setEnabled(self._chooser.currentData() in self._changes)
        setting = next((name for names in titles.values() for name in names), "variant").replace(" ", "_")
        self._name.field.setPlaceholderText(numbered_name(f"new_{setting}", self._draft.variants))

    def _titles(self, path: str) -> list[str]:
        """Of the node's changed settings, as the form has them."""
        model = kind_of(self._nodes[path].settings.get("type")).model
        assert model
        schemas = form_schema(model)["properties"]
        return [title_of(name, schemas.get(name, {})).lower() for name in self._changes[path]]


def _has_settings(node: PlacedNode) -> bool:
    model = kind_of(node.settings.get("type")).model
    return model is not None and bool(form_schema(model)["properties"].keys() - _NOT_VARIED)


def _editor(subject: Subject, name: str, schema: Schema) -> Editor | None:
    """A prompt gets the plain editor, since the workbench would change the graph itself."""
    return None if schema.get("x-editor") == "prompt" else special_editor(subject, name, schema)


async def ask_variant(draft: Draft, name: str | None = None, like: Variant | None = None) -> None:
    """Add a variant, or change the one of this name."""
    form = _VariantForm(draft, name, draft.variants[name] if name else like or Variant())
    title, verb = ("Change the variant", "Save") if name else ("Try other settings", "Add")
    dialog = FormDialog(
        draft.window, title, "The graph stays as it is until you adopt the variant.", form, verb, form.check
    )
    dialog.resize(640, draft.window.height() - 100)
    if await dialogs.show(dialog):
        draft.set_variants(renamed(draft.variants, name, form.name) | {form.name: form.variant})


async def ask_model(draft: Draft) -> None:
    """Add a variant on another model, or one for each variant that there is."""

    def model() -> str:
        if picker.value is REMOVE or not picker.value.strip():
            raise UsageError("Choose a model, or type its name.")
        return str(picker.value).strip()

    picker, graph = AnyModelPicker(draft.window), draft.graph
    field = Field("Model", picker)
    field.set_value(REMOVE)
    picker.field.setPlaceholderText("A profile, or a name such as openai/gpt-4o-mini")
    bases = {name: variant for name, variant in draft.variants.items() if not _names_a_model(variant)} or {
        "": Variant()
    }
    if each := QCheckBox(f"Try it with each of {counted(len(bases), 'variant')}") if len(bases) > 1 else None:
        each.setChecked(True)
    text = "It answers in place of the default model."
    if not await dialogs.show(FormDialog(draft.window, "Try another model", text, field, "Add", model, each)):
        return
    variants, label = dict(draft.variants), model_label(model()).rpartition("/")[2]
    for name, base in bases.items() if not each or each.isChecked() else [("", Variant())]:
        variant = with_model(graph.data, graph.folder, base, model())
        if variant not in variants.values():
            variants[numbered_name(f"{name} + {label}" if base.nodes else label, variants)] = variant
    draft.set_variants(variants)


def _names_a_model(variant: Variant) -> bool:
    return bool(variant.model) or any(settings.get("model") for settings in variant.nodes.values())
