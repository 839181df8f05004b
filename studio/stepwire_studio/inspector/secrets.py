"""A graph's secrets: their names are in the file, and their values in the system's keyring."""

from functools import partial
from typing import Any

from stepwire.graph.editing import edits, renames
from stepwire.services.secrets import secret_entry
from stepwire.values.updates import as_list
from stepwire_studio.forms import Editor
from stepwire_studio.forms.rows import ListEditor, Row
from stepwire_studio.forms.simple import NameField
from stepwire_studio.inspector.subject import Subject
from stepwire_studio.settings.key_field import KeyField


class _SecretValue(Editor):
    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._key = KeyField(subject.window.spawn, "Secret value")
        self.hold(self._key)

    def show_value(self) -> None:
        self._key.point_at(secret_entry(str(self.value)), f"STEPWIRE_SECRET_{self.value}")


class SecretsEditor(ListEditor):
    def __init__(self, subject: Subject) -> None:
        super().__init__(partial(_SecretValue, subject), "secret")
        self._subject = subject

    def entries(self) -> list[tuple[str, Any]]:
        return [(str(name), name) for name in as_list(self.value)]

    def arrange(self, row: Row, number: int) -> None:
        row.name = NameField(self._rename, "Secret name")
        row.as_card(row.name, self.remover(number))

    def _rename(self, old: str, new: str) -> None:
        self._subject.document.edit(f"Rename {old}", lambda graph: renames.rename_secret(graph, old, new))

    def add(self) -> None:
        self.append(edits.fresh_name("API_KEY", as_list(self.value)))
