"""Editors of JSON values, and forms made of them. They know nothing of graphs, so any dialog can use them."""

from stepwire_studio.panels.editors.base import Assist, Editor
from stepwire_studio.panels.editors.field import Field
from stepwire_studio.panels.editors.form import Form, schema_of
from stepwire_studio.panels.editors.text import TextEditor
from stepwire_studio.panels.editors.values import ValueEditor

__all__ = ["Assist", "Editor", "Field", "Form", "TextEditor", "ValueEditor", "schema_of"]
