"""The debugger's dialogs: a run's inputs, one value, and a breakpoint."""

from PySide6.QtWidgets import QWidget

from stepwire.debug.breakpoints import Breakpoint
from stepwire.errors import UsageError
from stepwire.values import Json, JsonSchema
from stepwire.values.updates import REMOVE, EditError
from stepwire_studio import dialogs
from stepwire_studio.debugger.wording import pruned
from stepwire_studio.forms import Assist, Field, Form, ValueEditor
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.inputs import InputsForm

_LARGEST_EDITED = 200_000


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
    dialog = FormDialog(parent, title, text, field, verb)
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
