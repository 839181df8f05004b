"""The editor of profiles: models under names of the user's own, with their endpoints, keys and prices."""

from collections.abc import Callable
from functools import partial
from typing import Any

from stepwire.settings import EMBEDDING_MODEL, Profile, UserSettings
from stepwire.values.updates import REMOVE, as_dict, with_value
from stepwire_studio.forms import Assist, Editor, Form, schema_of
from stepwire_studio.forms.base import Schema
from stepwire_studio.forms.rows import ListEditor, MappingEditor, Row
from stepwire_studio.forms.simple import LineEditor, Picker
from stepwire_studio.forms.suggestions import Suggestion
from stepwire_studio.settings.connection import Connection
from stepwire_studio.settings.host import Host
from stepwire_studio.settings.models import model_options


class ProfileEditor(Editor):
    composite = True

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.name = ""
        schema = schema_of(Profile, api_version="API version")
        rare = {name: schema["properties"][name] | {"x-advanced": True} for name in ("key_variable", "fallbacks")}
        schema = schema | {"properties": schema["properties"] | rare}
        self._form = Form(schema, special=partial(model_editor, False), terse=True)
        self._form.edited.connect(self.commit)
        self._connection = Connection(host)
        self._form.add_before_more(self._connection)
        self.hold(self._form)

    def show_value(self) -> None:
        self._form.set_value(self.value)
        self._connection.point_at(self.name, as_dict(self.value))


class Profiles(MappingEditor):
    def show_row(self, row: Row, name: str, value: Any) -> None:
        assert isinstance(row.editor, ProfileEditor)
        row.editor.name = name
        super().show_row(row, name, value)


def model_editor(with_profiles: bool, name: str, schema: Schema) -> Editor | None:
    options: Callable[[], list[Suggestion]] = model_options if with_profiles else partial(model_options, UserSettings())
    match name:
        case "model" if with_profiles:
            return Picker(Assist(), options, "The embedded model")
        case "model":
            return Picker(Assist(), options, "Such as openai/gpt-5-mini", "")
        case "api_base":
            return LineEditor(Assist(), "The provider's own, or such as http://localhost:8000/v1")
        case "embedding_model":
            return LineEditor(Assist(), EMBEDDING_MODEL)
        case "fallbacks":
            return ListEditor(
                partial(Picker, Assist(), model_options, "A model or a profile", ""), "model", ordered=True
            )
    return None


def following(values: dict[str, Any], old: str, new: str | None) -> dict[str, Any]:
    """The settings, with whatever named a profile now naming it by its new name, or not at all."""
    for field in ("model", "embedding_model"):
        values = with_value(values, field, new or REMOVE) if values.get(field) == old else values

    def with_fallbacks(owner: dict[str, Any]) -> dict[str, Any]:
        names = [new if name == old else name for name in owner.get("fallbacks", ())]
        return owner | {"fallbacks": [name for name in names if name is not None]} if names else owner

    profiles = {name: with_fallbacks(profile) for name, profile in as_dict(values.get("profiles")).items()}
    return with_fallbacks(values) | {"profiles": profiles}
