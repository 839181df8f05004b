"""Asks for one case: its inputs or turns, what is expected, and what people answer."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from stepwire.conversations import uses_conversations
from stepwire.errors import UsageError
from stepwire.evaluation.adopting import nodes_of
from stepwire.evaluation.capture import message_input_of, path_from, row_of_turns, with_files_beside
from stepwire.evaluation.cases import TURNS
from stepwire.evaluation.file import COLUMN_KINDS, beside
from stepwire.evaluation.guesses import OWN_COLUMNS
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.tables import plain_name
from stepwire.values import Json
from stepwire.values.updates import REMOVE, as_dict, as_list
from stepwire_studio import dialogs, widgets
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.forms import Assist, Field, Form, ValueEditor
from stepwire_studio.forms.base import column
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.inputs import InputsForm, declared_inputs
from stepwire_studio.forms.rows import ListEditor, MappingEditor, Row
from stepwire_studio.forms.simple import LineEditor

EXPECTED = "expected"


class _Turns(ListEditor):
    def arrange(self, row: Row, number: int) -> None:
        row.as_card(None, widgets.label(f"Turn {number + 1}", "muted"), self.remover(number))


def values_form(
    hints: Mapping[str, str], values: Mapping[str, Json], choices: Mapping[str, Json] | None = None
) -> Form:
    """A field for each name in `hints` or `values`, which takes any value or none."""

    def editor(name: str, schema: Json) -> ValueEditor:
        offered = (choices or {}).get(name)
        return ValueEditor(schema={"enum": offered} if offered else {"type": "string"}, optional=True)

    names = dict.fromkeys(values, "") | dict(hints)
    form = Form({"properties": {name: {} for name in names}}, special=editor)
    for name, field in form.fields.items():
        field.describe(name, names[name])
    form.set_value(dict(values))
    return form


def answers_form(draft: Draft, answers: Mapping[str, Json]) -> Form:
    """For the nodes that ask a person, and the agents that need approval."""
    hints, choices = {}, {}
    for path, settings, _ in nodes_of(draft.graph.data, draft.graph.folder):
        if (model := kind_of(settings.get("type")).model) and model.asks_person:
            hints[path] = "What the person answers. A list has an answer for each time."
            choices[path] = None if settings.get("schema") else as_list(settings.get("choices"))
        elif settings.get("approve"):
            hints[path], choices[path] = "Whether the person approves its calls.", ["yes", "no"]
    return values_form(hints, answers, choices)


def expected_columns(draft: Draft) -> list[str]:
    return list(dict.fromkeys(rule.text for rule in draft.file.scores.values() if rule.kind in COLUMN_KINDS))


class _CaseForm(QWidget):
    def __init__(self, draft: Draft, row: dict[str, Json], columns: Iterable[str]) -> None:
        super().__init__()
        self._draft, self._program = draft, draft.program()
        self._declared, self._message = declared_inputs(draft.graph.data), message_input_of(self._program)
        self._of_files = [name for name, key in self._program.inputs.items() if key.takes_files]
        shared = {name: value for name, value in row.items() if name in self._declared}
        rest = {name: value for name, value in row.items() if name not in shared}
        message = self._message or "message"
        given = [one if isinstance(one, dict) else {message: one} for one in as_list(rest.pop(TURNS, None))]
        turns = [self._with_paths(shared | turn, self._absolute) for turn in given or [{}]]
        layout = column(self, 14)
        self._inputs: InputsForm | _Turns = InputsForm(self._declared)
        if len(turns) > 1 or uses_conversations(self._program) or draft.graph.data.get("chat"):
            self._inputs.deleteLater()
            self._inputs = _Turns(partial(InputsForm, self._declared), "turn", {})
        self._inputs.set_value(turns if isinstance(self._inputs, _Turns) else turns[0])
        self._answers = answers_form(draft, as_dict(rest.pop("answers", None)))
        self._name = LineEditor(Assist(), "Optional")
        self._name.set_value(rest.pop("name", REMOVE))
        titles = {plain_name(title): title for title in (*(expected_columns(draft) or columns or [EXPECTED]), *rest)}
        expected = [title for title in titles.values() if title not in rest or title not in OWN_COLUMNS]
        self._expected = values_form(
            dict.fromkeys(expected, ""), {title: rest.pop(title) for title in expected if title in rest}
        )
        self._more = MappingEditor(ValueEditor, "column")
        self._more.set_value(rest)
        sections = {"Given": self._inputs, "Expected": self._expected, "People's answers": self._answers}
        for title, editor in sections.items():
            if not isinstance(editor, Form) or editor.settings:
                layout.addWidget(widgets.label(title.upper(), "section"))
                layout.addWidget(editor)
            else:
                editor.setParent(self)
                editor.hide()
        layout.addWidget(self._more)
        layout.addWidget(Field("Name", self._name))
        self.setFocusProxy(self._expected if row else self._inputs)

    @property
    def _turns(self) -> list[dict[str, Json]]:
        return list(self._inputs.value) if isinstance(self._inputs, _Turns) else [self._inputs.value]

    def row(self) -> dict[str, Json]:
        turns = [self._with_paths(turn, self._relative) for turn in self._turns]
        row = {} if self._name.value is REMOVE else {"name": self._name.value}
        row |= row_of_turns(turns, self._message) | self._more.value
        row |= {title: value for title, value in self._expected.value.items() if value != ""}
        answers = {node: answer for node, answer in self._answers.value.items() if answer != ""}
        return with_files_beside(row | ({"answers": answers} if answers else {}), self._draft.path)

    def check(self) -> None:
        if not self._turns:
            raise UsageError("Add a turn.")
        for form in self.findChildren(InputsForm):
            for name, fault in form.faults().items() if form.isVisible() else ():
                if name in form.value or name not in self._draft.file.inputs:
                    raise UsageError(fault)

    def _with_paths(self, inputs: dict[str, Json], change: Callable[[str], str]) -> dict[str, Json]:
        def changed(value: Json) -> Json:
            return (
                list(map(changed, value)) if isinstance(value, list) else change(value) if type(value) is str else value
            )

        return {name: changed(value) if name in self._of_files else value for name, value in inputs.items()}

    def _absolute(self, path: str) -> str:
        return str(beside(self._draft.path, path))

    def _relative(self, path: str) -> str:
        return path_from(self._draft.path, Path(path))


async def ask_case(
    draft: Draft, row: dict[str, Json], columns: Iterable[str], title: str, verb: str, text: str = ""
) -> dict[str, Json] | None:
    """`columns` are those that other cases have besides their inputs."""
    form = _CaseForm(draft, row, list(columns))
    dialog = FormDialog(draft.window, title, text, form, verb, form.check)
    dialog.resize(560, dialog.sizeHint().height() + 40)
    return form.row() if await dialogs.show(dialog) else None
