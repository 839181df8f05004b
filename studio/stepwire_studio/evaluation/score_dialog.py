"""Asks for one score: its kind, what that kind needs, and a name."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from PySide6.QtWidgets import QWidget

from stepwire.errors import UsageError
from stepwire.evaluation.capture import path_from
from stepwire.evaluation.facts import NAMES
from stepwire.evaluation.file import COLUMN_KINDS, SCORE_KINDS, ScoreRule
from stepwire.evaluation.guesses import spare_columns
from stepwire.evaluation.judge import require_a_judge
from stepwire.evaluation.results import Case
from stepwire.evaluation.rules import checked_rule
from stepwire.graph.checks.available import Name
from stepwire.graph.templates import ENVIRONMENT
from stepwire.graph.validation import validated
from stepwire.values import Json
from stepwire.values.updates import REMOVE, as_dict, numbered_name
from stepwire_studio import dialogs
from stepwire_studio.evaluation import wording
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.evaluation.model_picker import AnyModelPicker
from stepwire_studio.forms import Assist, Editor, Field, Form
from stepwire_studio.forms.base import Schema, column, discard, small_button
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.simple import Choice, LineEditor, Picker
from stepwire_studio.forms.suggestions import Suggestion

_COLUMN = "The column with the right answer"
_MAIN_SETTING: dict[str, Schema] = {
    "match": {"title": _COLUMN, "description": "The output must equal it. Case and spacing do not count."},
    "contains": {"title": _COLUMN, "description": "The output must have it, as whole words: 7 is not in 76."},
    "close_to": {"title": _COLUMN, "description": "Gives a number from 0 to 1, from a model on this machine."},
    "judge": {
        "title": "What must be true",
        "description": "Such as: The reply is polite, and agrees with {{ case.expected }}.",
        "x-template": "text",
        "x-editor": "text",
    },
    "mark": {"title": "What to ask yourself", "description": "Mark each cell in the grid with Y or N."},
    "that": {
        "title": "Expression",
        "description": "Such as: outputs.answer | length < 200, or: 'shop.refund' not in tools",
        "x-template": "expression",
    },
    "python": {
        "title": "Function",
        "description": "Such as scores.py:is_valid. It takes outputs, case and the like by name, and gives 0 to 1.",
    },
}
_OTHER_SETTINGS: dict[str, tuple[Sequence[str], Schema]] = {
    "output": (COLUMN_KINDS, {"type": "string", "title": "The output to compare"}),
    "model": (("judge",), {"type": "string", "title": "The judge's model"}),
    "at_least": (
        ("close_to", "that", "python"),
        {"type": "number", "title": "Pass from", "description": "Turns a number into a pass or a fail."},
    ),
}
_NAMES = {"match": "right", "contains": "right", "close_to": "close", "judge": "judged", "mark": "marked"}


class _ScoreForm(QWidget):
    def __init__(self, draft: Draft, cases: Sequence[Case], name: str | None, rule: dict[str, Json]) -> None:
        super().__init__()
        self._draft, self._cases, self._old_name, self._program = draft, cases, name, draft.program()
        self._columns = spare_columns(cases)
        self._outputs = list(dict.fromkeys(name for node in self._program.nodes for name in node.graph_outputs()))
        self._assist = Assist(self._names, ENVIRONMENT.filters)
        self._values, self._form = dict(rule), Form({})
        self._kind = Choice([(kind, label) for kind, (label, _, _) in wording.SCORE_KINDS.items()])
        self._kind.inline = False
        self._kind.set_value(next(kind for kind in SCORE_KINDS if kind in rule))
        self._kind.edited.connect(self._show_kind)
        self._name = LineEditor(self._assist, empty="")
        self._name.set_value(name or "")
        self._layout = column(self, 14)
        for part in (Field("Kind", self._kind), self._form, Field("Name", self._name)):
            self._layout.addWidget(part)
        self.setFocusProxy(self._kind)
        self._show_kind()

    @property
    def name(self) -> str:
        return str(self._name.value).strip() or self._name.field.placeholderText()

    @property
    def rule(self) -> dict[str, Json]:
        return {name: value for name, value in self._form.value.items() if name in self._form.settings}

    def check(self) -> None:
        if not str(self.rule.get(self._kind.value, "")).strip():
            raise UsageError(f"Fill in “{_MAIN_SETTING[self._kind.value]['title']}”.")
        if self.name != self._old_name and self.name in self._draft.file.scores:
            raise UsageError(f"There is already a score called “{self.name}”.")
        rule = validated(ScoreRule, self.rule)
        if rule.kind == "judge":
            require_a_judge(rule.model)
        if self._cases:
            checked_rule(rule, self._cases, [self._program], self._draft.path)

    def _show_kind(self) -> None:
        kind, self._values = self._kind.value, self._values | as_dict(self._form.value)
        if kind in COLUMN_KINDS:  # These kinds share their column.
            shown = [value for name, value in self._form.value.items() if name in COLUMN_KINDS]
            self._values[kind] = next(filter(None, (*shown, self._values.get(kind), *self._columns)), "")
        settings = {kind: {"type": "string"} | _MAIN_SETTING[kind]}
        settings |= {name: schema for name, (kinds, schema) in _OTHER_SETTINGS.items() if kind in kinds}
        if len(self._outputs) < 2 and "output" not in self._values:
            settings.pop("output", None)
        form = Form({"properties": settings, "required": [kind]}, self._assist, special=self._editor)
        form.set_value({name: value for name, value in self._values.items() if name in settings})
        self._layout.replaceWidget(self._form, form)
        discard(self._form)
        self._form = form
        for before, after in pairwise((self._kind, *(field.editor for field in form.fields.values()), self._name)):
            QWidget.setTabOrder(before.focusProxy() or before, after.focusProxy() or after)
        self._name.field.setPlaceholderText(numbered_name(_NAMES.get(kind, "passes"), self._draft.file.scores))

    def _editor(self, name: str, schema: Schema) -> Editor | None:
        if name in COLUMN_KINDS:
            return Picker(self._assist, partial(map, Suggestion, self._columns), "A column of the cases", "")
        if name == "output":
            return Picker(self._assist, partial(map, Suggestion, self._outputs), "The one named like the column")
        if name == "python":
            editor = LineEditor(self._assist, "scores.py:is_valid", "")
            editor.accessory = small_button("folder-open-outline", "Choose the file", partial(self._browse, editor))
            return editor
        return AnyModelPicker(self._draft.window) if name == "model" else None

    def _browse(self, editor: LineEditor) -> None:
        async def choose() -> None:
            if file := await dialogs.choose_open(self, "Choose the file", "Python (*.py)", self._draft.path.parent):
                editor.commit(f"{path_from(self._draft.path, file)}:")
                editor.setFocus()
                editor.field.end(False)

        self._draft.window.spawn(choose())

    def _names(self) -> list[Name]:
        titles = dict.fromkeys(title for case in self._cases[:1] for title in case.row)
        fields = [("outputs", name, "output") for name in self._outputs] + [("case", one, "column") for one in titles]
        own = [
            Name(f"{of}.{name}" if name.isidentifier() else f"{of}[{name!r}]", "", kind) for of, name, kind in fields
        ]
        return own + [Name(name, "", about) for name, about in NAMES.items()]


async def ask_score(draft: Draft, cases: Sequence[Case], name: str | None, rule: Any = REMOVE, text: str = "") -> None:
    """Add a score, beginning with `rule`; or change the one of this name."""
    form = _ScoreForm(draft, cases, name, as_dict(draft.data["scores"][name] if name else rule) or {"judge": ""})
    title, verb = ("Change the score", "Save") if name else ("Add a score", "Add")
    dialog = FormDialog(draft.window, title, text, form, verb, form.check)
    dialog.resize(540, 470)
    if await dialogs.show(dialog):
        draft.set_score(name, form.name, form.rule)
