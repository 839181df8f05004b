"""Editors of JSON values, and forms made of them. They know nothing of graphs, so any dialog can use them."""

from stepwire_studio.forms.base import Assist, Editor
from stepwire_studio.forms.field import Field
from stepwire_studio.forms.form import Form, schema_of
from stepwire_studio.forms.text import TextEditor
from stepwire_studio.forms.values import ValueEditor

__all__ = ["Assist", "Editor", "Field", "Form", "TextEditor", "ValueEditor", "schema_of"]
