"""The form in which a person answers a question, or changes the arguments of a call."""

from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit, QWidget

from stepwire.values import Json
from stepwire.values.forms import Misfit, as_filled, fields_of, misfits
from stepwire.values.updates import REMOVE, as_dict
from stepwire_studio.forms.base import Assist, Editor, Schema, column
from stepwire_studio.forms.form import Form, simplified
from stepwire_studio.forms.simple import Choice, NumberEditor, options_of

_WHOLE = "answer"
"""The name of the one field of a form whose schema has none."""


class AnswerForm(QWidget):
    """It flags what does not fit beside each field: at first, and again as the person types."""

    def __init__(self, schema: Schema, filled: Json, title: str = "Answer") -> None:
        super().__init__()
        self._schema, self.is_edited = schema, False
        shown = simplified(schema, as_dict(schema.get("$defs")))
        self._has_fields = bool(fields_of(shown))
        value = as_filled(filled, schema)
        if not self._has_fields:
            shown = {"properties": {_WHOLE: {"title": title} | shown}, "required": [_WHOLE]}
            value = {} if value is None else {_WHOLE: value}
        unticked = {name: False for name in shown.get("required", ()) if _is_switch(fields_of(shown).get(name, {}))}
        self.form = Form(shown, special=_editor)
        self.form.set_value(unticked | as_dict(value))
        self.form.edited.connect(self._edited)
        self.form.column.addStretch()  # Spare height would otherwise go between a label and its box.
        column(self).addWidget(self.form)
        self._flags_missing = filled is not None
        """A blank form does not greet the person with errors."""
        self._flag()

    @property
    def value(self) -> Json:
        values = as_dict(self.form.value)
        if not self._has_fields:
            return values.get(_WHOLE, "")
        return {name: value for name, value in values.items() if value is not REMOVE}

    def check(self) -> list[Misfit]:
        """Puts the cursor in the first field that does not fit."""
        self._flags_missing = True
        if found := self._flag():
            self.focus_first()
        return found

    def focus_first(self) -> None:
        """The first field that needs mending, or else the first of all. Typing replaces what it holds."""
        fields = self.form.fields.values()
        next((field for field in fields if field.messages.findings), next(iter(fields))).setFocus()
        if isinstance(box := self.focusWidget() or QApplication.focusWidget(), QLineEdit | QPlainTextEdit):
            box.selectAll()

    def _edited(self) -> None:
        self.is_edited = True
        self._flag()

    def _flag(self) -> list[Misfit]:
        found = misfits(self.value, self._schema)
        findings: dict[str, list[tuple[str, str]]] = {}
        for misfit in found:
            name, *inside = misfit.path if self._has_fields and misfit.path else (_WHOLE, *misfit.path)
            if self._flags_missing or name in self.form.value:
                findings.setdefault(str(name), []).append(("error", str(Misfit(tuple(inside), misfit.fault))))
        self.form.set_problems(findings)
        return found


def _is_switch(schema: Schema) -> bool:
    return schema.get("type") == "boolean"


def _editor(name: str, schema: Schema) -> Editor | None:
    """Each is as wide as the form. Options are spelt as the schema has them, and typing a letter picks one."""
    editor: Editor
    if "enum" in schema:
        editor = Choice(options_of(schema["enum"], pretty=False))
    elif schema.get("type") in ("number", "integer"):
        editor = NumberEditor(Assist())
    else:
        return None
    editor.inline = False
    return editor
