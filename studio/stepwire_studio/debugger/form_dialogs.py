"""The debugger's dialogs: a run's inputs, one value, and a breakpoint."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QPushButton, QScrollArea, QSizePolicy, QWidget

from stepwire.debug.breakpoints import Breakpoint
from stepwire.errors import Failure, StepwireError, UsageError
from stepwire.graph.file import Document
from stepwire.values import Json, JsonSchema
from stepwire.values.updates import REMOVE, EditError, as_dict
from stepwire_studio import dialogs, widgets
from stepwire_studio.debugger.wording import pruned
from stepwire_studio.forms import Assist, Field, Form, ValueEditor
from stepwire_studio.forms.base import column, line
from stepwire_studio.forms.inputs import InputsForm

_LARGEST_EDITED = 200_000
_WIDTH = 460


class FormDialog(QDialog):
    """`check` raises an error for the user while the form cannot be accepted."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        text: str,
        body: QWidget,
        verb: str,
        check: Callable[[], object],
        below: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self._check = check
        self.setWindowTitle(title)
        layout = column(self, 10)
        layout.setContentsMargins(22, 20, 22, 18)
        layout.addWidget(heading := widgets.ElidedLabel(title, "heading"))
        heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)  # A long name must not widen it.
        if text:
            layout.addWidget(widgets.label(text, "muted", wrap=True))
        page = QWidget()
        inner = column(page)
        inner.addWidget(body)
        inner.addStretch()
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(page)
        # Its own hint is that of the page at its narrowest, where every text wraps.
        scroller.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        layout.addWidget(scroller, 1)
        if below:
            layout.addWidget(below)
        self._fault = widgets.label("", "error", wrap=True)
        accept, cancel = QPushButton(verb), QPushButton("Cancel", autoDefault=False)
        widgets.set_role(accept, "primary")
        accept.setDefault(True)
        accept.clicked.connect(self.accept)
        cancel.clicked.connect(self.reject)
        layout.addLayout(line(self._fault, cancel, accept, spacing=8))
        page.ensurePolished()
        height = page.heightForWidth(_WIDTH) if page.hasHeightForWidth() else page.sizeHint().height()
        scroller.setMinimumSize(_WIDTH, min(max(height + 16, 90), parent.height() - 220))
        body.setFocus()
        if isinstance(field := self.focusWidget(), QPlainTextEdit):
            field.selectAll()

    def accept(self) -> None:
        if field := QApplication.focusWidget():
            field.clearFocus()
            field.setFocus()
        try:
            self._check()
        except (StepwireError, Failure) as error:
            self._fault.setText(str(error))
        else:
            super().accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F5):
            self.accept()
        else:
            super().keyPressEvent(event)


def declared_inputs(graph: Document) -> dict[str, dict[str, Json]]:
    return {name: key for name, key in as_dict(graph.get("state")).items() if as_dict(key).get("input")}


async def ask_inputs(
    parent: QWidget,
    title: str,
    inputs: dict[str, dict[str, Json]],
    last: dict[str, Json],
    text: str = "",
    verb: str = "Run",
    below: QWidget | None = None,
) -> dict[str, Json] | None:
    """`inputs` are declarations of state keys, and `last` the values to offer. None if the user cancels."""
    form = InputsForm(inputs)
    form.offer(last)
    dialog = FormDialog(parent, title, text, form, verb, form.check, below)
    return dict(form.value) if await dialogs.show(dialog) else None


async def ask_value(parent: QWidget, title: str, text: str, value: Json, verb: str) -> Json:
    """REMOVE if the user cancels."""
    if not pruned(value, _LARGEST_EDITED)[1]:
        raise EditError("That value is too large to edit here. Open it in the state and change one of its parts.")
    field = Field("Value", editor := ValueEditor())
    field.set_value(value)
    dialog = FormDialog(parent, title, text, field, verb, lambda: None)
    dialog.resize(560, 340)
    return editor.value if await dialogs.show(dialog) else REMOVE


async def ask_breakpoint(parent: QWidget, point: Breakpoint, assist: Assist) -> Breakpoint | None:
    watching = point.when == "change"
    fields: dict[str, JsonSchema] = {
        "at" if watching else "when": {"type": "string", "title": "State key", "x-template": "expression"}
        if watching
        else {"enum": ["before", "after"], "title": "Stop"},
        "condition": {"type": "string", "title": "Only if", "x-template": "expression"},
        "hits": {"type": "integer", "title": "From this hit on", "default": 1},
        "log": {"type": "string", "title": "Log a message instead of stopping", "x-template": "text"},
    }
    fields["condition"]["description"] = "An expression, such as score < 0.5. With item or index, it stops at items."
    fields["log"]["description"] = "Such as: score is {{ score }}"
    form = Form({"properties": fields, "required": ["at", "when"]}, assist)
    form.set_value(point.model_dump(exclude_defaults=True) | {"when": point.when})

    def made() -> Breakpoint:
        if not isinstance(hits := form.value.get("hits", 1), int) or hits < 1:
            raise UsageError("The hit to start from is a whole number, from 1.")
        new = Breakpoint(**form.value | {"at": form.value["at"].strip()})
        if watching and not new.at.rpartition("/")[2].isidentifier():
            raise UsageError("Name one state key.")
        new.names()
        return new

    title = "Stop when a key changes" if watching else f"Breakpoint at {point.at}"
    return made() if await dialogs.show(FormDialog(parent, title, "", form, "Set", made)) else None
