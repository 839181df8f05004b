"""The graph being edited. Edits are pure functions from one plain dict to the next; views hold ids and read."""

from stepwire_studio.document import edits
from stepwire_studio.document.document import Change, Document
from stepwire_studio.document.edits import REMOVE
from stepwire_studio.document.graph import EdgeId, EditError, Graph, Json, as_text
from stepwire_studio.document.history import Selection

__all__ = ["REMOVE", "Change", "Document", "EdgeId", "EditError", "Graph", "Json", "Selection", "as_text", "edits"]
