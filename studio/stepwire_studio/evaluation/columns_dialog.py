"""Asks which of a table's columns hold the inputs that no column is named after."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from stepwire.errors import UsageError
from stepwire_studio import dialogs
from stepwire_studio.forms import Form
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.simple import Choice, options_of


async def ask_columns(window: QWidget, file: Path, titles: list[str], inputs: list[str]) -> dict[str, str] | None:
    def check() -> None:
        if len(set(form.value.values())) < len(inputs):
            raise UsageError("Choose another column for each input.")

    options = options_of(filter(None, titles), pretty=False)
    form = Form({"properties": {name: {} for name in inputs}}, special=lambda name, schema: _wide(Choice(options)))
    form.set_value(dict(zip(inputs, filter(None, titles), strict=False)))
    for name, field in form.fields.items():
        field.describe(f"The column that holds {name}", "")
    text = f"No column of {file.name} is named after {'this input' if len(inputs) == 1 else 'these inputs'}."
    dialog = FormDialog(window, "Which column is which?", text, form, "Use the Table", check)
    return dict(form.value) if await dialogs.show(dialog) else None


def _wide(choice: Choice) -> Choice:
    choice.inline = False
    return choice
