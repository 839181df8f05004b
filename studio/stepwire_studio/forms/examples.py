"""The editor of example turns: what a user might say, and how the model should answer."""

from functools import partial

from stepwire_studio import widgets
from stepwire_studio.forms.base import Assist, Schema
from stepwire_studio.forms.form import Form
from stepwire_studio.forms.rows import ListEditor, Row


class ExamplesEditor(ListEditor):
    explains_itself = True

    def __init__(self, schema: Schema, assist: Assist) -> None:
        """`schema` is that of the whole list."""
        # As `text`, each box starts two lines tall and has no preview of its own.
        parts = {name: part | {"x-editor": "text"} for name, part in schema["items"]["properties"].items()}
        super().__init__(partial(Form, {"properties": parts}, assist, terse=True), "example", {}, ordered=True)

    def arrange(self, row: Row, number: int) -> None:
        title = widgets.ElidedLabel(f"Example {number + 1}", "muted")
        row.as_card(title, self.mover(number), self.remover(number))
